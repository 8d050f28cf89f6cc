"""Prints the table of docs/special.md: each function's largest error against mpmath.

python tools/special_accuracy.py DEVICE... [--points N]

An error is in units of the dtype's epsilon, relative to the value; for a function with zeros, to
its size around them. Values that underflow or overflow are left out.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import mpmath  # type: ignore[import-untyped]
import numpy as np
import numpy.typing as npt

import tercet as tc

Values: TypeAlias = npt.NDArray[np.float64]
Draw: TypeAlias = Callable[[np.random.Generator, int], list[Values]]


def sizes(rng: np.random.Generator, count: int, low: float, high: float) -> Values:
    """Half of them even in the logarithm, and half where the methods change."""
    wide = np.exp(rng.uniform(np.log(low), np.log(high), count))
    return np.where(np.arange(count) % 2, wide, rng.uniform(low, min(high, 25), count))


def positive(low: float, high: float, arguments: int = 1) -> Draw:
    return lambda rng, count: [sizes(rng, count, low, high) for _ in range(arguments)]


def signed(low: float, high: float) -> Draw:
    return lambda rng, count: [sizes(rng, count, low, high) * rng.choice([-1, 1], count)]


def near_zero_or_one(rng: np.random.Generator, count: int) -> list[Values]:
    x = sizes(rng, count, 1e-7, 1)
    return [np.where(rng.random(count) < 0.5, x, x - 1)]


def around_the_mean(rng: np.random.Generator, count: int) -> list[Values]:
    a = sizes(rng, count, 1e-3, 1e6)
    return [a, np.abs(a + rng.uniform(-4, 4, count) * np.sqrt(a))]


def around_the_beta_mean(rng: np.random.Generator, count: int) -> list[Values]:
    a, b = (rng.permutation(sizes(rng, count, 0.1, 1e3)) for _ in range(2))
    return [a, b, rng.beta(a, b)]


def upper_gamma(a: Any, x: Any) -> Any:
    return mpmath.gammainc(a, x, mpmath.inf, regularized=True)


def lower_gamma(a: Any, x: Any) -> Any:
    series = mpmath.hyp1f1(1, a + 1, x, maxterms=10**6)
    return series * mpmath.exp(a * mpmath.log(x) - x - mpmath.loggamma(a + 1))


def envelope(x: Values) -> Values:
    return np.where(np.abs(x) < 0.5, 0, np.sqrt(2 / np.pi / np.abs(x)))


def unit(x: Values) -> Values:
    return np.ones_like(x)


@dataclass(frozen=True)
class Function:
    name: str
    exact: Callable[..., Any]
    draw: Draw
    domain: str
    floor: Callable[[Values], Values] = np.zeros_like


WIDE = "10⁻⁶ to 10⁴"
FUNCTIONS = (
    Function("erf", mpmath.erf, signed(1e-6, 6), "±10⁻⁶ to 6"),
    Function("erfc", mpmath.erfc, signed(1e-6, 26), "±10⁻⁶ to 26"),
    Function("erfinv", mpmath.erfinv, near_zero_or_one, "to 10⁻⁷ from 0 and -1"),
    Function("gamma", mpmath.gamma, signed(1e-6, 170), "±10⁻⁶ to 170"),
    Function("gammaln", lambda x: mpmath.loggamma(x).real, signed(1e-6, 1e4), f"±{WIDE}", unit),
    Function("digamma", mpmath.digamma, signed(1e-6, 1e4), f"±{WIDE}", unit),
    Function("beta", mpmath.beta, positive(1e-3, 1e3, 2), "10⁻³ to 10³"),
    Function("gammainc", lower_gamma, around_the_mean, "a from 10⁻³ to 10⁶, x within 4 √a"),
    Function(
        "gammaincc",
        lambda a, x: upper_gamma(a, x) if a < 100 else 1 - lower_gamma(a, x),
        around_the_mean,
        "the same",
    ),
    Function(
        "betainc",
        lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
        around_the_beta_mean,
        "a, b from 0.1 to 10³, x drawn from that law",
    ),
    Function("j0", mpmath.j0, signed(1e-6, 1e4), f"±{WIDE}", envelope),
    Function("j1", mpmath.j1, signed(1e-6, 1e4), f"±{WIDE}", envelope),
    Function("y0", partial(mpmath.bessely, 0), positive(1e-6, 1e4), WIDE, envelope),
    Function("y1", partial(mpmath.bessely, 1), positive(1e-6, 1e4), WIDE, envelope),
    Function("i0", partial(mpmath.besseli, 0), signed(1e-6, 700), "±10⁻⁶ to 700"),
    Function("i1", partial(mpmath.besseli, 1), signed(1e-6, 700), "±10⁻⁶ to 700"),
    Function("k0", partial(mpmath.besselk, 0), positive(1e-6, 700), "10⁻⁶ to 700"),
    Function("k1", partial(mpmath.besselk, 1), positive(1e-6, 700), "10⁻⁶ to 700"),
)


@cache
def reference(function: Function, dtype: str, count: int) -> tuple[list[Values], Values]:
    """Arguments that the dtype holds, and the values there that it holds too."""
    drawn = function.draw(np.random.default_rng(0), count)
    arguments = [x.astype(dtype).astype(np.float64) for x in drawn]
    exact = np.full(count, np.nan)
    with mpmath.workdps(30):
        for i, point in enumerate(zip(*arguments, strict=True)):
            if point[0] > 0 or point[0] != round(point[0]):
                exact[i] = function.exact(*map(mpmath.mpf, point))
    limits = np.finfo(dtype)
    kept = (np.abs(exact) > limits.tiny / limits.eps) & (np.abs(exact) < limits.max)
    return [x[kept] for x in arguments], exact[kept]


def worst_error(function: Function, dtype: str, device: tc.Device, count: int) -> float:
    arguments, exact = reference(function, dtype, count)
    operands = (tc.asarray(x, dtype, device=device) for x in arguments)
    found = getattr(tc.special, function.name)(*operands).numpy()
    scale = np.maximum(np.abs(exact), function.floor(arguments[0]))
    return float(np.max(np.abs(found - exact) / scale) / np.finfo(dtype).eps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", type=tc.Device)
    parser.add_argument("--points", type=int, default=1000)
    options = parser.parse_args()
    columns = [
        (device, dtype)
        for device in options.devices
        for dtype in ("float64", "float32")
        if tc.supports("erf", dtype, device)
    ]
    print("| Function | Arguments |", *(f"{device.kind}, {dtype} |" for device, dtype in columns))
    print("|---" * (len(columns) + 2) + "|")
    for function in FUNCTIONS:
        errors = (worst_error(function, dtype, device, options.points) for device, dtype in columns)
        print(f"| `{function.name}` | {function.domain} |", *(f"{e:.1f} |" for e in errors))


if __name__ == "__main__":
    main()
