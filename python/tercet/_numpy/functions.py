"""Tercet's function for each of NumPy's that it has.

Each takes NumPy's arguments with NumPy's meaning, or else raises TypeError.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import tercet as tc
from tercet import Array

Function = Callable[..., Any]

# These write to their first argument, so one on the host may be given the values of a GPU.
WRITERS = {"copyto", "put", "place", "putmask", "save", "savetxt", "savez", "savez_compressed"}

# SciPy calls these on what a user's function returns, to get an array for its compiled code.
CONVERSIONS = {"atleast_1d", "atleast_2d"}

# Ours of these names agree with NumPy's on every argument that they take.
_SAME = """
    all allclose angle any argmax argmin array_equal array_split astype bincount broadcast_arrays
    broadcast_to concatenate corrcoef count_nonzero cov cumsum cumulative_prod cumulative_sum diag
    diagflat diff dot einsum empty_like expand_dims flip full_like histogram hstack imag isclose
    isin matrix_transpose max mean median min moveaxis nan_to_num nonzero ones_like pad percentile
    poly polyfit polymul polyval prod put_along_axis quantile ravel real repeat roll
    round searchsorted split stack sum take take_along_axis tensordot tile tril triu unique_all
    unique_counts unique_inverse unique_values unstack vstack zeros_like

    fft.fft fft.fft2 fft.fftn fft.fftshift fft.hfft fft.ifft fft.ifft2 fft.ifftn fft.ifftshift
    fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftn

    linalg.cholesky linalg.cond linalg.cross linalg.det linalg.diagonal linalg.eigh
    linalg.eigvalsh linalg.inv linalg.lstsq linalg.matmul linalg.matrix_norm
    linalg.matrix_power linalg.matrix_rank linalg.matrix_transpose linalg.multi_dot linalg.norm
    linalg.outer linalg.pinv linalg.qr linalg.slogdet linalg.solve linalg.svd linalg.svdvals
    linalg.tensordot linalg.trace linalg.vecdot linalg.vector_norm
"""
_METHODS = ("cumprod", "diagonal", "squeeze", "std", "swapaxes", "trace", "var")


def _find(name: str) -> Function | None:
    module, _, last = name.rpartition(".")
    return getattr(getattr(tc, module) if module else tc, last, None)


def _placed(*operands: Any) -> list[Array]:
    """As arrays. Those from the host go to the device of the first that is Tercet's."""
    device = next((x.device for x in operands if isinstance(x, Array)), None)
    return [x if isinstance(x, Array) else tc.asarray(x, device=device) for x in operands]


def _at_least(ndim: int) -> Function:
    def padded(*arrays: Any) -> Any:
        found = [x.reshape((1,) * (ndim - x.ndim) + x.shape) for x in _placed(*arrays)]
        return found[0] if len(found) == 1 else tuple(found)

    return padded


def _sorting(ours: Function) -> Function:
    def by_any_kind(
        a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None
    ) -> Any:
        return ours(a.ravel()) if axis is None else ours(a, axis)

    return by_any_kind


def _block(arrays: Any) -> Array:
    """For a matrix from rows of blocks."""
    if not isinstance(arrays, list) or not all(
        isinstance(row, list) and not any(isinstance(part, list) for part in row) for row in arrays
    ):
        raise TypeError("it takes a list of lists")
    parts = iter(_placed(*(part for row in arrays for part in row)))
    rows = [[next(parts) for _ in row] for row in arrays]
    if any(part.ndim > 2 for row in rows for part in row):
        raise TypeError("its blocks are matrices")
    return tc.vstack([tc.hstack([_at_least(2)(part) for part in row]) for row in rows])


def _clip(a: Any, a_min: Any = None, a_max: Any = None, **bounds: Any) -> Array:
    return tc.clip(a, **{"min": a_min, "max": a_max, **bounds})


def _column_stack(tup: Any) -> Array:
    return tc.concat([x.reshape(x.size, 1) if x.ndim < 2 else x for x in _placed(*tup)], 1)


def _copyto(dst: Array, src: Any) -> None:
    if not np.can_cast(np.result_type(tc.result_type(dst, src)), dst.dtype, "same_kind"):
        raise TypeError(f"the values do not fit {dst.dtype}")
    dst[...] = src


def _inner(a: Any, b: Any) -> Array:
    a, b = _placed(a, b)
    return tc.tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else tc.multiply(a, b)


def _kron(a: Any, b: Any) -> Array:
    if (np.ndim(a), np.ndim(b)) != (2, 2):
        raise TypeError("it takes two matrices")
    return tc.linalg.kron(a, b)


def _of_flattened(ours: Function) -> Function:
    return lambda a, b: ours(*(x.ravel() for x in _placed(a, b)))


def _real_if_possible(ours: Function) -> Function:
    """NumPy's eigenvalues, vectors and roots of a real operand are real if all of them can be."""

    def narrowed(a: Array) -> Any:
        found = ours(a)
        values = found if isinstance(found, Array) else found[0]
        if a.dtype.kind == "c" or tc.any(values.imag):
            return found
        return values.real if values is found else found._make(x.real for x in found)

    return narrowed


def _result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    return np.result_type(*(x.dtype if isinstance(x, Array) else x for x in arrays_and_dtypes))


def _unique(
    ar: Array, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    if ar.dtype.kind in "fc" and tc.isnan(ar).any():
        raise TypeError("each NaN is distinct in unique_values")
    wanted = (True, return_index, return_inverse, return_counts)
    if not any(wanted[1:]):
        return tc.unique_values(ar)
    return tuple(part for part, keep in zip(tc.unique_all(ar), wanted, strict=True) if keep)


FUNCTIONS: dict[str, Function | None] = {
    **{name: _find(name) for name in _SAME.split()},
    **{name: getattr(Array, name) for name in _METHODS},
    "amax": tc.max,
    "amin": tc.min,
    "append": lambda arr, values, axis=None: tc.concat([arr, values], axis),
    "argsort": _sorting(tc.argsort),
    "argwhere": lambda a: tc.stack(tc.nonzero(a), 1),
    "around": tc.round,
    "atleast_1d": _at_least(1),
    "atleast_2d": _at_least(2),
    "block": _block,
    "clip": _clip,
    "column_stack": _column_stack,
    "copy": lambda a, order="K": tc.asarray(a, copy=True) if order == "K" else a.copy(order),
    "copyto": _copyto,
    "cross": tc.linalg.cross,
    "flatnonzero": lambda a: tc.nonzero(a.ravel())[0],
    "fliplr": lambda m: tc.flip(m, 1),
    "flipud": lambda m: tc.flip(m, 0),
    "inner": _inner,
    "iscomplexobj": lambda x: x.dtype.kind == "c",
    "isrealobj": lambda x: x.dtype.kind != "c",
    "kron": _kron,
    "linalg.eig": _real_if_possible(tc.linalg.eig),
    "linalg.eigvals": _real_if_possible(tc.linalg.eigvals),
    "meshgrid": lambda *xi, indexing="xy": tuple(
        x.copy() for x in tc.meshgrid(*xi, indexing=indexing)
    ),
    "ndim": lambda a: a.ndim,
    "outer": _of_flattened(tc.linalg.outer),
    "ptp": lambda a, axis=None: tc.max(a, axis) - tc.min(a, axis),
    "reshape": lambda a, shape, order="C": a.reshape(shape, order=order),
    "result_type": _result_type,
    "roots": _real_if_possible(tc.roots),
    "shape": lambda a: a.shape,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "sort": _sorting(tc.sort),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "unique": _unique,
    "vdot": _of_flattened(tc.vecdot),
    "where": lambda condition, *xy: tc.where(condition, *xy) if xy else tc.nonzero(condition),
}
