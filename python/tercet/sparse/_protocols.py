"""What `==`, NumPy and `pickle` get from a sparse matrix."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from tercet._convert import is_host, is_number
from tercet._core import Array, SparseMatrix, sparse
from tercet._errors import Unsupported, warn

_Matrix: TypeAlias = SparseMatrix | sparse.Compressed24


class NoComparison(Unsupported, TypeError):
    """`==` or `!=` with a 2:4 matrix."""


def compare(other: object) -> Any:
    if is_number(other) or is_host(other) or hasattr(other, "shape"):
        raise NoComparison("a 2:4 matrix has no == or !=; compare toarray() or tocsr()")
    return NotImplemented


def without_imaginary(source: Any) -> Any:
    """A matrix that is to take a real dtype. As in SciPy, a complex one draws a warning."""
    kind = getattr(getattr(source, "dtype", None), "kind", None)
    if kind != "c" and not (isinstance(source, list) and np.iscomplexobj(source)):
        return source
    warn(
        "casting a complex matrix to a real dtype discards the imaginary parts; take .real first", 3
    )
    return np.real(source)


def as_numpy(a: _Matrix, dtype: npt.DTypeLike | None) -> npt.NDArray[Any]:
    # SciPy's operators defer to ours only if NumPy wraps their operand as one object.
    caller = sys._getframe(1)
    for_scipy = caller.f_globals.get("__name__", "").startswith("scipy.sparse._")
    if for_scipy and caller.f_code.co_name == "__init__":
        raise TypeError("SciPy cannot read a matrix of Tercet's; convert it with to_scipy()")
    if not for_scipy and dtype != np.object_:
        raise TypeError("NumPy cannot read a sparse matrix; convert it with toarray()")
    wrapped = np.empty((), object)
    wrapped[()] = a
    return wrapped


def _host(x: Array) -> npt.NDArray[Any]:
    return (x.astype("float32") if x.dtype.name == "bfloat16" else x).numpy()


def recipe(a: _Matrix) -> tuple[Callable[..., _Matrix], tuple[Any, ...]]:
    """A call of a public constructor that makes the matrix again."""
    # An isolated device gives the plain one.
    device = f"{a.device.kind}:{a.device.index}" if a.device.isolated else a.device.name
    if isinstance(a, sparse.Compressed24):
        packed = partial(sparse.Compressed24, dtype=a.dtype.name, device=device)
        return packed, (_host(a.data), _host(a.metadata))
    if a.format == "coo" and a.has_canonical_format:
        return sparse.asarray, (a.tocsr(), "coo")
    build = partial(
        getattr(sparse, f"{a.format}_array"),
        shape=a.shape,
        index_dtype=a.index_dtype.name,
        dtype=a.dtype.name,
        device=device,
    )
    data = _host(a.data)
    if a.format == "blocked_ell" and data.size == 0:  # the arrays may not tell the block size
        return partial(build, blocksize=a.blocksize), (a.shape,)
    if a.format == "blocked_ell":
        return build, ((data, _host(a.indices)),)
    # The offsets of a matrix with few entries may be too many to form.
    if a.format == "coo" or (a.format != "bsr" and a.shape[a.format == "csc"] > a.nnz):
        return build, ((data, (_host(a.row), _host(a.col))),)
    return build, ((data, _host(a.indices), _host(a.indptr)),)
