"""Sparse matrices in CSR, CSC and COO form, always with sorted and unique indices."""

from tercet._core import SparseMatrix
from tercet.sparse._construct import asarray, coo_array, csc_array, csr_array, from_dense, issparse
from tercet.sparse._diagonals import diags_array, eye_array
from tercet.sparse._products import *  # noqa: F403

__all__ = [
    "SparseMatrix",
    "asarray",
    "coo_array",
    "csc_array",
    "csr_array",
    "diags_array",
    "eye_array",
    "from_dense",
    "issparse",
]
