"""The errors and the warning that Tercet raises."""

import reprlib
import warnings

import numpy as np

__all__ = [
    "ArgumentError",
    "BadAttribute",
    "BadIndex",
    "BadType",
    "CompileError",
    "DeviceLost",
    "Error",
    "FileError",
    "FormatError",
    "LinAlgError",
    "NotDefined",
    "NotSquare",
    "NumPyOnly",
    "OutOfMemory",
    "QueueFull",
    "StaleBuffer",
    "TercetWarning",
    "Timeout",
    "Unsupported",
]


class Error(Exception):
    """The base of Tercet's errors."""


class ArgumentError(Error, ValueError):
    """Misuse: shapes, dtypes or devices that do not fit, an index out of range, a bad option."""


class BadIndex(ArgumentError, IndexError):
    """A subscript that does not fit the array."""


class BadType(ArgumentError, TypeError):
    """An argument of a type that does not fit, such as a float where an integer is needed."""


class NotDefined(ArgumentError, NotImplementedError):
    """The adjoint of an operator without `rmatvec`, or the negative of a sparse matrix of bools."""


class BadAttribute(ArgumentError, AttributeError):
    """An attribute that a sparse matrix of this format does not have."""


class NotSquare(ArgumentError, np.linalg.LinAlgError):
    """An operand is not a square matrix, for which NumPy raises its own LinAlgError."""


class CompileError(ArgumentError):
    """The text of a kernel does not compile. The message ends with `log`, the compiler's words."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class LinAlgError(Error, np.linalg.LinAlgError, RuntimeError):
    """A matrix is singular, not positive definite or not finite, or an iteration did not converge.

    `batch_index` is the first matrix that failed, counted in row-major order. `info` is LAPACK's:
    the pivot, counted from 1, or the count of unconverged entries; negative for non-finite input.
    """

    def __init__(self, message: str, batch_index: int = 0, info: int = 0) -> None:
        super().__init__(message)
        self.batch_index = batch_index
        self.info = info


class FormatError(Error, ValueError):
    """A file's content is not what its format allows."""


class FileError(Error, OSError):
    """The system could not open, read or write a file; `errno` says why."""


class OutOfMemory(Error, MemoryError):
    """An allocation does not fit the device or `memory_limit`. The device stays usable."""


class Unsupported(Error, NotImplementedError):
    """This machine, device or provider cannot do what was asked."""


class NumPyOnly(Unsupported, TypeError):
    """A function of NumPy's that Tercet lacks got an array on a GPU, or one with a derivative."""


class DeviceLost(Error):
    """The device failed, and the work queued on it is lost."""


class StaleBuffer(Error):
    """The array was made before its device was lost."""


class Timeout(Error, TimeoutError):
    """A deadline passed."""


class QueueFull(Error):
    """A bounded queue has no room."""


class TercetWarning(RuntimeWarning):
    """Something that works, but not as well as it could."""


def warn(message: str, level: int = 2) -> None:
    """Issues a warning of the C++ library, as coming from the line that called it."""
    warnings.warn(message, TercetWarning, stacklevel=level)


def describe(obj: object) -> str:
    """A few words for a wrong argument."""
    if obj is None or isinstance(obj, str | int | float | complex | tuple | list | slice):
        return reprlib.repr(obj)
    return f"an object of type {type(obj).__module__}.{type(obj).__qualname__}"
