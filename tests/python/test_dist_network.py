"""Ranks in network namespaces of their own, which talk TCP through a bridge."""

import contextlib
import importlib.util
import runpy
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
HARNESS = runpy.run_path(str(HERE.parents[1] / "bench" / "harness" / "network.py"))


@pytest.fixture
def bridged(device):
    if device.kind != "cpu":
        pytest.skip("the network is the same for every device")
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py")
    with contextlib.ExitStack() as stack:

        def make(*arguments):
            try:
                return stack.enter_context(HARNESS["bridged"](*arguments))
            except HARNESS["Unavailable"] as error:
                pytest.skip(f"cannot make network namespaces: {error}")

        yield make


def test_ranks_agree_with_scipy_over_links_with_delay(bridged):
    job = bridged(3, 0.0005).mpirun(sys.executable, HERE / "dist_ranks.py", "cpu")
    output = job.communicate(timeout=300)[0]
    assert job.returncode == 0, output
    assert output.count("passed") == 3


def test_a_cut_link_ends_the_ranks_on_both_sides(bridged, tmp_path):
    program = tmp_path / "ranks.py"
    program.write_text("""
import os, time, tercet as tc
from mpi4py import MPI
comm = tc.dist.Communicator(MPI.COMM_WORLD, device="cpu", silence=2)
pids = comm.all_gather(os.getpid()).tolist()
if comm.rank == 0:
    print("running", *pids, flush=True)
while True:
    comm.barrier()
    time.sleep(0.05)
""")
    network = bridged(3)
    job = network.mpirun(sys.executable, program)
    first = next(line for line in job.stdout if line.startswith("running"))
    network.cut(2)
    deadline = time.monotonic() + 30
    ranks = {int(pid) for pid in first.split()[1:]}
    while any(ranks.intersection(network.processes(name)) for name in network.made):
        assert time.monotonic() < deadline, "a rank is still running"
        time.sleep(0.2)
    job.kill()  # mpirun itself waits for its daemon beyond the cut
    assert "no heartbeat from rank 2 for 2 s" in job.communicate(timeout=60)[0]
