"""Tercet and the other sparse libraries behind one interface, for bench/sparse.py."""

import importlib
import operator
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sparse_inputs import sp

import tercet as tc

Product = Callable[[Any, Any], Any]


@dataclass
class Contender:
    name: str
    # Copies a SciPy or NumPy operand to the device.
    place: Callable[[Any], Any]
    wait: Callable[[], object] = lambda: None
    multiply: Product = operator.matmul
    # The most bytes that a call holds at once, beyond those held before it.
    peak_bytes: Callable[[Callable[[], object]], int] | None = None
    release: Callable[[], object] = lambda: None

    def once(self, call: Callable[[], object]) -> float:
        """The milliseconds of a call and of the wait for its result."""
        self.wait()
        start = time.perf_counter()
        result = call()
        self.wait()
        elapsed = time.perf_counter() - start
        del result
        return elapsed * 1e3

    def warm(self, call: Callable[[], object], budget_ms: float) -> float:
        """The median of 3 to 50 calls, after one to warm up."""
        self.once(call)
        times: list[float] = []
        while len(times) < 3 or (len(times) < 50 and sum(times) < budget_ms):
            times.append(self.once(call))
        return statistics.median(times)

    def product_ms(self, operands: Sequence[Any], budget_ms: float) -> float:
        left, right = self.place_pair(*operands)
        return self.warm(lambda: self.multiply(left, right), budget_ms)

    def place_pair(self, left: Any, right: Any) -> tuple[Any, Any]:
        placed = self.place(left)
        return placed, placed if right is left else self.place(right)


def tercet(device: tc.Device) -> Contender:
    def place(x: Any) -> Any:
        if sp.issparse(x):
            return tc.sparse.asarray(x, device=device)
        return tc.asarray(x, device=device)

    def peak_bytes(call: Callable[[], object]) -> int:
        tc.reset_peak_memory(device)
        before = tc.memory_stats(device).in_use
        call()
        return tc.memory_stats(device).peak - before

    return Contender(
        "tercet",
        place,
        wait=lambda: tc.synchronize(device),
        peak_bytes=peak_bytes,
        release=lambda: tc.empty_cache(device),
    )


def scipy() -> Contender:
    def multiply(a: Any, b: Any) -> Any:
        product = a @ b
        if sp.issparse(product):
            product.sort_indices()
        return product

    return Contender("scipy", lambda x: x, multiply=multiply)


def mkl() -> Contender:
    dot = importlib.import_module("sparse_dot_mkl").dot_product_mkl

    def multiply(a: Any, b: Any) -> Any:
        return dot(a, b, reorder_output=sp.issparse(a) and sp.issparse(b))

    return Contender(
        "mkl",
        lambda x: getattr(sp, f"{x.format}_matrix")(x) if sp.issparse(x) else x,
        multiply=multiply,
    )


def cupy() -> Contender:
    cp = importlib.import_module("cupy")
    sparse = importlib.import_module("cupyx.scipy.sparse")
    pool = cp.get_default_memory_pool()

    def peak_bytes(call: Callable[[], object]) -> int:
        # The pool has no high-water mark, so its growth stands for one.
        pool.free_all_blocks()
        before = pool.total_bytes()
        call()
        return int(pool.total_bytes() - before)

    return Contender(
        "cupy",
        lambda x: getattr(sparse, f"{x.format}_matrix")(x) if sp.issparse(x) else cp.asarray(x),
        wait=cp.cuda.runtime.deviceSynchronize,
        peak_bytes=peak_bytes,
        release=pool.free_all_blocks,
    )


def torch() -> Contender:
    pt = importlib.import_module("torch")
    pt.cuda.init()

    def place(x: Any) -> Any:
        if not sp.issparse(x):
            return pt.from_numpy(x).cuda()
        parts = (pt.from_numpy(part).cuda() for part in (x.indptr, x.indices, x.data))
        return getattr(pt, f"sparse_{x.format}_tensor")(*parts, x.shape)

    def peak_bytes(call: Callable[[], object]) -> int:
        pt.cuda.reset_peak_memory_stats()
        before = pt.cuda.memory_allocated()
        call()
        return int(pt.cuda.max_memory_allocated() - before)

    return Contender(
        "torch", place, wait=pt.cuda.synchronize, peak_bytes=peak_bytes, release=pt.cuda.empty_cache
    )


def peers(device: tc.Device) -> list[Contender]:
    """Those that are installed; the others are named on standard error."""
    found = []
    for load in (scipy, mkl) if device.kind == "cpu" else (cupy, torch):
        try:
            found.append(load())
        except Exception as error:
            print(f"without {load.__name__}: {error}", file=sys.stderr)
    return found
