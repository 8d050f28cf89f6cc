"""Makes a job, which takes a device, of a function and its arguments."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from tercet._core import Device
from tercet._errors import ArgumentError, describe

T = TypeVar("T")

# Reading a signature costs more than the rest of a submission, so the answer is kept for the code
# of each plain function and the form of its call.
_answers: dict[object, bool] = {}
_MOST_ANSWERS = 4096


def as_job(
    fn: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[Device], T]:
    """Calls `fn` with the arguments, and with the device before them if it has room for that."""
    if type(fn) is FunctionType and not fn.__dict__:
        key = (fn.__code__, len(fn.__defaults__ or ()), len(args), *kwargs)
        wants = _answers.get(key)
        if wants is None:
            if len(_answers) >= _MOST_ANSWERS:
                _answers.clear()
            wants = _answers[key] = _wants_device(fn, args, kwargs)
    else:
        wants = _wants_device(fn, args, kwargs)
    if not wants:
        return lambda _: fn(*args, **kwargs)
    return (lambda device: fn(device, *args, **kwargs)) if args or kwargs else fn


def _wants_device(fn: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if not callable(fn):
        raise ArgumentError(f"a job must be callable, not {describe(fn)}")
    bare = not args and not kwargs
    try:
        signature = inspect.signature(fn, follow_wrapped=False)
        if any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values()):
            signature = inspect.signature(fn)  # a decorator passes on whatever it gets
    except ValueError:  # a built-in function that states none
        return bare

    def takes(*first: object) -> bool:
        try:
            signature.bind(*first, *args, **kwargs)
        except TypeError:
            return False
        return True

    if not takes(None):
        return bare and not takes()
    return bare or not takes() or next(iter(signature.parameters)) == "device"
