"""How sparse factors, plans and preconditioners are pickled: as the call that made them.

Their insides differ between devices and releases, and a call of a public function does not.
Results repeat bit for bit, so the call makes the same object again. Each compiled function that
gives such an object is found by its annotation, and then keeps a copy of its arguments.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter, call
from types import MethodType
from typing import Any, SupportsIndex
from weakref import WeakKeyDictionary

import numpy as np

from tercet import _core
from tercet._convert import asarray, is_framework_sparse, is_scipy_sparse
from tercet._core import Array, Device, SparseMatrix, sparse

_PLANS = (sparse.MatmulPlan, sparse.TripleProductPlan, sparse.linalg.TriangularPlan)
_FACTORS = (sparse.linalg._Factorization, sparse.linalg.FactorBatch)
_OPERATORS = ("LinearOperator", "IncompleteFactors", "Multigrid")


@dataclass(slots=True)
class Recipe:
    """A call. Pickled or deep-copied, it comes back as its result."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any] = field(default_factory=dict)
    # The recipe of the first object in a chain of `refactor`, from which the later ones start.
    origin: "Recipe | None" = None

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.keywords:
            return self.function, self.arguments
        # A deep copy reaches only the arguments, so the keywords must be among them.
        return call, (partial(self.function, **self.keywords), *self.arguments)


@dataclass(slots=True)
class _HostMatrix:
    """A matrix of SciPy's, which is pickled as Tercet's on the device where it was used."""

    matrix: Any
    device: Device | None

    def __reduce__(self) -> Any:
        return sparse.asarray(self.matrix, device=self.device).__reduce__()


# For objects without attributes. The others hold their own, where the collector can see them.
_recipes: WeakKeyDictionary[Any, Recipe] = WeakKeyDictionary()


def remember(obj: object, recipe: Recipe) -> None:
    if hasattr(obj, "__dict__"):
        vars(obj)["_recipe"] = recipe
    else:
        _recipes[obj] = recipe


def _recipe_of(obj: object) -> Recipe | None:
    return getattr(obj, "_recipe", None) or _recipes.get(obj)


def reduce_by_recipe(obj: object, protocol: SupportsIndex) -> Any:
    recipe = _recipe_of(obj)
    return object.__reduce_ex__(obj, protocol) if recipe is None else recipe.__reduce__()


def copy_by_recipe(obj: object) -> Any:
    """`copy.copy` alone would pass on the recipes among the arguments, and not their results."""
    recipe = _recipe_of(obj)
    if recipe is not None:
        return copy.deepcopy(recipe)
    made = object.__new__(type(obj))
    vars(made).update(vars(obj))
    return made


def _snapshot(x: Any, device: Device | None, of_plan: bool = False) -> Any:
    """An argument as it is now, safe from later writes. A plan needs no more than its zeros."""
    if isinstance(x, SparseMatrix):
        return x.astype("bool") if of_plan else x.copy()
    if isinstance(x, Array | np.ndarray):
        return x.copy()
    if is_scipy_sparse(x):
        return _HostMatrix(x.copy(), device)
    if is_framework_sparse(x):
        return sparse.asarray(x)
    if hasattr(x, "__dlpack__"):
        return asarray(x, copy=True)
    return copy.deepcopy(x) if isinstance(x, list | tuple | dict) else x


def _remember_call(function: Any, result: Any, /, *arguments: Any, **keywords: Any) -> None:
    if isinstance(result, tuple):  # `sor` has solved a system
        return
    made = result.__self__ if isinstance(result, MethodType) else result
    keep = partial(
        _snapshot, device=getattr(made, "device", None), of_plan=isinstance(made, _PLANS)
    )
    if function is sparse.linalg.jacobi and arguments and isinstance(arguments[0], SparseMatrix):
        recipe = Recipe(function, (Recipe(sparse.diags_array, (arguments[0].diagonal(),)),))
    else:
        kept = {name: keep(value) for name, value in keywords.items()}
        recipe = Recipe(function, tuple(map(keep, arguments)), kept)
    remember(made, recipe if made is result else Recipe(attrgetter("__self__"), (recipe,)))


def _remember_construction(_: None, made: Any, /, *arguments: Any, **keywords: Any) -> None:
    _remember_call(type(made), made, *arguments, **keywords)


def remember_method(name: str, result: Any, source: Any, /, *given: Any, **named: Any) -> None:
    """For a method that makes the object's like from one argument: a matrix, or its values."""
    recipe = _recipe_of(source)
    if recipe is not None:
        (argument,) = *given, *named.values()
        origin = recipe.origin or recipe
        method = Recipe(getattr, (origin, name))
        remember(result, Recipe(call, (method, _snapshot(argument, result.device)), {}, origin))


def install() -> None:
    kinds: list[Any] = [
        *_PLANS,
        *_FACTORS,
        *(k for k in vars(sparse.linalg).values() if _holds_factors(k)),
    ]
    names = (*(f".{kind.__name__}" for kind in kinds), *(f".{name}" for name in _OPERATORS))
    for module in (sparse, sparse.linalg):
        for function in vars(module).values():
            overloads = getattr(function, "__nb_signature__", None)
            if overloads and (overloads[0][0].endswith(names) or function.__name__ == "factorized"):
                _core._after_each_call(function, partial(_remember_call, function))
    _core._after_each_call(sparse.linalg.TriangularPlan.__init__, _remember_construction)
    for kind in kinds:
        kind.__reduce_ex__ = reduce_by_recipe
        kind.__copy__ = copy_by_recipe
        for name in vars(kind).keys() & {"refactor", "refactor_batch"}:
            _core._after_each_call(vars(kind)[name], partial(remember_method, name))


def _holds_factors(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, _FACTORS) and kind not in _FACTORS
