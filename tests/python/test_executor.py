"""A supervisor as a `concurrent.futures.Executor`."""

import asyncio
import concurrent.futures
import functools
import gc
import threading
import time
import weakref

import pytest

import tercet as tc

PATIENCE = 60
CPU = tc.Device("cpu")


@pytest.fixture
def cpu():
    with tc.runtime.Supervisor("cpu", streams=1, queue=2) as supervisor:
        yield supervisor


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "expected"),
    [
        (pow, (2, 5), {}, 32),
        (max, (2, 5), {}, 5),
        (lambda: 1, (), {}, 1),
        (lambda x, y=0: (x, y), (1,), {}, (1, 0)),
        (lambda x, y: (x, y), (1,), {"y": 2}, (1, 2)),
        (lambda *given: given, (1, 2), {}, (1, 2)),
        (lambda device, x: (device, x), ("mine", 1), {}, ("mine", 1)),
        (passing_on(lambda: 1), (), {}, 1),
        (lambda on: on, (), {}, CPU),
        (lambda *given: given, (), {}, (CPU,)),
        (lambda on=None: on, (), {}, CPU),
        (lambda on, x: (on, x), (1,), {}, (CPU, 1)),
        (lambda on, x: (on, x), (), {"x": 1}, (CPU, 1)),
        (lambda device, *rest: (device, *rest), (1,), {}, (CPU, 1)),
        (passing_on(lambda on, x: (on, x)), (1,), {}, (CPU, 1)),
        (functools.wraps(lambda: 0)(lambda on: on), (), {}, CPU),
        (functools.partial(lambda x, on: (x, on), 1), (), {}, (1, CPU)),
    ],
)
def test_a_function_gets_its_arguments_and_the_device_if_it_has_room(
    cpu, function, args, kwargs, expected
):
    for _ in range(2):
        assert cpu.submit(function, *args, **kwargs).result() == expected


def test_arguments_that_do_not_fit_fail_the_future(cpu):
    with pytest.raises(TypeError, match="retrys"):
        cpu.submit(lambda device: 1, retrys=1).result()


def test_map_keeps_the_order_and_takes_more_items_than_the_queue(cpu):
    assert isinstance(cpu, concurrent.futures.Executor)
    assert list(cpu.map(pow, range(50), [2] * 60)) == [i * i for i in range(50)]
    results = cpu.map(lambda device, n: 1 / int(tc.ones(n, device=device).sum()), [2, 0])
    assert next(results) == 0.5
    with pytest.raises(ZeroDivisionError):
        next(results)
    with pytest.raises(TimeoutError):
        list(cpu.map(lambda seconds: time.sleep(seconds), [0.2], timeout=0.01))


def test_map_retries_each_job(cpu):
    tried = set()

    def flaky(n):
        if n not in tried:
            tried.add(n)
            raise tc.DeviceLost("staged")
        return n

    assert list(cpu.map(flaky, range(5), retries=1)) == list(range(5))


def test_shutdown_can_cancel_the_waiting_jobs_and_spares_the_running_one(cpu):
    started, release = threading.Event(), threading.Event()
    running = cpu.submit(lambda: started.set() or release.wait(PATIENCE))
    assert started.wait(PATIENCE)
    waiting = cpu.submit(pytest.fail)
    cpu.shutdown(wait=False, cancel_futures=True)
    assert waiting.cancelled() and not running.done()
    with pytest.raises(RuntimeError, match="closed"):
        cpu.submit(pow, 2, 2)
    release.set()
    cpu.shutdown()
    assert running.result(0) is True


def test_leaving_async_with_waits_for_the_jobs_while_the_loop_goes_on():
    async def main():
        release, loop = threading.Event(), asyncio.get_running_loop()
        async with tc.runtime.Supervisor("cpu") as cpu:
            assert await loop.run_in_executor(cpu, divmod, 7, 2) == (3, 1)
            last = cpu.submit(release.wait, PATIENCE)
            loop.call_later(0.05, release.set)
        return last.result(0)

    assert asyncio.run(main()) is True


def test_a_job_prefers_a_member_by_index_supervisor_or_device():
    with tc.runtime.Pool(["cpu", "cpu"]) as pool:
        for prefer in (1, pool.members[1], 1, "cpu"):
            pool.submit(pow, 2, 2, prefer=prefer).result()
        assert [stats.succeeded for stats in pool.stats()] == [1, 3]
        for prefer in (2, "cuda:7"):
            with pytest.raises(tc.ArgumentError, match="prefer"):
                pool.submit(pow, 2, 2, prefer=prefer)


def test_a_callback_does_not_keep_its_supervisor_open():
    cpu = tc.runtime.Supervisor("cpu")
    cpu.on_restart(lambda restart, held=cpu: held)
    with pytest.raises(tc.ArgumentError, match="callable"):
        cpu.on_restart(None)
    alive = weakref.ref(cpu)
    del cpu
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("name", ["cuda", "webgpu"])
def test_callbacks_hear_of_each_restart_before_the_next_job(run, emulated, name):
    program = f"""
sys.unraisablehook = lambda event: print(event.exc_type.__name__)
with tc.runtime.Supervisor("{name}") as gpu:
    heard = []
    gpu.on_restart(lambda restart: 1 / 0)
    gpu.on_restart(heard.append)
    job = lambda on: tc.ones(1, dtype="float32", device=on).numpy().size * len(heard)
    for _ in range(2):
        os.kill(gpu.worker_pid, 9)
        print(gpu.submit(job, retries=1).result())
    assert heard[1] == (gpu.device, gpu.generation, gpu.stats().restart_causes[1])
"""
    output = run("import sys\n" + program, **emulated)
    assert output.split() == ["ZeroDivisionError", "1", "ZeroDivisionError", "2"]
