"""The types of an array's elements."""

import builtins
import contextlib
import importlib
from typing import Any, NamedTuple, final

import numpy as np

from tercet._errors import ArgumentError, Unsupported, describe

__all__ = ["DType", "FloatInfo", "bfloat16", "bool", "complex64", "complex128", "finfo"]
__all__ += ["float16", "float32", "float64", "int8", "int16", "int32", "int64"]
__all__ += ["float8_e4m3fn", "float8_e5m2", "uint8", "uint16", "uint32", "uint64"]

# The types that NumPy lacks, with the bits of their fraction, their largest number and their least
# normal one.
_NARROW = {
    "bfloat16": (7, (2 - 2.0**-7) * 2.0**127, 2.0**-126),
    "float8_e4m3fn": (3, 448.0, 2.0**-6),
    "float8_e5m2": (2, 57344.0, 2.0**-14),
}


@final
class DType:
    """The type of an array's elements. Equal to NumPy's dtype, type and name for it."""

    __slots__ = ("_itemsize", "_name", "_numpy")

    def __init__(self, name: str, itemsize: int) -> None:
        self._name = name
        self._itemsize = itemsize
        self._numpy = None if name in _NARROW else np.dtype(name)

    @property
    def name(self) -> str:
        """NumPy's name for the type, such as 'float32'."""
        return self._name

    @property
    def itemsize(self) -> int:
        """Bytes per element."""
        return self._itemsize

    @property
    def kind(self) -> str:
        """NumPy's letter: "b", "i", "u", "f" or "c"."""
        return "f" if self._numpy is None else self._numpy.kind

    @property
    def char(self) -> str:
        """NumPy's letter for the type itself, such as "d"."""
        return self.dtype.char

    @property
    def type(self) -> builtins.type[Any]:
        """NumPy's class of scalars of this type."""
        return self.dtype.type

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's dtype. NumPy looks for this attribute, and so accepts a DType as `dtype=`."""
        if self._numpy is None:
            raise AttributeError(f"NumPy has no {self._name}")
        return self._numpy

    def __eq__(self, other: object) -> builtins.bool:
        return self is _find(other)

    def __hash__(self) -> int:
        return hash(self._name if self._numpy is None else self._numpy)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"tercet.{self._name}"

    def __reduce__(self) -> str:
        return self._name


_BY_NAME: dict[str, DType] = {}
_BY_NUMPY: dict[np.dtype[Any], DType] = {}


def _define(name: str, itemsize: int) -> DType:
    dtype = _BY_NAME[name] = DType(name, itemsize)
    if hasattr(dtype, "dtype"):
        _BY_NUMPY[dtype.dtype] = dtype
    return dtype


bool = _define("bool", 1)
int8 = _define("int8", 1)
int16 = _define("int16", 2)
int32 = _define("int32", 4)
int64 = _define("int64", 8)
uint8 = _define("uint8", 1)
uint16 = _define("uint16", 2)
uint32 = _define("uint32", 4)
uint64 = _define("uint64", 8)
float16 = _define("float16", 2)
bfloat16 = _define("bfloat16", 2)
float32 = _define("float32", 4)
float64 = _define("float64", 8)
complex64 = _define("complex64", 8)
complex128 = _define("complex128", 16)
float8_e4m3fn = _define("float8_e4m3fn", 1)
float8_e5m2 = _define("float8_e5m2", 1)


def _find(obj: Any) -> DType | None:
    if isinstance(obj, DType):
        return obj
    if isinstance(obj, str) and obj in _BY_NAME:
        return _BY_NAME[obj]
    if not isinstance(obj, str | type | np.dtype):
        return None
    try:
        given = np.dtype(obj)
    except (TypeError, ValueError, SyntaxError):
        return None
    return _BY_NUMPY.get(given) or _BY_NAME.get(given.name)


def as_dtype(obj: object) -> DType:
    """The DType that a NumPy dtype, a type or a name stands for."""
    found = _find(obj)
    if found is None:
        given = repr(obj) if isinstance(obj, type | np.dtype) else describe(obj)
        raise ArgumentError(f"dtype must be one of {', '.join(_BY_NAME)}, not {given}")
    return found


def numpy_lacks(dtype: DType) -> builtins.bool:
    """Whether NumPy has no type of its own for it. float32 holds every value of those."""
    return dtype.name in _NARROW


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    """For an 8-bit float, that of ml_dtypes if it is installed."""
    if not numpy_lacks(dtype):
        return dtype.dtype
    if dtype.itemsize == 1:
        with contextlib.suppress(ImportError):
            found: np.dtype[Any] = np.dtype(
                getattr(importlib.import_module("ml_dtypes"), dtype.name)
            )
            return found
    raise Unsupported(f"NumPy has no {dtype}; convert with astype(float32) first")


class FloatInfo(NamedTuple):
    """The limits of a real floating-point type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating-point dtype or array; of the parts, if it is complex."""
    dtype = as_dtype(type.dtype if hasattr(type, "__dlpack_device__") else type)
    if numpy_lacks(dtype):
        fraction, largest, smallest = _NARROW[dtype.name]
        return FloatInfo(8 * dtype.itemsize, 2.0**-fraction, largest, -largest, smallest, dtype)
    if dtype.kind not in "fc":
        raise ArgumentError(f"finfo: {dtype} is not a floating-point type")
    info = np.finfo(dtype.dtype)
    limits = (float(x) for x in (info.eps, info.max, info.min, info.smallest_normal))
    eps, largest, lowest, smallest = limits
    return FloatInfo(info.bits, eps, largest, lowest, smallest, as_dtype(info.dtype))
