"""Times `eigsh` beside SciPy's, or on a GPU beside CuPy's where that has the mode.

    python bench/eigsh.py DEVICE [-k 10] [--matrices FOLDER] [--large]

Each gets the same matrix and its own defaults, which ask for what rounding allows. A time is the
least of up to three runs. Tercet's eigenvalues and residuals are checked first. A CuPy call
that outlasts five seconds is stopped, and its case is left out of the mean.
"""

import argparse
import importlib
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from sparse_inputs import sp

import tercet as tc

Case = tuple[str, Any, dict[str, Any]]
# A case is run again only while it has taken less than this many seconds.
BUDGET = 1.5
# A peer that does not converge must not hold up the other cases.
CUPY_SECONDS = 5


def poisson(*sides: int) -> Any:
    lines = (sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n)) for n in sides)
    return reduce(sp.kronsum, lines).tocsr()


def cases(folder: Path | None, large: bool) -> Iterator[Case]:
    side, n = (80, 1_000_000) if large else (40, 100_000)
    yield f"Poisson {side}^3, smallest", poisson(side, side, side), {"which": "SA"}
    yield "Poisson 150 x 140, largest", poisson(150, 140), {}
    yield "Poisson 250 x 240, sigma=0", poisson(250, 240), {"sigma": 0}
    rng = np.random.default_rng(0)
    graph = sp.random_array((n, n), density=5 / n, rng=rng)
    yield f"random graph of {n}", (graph + graph.T).tocsr(), {}
    if folder is None:
        return
    read = importlib.import_module("scipy.io").mmread
    for name, options in (("ca-AstroPh", {}), ("luxembourg_osm", {}), ("bcsstk15", {"sigma": 0})):
        a = sp.csr_array(read(folder / f"{name}.mtx.gz"), dtype=np.float64)
        yield name + (", sigma=0" if options else ""), a, options


def best(call: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 3 and sum(times) < BUDGET:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def on_cupy(a: Any, k: int, options: dict[str, Any]) -> Callable[[], Any] | None:
    """It has no shift-invert mode."""
    try:
        sparse = importlib.import_module("cupyx.scipy.sparse")
        eigsh = importlib.import_module("cupyx.scipy.sparse.linalg").eigsh
    except ImportError:
        return None
    placed = sparse.csr_matrix(a)

    def stop(*_: object) -> None:
        raise TimeoutError

    def call() -> Any:
        signal.signal(signal.SIGALRM, stop)
        signal.alarm(CUPY_SECONDS)
        try:
            return eigsh(placed, k, **options)[0].get()
        finally:
            signal.alarm(0)

    return None if "sigma" in options else call


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--matrices", type=Path, help="a folder of public matrices")
    parser.add_argument("--large", action="store_true", help="larger cases, for a GPU")
    args = parser.parse_args()
    scipy_eigsh = importlib.import_module("scipy.sparse.linalg").eigsh
    tc.sparse.linalg.eigsh(tc.sparse.asarray(poisson(9, 8), device=args.device), 2)  # compiles

    ratios = []
    for name, a, options in cases(args.matrices, args.large):
        placed = tc.sparse.asarray(a, device=args.device)
        with tc.options(provider="native", fallback="error"):
            ours, result = best(partial(tc.sparse.linalg.eigsh, placed, args.k, **options))
        w, v = (part.numpy() for part in result)
        size = abs(a).sum(axis=0).max()
        if not np.linalg.norm(a @ v - v * w, axis=0).max() < 1e-12 * size:
            sys.exit(f"wrong answer on {name}: the residual is too large")

        cupy = on_cupy(a, args.k, options) if args.device != "cpu" else None
        try:
            peer, want = best(cupy or (lambda: scipy_eigsh(a, args.k, **options)[0]))  # noqa: B023
        except TimeoutError:
            print(f"{name:30}         cupy stopped, tercet {ours:.3f} s", flush=True)
            continue
        time.sleep(0.3)  # lets its threads stop spinning
        agree = np.abs(np.sort(want) - w).max() < 1e-10 * size
        ratios.append(peer / ours)
        print(
            f"{name:30} {peer / ours:5.2f}x  {'cupy' if cupy else 'scipy'} {peer:.3f} s, "
            f"tercet {ours:.3f} s ({result.products} products)"
            + ("" if agree else "  THE EIGENVALUES DIFFER"),
            flush=True,
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
