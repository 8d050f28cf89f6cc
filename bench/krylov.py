"""Times an iteration of CG and of GMRES(20) on 3-D Poisson, beside SciPy or CuPy.

    python bench/krylov.py --device cpu [--sides 128] [--iterations 100]

A time is that of a whole call without a preconditioner, set-up included, over its iterations. Both
sides take the same steps, and their residuals must agree.
"""

import argparse
import functools
import importlib
import inspect
import time
from collections.abc import Callable
from typing import Any

import contenders
import numpy as np
from sparse_inputs import sp

import tercet as tc

RESTART = 20
RUNS = 2
# The vectors that an iteration of Tercet's reads or writes. A symmetric stencil of 7 points counts
# as 4; a cycle of GMRES reads half its basis twice in a step, and the whole of it at the end.
STREAMS = {"cg": 4 + 2 + 3 + 5, "gmres": 4 + 1 + (RESTART + 1) + 2 + (RESTART + 9) / RESTART}


def poisson(side: int, dtype: str) -> Any:
    n = side**3
    steps = (1, side, side**2)
    links = [-(np.arange(n - step) // step % side < side - 1).astype(dtype) for step in steps]
    offsets = [0, *steps, *(-step for step in steps)]
    return sp.diags_array([np.full(n, 6, dtype), *links, *links], offsets=offsets).tocsr()


def fixed_steps(module: Any, method: str, iterations: int) -> Callable[[Any, Any], Any]:
    """`method` of a `sparse.linalg` module, set to take exactly that many steps."""
    solve = getattr(module, method)
    options = {"rtol" if "rtol" in inspect.signature(solve).parameters else "tol": 0, "atol": 1e-30}
    if method == "cg":
        return functools.partial(solve, maxiter=iterations, **options)
    counts_steps = module.__name__.startswith("cupyx")
    limit = iterations if counts_steps else iterations // RESTART
    return functools.partial(solve, restart=RESTART, maxiter=limit, **options)


def race(
    who: contenders.Contender, module: Any, method: str, problem: Any, iterations: int
) -> tuple[float, float]:
    """The least milliseconds for an iteration, and the relative residual at the end."""
    a, b = problem
    placed = who.place(a), who.place(b)
    fixed_steps(module, method, RESTART)(*placed)
    solve = fixed_steps(module, method, iterations)
    results: list[Any] = []
    best = min(who.once(lambda: results.append(solve(*placed))) for _ in range(RUNS))
    if getattr(results[-1], "iterations", iterations) != iterations:
        raise SystemExit(f"{method} ended early, with {results[-1]}; ask for fewer iterations")
    x = results[-1][0]
    x = x.get() if hasattr(x, "get") else np.asarray(x)
    return best / iterations, float(np.linalg.norm(b - a @ x) / np.linalg.norm(b))


def bandwidth(ours: contenders.Contender, device: tc.Device) -> float:
    """The GB/s of a copy of 512 MiB, counting what it reads and what it writes."""
    x, y = (tc.ones(1 << 27, dtype="float32", device=device) for _ in range(2))
    return 2 * 4 * x.size / ours.warm(lambda: y.__setitem__(..., x), 200) * 1e-6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sides", type=int, nargs="+", help="128 on the CPU, else 128 and 256")
    parser.add_argument("--iterations", type=int, help="100 on the CPU, else 400")
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    args = parser.parse_args()
    device = tc.Device(args.device)
    on_cpu = device.kind == "cpu"
    iterations = max((args.iterations or (100 if on_cpu else 400)) // RESTART, 1) * RESTART
    ours, peer = contenders.tercet(device), contenders.scipy() if on_cpu else contenders.cupy()
    module = importlib.import_module(f"{'scipy' if on_cpu else 'cupyx.scipy'}.sparse.linalg")
    copy_rate = bandwidth(ours, device)
    print(f"{device}: a copy moves {copy_rate:.0f} GB/s; {iterations} iterations in {args.dtype}")

    for side in args.sides or ([128] if on_cpu else [128, 256]):
        a = poisson(side, args.dtype)
        problem = a, np.random.default_rng(0).standard_normal(side**3).astype(args.dtype)
        for method, streams in STREAMS.items():
            theirs, their_residual = race(peer, module, method, problem, iterations)
            peer.release()
            time.sleep(0.5)  # lets its threads stop spinning
            with tc.options(provider="native", fallback="error"):
                mine, residual = race(ours, tc.sparse.linalg, method, problem, iterations)
            ours.release()
            if not residual <= 1.1 * their_residual + 1e3 * np.finfo(args.dtype).eps:
                raise SystemExit(f"wrong answer: residual {residual:.2e}, not {their_residual:.2e}")
            rate = streams * side**3 * np.dtype(args.dtype).itemsize / mine * 1e-6
            print(
                f"{method} {side}^3: {theirs / mine:.2f}x  {peer.name} {theirs:.3f} ms, "
                f"tercet {mine:.3f} ms ({rate:.0f} GB/s, {rate / copy_rate:.0%} of the copy), "
                f"residual {residual:.1e}"
            )


if __name__ == "__main__":
    main()
