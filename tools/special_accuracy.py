"""Prints the tables of docs/special.md: each function's largest error against mpmath.

python tools/special_accuracy.py DEVICE... [--points N] [--only NAME...]

An error is in units of the dtype's epsilon, relative to the value; for a function with zeros, to
its size around them. In the second table, of extreme arguments, a function of several arguments has
that unit times 1 + |log value|. Values that underflow or overflow are left out. In the third, the
share of points at which a function gives NaN follows its error.
"""

import argparse
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeAlias

import mpmath  # type: ignore[import-untyped]
import numpy as np
import numpy.typing as npt

import tercet as tc

Values: TypeAlias = npt.NDArray[np.float64]
Limits: TypeAlias = "np.finfo[Any]"
Draw: TypeAlias = Callable[[np.random.Generator, int, Limits], list[Values]]


def sizes(rng: np.random.Generator, count: int, low: float, high: float) -> Values:
    """Half of them even in the logarithm, and half where the methods change."""
    wide = np.exp(rng.uniform(np.log(low), np.log(high), count))
    return np.where(np.arange(count) % 2, wide, rng.uniform(low, min(high, 25), count))


def positive(low: float, high: float, arguments: int = 1) -> Draw:
    return lambda rng, count, _: [sizes(rng, count, low, high) for _ in range(arguments)]


def signed(low: float, high: float) -> Draw:
    return lambda rng, count, _: [sizes(rng, count, low, high) * rng.choice([-1, 1], count)]


def near_zero_or_one(rng: np.random.Generator, count: int, _: Limits) -> list[Values]:
    x = sizes(rng, count, 1e-7, 1)
    return [np.where(rng.random(count) < 0.5, x, x - 1)]


def around_the_mean(rng: np.random.Generator, count: int, _: Limits) -> list[Values]:
    a = sizes(rng, count, 1e-3, 1e6)
    return [a, np.abs(a + rng.uniform(-4, 4, count) * np.sqrt(a))]


def around_the_beta_mean(rng: np.random.Generator, count: int, _: Limits) -> list[Values]:
    a, b = (rng.permutation(sizes(rng, count, 0.1, 1e3)) for _ in range(2))
    return [a, b, rng.beta(a, b)]


def scattered(rng: np.random.Generator, count: int, low: float, high: float) -> Values:
    """Even in the logarithm: half of them over the whole range, and half from 0.01 to 1000."""
    ends = np.log([[low, high], [max(low, 0.01), min(high, 1e3)]])[rng.integers(2, size=count)]
    return np.exp(rng.uniform(ends[:, 0], ends[:, 1], count))


def anywhere(rng: np.random.Generator, count: int, limits: Limits) -> Values:
    return scattered(rng, count, float(limits.tiny), float(limits.max))


def whole_range(arguments: int = 1) -> Draw:
    return lambda rng, count, limits: [anywhere(rng, count, limits) for _ in range(arguments)]


def beside(*centers: float) -> Draw:
    def draw(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
        offset = scattered(rng, count, float(limits.eps), 0.2) * rng.choice([-1, 1], count)
        return [rng.choice(centers, count) * (1 + offset)]

    return draw


def toward_the_ends(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    near_zero = scattered(rng, count, float(limits.tiny), 1)
    near_one = 1 - scattered(rng, count, float(limits.eps), 1)
    return [np.where(rng.random(count) < 0.5, near_zero, near_one)]


def negative_and_any(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    """A third of the pairs have a sum beside a pole."""
    a = -scattered(rng, count, 1e-6, 0.1 / float(limits.eps))
    b = scattered(rng, count, 1e-6, 1e6) * rng.choice([-1, 1], count)
    a = a.astype(limits.dtype).astype(np.float64)
    beside_pole = beside(1)(rng, count, limits)[0] * (np.ceil(a) - a + rng.integers(-3, 3, count))
    return [a, np.where(np.arange(count) % 3, b, beside_pole)]


def spreads(rng: np.random.Generator, count: int) -> Values:
    """Distances from a law's mean, in standard deviations."""
    distances = np.exp(rng.uniform(np.log(0.5), np.log(37), count))
    return np.where(rng.choice([-1, 1], count) < 0, -distances, distances)


def gamma_tails(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    a = scattered(rng, count, float(limits.tiny), 1e3)
    a[::3] = np.exp(rng.uniform(0, -1.5 * np.log(float(limits.eps)), len(a[::3])))
    x = a + spreads(rng, count) * np.sqrt(a + 1)
    return [a, np.where(x > 0, x, scattered(rng, count, float(limits.tiny), 1e3))]


def beta_tails(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    a, b = (anywhere(rng, count, limits) for _ in range(2))
    for parameter in a, b:
        parameter[::3] = np.exp(rng.uniform(0, -1.5 * np.log(float(limits.eps)), len(a[::3])))
    mean = (a + 1) / (a + b + 2)
    x = mean + spreads(rng, count) * np.sqrt(mean * (1 - mean)) / np.sqrt(a + b + 3)
    inside = (x > limits.tiny) & (x < 1 - limits.eps)
    return [a, b, np.where(inside, x, toward_the_ends(rng, count, limits)[0])]


def digits_for(*parameters: Any) -> Any:
    """A precision at which sums of these are exact, and their gamma functions may cancel."""
    return mpmath.workprec(140 + sum(abs(mpmath.mag(p)) for p in parameters))


def any_beta(a: Any, b: Any) -> Any:
    with digits_for(a, b):
        return mpmath.beta(a, b)


def beta_law(a: Any, b: Any, x: Any) -> tuple[Any, Any]:
    """Both tails. mpmath's own series do not converge for large parameters; DLMF 8.17.22 does."""
    with digits_for(a, b, x):
        if x > (a + 1) / (a + b + 2):
            upper, lower = beta_law(b, a, 1 - x)
            return lower, upper
        logarithm = mpmath.loggamma(a + b) - mpmath.loggamma(a + 1) - mpmath.loggamma(b)
        lower = mpmath.exp(logarithm + a * mpmath.log(x))
        if a < 1:  # the upper tail may be tiny, and needs every digit of the lower one
            lower *= mpmath.hyp2f1(a, 1 - b, a + 1, x)
            return lower, 1 - lower
        lower *= (1 - x) ** b
        c, d = mpmath.mpf(1), mpmath.mpf(0)
        for m in itertools.count():
            odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
            even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
            change = 1
            for top in odd, even:
                c, d = 1 + top / c, 1 / (1 + top * d)
                change *= c * d
            lower /= change
            if abs(change - 1) < 1e-24:
                break
        return lower, 1 - lower


def gamma_law(a: Any, x: Any) -> tuple[Any, Any]:
    """The limit of a beta law whose second parameter grows."""
    b = mpmath.ldexp(1, 100 + 2 * mpmath.mag(1 + a + x))
    return beta_law(a, b, x / b)


def upper_gamma(a: Any, x: Any) -> Any:
    return mpmath.gammainc(a, x, mpmath.inf, regularized=True)


def lower_gamma(a: Any, x: Any) -> Any:
    series = mpmath.hyp1f1(1, a + 1, x, maxterms=10**6)
    return series * mpmath.exp(a * mpmath.log(x) - x - mpmath.loggamma(a + 1))


def log_gamma(x: Any) -> Any:
    return mpmath.loggamma(x).real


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
    logarithmic: bool = False
    # Another point, where the function is large if it is near a zero at the given one.
    nearby: Callable[..., tuple[Any, ...]] | None = None
    # Whether `exact` knows what to do with 0, -1, -2 and so on.
    takes_poles: bool = False


WIDE = "10⁻⁶ to 10⁴"
FUNCTIONS = (
    Function("erf", mpmath.erf, signed(1e-6, 6), "±10⁻⁶ to 6"),
    Function("erfc", mpmath.erfc, signed(1e-6, 26), "±10⁻⁶ to 26"),
    Function("erfinv", mpmath.erfinv, near_zero_or_one, "to 10⁻⁷ from 0 and -1"),
    Function("gamma", mpmath.gamma, signed(1e-6, 170), "±10⁻⁶ to 170"),
    Function("gammaln", log_gamma, signed(1e-6, 1e4), f"±{WIDE}", unit),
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

ALL = "the dtype's range"
POLES = beside(-1, -2, -3, -10, -25)
TAILS = "a from the least number to eps^-1.5, x within 37 deviations or down to the least"
EXTREMES = (
    Function("erf", mpmath.erf, whole_range(), ALL),
    Function("erfinv", mpmath.erfinv, toward_the_ends, "to the last number before 0 and 1"),
    Function("gamma", mpmath.gamma, whole_range(), ALL),
    Function("gamma", mpmath.gamma, POLES, "beside poles"),
    Function("gammaln", log_gamma, whole_range(), ALL),
    Function("gammaln", log_gamma, beside(1, 2), "beside its zeros, 1 and 2"),
    Function("gammaln", log_gamma, POLES, "beside poles", unit),
    Function("digamma", mpmath.digamma, whole_range(), ALL),
    Function("digamma", mpmath.digamma, beside(1.4616321449683623), "beside its positive zero"),
    Function("digamma", mpmath.digamma, POLES, "beside poles", unit),
    Function("beta", any_beta, whole_range(2), ALL, logarithmic=True),
    Function("beta", any_beta, negative_and_any, "negative", logarithmic=True),
    Function("gammainc", lambda *x: gamma_law(*x)[0], gamma_tails, TAILS, logarithmic=True),
    Function("gammaincc", lambda *x: gamma_law(*x)[1], gamma_tails, "the same", logarithmic=True),
    Function(
        "betainc", lambda *x: beta_law(*x)[0], beta_tails, f"{ALL}, x likewise", logarithmic=True
    ),
    *(
        replace(function, draw=whole_range(), domain=ALL)
        for function in FUNCTIONS
        if function.name in ("j0", "j1", "y0", "y1", "i0", "i1", "k0", "k1")
    ),
)


def even(*ranges: tuple[float, float], steps: int = 0) -> Draw:
    """With `steps`, all arguments but the last are multiples of 1 / steps."""

    def draw(rng: np.random.Generator, count: int, _: Limits) -> list[Values]:
        *parameters, x = (rng.uniform(low, high, count) for low, high in ranges)
        return [*(np.round(p * steps) / steps if steps else p for p in parameters), x]

    return draw


def with_last(draw: Draw, last: Draw) -> Draw:
    return lambda *given: [*draw(*given)[:-1], last(*given)[0]]


def either_sign(draw: Draw) -> Draw:
    return lambda rng, count, limits: [
        x * rng.choice([-1, 1], count) for x in draw(rng, count, limits)
    ]


def spread(low: float, high: float, arguments: int = 1) -> Draw:
    return lambda rng, count, _: [scattered(rng, count, low, high) for _ in range(arguments)]


def below_one(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    near = toward_the_ends(rng, count, limits)[0]
    return [np.where(rng.random(count) < 0.5, near, -anywhere(rng, count, limits))]


def far_left(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    return [-scattered(rng, count, 1, 4e6 if limits.bits == 32 else 1e14)]


def degrees(most: float, *, orders: bool = True, whole: bool = True) -> Draw:
    """(order, degree, x), where a third of the x are beside an end."""

    def draw(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
        n = np.exp(rng.uniform(0, np.log(most), count))
        m = np.trunc(n * rng.uniform(-1, 1, count) ** 3)
        x = rng.random(count)
        x[::3] = 1 - scattered(rng, count, float(limits.eps), 1)[::3]
        drawn = [m, np.floor(n) if whole else n, x * rng.choice([-1, 1], count)]
        return drawn if orders else drawn[1:]

    return draw


def on_the_sphere(rng: np.random.Generator, count: int, limits: Limits) -> list[Values]:
    m, n, x = degrees(1000)(rng, count, limits)
    return [n, m, np.arccos(x), rng.uniform(-7, 7, count)]


def outward(degree: Any, theta: Any) -> Any:
    """An angle that is about a quarter of a wave nearer to its pole."""
    to_pole = -theta if theta < mpmath.pi / 2 else mpmath.pi - theta
    return theta + mpmath.sign(to_pole) * min(abs(to_pole) / 2, 1.5 / (degree + 1))


def beside_legendre(*point: Any) -> tuple[Any, ...]:
    return *point[:-1], mpmath.cos(outward(point[-2], mpmath.acos(point[-1])))


def ferrers(m: Any, v: Any, x: Any) -> Any:
    """By the recurrence in a whole degree, which is much quicker than mpmath's series."""
    if v != int(v):
        return mpmath.legenp(v, m, x, maxprec=20000)
    k = int(abs(m))
    before, value = 0, (-1) ** k * mpmath.fac2(2 * k - 1) * ((1 - x) * (1 + x)) ** (k / 2)
    for n in range(k, int(v)):
        before, value = value, ((2 * n + 1) * x * value - (n + k) * before) / (n - k + 1)
    return value if m >= 0 else (-1) ** k * value * mpmath.fac(v - k) / mpmath.fac(v + k)


def harmonic(n: Any, m: Any, theta: Any, phi: Any) -> Any:
    scale = mpmath.sqrt((2 * n + 1) / (4 * mpmath.pi) * mpmath.fac(n - m) / mpmath.fac(n + m))
    return scale * ferrers(m, n, mpmath.cos(theta)) * mpmath.expj(m * phi)


def quantile(name: str, law: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    """The secant method in log(x), from Tercet's own answer in float64."""

    def exact(*point: Any) -> Any:
        *parameters, y = point
        guess = float(
            getattr(tc.special, name)(*(tc.asarray(float(p), device="cpu") for p in point))
        )
        if not guess > 1e-300 or (len(parameters) == 2 and guess == 1):
            return mpmath.nan
        side, wanted = (0, y) if y < 0.5 else (1, 1 - y)
        start = mpmath.log(guess)

        def miss(t: Any) -> Any:
            return mpmath.log(law(*parameters, mpmath.exp(t))[side] / wanted)

        return mpmath.exp(mpmath.findroot(miss, (start, start - 1e-19), tol=1e-20, verify=False))

    return exact


def airy(x: Any) -> tuple[Any, ...]:
    return tuple(f(x, slope) for f in (mpmath.airyai, mpmath.airybi) for slope in (0, 1))


def beside_airy(x: Any) -> tuple[Any]:
    return (x - 1.5 / mpmath.sqrt(-x) if x < -0.5 else x,)


def fresnel(x: Any) -> tuple[Any, Any]:
    return mpmath.fresnels(x), mpmath.fresnelc(x)


def patient(function: Callable[..., Any]) -> Callable[..., Any]:
    def exact(*point: Any) -> Any:
        try:
            # Under a negative lower parameter the terms dip and rise, and mpmath stops in a dip.
            with mpmath.extraprec(int(min(max(-3 * point[-2], 0), 3000))):
                return function(*point, maxterms=10**5, maxprec=20000, zeroprec=10000)
        except ZeroDivisionError:
            return mpmath.nan

    return exact


def kummer(draw: Draw, domain: str) -> Function:
    return Function("hyp1f1", patient(mpmath.hyp1f1), draw, domain, takes_poles=True)


def gauss(draw: Draw, domain: str) -> Function:
    return Function("hyp2f1", patient(mpmath.hyp2f1), draw, domain, takes_poles=True)


def legendre(draw: Draw, domain: str, name: str = "lpmv") -> Function:
    exact = ferrers if name == "lpmv" else partial(ferrers, 0)
    return Function(name, exact, draw, domain, nearby=beside_legendre, takes_poles=True)


def inverse(name: str, draw: Draw, domain: str) -> Function:
    law = gamma_law if name == "gammaincinv" else beta_law
    return Function(name, quantile(name, law), draw, domain, logarithmic=True)


TEN, HUNDRED = (-10, 10), (-100, 100)
ENDS = "y to the last number before 0 and 1"
ESTIMATING = (
    Function("ellipk", mpmath.ellipk, below_one, f"{ALL} below 1", takes_poles=True),
    Function("ellipe", mpmath.ellipe, below_one, "the same", takes_poles=True),
    Function("fresnel", fresnel, signed(1e-3, 6), "±10⁻³ to 6"),
    Function("fresnel", fresnel, whole_range(), ALL),
    Function("airy", airy, signed(1e-6, 104), "±10⁻⁶ to 104", nearby=beside_airy),
    Function("airy", airy, far_left, "down to its limit", nearby=beside_airy, takes_poles=True),
    inverse("gammaincinv", with_last(spread(0.1, 1e3, 2), even((0, 1))), "a from 0.1 to 10³"),
    inverse(
        "gammaincinv",
        with_last(spread(1e-6, 1e9, 2), toward_the_ends),
        f"a from 10⁻⁶ to 10⁹, {ENDS}",
    ),
    inverse("betaincinv", with_last(spread(0.1, 1e3, 3), even((0, 1))), "a, b from 0.1 to 10³"),
    inverse(
        "betaincinv",
        with_last(spread(1e-4, 1e7, 3), toward_the_ends),
        f"a, b from 10⁻⁴ to 10⁷, {ENDS}",
    ),
    legendre(degrees(100, orders=False), "whole n to 100", "eval_legendre"),
    legendre(degrees(1e4, orders=False), "whole n to 10⁴", "eval_legendre"),
    legendre(degrees(500, orders=False, whole=False), "any n to 500", "eval_legendre"),
    legendre(degrees(1000), "whole v to 1000, any order"),
    legendre(degrees(100, whole=False), "any v to 100, orders within it"),
    Function(
        "sph_harm_y",
        harmonic,
        on_the_sphere,
        "n to 1000",
        nearby=lambda n, m, theta, phi: (n, m, outward(n, theta), phi),
        takes_poles=True,
    ),
    kummer(even(TEN, TEN, (-50, 50)), "a, b within ±10, x within ±50"),
    kummer(even(TEN, TEN, (-50, 50), steps=2), "the same, with whole and half a, b"),
    kummer(even(HUNDRED, HUNDRED, (-500, 500)), "a, b within ±100, x within ±500"),
    kummer(
        with_last(even(TEN, TEN, TEN), either_sign(whole_range())), f"a, b within ±10, x in {ALL}"
    ),
    kummer(either_sign(spread(1e-12, 1e4, 3)), "each from ±10⁻¹² to 10⁴"),
    gauss(even(TEN, TEN, TEN, (-3, 1)), "a, b, c within ±10, x from -3 to 1"),
    gauss(even(TEN, TEN, TEN, (-3, 1), steps=2), "the same, with whole and half a, b, c"),
    gauss(even(HUNDRED, HUNDRED, HUNDRED, (-3, 1)), "a, b, c within ±100, x from -3 to 1"),
    gauss(
        with_last(even(TEN, TEN, TEN, TEN), below_one), f"a, b, c within ±10, x in {ALL} below 1"
    ),
    gauss(
        with_last(either_sign(spread(1e-12, 1e3, 4)), even((-3, 1))), "a, b, c from ±10⁻¹² to 10³"
    ),
)


@dataclass(frozen=True)
class Reference:
    """Arguments that the dtype holds, and for each result its values and their sizes. A value that
    the dtype does not hold is NaN."""

    arguments: list[Values]
    exact: npt.NDArray[np.complex128]
    sizes: Values


@cache
def reference(function: Function, dtype: str, count: int) -> Reference:
    limits = np.finfo(dtype)
    drawn = function.draw(np.random.default_rng(0), count, limits)
    points = np.transpose(drawn).astype(dtype).astype(np.float64)
    if not function.takes_poles:
        points = points[np.all((points > 0) | (points != np.round(points)), axis=1)]
    with mpmath.workdps(30):
        given = [[mpmath.mpf(x) for x in point] for point in points]

        def values(where: Iterable[Sequence[Any]]) -> npt.NDArray[np.complex128]:
            return np.atleast_2d(np.array([function.exact(*p) for p in where], complex).T)

        exact = values(given)
        sizes = np.maximum(np.abs(exact), function.floor(points[:, 0]))
        if function.nearby:
            sizes = np.maximum(sizes, np.abs(values(function.nearby(*p) for p in given)))
    held = (np.abs(exact) > limits.tiny / limits.eps) & (np.abs(exact) < limits.max)
    return Reference(list(points.T), np.where(held, exact, np.nan), sizes)


def errors(function: Function, dtype: str, device: tc.Device, count: int) -> Values:
    """Of each value that the dtype holds. It is NaN where the function gives that."""
    known = reference(function, dtype, count)
    operands = (tc.asarray(x, dtype, device=device) for x in known.arguments)
    results = getattr(tc.special, function.name)(*operands)
    found = np.array([x.numpy() for x in (results if isinstance(results, tuple) else [results])])
    held = ~np.isnan(known.exact)
    units: Values = known.sizes[held] * np.finfo(dtype).eps
    if function.logarithmic:
        units *= 1 + np.abs(np.log(np.abs(known.exact[held])))
    distances: Values = np.abs(found[held] - known.exact[held])
    return distances / units


def worst_error(function: Function, dtype: str, device: tc.Device, count: int) -> float:
    return float(np.max(errors(function, dtype, device, count)))


def summary(found: Values) -> str:
    declined = np.mean(np.isnan(found))
    return f"{np.nanmax(found):.1f}" + (f", {declined:.1%} NaN" if declined else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", type=tc.Device)
    parser.add_argument("--points", type=int, default=1000)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    columns = [
        (device, dtype)
        for device in options.devices
        for dtype in ("float64", "float32")
        if tc.supports("erf", dtype, device)
    ]
    for table in FUNCTIONS, EXTREMES, ESTIMATING:
        print("| Function | Arguments |", *(f"{on.kind}, {dtype} |" for on, dtype in columns))
        print("|---" * (len(columns) + 2) + "|")
        for function in table:
            if options.only and function.name not in options.only:
                continue
            cells = (summary(errors(function, dtype, on, options.points)) for on, dtype in columns)
            print(f"| `{function.name}` | {function.domain} |", *(f"{x} |" for x in cells))
        print()


if __name__ == "__main__":
    main()
