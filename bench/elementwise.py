"""Elementwise functions, reductions and joins, against NumPy, or on CUDA against CuPy and PyTorch.

python bench/elementwise.py [--device cpu] [--dtype float32] [--size 16777216]
"""

import argparse
import importlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import tercet as tc

CASES: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "add": lambda xp, x, y, mask: x + y,
    "sqrt": lambda xp, x, y, mask: xp.sqrt(x),
    "floor": lambda xp, x, y, mask: xp.floor(y),
    "exp": lambda xp, x, y, mask: xp.exp(y),
    "log": lambda xp, x, y, mask: xp.log(x),
    "sin": lambda xp, x, y, mask: xp.sin(y),
    "tanh": lambda xp, x, y, mask: xp.tanh(y),
    "pow": lambda xp, x, y, mask: x**y,
    "where": lambda xp, x, y, mask: xp.where(mask, x, y),
    "clip": lambda xp, x, y, mask: xp.clip(y, -1, 1),
    "sum": lambda xp, x, y, mask: xp.sum(x),
    "mean": lambda xp, x, y, mask: xp.mean(x.reshape(-1, 256), axis=0),
    "var": lambda xp, x, y, mask: xp.var(x),
    "stack": lambda xp, x, y, mask: xp.stack([x, y]),
}
REPEATS = 5


@dataclass
class Library:
    xp: Any
    put: Callable[[Any], Any]
    wait: Callable[[], object]


def peers(device: tc.Device) -> dict[str, Library]:
    found: dict[str, Library] = {}
    for name in ("cupy", "torch") if device.kind == "cuda" else ():
        try:
            xp = importlib.import_module(name)
        except ImportError:
            print(f"{name} is not installed")
            continue
        if name == "cupy":
            found[name] = Library(xp, xp.asarray, xp.cuda.runtime.deviceSynchronize)
        else:
            found[name] = Library(xp, partial(xp.asarray, device="cuda"), xp.cuda.synchronize)
    return found or {"numpy": Library(np, np.asarray, lambda: None)}


def best_time(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """The first run, which may compile a kernel, is left out."""
    times = []
    for _ in range(REPEATS + 1):
        wait()
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=tc.Device, default="cpu")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--size", type=int, default=2**24, help="a multiple of 256")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(low, 4, args.size).astype(args.dtype) for low in (0.1, -4))
    ours = Library(
        tc, partial(tc.asarray, device=args.device), partial(tc.synchronize, args.device)
    )
    libraries = {"tercet": ours} | peers(args.device)
    operands = {name: [one.put(v) for v in (x, y, y > 0)] for name, one in libraries.items()}

    print(f"{'ms':8}", *(f"{name:>9}" for name in libraries), f"{'speed-up':>9}")
    ratios = []
    for case, call in CASES.items():
        try:
            got = call(tc, *operands["tercet"]).numpy()
        except tc.Unsupported:
            print(f"{case:8} unsupported")
            continue
        np.testing.assert_allclose(got, call(np, x, y, y > 0), rtol=1e-4)
        times = [
            best_time(partial(call, one.xp, *operands[name]), one.wait)
            for name, one in libraries.items()
        ]
        ratios.append(min(times[1:]) / times[0])
        print(f"{case:8}", *(f"{1e3 * t:9.3f}" for t in times), f"{ratios[-1]:9.2f}")
    print(f"geometric mean {math.prod(ratios) ** (1 / len(ratios)):.2f}")


if __name__ == "__main__":
    main()
