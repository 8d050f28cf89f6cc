import os

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp

import tercet as tc
from tercet.sparse import linalg

large = pytest.mark.skipif("TERCET_TEST_SMALL" in os.environ, reason="the emulator is slow")


def by_functions(a):
    return linalg.LinearOperator(
        a.shape, lambda x: a @ x, lambda x: tc.conj(a).T @ x, dtype=a.dtype, device=a.device
    )


def test_the_exponential_of_a_matrix_or_an_operator_is_scipys(put, random, dtype, assert_close):
    a, b = random((9, 9), dtype) / 3 - 2 * np.eye(9, dtype=dtype), random((9, 2), dtype)
    want = scipy.linalg.expm(a) @ b
    assert_close(linalg.expm_multiply(put(a), b), want)
    assert_close(linalg.expm_multiply(tc.sparse.asarray(put(a)), b[:, 0]), want[:, 0])
    assert_close(linalg.expm_multiply(by_functions(put(a)), b), want)
    assert_close(linalg.expm_multiply(put(a), sp.csr_array(b)).toarray(), want)


@large
@pytest.mark.parametrize(("start", "stop", "num"), [(0, 9, 3), (2, -1, 70), (0.5, 3, 1), (1, 1, 4)])
@pytest.mark.parametrize("endpoint", [True, False])
def test_a_range_of_times_gives_each_exponential(put, random, start, stop, num, endpoint):
    a, b = random((12, 12)) + np.eye(12), random(12, "complex128")
    got = linalg.expm_multiply(put(a), b, start, stop, num, endpoint).numpy()
    for t, row in zip(np.linspace(start, stop, num, endpoint), got, strict=True):
        want = scipy.linalg.expm(t * a) @ b
        assert np.linalg.norm(row - want) < 1e-11 * np.linalg.norm(want)


@large
def test_the_exponential_is_accurate_where_the_series_is_hard(put, random, assert_close):
    spin = random((20, 20))
    spin = (spin - spin.T) * 10
    b = random((20, 2)) * [1, 1e-20]
    for kind, error in (("float64", 1e-11), ("float32", 1e-4)):
        got = linalg.expm_multiply(put(spin, kind), b.astype(kind)).numpy()
        assert np.all(abs(got - scipy.linalg.expm(spin) @ b) < error * abs(b).max(axis=0))
    # Its norm alone would ask for a billion steps.
    steep = np.array([[1, 1e10], [0, -1]])
    assert_close(linalg.expm_multiply(put(steep), [1.0, 1]), scipy.linalg.expm(steep).sum(axis=1))


@large
def test_the_exponential_and_the_norm_have_derivatives(put, random, check_derivatives):
    a, b = tc.sparse.asarray(put(np.triu(random((4, 4)), -1))), put(random(4))
    check_derivatives(linalg.expm_multiply, a, b, order=1)
    check_derivatives(lambda a, b: linalg.expm_multiply(a, b, 0, 0.2, 8), a, b, order=1)
    check_derivatives(linalg.expm_multiply, put(np.zeros((2, 2))), b[:2])
    check_derivatives(linalg.onenormest, a, order=1)


def test_the_norm_is_exact_for_a_matrix_and_a_close_bound_for_an_operator(put, random, dtype):
    a = random((30, 30), dtype) * np.linspace(1, 3, 30, dtype=dtype)
    exact = np.linalg.norm(a, 1)
    assert float(linalg.onenormest(tc.sparse.asarray(put(a)))) == pytest.approx(exact, rel=1e-5)
    assert float(linalg.onenormest(by_functions(put(a)), 30)) == pytest.approx(exact, rel=1e-5)
    bound, v, w = linalg.onenormest(by_functions(put(a)), compute_v=True, compute_w=True)
    assert 0.7 * exact < float(bound) < 1.0001 * exact
    assert sorted(abs(v.numpy())) == [0] * 29 + [1]
    np.testing.assert_allclose(w.numpy(), a @ v.numpy(), rtol=1e-5)


def test_empty_operands_work_and_misuse_is_named(put):
    a = put(np.eye(2))
    assert linalg.expm_multiply(a, np.ones((2, 0)), 0, 1, 3).shape == (3, 2, 0)
    assert linalg.expm_multiply(a[:0, :0], []).shape == (0,)
    assert float(linalg.onenormest(a[:0, :0])) == 0
    with pytest.raises(tc.LinAlgError, match="NaN"):
        linalg.expm_multiply(a * np.nan, [1, 1])
    for call, text in [
        (lambda: linalg.expm_multiply(a[:1], [1, 1]), "square"),
        (lambda: linalg.expm_multiply(a, [1, 1, 1]), r"\[3\]"),
        (lambda: linalg.expm_multiply(a, [1, 1], stop=1), "start and stop"),
        (lambda: linalg.expm_multiply(a, [1, 1], 0, np.inf), "finite"),
        (lambda: linalg.expm_multiply(put([[0, 1e30], [-1e30, 0]]), [1, 1]), "too many products"),
        (lambda: linalg.onenormest(a, t=0), "t must"),
        (lambda: linalg.onenormest(a, itmax=1), "itmax must"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()


def test_an_operator_far_from_normal_takes_few_products():
    a, calls = np.array([[1, 1e5], [0, -1]]), []

    def times(matrix, x):
        calls.append(None)
        assert len(calls) < 2000
        return tc.matmul(matrix, x)

    operator = tc.sparse.linalg.LinearOperator(
        (2, 2), lambda x: times(a, x), lambda x: times(a.T, x), dtype="float64", device="cpu"
    )
    found = tc.sparse.linalg.expm_multiply(operator, np.ones(2))
    assert np.allclose(found, [np.e + 1e5 * np.sinh(1), 1 / np.e], rtol=1e-10)
