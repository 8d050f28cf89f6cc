"""Times set-up plus solve to a relative residual of 1e-8, beside the peers.

    python bench/solvers.py [CASE...] [--device cpu] [--matrices FOLDER] [--side N] [--json FILE]

  poisson      the 7-point Laplacian on a cube of side 128 on the CPU, and 256 on a GPU
  anisotropic  the same at half the side, with couplings of 1, 1 and 0.001
  growth       multigrid's iterations on cubes of a quarter, half and all of the side
  matrices     each square system of FOLDER that has values

The peers are SciPy and PyAMG on the CPU, and CuPy on a GPU, as far as they are installed. Operands
are on the device before the clock starts. Each recipe runs up to three times, and the fastest
counts; the first is given too, with any compiling. Every residual is computed again by SciPy, and a
recipe that misses the goal is listed and not ranked.
"""

import argparse
import gzip
import importlib
import inspect
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import contenders
import numpy as np
from sparse_inputs import sp

import tercet as tc

Row = dict[str, Any]
# From the matrix, the right-hand side and the preconditioner to the solution and the iterations.
Method = Callable[[Any, Any, Any], tuple[Any, int | None]]

CASES = ("poisson", "anisotropic", "growth", "matrices")
RTOL = 1e-8
MOST_CG_STEPS = 5000
RESTART, MOST_RESTARTS = 30, 20
# A recipe is not run again once it has taken this long.
REPEAT_SECONDS = 12


@dataclass
class Problem:
    name: str
    a: Any
    definite: bool
    # Only the methods that scale are run on a grid.
    grid: bool = False
    anisotropic: bool = False


@dataclass
class Recipe:
    who: contenders.Contender
    name: str
    set_up: Callable[[Any], Any]
    solve: Method


def laplacian(side: int, weights: tuple[float, float, float] = (1, 1, 1)) -> Any:
    n = side**3
    steps = [1, side, side * side]
    beside = [
        np.where(np.arange(n - step) // step % side == side - 1, 0.0, -weight)
        for step, weight in zip(steps, weights, strict=True)
    ]
    diagonals = [np.full(n, 2.0 * sum(weights)), *beside, *beside]
    a = sp.diags_array(diagonals, offsets=[0, *steps, *(-step for step in steps)], format="csr")
    a.eliminate_zeros()
    return a


def is_definite(a: Any) -> bool:
    if (a != a.conj().T).nnz > 0 or a.diagonal().real.min() <= 0:
        return False
    try:
        tc.sparse.linalg.spcholesky(tc.sparse.asarray(a, device="cpu"), check=False)
    except tc.LinAlgError:
        return False
    return True


def real_systems(folder: Path) -> Iterator[Problem]:
    for path in sorted(folder.glob("*.mtx*")):
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            header = file.readline().lower()
        if b"pattern" in header or b"coordinate" not in header:
            continue
        a = sp.csr_array(importlib.import_module("scipy.io").mmread(path)) * 1.0
        if a.shape[0] == a.shape[1]:
            yield Problem(path.name.split(".")[0], a, is_definite(a))


def tercet_recipes(who: contenders.Contender, problem: Problem) -> Iterator[Recipe]:
    linalg = tc.sparse.linalg

    def cg(a: Any, b: Any, m: Any) -> tuple[Any, int]:
        result = linalg.cg(a, b, rtol=RTOL, maxiter=MOST_CG_STEPS, M=m)
        return result.x, result.iterations

    def gmres(a: Any, b: Any, m: Any) -> tuple[Any, int]:
        result = linalg.gmres(a, b, rtol=RTOL, restart=RESTART, maxiter=MOST_RESTARTS, M=m)
        return result.x, result.iterations

    if problem.definite:
        yield Recipe(who, "multigrid cg", linalg.multigrid, cg)
        yield Recipe(who, "jacobi cg", linalg.jacobi, cg)
    if problem.grid:
        return
    if problem.definite:
        yield Recipe(who, "ic0 cg", linalg.ic0, cg)
    else:
        yield Recipe(who, "ilu0 gmres", linalg.ilu0, gmres)
    yield Recipe(who, "spilu gmres", linalg.spilu, gmres)


def peer_cg(linalg: Any, a: Any, b: Any, m: Any) -> tuple[Any, int]:
    steps: list[None] = []
    options = {tolerance_name(linalg): RTOL, "atol": 0, "maxiter": MOST_CG_STEPS}
    x, _ = linalg.cg(a, b, M=m, callback=lambda _: steps.append(None), **options)
    return x, len(steps)


def peer_gmres(linalg: Any, a: Any, b: Any, m: Any) -> tuple[Any, None]:
    # CuPy's `maxiter` counts inner steps, and SciPy's restarts.
    maxiter = MOST_RESTARTS * (RESTART if linalg.__name__.startswith("cupy") else 1)
    options = {tolerance_name(linalg): RTOL, "atol": 0, "maxiter": maxiter}
    return linalg.gmres(a, b, M=m, restart=RESTART, **options)[0], None


def tolerance_name(linalg: Any) -> str:
    return "rtol" if "rtol" in inspect.signature(linalg.cg).parameters else "tol"


def scipy_like_recipes(who: contenders.Contender, problem: Problem) -> Iterator[Recipe]:
    package = "cupyx.scipy" if who.name == "cupy" else "scipy"
    linalg = importlib.import_module(f"{package}.sparse.linalg")

    def jacobi(a: Any) -> Any:
        inverse = 1 / a.diagonal()
        return linalg.LinearOperator(a.shape, lambda x: inverse * x, dtype=a.dtype)

    def spilu(a: Any) -> Any:
        return linalg.LinearOperator(a.shape, linalg.spilu(a.tocsc()).solve, dtype=a.dtype)

    if problem.grid:  # its diagonal is constant, so Jacobi would only cost time
        yield Recipe(who, "cg", lambda _: None, partial(peer_cg, linalg))
        return
    if problem.definite:
        yield Recipe(who, "jacobi cg", jacobi, partial(peer_cg, linalg))
    yield Recipe(who, "spilu gmres", spilu, partial(peer_gmres, linalg))


def pyamg_recipes(who: contenders.Contender, problem: Problem) -> Iterator[Recipe]:
    pyamg = importlib.import_module("pyamg")

    def solve(_: Any, b: Any, hierarchy: Any) -> tuple[Any, int]:
        norms: list[float] = []
        x = hierarchy.solve(b, tol=RTOL, maxiter=MOST_CG_STEPS, accel="cg", residuals=norms)
        return x, len(norms) - 1

    if not problem.definite:
        return
    aggregation = pyamg.smoothed_aggregation_solver
    if problem.anisotropic:  # its defaults take every coupling as strong
        aggregation = partial(
            aggregation,
            strength=("symmetric", {"theta": 0.02}),
            smooth=("jacobi", {"filter_entries": True}),
        )
    yield Recipe(who, "aggregation cg", aggregation, solve)
    if problem.a.dtype.kind != "c":
        yield Recipe(who, "classical cg", pyamg.ruge_stuben_solver, solve)


def run_once(recipe: Recipe, a: Any, b: Any) -> tuple[Row, Any]:
    recipe.who.wait()
    start = time.perf_counter()
    m = recipe.set_up(a)
    recipe.who.wait()
    ready = time.perf_counter()
    x, iterations = recipe.solve(a, b, m)
    recipe.who.wait()
    row = {
        "seconds": time.perf_counter() - start,
        "set_up": ready - start,
        "iterations": iterations,
    }
    if isinstance(m, tc.sparse.linalg.Multigrid):
        row["complexity"] = m.operator_complexity
        row["refresh"] = recipe.who.once(lambda: m.refreshed(a)) / 1e3
    return row, x.numpy() if isinstance(x, tc.Array) else x.get() if hasattr(x, "get") else x


def measure(recipe: Recipe, problem: Problem, repeats: int = 3) -> Row:
    row: Row = {"case": problem.name, "who": recipe.who.name, "recipe": recipe.name}
    b = np.random.default_rng(0).random(problem.a.shape[0]).astype(problem.a.dtype)
    if not problem.grid:  # so that a nearly singular system has a solution of modest size
        b = problem.a @ b
    runs: list[Row] = []
    try:
        operands = recipe.who.place(problem.a), recipe.who.place(b)
        while len(runs) < repeats and sum(run["seconds"] for run in runs) < REPEAT_SECONDS:
            run, x = run_once(recipe, *operands)
            runs.append(run)
            row["residual"] = float(np.linalg.norm(b - problem.a @ x) / np.linalg.norm(b))
            if not row["residual"] <= RTOL:
                return row | {"failure": f"the residual is {row['residual']:.1e}"}
    except Exception as error:
        return row | {"failure": f"{type(error).__name__}: {str(error)[:90]}"}
    finally:
        recipe.who.release()
    return row | min(runs, key=lambda run: run["seconds"]) | {"first": runs[0]["seconds"]}


def describe(row: Row) -> str:
    label = f"{row['case']:18}{row['who']:8}{row['recipe']:16}"
    if "failure" in row:
        return f"{label}failed: {row['failure']}"
    fields = ("seconds", "set_up", "first", "iterations", "complexity", "refresh", "residual")
    return label + "  ".join(f"{key} {row[key]:.4g}" for key in fields if row.get(key) is not None)


def standing(rows: list[Row]) -> str:
    """Each peer's best time over Tercet's best, and over that of Tercet's multigrid."""
    finished = sorted(
        (row for row in rows if "failure" not in row), key=lambda row: -row["seconds"]
    )
    best = {row["who"]: row["seconds"] for row in finished}
    if "tercet" not in best:
        return "no recipe of Tercet's reached the goal"
    ours = {"best": best.pop("tercet")}
    for row in finished:
        if "complexity" in row:
            ours["multigrid"] = row["seconds"]
    ratios = (
        f"{label} {seconds / own:.2f}x {who}"
        for label, own in ours.items()
        for who, seconds in best.items()
    )
    return ", ".join(ratios) or "no peer finished"


Lineup = list[Callable[[Problem], Iterator[Recipe]]]


def peers(device: tc.Device) -> Lineup:
    """Those that are installed; the others are named on standard error."""
    lineup: Lineup = []
    try:
        on_cpu = device.kind == "cpu"
        lineup.append(
            partial(scipy_like_recipes, contenders.scipy() if on_cpu else contenders.cupy())
        )
        if on_cpu:
            importlib.import_module("pyamg")
            lineup.append(partial(pyamg_recipes, contenders.Contender("pyamg", lambda x: x.copy())))
    except Exception as error:
        print(f"without a peer: {error}", file=sys.stderr)
    return lineup


def problems(case: str, side: int, folder: Path | None) -> Iterator[Problem]:
    if case == "poisson":
        yield Problem(f"poisson {side}^3", laplacian(side), True, grid=True)
    elif case == "anisotropic":
        a = laplacian(side // 2, (1, 1, 1e-3))
        yield Problem(f"anisotropic {side // 2}^3", a, True, grid=True, anisotropic=True)
    elif case == "growth":
        for size in (side // 4, side // 2, side):
            yield Problem(f"growth {size}^3", laplacian(size), True, grid=True)
    elif folder:
        yield from real_systems(folder)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--matrices", type=Path)
    parser.add_argument("--side", type=int)
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"unknown case '{unknown.pop()}'; use {', '.join(CASES)}")
    if ("matrices" in args.cases or args.matrices) and not (
        args.matrices and args.matrices.is_dir()
    ):
        parser.error("--matrices must name a folder of Matrix Market files")
    device = tc.Device(args.device)
    side = args.side or (128 if device.kind == "cpu" else 256)
    warnings.filterwarnings("ignore")

    ours = partial(tercet_recipes, contenders.tercet(device))
    lineup: Lineup = [ours, *peers(device)]
    rows: list[Row] = []
    for case in args.cases or CASES:
        for problem in problems(case, side, args.matrices):
            recipes = [recipe for recipes_of in lineup for recipe in recipes_of(problem)]
            first = len(rows)
            time.sleep(0.25)  # lets another library's threads stop spinning
            for recipe in recipes[:1] if case == "growth" else recipes:
                with tc.options(provider="native", fallback="allow"):
                    rows.append(measure(recipe, problem, 1 if case == "growth" else 3))
                print(describe(rows[-1]), flush=True)
                if args.json:
                    args.json.write_text(json.dumps(rows))
            if case != "growth":
                print(f"{problem.name:18}{standing(rows[first:])}\n", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
