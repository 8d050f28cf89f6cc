"""Arrays as text."""

import sys

import numpy as np

from tercet import _core, _dtypes
from tercet._core import Array
from tercet._errors import Error


def _edges(x: Array, count: int) -> Array:
    """The values that a summary shows, and one between them, so that little leaves the device."""
    for axis, size in enumerate(x.shape):
        if size > 2 * count + 1:
            shape = (*x.shape[:axis], 2 * count + 1, *x.shape[axis + 1 :])
            part = _core.empty(shape, dtype=x.dtype, device=x.device)
            for end in (slice(count), slice(-count - 1, None)):
                key = (*[slice(None)] * axis, end)
                part[key] = x[key]
            x = part
    return x


def array_repr(x: Array) -> str:
    options = np.get_printoptions()
    summarize = x.size > options["threshold"]
    try:
        shown = _core.autodiff._stop_gradient(_edges(x, options["edgeitems"]) if summarize else x)
        if _dtypes.numpy_lacks(x.dtype):
            shown = shown.astype(_dtypes.float32)
        threshold = 0 if summarize else sys.maxsize
        values = np.array2string(
            shown.numpy(), separator=", ", prefix="Array(", threshold=threshold
        )
    except Error as error:  # a debugger or a traceback must still be able to show the array
        values = f"<{type(error).__name__}: {error}>"
    shape = f"shape={x.shape}, " if summarize or x.size == 0 else ""
    return f"Array({values}, {shape}dtype={x.dtype}, device='{x.device}')"


def format_array(x: Array, spec: str) -> str:
    """With a format such as ".3f", formats the array's one value."""
    return format(x.item(), spec) if spec else array_repr(x)
