import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg as spla

import tercet as tc
from tercet.sparse import linalg


@pytest.fixture(autouse=True)
def allow_fallback():
    with tc.options(fallback="allow"):
        yield


@pytest.fixture
def place(device):
    return lambda a: tc.sparse.asarray(a, device=device)


def laplacian(side, weights=(1, 1, 1), ends=2.0):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side)).tolil()
    line[0, 0] = line[-1, -1] = ends
    a = weights[0] * line
    for weight in weights[1:]:
        a = sp.kronsum(a, weight * line)
    return sp.csr_array(a)


def steps_of_cg(a, m, b=None):
    b = np.random.default_rng(0).random(a.shape[0]) if b is None else b
    result = linalg.cg(a, b, rtol=1e-8, M=m, maxiter=3000)
    assert result.converged, result.status
    assert np.linalg.norm(b - a @ result.x.numpy()) <= 1e-8 * np.linalg.norm(b)
    return result.iterations


def test_jacobi_and_its_blocks_match_numpy(place, random, dtype, assert_close):
    a = random((10, 10), dtype) + 8 * np.eye(10, dtype=dtype)
    x = random((10, 3), dtype)
    assert_close(linalg.jacobi(place(a)) @ x, x / a.diagonal()[:, None])
    blocks = scipy.linalg.block_diag(*(a[i : i + 4, i : i + 4] for i in (0, 4, 8)))
    assert_close(linalg.block_jacobi(place(a), 4) @ x, np.linalg.solve(blocks, x))


def test_factors_without_fill_are_exact_on_a_band(place, random, dtype, assert_close):
    band = np.triu(np.tril(random((12, 12), dtype), 2), -2) + 9 * np.eye(12, dtype=dtype)
    _, lower, upper = scipy.linalg.lu(band)
    factors = linalg.ilu0(place(band))
    assert_close(factors.L.toarray(), lower)
    assert_close(factors.U.toarray(), upper)
    hermitian = band + band.conj().T
    assert_close(linalg.ic0(place(hermitian)).L.toarray(), np.linalg.cholesky(hermitian))


@pytest.mark.parametrize("permc_spec", [None, "NATURAL", "MMD_AT_PLUS_A"])
def test_spilu_has_scipys_interface(place, random, assert_close, permc_spec):
    a = random((15, 15), "complex128") * (np.abs(random((15, 15))) > 0.7) + np.eye(15)[::-1]
    a = sp.csc_array(a * 10.0 ** np.arange(15)[:, None])
    ours = linalg.spilu(place(a), 0, 100, permc_spec=permc_spec)
    theirs = spla.splu(a)
    b = random((15, 2), "complex128")
    for trans in "NTH":
        np.testing.assert_allclose(ours.solve(b, trans).numpy(), theirs.solve(b, trans), rtol=1e-8)
    identity = np.eye(15)
    left, right = identity[:, ours.perm_r.numpy()], identity[ours.perm_c.numpy()]
    assert_close((ours.L @ ours.U).toarray(), left @ a @ right)
    assert ours.nnz == ours.L.nnz + ours.U.nnz - 15
    assert ours.shape == (15, 15)


def test_each_one_shortens_cg(place):
    a = laplacian(12)
    plain = steps_of_cg(a, linalg.jacobi(place(a)))
    assert steps_of_cg(a, linalg.block_jacobi(place(a), 12)) < plain
    assert steps_of_cg(a, linalg.chebyshev(place(a))) < 0.4 * plain
    assert steps_of_cg(a, linalg.ic0(place(a))) < 0.5 * plain
    assert steps_of_cg(a, linalg.multigrid(place(a))) < 0.25 * plain


def test_scipys_solvers_take_them():
    a = laplacian(8)
    m = linalg.multigrid(tc.sparse.asarray(a, device="cpu"), max_coarse=20)
    on_host = spla.LinearOperator(m.shape, lambda x: (m @ x).numpy())
    assert spla.cg(a, np.ones(512), rtol=1e-8, maxiter=12, M=on_host)[1] == 0


@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 1, 1e-3)])
def test_multigrids_iterations_hardly_grow(place, weights):
    steps = []
    for side in (12, 48):
        a = laplacian(side, weights)
        m = linalg.multigrid(place(a))
        assert m.operator_complexity < 2
        steps.append(steps_of_cg(a, m))
    assert steps[1] <= min(12, 1.5 * steps[0])


def test_multigrid_takes_a_singular_laplacian_and_jumps_in_the_coefficients(place, random):
    floating = laplacian(14, ends=1.0)
    assert steps_of_cg(floating, linalg.multigrid(place(floating)), floating @ random(14**3)) < 15

    edges = sp.triu(laplacian(40, (1, 1)), 1).tocoo()
    conductance = np.where((edges.row // 400 + edges.row % 40 // 10) % 2, 1e5, 1.0)
    half = sp.coo_array((conductance, edges.coords), shape=edges.shape)
    both = half + half.T
    a = sp.csr_array(sp.diags_array(both.sum(axis=0) + (np.arange(1600) < 40)) - both)
    assert steps_of_cg(a, linalg.multigrid(place(a), max_coarse=50), a @ random(1600)) < 20


@pytest.mark.parametrize("max_coarse", [20, 500])
def test_multigrid_takes_a_graph_of_many_components(place, random, max_coarse):
    # Each triangle becomes one unknown, whose diagonal entry is nothing but rounding errors.
    parts = [laplacian(20, (1, 1), ends=1.0)]
    for weights in np.abs(random((100, 3, 3))):
        both = weights + weights.T
        parts.append(np.diag(both.sum(axis=0)) - both)
    a = sp.block_diag(parts, format="csr")
    assert steps_of_cg(a, linalg.multigrid(place(a), max_coarse=max_coarse), a @ random(700)) < 12


def test_a_near_null_vector_undoes_a_scaling(place, random):
    scales = np.exp(2 * random(1600))
    a = sp.csr_array(laplacian(40, (1, 1)) * scales * scales[:, None])
    told = steps_of_cg(a, linalg.multigrid(place(a), 1 / scales))
    assert told < min(16, steps_of_cg(a, linalg.multigrid(place(a))))


def test_a_refreshed_multigrid_follows_new_values(place, random):
    a = laplacian(12)
    m = linalg.multigrid(place(a), max_coarse=30)
    later = a + sp.diags_array(np.abs(random(12**3)))
    refreshed = m.refreshed(later)
    fine, coarse = refreshed.levels[:2]
    p = fine.prolongator.to_scipy()
    assert abs(p.T @ later @ p - coarse.matrix.to_scipy()).max() < 1e-12
    assert steps_of_cg(later, refreshed) < steps_of_cg(later, m)
    assert "levels of 1728, " in repr(m)


def test_a_single_precision_multigrid_serves_a_double_precision_solve(place):
    a = laplacian(12)
    assert steps_of_cg(a, linalg.multigrid(place(a.astype(np.float32)))) < 12


def test_the_bits_do_not_depend_on_the_threads():
    a = tc.sparse.asarray(laplacian(30), device="cpu")
    results = []
    for threads in (1, 3):
        with tc.options(threads=threads):
            results.append((linalg.multigrid(a) @ np.arange(27000.0)).numpy())
    np.testing.assert_array_equal(*results)


def test_failures_and_misuse_are_named(place):
    a = place(np.array([[1.0, 2], [2, 1]]))
    with pytest.raises(np.linalg.LinAlgError, match="pivot of row 1 is not positive") as failure:
        linalg.ic0(a)
    assert failure.value.info == 2
    for call, text in [
        (lambda: linalg.multigrid(a, cycle="F"), "cycle must be"),
        (lambda: linalg.multigrid(a, [1j, 1]), "complex"),
        (lambda: linalg.chebyshev(a, bounds=3), "a pair"),
        (lambda: linalg.block_jacobi(a, 1.5), "block_size"),
        (lambda: linalg.spilu(a, permc_spec="best"), "permc_spec"),
        (lambda: linalg.spilu(a).solve(np.ones(2), "C"), "trans"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()
    with pytest.raises(tc.Unsupported, match="drop_rule"):
        linalg.spilu(a, drop_rule="dynamic")


@pytest.mark.parametrize("name", ["1138_bus", "bcsstk15", "Trefethen_2000", "mhd1280b"])
def test_multigrid_beats_jacobi_on_public_matrices(matrices, device, name):
    a = tc.io.load(matrices / f"{name}.mtx.gz", device=device)
    host = a.to_scipy() * 1.0
    b = host @ np.random.default_rng(0).random(a.shape[0])
    assert steps_of_cg(host, linalg.multigrid(a), b) < steps_of_cg(host, linalg.jacobi(a), b)


@pytest.mark.parametrize("name", ["add32", "qc324_rebuilt"])
def test_spilu_solves_public_systems(matrices, device, name):
    a = tc.io.load(matrices / f"{name}.mtx.gz", device=device)
    b = a @ tc.ones(a.shape[0], dtype=a.dtype, device=device)
    assert linalg.gmres(a, b, rtol=1e-8, M=linalg.spilu(a), maxiter=2).converged


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_multigrid_on_a_weighted_graph_of_thousands_of_components(device, random, kind):
    edges = sp.random_array((8000, 8000), density=0.6 / 8000, rng=np.random.default_rng(1))
    edges = edges + edges.T
    laplacian = sp.diags_array(edges.sum(axis=1)) - edges
    a = tc.sparse.asarray(laplacian.astype(kind), device=device)
    b = (laplacian @ random(8000)).astype(kind)
    result = tc.sparse.linalg.cg(a, b, M=tc.sparse.linalg.multigrid(a))
    assert result.converged
    assert result.iterations < 20


def fill_levels(a):
    levels = np.where((a != 0) | np.eye(len(a), dtype=bool), 0, np.inf)
    for k in range(len(a)):
        rest = levels[k + 1 :, k + 1 :]
        np.minimum(rest, levels[k + 1 :, [k]] + levels[[k], k + 1 :] + 1, out=rest)
    return levels


@pytest.mark.parametrize("k", [0, 1, 3, 10**9])
def test_iluk_matches_the_matrix_on_the_fill_up_to_its_level(place, random, k):
    a = random((30, 30)) * (random((30, 30)) > 1.3) + 6 * np.eye(30)
    m = linalg.iluk(place(a), k)
    kept = fill_levels(a) <= k
    assert m.nnz == kept.sum()
    assert abs((m.L @ m.U).toarray().numpy() - a)[kept].max() < 1e-13


@pytest.mark.parametrize("sweep", ["forward", "backward", "symmetric"])
def test_sor_relaxes_the_rows_in_turn(place, random, dtype, sweep, assert_close):
    a, b = random((8, 8), dtype) + 9 * np.eye(8, dtype=dtype), random(8, dtype)
    rows = {"forward": range(8), "backward": range(7, -1, -1)}
    x, iterates = np.zeros_like(b), []
    for _ in range(2):
        for i in rows.get(sweep, [*rows["forward"], *rows["backward"]]):
            x[i] += 1.2 * (b[i] - a[i] @ x) / a[i, i]
        iterates.append(x.copy())
    assert_close(linalg.sor(place(a), omega=1.2, sweep=sweep) @ b, iterates[0])
    seen = []
    result = linalg.sor(place(a), b, omega=1.2, sweep=sweep, callback=seen.append)
    assert_close(seen[1], iterates[1])
    assert result.converged


def test_sor_as_a_solver_scales_fails_and_is_differentiated_as_the_others(
    place, put, check_derivatives
):
    a = laplacian(4, (1, 1))
    assert linalg.sor(place(a * 1e-170), np.ones(16) * 1e100).converged
    assert not linalg.sor(place(a - 3 * sp.eye_array(16)), np.ones(16)).converged
    assert steps_of_cg(a, linalg.sor(place(a), omega=1.2)) < 10
    check_derivatives(
        lambda a, b: linalg.sor(a, b, omega=1.2, rtol=1e-13).x, place(a), put(np.ones(16)), order=1
    )
    for call in (
        lambda: linalg.sor(a, omega=2),
        lambda: linalg.sor(a, maxiter=3),
        lambda: linalg.iluk(a, -1),
    ):
        with pytest.raises(tc.ArgumentError):
            call()
