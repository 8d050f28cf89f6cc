"""A model of the time of one iteration of CG on many ranks, fitted to runs with added delay.

    python bench/distributed_model.py [--ranks 2 4 8] [--check 16]

It needs root and Open MPI; see harness/network.py. Each rank has its own network namespace, and
solves its slab of the 7-point Poisson matrix. The slope of an iteration's time over the delay of
the links is the count of messages that wait for each other, its hops. They are fitted as

    hops = a + b log2(ranks) + c (levels - 1)

and the time on a real network is then: work on one rank + hops * latency + bytes / bandwidth.
"""

import argparse
import importlib
import json
import math
import sys
import time
from functools import partial
from typing import Any

import numpy as np
from distributed import poisson_rows
from harness.network import bridged, set_delay
from harness.report import Report, Row, parser_for

from tercet import dist
from tercet.sparse import linalg

# In seconds: well above the time that a rank may wait for a core.
DELAYS = (0.01, 0.025, 0.04)
FEW, MANY = 1, 4
REPEATS = 2
# The runs have this many rows on each rank, or a multiple, which varies the count of levels.
ROWS = 512
# What is predicted: a cube of this side on each rank, with six neighbours.
RANKS, SIDE = 1000, 64
# Seconds for each hop, and bytes in a second for each rank.
NETWORKS = {"InfiniBand": (2e-6, 1e9), "Ethernet": (50e-6, 1e8)}


def make_solvers(comm: dist.Communicator, side: int) -> dict[str, tuple[Any, int]]:
    """Each with its count of levels."""
    own = dist.Partition.even(side**3, comm.size).range(comm.rank)
    a = dist.Matrix(comm, poisson_rows(side, own))
    b = np.random.default_rng(comm.rank).random(own.stop - own.start)
    cycle = linalg.multigrid(a)
    solve = partial(linalg.cg, a.as_operator(), b, rtol=1e-30)
    return {"cg": (solve, 1), "multigrid cg": (partial(solve, M=cycle), len(cycle.levels))}


def iteration_time(comm: dist.Communicator, solve: Any, clock: Any) -> float:
    """The difference between two solves leaves out their start and their end."""

    def time_of(iterations: int) -> float:
        comm.barrier()
        start = clock()
        solve(maxiter=iterations)
        return float(clock() - start)

    few, many = (min(time_of(count) for _ in range(REPEATS)) for count in (FEW, MANY))
    return (many - few) / (MANY - FEW)


def run_rank(scales: list[int]) -> None:
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    with dist.Communicator(world, device="cpu") as comm:
        for scale in scales:
            set_delay(0)
            side = round((scale * ROWS * comm.size) ** (1 / 3))
            for method, (solve, levels) in make_solvers(comm, side).items():
                if method == "cg" and scale != scales[0]:
                    continue
                times = []
                for delay in DELAYS:
                    set_delay(delay)
                    times.append(iteration_time(comm, solve, time.perf_counter))
                hops = np.polyfit(DELAYS, times, 1)[0]
                row = {"case": method, "ranks": comm.size, "levels": levels, "hops": hops}
                if comm.rank == 0:
                    print("row", json.dumps(row), flush=True)
        set_delay(0)


def measure(ranks: int, scales: list[int]) -> list[Row]:
    with bridged(ranks, 0) as network:
        job = network.mpirun(sys.executable, __file__, "--as-rank", "--scales", *scales)
        output = job.communicate()[0]
    if job.returncode != 0:
        sys.exit(output)
    return [json.loads(line[4:]) for line in output.splitlines() if line.startswith("row ")]


def terms(ranks: int, levels: int) -> list[float]:
    # An all-reduce has two more steps unless the ranks are a power of two.
    steps = math.floor(math.log2(ranks)) + (2 if ranks & (ranks - 1) else 0)
    return [1, steps, levels - 1]


def predict(method: str, fit: Any) -> Row:
    comm = dist.Communicator(None, device="cpu")
    solve, levels = make_solvers(comm, SIDE)[method]
    work = iteration_time(comm, solve, time.process_time)
    products = 1.0
    if levels > 1:
        levels += math.ceil(math.log(RANKS, COARSENING))
        products += CYCLE_PRODUCTS
    hops = float(np.dot(fit, terms(RANKS, levels)))
    sent = products * 6 * SIDE**2 * 8
    row = {"case": method, "ranks": RANKS, "levels": levels, "hops": hops, "work_ms": 1e3 * work}
    return row | {
        f"{name}_ms": 1e3 * (work + hops * latency + sent / bandwidth)
        for name, (latency, bandwidth) in NETWORKS.items()
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--check", type=int, nargs="*", default=[], help="ranks left out of the fit")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_rank:
        return run_rank(args.scales)

    report = Report(args.json)
    rows = [row for ranks in args.ranks + args.check for row in measure(ranks, args.scales)]
    for method in ("cg", "multigrid cg"):
        own = [row for row in rows if row["case"] == method]
        fitted = [row for row in own if row["ranks"] in args.ranks]
        design = [terms(row["ranks"], row["levels"]) for row in fitted]
        fit = np.linalg.lstsq(design, [row["hops"] for row in fitted])[0]
        for row in own:
            report.describe(row | {"model": float(fit @ terms(row["ranks"], row["levels"]))})
        report.describe({"case": method} | dict(zip("abc", fit.tolist(), strict=True)))
        report.describe(predict(method, fit))
    return None


if __name__ == "__main__":
    main()
