"""The preconditioners that have members beyond those of `LinearOperator`."""

from functools import cached_property
from typing import Literal

from tercet._core import Array, SparseMatrix
from tercet._core.dist import Matrix
from tercet._core.sparse.linalg import MultigridLevel, _IncompleteFactors, _Multigrid, _Operator
from tercet._errors import Unsupported
from tercet._recipes import remember_method
from tercet.sparse._operator import Fixed
from tercet.typing import ArrayLike, MatrixLike


class IncompleteFactors(Fixed):
    """`Pr @ A @ Pc ≈ L @ U`: the operator that solves with the factors, and SciPy's `SuperLU`."""

    def __init__(self, compiled: _Operator, factors: _IncompleteFactors) -> None:
        super().__init__(compiled)
        self._factors = factors

    @cached_property
    def L(self) -> SparseMatrix:
        """In CSR. Its diagonal is 1, except after `ic0`, where `U` is its adjoint."""
        return self._factors.L()

    @cached_property
    def U(self) -> SparseMatrix:
        """In CSR."""
        return self._factors.U()

    @property
    def perm_r(self) -> Array:
        """Where each row of A is in `L @ U`."""
        return self._factors.perm_r()

    @property
    def perm_c(self) -> Array:
        """Where each column of A is in `L @ U`."""
        return self._factors.perm_c()

    @property
    def nnz(self) -> int:
        """The entries of both factors, with the diagonal counted once."""
        return self._factors.nnz()

    def solve(self, rhs: ArrayLike, trans: Literal["N", "T", "H"] = "N") -> Array:
        """Solves with the factors, their transpose or their adjoint, for `rhs` (n,) or (n, k)."""
        return self._factors.solve(rhs, trans)


class Multigrid(Fixed):
    """One cycle of algebraic multigrid. Make one with `multigrid`."""

    def __init__(self, compiled: _Operator, hierarchy: _Multigrid) -> None:
        super().__init__(compiled)
        self._hierarchy = hierarchy

    @property
    def levels(self) -> list[MultigridLevel]:
        """From the finest. Across ranks, each has this rank's rows and all the columns."""
        return self._hierarchy.levels()

    @property
    def operator_complexity(self) -> float:
        """The entries of all levels' matrices, for each of the finest's."""
        return self._hierarchy.operator_complexity()

    @property
    def method(self) -> Literal["auto", "aggregation", "classical", "convection"]:
        """The one that was chosen; never "auto"."""
        return self._hierarchy.method()

    def refreshed(self, A: MatrixLike | Matrix) -> "Multigrid":
        """A new one for other values in the same pattern, with the same aggregates."""
        result = self._hierarchy.refreshed(A)
        remember_method("refreshed", result, self, A)
        return result

    def __repr__(self) -> str:
        try:
            rows = ", ".join(str(level.matrix.shape[1]) for level in self.levels)
        except Unsupported:  # its matrix is being differentiated
            return super().__repr__()
        return (
            f"<Multigrid of {self.dtype.name} on {self.device}: levels of {rows} rows, "
            f"operator complexity {self.operator_complexity:.2f}>"
        )
