"""Times elementwise operations, reductions, scans and sorts beside the usual library.

    python bench/arrays.py DEVICE [--log-size 24] [--only REGEX]

The peer is NumPy on the CPU, and the faster of CuPy and PyTorch on a GPU. Every result is first
checked against NumPy's. On the CPU it also times adding two arrays of 8 elements.
"""

import argparse
import functools
import importlib
import re
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from contenders import Contender, peers, tercet

import tercet as tc

BUDGET_MS = 100

# Each takes a library and two square matrices.
Case = Callable[[Any, Any, Any], Any]


def flat(x: Any) -> Any:
    return x.reshape(-1)


def running_sum(xp: Any, x: Any, axis: int) -> Any:
    return tc.cumulative_sum(x, axis=axis) if xp is tc else xp.cumsum(x, axis)


def sort(xp: Any, x: Any) -> Any:
    return xp.sort(x).values if xp.__name__ == "torch" else xp.sort(x)


GROUPS: dict[str, dict[str, Case]] = {
    "elementwise": {
        "add": lambda xp, a, b: a + b,
        "scale": lambda xp, a, b: a * 2.5,
        "divide by a row": lambda xp, a, b: a / b[0],
        "less": lambda xp, a, b: a < b,
        "exp": lambda xp, a, b: xp.exp(a),
        "where": lambda xp, a, b: xp.where(a < 0.5, a, b),
        "sqrt": lambda xp, a, b: xp.sqrt(a),
    },
    "reductions": {
        "sum": lambda xp, a, b: xp.sum(a),
        "sum of rows": lambda xp, a, b: xp.sum(a, 1),
        "sum of columns": lambda xp, a, b: xp.sum(a, 0),
        "max": lambda xp, a, b: xp.max(a),
        "argmax": lambda xp, a, b: xp.argmax(a),
    },
    "scans": {
        "cumulative_sum": lambda xp, a, b: running_sum(xp, flat(a), 0),
        "cumulative_sum of rows": lambda xp, a, b: running_sum(xp, a, 1),
        "cumulative_sum of columns": lambda xp, a, b: running_sum(xp, a, 0),
    },
    "sorts": {
        "sort": lambda xp, a, b: sort(xp, flat(a)),
        "sort of rows": lambda xp, a, b: sort(xp, a),
        "argsort": lambda xp, a, b: xp.argsort(flat(a)),
    },
}


def check(name: str, case: Case, got: Any, host: Any) -> None:
    if name == "argsort":  # NumPy's is not stable, so its indices may differ
        got, want = flat(host[0])[got], np.sort(host[0], None)
    else:
        want = case(np, *host.astype("float64"))
    if got.shape != want.shape or not np.allclose(got, want, rtol=1e-3, atol=0):
        raise SystemExit(f"{name}: wrong answer")


def time_small_sum() -> None:
    def nanoseconds(x: Any) -> float:
        return min(timeit.repeat("x + x", globals={"x": x}, number=20_000)) / 20_000 * 1e9

    peer, ours = nanoseconds(np.ones(8)), nanoseconds(tc.ones(8, device="cpu"))
    print(f"adding 8 elements: {ours:.0f} ns, {ours / peer:.2f} times NumPy's {peer:.0f} ns")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("--log-size", type=int, default=24)
    parser.add_argument("--only", default="", help="a pattern for the names of the cases")
    args = parser.parse_args()
    device = tc.Device(args.device)
    others = [Contender("numpy", lambda x: x)] if device.kind == "cpu" else peers(device)
    if not others:
        raise SystemExit("neither CuPy nor PyTorch is installed")
    contenders = [tercet(device), *others]
    shape = (2, 1 << args.log_size // 2, 1 << (args.log_size + 1) // 2)

    ratios: dict[str, list[float]] = {}
    for dtype in ("float32", "float64"):
        host = (np.random.default_rng(0).random(shape) + 0.01).astype(dtype)
        operands = [(importlib.import_module(c.name), *map(c.place, host)) for c in contenders]
        for group, cases in GROUPS.items():
            for name, case in cases.items():
                if not re.search(args.only, name):
                    continue
                check(name, case, case(*operands[0]).numpy(), host)
                ours, *times = (
                    c.warm(functools.partial(case, *own), BUDGET_MS)
                    for c, own in zip(contenders, operands, strict=True)
                )
                best, peer = min(zip(times, (c.name for c in others), strict=True))
                ratios.setdefault(group, []).append(best / ours)
                print(
                    f"{name:26} {dtype} {best / ours:6.2f}x  "
                    f"tercet {ours:8.3f} ms  {peer} {best:8.3f} ms",
                    flush=True,
                )
    ratios["all"] = [ratio for group in ratios.values() for ratio in group]
    for group, found in ratios.items():
        print(f"geometric mean, {group}: {statistics.geometric_mean(found):.2f}x")
    if device.kind == "cpu":
        time_small_sum()


if __name__ == "__main__":
    main()
