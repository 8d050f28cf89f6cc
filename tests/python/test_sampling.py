"""The laws of the distributions, the generators behind them, graphs, cuRAND, and even points."""

import copy
import itertools
import os
import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

import tercet as tc

SIZE = 3001 if os.environ.get("TERCET_TEST_SMALL") else 40_001
ALGORITHMS = ["philox", "threefry", "pcg64", "xoshiro256"]
LAWS = [
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("lognormal", (0.5, 1.5), stats.lognorm(1.5, scale=np.exp(0.5))),
    ("chisquare", (0.7,), stats.chi2(0.7)),
    ("chisquare", (30,), stats.chi2(30)),
    ("standard_t", (0.3,), stats.t(0.3)),
    ("standard_t", (4.5,), stats.t(4.5)),
    ("standard_t", (1e12,), stats.norm()),
    ("f", (0.5, 0.8), stats.f(0.5, 0.8)),
    ("f", (5, 12), stats.f(5, 12)),
]


@pytest.fixture
def rng(device):
    return tc.random.default_rng(5, device=device)


def follows(x, law):
    return stats.kstest(np.asarray(x, float), law.cdf).pvalue > 1e-4


def has_counts(x, law):
    edges = np.unique(law.ppf(np.linspace(0.01, 0.98, 20)))
    edges = edges[law.sf(edges) > 0]
    seen = np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1)
    return (
        stats.chisquare(seen, np.diff(law.cdf(edges), prepend=0, append=1) * len(x)).pvalue > 1e-4
    )


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(("name", "parameters", "law"), LAWS)
def test_each_distribution_follows_its_law_and_the_cpu(name, parameters, law, precision, rng):
    x = getattr(rng, name)(*parameters, size=SIZE, dtype=precision).numpy()
    assert x.dtype == precision
    assert follows(x, law)
    with tc.options(threads=1):
        host = tc.random.default_rng(5, device="cpu")
        y = getattr(host, name)(*parameters, size=SIZE, dtype=precision).numpy()
    slack = np.finfo(precision).eps ** 0.5
    assert np.isclose(x, y, rtol=slack, atol=slack).mean() > 0.999


def test_tiny_degrees_of_freedom_give_no_nan(rng):
    for x in (
        rng.standard_t(1e-3, SIZE, dtype="float32"),
        rng.f(1e-9, 1e-9, SIZE, dtype="float32"),
    ):
        assert not np.isnan(x.numpy()).any()
        assert np.isinf(x.numpy()).mean() > 0.4


def test_parameters_broadcast(rng, put):
    x = rng.chisquare(put([[2.0], [9.0]]), (2, SIZE)).numpy()
    assert follows(x[0], stats.chi2(2))
    assert follows(x[1], stats.chi2(9))
    assert follows(rng.laplace(3, [0.5], SIZE).numpy(), stats.laplace(3, 0.5))
    assert rng.f([1, 2], [[3], [4], [5]]).shape == (3, 2)


@pytest.mark.parametrize("alpha", [[0.5, 2, 7], [0.02, 0.1, 1.5]])
def test_dirichlet_has_beta_marginals(alpha, rng):
    x = rng.dirichlet(alpha, SIZE).numpy()
    np.testing.assert_allclose(x.sum(axis=1), 1, rtol=1e-14)
    for column, a in zip(x.T[:2], alpha, strict=False):
        assert follows(column, stats.beta(a, sum(alpha) - a))


def test_dirichlet_of_tiny_concentrations_picks_corners(rng):
    x = rng.dirichlet([1e-9, 0, 3e-9], SIZE, dtype="float32").numpy()
    np.testing.assert_allclose(x.sum(axis=1), 1, rtol=1e-6)
    assert not x[:, 1].any()
    assert stats.binomtest(int(x[:, 0].sum()), SIZE, 0.25).pvalue > 1e-4


@pytest.mark.parametrize("n", [6, 10**6])
def test_multinomial_has_binomial_marginals_and_sums(n, rng):
    p = np.array([0.1, 0, 0.25, 0.05, 0.3, 0.3, 0])
    x = rng.multinomial(n, p, SIZE).numpy()
    assert x.dtype == np.int64
    assert (x.sum(axis=1) == n).all()
    assert not x[:, p == 0].any()
    for group in ([0], [2], [3], [5], [0, 4], [2, 3, 5]):
        assert has_counts(x[:, group].sum(axis=1), stats.binom(n, p[group].sum()))


def test_multinomial_broadcasts_and_gives_the_rest_to_the_last(rng):
    x = rng.multinomial([[3], [8]], [[1, 0], [0, 0.2]]).numpy()
    assert x.tolist() == [[[3, 0], [0, 3]], [[8, 0], [0, 8]]]
    assert rng.multinomial(4, [1.0]).numpy().tolist() == [4]


def test_wishart_projections_are_chi_square(rng):
    scale = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]])
    x = rng.wishart(2.6, scale, SIZE // 4).numpy()
    np.testing.assert_array_equal(x, x.mT)
    for v in ([1, 0, 0], [0, 0, 1], [1, -2, 1]):
        assert follows(x @ v @ v / (scale @ v @ v), stats.chi2(2.6))
    assert follows(np.linalg.inv(scale)[0, 0] / np.linalg.inv(x)[:, 0, 0], stats.chi2(0.6))
    assert rng.wishart(3, scale.astype("float32")).dtype == tc.float32


def test_empty_draws(rng):
    assert rng.dirichlet([1, 2], 0).shape == (0, 2)
    assert rng.dirichlet([1e-3, 2], 0).shape == (0, 2)
    assert rng.multinomial(3, [0.5, 0.5], (2, 0)).shape == (2, 0, 2)
    assert rng.wishart(3, np.eye(2), 0).shape == (0, 2, 2)
    assert rng.choice(3, 2, p=np.ones((0, 3))).shape == (0, 2)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("laplace", (0, -1)),
        ("lognormal", (np.nan,)),
        ("chisquare", (0,)),
        ("standard_t", ([1, -1],)),
        ("f", (1, np.inf)),
        ("dirichlet", ([1, -1],)),
        ("dirichlet", ([0, 0],)),
        ("dirichlet", ([],)),
        ("dirichlet", ([1e-310, 1e-320],)),
        ("multinomial", (3, [0.7, 0.7, 0])),
        ("multinomial", (-1, [1.0])),
        ("multinomial", (2.5, [1.0])),
        ("multinomial", ([1, 2, 3], np.eye(2))),
        ("wishart", (1, np.eye(2))),
        ("wishart", (5, np.ones((2, 3)))),
        ("choice", (2, 1, True, [[0.5, 0.5], [0.5, 0.6]])),
        ("choice", (2, 1, True, [[1.5, -0.5]])),
        ("choice", (2, 2, False, [[0.5, 0.5], [1, 0]])),
        ("choice", (3, 1, True, [[0.5, 0.5]])),
    ],
)
def test_a_bad_parameter_is_refused_before_any_draw(name, parameters, rng):
    with pytest.raises(tc.ArgumentError, match=name):
        getattr(rng, name)(*parameters)
    assert rng.position == 0


def test_choice_with_a_batch_of_probabilities(rng, put):
    p = np.array([[0.5, 0, 0.125, 0.375], [0, 0.9, 0.1, 0]], "float32")
    x = rng.choice(4, SIZE, p=put(p)).numpy()
    np.testing.assert_array_equal(x, tc.random.default_rng(5, device="cpu").choice(4, SIZE, p=p))
    for picks, row in zip(x, p.astype(float), strict=True):
        seen = np.bincount(picks, minlength=4)
        assert not seen[row == 0].any()
        assert stats.chisquare(seen[row > 0], row[row > 0] / row.sum() * SIZE).pvalue > 1e-4
    assert rng.choice(200, p=put(np.eye(200, dtype="float32"))).numpy().tolist() == [*range(200)]
    assert rng.choice([7, 8, 9], p=put(np.eye(3))).numpy().tolist() == [7, 8, 9]

    p = [0.6, 0, 0.3, 0.1]
    x = rng.choice(4, 2, replace=False, p=put([p] * SIZE)).numpy()
    pairs = list(itertools.permutations([0, 2, 3], 2))
    seen = [(x == pair).all(axis=1).sum() for pair in pairs]
    assert stats.chisquare(seen, [SIZE * p[i] * p[j] / (1 - p[i]) for i, j in pairs]).pvalue > 1e-4


@pytest.mark.parametrize("algorithm", ALGORITHMS[1:])
def test_each_algorithm_serves_the_distributions_as_on_the_cpu(algorithm, device):
    rng, host = (
        tc.random.default_rng(2**63 + 9, device=d, algorithm=algorithm) for d in (device, "cpu")
    )
    for draw in (lambda g: g.bits(SIZE), lambda g: g.integers(-3, 2**40, SIZE)):
        np.testing.assert_array_equal(draw(rng).numpy(), draw(host).numpy())
    assert follows(rng.normal(size=SIZE, dtype="float32").numpy(), stats.norm())
    assert follows(rng.gamma(0.6, size=SIZE, dtype="float32").numpy(), stats.gamma(0.6))
    assert follows([host.random().item() for _ in range(2000)], stats.uniform())
    again = pickle.loads(pickle.dumps(rng))
    assert algorithm in repr(again)
    np.testing.assert_array_equal(again.bits(9).numpy(), rng.bits(9).numpy())


def test_pcg64_steps_as_numpys_does(device):
    rng = tc.random.default_rng(0, device=device, algorithm="pcg64")
    # The first outputs of SplitMix64 from 0 are the initial state and the stream.
    start, stream = 0xE220A8397B1DCDAF6E789E6AA1B965F4, 0x06C45D188009454FF88BB8A8724C81EC
    increment = 2 * stream + 1
    peer = np.random.PCG64()
    peer.state = peer.state | {"state": {"state": (start + increment) % 2**128, "inc": increment}}
    np.testing.assert_array_equal(rng.bits(32).numpy().view(np.uint64), peer.random_raw(17)[1:])


def captured(device, draw):
    """The values of the capture, and then of two replays."""
    graph = tc.runtime.Graph(device, draw)
    return [graph.result.numpy().copy()] + [graph.replay().numpy().copy() for _ in range(2)]


def test_a_replay_draws_new_numbers_that_a_seed_repeats(rng, device):
    twin, eager = copy.copy(rng), copy.copy(rng)
    values = captured(device, lambda: rng.normal(size=SIZE))
    np.testing.assert_array_equal(values[0], eager.normal(size=SIZE).numpy())
    np.testing.assert_array_equal(values, captured(device, lambda: twin.normal(size=SIZE)))
    values.append(rng.normal(size=SIZE).numpy())
    assert follows(np.ravel(values), stats.norm())
    assert np.abs(np.corrcoef(values) - np.eye(4)).max() < 5 / SIZE**0.5


def test_a_graph_captures_every_kind_of_draw(rng, device, put):
    p, scale, ones = put([0.2, 0.3, 0.5]), put(np.eye(3)), put(np.ones(99))
    for draw in (
        lambda: rng.dirichlet(p, 9),
        lambda: rng.multinomial(50, p, 9),
        lambda: rng.wishart(4, scale),
        lambda: rng.choice(3, 40, p=p),
        lambda: rng.choice(5000, 9, replace=False),
        lambda: tc.random.latin_hypercube(9, 2, rng=rng),
        lambda: tc.nn.dropout(ones, rng=rng),
    ):
        first, second, third = captured(device, draw)
        assert not np.array_equal(first, second)
        assert not np.array_equal(second, third)


def test_a_bad_parameter_in_a_replay_is_raised_by_the_next_wait(rng, device, put):
    shape = put([1.0, 2.0])
    graph = tc.runtime.Graph(device, lambda: rng.gamma(shape))
    shape[0] = np.nan

    def replay():
        graph.replay()
        tc.synchronize(device)

    with pytest.raises(tc.ArgumentError, match="shape in a graph"):
        replay()


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_curand_follows_the_same_laws_with_other_bits(precision, rng, device):
    if not str(device).startswith("cuda"):
        pytest.skip("cuRAND serves only CUDA")
    native = copy.copy(rng).bits(8).numpy()
    with tc.options(provider="auto"):
        np.testing.assert_array_equal(copy.copy(rng).bits(8).numpy(), native)
    with tc.options(provider="vendor"):
        words = copy.copy(rng).bits(SIZE).numpy()
        np.testing.assert_array_equal(words, rng.bits(SIZE).numpy())
        assert not np.array_equal(words[:8], native)
        assert not np.array_equal(words, rng.bits(SIZE).numpy())
        assert follows(words, stats.uniform(0, 2**32))
        assert rng.random(SIZE, precision).numpy().max() < 1
        for name, parameters, law in [
            ("uniform", (-2, 3), stats.uniform(-2, 5)),
            ("normal", (1, 0.5), stats.norm(1, 0.5)),
            ("exponential", (3,), stats.expon(scale=3)),
            LAWS[1],
        ]:
            assert follows(getattr(rng, name)(*parameters, SIZE, dtype=precision).numpy(), law)
        with pytest.raises(tc.Unsupported, match="only Philox"):
            tc.random.default_rng(1, device=device, algorithm="pcg64").random()


@pytest.mark.parametrize(("n", "dimensions"), [(1, 1), (256, 40), (2, 21201)])
def test_plain_sobol_points_are_scipys(n, dimensions, device):
    x = tc.random.sobol(n, dimensions, scramble=False, device=device).numpy()
    np.testing.assert_array_equal(x, qmc.Sobol(dimensions, scramble=False).random(n), strict=True)


def test_the_late_direction_numbers_are_scipys():
    x = tc.random.sobol(2**19, 2, False, device="cpu").numpy()
    np.testing.assert_array_equal(x, qmc.Sobol(2, scramble=False).random(2**19))
    x = tc.random.sobol(64, 21201, False, device="cpu").numpy()
    np.testing.assert_array_equal(x, qmc.Sobol(21201, scramble=False).random(64))


def test_plain_halton_points_are_scipys(device):
    x = tc.random.halton(300, 30, scramble=False, device=device).numpy()
    np.testing.assert_allclose(x, qmc.Halton(30, scramble=False).random(300), rtol=1e-14)


def fills_each_cell(x, *cells):
    counts, _ = np.histogramdd(x.astype(float), cells, [(0, 1)] * len(cells))
    return (counts == len(x) // np.prod(cells)).all()


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_scrambled_points_keep_their_strata(precision, rng):
    def points(name, n, **options):
        make = getattr(tc.random, name)
        host = tc.random.Generator(5, device="cpu", position=rng.position)
        x = make(n, 3, rng=rng, dtype=precision, **options).numpy()
        assert x.dtype == precision
        assert 0 < x.min() <= x.max() < 1
        np.testing.assert_allclose(x, make(n, 3, rng=host, dtype=precision, **options), rtol=1e-6)
        return x

    x = points("sobol", 256)
    assert all(fills_each_cell(x[:, :2], 2**k, 2 ** (8 - k)) for k in range(9))
    assert fills_each_cell(points("halton", 4 * 9 * 5), 4, 9, 5)
    for n in (1, 5, 1000):
        assert all(fills_each_cell(column[:, None], n) for column in points("latin_hypercube", n).T)
    centres = np.sort(points("latin_hypercube", 4, scramble=False), axis=0)
    assert centres.T.tolist() == [[0.125, 0.375, 0.625, 0.875]] * 3


@pytest.mark.parametrize("name", ["sobol", "halton", "latin_hypercube"])
def test_each_scrambled_point_is_uniform(name):
    make = getattr(tc.random, name)
    x = np.array([make(6, 3, rng=seed, device="cpu").numpy() for seed in range(600)])
    assert all(follows(x[:, i, j], stats.uniform()) for i in (0, 5) for j in (0, 2))
    assert not np.array_equal(make(4, 2), make(4, 2))
    assert make(0, 3, rng=np.random.default_rng(1)).shape == (0, 3)
    for sizes in ((-1, 2), (2, -1), (2**32, 1)):
        with pytest.raises(tc.ArgumentError, match=name):
            make(*sizes)


def test_a_latin_hypercube_takes_every_order_and_unrelated_ones():
    orders = np.argsort(tc.random.latin_hypercube(4, 12_000, rng=1, device="cpu").numpy(), axis=0)
    _, seen = np.unique(orders, axis=1, return_counts=True)
    assert len(seen) == 24
    assert stats.chisquare(seen).pvalue > 1e-4
    x = tc.random.latin_hypercube(10_000, 8, rng=1, device="cpu").numpy().T
    lagged = np.vstack([x[:, 1:], x[:, :-1], np.arange(9999)])
    assert np.abs(np.corrcoef(lagged) - np.eye(17)).max() < 0.045
