"""A sparse matrix made of dense tensors, which `torch.compile` and `torch.func` can trace."""

from typing import Any

import torch
from torch import Tensor

import tercet as tc
from tercet._errors import ArgumentError, describe
from tercet.torch._layouts import Layout, positions, put_together, take_apart
from tercet.torch._operators import freeze


class SparseMatrix:
    """Values on a pattern that never changes, and so is imported once and never checked again.

    Make one with `asarray`, `csr_array`, `csc_array` or `coo_array`. Duplicates count as their sum.

    Attributes:
        data: A vector with a value for each position, in the order in which they were given.
    """

    def __init__(self, data: Tensor, layout: Layout) -> None:
        self.data = data
        self._layout = layout

    @property
    def format(self) -> str:
        """'csr', 'csc' or 'coo'."""
        return self._layout[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self._layout[1]

    @property
    def dtype(self) -> torch.dtype:
        return self.data.dtype

    @property
    def device(self) -> torch.device:
        return self.data.device

    @property
    def nnz(self) -> int:
        count: int = self.data.shape[0]
        return count

    @property
    def row(self) -> Tensor:
        """A new tensor with the row of each value."""
        return positions(self._layout)[0].clone()

    @property
    def col(self) -> Tensor:
        """A new tensor with the column of each value."""
        return positions(self._layout)[1].clone()

    @property
    def T(self) -> "SparseMatrix":
        """The transpose, with the same `data`."""
        name, (rows, columns), indices = self._layout
        if name == "coo":
            return SparseMatrix(self.data, (name, (columns, rows), (freeze(indices[0].flip(0)),)))
        return SparseMatrix(
            self.data, ("csc" if name == "csr" else "csr", (columns, rows), indices)
        )

    def with_values(self, values: Tensor) -> "SparseMatrix":
        """The same pattern with other values, which are not copied."""
        if not isinstance(values, Tensor) or values.shape != self.data.shape:
            given = (
                f"shape {tuple(values.shape)}" if isinstance(values, Tensor) else describe(values)
            )
            raise ArgumentError(f"with_values: needs a vector of {self.nnz} values, not {given}")
        return SparseMatrix(values, self._layout)

    def to_torch(self) -> Tensor:
        """As a sparse tensor with the same values and gradient, and a copy of the indices."""
        name, shape, indices = self._layout
        copies = tuple(x.to(torch.int64 if name == "coo" else x.dtype, copy=True) for x in indices)
        return put_together(self.data, (name, shape, copies), False)

    def to_dense(self) -> Tensor:
        """The dense matrix, through which gradients reach `data`."""
        zeros = self.data.new_zeros(self.shape)
        return zeros.index_put(positions(self._layout), self.data, accumulate=True)

    def __matmul__(self, other: Any) -> Any:
        return _matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _matmul(other, self)

    def __repr__(self) -> str:
        return (
            f"SparseMatrix(format={self.format!r}, shape={self.shape}, nnz={self.nnz}, "
            f"dtype={self.dtype}, device='{self.device}')"
        )


def _matmul(a: Any, b: Any) -> Any:
    from tercet.torch._calls import matmul  # which builds on this module

    return matmul(a, b)


def _made(name: str, data: Any, shape: Any, indices: tuple[Any, ...]) -> SparseMatrix:
    vectors = (data, *indices)
    if not all(isinstance(x, Tensor) and x.ndim == 1 for x in vectors) or len(shape) != 2:
        raise ArgumentError(f"{name}_array: needs three tensors of one dimension, and two sizes")
    if any(x.shape != data.shape for x in (indices if name == "coo" else indices[:1])):
        raise ArgumentError(f"{name}_array: needs as many indices as values")
    own = (torch.stack(indices),) if name == "coo" else indices
    return SparseMatrix(data, (name, (shape[0], shape[1]), tuple([freeze(x) for x in own])))


def csr_array(arg1: tuple[Tensor, Tensor, Tensor], shape: tuple[int, int]) -> SparseMatrix:
    """From `(data, indices, indptr)`. The indices are copied, and checked at their first use."""
    return _made("csr", arg1[0], shape, (arg1[1], arg1[2]))


def csc_array(arg1: tuple[Tensor, Tensor, Tensor], shape: tuple[int, int]) -> SparseMatrix:
    """As `csr_array`, by columns."""
    return _made("csc", arg1[0], shape, (arg1[1], arg1[2]))


def coo_array(arg1: tuple[Tensor, Any], shape: tuple[int, int]) -> SparseMatrix:
    """From `(data, (row, col))`, in any order. The positions may also be one tensor [2, nnz]."""
    return _made("coo", arg1[0], shape, (arg1[1][0], arg1[1][1]))


def asarray(a: Any, /) -> SparseMatrix:
    """From a sparse tensor, whose values and gradient it shares, or a copy of any other matrix."""
    if isinstance(a, SparseMatrix):
        return a
    if not isinstance(a, Tensor):
        a = tc.sparse.asarray(a)
        a = (a if a.format in ("csr", "csc", "coo") else a.tocsr()).to_torch()
    if a.layout == torch.strided:
        a = a.to_sparse()
    data, (name, shape, indices), _ = take_apart(a)
    return SparseMatrix(data, (name, shape, tuple([freeze(x) for x in indices])))
