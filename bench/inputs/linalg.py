"""The sweep's cases for the rest of SciPy's dense algebra."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
from harness.libraries import host

from inputs import calls


def each(
    name: str, *operands: Any, judge: Any = lambda x: x, note: str = "", **options: Any
) -> calls.Case:
    def call(lib: Any, *placed: Any) -> Any:
        return getattr(lib.dense_linalg, name)(*placed, **options)

    return calls.Case(
        calls.label(name + note, *operands), operands, call, judge=judge, without=("torch",)
    )


def first(results: Any) -> Any:
    return results[0]


def sizes(x: Any) -> Any:
    return np.abs(host(x))


def spectrum(results: Any) -> Any:
    return np.sort(sizes(results[0]))


def projector(basis: Any) -> Any:
    return host(basis) @ host(basis).conj().T


def general(d: calls.Draw) -> Iterator[calls.Case]:
    for n in (d.size(6, 12), d.size(33, 64)):
        a, regular = d.dense(n, n, dtype=d.wide), d.regular(n, n, dtype=d.wide)
        yield each("eig", a, judge=spectrum, note=" left", left=True)
        yield each("eig", a, regular, judge=spectrum)
        yield each("hessenberg", a, judge=first, calc_q=True)
        yield each("schur", a, judge=lambda tz: np.sort(np.diagonal(host(tz[0]))), sort="lhp")
        yield each("rsf2csf", *scipy.linalg.schur(a), judge=first)
        yield each("signm", a)
        yield each("funm", regular, func=lambda x: x * x * x)
        yield each("fractional_matrix_power", regular, t=0.3)
        half = n // 2
        system = (a[:half, :half] / n**0.5, a[:half, -half:])
        weights = (d.definite(half, half, dtype=d.wide), np.eye(half, dtype=d.wide))
        for name in ("solve_continuous_are", "solve_discrete_are"):
            yield each(name, *system, *weights)


def factored(d: calls.Draw) -> Iterator[calls.Case]:
    for n in (d.size(20, 60), d.size(200, 400, 4)):
        a, s, b = (
            d.regular(n, n, dtype=d.wide),
            d.definite(n, n, dtype=d.wide),
            d.dense(n, 4, dtype=d.wide),
        )
        yield each("lu", a, judge=lambda plu: plu[2])
        for trans in (0, 1):
            yield calls.Case(
                calls.label(f"lu_solve trans={trans}", a, b),
                (*scipy.linalg.lu_factor(a), b),
                lambda lib, lu, piv, b, trans=trans: lib.dense_linalg.lu_solve((lu, piv), b, trans),
                without=("torch",),
            )
        yield each("cho_factor", s, judge=lambda pair: np.triu(host(pair[0])))
        for kind in ("pos", "sym"):
            yield each("solve", s, b, note=f" {kind}", assume_a=kind)
        other = d.definite(n, n, dtype=d.wide)
        yield each("eigh", s, other, judge=first, note=" type=2", type=2)
        yield each("eigh", s, judge=first, note=" by value", subset_by_value=(5, 6))
        yield each("pinvh", s)
        yield each("null_space", a[: n // 2].copy(), judge=projector)
        yield each("orth", a[:, : n // 2].copy(), judge=projector)
        yield each("orthogonal_procrustes", a, s, judge=first)
        yield calls.Case(
            calls.label("multi_dot", a, s, a, b),
            (a, s, a, b),
            lambda lib, *chain: lib.xp.linalg.multi_dot(chain),
        )
    a = d.regular(d.size(500, 2000, 8), *[d.size(4, 16)] * 2, dtype=d.wide)
    for name, operands in (("solve", (a, a[..., :2].copy())), ("inv", (a,))):

        def plain(lib: Any, *placed: Any, name: str = name) -> Any:
            return (getattr(lib.xp.linalg, name)(*placed),)

        yield calls.Case(
            calls.label(f"{name}_ex", *operands),
            operands,
            lambda lib, *placed, name=name: getattr(lib.xp.linalg, f"{name}_ex")(*placed),
            {"scipy": plain, "cupy": plain},
            first,
        )


def banded(d: calls.Draw) -> Iterator[calls.Case]:
    for n, width in (
        (d.size(20_000, 50_000), 1),
        (d.size(5000, 20_000), 4),
        (3000, d.size(30, 80)),
    ):
        bands = d.dense(2 * width + 1, n, dtype=d.wide)
        bands[width] += 4 * width
        yield calls.Case(
            calls.label("solve_banded", bands),
            (bands, d.dense(n, dtype=d.wide)),
            lambda lib, *ab, width=width: lib.dense_linalg.solve_banded((width, width), *ab),
            without=("torch",),
        )
    n = d.size(400, 900)
    lines = d.dense(n, dtype=d.wide), d.dense(n - 1, dtype=d.wide)
    yield each("eigh_tridiagonal", *lines, judge=first)
    yield each("eigh_tridiagonal", *lines, note=" values", eigvals_only=True)
    n = d.size(3000, 6000)
    lines = d.dense(n, dtype=d.wide), d.dense(n - 1, dtype=d.wide)
    yield each("eigh_tridiagonal", *lines, judge=first, note=" 10", select="i", select_range=(0, 9))


def linalg(d: calls.Draw) -> Iterator[calls.Case]:
    for cases in (general, factored, banded):
        yield from cases(d)
