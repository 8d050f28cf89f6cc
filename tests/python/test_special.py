import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import tercet as tc

spec = importlib.util.spec_from_file_location(
    "accuracy", Path(__file__).parents[2] / "tools" / "special_accuracy.py"
)
accuracy = sys.modules["accuracy"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(accuracy)

# The error of these grows with the logarithm of the value.
BOUNDS = {"beta": 500, "gammainc": 100, "gammaincc": 100, "betainc": 200, "digamma": 30}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", accuracy.FUNCTIONS, ids=lambda f: f.name)
def test_the_error_against_mpmath_is_a_few_eps(device, function, dtype):
    if not tc.supports(function.name, dtype, device):
        pytest.skip(f"{device} has no {dtype} functions")
    assert accuracy.worst_error(function, dtype, device, 30) < BOUNDS.get(function.name, 12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", accuracy.EXTREMES, ids=lambda f: f"{f.name}, {f.domain}")
def test_extreme_arguments_keep_their_relative_accuracy(device, function, dtype):
    if not tc.supports(function.name, dtype, device):
        pytest.skip(f"{device} has no {dtype} functions")
    assert accuracy.worst_error(function, dtype, device, 40) < 12


def test_betainc_of_a_tiny_parameter_is_not_taken_from_its_mirror_image(put):
    found = tc.special.betainc(2, 1e-12, put([0.9], "float32"))
    np.testing.assert_allclose(found.numpy(), [1.40259e-12], rtol=1e-5)


@pytest.mark.parametrize("name", ["erf", "erfc", "erfinv", "gamma", "digamma", "k0", "k1"])
def test_poles_and_nan_are_scipys(put, name):
    x = np.array([0.0, -0.0, 1, -1, -2, np.inf, np.nan], "float32")
    found = getattr(tc.special, name)(put(x)).numpy()
    np.testing.assert_allclose(found, getattr(scipy.special, name)(x), rtol=1e-6, strict=True)


def test_numbers_lists_and_arrays_mix(put, device):
    if not tc.supports("betainc", "float64", device):
        pytest.skip("a list of numbers is float64")
    found = tc.special.betainc(2, [1.0, 2.0], put([0.5, 0.5], "float32").astype("float32"))
    assert found.device == device
    np.testing.assert_allclose(found.numpy(), [0.25, 0.5], rtol=1e-6)
    assert float(tc.special.beta(2, 3)) == pytest.approx(1 / 12)


def test_beta_of_a_negative_and_a_large_number(put):
    b = np.array([25, 1e5, 1e7, 1e17], "float32")
    want = -2 * np.sqrt(np.pi) * scipy.special.poch(b.astype(float) - 0.5, 0.5)
    np.testing.assert_allclose(tc.special.beta(-0.5, put(b)).numpy(), want, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", accuracy.ESTIMATING, ids=lambda f: f"{f.name}, {f.domain}")
def test_a_value_is_accurate_or_nan_and_seldom_nan(device, function, dtype):
    if not tc.supports("hyp1f1", "float64", device):
        pytest.skip("without float64, more is NaN")
    known = accuracy.reference(function, dtype, 12)
    errors = accuracy.errors(function, dtype, device, 12)
    large = function.name.startswith("hyp") and np.abs(known.arguments[:-1]).max() > 10
    assert np.isnan(errors).mean() <= (0.3 if large else 0)
    # The errors of these grow with a degree, a parameter or a phase.
    grows = function.nearby or function.name.startswith("hyp")
    assert np.nanmax(errors) < (({"float32": 500, "float64": 5e4}[dtype]) if grows else 12)


INF, NAN = np.inf, np.nan
EDGES = {
    "gammaincinv": [(1, 0), (1, 1), (0, 0.5), (-1, 0.5), (2, 1.5), (NAN, 0.5), (1e-5, 0.5)],
    "betaincinv": [(2, 3, 0), (2, 3, 1), (0, 1, 0.5), (1, 1, 2), (INF, 1, 0.5), (1e9, 1e9, 0.5)],
    "ellipk": [(1,), (2,), (-INF,), (0,), (NAN,)],
    "ellipe": [(1,), (2,), (-INF,), (0,), (NAN,)],
    "hyp1f1": [
        (1, -2, 1),
        (-2, -2, 1),
        (-1, 1, 1),
        (0, 2, 9),
        (1, 2, 1e4),
        (1, 2, -INF),
        (1, 2, NAN),
    ],
    "hyp2f1": [
        (1, 2, -2, 0.5),
        (1, 2, 3, 2),
        (1, 2, 2, 3),
        (1, 2, 3, 1),
        (1, 2, 4, 1),
        (-2, 1, 3, 9),
    ],
    "fresnel": [(INF,), (-INF,), (0,), (NAN,)],
    "eval_legendre": [(-3, 0.5), (3, -9), (3, 0), (2.5, 3), (40, 1), (2, NAN)],
    "lpmv": [(-3, 2, 0.5), (3, 2, 0.5), (1.5, 2, 0.5), (1, 2, 1.5), (0, 2.5, -1), (3, 1.5, 0.25)],
}


@pytest.mark.parametrize("name", EDGES)
def test_the_edges_of_a_domain_are_scipys(put, name):
    arguments = np.array(EDGES[name], "float32").T
    found = getattr(tc.special, name)(*map(put, arguments))
    found = [x.numpy() for x in found] if name == "fresnel" else found.numpy()
    np.testing.assert_allclose(found, getattr(scipy.special, name)(*arguments), rtol=1e-5)


def test_a_legendre_function_is_nan_where_it_is_complex(put):
    x = put([-2, -3.5], "float32")
    assert np.isnan(tc.special.lpmv(0, 0.5, x).numpy()).all()
    assert np.isnan(tc.special.eval_legendre(-3.5, x).numpy()).all()


def test_huge_terms_that_cancel_are_not_taken_for_a_zero(put):
    # The function is 1 - 4 / (b + 1).
    found = tc.special.hyp1f1(-2, put([1e-35], "float32"), 2).item()
    assert np.isnan(found) or found == pytest.approx(-3)


def test_what_cannot_be_had_accurately_is_nan(put):
    x = put([0.5], "float32")
    for found in (
        tc.special.airy(x * -1e15)[0],
        tc.special.eval_legendre(10**9, x),
        tc.special.hyp2f1(-1e6 - 0.5, 1e6, 2, x),
        tc.special.hyp1f1(-1e8 - 0.5, 2, x * 100),
        tc.special.betaincinv(1e-20, 1e-20, x),
    ):
        assert tc.isnan(found).all()


def test_harmonics_broadcast_and_keep_the_precision_of_their_angles(put):
    n, m = np.arange(-1, 4)[:, None, None], np.arange(-3, 4)[:, None]
    theta = np.array([0, 0.3, -2, 3], "float32")
    found = tc.special.sph_harm_y(put(n), put(m), put(theta), 0.75)
    assert found.dtype == tc.complex64
    np.testing.assert_allclose(
        found.numpy(), scipy.special.sph_harm_y(n, m, theta, 0.75), atol=1e-6
    )
    assert tc.special.airy(put(np.zeros((0, 2), "float16")))[3].shape == (0, 2)


def test_a_result_does_not_depend_on_its_neighbours(put):
    rng = np.random.default_rng(0)
    arguments = [put(rng.uniform(-3, 1, 300) + shift, "float32") for shift in (0, 2, 3, 0)]
    whole = tc.special.hyp2f1(*arguments)
    assert tc.special.hyp2f1(*(x[::-7] for x in arguments)).tolist() == whole[::-7].tolist()


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (tc.special.hyp1f1, [[-2, 0.5], [-1.4, 3], [5, -20]]),
        (tc.special.hyp2f1, [[1, -2.5], [1, 0.3], [2, -1.3], [0.95, -12]]),
        (tc.special.ellipk, [[0, -30, 0.9]]),
        (tc.special.eval_legendre, [[3, 2.5], [-0.3, 0.8]]),
        (lambda v, x: tc.special.lpmv(-2, v, x), [[3.5, 4], [-0.3, 0.8]]),
        (lambda t, p: tc.special.sph_harm_y(3, 3, t, p), [[0.4, -2], [1, 5]]),
    ],
)
def test_derivatives_by_every_argument(put, device, check_derivatives, function, points):
    if not tc.supports("hyp1f1", "float64", device):
        pytest.skip("differences need float64")
    check_derivatives(function, *(put(p, "float64") for p in points), order=1)


def test_legendre_slopes_are_finite_at_the_ends_where_they_should_be(put):
    x = put([-1, 1], "float32")
    slope = tc.autodiff.grad(lambda x, m: tc.special.lpmv(m, 4, x).sum())
    np.testing.assert_allclose(
        [slope(x, m).numpy() for m in (0, 2, 3)], [[-10, 10], [90, -90], [0, 0]], rtol=1e-6
    )
    with pytest.raises(tc.Unsupported, match="order is whole"):
        tc.autodiff.grad(lambda m: tc.special.lpmv(m, 4, x).sum())(x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_roots_and_powers_that_the_dtype_holds_are_exact(put, device, dtype):
    if not tc.supports("cbrt", dtype, device):
        pytest.skip(f"{device} has no {dtype}")
    k = np.arange(-120, 121, dtype=dtype)
    np.testing.assert_array_equal(tc.cbrt(put(k**3)).numpy(), k)
    np.testing.assert_array_equal(tc.exp2(put(k)).numpy(), 2**k)
    np.testing.assert_array_equal(tc.rsqrt(put([0, 4, INF, -1], dtype)).numpy(), [INF, 0.5, 0, NAN])


def test_angle_and_complex_exp2_are_numpys(put):
    z = np.array([1 + 1j, -2, complex(-2, -0.0), 0, 30 - 3j], "complex64")
    np.testing.assert_allclose(tc.angle(put(z)).numpy(), np.angle(z), rtol=1e-6, strict=True)
    np.testing.assert_allclose(
        tc.angle(put(z.real), deg=True).numpy(), [0, 180, 180, 0, 0], rtol=1e-6
    )
    np.testing.assert_allclose(tc.exp2(put(z)).numpy(), 2 ** z.astype(complex), rtol=1e-6)


def test_hyp2f1_diverges_at_one_with_the_sign_of_its_limit(put):
    a, b, c = (
        put(x, "float32") for x in ([0.5, -0.5, -1.5, -0.5], [1, 3, 3, 1], [-0.5, 1, 1, -0.5])
    )
    near = tc.special.hyp2f1(a, b, c, 0.9999).numpy()
    np.testing.assert_array_equal(tc.special.hyp2f1(a, b, c, 1).numpy(), near * np.inf)
