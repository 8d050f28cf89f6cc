"""Communicators whose ranks are threads of this process."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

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
