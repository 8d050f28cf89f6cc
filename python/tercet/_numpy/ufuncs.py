"""Tercet's function for each of NumPy's ufuncs, and for their methods."""

from collections.abc import Callable
from math import pi
from typing import Any

import numpy as np

import tercet as tc

# Where our name is another than the ufunc's.
_RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
}


def _of_floats(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For a ufunc that NumPy defines otherwise for integers or complex numbers."""

    def checked(x: tc.Array) -> Any:
        if x.dtype.kind != "f":
            raise TypeError(f"it takes real floats, not {x.dtype}")
        return function(x)

    return checked


def _reciprocal(x: tc.Array) -> tc.Array:
    if x.dtype.kind not in "fc":
        raise TypeError("NumPy's reciprocal of integers is an integer")
    return tc.reciprocal(x)


def _same_names() -> dict[np.ufunc, Callable[..., Any]]:
    ufuncs = {value for value in vars(np).values() if isinstance(value, np.ufunc)}
    found = {u: getattr(tc, _RENAMED.get(u.__name__, u.__name__), None) for u in ufuncs}
    return {ufunc: ours for ufunc, ours in found.items() if ours is not None}


ELEMENTWISE = _same_names() | {
    np.deg2rad: lambda x: x * (pi / 180),
    np.degrees: lambda x: x * (180 / pi),
    np.fabs: _of_floats(tc.abs),
    np.rad2deg: lambda x: x * (180 / pi),
    np.radians: lambda x: x * (pi / 180),
    np.reciprocal: _reciprocal,
    np.rint: _of_floats(tc.round),
}

_REDUCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: tc.sum,
    np.logical_and: tc.all,
    np.logical_or: tc.any,
    np.maximum: tc.max,
    np.minimum: tc.min,
    np.multiply: tc.prod,
}
_SCANS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: tc.cumulative_sum,
    np.multiply: tc.cumulative_prod,
}


def call_method(
    ufunc: np.ufunc, method: str, ours: Callable[..., Any], x: Any, *rest: Any, **options: Any
) -> Any:
    """`ufunc.reduce` and its like. Raises TypeError for one that Tercet lacks."""
    along = {"reduce": _REDUCTIONS, "accumulate": _SCANS}.get(method, {}).get(ufunc)
    if along is not None:
        given = {name: v for name, v in options.items() if name != "dtype" or v is not None}
        return along(x, **{"axis": 0, **given})
    if method == "outer" and not options:
        return ours(np.reshape(x, np.shape(x) + (1,) * np.ndim(rest[0])), rest[0])
    if method == "at" and ufunc is np.add:
        return tc.scatter_add(x, *rest)
    raise TypeError("it has only reduce, accumulate, outer and add.at, for some ufuncs")


# The method of a sparse matrix on the left, and that of one on the right.
_SPARSE_OPERATORS = {
    "add": ("__add__", "__radd__"),
    "divide": ("__truediv__", ""),
    "equal": ("__eq__", "__eq__"),
    "greater": ("__gt__", "__lt__"),
    "greater_equal": ("__ge__", "__le__"),
    "less": ("__lt__", "__gt__"),
    "less_equal": ("__le__", "__ge__"),
    "matmul": ("__matmul__", "__rmatmul__"),
    "maximum": ("maximum", "maximum"),
    "minimum": ("minimum", "minimum"),
    "multiply": ("__mul__", "__rmul__"),
    "not_equal": ("__ne__", "__ne__"),
    "power": ("__pow__", ""),
    "subtract": ("__sub__", "__rsub__"),
}
_SPARSE_FUNCTIONS = {"absolute": "__abs__", "fabs": "__abs__", "negative": "__neg__"}


def call_sparse(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    """A ufunc of a sparse matrix, or NotImplemented if that has no such method."""
    name = ufunc.__name__
    if len(inputs) == 1:
        method = _SPARSE_FUNCTIONS.get(name, name)
    else:
        reflected = not isinstance(inputs[0], tc.SparseMatrix)
        method = _SPARSE_OPERATORS.get(name, ("", ""))[reflected]
        inputs = inputs[::-1] if reflected else inputs
    if not isinstance(inputs[0], tc.SparseMatrix) or not hasattr(inputs[0], method):
        return NotImplemented
    return getattr(inputs[0], method)(*inputs[1:])
