"""Multigrid on systems, flows and networks. test_preconditioners.py has it on diffusion."""

import copy
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import tercet as tc
from tercet.sparse import linalg

sys.path.append(str(Path(__file__).parents[2] / "bench"))
from inputs.engineering import convection, elasticity, graph
from inputs.grids import grid

SMALL = "TERCET_TEST_SMALL" in os.environ
large = pytest.mark.skipif(SMALL, reason="the emulator is slow")


@pytest.fixture
def place(device):
    with tc.options(fallback="error"):
        yield lambda a: tc.sparse.asarray(a, device=device)


def steps(a, m, method=linalg.cg, rtol=1e-8):
    b = a @ np.random.default_rng(0).standard_normal(a.shape[0])
    result = method(a, b, rtol=rtol, M=m, maxiter=60)
    assert np.linalg.norm(b - a @ result.x.numpy()) <= rtol * np.linalg.norm(b), result
    return result.iterations


def assert_adjoint(m, random):
    x, y = random((2, m.shape[0]), m.dtype.name)
    assert np.vdot(y, (m @ x).numpy()) == pytest.approx(np.vdot((m.H @ y).numpy(), x), rel=1e-9)


@large
@pytest.mark.parametrize("cells", [(6, 6, 6), (12, 12, 12), (100, 2, 2)])
def test_elasticity_takes_few_steps_with_the_rigid_motions(place, cells):
    a, modes = elasticity(cells)
    m = linalg.multigrid(place(a), modes, block_size=3, max_coarse=100)
    assert steps(a, m) <= 18
    assert m.operator_complexity < 1.6


@large
def test_stretched_elements_take_few_steps_too(place):
    a, modes = elasticity((20, 6, 6), stretch=5)
    assert steps(a, linalg.multigrid(place(a), modes, block_size=3)) <= 25


def test_the_levels_of_a_system_are_galerkin_products_that_hold_its_vectors(place, random, dtype):
    a, modes = elasticity((5, 2, 2))
    a = a.multiply(abs(a) > 1e-9)  # which leaves gaps in the blocks
    phases = np.exp(1j * random(len(modes))) if dtype.kind == "c" else np.exp(random(len(modes)))
    a = sp.csr_array(a * phases.conj()[:, None] * phases).astype(dtype)
    a.eliminate_zeros()
    modes = (modes / phases[:, None]).astype(dtype)
    m = linalg.multigrid(place(a), modes, block_size=3, max_coarse=40)
    fine, coarse = m.levels[:2]
    p = fine.prolongator.to_scipy()
    assert p.shape[1] % 6 == 0
    assert abs(fine.matrix.to_scipy() - a).max() == 0
    assert abs(p.conj().T @ a @ p - coarse.matrix.to_scipy()).max() < 100 * np.finfo(dtype).eps
    # Smoothing changes the vectors only beside the clamped end.
    inner, wanted = p.toarray()[27:], modes[27:]
    fitted = inner @ np.linalg.lstsq(inner, wanted)[0]
    assert abs(fitted - wanted).max() < 1e4 * np.finfo(dtype).eps * abs(wanted).max()
    assert steps(a, m, rtol=1e-5) <= 14


@large
def test_a_system_survives_hard_vectors_and_extreme_scales(place, random):
    a, modes = elasticity((12, 3, 3))
    options = {"max_coarse": 60, "cycle": "V"}
    usual = steps(a, linalg.multigrid(place(a), modes, block_size=3, **options))
    far = modes + modes[:, :3] @ random((3, 6)) * (np.arange(6) >= 3) * 1e6
    for matrix, vectors in [(a, far), (a, np.c_[modes, modes[:, :2]]), (a * 1e-150, modes * 1e200)]:
        m = linalg.multigrid(place(matrix), vectors, block_size=3, **options)
        assert steps(matrix, m) <= usual + 1
    blocks = linalg.multigrid(place(a.tobsr((3, 3))), modes, **options)
    assert steps(a, blocks) == usual
    assert steps(a, linalg.multigrid(place(a), modes, **options)) <= 2 * usual
    assert usual < steps(a, linalg.multigrid(place(a), block_size=3, **options))
    assert_adjoint(blocks, random)


@large
@pytest.mark.parametrize("max_coarse", [30, 500])
def test_a_free_body_and_fixed_unknowns_do_not_disturb_a_system(place, max_coarse):
    a, modes = elasticity((9, 4, 4))
    # This takes the clamp's stiffness off the first layer of nodes, and so frees the body.
    whole, _ = elasticity((10, 4, 4))
    layer = sp.block_diag([whole[-75:, -75:], sp.csr_array((600, 600))])
    free = sp.csr_array(a - layer)
    assert abs(free @ modes).max() < 1e-12
    fixed = np.arange(675) % 50 < 4
    held = sp.csr_array(a * ~fixed * ~fixed[:, None] + sp.diags_array(1.0 * fixed))
    for matrix in (free, held):
        m = linalg.multigrid(place(matrix), modes, block_size=3, max_coarse=max_coarse)
        assert steps(matrix, m) <= 20


@large
@pytest.mark.parametrize("weights", [(1, 1), (1, 1e-3), (1, 1, 1)])
def test_classical_coarsening_takes_few_steps_on_diffusion(place, weights):
    a = grid([48 if len(weights) == 2 else 14] * len(weights), weights=weights)
    m = linalg.multigrid(place(a), method="classical", max_coarse=40)
    assert (m.method, steps(a, m) <= 14, m.operator_complexity < 3.5) == ("classical", True, True)


@large
@pytest.mark.parametrize("whirls", [False, True])
@pytest.mark.parametrize("viscosity", [1e-1, 1e-3, 1e-6])
def test_a_flow_is_recognized_and_takes_few_steps(place, viscosity, whirls):
    a = convection(48, viscosity, whirls)
    m = linalg.multigrid(place(a), max_coarse=40)
    assert m.method == "convection" or viscosity == 1e-1
    assert steps(a, m, linalg.gmres) <= 20
    assert m.operator_complexity < 3.5


@pytest.mark.parametrize("options", [{}, {"cycle": "W", "degree": 3}, {"max_levels": 2}])
def test_the_cycle_for_convection_has_an_adjoint(place, random, options):
    a = convection(10, 1e-3, True) * (1 + 0.1j)
    assert_adjoint(linalg.multigrid(place(a), method="convection", max_coarse=9, **options), random)


@large
def test_a_symmetric_matrix_with_fixed_rows_is_no_flow(place):
    fixed = np.arange(900) % 5 == 0
    a = sp.csr_array(grid((30, 30)) * ~fixed[:, None] + sp.diags_array(1.0 * fixed))
    assert linalg.multigrid(place(a)).method == "aggregation"


@large
@pytest.mark.parametrize("method", ["system", "classical", "convection"])
def test_every_method_can_be_refreshed(place, random, method):
    a, options = convection(20, 1.0 if method == "classical" else 1e-3), {"method": method}
    if method == "system":
        a, modes = elasticity((8, 2, 2))
        options = {"near_null": modes, "block_size": 3}
    first = linalg.multigrid(place(a), max_coarse=20, **options)
    x = random(a.shape[0])
    np.testing.assert_allclose((first.refreshed(4 * a) @ x).numpy() * 4, (first @ x).numpy())
    later = sp.csr_array(a + sp.diags_array(abs(random(a.shape[0]))))
    assert steps(later, first.refreshed(later), linalg.gmres) < steps(later, first, linalg.gmres)


@large
def test_the_levels_of_a_network_with_hubs_stay_sparse(place):
    a = sp.csr_array(sp.csgraph.laplacian(graph("social", 8000, np.random.default_rng(0))))
    m = linalg.multigrid(place(a))
    assert m.operator_complexity < 2
    assert steps(a, m) <= 15


@large
def test_a_directed_network_is_no_flow(place):
    edges = sp.random_array((3000, 3000), density=0.002, rng=0)
    a = sp.csr_array(sp.diags_array(edges.sum(axis=1) + 0.01) - edges)
    m = linalg.multigrid(place(a))
    assert m.operator_complexity < 2
    assert steps(a, m, linalg.gmres) <= 15


def test_misuse_of_a_system_is_named(place):
    a = place(grid((6,)))
    for options, text in [
        ({"block_size": 4}, "divide the 6 rows"),
        ({"block_size": 0}, "at least 1"),
        ({"near_null": np.ones((5, 2))}, r"columns of \[6, k\]"),
        ({"near_null": np.ones((6, 0))}, r"columns of \[6, k\]"),
        ({"near_null": np.eye(6, 2) * [1, 0]}, "not all zeros"),
        ({"near_null": np.full((6, 2), np.nan)}, "finite"),
        ({"block_size": 2, "method": "classical"}, "only the method 'aggregation'"),
        ({"method": "geometric"}, "method must be"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            linalg.multigrid(a, **options)
    empty = linalg.multigrid(place(sp.csr_array((0, 0))), np.ones((0, 6)), block_size=3)
    assert (empty @ np.ones(0)).shape == (0,)


@large
def test_multigrid_iluk_and_sor_are_pickled_with_the_same_bits(place, random):
    a, modes = elasticity((6, 2, 2))
    flow = place(convection(12, 1e-3))
    for m in (
        linalg.multigrid(place(a), modes, block_size=3, max_coarse=20).refreshed(2 * a),
        linalg.multigrid(flow, max_coarse=20),
        linalg.iluk(flow, 2),
        linalg.sor(flow, omega=1.1, sweep="backward"),
    ):
        x = random(m.shape[0])
        for again in (pickle.loads(pickle.dumps(m)), copy.deepcopy(m)):
            assert type(again) is type(m)
            np.testing.assert_array_equal((again @ x).numpy(), (m @ x).numpy())
