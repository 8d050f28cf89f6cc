"""Other libraries' objects as arrays, and back."""

import sys
from collections.abc import Sequence
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import numpy.typing as npt

from tercet import _core, _dtypes
from tercet._core import Array, Device, SparseMatrix, Stream
from tercet._dtypes import DType, as_dtype, numpy_dtype
from tercet._errors import ArgumentError, BadIndex, BadType, Unsupported, describe, warn
from tercet.typing import ArrayLike, DeviceLike, DTypeLike, SupportsDLPack

_DLPACK_VERSION = (1, 0)
_OF_AN_EXTENSION = 2
_DOUBLE: dict[Any, str] = {np.longdouble: "float64", np.clongdouble: "complex128"}


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Array:
    """An array from a NumPy array, nested lists, a number, a DLPack object or an array.

    By default a Tercet array is copied only to change its dtype or device, and anything else is
    copied, in C or Fortran order as it came. `copy=False` shares the memory, or raises if it
    cannot. Without `device`, an array of Tercet's or from DLPack stays where it is, and other
    values go to the default device.
    """
    if isinstance(obj, Array):
        return _core._convert(obj, dtype, device, copy)
    share = copy is not None and not copy
    if device is None and not share and not _is_foreign(obj):
        device = Device()
    host = borrow(obj, dtype, must_share=share, may_round=False)
    return _core._convert(host, dtype, device, not share)


def operand(obj: Any, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None) -> Array:
    """As `asarray`, for an argument of a function, which may also be a `longdouble`."""
    if device is None and not _is_foreign(obj):
        device = Device()
    return _core._convert(borrow(obj, dtype), dtype, device, None if type(obj) is Array else True)


def rounded_dtype(dtype: Any) -> Any:
    """Double precision in place of `longdouble`, with a warning. Any other dtype is given back."""
    double = _DOUBLE.get(dtype.type if isinstance(dtype, np.dtype) else dtype)
    if double is None:
        return dtype
    warn(f"Tercet has no {np.dtype(dtype)}, and rounds it to {double}; convert it first", 4)
    return double


def from_dlpack(
    x: SupportsDLPack, /, *, device: DeviceLike | None = None, copy: bool | None = None
) -> Array:
    """An array over the memory of another library's, ordered after its work on a GPU.

    Copies only if `copy` is true or `device` is another device.
    """
    if not hasattr(x, "__dlpack__"):
        raise ArgumentError(f"from_dlpack: {describe(x)} has no __dlpack__; use asarray")
    shared = x[...] if isinstance(x, Array) else _import_dlpack(x)
    if copy is not None and not copy and device is not None and Device(device) != shared.device:
        raise BufferError(f"copy=False, but the array is on {shared.device}, not {device}")
    return _core._convert(shared, None, device, copy)


def borrow(
    obj: Any, dtype: DTypeLike | None = None, *, must_share: bool = False, may_round: bool = True
) -> Array:
    """An array over `obj` where it is, for a call that makes its own copy.

    Python's numbers are read as `dtype`; an array keeps its own. A `longdouble` is rounded if
    there is a `dtype`, or else with a warning if it `may_round`.
    """
    if isinstance(obj, Array):
        return obj
    if _is_sparse(obj):
        raise ArgumentError("a dense array is needed, not a sparse matrix; convert with toarray()")
    if _is_foreign(obj):
        return _import_dlpack(obj)
    try:
        host = _read_host(obj, dtype, must_share)
    except Unsupported:
        if must_share or not isinstance(obj, list | tuple):
            raise
        return _stacked(obj, dtype)
    if host.dtype.isbuiltin == _OF_AN_EXTENSION:  # as those of ml_dtypes are, which JAX uses
        narrow = as_dtype(host.dtype)
        if must_share:
            raise ArgumentError(f"copy=False, but NumPy cannot share {narrow}")
        return borrow(host.astype(np.float32)).astype(narrow)
    if host.dtype.kind not in "biufc":
        raise BadType(f"an array holds numbers, and {describe(obj)} has dtype {host.dtype}")
    if host.dtype.char in "gG" and not must_share:
        if dtype is None and not may_round:
            raise ArgumentError(f"Tercet has no {host.dtype}; give a dtype to round it to")
        host = host.astype(rounded_dtype(host.dtype) if dtype is None else _DOUBLE[host.dtype.type])
    native = numpy_dtype(as_dtype(host.dtype))
    whole_steps = all(step % host.itemsize == 0 for step in host.strides)
    if host.dtype != native or not host.flags.aligned or not whole_steps:
        if must_share:
            raise ArgumentError("copy=False, but the array is unaligned or has swapped bytes")
        host = host.astype(native)
    return _core._import_capsule(host.__dlpack__(max_version=_DLPACK_VERSION))


def _stacked(parts: Sequence[Any], dtype: DTypeLike | None) -> Array:
    """Joins a list that has arrays which NumPy may not read, such as those being differentiated."""
    arrays = [borrow(part, dtype) for part in parts]
    device = next((x.device for x in arrays if x.device.kind != "cpu"), arrays[0].device)
    return _core.stack([x.to_device(device) for x in arrays])


def _read_host(obj: Any, dtype: DTypeLike | None, must_share: bool) -> npt.NDArray[Any]:
    if type(obj) is np.ndarray:
        return obj
    if hasattr(obj, "mask") and np.ma.is_masked(obj):
        raise ArgumentError("an array has no mask; convert with filled() first")
    untyped = isinstance(obj, list | tuple | int | float)
    target = as_dtype(dtype) if untyped and dtype is not None else None
    # Straight to an integer type, so that a large integer does not pass through float64.
    read_as = target.dtype if target is not None and target.kind in "iu" else None
    try:
        host = np.asarray(obj, dtype=read_as, copy=False if must_share else None)
        if host.dtype == object and target is not None and all(map(is_number, host.flat)):
            return host.astype(complex if target.kind == "c" else float)  # integers past 64 bits
        return host
    except (TypeError, ValueError, OverflowError) as error:
        how = " with copy=False" if must_share else ""
        reason = str(error).splitlines()[0]
        raise ArgumentError(f"cannot make an array of {describe(obj)}{how}: {reason}") from error


def _is_foreign(obj: object) -> bool:
    return not isinstance(obj, np.ndarray) and hasattr(obj, "__dlpack__")


def _import_dlpack(x: SupportsDLPack) -> Array:
    device = _core._dlpack_device(x.__dlpack_device__())
    ordering = {"stream": Stream.current(device).handle or 1} if device.kind == "cuda" else {}
    try:
        capsule = x.__dlpack__(**ordering, max_version=_DLPACK_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = x.__dlpack__(**ordering)
    return _core._import_capsule(capsule)


def as_numpy(x: Array, dtype: npt.DTypeLike | None, copy: bool | None) -> npt.NDArray[Any]:
    """NumPy's `__array__` protocol: an array on the CPU is shared unless `copy` is true."""
    numpy_dtype(x.dtype)
    if x.is_managed and not x.device.isolated:
        x = _core.host_view(x)
    if x.device.kind == "cpu" and not _dtypes.numpy_lacks(x.dtype):
        return np.array(np.from_dlpack(x), dtype=dtype, copy=copy)
    if copy is not None and not copy:
        what = x.dtype if x.device.kind == "cpu" else f"the memory of {x.device}"
        raise ArgumentError(f"copy=False, but NumPy cannot share {what}")
    return np.asarray(x.numpy(), dtype=dtype)


def flags_of(x: Array) -> Any:
    """NumPy's flags for this layout, from a stand-in whose memory is never read."""
    stand_in = np.empty(1, f"V{x.itemsize}")
    return np.lib.stride_tricks.as_strided(
        stand_in, x.shape, x.strides, writeable=not x.read_only
    ).flags


def as_buffer(x: Array) -> npt.NDArray[Any]:
    """What stands behind the buffer protocol."""
    if x.device.kind != "cpu" or _dtypes.numpy_lacks(x.dtype):
        raise BufferError(f"a buffer needs a NumPy dtype on the CPU, not {x.dtype} on {x.device}")
    return np.from_dlpack(x)


def pickled(x: Array) -> tuple[Any, ...]:
    """An array's `__reduce__`: its values, its dtype and its device."""
    values = x.astype(_dtypes.float32) if _dtypes.numpy_lacks(x.dtype) else x
    return partial(asarray, device=x.device), (values.numpy(), x.dtype)


def unpickled(values: npt.NDArray[Any], dtype: DType, device: Device) -> Array:
    """Pickles of release 0.1 call this."""
    return asarray(values, dtype, device=device)


def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """The dtype in which arrays, dtypes and Python numbers combine, by NumPy's rules."""
    numbers: list[Any] = [x for x in arrays_and_dtypes if type(x) in (bool, int, float, complex)]
    typed: list[Any] = [x for x in arrays_and_dtypes if type(x) not in (bool, int, float, complex)]
    if not typed:
        raise ArgumentError("result_type: needs an array or a dtype")
    result = _dtypes.bool
    for x in typed:
        is_array = isinstance(x, Array | SparseMatrix | np.ndarray | np.generic)
        result = _core._promote(result, getattr(x, "dtype", x) if is_array else x)
    for number in numbers:
        result = (_core.empty(0, dtype=result, device="cpu") * type(number)()).dtype
    return result


def is_host(obj: object) -> bool:
    """Whether `obj` is a dense value that an operator may copy to its other operand's device."""
    return isinstance(obj, np.ndarray | np.number | np.bool | list | tuple | complex)


def may_hold_numbers(obj: object) -> bool:
    """Whether `obj` is another library's dense array, or a number or sequence of any class."""
    if isinstance(obj, str | bytes) or _is_sparse(obj):
        return False
    protocols = ("__dlpack__", "__array__", "__array_interface__", "__cuda_array_interface__")
    return isinstance(obj, Number | Sequence) or any(hasattr(obj, name) for name in protocols)


def is_number(obj: object) -> bool:
    if isinstance(obj, Array | np.ndarray):
        return obj.ndim == 0
    return isinstance(obj, int | float | complex | np.number | np.bool)


def is_scipy_sparse(obj: object) -> bool:
    """Does not import SciPy: if nobody has, `obj` cannot be one of its matrices."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(obj))


def is_framework_sparse(obj: Any) -> bool:
    """Whether it is a sparse array of PyTorch's or JAX's. Imports neither."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(obj, getattr(torch, "Tensor", ())):
        return str(getattr(obj, "layout", "")).startswith("torch.sparse")
    return isinstance(obj, getattr(sys.modules.get("jax.experimental.sparse"), "JAXSparse", ()))


def _is_sparse(obj: object) -> bool:
    if type(obj) is np.ndarray:
        return False
    return isinstance(obj, SparseMatrix) or is_scipy_sparse(obj) or is_framework_sparse(obj)


def unboxed(obj: Any) -> Any:
    """The Python number in a NumPy scalar or an array without dimensions; else `obj`."""
    if isinstance(obj, Array) and obj.ndim == 0:
        # Unlike `item`, `numpy` refuses a value whose derivative would be lost.
        try:
            obj = (obj.astype("float32") if _dtypes.numpy_lacks(obj.dtype) else obj).numpy()
        except Unsupported as error:
            raise Unsupported(f"an argument takes only a number: {error}") from None
    if isinstance(obj, np.longdouble | np.clongdouble):  # whose `item` is no number of Python's
        obj = obj.astype(_DOUBLE[type(obj)])
    return obj.item() if is_number(obj) and hasattr(obj, "item") else obj


def index_array(index: Any, device: Device) -> Array | None:
    """A mask or an array of indices on the device, or None for an integer."""
    kind = getattr(getattr(index, "dtype", None), "kind", None)
    refusal = "an index must be an integer, a slice, None, ... or an array of integers or bools"
    if isinstance(index, bool | list | tuple | range) or kind == "b" or getattr(index, "ndim", 0):
        if isinstance(index, Array):
            return index
        try:
            found = borrow(index)
        except ArgumentError as error:
            raise BadIndex(f"{refusal}, not {describe(index)}") from error
        untyped = found.size == 0 and kind is None
        return asarray(found, _dtypes.int64 if untyped else None, device=device)
    if not hasattr(index, "__index__") or kind in ("f", "c"):
        raise BadIndex(f"{refusal}, not {describe(index)}")
    return None
