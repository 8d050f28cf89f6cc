"""Indexing, sorting, searching, sets and sequences. Indices and counts are int64."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tercet._convert import ArrayLike, asarray, result_type
from tercet._core import Array, selection
from tercet._core.elementwise import equal
from tercet._dtypes import DTypeLike
from tercet._errors import ArgumentError, describe


class TopkResult(NamedTuple):
    values: Array
    indices: Array


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def beside(x: Any, other: Any) -> Any:
    """A Python number takes the precision of a floating array that it meets."""
    if type(x) in (int, float) and isinstance(other, Array) and other.dtype.kind in "fc":
        return asarray(x, result_type(other, x), device=other.device)
    return x


def _as_indices(indices: ArrayLike) -> ArrayLike:
    """An empty list has no dtype of its own."""
    return np.empty(0, np.int64) if isinstance(indices, list | tuple) and not indices else indices


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Array:
    """The entries at `indices` along `axis`, or of the flattened array. Waits to check them."""
    return selection.take(x, _as_indices(indices), axis)


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int = -1) -> Array:
    """Looks each line of `indices` up in the same line of `x`. Waits to check them."""
    return selection.take_along_axis(x, indices, axis)


def scatter_add(x: Array, key: object, values: ArrayLike, /) -> None:
    """`x[key] += values`, where a repeated index adds each of its values, as `numpy.add.at` does.

    Gives the same bits on every run. Waits to check the indices.
    """
    selection.scatter_add(x, key, values)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """For each dimension, the indices of the nonzero values. Waits for their count."""
    return selection.nonzero(x)


def count_nonzero(
    x: ArrayLike, /, axis: int | Sequence[int] | None = None, *, keepdims: bool = False
) -> Array:
    """How many values are not zero."""
    return selection.count_nonzero(x, axis, keepdims)


def segment_sum(x: ArrayLike, segment_ids: ArrayLike, /, num_segments: int | None = None) -> Array:
    """Row i sums the rows of `x` whose id is i. The ids may come in any order. Waits."""
    return selection.segment_sum(x, _as_indices(segment_ids), num_segments)


def segment_max(x: ArrayLike, segment_ids: ArrayLike, /, num_segments: int | None = None) -> Array:
    """As `segment_sum`. An empty segment gives the dtype's lowest value, or minus infinity."""
    return selection.segment_max(x, _as_indices(segment_ids), num_segments)


def segment_min(x: ArrayLike, segment_ids: ArrayLike, /, num_segments: int | None = None) -> Array:
    """As `segment_sum`. An empty segment gives the dtype's highest value, or infinity."""
    return selection.segment_min(x, _as_indices(segment_ids), num_segments)


def sort(
    x: ArrayLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """A sorted copy, with NaN above every number. It is stable whatever `stable` says."""
    return selection.sort(x, axis, descending)


def argsort(
    x: ArrayLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The indices that `sort` takes."""
    return selection.argsort(x, axis, descending)


def topk(x: ArrayLike, k: int, /, axis: int = -1, *, largest: bool = True) -> TopkResult:
    """The `k` largest values, the largest first, or else the smallest. It costs a sort."""
    return TopkResult(*selection.topk(x, k, axis, largest))


def argmax(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the first largest value, or of the first NaN."""
    return selection.argmax(x, axis, keepdims)


def argmin(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the first smallest value, or of the first NaN."""
    return selection.argmin(x, axis, keepdims)


def searchsorted(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    """Where each of `x2` would go in the ascending vector `x1`, or in `x1[sorter]`."""
    return selection.searchsorted(x1, beside(x2, x1), side, sorter)


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """`unique_values`, where each first occurs, the inverse indices, and the counts."""
    return UniqueAllResult(*selection.unique_all(x))


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs."""
    return UniqueCountsResult(*selection.unique_counts(x))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """`unique_values`, and where each element of `x` is among them."""
    return UniqueInverseResult(*selection.unique_inverse(x))


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct values, ascending; each NaN is distinct. Waits for their count."""
    return selection.unique_values(x)


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` is in `x2`, or with `invert`, is not."""
    found = selection.isin(beside(x1, x2), beside(x2, x1))
    return equal(found, False) if invert else found


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running sums. Integers and bools give 64-bit integers unless `dtype` is given."""
    return selection.cumulative_sum(x, axis, dtype, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running products. On a GPU the product of any stretch of the values must be in range."""
    return selection.cumulative_prod(x, axis, dtype, include_initial)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """`x[i + 1] - x[i]` along an axis, `n` times over; for bools, whether they differ."""
    return selection.diff(x, axis, n, beside(prepend, x), beside(append, x))


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Array:
    """Each entry along `axis`, or of the flattened array, that many times.

    Waits if `repeats` is an array.
    """
    return selection.repeat(x, _as_indices(repeats), axis)


def pad(
    x: ArrayLike,
    /,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: complex = 0,
) -> Array:
    """`x` with entries around it: one width, a pair (before, after), or a pair for each axis."""
    try:
        widths = np.array(pad_width, ndmin=2)
        pairs = np.broadcast_to(widths, (len(widths), 2)).tolist()
    except ValueError as error:
        raise ArgumentError(
            f"pad: {describe(pad_width)} is not a width or pairs of them"
        ) from error
    return selection.pad(x, pairs, mode, constant_values)
