import numpy as np
import pytest
import scipy.linalg

import tercet as tc


@pytest.mark.parametrize("shape", [(5, 5), (2, 3, 4, 4), (0, 0)])
def test_inverse_and_determinant_have_numpys_results(put, random, dtype, assert_close, shape):
    a = random(shape, dtype) + 4 * np.eye(shape[-1], dtype=dtype)
    assert_close(tc.linalg.inv(put(a)), np.linalg.inv(a))
    assert_close(tc.linalg.det(put(a)), np.linalg.det(a))
    result, want = tc.linalg.slogdet(put(a)), np.linalg.slogdet(a)
    assert_close(result.sign, want.sign)
    assert_close(result.logabsdet, want.logabsdet)
    for n in (-3, 0, 1, 6):
        assert_close(tc.linalg.matrix_power(put(a), n), np.linalg.matrix_power(a, n))


@pytest.mark.parametrize("lower", [True, False])
def test_cho_solve_takes_scipys_factors(put, random, dtype, assert_close, lower):
    x, b = random((6, 20), dtype), random(6, dtype)
    factor = scipy.linalg.cho_factor(x @ x.conj().T, lower)
    assert_close(tc.linalg.cho_solve(factor, put(b)), scipy.linalg.cho_solve(factor, b))


@pytest.mark.parametrize("scale", [1e-3, 0.03, 0.1, 1, 5])
def test_expm_has_scipys_results(put, random, dtype, assert_close, scale):
    a = scale * random((3, 7, 7), dtype)
    want = scipy.linalg.expm(a.astype(np.result_type(dtype, "float64"))).astype(dtype)
    for got, one in zip(tc.linalg.expm(put(a)).numpy(), want, strict=True):
        assert_close(got, one)


def test_products_have_numpys_results(put, random, dtype, assert_close):
    a, b = random((2, 4, 3), dtype), random((5, 3), dtype)
    assert_close(tc.linalg.kron(put(a), b), np.kron(a, b))
    assert_close(tc.linalg.kron(b[0], put(b)), np.kron(b[0], b))
    assert_close(tc.linalg.khatri_rao(put(a), b)[1], scipy.linalg.khatri_rao(a[1], b))
    assert_close(tc.linalg.outer(put(b[0]), b[:, 1]), np.outer(b[0], b[:, 1]))
    assert_close(tc.linalg.cross(put(a), b[:4]), np.cross(a, b[:4]))
    assert_close(tc.linalg.cross(put(a.mT), b[:4].T, axis=-2), np.cross(a.mT, b[:4].T, axis=-2))
    assert_close(tc.linalg.trace(put(a), offset=-1), np.linalg.trace(a, offset=-1))


def test_trace_sums_in_the_dtype_given(put):
    a = put(np.full((2, 2), 100), "int8")
    assert tc.linalg.trace(a).tolist() == 200
    assert tc.linalg.trace(a, dtype="float32").numpy().dtype == np.float32


def test_bad_arguments_are_named(put):
    a = put(np.eye(2))
    for call, text in [
        (lambda: tc.linalg.cho_solve(a, a), "the pair"),
        (lambda: tc.linalg.matrix_power(a, 0.5), "n must be"),
        (lambda: tc.linalg.expm(a[:1]), "expm: needs square"),
        (lambda: tc.linalg.trace(a[0]), "trace: needs a matrix"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_linear_adds_the_bias_and_activates(put, dtype):
    a, b, bias = put([[1, 2], [-3, 1]], dtype), put([[1, 0], [2, -1]], dtype), put([0.5, 3], dtype)
    y = tc.linear(a, b, bias, activation="relu")
    assert (y.dtype, y.tolist()) == (a.dtype, [[5.5, 1], [0, 2]])
