"""A model of the time of one iteration of CG on many ranks, fitted to runs with added delay.

    python bench/distributed_model.py [--ranks 2 4 8] [--check 16]

It takes some minutes, mostly asleep, and needs root and Open MPI.
Each rank has its own network namespace, and solves its slab of the 7-point Poisson matrix. The
slope of an iteration's time over the delay of the links is the count of messages that wait for each
other, its hops. They are fitted as

    hops = a + b steps + c visits

where an all-reduce has so many steps, and multigrid makes so many visits to levels that several
ranks share. On a real network an iteration then takes

    the work of one rank + hops * latency + bytes / bandwidth
"""

import argparse
import importlib
import itertools
import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import poisson_rows
from harness.network import bridged, set_delay
from harness.report import Report, Row, parser_for

import tercet as tc
from tercet import dist
from tercet.sparse import linalg

# In seconds: well above the time that a rank may wait for a core.
DELAYS = (0.01, 0.03)
FEW, MANY = 1, 3
REPEATS = 2
ROWS = 4096
# The smaller it is, the more levels are shared.
MAX_COARSE = (500, 100, 2)

# What is predicted: a cube of this side on each rank, with six neighbours.
RANKS, SIDE = 1000, 64
# Seconds for each hop, and bytes in a second for each rank.
NETWORKS = {"fast": (2e-6, 1e9), "slow": (50e-6, 1e8)}
# A visit of a level exchanges this many halos.
EXCHANGES = 6


class Level(NamedTuple):
    rows: float
    entries: float
    shared: bool


def visits_of(levels: list[Level]) -> list[int]:
    """How often the default cycle comes to each level that is shared."""
    visits = [1]
    for above, level in itertools.pairwise(levels):
        visits.append(visits[-1] * (2 if 4 * level.entries <= above.entries else 1))
    return [count for count, level in zip(visits, levels, strict=False) if level.shared]


def terms(ranks: int, visits: int) -> list[float]:
    # An all-reduce has two more steps unless the ranks are a power of two.
    steps = math.floor(math.log2(ranks)) + (2 if ranks & (ranks - 1) else 0)
    return [1, steps, visits]


def make_matrix(comm: dist.Communicator, side: int) -> dist.Matrix:
    return dist.Matrix(comm, poisson_rows(side, (comm.size, 1, 1), comm.rank))


def make_solver(a: dist.Matrix, max_coarse: int | None) -> tuple[Any, list[Level]]:
    """CG, with multigrid if that is given a `max_coarse`."""
    b = np.random.default_rng(a.comm.rank).random(a.diagonal_block.shape[0])
    if max_coarse is None:
        return partial(linalg.cg, a, b, rtol=1e-30), []
    cycle = linalg.multigrid(a, max_coarse=max_coarse)
    own = [(m.matrix.shape[0], m.matrix.nnz, m.matrix.shape[0] > 0) for m in cycle.levels]
    totals = a.comm.all_reduce(np.array(own)).numpy().tolist()
    levels = [Level(rows, entries, holders > 1) for rows, entries, holders in totals]
    return partial(linalg.cg, a, b, rtol=1e-30, M=cycle), levels


def iteration_time(comm: dist.Communicator, solve: Any, clock: Callable[[], float]) -> float:
    """The difference between two solves leaves out their start and their end."""

    def time_of(iterations: int) -> float:
        comm.barrier()
        start = clock()
        solve(maxiter=iterations)
        return clock() - start

    few, many = (min(time_of(count) for _ in range(REPEATS)) for count in (FEW, MANY))
    return (many - few) / (MANY - FEW)


def run_rank() -> None:
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    with dist.Communicator(world, device="cpu") as comm:
        a = make_matrix(comm, round((ROWS * comm.size) ** (1 / 3)))
        for max_coarse in (None, *MAX_COARSE):
            solve, levels = make_solver(a, max_coarse)
            times = []
            for delay in DELAYS:
                set_delay(delay)
                times.append(iteration_time(comm, solve, time.perf_counter))
            set_delay(0)
            row = {
                "case": "multigrid cg" if levels else "cg",
                "ranks": comm.size,
                "visits": sum(visits_of(levels)),
                "hops": np.polyfit(DELAYS, times, 1)[0],
            }
            if comm.rank == 0:
                print("row", json.dumps(row), flush=True)


def measure(ranks: int) -> list[Row]:
    with bridged(ranks, 0) as network:
        job = network.mpirun(sys.executable, __file__, "--as-rank")
        output = job.communicate()[0]
    if job.returncode != 0:
        sys.exit(output)
    return [json.loads(line[4:]) for line in output.splitlines() if line.startswith("row ")]


def on_all_ranks(own: list[Level], max_coarse: int) -> list[Level]:
    """The shared levels of the whole, which go on shrinking as the last of one rank's do."""
    shrinkage = own[-2].rows / own[-1].rows
    levels = [Level(RANKS * level.rows, RANKS * level.entries, True) for level in own[:-1]]
    # Each rank that holds a level has at least 2 `max_coarse` rows of it.
    while (rows := levels[-1].rows / shrinkage) >= 2 * 2 * max_coarse:
        levels.append(Level(rows, levels[-1].entries / shrinkage, True))
    return levels


def predict(method: str, fit: Any) -> Row:
    comm = dist.Communicator(None, device="cpu")
    with tc.options(threads=1):
        solve, own = make_solver(make_matrix(comm, SIDE), None if method == "cg" else MAX_COARSE[0])
        work = iteration_time(comm, solve, time.process_time)
    levels = on_all_ranks(own, MAX_COARSE[0]) if own else []
    visits = visits_of(levels)
    # A halo shrinks as the surface of a level does.
    halos = 1 + EXCHANGES * sum(
        count * (level.rows / levels[0].rows) ** (2 / 3)
        for count, level in zip(visits, levels, strict=True)
    )
    sent = halos * 6 * SIDE**2 * 8
    hops = float(fit @ terms(RANKS, sum(visits)))
    row = {"case": method, "ranks": RANKS, "visits": sum(visits), "hops": hops, "MB": sent / 1e6}
    return (
        row
        | {"work_ms": 1e3 * work}
        | {
            f"{name}_ms": 1e3 * (work + hops * latency + sent / bandwidth)
            for name, (latency, bandwidth) in NETWORKS.items()
        }
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--check", type=int, nargs="*", default=[], help="left out of the fit")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_rank:
        run_rank()
        return

    report = Report(args.json)
    rows = [row for ranks in args.ranks + args.check for row in measure(ranks)]
    for method in ("cg", "multigrid cg"):
        own = [row for row in rows if row["case"] == method]
        fitted = [row for row in own if row["ranks"] in args.ranks]
        design = [terms(row["ranks"], row["visits"]) for row in fitted]
        fit = np.linalg.lstsq(design, [row["hops"] for row in fitted])[0]
        for row in own:
            report.describe(row | {"model": float(fit @ terms(row["ranks"], row["visits"]))})
        report.describe({"case": method} | dict(zip("abc", fit.tolist(), strict=True)))
        report.describe(predict(method, fit))


if __name__ == "__main__":
    main()
