"""SciPy's names for writing and reading `.npz` files."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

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
        found = io.load(file, device=device)
    else:
        with TemporaryDirectory() as folder:
            path = Path(folder, "matrix.npz")
            with path.open("wb") as copied:
                shutil.copyfileobj(file, copied)
            found = io.load(path, device=device)
    if not isinstance(found, SparseMatrix):
        raise ArgumentError(f"load_npz: {file} holds a dense array; read it with io.load")
    return found
