"""Ranks as threads, and the parts that they have."""

from concurrent.futures import ThreadPoolExecutor

import scipy.sparse as sp

from tercet import dist


def on_ranks(device, ranks, work):
    """What `work(comm)` gives on each rank."""

    def guarded(comm):
        with comm:
            return work(comm)

    with ThreadPoolExecutor(ranks) as threads:
        comms = dist.local_communicators([device] * ranks, grace=20)
        futures = [threads.submit(guarded, comm) for comm in comms]
    return [future.result() for future in futures]


def own_rows(comm, x, rows=None):
    return x[(rows or dist.Partition.even(x.shape[0], comm.size)).range(comm.rank)]


def split(comm, x, rows=None):
    return (dist.Matrix if sp.issparse(x) else dist.Vector)(comm, own_rows(comm, x, rows))


def whole(x):
    return x.gather().numpy()
