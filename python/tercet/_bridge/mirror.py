"""The public functions of an adapter, from its one way to make a call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import tercet as tc
from tercet._bridge.description import Deferred
from tercet._bridge.functions import FACTORIZATIONS, FUNCTIONS, PRECONDITIONERS

Caller: TypeAlias = Callable[[str, tuple[Any, ...], dict[str, Any]], Any]


class Factors(Deferred):
    """The factors of a sparse matrix, which each method computes or finds again.

    The ordering and the pivots are those of the pattern's last factors. Where no derivative is
    taken, those factors serve as they are if the values are equal.
    """

    def __init__(self, call: Caller, name: str, args: Any, kwargs: Any) -> None:
        super().__init__(name, args, kwargs)
        self._call = call

    def solve(self, rhs: Any, trans: str = "N", **options: Any) -> Any:
        """x with `A @ x = rhs`, or with `A.T` or `A.H`. Also takes `refine` and `check`."""
        return self._call("factors.solve", (self, rhs, trans), options)

    def slogdet(self) -> Any:
        """The sign of the determinant and the logarithm of its size."""
        return self._call("factors.slogdet", (self,), {})

    def logdet(self) -> Any:
        """The logarithm of the size of the determinant."""
        return self.slogdet()[1]

    def inverse_entries(self) -> Any:
        """The entries of the inverse at the positions that the matrix stores."""
        return self._call("factors.inverse_entries", (self,), {})


def _function(call: Caller, name: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return call(name, args, kwargs)

    return function


def _deferring(call: Caller, name: str) -> Callable[..., Any]:
    is_preconditioner = name in PRECONDITIONERS

    def function(*args: Any, **kwargs: Any) -> Any:
        if name == "sor" and (args[1] if len(args) > 1 else kwargs.get("b")) is not None:
            return call("sparse.linalg.sor", args, kwargs)  # with b it is a solver
        if is_preconditioner:
            return Deferred(name, args, kwargs)
        factors = Factors(call, name, args, kwargs)
        return factors.solve if name == "factorized" else factors

    return function


def _dressed(function: Any, model: Callable[..., Any], name: str, module: str) -> Any:
    # `torch.compile` counts its compilations by code object, and allows each only a few.
    function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)
    function.__name__ = function.__qualname__ = name
    function.__module__ = module
    function.__doc__ = model.__doc__
    parameters = inspect.signature(model).parameters.values()
    function.__signature__ = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return function


def mirrored(call: Caller, prefix: str, module: str) -> dict[str, Callable[..., Any]]:
    """The functions of `tercet.<prefix>`, for `module`."""
    found = {}
    for path, function in FUNCTIONS.items():
        parent, _, name = path.rpartition(".")
        if parent == prefix and path != "sparse_product":
            model = function.model or function.run
            found[name] = _dressed(_function(call, path), model, name, module)
    for name in (*FACTORIZATIONS, *PRECONDITIONERS) if prefix == "sparse.linalg" else ():
        model = getattr(tc.sparse.linalg, name)
        found[name] = _dressed(_deferring(call, name), model, name, module)
    return found


@functools.cache
def stream_of(device: int, handle: int) -> tc.Stream:
    """One object for each of a framework's CUDA streams, so that its work needs no events."""
    return tc.Stream(f"cuda:{device}", handle=handle)
