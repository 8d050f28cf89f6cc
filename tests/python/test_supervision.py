"""Supervisors, graphs, kernels and traces, as Python adds to them."""

import asyncio
import concurrent.futures
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import tercet as tc

PATIENCE = 60


@pytest.fixture
def cpu():
    with tc.runtime.Supervisor("cpu", streams=1, queue=2) as supervisor:
        yield supervisor


@pytest.fixture
def gate():
    """A job that waits until its `open` is set."""

    def job(device):
        job.reached.set()
        return job.open.wait(PATIENCE)

    job.reached, job.open = threading.Event(), threading.Event()
    yield job
    job.open.set()


def doubled(device):
    x = tc.asarray(np.float32([1, 2]), device=device)
    return (x + x).numpy().tolist()


def test_a_future_is_a_standard_one_with_the_jobs_value_or_its_own_exception(cpu):
    futures = [cpu.submit(doubled), cpu.submit(lambda device: {}["absent"], retries=2)]
    assert not concurrent.futures.wait(futures, PATIENCE).not_done
    assert futures[0].result() == [2, 4]
    with pytest.raises(KeyError, match="absent"):
        futures[1].result()
    with tc.options(threads=3):
        assert cpu.submit(lambda device: tc.current_options().threads).result() == 3
    assert cpu.stats()[:5] == (True, 0, 0, 2, 1)


def test_a_queued_job_can_be_cancelled_and_a_full_queue_refuses_or_blocks(cpu, gate):
    running = cpu.submit(gate)
    assert gate.reached.wait(PATIENCE)
    unwanted, wanted = cpu.submit(pytest.fail), cpu.submit(doubled)
    with pytest.raises(tc.QueueFull):
        cpu.submit(doubled)
    with pytest.raises(TimeoutError):
        wanted.result(0.01)
    assert running.running() and not running.cancel()
    threading.Timer(0.1, unwanted.cancel).start()
    blocked = cpu.submit(doubled, block=True)
    gate.open.set()
    with pytest.raises(concurrent.futures.CancelledError):
        unwanted.result()
    assert wanted.result() == blocked.result() == [2, 4]


def test_a_job_that_raises_device_lost_is_retried_and_a_slow_one_times_out(cpu, gate):
    attempts = []

    def flaky(device):
        attempts.append(device)
        raise tc.DeviceLost("staged")

    with pytest.raises(tc.DeviceLost, match="staged"):
        cpu.submit(flaky, retries=2).result()
    assert len(attempts) == 3
    with pytest.raises(tc.Timeout, match="timeout of"):
        cpu.submit(gate, timeout=0.05).result(PATIENCE)
    gate.open.set()


def test_futures_are_awaited_and_cancelled_from_asyncio(cpu, gate):
    async def main():
        held, waiting = cpu.submit(gate), cpu.submit(pytest.fail)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(waiting, 0.01)
        gate.open.set()
        return waiting.cancelled(), await asyncio.gather(held, cpu.submit(doubled))

    assert asyncio.run(main()) == (True, [True, [2, 4]])


def test_a_pool_keeps_residents_of_numpy_and_scipy():
    with tc.runtime.Pool(["cpu", tc.runtime.Supervisor("cpu")]) as pool:
        a, x = pool.resident(scipy.sparse.eye_array(2) * 3), pool.resident(np.ones(2))
        x.update([1.0, 2.0])
        futures = [pool.submit(lambda on: (a.get(on) @ x.get(on)).numpy()) for _ in range(8)]
        assert [future.result().tolist() for future in futures] == [[3, 6]] * 8
        assert all(stats.succeeded > 0 for stats in pool.stats())
        with pytest.raises(tc.ArgumentError, match="is sparse"):
            a.update(np.ones(2))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda cpu: cpu.submit(3), "callable"),
        (lambda cpu: cpu.submit(doubled, retries="x"), "retries"),
        (lambda cpu: cpu.submit(doubled, timeout=0), "timeout"),
        (lambda cpu: tc.runtime.Supervisor(None), "device"),
        (lambda cpu: tc.runtime.Supervisor("cpu", queue=2**40), "queue"),
        (lambda cpu: tc.runtime.Pool("cpu"), "list"),
        (lambda cpu: tc.runtime.Graph("cpu", None), "callable"),
    ],
)
def test_misuse_is_an_argument_error(cpu, call, text):
    with pytest.raises(tc.ArgumentError, match=text):
        call(cpu)


def test_a_graph_replays_into_its_result(put):
    x = put([1, 2], "float32")
    graph = tc.runtime.Graph(x.device, lambda: x * x + 1)
    x[:] = 3
    assert graph.replay().numpy().tolist() == [10, 10]
    with pytest.raises(ZeroDivisionError):
        tc.runtime.Graph(x.device, lambda: 1 / 0)
    with pytest.raises(tc.Unsupported, match="cannot be captured"):
        tc.runtime.Graph(x.device, x.numpy)


@pytest.mark.parametrize("name", ["cuda", "webgpu"])
def test_a_trace_has_calls_kernels_jobs_and_restarts(run, emulated, tmp_path, name):
    program = f"""
with tc.runtime.Supervisor("{name}") as gpu, tc.runtime.trace("{tmp_path}/trace.json"):
    os.kill(gpu.worker_pid, 9)
    gpu.submit(lambda on: tc.ones(3, dtype="float32", device=on) + 1, retries=1).result()
"""
    run(program, **emulated)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert {event["cat"] for event in slices} == {"call", "kernel", "compile", "job", "restart"}
    assert "add" in {event["name"] for event in slices}
    assert all(event["ts"] >= 0 and 0 <= event["dur"] < 60e6 for event in slices)


def test_calls_are_nvtx_ranges(run, stand_in):
    output = run("tc.linalg.cholesky(tc.eye(2))", TERCET_NVTX=stand_in("cuda_emulator"))
    assert output.endswith("(tercet cholesky )")


def test_a_users_kernel_is_cached_and_outlives_its_worker(run, emulated):
    program = """
text = "__global__ void add(float* x, int by) { x[threadIdx.x] += by; }"
with tc.runtime.Supervisor("cuda") as gpu:
    kernel = tc.runtime.Kernel(gpu.device, text, "add")
    def job(device):
        x = tc.asarray(np.zeros(32, np.float32), device=device)
        kernel.launch(x, 2, groups=1, threads=32)
        return x.numpy().sum()
    for _ in range(2):
        print(gpu.submit(job, retries=1).result())
        os.kill(gpu.worker_pid, 9)
    print(gpu.stats().compilations, gpu.stats().disk_cache_hits)
    with pytest.raises(tc.CompileError) as caught:
        tc.runtime.Kernel(gpu.device, text.replace("+= by", "+= absent"), "add")
    assert "absent" in caught.value.log
"""
    assert run(program, **emulated).split() == ["64.0", "64.0", "1", "0"]
    assert run(program, **emulated).split() == ["64.0", "64.0", "0", "1"]


def test_compiling_does_not_count_against_a_timeout(run, emulated):
    program = """
with tc.runtime.Supervisor("cuda") as gpu:
    a = tc.asarray(np.eye(40), device=gpu.device)
    print(gpu.submit(lambda device: tc.linalg.eigh(a)[0].numpy().sum(), timeout=1).result())
    print(gpu.stats().compilations > 3)
"""
    assert run(program, **emulated).split() == ["40.0", "True"]


@pytest.mark.parametrize("isolated", [True, False])
def test_a_destroyed_webgpu_device_costs_a_retry(run, faults, tmp_path, isolated):
    program = f"""
with tc.runtime.Supervisor("webgpu", isolated={isolated}) as gpu:
    x = gpu.resident(np.float32([1, 2]))
    job = lambda device: (x.get() + x.get()).numpy().sum()
    gpu.submit(job).result()
    open(os.environ["WGPU_FAULTS_TRIGGER"], "w").close()
    print(gpu.submit(job, retries=1).result(), gpu.generation, gpu.stats().retries)
"""
    output = run(program, **faults, WGPU_FAULTS_TRIGGER=tmp_path / "trigger")
    assert output.split() == ["6.0", "1", "1"]


def test_cuda_in_the_process_cannot_be_restarted_and_says_so(run, emulated):
    program = """
with tc.runtime.Supervisor("cuda", isolated=False) as gpu:
    def job(device):
        ctypes.CDLL(os.environ["TERCET_CUDA_DRIVER"]).emulator_queue_fault(700)
        tc.synchronize(device)
    print(gpu.submit(job, retries=1).exception())
"""
    assert "only an isolated supervisor" in run(program, **emulated)


def test_a_missing_worker_is_named(run, emulated):
    program = """
with pytest.raises(tc.Unsupported) as caught:
    tc.runtime.Supervisor("cuda")
print(caught.value)
"""
    assert "TERCET_WORKER" in run(program, **emulated, TERCET_WORKER="absent")
    assert "NVIDIA GPU and its driver" in run(program, TERCET_CUDA_DRIVER="libabsent.so")


def test_a_forked_child_is_refused_and_leaves_the_worker_alone(run, emulated):
    program = """
with tc.runtime.Supervisor("cuda") as gpu:
    job = lambda device: tc.asarray([3.0], device=device).numpy()[0]
    if os.fork() == 0:
        with pytest.raises(tc.Unsupported, match="fork"):
            gpu.submit(job)
        raise SystemExit(0)
    print(os.wait()[1], gpu.submit(job).result(), gpu.generation)
"""
    assert run(program, **emulated).split() == ["0", "3.0", "0"]


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "pass"])
def test_a_stopped_worker_does_not_outlive_its_parent(emulated, ending):
    program = f"""
import os, signal, tercet as tc
gpu = tc.runtime.Supervisor("cuda", unresponsive=600)
print(gpu.worker_pid, flush=True)
os.kill(gpu.worker_pid, signal.SIGSTOP)
gpu.submit(lambda device: tc.asarray([1.0], device=device))
{ending}
"""
    environment = os.environ | {name: str(value) for name, value in emulated.items()}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, timeout=PATIENCE
    )
    assert done.returncode == (0 if ending == "pass" else -signal.SIGKILL), done.stderr

    def is_running():
        try:
            return Path(f"/proc/{int(done.stdout)}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + PATIENCE
    while is_running() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running()


def test_the_example_serves_every_request_through_its_kills(run, faults):
    example = Path(__file__).parents[2] / "examples" / "serve_products.py"
    program = f"""
import runpy, sys
sys.argv[1:] = ["--device", "webgpu", "--requests", "200"]
runpy.run_path("{example}", run_name="__main__")
"""
    output = run(program, **faults)
    assert "200 of 200 answers are right" in output
    assert "signal 9" in output
