"""The result and the error of an iterative eigensolver. Stored pickles name this module."""

from typing import Any

from tercet._core import Array
from tercet._errors import LinAlgError


class ArpackNoConvergence(LinAlgError):
    """Not all pairs converged. It holds those that did, and `info` counts the rest."""

    def __init__(
        self,
        message: str,
        eigenvalues: Array | None = None,
        eigenvectors: Array | None = None,
        info: int = 0,
    ) -> None:
        super().__init__(message, 0, info)
        self.eigenvalues = eigenvalues
        self.eigenvectors = eigenvectors


class SpectrumResult(tuple[Any, ...]):
    """Unpacks as SciPy's result does, and tells how the iteration went.

    Attributes:
        converged: Whether every residual, computed anew from the result, meets the tolerance.
        iterations: Restarts; for `lobpcg`, steps.
        products: How many vectors the iteration's operator was applied to.
        residual_norms: One for each pair or triplet.
        residual_norm: The largest of them.
    """

    converged: bool
    iterations: int
    products: int
    residual_norms: list[float]
    residual_norm: float
