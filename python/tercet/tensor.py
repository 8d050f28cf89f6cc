"""Tensor decompositions, with TensorLy's arguments."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from tercet._convert import asarray
from tercet._core import Array
from tercet._core import tensor as _core
from tercet._core.tensor import fold, mode_dot, unfold
from tercet._errors import ArgumentError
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
_Share = float | Literal["same"]
_Svd = Literal["truncated_svd", "symeig_svd", "randomized_svd"]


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

    def to_tensor(self) -> Array:
        """The tensor that it stands for."""
        return tucker_to_tensor(self)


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

    def to_tensor(self) -> Array:
        """The tensor that it stands for."""
        return cp_to_tensor(self)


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

    def to_tensor(self) -> Array:
        """The tensor that it stands for."""
        return tt_to_tensor(self)


_Result = TypeVar("_Result", bound=_Factored)


def _choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _share(rank: object) -> float | None:
    """The share of the tensor's size that a decomposition may take, if `rank` gives one."""
    if isinstance(rank, str):
        _choice("a rank that is a word", rank, ["same"])
        return 1.0
    if not isinstance(rank, float | np.floating):
        return None
    if not 0 < rank < math.inf:
        raise ArgumentError(f"a fractional rank must be positive and finite, not {rank}")
    return float(rank)


def _scaled(
    sizes: Sequence[float], count: Callable[[list[float]], float], goal: float
) -> list[int]:
    """The ranks, in proportion to `sizes`, whose `count` of parameters is `goal`."""
    low, high = 0.0, float(goal)
    while (middle := (low + high) / 2) not in (low, high):
        low, high = (middle, high) if count([middle * n for n in sizes]) < goal else (low, middle)
    return [max(round(high * n), 1) for n in sizes]


def _start(
    init: _Init, seed: _Seed
) -> tuple[Literal["svd", "random"], list[ArrayLike], ArrayLike | None, int]:
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        seed = int.from_bytes(seed.bytes(7), "little")
    if isinstance(init, str):
        return init, [], None, seed or 0
    core, factors = init
    return "svd", list(factors), core, seed or 0


def _iterated(
    kind: type[_Result],
    found: tuple[Array, list[Array], bool, list[float]],
    return_errors: bool,
    verbose: int,
) -> Any:
    result = kind(found[:2])
    result.converged, result.errors = found[2:]
    if verbose:
        for sweep, error in enumerate(result.errors):
            print(f"iteration {sweep}, reconstruction error: {error}")
        print("converged" if result.converged else "stopped", f"after {sweep + 1} iterations")
    return (result, result.errors) if return_errors else result


def hosvd(tensor: ArrayLike, rank: int | Sequence[int] | None = None) -> TuckerTensor:
    """The higher-order SVD: the leading left singular vectors of each unfolding, and the core.

    `rank` is one size for all modes or one for each. Without it, nothing is lost. Waits.
    """
    return TuckerTensor(_core._hosvd(tensor, rank))


def tucker(
    tensor: ArrayLike,
    rank: int | Sequence[int] | _Share | None,
    fixed_factors: Sequence[int] | None = None,
    n_iter_max: int = 100,
    init: _Init = "svd",
    return_errors: bool = False,
    svd: _Svd = "truncated_svd",
    tol: float | None = 1e-4,
    random_state: _Seed = None,
    mask: ArrayLike | None = None,
    verbose: bool = False,
) -> Any:
    """Tucker's decomposition by higher-order orthogonal iteration, as a `TuckerTensor`.

    It has `converged` once a sweep changes the relative error by less than `tol`. `init` may be an
    earlier result, whose `fixed_factors` then stay. A `rank` of None is the shape, and a float is
    the share of the tensor's size to keep. `mask` is 0 where a value is missing. With
    `return_errors`, the result comes in a pair with its `errors`. Waits.
    """
    _choice("svd", svd, get_args(_Svd))
    ranks: Any = asarray(tensor).shape if rank is None else rank
    if share := _share(rank):
        shape = asarray(tensor).shape

        def count(r: list[float]) -> float:
            return math.prod(r) + float(np.dot(r, shape))

        ranks = np.minimum(_scaled(shape, count, share * math.prod(shape)), shape).tolist()
    start, fixed = _start(init, random_state), [] if fixed_factors is None else list(fixed_factors)
    found = _core._tucker(tensor, ranks, n_iter_max, tol or 0, *start, fixed, mask)
    return _iterated(TuckerTensor, found, return_errors, verbose)


def parafac(
    tensor: ArrayLike,
    rank: int | _Share,
    n_iter_max: int = 100,
    init: _Init = "svd",
    svd: _Svd = "truncated_svd",
    normalize_factors: bool = False,
    *,
    tol: float | None = 1e-8,
    random_state: _Seed = None,
    verbose: int = 0,
    return_errors: bool = False,
    l2_reg: float = 0,
    mask: ArrayLike | None = None,
    cvg_criterion: Literal["abs_rec_error", "rec_error"] = "abs_rec_error",
    fixed_modes: Sequence[int] | None = None,
    linesearch: bool = False,
) -> Any:
    """The CP decomposition by alternating least squares, as a `CPTensor`.

    With `normalize_factors` the columns have length 1; otherwise the weights are 1. `l2_reg`
    weighs the factors' squared norms against the squared residual. `linesearch` tries longer
    steps. Under "rec_error" it also stops once the error rises. The other arguments are those of
    `tucker`. Waits.
    """
    _choice("svd", svd, get_args(_Svd))
    _choice("cvg_criterion", cvg_criterion, ["abs_rec_error", "rec_error"])
    components: Any = rank
    if share := _share(rank):
        shape = asarray(tensor).shape
        components = max(round(share * math.prod(shape) / max(sum(shape), 1)), 1)
    start, fixed = _start(init, random_state), [] if fixed_modes is None else list(fixed_modes)
    form = cvg_criterion == "rec_error", normalize_factors, l2_reg, linesearch
    found = _core._parafac(tensor, components, n_iter_max, tol or 0, *start, fixed, mask, *form)
    return _iterated(CPTensor, found, return_errors, verbose)


def tensor_train(
    input_tensor: ArrayLike,
    rank: int | Sequence[int] | _Share,
    svd: _Svd = "truncated_svd",
    verbose: bool = False,
) -> TTTensor:
    """The tensor train, by successive truncated SVDs.

    `rank` is one for every bond, a list that starts and ends with 1, or as a float the share of the
    tensor's size to keep. A rank above what its unfolding can have is lowered to that. Waits.
    """
    _choice("svd", svd, get_args(_Svd))
    ranks = np.ravel(rank).tolist()
    if share := _share(rank):
        shape = asarray(input_tensor).shape
        means = [(a + b) / 2 for a, b in itertools.pairwise(shape)]

        def count(r: list[float]) -> float:
            return sum(map(math.prod, zip([1.0, *r], shape, [*r, 1.0], strict=False)))

        ranks = [1, *_scaled(means, count, share * math.prod(shape)), 1]
    train = TTTensor(_core._tensor_train(input_tensor, ranks))
    if verbose:
        for k, core in enumerate(train):
            print(f"TT factor {k} computed with shape {core.shape}")
    return train


def tucker_to_tensor(
    tucker_tensor: tuple[ArrayLike, Sequence[ArrayLike]],
    skip_factor: int | None = None,
    transpose_factors: bool = False,
) -> Array:
    """The core of `(core, factors)`, times a factor along each mode but `skip_factor`.

    With `transpose_factors` it takes their conjugate transposes.
    """
    core, factors = tucker_tensor
    if skip_factor is None and not transpose_factors:
        return _core._tucker_to_tensor(core, list(factors))
    for mode, factor in enumerate(factors):
        if mode != skip_factor:
            core = mode_dot(core, factor, mode, transpose_factors)
    return asarray(core)


def cp_to_tensor(cp_tensor: _Pair, mask: ArrayLike | None = None) -> Array:
    """The weighted sum of the components of `(weights, factors)`, times `mask`.

    Weights of None are ones.
    """
    weights, factors = cp_tensor
    full = _core._cp_to_tensor(weights, list(factors))
    return full if mask is None else full * asarray(mask, full.dtype, device=full.device)


def tt_to_tensor(factors: Sequence[ArrayLike]) -> Array:
    """The tensor that the cores of a tensor train stand for."""
    return _core._tt_to_tensor(list(factors))
