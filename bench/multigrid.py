"""Times multigrid's set-up plus solve to a relative residual of 1e-8, beside PyAMG and hypre.

    python bench/multigrid.py [CASE...] [--device cpu] [--scale 1] [--hypre LIBRARY] [--cpu-time]

  elasticity   CG on a cube and on two slender beams, with the rigid motions, beside PyAMG
  poisson      CG on the Laplacian in two and three dimensions, beside PyAMG and hypre
  convection   GMRES on a steady wind and on a whirl, beside PyAMG's AIR

LIBRARY is a libHYPRE.so with 32-bit indices, such as conda-forge's. It runs as one rank, so compare
it with TERCET_THREADS=1. A peer's time is the best of its recipes. Operands are in each library's
own form before the clock starts, and SciPy computes every residual again.
"""

import ctypes
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp
from harness.libraries import Library, host, load
from harness.report import Report, parser_for, require_known
from harness.timer import Budget
from inputs.engineering import convection, elasticity
from inputs.grids import grid

import tercet as tc

# Gives the solution and the iterations.
Run = Callable[[], tuple[Any, int]]

CASES = ("elasticity", "poisson", "convection")
RTOL, MOST_STEPS, RESTART = 1e-8, 300, 30
BUDGET = Budget(1500, least=2, most=3)


class Hypre:
    """BoomerAMG as the preconditioner of hypre's CG."""

    def __init__(self, path: str, world: int | None = None) -> None:
        """`world` is the handle of a communicator of Open MPI's. Without it, this starts MPI."""
        self.library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        if world is None:
            self.library.MPI_Init(None, None)
            world = ctypes.addressof(ctypes.c_int.in_dll(self.library, "ompi_mpi_comm_self"))
        self.world = ctypes.c_void_p(world)
        self.call("Initialize")

    def call(self, name: str, *arguments: Any) -> None:
        given = (x.ctypes if isinstance(x, np.ndarray) else x for x in arguments)
        getattr(self.library, f"HYPRE_{name}")(*given)

    def make(self, kind: str, bounds: tuple[int, ...], *values: Any) -> tuple[Any, Any]:
        """An IJ matrix or vector, and the object that solvers take."""
        made, inner = ctypes.c_void_p(), ctypes.c_void_p()
        self.call(f"{kind}Create", self.world, *bounds, ctypes.byref(made))
        self.call(f"{kind}SetObjectType", made, 5555)  # HYPRE_PARCSR
        self.call(f"{kind}Initialize", made)
        self.call(f"{kind}SetValues", made, *values)
        self.call(f"{kind}Assemble", made)
        self.call(f"{kind}GetObject", made, ctypes.byref(inner))
        return made, inner

    def runs(self, a: sp.csr_array, b: np.ndarray, first: int = 0) -> Iterator[Run]:
        """For this rank's rows, which start at `first`."""
        n, own = len(b), (first, first + len(b) - 1)
        rows = first + np.arange(n, dtype=np.int32)
        lengths, columns = np.diff(a.indptr).astype(np.int32), a.indices.astype(np.int32)
        _, matrix = self.make("IJMatrix", own * 2, n, lengths, rows, columns, a.data)
        _, side = self.make("IJVector", own, n, rows, b)
        vector, x = self.make("IJVector", own, n, rows, 0 * b)

        def run(aggressive_levels: int) -> tuple[Any, int]:
            cg, cycle, steps = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
            self.call("ParVectorSetConstantValues", x, ctypes.c_double(0))
            self.call("BoomerAMGCreate", ctypes.byref(cycle))
            self.call("BoomerAMGSetMaxIter", cycle, 1)
            self.call("BoomerAMGSetTol", cycle, ctypes.c_double(0))
            self.call("BoomerAMGSetAggNumLevels", cycle, aggressive_levels)
            self.call("ParCSRPCGCreate", self.world, ctypes.byref(cg))
            self.call("PCGSetTol", cg, ctypes.c_double(RTOL))
            self.call("PCGSetTwoNorm", cg, 1)
            functions = self.library.HYPRE_BoomerAMGSolve, self.library.HYPRE_BoomerAMGSetup
            self.call("PCGSetPrecond", cg, *functions, cycle)
            self.call("ParCSRPCGSetup", cg, matrix, side, x)
            self.call("ParCSRPCGSolve", cg, matrix, side, x)
            self.call("PCGGetNumIterations", cg, ctypes.byref(steps))
            self.call("ParCSRPCGDestroy", cg)
            self.call("BoomerAMGDestroy", cycle)
            solution = np.empty(n)
            self.call("IJVectorGetValues", vector, n, rows, solution)
            return solution, steps.value

        return (partial(run, levels) for levels in (0, 1))


def problems(case: str, scale: float) -> Iterator[tuple[str, sp.csr_array, Any]]:
    def scaled(*sizes: int) -> list[int]:
        return [max(round(size * scale ** (1 / len(sizes))), 2) for size in sizes]

    if case == "elasticity":
        for cells in (scaled(24, 24, 24), scaled(120, 10, 10), scaled(300, 5, 5)):
            yield "x".join(map(str, cells)), *elasticity(cells)
    elif case == "poisson":
        for sides in (scaled(600, 600), scaled(64, 64, 64)):
            yield "x".join(map(str, sides)), grid(sides), None
    else:
        for name in ("wind", "whirl"):
            yield name, convection(scaled(200, 200)[0], 1e-4, name == "whirl"), None


def tercet_runs(ours: Library, case: str, a: Any, b: Any, modes: Any) -> Iterator[Run]:
    linalg, a, b = tc.sparse.linalg, ours.place(a), ours.place(b)
    options = {} if modes is None else {"near_null": ours.place(modes), "block_size": 3}
    method: Any = partial(linalg.gmres, restart=RESTART) if case == "convection" else linalg.cg

    def run() -> tuple[Any, int]:
        result = method(a, b, rtol=RTOL, maxiter=MOST_STEPS, M=linalg.multigrid(a, **options))
        return result.x, result.iterations

    yield run


def pyamg_runs(case: str, a: Any, b: Any, modes: Any) -> Iterator[Run]:
    pyamg = load("pyamg", "cpu").xp
    a = a if modes is None else a.tobsr((3, 3))
    a.indices, a.indptr = a.indices.astype(np.int32), a.indptr.astype(np.int32)

    def run(set_up: Callable[[Any], Any], method: str) -> tuple[Any, int]:
        norms: list[float] = []
        x = set_up(a).solve(b, tol=RTOL, maxiter=MOST_STEPS, accel=method, residuals=norms)
        return x, len(norms) - 1

    if case == "convection":
        yield partial(run, pyamg.air_solver, "fgmres")
        return
    yield partial(run, partial(pyamg.smoothed_aggregation_solver, B=modes), "cg")
    if modes is None:
        yield partial(run, pyamg.ruge_stuben_solver, "cg")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--scale", type=float, default=1, help="of the count of unknowns")
    parser.add_argument("--hypre", type=Hypre, metavar="LIBRARY")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()
    require_known(parser, "case", args.cases, CASES)
    ours, report = load("tercet", args.device), Report(args.json)
    timer = replace(ours.timer, clock=time.process_time) if args.cpu_time else ours.timer
    for case in args.cases or CASES:
        for name, a, modes in problems(case, args.scale):
            # Under a general load, rounding alone leaves a slender beam a residual above the goal.
            b = np.random.default_rng(0).random(a.shape[0])
            b = b if modes is None else a @ (b - 0.5)
            runs = {"tercet": tercet_runs(ours, case, a, b, modes)}
            if args.device == "cpu" and find_spec("pyamg"):
                runs["pyamg"] = pyamg_runs(case, a.copy(), b, modes)
            if args.hypre and case == "poisson":
                runs["hypre"] = args.hypre.runs(a, b)
            ms: dict[str, float] = {}
            steps = {}
            for who, recipes in runs.items():
                for run in recipes:
                    with tc.options(provider="native"):
                        best, (x, iterations) = timer.best(run, BUDGET)
                    solved = np.linalg.norm(b - a @ host(x)) <= 1.01 * RTOL * np.linalg.norm(b)
                    if solved and best < ms.get(who, np.inf):
                        ms[who], steps[who] = best, iterations
            note = " ".join(f"{who} {steps.get(who, 'FAILED')}" for who in runs)
            report.compare(case, name, ms, iterations=steps, note=f"iterations: {note}")
    report.print_standings()
    if args.hypre:
        args.hypre.library.MPI_Finalize()
    return 0


if __name__ == "__main__":
    sys.exit(main())
