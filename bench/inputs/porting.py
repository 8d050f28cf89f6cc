"""Sweep cases for the names that ported programs call: NumPy's, SciPy's sparse methods and FFTs."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from inputs.calls import Case, Draw


def _case(name: str, operands: tuple[Any, ...], call: Callable[..., Any], **options: Any) -> "Case":
    from inputs.calls import Case, label  # which imports this module

    return Case(label(name, *operands), operands, call, **options)


def _function(name: str, *rest: Any, module: str = "xp") -> Callable[..., Any]:
    return lambda lib, *operands: getattr(getattr(lib, module), name)(*operands, *rest)


def _method(name: str, *rest: Any, **options: Any) -> Callable[..., Any]:
    return lambda _, a, *others: getattr(a, name)(*others, *rest, **options)


def _in_place(change: Callable[[Any], object]) -> Callable[..., Any]:
    def call(_: Any, a: Any) -> Any:
        changed = a.copy()
        change(changed)
        return changed

    return call


def _number(result: Any) -> Any:
    return np.asarray(int(result))


def _last(result: Any) -> Any:
    return result[-1]


def _joining(name: str) -> Callable[..., Any]:
    return lambda lib, *arrays: getattr(lib.xp, name)(arrays)


def _dense(d: "Draw") -> Iterator["Case"]:
    x = d.dense(d.size(700, 1400, 8), d.size(700, 1400), dtype=d.wide)
    pair = x, x.copy()
    yield _case("isclose", pair, _function("isclose"))
    yield _case("allclose", pair, _function("allclose"), judge=_number)
    torch_equal = {"torch": _function("equal")}
    yield _case("array_equal", pair, _function("array_equal"), judge=_number, other=torch_equal)
    yield _case("nan_to_num", (x,), _function("nan_to_num"))
    yield _case("round", (x,), _method("round", decimals=2))
    yield _case("clip", (x,), _method("clip", -1, 1))
    yield _case("dot", (x, x[0].copy()), _function("dot"))
    for name in ("vstack", "hstack", "concatenate"):
        yield _case(name, pair, _joining(name))
    yield _case("cumsum", (x,), _function("cumsum", 1))
    yield _case("ravel of a transpose", (x,), lambda _, x: x.T.ravel())


def _sparse(d: "Draw") -> Iterator["Case"]:
    a = d.sparse("uniform", d.wide)
    b = d.laplacian(2 * d.size(125, 175, 4), d.size(250, 350, 2))
    for matrix in (a, b):
        one = (matrix,)
        other = matrix[::-1].tocsr()
        yield _case("sparse power", one, _method("power", 2))
        yield _case("sparse sqrt", (abs(matrix),), _method("sqrt"))
        yield _case("sparse maximum", (matrix, other), _method("maximum"))
        yield _case("sparse a > b", (matrix, other), lambda _, a, b: a > b, judge=_as_floats)
        yield _case("sparse a > 0.5", one, lambda _, a: a > 0.5, judge=_as_floats)
        yield _case("sparse find", one, _function("find", module="sparse"), judge=_last)
        yield _case("sparse nonzero", one, _method("nonzero"), judge=_last)
        yield _case("sparse count_nonzero", one, _method("count_nonzero"), judge=_number)
        yield _case("sparse argmax", one, _method("argmax"), judge=_number)
        yield _case("sparse reshape", one, _method("reshape", matrix.shape[0] * 2, -1))
        yield _case("sparse setdiag", one, _in_place(lambda a: a.setdiag(3.0)))
        yield _case("sparse eliminate_zeros", one, _in_place(lambda a: a.eliminate_zeros()))
        at = np.arange(0, matrix.shape[0], 50)
        assign = _in_place(lambda a, at=at: a.__setitem__((at, at[::-1]), 2.0))  # type: ignore[misc]
        yield _case("sparse a[i, j] = x", one, assign)
    small = d.laplacian(d.size(50, 70), d.size(50, 70))
    yield _case("sparse argmax over 1", (small,), _method("argmax", axis=1))
    line = d.laplacian(d.size(250, 350, 4))
    yield _case("kronsum", (line, line), _function("kronsum", "csr", module="sparse"))


def _as_floats(a: Any) -> Any:
    return a.astype(np.float32)


def _transforms(d: "Draw") -> Iterator["Case"]:
    image = d.dense(d.size(700, 1100, 4), 1024)
    for name in ("fft2", "ifft2", "rfft2"):
        yield _case(name, (image,), _function(name, module="fft"))
    yield _case("irfft2", (np.fft.rfft2(image),), _function("irfft2", module="fft"))
    for x in (image, d.dense(1 << (22 if d.big else 18), dtype=d.wide)):
        for name in ("dct", "idct", "dst", "idst"):
            by_cupy = {"cupy": lambda _, x, n=name: getattr(import_module("cupyx.scipy.fft"), n)(x)}
            yield _case(name, (x,), _function(name, module="fft"), other=by_cupy)


def porting(d: "Draw") -> Iterator["Case"]:
    yield from _dense(d)
    yield from _sparse(d)
    yield from _transforms(d)
