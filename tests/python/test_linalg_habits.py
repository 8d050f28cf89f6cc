"""The names and arguments of `tc.linalg` that SciPy's users expect."""

import os

import numpy as np
import pytest
import scipy.linalg

import tercet as tc

SMALL = "TERCET_TEST_SMALL" in os.environ


def definite(random, n, dtype):
    x = random((n, n), dtype)
    return x @ x.conj().T + n * np.eye(n, dtype=dtype)


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (4, 4)])
def test_lu_has_scipys_forms(put, random, dtype, assert_close, shape):
    a = random(shape, dtype)
    for options in {}, {"permute_l": True}:
        pairs = zip(tc.linalg.lu(put(a), **options), scipy.linalg.lu(a, **options), strict=True)
        for got, want in pairs:
            assert_close(got, want)
    rows = tc.linalg.lu(put(a), p_indices=True).P.numpy()
    np.testing.assert_array_equal(rows, scipy.linalg.lu(a, p_indices=True)[0])


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_lu_solve_takes_our_factors_or_scipys(put, random, dtype, assert_close, trans):
    a, b = random((5, 5), dtype), random((5, 2), dtype)
    theirs = scipy.linalg.lu_factor(a)
    want = scipy.linalg.lu_solve(theirs, b, trans)
    assert_close(tc.linalg.lu_solve(tc.linalg.lu_factor(put(a)), b, trans), want)
    assert_close(tc.linalg.lu_solve(theirs, put(b[:, 0]), trans), want[:, 0])
    with pytest.raises(tc.ArgumentError, match="row numbers"):
        tc.linalg.lu_solve((theirs[0], theirs[1] + 5), put(b), trans)
    singular = tc.linalg.lu_factor(put(np.arange(1, 10).reshape(3, 3) / 7, dtype))
    with pytest.raises(tc.LinAlgError, match="singular"):
        tc.linalg.lu_solve(singular, np.eye(3, dtype=dtype)[0], trans)


@pytest.mark.parametrize("lower", [False, True])
def test_one_triangle_is_read(put, random, dtype, assert_close, lower):
    a, b = definite(random, 4, dtype), random(4, dtype)
    half = put(np.tril(a) if lower else np.triu(a))
    assert_close(tc.linalg.cho_solve(tc.linalg.cho_factor(half, lower), b), np.linalg.solve(a, b))
    assert_close(tc.linalg.cholesky(half, lower=lower), scipy.linalg.cholesky(a, lower))
    assert_close(tc.linalg.eigh(half, lower=lower, eigvals_only=True), np.linalg.eigvalsh(a))
    assert_close(tc.linalg.pinvh(half, lower=lower), np.linalg.inv(a))
    assert_close(tc.linalg.inv(half, assume_a="pos", lower=lower), np.linalg.inv(a))


@pytest.mark.parametrize("transposed", [False, True])
def test_solve_reads_only_what_is_assumed(put, random, dtype, assert_close, transposed):
    a, b = definite(random, 4, dtype), random((4, 2), dtype)
    given = a + np.triu(random((4, 4), dtype), 1)
    for assumed, matrix in {
        "gen": given,
        "sym": np.tril(a) + np.tril(a, -1).T,
        "her": a,
        "pos": a,
        "diagonal": np.diag(a.diagonal()),
        "tridiagonal": np.tril(np.triu(given, -1), 1),
        "upper triangular": np.triu(given),
        "lower triangular": np.tril(a),
    }.items():
        got = tc.linalg.solve(put(given), b, lower=True, assume_a=assumed, transposed=transposed)
        assert_close(got, np.linalg.solve(matrix.T if transposed else matrix, b))
    band = np.tril(np.triu(random((24, 24), dtype), -1), 2) + 4 * np.eye(24, dtype=dtype)
    got = tc.linalg.solve(put(band), band[0], assume_a="banded", transposed=transposed)
    assert_close(got, np.linalg.solve(band.T if transposed else band, band[0]))


@pytest.mark.parametrize("widths", [(0, 0), (2, 1), (0, 3), (13, 20), (40, 1)])
def test_solve_banded_pivots(put, random, dtype, widths):
    n, (lower, upper) = 30, widths
    a = np.tril(np.triu(random((2, n, n), dtype), -lower), upper) + np.eye(n, dtype=dtype)
    if lower < 3:
        a += 2 * np.eye(n, dtype=dtype)
    bands = np.full((2, lower + upper + 1, n), 7, dtype)
    rows, columns = np.nonzero(a[0])
    bands[:, upper + rows - columns, columns] = a[:, rows, columns]
    b = random((n, 3), dtype)
    x = tc.linalg.solve_banded(widths, put(bands), b, check=False).numpy()
    assert abs(a @ x - b).max() <= 30 * n * np.finfo(dtype).eps * abs(x).max()


def test_solve_banded_refuses_bad_input(put):
    bands = put([[0, 1, 1], [1, 1, 0], [1, 0, 0]], "float32")
    with pytest.raises(tc.LinAlgError, match="singular"):
        tc.linalg.solve_banded((1, 1), bands, np.ones(3, "float32"))
    with pytest.raises(tc.ArgumentError, match="do not go with bands"):
        tc.linalg.solve_banded((2, 1), bands, np.ones(3, "float32"))
    with pytest.raises(ValueError, match="not finite"):
        tc.linalg.solve_banded((1, 1), bands, np.float32([1, np.nan, 1]))
    assert tc.linalg.solve_banded((1, 1), bands[:, :0], np.ones((0, 2), "float32")).shape == (0, 2)


def test_a_status_names_each_failure_and_spares_the_rest(put, dtype, assert_close):
    good = np.diag([1e-20, 2, 4]).astype(dtype)
    rounded = np.arange(1, 10).reshape(3, 3) / 7
    a = put(np.stack([good, np.diag([1, 0, 1]), np.diag([np.nan, 1, 1]), rounded]), dtype)
    for x, info in tc.linalg.inv_ex(a), tc.linalg.solve_ex(a, np.eye(3, dtype=dtype)):
        assert info.numpy().tolist() in ([0, 2, -1, 4], [0, 2, -1, 3])
        assert_close(x[0], np.linalg.inv(good))
        assert np.isnan(x.numpy()[1:]).all()
    assert tc.linalg.solve_ex(a[0], np.ones(3, dtype)).info.shape == ()


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_eigh_solves_three_problems_for_an_interval(put, random, dtype, assert_close, kind):
    a, b = definite(random, 5, dtype), definite(random, 5, dtype)
    want, vectors = scipy.linalg.eigh(a, b, type=kind)
    interval = (want[:-1] + want[1:])[[0, 3]] / 2
    w, v = tc.linalg.eigh(put(a), b, type=kind, subset_by_value=interval)
    assert_close(w, want[1:4])
    assert_close(abs(v.numpy()), abs(vectors[:, 1:4]))
    assert tc.linalg.eigvalsh(put(a), b, type=kind, subset_by_value=(-np.inf, 0)).shape == (0,)


def test_a_batch_must_agree_on_a_size(put):
    a = put(np.stack([np.eye(2), np.diag([0, 1])]), "float32")
    for call in tc.linalg.orth, lambda a: tc.linalg.eigh(a, subset_by_value=(0.5, 2)):
        with pytest.raises(tc.ArgumentError, match="keep from 1 to 2 values"):
            call(a)


@pytest.mark.parametrize("n", [1, 2, 7] if SMALL else [1, 2, 3, 210])
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_eigh_tridiagonal_takes_clusters(put, random, real, n):
    glued = np.where(np.arange(1, n) % 21 == 0, 1e-14, 1)
    for d, e in [
        (random(n), random(n - 1)),
        (abs(np.arange(n) % 21 - 10), glued),  # Wilkinson's
        (np.ones(n), np.zeros(n - 1)),
        (np.zeros(n), np.zeros(n - 1)),
        (np.full(n, 2e-30), np.full(n - 1, -1e-30)),
    ]:
        d, e = d.astype(real), e.astype(real)
        a = (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)).astype(float)
        values, tolerance = np.linalg.eigvalsh(a), 30 * n * np.finfo(real).eps
        for first in 0, max(n - 12, n // 2):
            found = tc.linalg.eigh_tridiagonal(put(d), e, select="i", select_range=(first, n - 1))
            w, v = (x.numpy().astype(float) for x in found)
            assert abs(w - values[first:]).max() <= tolerance * abs(a).max()
            assert abs(a @ v - v * w).max() <= tolerance * abs(a).max()
            assert abs(v.T @ v - np.eye(n - first)).max() <= tolerance


def test_eigh_tridiagonal_selects_a_half_open_interval(put):
    d, e = put(np.arange(40), "float32"), np.zeros(39, "float32")
    assert tc.linalg.eigvalsh_tridiagonal(d, e, "v", (3, 5)).numpy().tolist() == [4, 5]
    with pytest.raises(tc.ArgumentError, match="positions"):
        tc.linalg.eigh_tridiagonal(d, e, select="i", select_range=(3, 40))
    with pytest.raises(tc.ArgumentError, match="complex"):
        tc.linalg.eigh_tridiagonal(d * 1j, e)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3)])
def test_bases_span_the_range_and_the_null_space(put, random, dtype, assert_close, shape):
    a = random((shape[0], 2), dtype) @ random((2, shape[1]), dtype)
    for name in "orth", "null_space":
        got, want = (
            getattr(tc.linalg, name)(put(a), 1e-5).numpy(),
            getattr(scipy.linalg, name)(a, 1e-5),
        )
        assert got.shape == want.shape
        assert_close(got @ got.conj().T, want @ want.conj().T)
    assert tc.linalg.null_space(put(a[:0])).shape == (shape[1], shape[1])


def test_pseudoinverses_take_both_tolerances(put, assert_close):
    a = put(np.diag([4, -2, 1e-3]), "float32")
    for function in tc.linalg.pinv, tc.linalg.pinvh:
        for options in {"atol": 0.01}, {"rtol": 0.01}:
            inverse, rank = function(a, return_rank=True, **options)
            assert_close(inverse, np.diag(np.float32([0.25, -0.5, 0])))
            assert int(rank) == 2


def test_procrustes_and_multi_dot_agree_with_their_models(put, random, dtype, assert_close):
    a, b = random((2, 6, 3), dtype)
    found = tc.linalg.orthogonal_procrustes(put(a), b)
    for got, want in zip(found, scipy.linalg.orthogonal_procrustes(a, b), strict=True):
        assert_close(got, np.asarray(want))
    chain = [random(shape, dtype) for shape in (4, (4, 9), (9, 2), (2, 7), 7)]
    for part in chain, chain[1:], chain[1:-1]:
        assert_close(
            tc.linalg.multi_dot(list(map(put, part))), np.asarray(np.linalg.multi_dot(part))
        )
    with pytest.raises(tc.ArgumentError, match="cannot multiply array 0"):
        tc.linalg.multi_dot([put(a), put(b)])


@pytest.mark.parametrize("name", ["det", "qr", "lu_factor", "norm", "lu", "inv", "cholesky"])
def test_check_finite_refuses_nan(put, name):
    with pytest.raises(ValueError, match=f"{name}: the matrix is not finite"):
        getattr(tc.linalg, name)(put([[1, np.nan], [0, 1]], "float32"), check_finite=True)


def test_a_power_may_pass_64_bits(put):
    cycle = np.roll(np.eye(7, dtype="float32"), 1, axis=0)
    for n in 2**130 + 5, -(2**64):
        want = np.linalg.matrix_power(cycle, n % 7)
        np.testing.assert_array_equal(tc.linalg.matrix_power(put(cycle), n).numpy(), want)


def test_a_matrix_that_is_not_square_raises_numpys_error_too(put):
    with pytest.raises(np.linalg.LinAlgError, match="needs square") as caught:
        tc.linalg.inv(put(np.ones((2, 3), "float32")))
    assert isinstance(caught.value, tc.ArgumentError)


def test_operands_are_never_overwritten(put):
    a, b = put([[2, 1], [1, 2]], "float32"), put([1, 0], "float32")
    tc.linalg.solve(a, b, overwrite_a=True, overwrite_b=True)
    assert (a.numpy().tolist(), b.numpy().tolist()) == ([[2, 1], [1, 2]], [1, 0])


def test_derivatives_of_the_options(put, random, check_derivatives):
    a, b = (put(definite(random, 3, "float64")) for _ in range(2))
    check_derivatives(lambda a, b: tc.linalg.eigvalsh(a, b, type=2), a, b)
    check_derivatives(tc.linalg.pinvh, put(2 * np.eye(3)), order=1)
