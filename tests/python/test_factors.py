import numpy as np
import pytest
import scipy.linalg

import tercet as tc


@pytest.mark.parametrize("shape", [(7, 5), (4, 9), (30, 4)])
def test_pivoted_qr_has_scipys_results(put, random, dtype, assert_close, shape):
    a = random(shape, dtype)
    _, r, p = scipy.linalg.qr(a, mode="economic", pivoting=True)
    result = tc.linalg.qr(put(a), pivoting=True)
    assert result.P.tolist() == p.tolist()
    assert_close(abs(result.R), abs(r))
    assert_close(result.Q @ result.R, a[:, p])
    alone, order = tc.linalg.qr(put(a), "r", pivoting=True)
    assert_close(alone, result.R.numpy())
    assert order.tolist() == p.tolist()


def test_qr_factors_multiply_as_lapack_does(put, random, dtype, assert_close):
    a, c = random((8, 3), dtype), random((8, 2), dtype)
    q, r = scipy.linalg.qr(a)
    factors = tc.linalg.qr_factor(put(a))
    assert factors.P is None
    assert_close(factors.R, r[:3])
    assert_close(factors.Q("complete"), q)
    assert_close(factors.apply(c, adjoint=True), q.conj().T @ c)
    assert_close(factors.apply(c.T, side="right"), c.T @ q)


def test_tall_qr_differs_only_in_signs(put, random, dtype, assert_close):
    a = random((2, 100, 4), dtype)
    q, r = tc.linalg.tall_qr(put(a), leaf_rows=12)
    assert_close(q @ r, a)
    assert_close(abs(tc.linalg.tall_qr(put(a), "r", leaf_rows=12)), abs(np.linalg.qr(a, "r")))


@pytest.mark.filterwarnings("ignore:scipy.linalg.ldl")
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("hermitian", [True, False])
def test_ldl_has_scipys_results(put, random, dtype, assert_close, lower, hermitian):
    a, b = random((12, 12), dtype), random(12, dtype)
    a += a.conj().T if hermitian else a.T
    lu, d, perm = scipy.linalg.ldl(a, lower, hermitian)
    result = tc.linalg.ldl(put(np.tril(a) if lower else np.triu(a)), lower, hermitian)
    assert result.perm.tolist() == perm.tolist()
    assert_close(result.lu, lu)
    assert_close(result.d, d)
    factors = tc.linalg.ldl_factor(put(a), hermitian=hermitian)
    assert factors.info.tolist() == 0
    assert_close(a @ factors.solve(b).numpy(), b)
    unit, p = factors.L.numpy(), factors.P.numpy()
    assert_close(unit @ factors.D().numpy() @ (unit.conj().T if hermitian else unit.T), a[p][:, p])


def test_tridiagonal_solve_has_scipys_results(put, random, dtype, assert_close):
    bands, b = random((3, 20), dtype), random((20, 3), dtype)
    x = tc.linalg.solve_tridiagonal(bands[2, :-1], put(bands[1]), bands[0, 1:], b)
    assert_close(x, scipy.linalg.solve_banded((1, 1), bands, b))


def test_refinement_is_on_request(put, random, assert_close):
    a, b = random((3, 40, 40)), random((3, 40, 2))
    x, iterations, converged = tc.linalg.solve_refined(put(a), b)
    assert converged
    assert 1 <= iterations <= 4
    assert_close(x, np.linalg.solve(a, b))
    assert tc.linalg.solve(put(a), b, refine=True).tolist() == x.tolist()
    assert not tc.linalg.solve_refined(put(scipy.linalg.hilbert(10)), np.ones(10)).converged


def test_bad_arguments_are_named(put):
    a = put(np.ones((3, 2)))
    for call, text in [
        (lambda: tc.linalg.qr(a, "raw", pivoting=True), "mode must be"),
        (lambda: tc.linalg.qr_factor(a).apply(a, side="up"), "side must be"),
        (lambda: tc.linalg.qr_factor(a).apply(a, side="right"), "Q of order 3"),
        (lambda: tc.linalg.tall_qr(a, leaf_rows=-4), "twice"),
        (lambda: tc.linalg.ldl(a, lower=False), "square"),
        (lambda: tc.linalg.solve_tridiagonal(1.0, 1.0, 1.0, a), "the diagonals are"),
        (lambda: tc.linalg.solve_tridiagonal([1.0], a, [1.0], a), "right-hand sides"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()
