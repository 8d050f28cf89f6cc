"""Prints src/backend/math/special/coefficients.hpp, which clang-format then lays out.

python tools/special_coefficients.py
"""

from collections.abc import Callable, Sequence
from typing import Any

import mpmath  # type: ignore[import-untyped]

Function = Callable[[Any], Any]
TOLERANCE = 3e-17


def fitted(exact: Function, factors: Sequence[Function], low: Any, high: Any) -> list[list[Any]]:
    """The shortest polynomials p for which the sum of p(t) factor(t) is `exact`, by least squares
    in the relative error. The nodes crowd toward `low`, where a factor may be singular."""
    angles = [mpmath.pi * (k + 0.5) / 160 for k in range(80)]
    nodes = [low + (high - low) * mpmath.sin(angle) ** 2 for angle in angles]
    nodes += [low + (high - low) * mpmath.mpf(10) ** -k for k in range(4, 20, 2)]
    weights = [[factor(t) / value for factor in factors] for t in nodes for value in [exact(t)]]
    for terms in range(8, 30):
        rows = mpmath.matrix(
            [
                [w * t**k for w in own for k in range(terms)]
                for t, own in zip(nodes, weights, strict=True)
            ]
        )
        ones = mpmath.ones(len(nodes), 1)
        found = mpmath.lu_solve(rows, ones)
        if mpmath.norm(rows * found - ones, "inf") < TOLERANCE:
            return [list(found)[i * terms : (i + 1) * terms] for i in range(len(factors))]
    raise ArithmeticError("no short polynomial fits")


def listed(numbers: Sequence[Any]) -> str:
    return ", ".join(repr(float(x)) for x in numbers)


def define(name: str, meaning: str, coefficients: Sequence[Any]) -> None:
    print(f"/// {meaning}\ntemplate <class R>\nTERCET_INLINE R {name}(R t) {{")
    print(f"  return polynomial(t, {listed(coefficients)});\n}}\n")


def elliptic() -> None:
    def singular(y: Any) -> Any:
        return -mpmath.log(y)

    plain, other = fitted(lambda y: mpmath.ellipk(1 - y), [mpmath.sign, singular], 0, 1)
    define("ellipk_plain", "With the next, K(1 - t) = plain - log(t) singular.", plain)
    define("ellipk_singular", "See above.", other)
    plain, other = fitted(lambda y: (mpmath.ellipe(1 - y) - 1) / y, [mpmath.sign, singular], 0, 1)
    define("ellipe_plain", "With the next, E(1 - t) = 1 + t (plain - log(t) singular).", plain)
    define("ellipe_singular", "See above.", other)


def fresnel() -> None:
    def waves(x: Any) -> Any:
        """g x³ + i f x."""
        w = (1 - 1j) * mpmath.sqrt(mpmath.pi) / 2 * x
        both = (1 + 1j) / 2 * mpmath.exp(w * w) * mpmath.erfc(w)
        return mpmath.mpc(both.real * x**3, both.imag * x)

    def one(name: str, meaning: str, exact: Function, low: Any, high: Any) -> None:
        define(f"fresnel_{name}", meaning, fitted(exact, [lambda _: 1], low, high)[0])

    end, middle, third = 1.25**4, 0.5625, mpmath.mpf(1) / 3
    one("sine", "S / x³ at t = x⁴.", lambda t: mpmath.fresnels(t**0.25) / t**0.75, 0, end)
    one("cosine", "C / x at t = x⁴.", lambda t: mpmath.fresnelc(t**0.25) / t**0.25, 0, end)
    near = third - middle, 0.8 - middle
    one("near_f", "f x at t = 1 / x - 9/16.", lambda t: waves(1 / (t + middle)).imag, *near)
    one("near_g", "g x³ at t = 1 / x - 9/16.", lambda t: waves(1 / (t + middle)).real, *near)
    one("far_f", "f x at t = 1 / x⁴.", lambda t: waves(t**-0.25).imag, 0, third**4)
    one("far_g", "g x³ at t = 1 / x⁴.", lambda t: waves(t**-0.25).real, 0, third**4)


def airy() -> None:
    values = [
        function(mpmath.mpf(place) / 2, derivative)
        for place in range(-18, 19)
        for function in (mpmath.airyai, mpmath.airybi)
        for derivative in (0, 1)
    ]
    print("/// Ai, Ai', Bi and Bi' at half of a whole number from -18 to 18.")
    print("template <class R>\nTERCET_INLINE Results<R> airy_at_half(R place) {")
    print(f"  static constexpr R table[] = {{{listed(values)}}};")
    print("  const i32 i = 4 * i32(place + 18);")
    print("  return Results<R>{table[i], table[i + 1], table[i + 2], table[i + 3]};\n}\n")


def main() -> None:
    mpmath.mp.dps = 90
    print("#pragma once\n\n// Written by tools/special_coefficients.py.\n")
    print('#include "backend/math/special/estimate.hpp"\n\nnamespace tercet::detail::math {\n')
    elliptic()
    fresnel()
    airy()
    print("}  // namespace tercet::detail::math")


if __name__ == "__main__":
    main()
