"""Sparse matrices in CSR, CSC, COO, BSR and Blocked-ELL form.

An operand may also be SciPy's or dense; one from the host goes to the device of the others.
"""

from tercet import _core, _public
from tercet._core import SparseMatrix
from tercet._core.sparse import *  # noqa: F403
from tercet.sparse import csgraph, linalg
from tercet.sparse._files import load_npz, save_npz
from tercet.sparse._protocols import NoComparison

__all__ = ["NoComparison", "SparseMatrix", "csgraph", "linalg", "load_npz", "save_npz"]
__all__ += _core.sparse.__all__

_public.claim(__name__)
