"""Sparse matrices from dense ones, from other sparse ones and from index arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeGuard

from tercet import _convert, _core, _dtypes
from tercet._convert import ArrayLike, DeviceLike, borrow, is_number, is_scipy_sparse
from tercet._core import Array, Device, SparseMatrix
from tercet._dtypes import DTypeLike
from tercet._errors import ArgumentError, describe
from tercet.sparse._scipy import SciPySparse, from_scipy

MatrixLike: TypeAlias = SparseMatrix | SciPySparse | ArrayLike


def issparse(x: object) -> TypeGuard[SparseMatrix]:
    """Whether `x` is a sparse matrix of Tercet's."""
    return isinstance(x, SparseMatrix)


def from_dense(
    x: ArrayLike,
    /,
    *,
    format: str = "csr",
    drop_below: float = 0,
    index_dtype: DTypeLike | None = None,
    out: tuple[Array, Array, Array] | None = None,
) -> SparseMatrix:
    """The entries of a matrix, of any strides, that are not equal to zero. Waits for their count.

    Args:
        x: The matrix.
        format: "csr", "csc" or "coo".
        drop_below: Also drops entries whose absolute value is below this. NaN is always kept.
        index_dtype: int32 or int64. Defaults to that of `out`, else to int32 if that suffices.
        out: Vectors `(data, indices, indptr)`, or `(data, row, col)` for COO, to fill from the
            start. If they are too short, the ArgumentError gives the nnz needed. The result
            shares `data`.
    """
    if not isinstance(x, Array):
        x = _convert.asarray(x, device=device_among(out) if isinstance(out, tuple) else None)
    return _core.sparse_from_dense(x, format, drop_below, index_dtype, out)


def asarray(
    obj: MatrixLike,
    /,
    format: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    index_dtype: DTypeLike | None = None,
) -> SparseMatrix:
    """A sparse matrix from one of SciPy's or Tercet's, or from a dense one.

    SciPy's is copied, then sorted and its duplicates summed. Tercet's shares whatever does not
    change. `format` defaults to that of `obj` if it is "csr", "csc" or "coo", else to "csr".
    """
    if isinstance(obj, SparseMatrix):
        return _core.sparse_convert(obj, dtype, device, index_dtype).asformat(format)
    if is_scipy_sparse(obj):
        return from_scipy(obj, dtype, Device(device), index_dtype).asformat(format)
    dense: Any = obj
    x = _convert.asarray(dense, dtype, device=device)
    return _core.sparse_from_dense(x, "csr" if format is None else format, 0, index_dtype, None)


def device_among(parts: Sequence[object]) -> Device:
    """That of the first Tercet array, else the default."""
    return next((part.device for part in parts if isinstance(part, Array)), None) or Device()


def _extent(indices: Array) -> int:
    if indices.size == 0 or indices.dtype.kind not in "iu":
        raise ArgumentError("cannot tell the shape without integer indices; pass shape=")
    return max(int(indices.max()) + 1, 0)


def _from_tuple(
    format: str,
    parts: tuple[Any, ...],
    shape: Sequence[int] | None,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    index_dtype: DTypeLike | None,
) -> SparseMatrix:
    given = format
    if len(parts) == 2 and all(map(is_number, parts)):
        given, shape, parts = "coo", parts, ([], [], [])
        dtype = _dtypes.float64 if dtype is None else dtype
    elif len(parts) == 2 and hasattr(parts[1], "__len__") and len(parts[1]) == 2:
        given, parts = "coo", (parts[0], *parts[1])
    elif len(parts) != 3 or format == "coo":
        compressed = "" if format == "coo" else ", (data, indices, indptr)"
        raise ArgumentError(
            f"{format}_array: a tuple must be (rows, cols){compressed} or (data, (row, col)), "
            f"not {describe(parts)}"
        )
    data, first, second = borrow(parts[0], dtype), borrow(parts[1]), borrow(parts[2])
    if shape is None and given == "coo":
        shape = (_extent(first), _extent(second))
    elif shape is None:
        stored = (second.size - 1, _extent(first))
        shape = stored if given == "csr" else stored[::-1]
    if device is None:
        device = data.device if data.device.kind != "cpu" else device_among(parts)
    result = _core.sparse_construct(given, data, first, second, shape, dtype, device, index_dtype)
    return result.asformat(format)


def _build(
    format: str,
    arg1: MatrixLike | tuple[Any, ...],
    shape: Sequence[int] | None,
    dtype: DTypeLike | None,
    copy: bool,
    device: DeviceLike | None,
    index_dtype: DTypeLike | None,
) -> SparseMatrix:
    if isinstance(arg1, tuple):
        result = _from_tuple(format, arg1, shape, dtype, device, index_dtype)
    else:
        result = asarray(arg1, format, dtype=dtype, device=device, index_dtype=index_dtype)
    if shape is not None and _core.broadcast_shapes(shape) != result.shape:
        raise ArgumentError(f"{format}_array: shape is {shape}, but the input has {result.shape}")
    return result.copy() if copy and isinstance(arg1, SparseMatrix) else result


def csr_array(
    arg1: MatrixLike | tuple[Any, ...],
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    copy: bool = False,
    *,
    device: DeviceLike | None = None,
    index_dtype: DTypeLike | None = None,
) -> SparseMatrix:
    """A matrix stored by rows.

    `arg1` is a dense or sparse matrix, `(rows, cols)` for an empty one, `(data, (row, col))` or
    `(data, indices, indptr)`. Index arrays and their values are copied, checked and sorted, and
    duplicates are summed. `copy` keeps the values of a Tercet matrix from being shared.
    """
    return _build("csr", arg1, shape, dtype, copy, device, index_dtype)


def csc_array(
    arg1: MatrixLike | tuple[Any, ...],
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    copy: bool = False,
    *,
    device: DeviceLike | None = None,
    index_dtype: DTypeLike | None = None,
) -> SparseMatrix:
    """A matrix stored by columns. Takes what `csr_array` does."""
    return _build("csc", arg1, shape, dtype, copy, device, index_dtype)


def coo_array(
    arg1: MatrixLike | tuple[Any, ...],
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    copy: bool = False,
    *,
    device: DeviceLike | None = None,
    index_dtype: DTypeLike | None = None,
) -> SparseMatrix:
    """A matrix stored as triplets. Takes what `csr_array` does, but for the form with `indptr`."""
    return _build("coo", arg1, shape, dtype, copy, device, index_dtype)
