"""Pieces, windows, sample statistics, distances, polynomials and reductions by index."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

import tercet as tc

METRICS = "euclidean sqeuclidean cityblock chebyshev cosine minkowski correlation hamming jaccard"


def same(got, want):
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


@pytest.mark.parametrize("how", [1, 3, [], [2, 5], [4, 1, 99], np.array([-2])])
def test_split_matches_numpy(how, put, random):
    x = random((2, 6))
    for got, want in zip(tc.split(put(x), how, axis=-1), np.split(x, how, -1), strict=True):
        same(got, want)
    for got, want in zip(tc.array_split(put(x), how), np.array_split(x, how), strict=True):
        same(got, want)


@pytest.mark.parametrize(("window", "axis"), [((2, 3), None), (5, -1), ((2, 2), (1, 1)), (0, 0)])
def test_windows_match_numpy(window, axis, put, random, check_derivatives):
    x = random((4, 5))
    windows = tc.sliding_window_view(put(x), window, axis)
    same(windows, np.lib.stride_tricks.sliding_window_view(x, window, axis))
    with pytest.raises(tc.ArgumentError, match="read-only"):
        windows[...] = 0
    check_derivatives(lambda x: tc.sliding_window_view(x, window, axis) * 2, put(x), order=1)


@pytest.mark.parametrize("k", [0, 2, -1, 9])
def test_diagonals_match_numpy(k, put):
    x = np.arange(12).reshape(3, 4)
    for part in (x, x[1], x[0, :0]):
        same(tc.diag(put(part), k), np.diag(part, k))
        same(tc.diagflat(put(part), k), np.diagflat(part, k))


@pytest.mark.parametrize(
    ("indices", "axis"), [([[2, -1]], 1), ([[0, 1, 1, 2], [2, 2, 0, 0]], 0), ([11, 4], None)]
)
def test_put_along_axis_matches_numpy(indices, axis, put, random):
    x, values = random((3, 4)), random(np.shape(indices))
    placed = put(x.T.copy()).T
    tc.put_along_axis(placed, indices, values, axis)
    np.put_along_axis(x, np.array(indices), values, axis)
    same(placed, x)


@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize("bias", [True, False])
def test_sample_statistics_match_scipy(axis, bias, put, random, assert_close):
    x = random((6, 9)) ** 2
    assert_close(tc.percentile(put(x), [5, 100], axis), np.percentile(x, [5, 100], axis))
    assert_close(tc.skew(put(x * 1e200), axis, bias), stats.skew(x, axis, bias))
    got = tc.kurtosis(put(x * 1e-200), axis, fisher=bias, bias=bias, keepdims=True)
    assert_close(got, stats.kurtosis(x, axis, bias, bias, keepdims=True))


def test_a_large_mean_costs_no_digits_and_equal_values_give_nan(put, random):
    x = (random(500) ** 2 + 1e5).astype("float32")
    assert tc.skew(put(x)).item() == pytest.approx(stats.skew(x.astype(float)), rel=1e-5)
    assert np.isnan(tc.kurtosis(put(np.full(7, 0.1))).item())
    assert np.isnan(tc.skew(put(np.ones((0, 2)))).numpy()).all()


@pytest.mark.parametrize("axis", [0, 1, None])
def test_mode_matches_scipy(axis, put, random):
    x = random((7, 12)).round()
    for values in (x.astype("int32"), np.where(x > 0, np.nan, x), x[:1]):
        for got, want in zip(tc.mode(put(values), axis), stats.mode(values, axis), strict=True):
            np.testing.assert_array_equal(got.numpy(), want)
    assert tc.mode(put(x[:0])).count.numpy().tolist() == [0] * 12


@pytest.mark.parametrize("metric", METRICS.split())
@pytest.mark.parametrize("rows", [3, 40])
def test_distances_in_batches_match_scipy(metric, rows, put, random, assert_close):
    a, b = random((2, 1, rows, 7)).round(), random((3, 5, 7)).round()
    options = {"p": 3} if metric == "minkowski" else {}
    want = np.array([[distance.cdist(x[0], y, metric, **options) for y in b] for x in a])
    assert_close(tc.cdist(put(a), put(b), metric, **options), want)
    assert_close(tc.pdist(put(b[0]), metric, **options), distance.pdist(b[0], metric, **options))
    assert tc.cdist(put(a[:0]), put(b), metric).shape == (0, 3, rows, 5)


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "minkowski", "correlation"])
def test_distances_in_batches_are_differentiated(metric, put, random, check_derivatives):
    a, b = put(random((2, 3, 4))), put(random((2, 4)))
    check_derivatives(lambda a, b: tc.cdist(a, b, metric, p=3), a, b, order=1)
    slopes = tc.autodiff.grad(lambda a: tc.sum(tc.cdist(a, a, metric, p=3)))(a)
    assert np.isfinite(slopes.numpy()).all()


@pytest.mark.parametrize("n", [1, 2, 5, 300])
def test_pdist_and_squareform_match_scipy(n, put, random, assert_close):
    x = random((n, 2))
    condensed = distance.pdist(x)
    assert_close(tc.pdist(put(x)), condensed)
    same(tc.squareform(put(condensed)), distance.squareform(condensed))
    same(tc.squareform(put(distance.squareform(condensed))), condensed)


@pytest.mark.parametrize("sizes", [(1, 1), (3, 7), (20, 50), (300, 129)])
def test_polymul_matches_numpy(sizes, put, random, assert_close):
    p, q = (random(size, "complex128") for size in sizes)
    assert_close(tc.polymul(put(p), put(q)), np.polymul(p, q))


def test_polymul_drops_leading_zeros_and_confines_infinities(put):
    same(tc.polymul(put([0, 1, 2]), [3, 4]), np.array([3, 10, 8]))
    p = np.r_[np.inf, np.ones(39)]
    same(tc.polymul(put(p), np.ones(20)), np.polymul(p, np.ones(20)))


def test_poly_matches_numpy(put, random, assert_close):
    for x in ([1, 2, 3], [1j, 2, -1j], [1j, 2], random((4, 4))):
        with tc.options(fallback="allow"):
            assert_close(tc.poly(put(x)), np.poly(x))


def test_segments_by_mean_and_product(put, random, assert_close, check_derivatives):
    x, ids = random((9, 2)), np.array([3, 0, 3, 3, 0, 1, 3, 3, 0])
    x[0, 0] = x[2, 0] = x[1, 1] = 0
    groups = [x[ids == i] for i in range(5)]
    assert_close(tc.segment_prod(put(x), ids, 5), np.array([g.prod(0) for g in groups]))
    means = np.array([g.sum(0) / max(len(g), 1) for g in groups])
    assert_close(tc.segment_mean(put(x), ids, 5), means)
    check_derivatives(lambda x: tc.segment_prod(x, ids, 5), put(x))
    same(tc.segment_prod(put([2, 3, 4], "int8"), [1, 1, 0]), np.array([4, 6]))
    same(tc.segment_prod(put(x[:0]), ids[:0], 1), np.ones((1, 2)))


def test_scatter_by_mean_and_product(put, random, assert_close):
    x, values, key = random((2, 4)), random((2, 3)), (slice(None), [3, 0, -1])
    product, mean, joined = put(x.copy()), put(x.copy()), put(x.copy())
    tc.scatter_prod(product, key, values)
    tc.scatter_mean(mean, key, values)
    tc.scatter_mean(joined, key, values, include_self=True)
    sums = np.zeros_like(x)
    np.add.at(sums, key, values)
    assert_close(mean, np.where([1, 0, 0, 1], sums / [1, 1, 1, 2], x))
    assert_close(joined, (sums + x) / [2, 1, 1, 3])
    np.multiply.at(x, key, values)
    assert_close(product, x)
    tc.scatter_mean(product, 0, 2.0, include_self=True)
    assert_close(product[0], x[0] / 2 + 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tc.split(x, 2),
        lambda x: tc.array_split(x, 0),
        lambda x: tc.sliding_window_view(x, 5, 1),
        lambda x: tc.sliding_window_view(x, 2),
        lambda x: tc.diag(x[None]),
        lambda x: tc.diag(x[0], 2**63 - 1),
        lambda x: tc.put_along_axis(x, [[4]], 1, 1),
        lambda x: tc.put_along_axis(x, [0], 1, 1),
        lambda x: tc.percentile(x, 101),
        lambda x: tc.skew(x, 2),
        lambda x: tc.mode(x * 1j),
        lambda x: tc.cdist(x, x, "minkowski", p=0),
        lambda x: tc.pdist(x[0]),
        lambda x: tc.squareform(x[0]),
        lambda x: tc.squareform(x[:, :3]),
        lambda x: tc.polymul(x, x),
        lambda x: tc.poly(x),
        lambda x: tc.segment_mean(x, [0, 1, 5], 2),
        lambda x: tc.scatter_mean(tc.astype(x, "int64"), [0], 1),
    ],
)
def test_bad_arguments_are_refused(call, put):
    with pytest.raises(tc.ArgumentError):
        call(put(np.ones((3, 4))))


@pytest.mark.parametrize("function", [tc.skew, tc.kurtosis, tc.mode])
def test_a_nan_raises_if_the_policy_says_so(function, put):
    x = np.array([1, 2, 2, np.nan], np.float32)
    function(put(x[:3]), nan_policy="raise")
    with pytest.raises(tc.ArgumentError, match="contains NaN"):
        function(put(x), nan_policy="raise")
