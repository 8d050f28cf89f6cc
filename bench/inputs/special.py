"""The cases of bench/sweep.py for special functions."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
from harness.libraries import host

from inputs import calls

MODULES = {"scipy": "scipy.special", "cupy": "cupyx.scipy.special"}


def each(name: str, *operands: Any, numbers: tuple[float, ...] = (), **other: Any) -> "calls.Case":
    """`numbers` are the first arguments."""

    def call(lib: Any, *x: Any) -> Any:
        return getattr(import_module(MODULES.get(lib.name, f"{lib.name}.special")), name)(
            *numbers, *x
        )

    def last(result: Any) -> Any:
        return host(result[-1] if isinstance(result, tuple) else result)

    return calls.Case(
        calls.label(f"{name}{numbers or ''}", operands[-1]), operands, call, other, last
    )


def backward(name: str, x: Any) -> "calls.Case":
    def ours(lib: Any, x: Any) -> Any:
        return lib.xp.autodiff.grad(lambda v: getattr(lib.xp, name)(v).sum())(x)

    def theirs(lib: Any, x: Any) -> Any:
        leaf = x.detach().requires_grad_()
        return lib.xp.autograd.grad(getattr(lib.xp, name)(leaf).sum(), leaf)[0]

    return calls.Case(
        calls.label(f"{name} backward", x), (x,), ours, {"torch": theirs}, without=("scipy", "cupy")
    )


def plain(name: str) -> Callable[..., Any]:
    return lambda lib, x: getattr(lib.xp, name)(x)


def special(d: "calls.Draw") -> Iterator["calls.Case"]:
    for dtype in dict.fromkeys((np.float32, d.wide)):
        yield from cases_in(d, dtype)


def cases_in(d: "calls.Draw", dtype: Any) -> Iterator["calls.Case"]:
    few, many = d.size(20_000, 40_000, 64), d.size(1 << 19, 1 << 20, 16)

    def even(low: float, high: float, count: int = few) -> Any:
        return d.rng.uniform(low, high, count).astype(dtype)

    yield each("gammaincinv", even(0.1, d.size(5, 100)), even(0, 1))
    yield each("betaincinv", even(0.5, d.size(5, 100)), even(0.5, 10), even(0, 1))
    yield each("ellipk", even(0, 0.999, many))
    yield each("ellipe", even(0, 1, many))
    yield each("hyp1f1", even(-3, 3), even(1, 5), even(-20, 20))
    yield each("hyp2f1", even(-3, 3), even(0.5, 3), even(1, 5), even(-2, 0.95))
    yield each("airy", even(-15, 8))
    yield each("fresnel", even(-6, 6))
    n = d.size(4, 60)
    yield each(
        "eval_legendre",
        even(-1, 1),
        numbers=(n,),
        torch=lambda lib, x: lib.xp.special.legendre_polynomial_p(x, n),
    )
    yield each("lpmv", even(-1, 1), numbers=(n // 8, n))
    yield each("sph_harm_y", even(0, 3), even(0, 6), numbers=(n, n // 3))
    x = even(0.1, 9, many)
    for name in "rsqrt", "exp2":
        # PyTorch is the only peer that has `rsqrt`, and the only one with derivatives.
        yield calls.Case(calls.label(name, x), (x,), plain(name))
        yield backward(name, x)
    yield calls.Case(calls.label("cbrt", x), (x,), plain("cbrt"))
    z = x + 1j * even(-9, 9, many)
    yield calls.Case(calls.label("angle", z), (z,), plain("angle"))
