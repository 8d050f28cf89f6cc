import signal
import threading

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg as spl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tercet as tc
from tercet.sparse import linalg as la

RANKS = {
    "LM": lambda w: -np.abs(w),
    "SM": np.abs,
    "LA": lambda w: -w.real,
    "SA": np.real,
    "LR": lambda w: -w.real,
    "SR": np.real,
    "LI": lambda w: -w.imag,
    "SI": np.imag,
}


def line(n):
    return sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n), format="csr")


def cube(side):
    return sp.kronsum(sp.kronsum(line(side), line(side)), line(side), format="csr")


def scattered(rows, cols, dtype="float64"):
    rng = np.random.default_rng(3)
    a = sp.random_array((rows, cols), density=0.1, dtype=dtype, rng=rng, format="csr")
    a.data -= a.data.mean()
    return a


def hermitian(n, dtype="float64"):
    return scattered(n, n, dtype) + scattered(n, n, dtype).conj().T


def mass(n):
    return sp.diags_array([1.0, 4.0, 1.0], offsets=[-1, 0, 1], shape=(n, n), format="csr") / 6


def assert_pairs(a, result, m=None, tol=None):
    """The residuals are small, and are those that the result reports."""
    w, v = (part.numpy() for part in result[:2])
    residuals = np.linalg.norm(a @ v - (v if m is None else m @ v) * w, axis=0)
    scale = spl.norm(a, 1) * np.linalg.norm(v, axis=0).max()
    rounding = np.finfo(w.dtype).eps * scale
    assert result.converged
    assert residuals.max() <= (1000 * rounding if tol is None else tol * scale)
    assert_allclose(result.residual_norms, residuals, rtol=0.01, atol=20 * rounding)
    return w, v


@pytest.fixture
def matrix(device):
    return lambda a: tc.sparse.asarray(a, device=device)


@pytest.mark.parametrize("which", ["LM", "SM", "LA", "SA"])
def test_eigsh_finds_the_wanted_end(matrix, dtype, assert_close, which):
    a = hermitian(60, dtype)
    w, v = assert_pairs(a, la.eigsh(matrix(a), 4, which=which))
    every = np.linalg.eigvalsh(a.toarray())
    want = np.sort(sorted(every, key=RANKS[which])[:4])
    assert_allclose(w, want, atol=100 * np.finfo(dtype).eps * every[-1], strict=True)
    assert_close(v.conj().T @ v, np.eye(4, dtype=dtype))


@pytest.mark.parametrize("k", [1, 4, 5])
def test_both_ends_agree_with_scipy(k):
    a = hermitian(80)
    got = la.eigsh(a, k, which="BE", return_eigenvectors=False).numpy()
    every = np.linalg.eigvalsh(a.toarray())
    assert_allclose(got, np.r_[every[: k // 2], every[-(k - k // 2) :]])


@pytest.mark.parametrize("options", [{"which": "SA"}, {"which": "SA", "tol": 1e-4}, {"sigma": 0}])
@pytest.mark.parametrize("solver", [la.eigsh, la.eigs])
def test_every_copy_of_a_repeated_eigenvalue_is_found(solver, options):
    a = cube(7)
    w, v = assert_pairs(a, solver(a, 17, **options), tol=options.get("tol"))
    assert_allclose(np.sort(w.real), np.linalg.eigvalsh(a.toarray())[:17], rtol=1e-5)
    assert np.linalg.matrix_rank(v, tol=1e-4) == 17


def test_a_start_that_lacks_the_wanted_vector_does_no_harm():
    w = la.eigsh(line(200), 1, which="LA", v0=np.ones(200), return_eigenvectors=False)
    assert_allclose(w.numpy(), 2 + 2 * np.cos(np.pi / 201))


@pytest.mark.parametrize("sigma", [0, 1e-9, -0.01])
def test_a_shift_may_be_an_eigenvalue(sigma):
    path = line(150).tolil()
    path[0, 0] = path[-1, -1] = 1
    a = sp.block_diag([path, 2 * path, 3 * path], format="csr")
    w, _ = assert_pairs(a, la.eigsh(a, 6, sigma=sigma))
    assert_allclose(w, np.linalg.eigvalsh(a.toarray())[:6], atol=1e-13)


@pytest.mark.parametrize("copies", [1, 3])
def test_a_shift_may_be_an_eigenvalue_to_rounding(dtype, random, copies):
    values = np.repeat(random(60), copies)[:60]
    q = np.linalg.qr(random((60, 60), np.result_type(dtype, float))).Q
    a = q * values @ q.conj().T
    a = sp.csr_array((a + a.conj().T) / 2, dtype=dtype)
    w, _ = assert_pairs(a, la.eigsh(a, 9, sigma=values[0]))
    distances = np.sort(np.abs(values - values[0]))[:9]
    assert_allclose(np.sort(np.abs(w - values[0])), distances, atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": 1.0},
        {"sigma": 1.0, "which": "LA"},
        {"sigma": 1.0, "mode": "buckling"},
        {"sigma": 1.0, "mode": "cayley"},
    ],
)
def test_generalized_problems_agree_with_scipy(matrix, options):
    a, m = line(70), mass(70)
    w, v = assert_pairs(a, la.eigsh(matrix(a), 4, m, **options), m)
    assert_allclose(w, np.sort(spl.eigsh(a.tocsc(), 4, m.tocsc(), **options)[0]))
    inner = a if options.get("mode") == "buckling" else m
    assert_allclose(v.T @ inner @ v, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("solver", [la.eigsh, la.eigs])
@pytest.mark.parametrize("period", [2, 30])
def test_under_a_shift_the_mass_may_be_singular(solver, period):
    a, m = line(300), sp.diags_array(1.0 * (np.arange(300) % period == 0))
    w, _ = assert_pairs(a, solver(a, 5, m, sigma=0), m)
    inverses = scipy.linalg.eigvalsh(m.toarray(), a.toarray())
    assert_allclose(np.sort(w.real), 1 / inverses[::-1][:5])


@pytest.mark.parametrize("which", ["LM", "LR", "SR", "LI"])
def test_eigs_finds_the_wanted_end(matrix, dtype, which):
    a = scattered(80, 80, dtype)
    w, v = assert_pairs(a, la.eigs(matrix(a), 5, which=which))
    every = np.linalg.eigvals(a.toarray().astype(complex))
    fold = (lambda z: z) if dtype.kind == "c" else (lambda z: z.real + 1j * np.abs(z.imag))
    assert_allclose(RANKS[which](fold(w)), np.sort(RANKS[which](fold(every)))[:5], rtol=1e-4)
    assert_allclose(np.linalg.norm(v, axis=0), 1, rtol=1e-5)
    assert w.dtype == v.dtype == np.result_type(dtype, np.complex64)


@pytest.mark.parametrize("sigma", [0.3, 0.2 + 0.4j])
def test_eigs_finds_those_nearest_to_a_shift(sigma):
    a, m = scattered(80, 80), mass(80)
    w, _ = assert_pairs(a, la.eigs(a, 4, m, sigma), m)
    every = scipy.linalg.eigvals(a.toarray(), m.toarray())
    assert_allclose(np.abs(w - sigma), np.sort(np.abs(every - sigma))[:4])


@given(st.integers(1, 40), st.floats(0, 1), st.floats(0, 0.3), st.integers(0, 2**31))
def test_small_and_degenerate_matrices_agree_with_dense_algebra(n, share, density, seed):
    rng = np.random.default_rng(seed)
    dense = rng.integers(-2, 3, (n, n)) * (rng.random((n, n)) < density**2)
    a, k = sp.csr_array(dense), max(1, round(share * n))
    w, v = (part.numpy() for part in la.eigsh(a + a.T, k, which="LA"))
    assert_allclose(w, np.linalg.eigvalsh(dense + dense.T)[-k:], atol=1e-11)
    assert_allclose(v.T @ v, np.eye(k), atol=1e-12)
    s = la.svds(a, k, return_singular_vectors=False).numpy()
    assert_allclose(s[::-1], np.linalg.svdvals(dense)[:k], atol=1e-11)
    w = la.eigs(a - a.T, k, return_eigenvectors=False).numpy()
    assert_allclose(np.abs(w), np.linalg.svdvals(dense - dense.T)[:k], atol=1e-11)


@pytest.mark.parametrize("shape", [(70, 40), (40, 70)])
@pytest.mark.parametrize("which", ["LM", "SM"])
def test_svds_gives_ascending_triplets(matrix, dtype, shape, which):
    a = scattered(*shape, dtype) + sp.eye_array(*shape, dtype=dtype)
    u, s, vh = (part.numpy() for part in la.svds(matrix(a), 4, which=which))
    every = np.linalg.svdvals(a.toarray())[::-1]
    near = {"atol": 3000 * np.finfo(dtype).eps}
    assert_allclose(s, every[-4:] if which == "LM" else every[:4], strict=True, **near)
    assert_allclose(a @ vh.conj().T, u * s, **near)
    assert_allclose(u.conj().T @ a, s[:, None] * vh, **near)


@pytest.mark.parametrize("seed", [7, 145])
def test_svds_does_not_lose_small_values_to_squaring(seed):
    random = np.random.default_rng(seed).standard_normal
    values = 10.0 ** -np.r_[0, 3, 6, 9, np.linspace(10, 11, 76)]
    a = np.linalg.qr(random((120, 80))).Q * values @ np.linalg.qr(random((80, 80))).Q
    u, s, vh = la.svds(a, 5, return_singular_vectors="u")
    assert_allclose(s.numpy()[::-1], values[:5], rtol=0, atol=1e-13)
    assert (u.shape, vh) == ((120, 5), None)


@pytest.mark.parametrize("largest", [True, False])
def test_lobpcg_finds_either_end(matrix, dtype, random, largest):
    a, b = hermitian(60, dtype), mass(60).astype(dtype)
    result = la.lobpcg(matrix(a), random((60, 3), dtype), b, maxiter=300, largest=largest)
    root = np.sqrt(np.finfo(dtype).eps)
    w, v = assert_pairs(a, result, b, tol=root)
    every = scipy.linalg.eigvalsh(a.toarray(), b.toarray())
    assert_allclose(w, (every[::-1] if largest else every)[:3], rtol=root)
    assert_allclose(v.conj().T @ b @ v, np.eye(3), atol=100 * root**2)


def test_lobpcg_takes_a_preconditioner_constraints_and_functions(random):
    a = line(200)
    every, vectors = np.linalg.eigh(a.toarray())
    result = la.lobpcg(
        lambda x: tc.sparse.asarray(a) @ x,
        random((200, 3)),
        M=la.splu(a).solve,
        Y=vectors[:, :2],
        tol=1e-13,
        maxiter=40,
        largest=False,
        retLambdaHistory=True,
        retResidualNormsHistory=True,
    )
    assert_allclose(assert_pairs(a, result)[0], every[2:5])
    assert len(result[2]) == len(result[3]) == result.iterations + 1


def test_lobpcg_warns_and_gives_its_best(random):
    with pytest.warns(tc.TercetWarning, match="not converged after 3 steps"):
        result = la.lobpcg(line(200), random((200, 2)), maxiter=3)
    assert not result.converged
    assert 3 < result[0].numpy()[0] < 4


def test_operators_of_scipy_s_serve_with_their_inverses():
    a = line(100).tocsc()
    inverse = spl.LinearOperator(a.shape, spl.splu(a).solve, dtype=float)
    assert_pairs(a, la.eigsh(spl.aslinearoperator(a), 3, sigma=0, OPinv=inverse))
    with pytest.raises(tc.ArgumentError, match="OPinv"):
        la.eigsh(spl.aslinearoperator(a), 3, sigma=0)


def test_too_few_restarts_give_the_pairs_that_converged():
    a = sp.block_diag([line(500), [[50.0]], [[90.0]]], format="csr")
    with pytest.raises(la.ArpackNoConvergence, match="2 of 5 converged in 2 restarts") as caught:
        la.eigsh(a, 5, maxiter=2)
    assert_allclose(caught.value.eigenvalues.numpy(), [50, 90])
    assert (caught.value.eigenvectors.shape, caught.value.info) == ((502, 2), 3)


def test_a_wrong_inverse_is_not_taken_for_convergence():
    a = line(100)
    wrong = np.linalg.inv(a.toarray() + 1e-6 * np.diag(np.arange(100)))
    with pytest.raises(la.ArpackNoConvergence, match="stagnates"):
        la.eigsh(a, 3, sigma=0, OPinv=wrong)


def test_bad_arguments_are_named():
    a = line(30)
    for call, text in [
        (lambda: la.eigsh(a[:5]), "square"),
        (lambda: la.eigsh(a, 31), "k must"),
        (lambda: la.eigsh(a, which="LI"), "which must"),
        (lambda: la.eigs(a, which="XX"), "which must"),
        (lambda: la.eigsh(a, ncv=6), "ncv"),
        (lambda: la.eigsh(a, v0=np.zeros(30)), "v0"),
        (lambda: la.eigsh(a, sigma=1j), "real"),
        (lambda: la.eigsh(a, M=line(5)), "M is"),
        (lambda: la.eigsh(a, OPinv=a), "needs sigma"),
        (lambda: la.eigsh(sp.tril(a)), "not symmetric"),
        (lambda: la.svds(a, which="LA"), "LM or SM"),
        (lambda: la.lobpcg(a, np.ones((30, 2))), "independent"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()
    with pytest.raises(tc.LinAlgError, match="positive definite"):
        la.eigsh(a, M=-mass(30))
    with pytest.raises(tc.LinAlgError, match="positive definite"):
        la.lobpcg(a, np.eye(30, 2), -mass(30))


@pytest.mark.parametrize(
    "solve",
    [
        lambda a: la.eigsh(a, which="SM"),
        lambda a: la.eigs(a, which="SM"),
        lambda a: la.svds(a, which="SM"),
        lambda a: la.lobpcg(a, np.eye(50_000, 2), tol=0, maxiter=10**6),
    ],
)
def test_ctrl_c_stops_an_iteration(solve):
    a = tc.sparse.asarray(line(50_000))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        solve(a)


@pytest.mark.parametrize(
    ("name", "options"), [("bcsstk13", {"sigma": 0}), ("cora", {}), ("mhd1280b", {})]
)
def test_real_spectra_agree_with_scipy(matrices, name, options):
    a = sp.csc_array(scipy.io.mmread(matrices / f"{name}.mtx.gz"))
    w, _ = assert_pairs(a, la.eigsh(a, **options))
    assert_allclose(w, np.sort(spl.eigsh(a, **options)[0]), rtol=1e-8)


@pytest.mark.parametrize("make", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_or_a_generator_decides_the_start(make):
    first, again, other = (la.eigsh(line(60), 1, rng=make(seed))[1].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("part", ["r", "i"])
def test_a_part_of_the_shifted_inverse_finds_conjugates_together(put, random, part):
    a, mass, sigma = random((24, 24)), np.diag(1 + abs(random(24))), 0.3 + 1j
    every = np.linalg.eigvals(np.linalg.solve(mass, a))
    above, below = 1 / (every - sigma), 1 / (every - np.conj(sigma))
    wanted = every[np.argsort(-abs(above + below if part == "r" else above - below))[:2]]
    eigs = tc.sparse.linalg.eigs
    values, vectors = (x.numpy() for x in eigs(put(a), 2, put(mass), sigma, OPpart=part))
    np.testing.assert_allclose(sorted(values, key=np.imag), sorted(wanted, key=np.imag))
    np.testing.assert_allclose(a @ vectors, mass @ vectors * values, atol=1e-10)
    with pytest.raises(tc.ArgumentError, match="real operators"):
        eigs(put(a * 1j), 2, sigma=sigma, OPpart=part)
