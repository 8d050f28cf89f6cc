"""Contractions, statistics and polynomials."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from tercet._convert import ArrayLike, asarray, is_number
from tercet._core import Array, reshape, statistics
from tercet._errors import ArgumentError, describe
from tercet._selection import beside

Axes: TypeAlias = int | Sequence[int]


class HistogramResult(NamedTuple):
    counts: Array
    edges: Array


def _pair(items: Any, name: str) -> tuple[Any, Any]:
    try:
        first, second = items
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be a pair, not {describe(items)}") from error
    if first is None or second is None:
        raise ArgumentError(f"{name} must not hold None")
    return first, second


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: object = True) -> Array:
    """NumPy's Einstein summation, as batches of matrix products.

    The order is that of `einsum_path`, whatever `optimize` says.
    """
    return statistics.einsum(subscripts, operands)


def einsum_path(subscripts: str, /, *shapes: Sequence[int]) -> list[tuple[int, int]]:
    """The pairs that `einsum` contracts for operands of these shapes.

    Each pair leaves the list of operands, and its result joins the end.
    """
    return statistics.einsum_path(subscripts, shapes)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | tuple[Axes, Axes] = 2) -> Array:
    """Contracts the last `axes` of `x1` with the first of `x2`, or two lists of axes."""
    first, second = (axes, None) if is_number(axes) else _pair(axes, "axes")
    return statistics.tensordot(x1, x2, first, second)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The sum of `conj(x1) * x2` along an axis; the others broadcast."""
    return statistics.vecdot(x1, x2, axis)


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2, ... is in a vector, or the sum of its weights. Waits."""
    return statistics.bincount(x, weights, minlength)


def histogram(
    x: ArrayLike,
    /,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> HistogramResult:
    """The counts in that many equal bins, or between those edges, and the edges. Waits."""
    low, high = (None, None) if range is None else _pair(range, "range")
    return HistogramResult(*statistics.histogram(x, bins, low, high, weights, density))


def quantile(
    x: ArrayLike,
    q: ArrayLike,
    /,
    axis: Axes | None = None,
    *,
    method: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    keepdims: bool = False,
) -> Array:
    """The quantiles `q`, each in [0, 1], whose shape comes first. NaN if any value is NaN."""
    fractions = asarray(q, device="cpu").numpy()
    result = statistics.quantile(x, fractions.ravel().tolist(), axis, keepdims, method)
    return reshape(result, fractions.shape + result.shape[1:])


def median(x: ArrayLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """The middle value, or the mean of the middle two. NaN if any value is NaN."""
    return statistics.median(x, axis, keepdims)


def cov(
    x: ArrayLike,
    /,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Array:
    """The covariances of the rows of `x` and `y`, or without `rowvar`, of their columns."""
    return statistics.cov(x, y, rowvar, int(not bias) if ddof is None else ddof)


def corrcoef(x: ArrayLike, /, y: ArrayLike | None = None, rowvar: bool = True) -> Array:
    """Pearson's correlations, in the shape of `cov`. NaN for a constant variable."""
    return statistics.corrcoef(x, y, rowvar, 0)


def softmax(x: ArrayLike, /, axis: Axes | None = None) -> Array:
    """`exp(x)` over its sum along the axes, or over all of them, without overflow."""
    return statistics.softmax(x, axis)


def logsumexp(x: ArrayLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))`, without overflow."""
    return statistics.logsumexp(x, axis, keepdims)


def cdist(
    xa: ArrayLike,
    xb: ArrayLike,
    /,
    metric: Literal["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"] = "euclidean",
) -> Array:
    """The distance from each row of `xa` to each row of `xb`."""
    return statistics.cdist(xa, xb, metric)


def polyval(p: ArrayLike, x: ArrayLike, /) -> Array:
    """The polynomial with coefficients `p`, the highest power first, at each of `x`."""
    return statistics.polyval(p, beside(x, p))


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    /,
    deg: int,
    rcond: float | None = None,
    *,
    w: ArrayLike | None = None,
) -> Array:
    """The least-squares polynomial through the points, or one for each column of `y`.

    `w` multiplies the residuals. Waits; warns if the points do not determine it.
    """
    return statistics.polyfit(x, y, deg, rcond, w)


def roots(p: ArrayLike, /) -> Array:
    """The complex roots of a polynomial, in no set order, from `linalg.eigvals`. Waits."""
    return statistics.roots(p)
