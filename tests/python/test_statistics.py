import numpy as np
import pytest
import scipy.spatial
import scipy.special
import scipy.stats

import tercet as tc

EQUATIONS = {
    "ij,jk": [(3, 4), (4, 5)],
    "bij,bjk->kbi": [(2, 3, 4), (2, 4, 5)],
    "ii": [(4, 4)],
    "iij->ji": [(3, 3, 2)],
    "bA": [(2, 3)],
    "i,j,->ij": [(2,), (3,), ()],
    "ij,ij->i": [(3, 4), (3, 4)],
    "ij,jk->i": [(3, 1), (4, 5)],
    "...ij, ...jk -> ...ik": [(2, 1, 3, 4), (5, 4, 2)],
    "i...,i": [(2, 3, 4), (2,)],
    "ab,bc->ac": [(2, 0), (0, 3)],
    "ia,ja,ka->ijk": [(2, 5), (3, 5), (4, 5)],
    "ab,cd,bc,ef,de,fg,gh->ha": [(2, 2)] * 7,
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum_matches_numpy(put, random, assert_close, equation):
    operands = [random(shape, "complex64") for shape in EQUATIONS[equation]]
    assert_close(tc.einsum(equation, *map(put, operands)), np.einsum(equation, *operands))
    for dtype in ("int8", "bool"):
        whole = [(x.real * 9).astype(dtype) for x in operands]
        got = tc.einsum(equation, *map(put, whole)).numpy()
        np.testing.assert_array_equal(got, np.einsum(equation, *whole), strict=True)


def test_einsum_takes_the_cheap_order():
    assert tc.einsum_path("ij,jk,k", (99, 99), (99, 99), (99,)) == [(1, 2), (0, 1)]
    assert tc.einsum_path("i,ij,jk", (99,), (99, 99), (99, 99)) == [(0, 1), (0, 1)]


@pytest.mark.parametrize(
    "equation",
    ["", "i", "ijk", "ij,j", "ii", "ij->k", "ij->ii", "i1", "..i", "...i->i", "ij->i->j", "é"],
)
def test_a_malformed_einsum_is_refused(put, equation):
    with pytest.raises(tc.ArgumentError, match="einsum"):
        tc.einsum(equation, put(np.ones((2, 3), "float32")))


def test_tensordot_and_vecdot_match_numpy(put, random, assert_close):
    a, b = random((2, 3, 4), "complex64"), random((3, 4, 2), "float32")
    for axes in (0, 2, (0, -1), ([2, 0], [1, 2])):
        assert_close(tc.tensordot(put(a), put(b), axes), np.tensordot(a, b, axes))
    assert_close(tc.linalg.vecdot(put(a), put(a[0]), axis=-2), np.vecdot(a, a[0], axis=-2))


def test_counts_match_numpy(put, random, assert_close):
    x, weights = random(500), random(500)
    ids = (x * x).astype("int32")
    assert (
        tc.bincount(put(ids), minlength=20).numpy().tolist()
        == np.bincount(ids, minlength=20).tolist()
    )
    assert_close(tc.bincount(put(ids), weights), np.bincount(ids, weights))
    for options in (
        {},
        {"bins": 4, "range": (-1, 1), "weights": weights},
        {"bins": [-1.0, 0, 3], "density": True},
    ):
        got, want = tc.histogram(put(x), **options), np.histogram(x, **options)
        np.testing.assert_allclose(got.counts.numpy(), want[0], rtol=1e-12, strict=True)
        assert_close(got.edges, want[1])


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
@pytest.mark.parametrize("axis", [None, 1, (2, 0)])
def test_quantiles_match_numpy(put, random, assert_close, method, axis):
    x, q = random((3, 6, 4)), [0, 0.3, 0.5, 1]
    options = {"method": method, "keepdims": axis == 1}
    assert_close(tc.quantile(put(x), q, axis, **options), np.quantile(x, q, axis, **options))


def test_median_passes_on_nan_and_infinity(put):
    x = np.array([[1, np.nan, 0], [1, np.inf, np.inf], [3, 1, 2]], "float32")
    np.testing.assert_array_equal(tc.median(put(x), 1).numpy(), np.median(x, 1), strict=True)


def test_covariances_match_numpy(put, random, assert_close, dtype):
    x, y = random((3, 20), dtype), random(20, dtype)
    assert_close(tc.cov(put(x), y), np.cov(x, y, dtype=dtype))
    assert_close(tc.cov(put(y), bias=True), np.cov(y, bias=True, dtype=dtype))
    assert_close(tc.corrcoef(put(x.T * 1e-30), rowvar=False), np.corrcoef(x, dtype=dtype))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"])
def test_distances_match_scipy(put, random, assert_close, metric):
    offset = 0 if metric == "cosine" else 1e8
    a, b = random((5, 3)) + offset, random((4, 3)) + offset
    assert_close(tc.cdist(put(a), b, metric), scipy.spatial.distance.cdist(a, b, metric))


@pytest.mark.parametrize("axis", [None, -1, (0, 2)])
def test_softmax_and_logsumexp_do_not_overflow(put, random, assert_close, axis):
    x = random((3, 4, 5), "float32") + 1000
    x[0, 0, 0] = -np.inf
    assert_close(tc.softmax(put(x), axis), scipy.special.softmax(x, axis))
    assert_close(tc.logsumexp(put(x), axis), scipy.special.logsumexp(x, axis))


def test_logsumexp_of_infinities_and_of_nothing(put):
    x = put([[-np.inf, -np.inf], [np.inf, 0], [np.nan, 0]], "float32")
    np.testing.assert_array_equal(tc.logsumexp(x, 1).numpy(), [-np.inf, np.inf, np.nan])
    assert tc.logsumexp(x[:0]).numpy() == -np.inf


def test_polynomials_match_numpy(put, random, assert_close):
    p, x, y, w = random(4), random(30), random((30, 2)), random(30)
    assert_close(tc.polyval(put(p), x), np.polyval(p, x))
    assert_close(tc.polyfit(put(x), y, 3, w=w), np.polyfit(x, y, 3, w=w))
    with pytest.warns(tc.TercetWarning, match="only 2 of the 3"):
        tc.polyfit(put(x[:2]), y[:2, 0], 2)
    with tc.options(fallback="allow"):
        found = tc.roots(put([0, 2, -6, 4, 0])).numpy()
    assert_close(np.sort(found), np.array([0, 1, 2], complex))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tc.tensordot(x, x, 1),
        lambda x: tc.vecdot(x, x[:, :1]),
        lambda x: tc.bincount([-1]),
        lambda x: tc.histogram(x, 0),
        lambda x: tc.histogram(x, [1, 0]),
        lambda x: tc.histogram(x * np.nan),
        lambda x: tc.quantile(x, 1.5),
        lambda x: tc.median(x[:0]),
        lambda x: tc.cov(x[:, :1]),
        lambda x: tc.cdist(x, x.T),
        lambda x: tc.polyfit(x[0], x[:, 0], 1),
    ],
)
def test_bad_arguments_are_refused(put, call):
    with pytest.raises(tc.ArgumentError):
        call(put(np.ones((2, 3), "float32")))


@pytest.mark.parametrize(
    "method",
    [
        "inverted_cdf",
        "averaged_inverted_cdf",
        "closest_observation",
        "interpolated_inverted_cdf",
        "hazen",
        "weibull",
        "median_unbiased",
        "normal_unbiased",
    ],
)
@pytest.mark.parametrize("size", [1, 4, 5, 10])
def test_quantiles_by_hyndman_and_fans_methods(method, size, put, random, assert_close):
    x, q = random((size, 3), "float32"), np.arange(0, 101, 2.5)
    want = np.percentile(x.astype(float), q, 0, method=method).astype("float32")
    assert_close(tc.percentile(put(x), q, 0, method=method), want)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("bias", [True, False])
def test_nans_can_be_left_out_of_a_sample(bias, put, random):
    x = np.round(3 * random((9, 10), "float32"))
    x[np.triu_indices(9, 1, 10)] = np.nan  # from all nine values of a column to none
    for name in ("skew", "kurtosis"):
        want = getattr(scipy.stats, name)(x.astype(float), bias=bias, nan_policy="omit")
        found = getattr(tc, name)(put(x + 1e6), bias=bias, nan_policy="omit")
        np.testing.assert_allclose(found.numpy(), want, atol=1e-4)
    want = scipy.stats.mode(x, nan_policy="omit")
    for got, wanted in zip(tc.mode(put(x), nan_policy="omit"), want, strict=True):
        np.testing.assert_array_equal(got.numpy(), wanted)
