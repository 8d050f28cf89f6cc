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
