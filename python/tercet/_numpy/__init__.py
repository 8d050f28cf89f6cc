"""What NumPy's ufuncs and functions do with Tercet's arrays and sparse matrices.

A call goes to Tercet's function if there is one that takes its arguments. Otherwise NumPy runs it
on the memory of arrays that are on the CPU. A value leaves a GPU only for a destination on the
host that the call names.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from tercet._core import Array, SparseMatrix
from tercet._dtypes import numpy_lacks
from tercet._errors import ArgumentError, NumPyOnly, Unsupported
from tercet._numpy.functions import CONVERSIONS, FUNCTIONS, WRITERS
from tercet._numpy.ufuncs import ELEMENTWISE, call_method, call_sparse

Keywords = dict[str, Any]

_OURS = (Array, SparseMatrix)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], keywords: Keywords) -> Any:
    outs = keywords.get("out", ())
    kinds = set(map(type, inputs + outs))
    if any(map(_overrides_ufuncs, kinds)):
        return NotImplemented
    theirs = getattr(ufunc, method)
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if SparseMatrix in kinds:
        if method != "__call__" or keywords.keys() - {"out"}:
            return NotImplemented
        result = call_sparse(ufunc, inputs)
        if not outs or result is NotImplemented:
            return result
        return deliver(result.toarray(), *outs)
    ours = ELEMENTWISE.get(ufunc)
    if ours is None:
        return _by_numpy(name, theirs, inputs, keywords)
    target = inputs[0] if method == "at" else outs[0] if outs else None
    if isinstance(target, np.ndarray) and ufunc.signature is None and "reduce" not in method:
        return _by_numpy(name, theirs, inputs, keywords, fetch=True)
    call = _call_elementwise if method == "__call__" else partial(call_method, ufunc, method)
    return _try_ours(name, partial(call, ours), theirs, inputs, keywords)


def call_function(
    function: Any, types: Iterable[type], arguments: tuple[Any, ...], keywords: Keywords
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    theirs = getattr(function, "_implementation", function)
    ours = FUNCTIONS.get(name)
    if name in WRITERS and not isinstance(arguments[0] if arguments else None, Array):
        return _by_numpy(name, theirs, arguments, keywords, fetch=True)
    if name in CONVERSIONS and sys._getframe(1).f_globals.get("__name__", "").startswith("scipy."):
        return _by_numpy(name, theirs, arguments, keywords, fetch=True)
    if ours is None:
        return _by_numpy(name, theirs, arguments, keywords)
    return _try_ours(name, ours, theirs, arguments, keywords)


def deliver(result: Any, out: Any, casting: Any = "same_kind", where: Any = True) -> Any:
    """Writes `result` to the array that was given as `out`, NumPy's or Tercet's, and gives that."""
    if not isinstance(out, Array | np.ndarray) or not isinstance(result, Array):
        raise ArgumentError("out must be a dense array, and takes only a dense result")
    if result.shape != out.shape:
        raise ArgumentError(f"out has shape {out.shape}, and the result {result.shape}")
    if not np.can_cast(_numpy_dtype(result), _numpy_dtype(out), casting):
        raise ArgumentError(f"out has dtype {out.dtype}, which cannot hold {result.dtype}")
    if isinstance(out, np.ndarray):
        np.copyto(out, result.numpy(), casting, np.asarray(where))
    else:
        out[...] = result if where is True else tc.where(where, result.astype(out.dtype), out)
    return out


def _numpy_dtype(x: Any) -> np.dtype[Any]:
    return np.dtype("float16" if numpy_lacks(x.dtype) else x.dtype)


def _overrides_ufuncs(kind: type) -> bool:
    usual = np.ndarray.__array_ufunc__
    return kind not in _OURS and getattr(kind, "__array_ufunc__", usual) is not usual


def _call_elementwise(
    ours: Callable[..., Any], *inputs: Any, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if dtype is None:
        return ours(*inputs)
    typed = [x for x in inputs if hasattr(x, "dtype")]
    if all(np.can_cast(_numpy_dtype(x), dtype, casting) for x in typed):
        result = ours(*(x.astype(dtype) if hasattr(x, "dtype") else x for x in inputs))
        if result.dtype == dtype:
            return result
    raise TypeError(f"it does not compute these operands in {np.dtype(dtype)}")


def _try_ours(
    name: str,
    ours: Callable[..., Any],
    theirs: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Keywords,
) -> Any:
    options = dict(keywords)
    out = options.pop("out", None)
    try:
        if out is None:
            return ours(*arguments, **options)
        if not isinstance(out, tuple):
            return deliver(ours(*arguments, **options), out)
        where = True if "reduce" in name else options.pop("where", True)
        result = ours(*arguments, **options)
        if result.ndim <= out[0].ndim and "." not in name:
            result = tc.broadcast_to(result, out[0].shape)
        return deliver(result, out[0], options.get("casting", "same_kind"), where)
    except (TypeError, ArgumentError, Unsupported) as error:
        refusal = error
    try:
        return _by_numpy(name, theirs, arguments, keywords, refusal=refusal)
    except (NumPyOnly, ValueError):
        # Misuse is best told by Tercet's own error.
        if isinstance(refusal, tc.Error):
            raise refusal from None
        raise


def _by_numpy(
    name: str,
    theirs: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Keywords,
    *,
    fetch: bool = False,
    refusal: Exception | None = None,
) -> Any:
    """Calls NumPy on the memory of the arrays; with `fetch`, on copies of those on a GPU."""
    lack = f"Tercet has no {name}" + (f" with these arguments ({refusal})" if refusal else "")
    originals: dict[int, Array] = {}

    def on_host(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(on_host, x))
        if not isinstance(x, Array):
            return x
        if x.device.kind != "cpu" and not fetch:
            raise NumPyOnly(
                f"numpy.{name}: {lack}, and NumPy would take the array off {x.device}; "
                "pass x.numpy() to do that"
            )
        try:
            shared = np.asarray(x)
        except Unsupported as error:
            raise NumPyOnly(f"numpy.{name}: {error if fetch else f'{lack}, and {error}'}") from None
        originals[id(shared)] = x
        return shared

    host_arguments = on_host(arguments)
    host_keywords = {key: on_host(value) for key, value in keywords.items()}
    result = theirs(*host_arguments, **host_keywords)
    return originals.get(id(result), result) if "out" in keywords else result
