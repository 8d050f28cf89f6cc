import numpy as np
import pytest
import scipy.linalg

import tercet as tc


def positive_definite(a):
    return a @ a.mT.conj() + a.shape[-1] * np.eye(a.shape[-1], dtype=a.dtype)


def test_lu_factor_unpacks_as_scipys(put, random, dtype, assert_close):
    a, b = random((9, 9), dtype), random((9, 2), dtype)
    factors = tc.linalg.lu_factor(put(a))
    lu, pivots = factors
    assert_close(scipy.linalg.lu_solve((lu.numpy(), pivots.numpy()), b), np.linalg.solve(a, b))
    assert_close(factors.solve(b), np.linalg.solve(a, b))
    assert_close(tc.tril(lu, k=-1) @ tc.triu(lu) + tc.triu(lu), factors.permute(a).numpy())
    assert int(factors.swaps) == np.count_nonzero(factors[1].numpy() != np.arange(9))
    assert not factors.singular


def test_a_singular_matrix_is_factored_but_not_solved(put):
    a = put([[1.0, 2.0], [2.0, 4.0]])
    factors = tc.linalg.lu_factor(a)
    assert factors.singular
    assert int(factors.info) == 2
    with pytest.raises(tc.LinAlgError):
        factors.solve([1.0, 1.0])
    with pytest.raises(tc.LinAlgError):
        tc.linalg.lu_factor(a, check=True)


def test_solve_takes_numpy_on_either_side(put, device, random, dtype, assert_close):
    a, b = positive_definite(random((3, 6, 6), dtype)), random((3, 6, 2), dtype)
    for x in (tc.linalg.solve(put(a), b), tc.linalg.solve(a, put(b))):
        assert x.device == device
        assert_close(x, np.linalg.solve(a, b))


@pytest.mark.parametrize("trans", [0, 1, 2, "N", "T", "C"])
def test_solve_triangular_matches_scipy(put, random, assert_close, trans):
    a, b = positive_definite(random((4, 4), complex)), random(4, complex)
    for flags in [(False, False), (True, False), (True, True)]:
        want = scipy.linalg.solve_triangular(a, b, trans, *flags)
        assert_close(tc.linalg.solve_triangular(put(a), b, trans, *flags), want)


@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_reads_one_triangle(put, random, dtype, assert_close, upper):
    a = positive_definite(random((2, 7, 7), dtype))
    half = put(np.triu(a) if upper else np.tril(a))
    assert_close(tc.linalg.cholesky(half, upper=upper), np.linalg.cholesky(a, upper=upper))
    assert_close(tc.linalg.cholesky_ex(half, upper=upper).L, np.linalg.cholesky(a, upper=upper))


def test_an_indefinite_matrix_is_named_with_its_pivot(put):
    batch = put([np.eye(2), [[4, 6], [6, 5]]])
    with pytest.raises(np.linalg.LinAlgError) as caught:
        tc.linalg.cholesky(batch)
    assert (caught.value.batch_index, caught.value.info) == (1, 2)
    assert tc.linalg.cholesky_ex(batch).info.tolist() == [0, 2]


@pytest.mark.parametrize("shape", [(7, 4), (4, 7), (2, 5, 5)])
def test_qr_gives_numpys_results(put, random, dtype, assert_close, shape):
    a = random(shape, dtype)
    for mode in ("reduced", "complete"):
        result = tc.linalg.qr(put(a), mode)
        assert result.Q.shape == np.linalg.qr(a, mode).Q.shape
        assert_close(result.Q @ result.R, a)
    assert_close(abs(tc.linalg.qr(put(a), mode="r")), np.abs(np.linalg.qr(a, mode="r")))


@pytest.mark.parametrize("triangle", ["L", "U"])
def test_eigh_reads_one_triangle(put, random, dtype, assert_close, triangle):
    a = positive_definite(random((2, 6, 6), dtype))
    w, v = tc.linalg.eigh(put(np.tril(a) if triangle == "L" else np.triu(a)), triangle)
    assert_close(w, np.linalg.eigvalsh(a))
    assert_close((v * w[..., None, :]) @ v.mT.conj(), a)


def test_eigh_sorts_by_magnitude(put):
    result = tc.linalg.eigh(put(np.diag([1.0, -3.0, 2.0])), method="jacobi", order="magnitude")
    assert result.eigenvalues.tolist() == [-3, 2, 1]


def test_eigh_reports_failures(put, random):
    batch = put([np.eye(2), np.full((2, 2), np.nan)])
    assert tc.linalg.eigh_ex(batch).info.tolist() == [0, -1]
    with pytest.raises(tc.LinAlgError):
        tc.linalg.eigh(put(random((9, 9))), method="jacobi", max_sweeps=1)


def test_norms_and_diagonals_match_numpy(put, random, dtype, assert_close):
    a = random((4, 5), dtype)
    for order in (None, "fro", 1, -1, np.inf):
        assert_close(tc.linalg.norm(put(a), order), np.asarray(np.linalg.norm(a, order)))
    for order in (1, 2, np.inf):
        want = np.linalg.vector_norm(a, axis=1, keepdims=True, ord=order)
        assert_close(tc.linalg.vector_norm(put(a), axis=1, keepdims=True, ord=order), want)
    assert_close(tc.linalg.matrix_norm(put(a[None])), np.linalg.matrix_norm(a[None]))
    assert_close(tc.linalg.diagonal(put(a), offset=-1), np.linalg.diagonal(a, offset=-1))
