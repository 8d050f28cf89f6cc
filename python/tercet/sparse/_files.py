"""SciPy's names for writing and reading `.npz` files."""

import os
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from tercet._core import SparseMatrix, io, sparse
from tercet._errors import ArgumentError
from tercet.typing import DeviceLike, MatrixLike, PathLike


def save_npz(file: PathLike | IO[bytes], matrix: MatrixLike, compressed: bool = True) -> None:
    """Writes what `scipy.sparse.load_npz` reads, to a name, which gains ".npz", or an open file."""
    if not isinstance(matrix, SparseMatrix):
        matrix = sparse.asarray(matrix, device="cpu")
    if isinstance(file, str | bytes | os.PathLike):
        io.save(os.fsdecode(file).removesuffix(".npz") + ".npz", matrix, compressed=compressed)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, "matrix.npz")
        io.save(path, matrix, compressed=compressed)
        with path.open("rb") as saved:
            shutil.copyfileobj(saved, file)


def load_npz(file: PathLike | IO[bytes], *, device: DeviceLike | None = None) -> SparseMatrix:
    """The matrix that `save_npz` wrote, Tercet's or SciPy's, in the format that it had."""
    if isinstance(file, str | bytes | os.PathLike):
        return _load(os.fsdecode(file), device)
    with TemporaryDirectory() as folder:
        path = Path(folder, "matrix.npz")
        with path.open("wb") as copied:
            shutil.copyfileobj(file, copied)
        return _load(str(path), device)


def _load(path: str, device: DeviceLike | None) -> SparseMatrix:
    found = io.load(path, device=device)
    if not isinstance(found, SparseMatrix) or not zipfile.is_zipfile(path):
        raise ArgumentError(f"load_npz: {path} is no .npz of a sparse matrix; read it with io.load")
    # `io.load` has checked the file, and gives CSR whatever it holds.
    with np.load(path) as parts:
        stored = parts["format"].astype(str).item()
        if stored == "bsr":
            return found.tobsr(parts["data"].shape[1:])
    return found.asformat(stored) if stored in ("csc", "coo") else found
