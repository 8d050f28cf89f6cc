"""Each test starts ranks, which run the functions of `dist_ranks.py` or a short program."""

import subprocess
import sys
from pathlib import Path

import pytest

import tercet as tc

HERE = Path(__file__).parent
START = """
import sys, tercet as tc
from mpi4py import MPI
comm = tc.dist.Communicator(MPI.COMM_WORLD, grace=0.2)
"""


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_ranks_agree_with_scipy(mpirun, device, ranks):
    done = mpirun(ranks, HERE / "dist_ranks.py", device.name)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("passed") == ranks


def test_one_process_needs_no_mpi(device):
    command = [sys.executable, HERE / "dist_ranks.py", device.name, "--alone"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert "passed" in done.stdout, done.stderr


def test_gpus_without_nccl_say_so(mpirun, emulated, tmp_path):
    program = """
import pytest, tercet as tc
from mpi4py import MPI
assert not tc.dist.Communicator(MPI.COMM_WORLD, device="cuda").uses_nccl
with pytest.raises(tc.Unsupported, match="NCCL was not found"):
    tc.dist.Communicator(MPI.COMM_WORLD, device="cuda", nccl=True, grace=60)
"""
    done = mpirun(2, "-c", program, **emulated, TERCET_NCCL=tmp_path / "absent.so")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("through MPI and host memory: on rank 0, NCCL was not found") == 1


def test_a_wrong_communicator_is_refused():
    with pytest.raises(tc.ArgumentError, match="mpi4py"):
        tc.dist.Communicator("world")
    with pytest.raises(tc.ArgumentError, match="grace"):
        tc.dist.Communicator(None, grace=-1)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("1 / (comm.rank - 1); comm.barrier()", "ZeroDivisionError"),
        ("with comm:\n  if comm.rank: sys.exit(3)\n  comm.barrier()", "rank 1 of 2 failed"),
        (
            "try: comm.broadcast(None, root=1)\nexcept tc.Error: pass",
            "rank 1 of 2 failed, so all are ended: broadcast: the root has no array",
        ),
    ],
    ids=["uncaught", "exit", "caught"],
)
def test_an_error_on_one_rank_ends_all(mpirun, program, message):
    done = mpirun(2, "-c", f"{START}{program}\nprint('went on')")
    assert done.returncode != 0
    assert message in done.stderr
    assert "went on" not in done.stdout


STOP = "os.kill(os.getpid(), signal.SIGSTOP)"


def with_times(options, level="multiple"):
    return f"""
import ctypes, os, signal, sys, time, mpi4py, tercet as tc
mpi4py.rc.thread_level = {level!r}
from mpi4py import MPI
comm = tc.dist.Communicator(MPI.COMM_WORLD, {options})
"""


@pytest.mark.parametrize(
    ("start", "fault", "message"),
    [
        (with_times("silence=1"), STOP, "no heartbeat from rank 1 for 1 s"),
        (with_times("timeout=1"), "time.sleep(60)", "rank 0 of 2 has waited 1 s"),
        (with_times("timeout=1", "funneled"), STOP, "rank 0 of 2 has waited 1 s"),
        (with_times("silence=1"), "sys.exit()", "rank 1, which has released its communicator"),
        (with_times(""), "os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
    ],
    ids=["stopped", "stalled", "without-threads", "left", "killed"],
)
def test_a_rank_that_never_comes_ends_all(mpirun, start, fault, message):
    program = f"{start}if comm.rank: {fault}\ncomm.barrier()\nprint(comm.rank, 'went on')"
    done = mpirun(2, "-c", program)
    assert done.returncode != 0
    assert message in done.stdout + done.stderr
    assert "0 went on" not in done.stdout


def test_a_rank_without_its_device_ends_all(mpirun):
    done = mpirun(2, "-c", with_times("device=['cpu', 'cuda:99'][MPI.COMM_WORLD.rank]"))
    assert done.returncode != 0
    assert "cuda:99 is not available" in done.stderr


def test_a_slow_rank_is_waited_for_without_spinning(mpirun):
    program = """
assert comm.has_heartbeat
part = comm.split(0)
del comm
before = time.process_time()
if part.rank:
    ctypes.PyDLL(None).sleep(3)  # which holds the GIL
part.barrier()
assert time.process_time() - before < 0.3
if part.rank:
    time.sleep(2.5)  # while the other has left, and waits for MPI to end
MPI.Finalize()
"""
    done = mpirun(2, "-c", with_times("silence=2") + program)
    assert done.returncode == 0, done.stderr


def test_a_transfer_by_nccl_that_never_ends_ends_all(mpirun, emulated, stand_in):
    program = """
hasty = tc.dist.Communicator(MPI.COMM_WORLD, device=comm.device, nccl=True, timeout=2)
for each in (comm, hasty):  # the first compiles the kernels
    a = tc.dist.Matrix(each, tc.sparse.asarray([[1.0, 1.0]], device="cpu"))
    x = tc.dist.Vector(each, [1.0])
    if each is hasty and comm.rank: time.sleep(100)
    (a @ x).local.numpy()
    comm.barrier()
"""
    start = with_times("device=f'cuda:{MPI.COMM_WORLD.rank}', nccl=True")
    emulated |= {"EMULATOR_GPUS": "0 0", "TERCET_NCCL": stand_in("nccl_emulator")}
    done = mpirun(2, "-c", start + program, **emulated)
    assert "rank 0 of 2 has waited 2 s for a transfer by NCCL" in done.stderr
