"""Communicators whose ranks are threads of this process."""

import functools
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tercet as tc
from tercet import dist

run_checks = runpy.run_path(Path(__file__).with_name("dist_ranks.py"))["run_checks"]


def on_threads(comms, work):
    """The future of each rank, once all have ended."""
    with ThreadPoolExecutor(len(comms)) as threads:
        return [threads.submit(work, comm) for comm in comms]


def results(comms, work):
    def guarded(comm):
        with comm:
            return work(comm)

    return [future.result() for future in on_threads(comms, guarded)]


@pytest.mark.parametrize("ranks", [1, 3])
def test_ranks_agree_with_scipy(device, ranks):
    results(dist.local_communicators([device] * ranks, grace=60), run_checks)


def test_devices_of_several_kinds_make_one_group(device):
    comms = dist.local_communicators([device, "cpu", device])
    assert [(comm.rank, comm.size) for comm in comms] == [(0, 3), (1, 3), (2, 3)]
    sums = results(comms, lambda comm: comm.all_reduce(np.full(9000, comm.rank + 1.0)))
    for comm, total in zip(comms, sums, strict=True):
        assert total.device == comm.device
        assert_array_equal(total.numpy(), np.full(9000, 6.0))


@pytest.mark.parametrize("size", [5, 30000])
def test_sums_go_in_the_order_of_the_ranks(random, size):
    terms = random((16, size), "float32")
    comms = dist.local_communicators(["cpu"] * 16)
    for total in results(comms, lambda comm: comm.all_reduce(terms[comm.rank])):
        assert_array_equal(total.numpy(), functools.reduce(np.add, terms))


@pytest.mark.parametrize("nccl", [False, True])
def test_two_emulated_gpus(run, emulated, stand_in, nccl):
    program = f"""
from concurrent.futures import ThreadPoolExecutor
comms = tc.dist.local_communicators(["cuda:0", "cuda:1"], nccl={nccl})
def work(comm):
    assert comm.uses_nccl == {nccl}
    own = np.arange(6000.0) + 6000 * comm.rank
    assert (comm.all_gather(own).numpy() == np.arange(12000)).all()
    assert comm.all_to_all(own[:2]).tolist() == [comm.rank, 6000 + comm.rank]
    assert comm.split(0, -comm.rank).broadcast(own).numpy()[0] == 6000
    with pytest.raises(tc.Error, match="broke"), comm:
        if comm.rank:
            raise tc.Error("broke")
        comm.barrier()
list(ThreadPoolExecutor(2).map(work, comms))
"""
    run(program, **emulated, EMULATOR_GPUS="0 0", TERCET_NCCL=stand_in("nccl_emulator"))


def test_calls_from_one_thread_are_an_error():
    first, second = dist.local_communicators(["cpu"] * 2, silence=3, timeout=5)
    for comm in (first, second):
        with pytest.raises(tc.Timeout, match="from a thread of its own"):
            comm.all_reduce(1)


def test_a_rank_that_fails_raises_in_the_others_of_every_group():
    def work(comm):
        pair = comm.split(comm.rank // 2)
        with pair:
            if comm.rank == 3:
                raise KeyError("broke")
            pair.barrier()
        comm.barrier()

    *others, failed = on_threads(dist.local_communicators(["cpu"] * 4, grace=60), work)
    assert isinstance(failed.exception(), KeyError)
    for future in others:
        with pytest.raises(tc.Error, match=r"(?s)rank 1 of 2 failed.*KeyError: 'broke'"):
            future.result()


def test_a_thread_that_has_ended_is_missed():
    comms = dist.local_communicators(["cpu"] * 2, silence=0.3, timeout=5)
    waiting, _ = on_threads(comms, lambda comm: comm.rank or comm.barrier())
    with pytest.raises(
        tc.Timeout, match="rank 0 waits for rank 1, and no thread has done anything"
    ):
        waiting.result()


def test_a_released_communicator_is_missed_at_once():
    first = dist.local_communicators(["cpu"] * 2)[0]
    with pytest.raises(tc.Error, match="whose communicator has been released"):
        first.receive(1)


@pytest.mark.parametrize("timeout", [0.5, float("inf")])
def test_a_busy_rank_is_waited_for_until_the_timeout(timeout):
    def work(comm):
        end = time.monotonic() + comm.rank
        while time.monotonic() < end:
            pass
        comm.barrier()

    comms = dist.local_communicators(["cpu"] * 2, silence=0.4, timeout=timeout)
    for future in on_threads(comms, work):
        if timeout > 1:
            future.result()
        else:
            assert "rank 0 has waited 0.5 s for rank 1" in str(future.exception())


def test_wrong_arguments_are_refused():
    with pytest.raises(tc.ArgumentError, match="at least one device"):
        dist.local_communicators([])
    with pytest.raises(tc.ArgumentError, match="a tuple or a list"):
        dist.local_communicators("cpu")
    with pytest.raises(tc.ArgumentError, match="timeout is nan"):
        dist.local_communicators(["cpu"], timeout=float("nan"))
    with pytest.raises(tc.Unsupported, match="cpu is no CUDA device"):
        dist.local_communicators(["cpu"] * 2, nccl=True)
    (comm,) = dist.local_communicators(["cpu"])
    with pytest.raises(tc.ArgumentError, match="no rank 1 among 1"):
        comm.reduce(1, root=1)
    with pytest.raises(tc.ArgumentError, match="a part for each of 1 ranks, not 2"):
        comm.all_to_all([np.ones(2)] * 2)
    with pytest.raises(tc.Unsupported, match="only receives"):
        tc.autodiff.grad(comm.reduce)(tc.asarray(1.0, device="cpu"))
