"""Memory and bytes sent by each rank, on the 7-point Poisson matrix cut into slabs.

    mpirun -n 4 python bench/distributed.py [--side 64] [--device cpu]

Each figure is the largest over the ranks. Memory is what the device's pool holds.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
from harness.libraries import load
from harness.report import Report, parser_for

import tercet as tc
from tercet import dist

T = TypeVar("T")

BLOCK_WIDTH = 8
QR_WIDTH = 32


def poisson_rows(side: int, boxes: tuple[int, int, int], rank: int) -> sp.csr_array:
    """One rank's rows, if the grid is cut into so many boxes along each axis, numbered in turn."""
    cuts = [np.array(dist.Partition.even(side, count).offsets) for count in boxes]
    sizes = np.array(np.meshgrid(*map(np.diff, cuts), indexing="ij"))
    firsts = (sizes.prod(0).cumsum() - sizes.prod(0).ravel()).reshape(boxes)

    def numbers(points: np.ndarray) -> np.ndarray:
        box = tuple(np.searchsorted(c, x, "right") - 1 for c, x in zip(cuts, points, strict=True))
        x, y, z = (x - c[i] for x, c, i in zip(points, cuts, box, strict=True))
        return np.asarray(firsts[box] + (x * sizes[1][box] + y) * sizes[2][box] + z)

    own = np.unravel_index(rank, boxes)
    corner = np.array([[c[i]] for c, i in zip(cuts, own, strict=True)])
    points = corner + np.indices([int(size[own]) for size in sizes]).reshape(3, -1)
    row = np.arange(points.shape[1])
    parts = [(row, numbers(points), 6.0)]
    for step in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
        moved = points + step[:, None]
        inside = ((moved >= 0) & (moved < side)).all(0)
        parts.append((row[inside], numbers(moved[:, inside]), -1.0))
    values = np.concatenate([np.full(len(i), value) for i, _, value in parts])
    i, j = (np.concatenate(axis) for axis in zip(*(part[:2] for part in parts), strict=True))
    return sp.csr_array((values, (i.astype(np.int32), j.astype(np.int32))), (len(row), side**3))


class Meter:
    def __init__(self, comm: dist.Communicator, report: Report) -> None:
        self.comm, self.report = comm, report
        self.timer = load("tercet", str(comm.device)).timer

    def __call__(self, name: str, work: Callable[[], T]) -> T:
        comm, device = self.comm, self.comm.device
        work()  # compiles a GPU's kernels
        comm.barrier()
        tc.synchronize(device)
        tc.reset_peak_memory(device)
        held, before = tc.memory_stats(device).in_use, comm.traffic()
        ms, result = self.timer.once(work)
        after, memory = comm.traffic(), tc.memory_stats(device)
        own = {
            "kept_bytes": memory.in_use - held,
            "peak_bytes": memory.peak - held,
            "bytes_sent": after.bytes_sent - before.bytes_sent,
            "messages": after.messages - before.messages,
            "collectives": after.collectives - before.collectives,
            "microseconds": round(1e3 * ms),
        }
        most = comm.all_reduce(list(own.values()), "max").numpy().tolist()
        row = {"case": name, "ranks": comm.size} | dict(zip(own, most, strict=True))
        if hasattr(result, "iterations"):
            row["iterations"] = result.iterations
        if comm.rank == 0:
            self.report.describe(row)
        return result


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--side", type=int, default=64)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    with dist.Communicator(world, device=args.device) as comm:
        rows = poisson_rows(args.side, (comm.size, 1, 1), comm.rank)
        rng = np.random.default_rng(comm.rank)
        x, block, tall = (
            dist.Vector(comm, rng.random((rows.shape[0], *width)))
            for width in [(), (BLOCK_WIDTH,), (QR_WIDTH,)]
        )
        measure = Meter(comm, Report(args.json))
        a = measure("matrix", lambda: dist.Matrix(comm, rows))
        measure("spmv", lambda: a @ x)
        measure("spmm", lambda: a @ block)
        measure("spgemm", lambda: a @ a)
        measure("qr", lambda: dist.qr(tall))
        solve = partial(tc.sparse.linalg.cg, a, x, rtol=1e-8)
        measure("cg", solve)
        cycle = measure("multigrid", lambda: tc.sparse.linalg.multigrid(a))
        measure("multigrid cg", partial(solve, M=cycle))


if __name__ == "__main__":
    main()
