"""Times the providers native, vendor and auto on dense work, to find where `auto` should switch.

    python bench/dense_providers.py DEVICE [SUITE...] [--dtype TYPE] [--sizes N...] [--json FILE]

The shapes and types are those of the race. "vendor/native" is a ratio of times, so below 1 the
vendor wins; "auto" is the better provider's time over that of auto, which should be 0.9 or more.
"""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import numpy as np

import tercet as tc

Provider = Literal["native", "vendor", "auto"]
PROVIDERS: tuple[Provider, ...] = ("native", "vendor", "auto")
OPERATIONS = ("lu", "cholesky", "qr", "eigh", "svd", "matmul", "linear", "triangular")
SUITES = tuple(f"{kind}-{op}" for kind in ("batched", "large") for op in OPERATIONS)
# The race's largest SVDs would take most of a minute by themselves, and a vendor loops over a
# batch of them, so a part of the batch is timed and scaled.
MOST_LOOPED_SVDS = 8


def milliseconds(call: Callable[[], object], device: str) -> float:
    """The median of the runs that fit in 50 ms, after one to warm up."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 20 and sum(times[1:]) < 0.05):
        start = time.perf_counter()
        call()
        tc.synchronize(device)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e3


def shapes(suite: str, gpu: bool, sizes: list[int] | None) -> Iterator[tuple[int, ...]]:
    kind, op = suite.split("-")
    if kind == "batched":
        for n in sizes or (3, 8, 16, 32, 48, 64, 128, 256):
            yield max(min((1 << (22 if gpu else 19)) // n**2, 16384), 2), n, n
        return
    usual = (512, 2048, 8192) if gpu else (256, 1024, 2048)
    for n in sizes or (usual[:2] if op == "svd" else usual):
        yield n, n
    if op == "qr" and not sizes:
        yield 1 << (20 if gpu else 16), 64


def operand(op: str, shape: tuple[int, ...], dtype: str, device: str) -> tc.Array:
    n = shape[-1]
    a = tc.asarray(np.random.default_rng(0).random(shape, np.float32), device=device) - 0.5
    if op in ("cholesky", "eigh", "triangular"):
        a = a @ a.mT / n + tc.eye(n, dtype="float32", device=device)
    return a.astype(dtype)


def run(op: str, a: tc.Array) -> object:
    if op == "matmul":
        return a @ a
    if op == "linear":
        return tc.linear(a, a, bias=a[(0,) * (a.ndim - 1)], activation="gelu")
    if op == "triangular":
        return tc.linalg.solve_triangular(a, a)
    if op == "svd":
        return tc.linalg.svd(a, full_matrices=False)
    return getattr(tc.linalg, "lu_factor" if op == "lu" else op)(a)


def measure(op: str, a: tc.Array, provider: Provider, device: str) -> float:
    loops = provider == "vendor" and op == "svd" and device != "cpu" and a.shape[-1] > 32
    part = a[:MOST_LOOPED_SVDS] if loops and a.ndim == 3 else a
    if device == "cpu":
        time.sleep(0.3)  # lets the last provider's threads stop spinning
    with tc.options(provider=provider, fallback="error"):
        return milliseconds(partial(run, op, part), device) * a.size / part.size


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=" ".join(SUITES))
    parser.add_argument("--dtype")
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--json")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"unknown suite {min(unknown)}")
    gpu = args.device != "cpu"
    rows = []
    for suite in args.suites or SUITES:
        kind, op = suite.split("-")
        dtype = args.dtype or ("float32" if gpu and kind == "batched" else "float64")
        ratios = []
        for shape in shapes(suite, gpu, args.sizes):
            a = operand(op, shape, dtype, args.device)
            ms = {provider: measure(op, a, provider, args.device) for provider in PROVIDERS}
            ratios.append(ms["vendor"] / ms["native"])
            case = "x".join(map(str, shape))
            rows.append({"suite": suite, "case": case, "dtype": dtype, "ms": ms})
            print(
                f"{suite:19}{case:14} vendor/native {ratios[-1]:7.2f}  "
                f"auto {min(ms['native'], ms['vendor']) / ms['auto']:.2f}  "
                f"ms {ms['native']:.3f} {ms['vendor']:.3f} {ms['auto']:.3f}",
                flush=True,
            )
        print(f"{suite:19}{dtype:14} vendor/native {math.prod(ratios) ** (1 / len(ratios)):7.2f}")
    if args.json:
        with open(args.json, "w") as file:
            json.dump(rows, file)


if __name__ == "__main__":
    main()
