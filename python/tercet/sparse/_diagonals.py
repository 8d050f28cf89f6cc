"""Sparse matrices from their diagonals."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tercet import _core, _dtypes
from tercet._convert import ArrayLike, DeviceLike, asarray, borrow, is_number, result_type
from tercet._core import SparseMatrix
from tercet._dtypes import DTypeLike
from tercet._errors import ArgumentError
from tercet.sparse._construct import coo_array, device_among


def _integers(values: Any, name: str) -> list[int]:
    try:
        return [operator.index(k) for k in ([values] if is_number(values) else values)]
    except TypeError:
        raise ArgumentError(f"{name} must be integers, not {values!r}") from None


def _length(offset: int, rows: int, cols: int) -> int:
    return min(rows + min(offset, 0), cols - max(offset, 0))


def diags_array(
    diagonals: ArrayLike | Sequence[ArrayLike],
    /,
    *,
    offsets: int | Sequence[int] = 0,
    shape: Sequence[int] | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> SparseMatrix:
    """A matrix with the given diagonals; a positive offset is above the main one.

    One offset takes one diagonal. A single number fills its diagonal, and values past the end of
    one are left out. Zeros are stored like other values. `shape` defaults to the square that the
    first diagonal fills, `format` to "csr", and `dtype` to that of the values.
    """
    given: Any = diagonals
    steps = _integers(offsets, "diags_array: offsets")
    if is_number(given) or (is_number(offsets) and borrow(given).ndim == 1):
        given = [given]
    parts = [borrow(diagonal, dtype) for diagonal in given]
    if not parts or len(parts) != len(steps) or len(set(steps)) != len(steps):
        raise ArgumentError(
            f"diags_array: each of {len(parts)} diagonals needs an offset of its own, not {steps}"
        )
    sizes = [parts[0].size + abs(steps[0])] * 2 if shape is None else _integers(shape, "shape")
    if len(sizes) != 2 or min(sizes) < 0:
        raise ArgumentError(f"diags_array: {shape} is not the shape of a matrix")
    lengths = [_length(k, *sizes) for k in steps]
    for part, k, length in zip(parts, steps, lengths, strict=True):
        if length < 0:
            raise ArgumentError(f"diags_array: offset {k} is outside shape {tuple(sizes)}")
        if part.ndim > 1 or (part.size != 1 and part.size < length):
            raise ArgumentError(
                f"diags_array: diagonal {k} needs {length} values or one, not shape {part.shape}"
            )

    data = _core.empty(
        sum(lengths),
        dtype=result_type(*parts) if dtype is None else dtype,
        device=device_among(list(given)) if device is None else device,
    )
    start = 0
    for part, length in zip(parts, lengths, strict=True):
        data[start : start + length] = asarray(part.reshape(-1)[:length], device=data.device)
        start += length
    row = np.concatenate([np.arange(n) - min(k, 0) for k, n in zip(steps, lengths, strict=True)])
    col = row + np.repeat(steps, lengths)
    return coo_array((data, (row, col)), sizes).asformat("csr" if format is None else format)


def eye_array(
    m: int,
    n: int | None = None,
    *,
    k: int = 0,
    dtype: DTypeLike = _dtypes.float64,
    format: str | None = None,
    device: DeviceLike | None = None,
) -> SparseMatrix:
    """An m x n matrix with ones on diagonal `k`. `format` defaults to "csr"."""
    rows, cols, offset = _integers((m, m if n is None else n, k), "eye_array: m, n and k")
    offset = max(-rows, min(offset, cols))  # a diagonal outside the matrix is empty
    return diags_array(
        1.0, offsets=offset, shape=(rows, cols), format=format, dtype=dtype, device=device
    )
