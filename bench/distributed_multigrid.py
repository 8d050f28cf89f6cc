"""Times multigrid's set-up plus CG to 1e-8 across ranks, on the 7-point Poisson matrix.

    TERCET_THREADS=1 mpirun -n 8 python bench/distributed_multigrid.py [--side 128] [--hypre LIB]

The grid is cut into slabs, and into boxes as near to cubes as the count of ranks allows. LIB is a
libHYPRE.so with 32-bit indices for the Open MPI that runs this, and its time is the best of its
recipes. Operands are in each library's own form before the clock starts, a time is that of the
slowest rank, and every residual is computed again.
"""

import importlib
import itertools
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from distributed import poisson_rows
from harness.report import Report, parser_for
from multigrid import RTOL, Hypre, Run

import tercet as tc
from tercet import dist
from tercet.sparse import linalg


def layouts(ranks: int) -> list[tuple[int, int, int]]:
    sides = itertools.product(range(ranks, 0, -1), repeat=2)
    boxes = [(x, y, ranks // (x * y)) for x, y in sides if ranks % (x * y) == 0]
    return list(dict.fromkeys([(ranks, 1, 1), min(boxes, key=sum)]))


def best_time(comm: dist.Communicator, run: Run, repeats: int) -> tuple[float, Any, int]:
    best = math.inf
    for _ in range(repeats):
        comm.barrier()
        start = time.perf_counter()
        x, iterations = run()
        best = min(best, float(comm.all_reduce(np.float32(time.perf_counter() - start), "max")))
    return 1e3 * best, x, iterations


def tercet_runs(a: dist.Matrix, b: dist.Vector) -> Iterator[Run]:
    def run() -> tuple[Any, int]:
        result = linalg.cg(a, b.local, rtol=RTOL, M=linalg.multigrid(a))
        return result.x, result.iterations

    yield run


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--side", type=int, default=128)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--hypre", metavar="LIB")
    args = parser.parse_args()
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    hypre = args.hypre and Hypre(args.hypre, world.handle)
    report = Report(args.json)
    with dist.Communicator(world, device=args.device) as comm, tc.options(provider="native"):
        for boxes in layouts(comm.size):
            rows = poisson_rows(args.side, boxes, comm.rank)
            side = np.random.default_rng(comm.rank).random(rows.shape[0])
            a, b = dist.Matrix(comm, rows), dist.Vector(comm, side)
            runs = {"tercet": tercet_runs(a, b)}
            if hypre:
                runs["hypre"] = hypre.runs(rows, side, a.row_partition.offsets[comm.rank])
            ms: dict[str, float] = {}
            steps = {}
            for who, recipes in runs.items():
                for run in recipes:
                    best, x, iterations = best_time(comm, run, args.repeats)
                    residual = dist.Vector(comm, b.local - (a @ dist.Vector(comm, x)).local)
                    solved = float(dist.norm(residual) / dist.norm(b)) <= 1.01 * RTOL
                    if solved and best < ms.get(who, math.inf):
                        ms[who], steps[who] = best, iterations
            set_up, _, _ = best_time(comm, lambda a=a: (linalg.multigrid(a), 0), 1)  # type: ignore[misc]
            note = " ".join(f"{who} {steps.get(who, 'FAILED')}" for who in runs)
            if comm.rank == 0:
                report.compare(
                    f"{args.side}^3 on {comm.size}",
                    "x".join(map(str, boxes)),
                    ms,
                    iterations=steps,
                    set_up_ms=set_up,
                    note=f"(set-up {set_up:.1f})  iterations: {note}",
                )


if __name__ == "__main__":
    main()
