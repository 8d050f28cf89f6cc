"""The array API standard's questions about the namespace and its dtypes."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tercet import _core, _dtypes
from tercet._core import Array, Device
from tercet._dtypes import DType, as_dtype
from tercet._errors import ArgumentError
from tercet.typing import DeviceLike, DTypeLike

__all__ = [
    "IntegerInfo",
    "NamespaceInfo",
    "__array_namespace_info__",
    "can_cast",
    "iinfo",
    "isdtype",
]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

_Kind: TypeAlias = DType | str | tuple[DType | str, ...]

# NumPy's letters for each of the standard's kinds.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}

_STANDARD_DTYPES = (
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    "float32",
    "float64",
    "complex64",
    "complex128",
)


def _dtype_of(obj: Array | DTypeLike) -> DType:
    return obj.dtype if isinstance(obj, Array) else as_dtype(obj)


class IntegerInfo(NamedTuple):
    """The limits of an integer type."""

    bits: int
    max: int
    min: int
    dtype: DType


def iinfo(type: Array | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype or array."""
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise ArgumentError(f"iinfo: {dtype} is not an integer type")
    info = np.iinfo(dtype.dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether promotion takes `from_` to `to`."""
    return _core._promote(_dtype_of(from_), to) is as_dtype(to)


def isdtype(dtype: DTypeLike, kind: _Kind) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as "integral", or any of a tuple of them."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) is as_dtype(kind)
    if kind not in _KINDS:
        raise ArgumentError(f"isdtype: kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    return as_dtype(dtype).kind in _KINDS[kind]


class NamespaceInfo:
    """What the namespace can do, and on which devices."""

    def capabilities(self) -> dict[str, Any]:
        """Which optional parts of the standard Tercet has."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> Device:
        """Where an array is made if no device is named."""
        return Device()

    def devices(self) -> tuple[Device, ...]:
        """The devices that can be used."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The same everywhere: a device without float64 refuses it, and never lowers it."""
        Device(device)
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: _Kind | None = None
    ) -> dict[str, DType]:
        """Those of the standard's dtypes that the device holds."""
        return {
            name: as_dtype(name)
            for name in _STANDARD_DTYPES
            if _core.supports("add", name, device) and (kind is None or isdtype(name, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """The array API standard's inspection object."""
    return NamespaceInfo()


def check_api_version(version: str | None) -> None:
    if version is not None and version not in API_VERSIONS:
        raise ArgumentError(
            f"api_version must be one of {', '.join(API_VERSIONS)}, not {version!r}"
        )
