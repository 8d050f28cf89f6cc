import copy
import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import tercet as tc

SIZE = 40_000


@pytest.fixture
def rng(device):
    return tc.random.default_rng(11, device=device)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("uniform", (-2, 3), stats.uniform(-2, 5)),
        ("normal", (1, 0.5), stats.norm(1, 0.5)),
        ("exponential", (3,), stats.expon(scale=3)),
        ("gamma", (0.2, 2), stats.gamma(0.2, scale=2)),
        ("gamma", (37.5,), stats.gamma(37.5)),
        ("beta", (0.5, 0.7), stats.beta(0.5, 0.7)),
        ("beta", (40, 3), stats.beta(40, 3)),
    ],
)
def test_continuous_distributions(name, parameters, law, precision, rng):
    x = getattr(rng, name)(*parameters, size=SIZE, dtype=precision).numpy()
    assert x.dtype == precision
    assert stats.kstest(x, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("integers", (-3, 10**15), stats.randint(-3, 10**15)),
        ("poisson", (4,), stats.poisson(4)),
        ("poisson", (14.5,), stats.poisson(14.5)),
        ("poisson", (1e9,), stats.poisson(1e9)),
        ("binomial", (21, 0.5), stats.binom(21, 0.5)),
        ("binomial", (10**12, 3e-12), stats.binom(10**12, 3e-12)),
        ("binomial", (10**9, 0.7), stats.binom(10**9, 0.7)),
    ],
)
def test_counts(name, parameters, law, rng):
    x = getattr(rng, name)(*parameters, size=SIZE).numpy()
    assert x.dtype == np.int64
    edges = np.unique(law.ppf(np.linspace(0.002, 0.998, 50)))
    seen = np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1)
    expected = np.diff(law.cdf(edges), prepend=0, append=1) * SIZE
    assert stats.chisquare(seen, expected).pvalue > 1e-4


def test_integers_scale_philox_exactly(rng):
    words = copy.copy(rng).bits((50, 4)).numpy().tolist()
    blocks = [sum(word << 32 * i for i, word in enumerate(row)) for row in words]
    for low, high, kind in [(0, 2**64, "uint64"), (-(2**63), 2**62 + 7, "int64"), (0, 2, "bool")]:
        x = copy.copy(rng).integers(low, high, 50, kind).numpy()
        assert x.dtype == kind
        assert x.tolist() == [low + (block * (high - low) >> 128) for block in blocks]


def test_the_state_is_a_seed_and_a_position(rng):
    first = rng.standard_normal(5).numpy()
    saved = pickle.loads(pickle.dumps(rng))
    second = rng.standard_normal(5).numpy()
    assert not np.any(first == second)
    np.testing.assert_array_equal(saved.standard_normal(9).numpy()[:5], second)
    assert tc.random.default_rng().seed != tc.random.default_rng().seed
    with pytest.raises(tc.ArgumentError, match="seed"):
        tc.random.default_rng(-1)


def test_array_parameters(rng, put):
    x = rng.uniform([0, 10], put([[11.0], [12.0]]), size=(500, 2, 2)).numpy()
    np.testing.assert_allclose(x.min(axis=0), [[0, 10], [0, 10]], atol=0.2)
    np.testing.assert_allclose(x.max(axis=0), [[11, 11], [12, 12]], atol=0.2)
    assert rng.bernoulli([0, 1]).numpy().tolist() == [False, True]
    assert rng.normal().shape == ()


def test_multivariate_normal(rng):
    mean, cov = [1.0, -2.0], [[2.0, 0.9], [0.9, 1.0]]
    for method in ("cholesky", "eigh"):
        x = rng.multivariate_normal(mean, cov, SIZE, method=method).numpy()
        np.testing.assert_allclose(x.mean(axis=0), mean, atol=0.05)
        np.testing.assert_allclose(np.cov(x.T), cov, atol=0.07)
        with pytest.raises(tc.LinAlgError):
            rng.multivariate_normal(mean, [[1, 2], [2, 1]], method=method)
    x = rng.multivariate_normal([0, 0], [[1, 1], [1, 1]], (3, 4), method="eigh").numpy()
    np.testing.assert_allclose(x[..., 0], x[..., 1], atol=1e-7)


def test_every_order_is_as_likely_as_it_should_be():
    rng = tc.random.default_rng(3, device="cpu")
    orders = list(itertools.permutations(range(3)))
    seen = Counter(tuple(rng.permutation(3).numpy()) for _ in range(1200))
    assert stats.chisquare([seen[order] for order in orders]).pvalue > 1e-4
    p = [0.6, 0.3, 0.1]
    seen = Counter(tuple(rng.choice(3, 3, replace=False, p=p).numpy()) for _ in range(1200))
    expected = [1200 * p[i] * p[j] / (1 - p[i]) for i, j, _ in orders]
    assert stats.chisquare([seen[order] for order in orders], expected).pvalue > 1e-4


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_slices_follow_the_drawn_positions(axis, rng, put):
    x = np.arange(120.0).reshape(6, 5, 4).T
    n = x.shape[axis]
    order = copy.copy(rng).permutation(n).numpy()
    np.testing.assert_array_equal(rng.permutation(put(x), axis).numpy(), x.take(order, axis))
    picks = copy.copy(rng).choice(n, (2, 2), replace=False).numpy()
    assert len(np.unique(picks)) == 4
    np.testing.assert_array_equal(
        rng.choice(x, (2, 2), False, axis=axis).numpy(), x.take(picks, axis)
    )
