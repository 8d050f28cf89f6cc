"""Matrix Market and .npy files, gzipped or not."""

import os
from typing import TypeAlias

from tercet import _core, sparse
from tercet._convert import ArrayLike, DeviceLike, borrow, is_scipy_sparse
from tercet._core import Array, SparseMatrix
from tercet._dtypes import DTypeLike
from tercet._errors import ArgumentError, describe
from tercet.sparse._scipy import SciPySparse

__all__ = ["load", "load_dense", "load_sparse", "save"]

_Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def _encoded(path: _Path) -> bytes:
    try:
        name = os.fsencode(path)
    except TypeError:
        raise ArgumentError(f"path must be a string or a Path, not {describe(path)}") from None
    if b"\0" in name:
        raise ArgumentError(f"the path {name!r} holds a null byte")
    return name


def load(
    path: _Path,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    format: str = "csr",
    zero_based: bool = False,
) -> Array | SparseMatrix:
    """Reads a file, telling its kind from its content.

    `format` is that of a sparse result, and `zero_based` takes a Matrix Market file's indices to
    start at 0. Raises FormatError, with the line and the cause, for a broken file, and FileError
    if it cannot be read.
    """
    return _core.load(_encoded(path), dtype, device, format, bool(zero_based))


def load_sparse(
    path: _Path,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    format: str = "csr",
    zero_based: bool = False,
) -> SparseMatrix:
    """As `load`, converting a dense matrix."""
    return _core.load_sparse(_encoded(path), dtype, device, format, bool(zero_based))


def load_dense(
    path: _Path,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    zero_based: bool = False,
) -> Array:
    """As `load`, converting a sparse matrix."""
    return _core.load_dense(_encoded(path), dtype, device, "csr", bool(zero_based))


def save(path: _Path, x: ArrayLike | SparseMatrix | SciPySparse) -> None:
    """Writes the format that the name ends in: .mtx or .npy, either with .gz.

    Values read back exactly. A failure leaves an existing file whole.
    """
    if is_scipy_sparse(x):
        x = sparse.asarray(x, device="cpu")
    _core.save(_encoded(path), x if isinstance(x, SparseMatrix) else borrow(x))
