"""Sparse matrices from their diagonals, and random ones."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tercet import _dtypes
from tercet._convert import ArrayLike, DeviceLike, asarray, borrow, is_number
from tercet._core import SparseMatrix, structure
from tercet._dtypes import DTypeLike
from tercet._errors import ArgumentError, describe
from tercet.sparse._construct import device_among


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
    listed: Any = [offsets] if is_number(offsets) else offsets
    try:
        steps = [operator.index(k) for k in listed]
    except TypeError:
        raise ArgumentError(f"diags_array: offsets must be integers, not {offsets!r}") from None
    if is_number(given) or (is_number(offsets) and borrow(given).ndim == 1):
        given = [given]
    parts = [borrow(diagonal, dtype) for diagonal in given]
    if shape is None:
        shape = [parts[0].size + abs(steps[0]) if parts and steps else 0] * 2
    if device is None:
        device = device_among(list(given))
    return structure.diags_array(parts, steps, shape, format, dtype, device)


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
    return structure.eye_array(m, m if n is None else n, k, format, dtype, device)


def random_array(
    shape: Sequence[int],
    *,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: DTypeLike | None = None,
    rng: int | np.random.Generator | None = None,
    data_sampler: Callable[..., ArrayLike] | None = None,
    device: DeviceLike | None = None,
    index_dtype: DTypeLike | None = None,
) -> SparseMatrix:
    """A matrix with entries at `density` of its positions, each as likely as any other.

    Values are uniform in [0, 1), or over an integer dtype, unless `data_sampler(size=nnz)` gives
    them. One seed for `rng` gives the same matrix on every device, though not SciPy's. Waits.
    """
    try:
        seed = int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise ArgumentError(f"rng must be a seed or a Generator, not {describe(rng)}") from None
    a = structure.random_array(shape, density, seed, "coo", dtype, device, index_dtype)
    if data_sampler is not None:
        a = a.with_values(asarray(data_sampler(size=a.nnz), a.dtype, device=a.device))
    return a.asformat(format)
