"""Tensor decompositions, with TensorLy's arguments."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from tercet._convert import asarray
from tercet._core import Array
from tercet._core import tensor as _core
from tercet._core.tensor import fold, mode_dot, unfold
from tercet.typing import ArrayLike

__all__ = [
    "CPTensor",
    "TTTensor",
    "TuckerTensor",
    "cp_to_tensor",
    "fold",
    "hosvd",
    "mode_dot",
    "parafac",
    "tensor_train",
    "tt_to_tensor",
    "tucker",
    "tucker_to_tensor",
    "unfold",
]

_Pair = tuple[ArrayLike | None, Sequence[ArrayLike]]
_Init = Literal["svd", "random"] | _Pair
_Seed = int | np.random.Generator | np.random.RandomState | None


class _Factored(tuple[Array, list[Array]]):
    converged: bool = True
    errors: Sequence[float] = ()

    @property
    def factors(self) -> list[Array]:
        """A matrix for each mode."""
        return self[1]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the tensor."""
        return tuple(factor.shape[0] for factor in self.factors)

    @property
    def iterations(self) -> int:
        """The count of sweeps through the modes."""
        return len(self.errors)


class TuckerTensor(_Factored):
    """The pair `(core, factors)`.

    Attributes:
        converged: Whether the iteration met its tolerance.
        errors: The norm of the residual over that of the tensor, after each sweep.
    """

    @property
    def core(self) -> Array:
        """The tensor in the bases that the factors are."""
        return self[0]

    @property
    def rank(self) -> tuple[int, ...]:
        """The shape of the core."""
        return self.core.shape


class CPTensor(_Factored):
    """The pair `(weights, factors)`, with the attributes of a `TuckerTensor`'s iteration."""

    @property
    def weights(self) -> Array:
        """A number for each component."""
        return self[0]

    @property
    def rank(self) -> int:
        """The count of components."""
        return self.weights.shape[0]


class TTTensor(list[Array]):
    """The cores of a tensor train, each of shape `(rank, size of the mode, next rank)`."""

    @property
    def factors(self) -> list[Array]:
        """The cores."""
        return list(self)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the tensor."""
        return tuple(core.shape[1] for core in self)

    @property
    def rank(self) -> tuple[int, ...]:
        """The ranks before, between and after the modes."""
        return (1, *(core.shape[2] for core in self))


_Result = TypeVar("_Result", bound=_Factored)


def _start(init: _Init, seed: _Seed) -> tuple[Literal["svd", "random"], list[ArrayLike], int]:
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        seed = int.from_bytes(seed.bytes(7), "little")
    if isinstance(init, str):
        return init, [], seed or 0
    _, factors = init
    return "svd", list(factors), seed or 0


def _iterated(
    kind: type[_Result], found: tuple[Array, list[Array], bool, list[float]], return_errors: bool
) -> Any:
    result = kind(found[:2])
    result.converged, result.errors = found[2:]
    return (result, result.errors) if return_errors else result


def hosvd(tensor: ArrayLike, rank: int | Sequence[int] | None = None) -> TuckerTensor:
    """The higher-order SVD: the leading left singular vectors of each unfolding, and the core.

    `rank` is one size for all modes or one for each. Without it, nothing is lost. Waits.
    """
    return TuckerTensor(_core._hosvd(tensor, rank))


def tucker(
    tensor: ArrayLike,
    rank: int | Sequence[int] | None,
    *,
    n_iter_max: int = 100,
    init: _Init = "svd",
    return_errors: bool = False,
    tol: float | None = 1e-4,
    random_state: _Seed = None,
) -> Any:
    """Tucker's decomposition by higher-order orthogonal iteration, as a `TuckerTensor`.

    It has `converged` once a sweep changes the relative error by less than `tol`. `init` may be an
    earlier result, and a `rank` of None is the shape. With `return_errors`, the result comes in a
    pair with its `errors`. Waits.
    """
    if rank is None:
        rank = asarray(tensor).shape
    found = _core._tucker(tensor, rank, n_iter_max, tol or 0, *_start(init, random_state))
    return _iterated(TuckerTensor, found, return_errors)


def parafac(
    tensor: ArrayLike,
    rank: int,
    n_iter_max: int = 100,
    init: _Init = "svd",
    *,
    normalize_factors: bool = False,
    tol: float | None = 1e-8,
    random_state: _Seed = None,
    return_errors: bool = False,
) -> Any:
    """The CP decomposition by alternating least squares, as a `CPTensor`.

    With `normalize_factors` the columns have length 1; otherwise the weights are 1. The other
    arguments are those of `tucker`. Waits.
    """
    start = _start(init, random_state)
    found = _core._parafac(tensor, rank, n_iter_max, tol or 0, *start, normalize_factors)
    return _iterated(CPTensor, found, return_errors)


def tensor_train(input_tensor: ArrayLike, rank: int | Sequence[int]) -> TTTensor:
    """The tensor train, by successive truncated SVDs.

    `rank` is one for every bond, or a list that starts and ends with 1. A rank above what its
    unfolding can have is lowered to that. Waits.
    """
    return TTTensor(_core._tensor_train(input_tensor, np.ravel(rank).tolist()))


def tucker_to_tensor(tucker_tensor: tuple[ArrayLike, Sequence[ArrayLike]]) -> Array:
    """The core of `(core, factors)`, times a factor along each mode."""
    core, factors = tucker_tensor
    return _core._tucker_to_tensor(core, list(factors))


def cp_to_tensor(cp_tensor: _Pair) -> Array:
    """The weighted sum of the components of `(weights, factors)`. Weights of None are ones."""
    weights, factors = cp_tensor
    return _core._cp_to_tensor(weights, list(factors))


def tt_to_tensor(factors: Sequence[ArrayLike]) -> Array:
    """The tensor that the cores of a tensor train stand for."""
    return _core._tt_to_tensor(list(factors))
