import numpy as np
import pytest
import scipy.io
import scipy.linalg

import tercet as tc

TRIDIAGONAL = (
    "Julien_30", "T_bug414", "T_bug999_stemr", "T_plat1919", "T_bcsstkm10_2", "T_Godunov_1e-7",
    "T_W21_g_1e+12", "T_W21_g_1e-14",
)  # fmt: skip


def loss(q):
    return np.linalg.norm(q.conj().T @ q - np.eye(q.shape[1]))


@pytest.mark.parametrize("shape", [(5, 5), (2, 6, 3), (3, 6), (40, 45), (0, 3), (3, 0)])
@pytest.mark.parametrize("full", [True, False])
def test_svd_has_numpys_results(put, random, dtype, assert_close, shape, full):
    a = random(shape, dtype)
    result, want = tc.linalg.svd(put(a), full), np.linalg.svd(a, full)
    assert [part.shape for part in result] == [part.shape for part in want]
    assert_close(result.S, want.S)
    k = want.S.shape[-1]
    assert_close((result.U[..., :k] * result.S[..., None, :]) @ result.Vh[..., :k, :], a)
    assert_close(tc.linalg.svd(put(a), compute_uv=False), want.S)
    assert_close(tc.linalg.svdvals(put(a)), want.S)


def test_svd_reports_failures(put):
    batch = put(np.stack([np.eye(3), np.full((3, 3), np.nan)]))
    assert tc.linalg.svd_ex(batch).info.tolist() == [0, -1]
    with pytest.raises(np.linalg.LinAlgError, match="svd: matrix 1 is not finite"):
        tc.linalg.svd(batch)
    assert np.isnan(tc.linalg.matrix_norm(batch, ord=2).numpy()).tolist() == [False, True]


@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (0, 3), (3, 0)])
@pytest.mark.parametrize("columns", [(), (2,)])
def test_lstsq_and_pinv_have_numpys_results(put, random, dtype, assert_close, shape, columns):
    a, b = random(shape, dtype), random((shape[0], *columns), dtype)
    result, (x, residuals, rank, s) = tc.linalg.lstsq(put(a), b), np.linalg.lstsq(a, b)
    assert_close(result.x, x)
    assert_close(result.residuals, residuals)
    assert_close(result.s, s)
    assert result.rank.tolist() == rank
    assert_close(tc.linalg.pinv(put(a)), np.linalg.pinv(a))


def test_lstsq_broadcasts_batches(put, random, assert_close):
    a, b = random((2, 1, 6, 3)), random((4, 6, 2))
    result = tc.linalg.lstsq(put(a), put(b))
    assert_close(result.x, np.linalg.pinv(a) @ b)
    assert_close(result.residuals, ((a @ result.x.numpy() - b) ** 2).sum(-2))


def test_tolerances_cut_the_spectrum(put, assert_close):
    a = np.diag([4.0, 2.0, 0.1])
    cut = np.diag([0.25, 0.5, 0])
    assert_close(tc.linalg.pinv(put(a), 0.1), cut)
    assert_close(tc.linalg.pinv(put(a), rtol=0.1), cut)
    assert_close(tc.linalg.lstsq(put(a), np.eye(3), rcond=0.1).x, cut)
    ranks = [tc.linalg.matrix_rank(put(a), **how) for how in ({}, {"tol": 0.6}, {"rtol": 0.6})]
    assert [rank.tolist() for rank in ranks] == [3, 2, 1]
    assert [tc.linalg.matrix_rank(put(v)).tolist() for v in ([0.0, 0.0], [0.0, 3.0])] == [0, 1]
    with pytest.raises(tc.ArgumentError, match="both"):
        tc.linalg.matrix_rank(put(a), 1, rtol=1)


def test_each_matrix_may_have_its_own_tolerance(put, assert_close):
    a = np.stack([np.diag([4.0, 2.0, 0.1])] * 2)
    each = np.array([0.01, 0.6])
    for given in (each, each.tolist(), put(each)):
        assert_close(tc.linalg.pinv(put(a), rtol=given), np.linalg.pinv(a, each))
        assert tc.linalg.matrix_rank(put(a), rtol=given).tolist() == [3, 1]
        assert tc.linalg.matrix_rank(put(a), tol=given).tolist() == [3, 2]
    assert tc.linalg.matrix_rank(put(a), rtol=np.float32(0.6)).tolist() == [1, 1]
    with pytest.raises(tc.ArgumentError, match="rtol must be a number"):
        tc.linalg.pinv(put(a), rtol="small")


@pytest.mark.parametrize("p", [None, 2, -2, 1, -1, np.inf, -np.inf, "fro", "nuc"])
def test_cond_has_numpys_orders(put, random, dtype, assert_close, p):
    a = random((3, 4, 4), dtype) + 4 * np.eye(4, dtype=dtype)
    assert_close(tc.linalg.cond(put(a), p), np.linalg.cond(a, p))


@pytest.mark.parametrize("ord", [2, -2, "nuc"])
def test_norms_from_singular_values(put, random, dtype, assert_close, ord):
    a = random((3, 4, 5), dtype)
    assert_close(tc.linalg.matrix_norm(put(a), ord=ord), np.linalg.matrix_norm(a, ord=ord))
    assert_close(tc.linalg.norm(put(a), ord, (2, 0), True), np.linalg.norm(a, ord, (2, 0), True))


@pytest.mark.parametrize("side", ["right", "left"])
def test_polar_has_scipys_results(put, random, dtype, assert_close, side):
    a = random((4, 9), dtype)
    for got, want in zip(tc.linalg.polar(put(a), side), scipy.linalg.polar(a, side), strict=True):
        assert_close(got, want)


def test_randomized_svd_finds_the_leading_values(put, random):
    u, _, vh = np.linalg.svd(random((2, 120, 80)), full_matrices=False)
    s = 0.8 ** np.arange(80)
    result = tc.linalg.randomized_svd(put((u * s) @ vh), 5, seed=3)
    np.testing.assert_allclose(result.S.numpy(), [s[:5], s[:5]], rtol=1e-10)
    assert (result.U.shape, result.Vh.shape) == ((2, 120, 5), (2, 5, 80))


@pytest.mark.parametrize("n", [6, 40])
def test_generalized_subset_matches_scipy(put, random, dtype, assert_close, n):
    a, b = random((n, n), dtype), random((n, n), dtype) + 3 * n * np.eye(n, dtype=dtype)
    np.fill_diagonal(b, b.diagonal().real)
    want = scipy.linalg.eigvalsh(a, b, lower=False, subset_by_index=(1, 3))
    w, v = tc.linalg.eigh(put(a), "U", b=b, subset_by_index=(1, 3))
    assert_close(w, want)
    assert v.shape == (n, 3)
    assert_close(tc.linalg.eigvalsh(a, "U", b=put(b), subset_by_index=[1, 3]), want)


def test_bad_arguments_are_named(put):
    a = put(np.ones((3, 2)))
    for call, text in [
        (lambda: tc.linalg.cond(a, 3), "p must be"),
        (lambda: tc.linalg.cond(a, 1), "square"),
        (lambda: tc.linalg.polar(a, "up"), "side"),
        (lambda: tc.linalg.lstsq(a, np.ones(2)), "right-hand sides"),
        (lambda: tc.linalg.eigh(a[:2], subset_by_index=1), "a pair"),
        (lambda: tc.linalg.randomized_svd(a, 1, iterations=-1), "negative"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()


def test_lstsq_solves_a_surveying_problem(put, matrices):
    a = scipy.io.mmread(matrices / "illc1850.mtx.gz").toarray()
    b = scipy.io.mmread(matrices / "rhs" / "illc1850_rhs1.mtx.gz")
    result, (x, residuals, rank, _) = tc.linalg.lstsq(put(a), b), np.linalg.lstsq(a, b)
    assert result.rank.tolist() == rank
    assert np.linalg.norm(result.x.numpy() - x) < 1e-11 * np.linalg.norm(x)
    np.testing.assert_allclose(result.residuals.numpy(), residuals, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "precision"),
    [(name, "float64") for name in TRIDIAGONAL] + [(name, "float32") for name in TRIDIAGONAL[:4]],
)
def test_hard_tridiagonal_spectra(put, random, matrices, name, precision):
    folder = matrices.parent / "tridiagonal"
    _, d, e = np.loadtxt(folder / f"{name}.dat", skiprows=1).T
    want = np.loadtxt(folder / f"{name}.eig", skiprows=1)
    a = np.diag(d) + np.diag(e[:-1], 1) + np.diag(e[:-1], -1)
    w, v = (x.numpy().astype("float64") for x in tc.linalg.eigh(put(a, precision)))
    eps, size = np.finfo(precision).eps, np.abs(want).max()
    assert np.abs(w - want).max() < (30 * eps + 1e-14) * size
    # Random probes estimate the Frobenius norms without another cubic product.
    probes = random((len(d), 16)) / 4
    assert np.linalg.norm(v.T @ (v @ probes) - probes) < 30 * len(d) * eps
    residual = a @ (v @ probes) - v @ (w[:, None] * probes)
    assert np.linalg.norm(residual) < 30 * len(d) * eps * size


@pytest.mark.parametrize("name", TRIDIAGONAL)
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_same_entries_as_bidiagonal_matrices(put, matrices, name, precision):
    path = matrices.parent / "tridiagonal" / f"{name}.dat"
    _, d, e = np.loadtxt(path, skiprows=1, max_rows=300).T
    a = np.diag(d) + np.diag(e[:-1], 1)
    u, s, vh = (x.numpy().astype("float64") for x in tc.linalg.svd(put(a, precision)))
    bound = 30 * len(d) * np.finfo(precision).eps
    assert max(loss(u), loss(vh), np.linalg.norm((u * s) @ vh - a) / s[0]) < bound
