"""Multigrid and the eigensolvers across ranks, which are threads here."""

import os
import runpy
import sys
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc
from tercet import dist
from tercet.sparse import linalg

sys.path.append(str(Path(__file__).parents[2] / "bench"))
from inputs.engineering import convection, elasticity
from inputs.grids import grid

on_ranks, own_rows, split, whole = itemgetter("on_ranks", "own_rows", "split", "whole")(
    runpy.run_path(Path(__file__).with_name("ranks.py"))
)
SMALL = "TERCET_TEST_SMALL" in os.environ
SIDE = 8 if SMALL else 24
# Keeps several levels of so small a grid on several ranks.
FEW = {"max_coarse": 8}


def in_boxes(side, parts):
    """The grid's points, numbered box by box."""
    places = np.indices((side,) * 3).reshape(3, -1) * np.array(parts)[:, None] // side
    return np.lexsort(places[::-1])


def offsets_for(layout, n, ranks, unit=1):
    shares = {
        "uneven": np.arange(1, ranks + 1) ** 2,
        "empty": np.arange(ranks) % 2,
        "one": np.arange(ranks) == ranks - 1,
    }
    ends = np.cumsum(shares.get(layout, np.ones(ranks, int)))
    return [0, *(n // unit * ends // ends[-1] * unit)]


def solved(
    device, ranks, a, *, layout="even", near_null=None, rtol=1e-8, solver=linalg.cg, **options
):
    """The iterations, and each rank's multigrid."""
    b = a @ np.random.default_rng(0).random(a.shape[0]).astype(a.dtype)
    rows = dist.Partition(offsets_for(layout, len(b), ranks, options.get("block_size", 1)))

    def work(comm):
        matrix = split(comm, a, rows)
        modes = None if near_null is None else split(comm, near_null, rows)
        m = linalg.multigrid(matrix, modes, **options)
        result = solver(matrix, split(comm, b, rows), rtol=rtol, maxiter=200, M=m)
        assert np.linalg.norm(b - a @ whole(result.x)) <= 1.1 * rtol * np.linalg.norm(b)
        return result.iterations, m

    counts, cycles = zip(*on_ranks(device, ranks, work), strict=True)
    assert len(set(counts)) == 1
    return counts[0], cycles


def stacked(cycles, depth, part="matrix"):
    return sp.vstack([getattr(m.levels[depth], part).to_scipy() for m in cycles])


CUTS = [(3, "even"), (4, "empty")]
if not SMALL:
    CUTS += [(1, "even"), (16, "even"), (5, "uneven"), (3, "one"), (8, (2, 2, 2)), (16, (4, 2, 2))]


@pytest.mark.parametrize(("ranks", "layout"), CUTS)
def test_iterations_do_not_grow_with_the_ranks(device, ranks, layout):
    a = grid((SIDE,) * 3)
    if isinstance(layout, tuple):
        order = in_boxes(SIDE, layout)
        a = a[order][:, order]
    for options in [FEW] if SMALL else [FEW, {}]:
        assert solved(device, ranks, a, layout=layout, **options)[0] <= 12


def test_levels_are_galerkin_products_on_ever_fewer_ranks(device):
    _, cycles = solved(device, 4, grid((SIDE,) * 3), **FEW)
    depths = range(len(cycles[0].levels))
    for depth in depths[:-1]:
        a, p = stacked(cycles, depth), stacked(cycles, depth, "prolongator")
        assert abs(p.T @ a @ p - stacked(cycles, depth + 1)).max() < 1e-12 * abs(a).max()
    holders = [sum(m.levels[depth].matrix.shape[0] > 0 for m in cycles) for depth in depths]
    assert holders == sorted(holders, reverse=True)
    assert (holders[0], holders[-1]) == (4, 1)
    assert holders[1] > 1
    entries = [stacked(cycles, depth).nnz for depth in depths]
    assert {m.operator_complexity for m in cycles} == {sum(entries) / entries[0]}
    assert len({repr(m) for m in cycles}) == 1


@pytest.mark.parametrize(("ranks", "layout"), [(4, "empty")] + [(5, "even")] * (not SMALL))
def test_elasticity_takes_its_rigid_motions(device, ranks, layout):
    a, modes = elasticity((8, 2, 2) if SMALL else (30, 5, 5))
    options = {"near_null": modes, "block_size": 3, "max_coarse": 12}
    a.eliminate_zeros()  # so that a rank reads only part of some nodes
    assert solved(device, ranks, a, layout=layout, **options)[0] <= 18


@pytest.mark.skipif(SMALL, reason="takes many kernels")
def test_hard_matrices_converge_as_on_one_rank(device):
    rng = np.random.default_rng(1)
    plain = grid((12, 12, 12))
    n = plain.shape[0]
    order, scales = rng.permutation(n), np.exp(rng.standard_normal(n))
    phases = sp.diags_array(np.exp(1j * rng.random(n)))
    laplacian = plain - sp.diags_array(plain.sum(1))
    cases = [
        (plain[order][:, order], {}),
        (grid((16, 16, 6), weights=(1e-4, 1e-4, 1)), {}),  # strong only across the ranks
        (plain * scales * scales[:, None], {"near_null": 1 / scales}),
        (phases @ plain @ phases.conj(), {"near_null": phases.diagonal()}),
        (sp.block_diag([laplacian, sp.csr_array((400, 400)), -laplacian * -2]), {}),
        (-plain.astype("float32"), {"rtol": 1e-5}),
        (plain * 1e-170 * 1e100, {"cycle": "W", "degree": 3}),
        (sp.kron(plain, [[2, 1], [1, 2]]), {"block_size": 2}),
        (plain, {"max_levels": 2, "cycle": "V", "degree": 1}),
        (sp.diags_array(scales), {}),
        (grid((2, 2)), {}),
    ]
    for a, options in cases:
        alone, many = (solved(device, p, sp.csr_array(a), **FEW | options)[0] for p in (1, 6))
        assert many <= 1.3 * alone + 2


@pytest.mark.parametrize("case", ["convection"] + ["classical", "whirl"] * (not SMALL))
def test_classical_methods_converge_as_on_one_rank(device, case):
    if case == "classical":
        a, options = grid((14, 14, 14)), {"method": "classical"}
    else:
        a, options = convection(2 * SIDE, 1e-4, case == "whirl"), {"solver": linalg.gmres}
    many, cycles = solved(device, 5, a, layout="empty", **FEW | options)
    assert {m.method for m in cycles} == {options.get("method", "convection")}
    assert many <= (12 if SMALL else solved(device, 1, a, **FEW | options)[0] + 2)


@pytest.mark.parametrize("method", ["aggregation"] + ["convection"] * (not SMALL))
def test_the_adjoint_and_a_refreshed_cycle(device, method):
    rng = np.random.default_rng(2)
    a = grid((SIDE, SIDE), (-1.4, 2.0, -0.6)) * (1 + 0.1j)
    x, y = rng.random((2, a.shape[0])) + 0j

    def work(comm):
        def applied(m, v):
            return whole(m @ split(comm, v))

        m = linalg.multigrid(split(comm, a), method=method, max_coarse=3)
        assert_allclose(np.vdot(y, applied(m, x)), np.vdot(applied(m.H, y), x), rtol=1e-10)
        assert_allclose(applied(m.refreshed(split(comm, a * 4)), x), applied(m, x) / 4, rtol=1e-10)
        other = a.tolil()
        other[0, -1] = 1
        with pytest.raises(tc.ArgumentError, match="another pattern"):
            m.refreshed(split(comm, other.tocsr()))

    on_ranks(device, 3, work)


def test_every_rank_gets_multigrids_error(device):
    a = grid((6, 5))

    def with_entry(value):
        changed = a.copy()
        changed[27, 27] = value
        return changed

    def work(comm):
        for value, cause, info in [(np.nan, "row 27 of the", -28), (0, "row 27 is zero", 28)]:
            with pytest.raises(tc.LinAlgError, match=cause) as caught:
                linalg.multigrid(split(comm, with_entry(value)))
            assert caught.value.info == info
        matrix = split(comm, a)
        for options, cause in [
            ({"block_size": 3}, "rank 0 has 10"),
            ({"block_size": 0}, "at least 1"),
            ({"degree": 1 + comm.rank}, "the ranks differ"),
            ({"near_null": np.ones(10 + (comm.rank == 2))}, r"shape \[10\]"),
            ({"near_null": np.full(10, np.nan if comm.rank == 1 else 1.0)}, "finite"),
        ]:
            with pytest.raises(tc.ArgumentError, match=cause):
                linalg.multigrid(matrix, **options)
        with pytest.raises(tc.ArgumentError, match="square"):
            linalg.multigrid(split(comm, a[:, 1:]))
        assert linalg.multigrid(split(comm, a[:0, :0])).shape == (0, 0)

    on_ranks(device, 3, work)


def test_every_rank_refuses_a_rectangle(device):
    def work(comm):
        a = split(comm, grid((5, 2))[:, 1:])  # whose part is square on all ranks but the first
        for solve in (lambda: linalg.eigsh(a), lambda: linalg.cg(a, split(comm, np.ones(10)))):
            with pytest.raises(tc.ArgumentError, match="must be square"):
                solve()

    on_ranks(device, 3, work)


def agreed(found):
    for other in found[1:]:
        assert_array_equal(other[0], found[0][0])
    return found[0]


@pytest.mark.parametrize("which", ["LA", "SA"][: 2 - SMALL])
def test_eigsh_finds_every_copy(device, which):
    # Two ranks have the same block, and two have nothing.
    a = sp.csr_array(sp.block_diag([grid((5, 4) if SMALL else (9, 9))] * 2))
    rows = dist.Partition(offsets_for("empty", a.shape[0], 4))

    def work(comm):
        w, v = linalg.eigsh(split(comm, a, rows), k=6, which=which)
        assert v.shape == (len(own_rows(comm, a.diagonal(), rows)), 6)
        return w.numpy(), comm.all_gather(v).numpy()

    w, v = agreed(on_ranks(device, 4, work))
    spectrum = np.linalg.eigvalsh(a.toarray())
    assert_allclose(w, spectrum[:6] if which == "SA" else spectrum[-6:], rtol=1e-10)
    assert_allclose(a @ v, v * w, atol=1e-10)
    assert_allclose(v.T @ v, np.eye(6), atol=1e-10)


@pytest.mark.skipif(SMALL, reason="takes many kernels")
def test_eigenproblems_with_a_mass_a_penalty_or_no_symmetry(device):
    a = grid((11, 7))
    mass = np.linspace(1, 3, 77)
    penalty = a + sp.diags_array(1e12 * (np.arange(77) % 19 == 0))
    free = np.arange(77) % 19 > 0
    flow = grid((11, 7), (-1.1, 2.0, -0.9))

    def work(comm):
        matrix = split(comm, a)
        m, inverse = (split(comm, sp.diags_array(d).tocsr()) for d in (mass, 1 / mass))
        with pytest.raises(tc.ArgumentError, match="OPinv"):
            linalg.eigsh(matrix, sigma=0)
        with pytest.raises(tc.ArgumentError, match="from 1 to 77"):
            linalg.eigsh(matrix, k=78)
        with pytest.raises(tc.ArgumentError, match="not symmetric"):
            linalg.eigsh(split(comm, flow))
        found = [
            linalg.eigsh(matrix, 30, m, Minv=inverse, which="LA")[0][-3:],
            linalg.eigsh(matrix, 3, m.diagonal_block, which="LA", v0=split(comm, mass))[0],
            linalg.eigsh(split(comm, sp.csr_array(penalty)), 3, which="SA")[0],
            linalg.eigsh(split(comm, a * 1e-170), 3, which="LA")[0] * 1e170,
            linalg.eigs(split(comm, flow), 3)[0].real,
        ]
        return ([w.numpy() for w in found],)

    (found,) = agreed(on_ranks(device, 3, work))
    weighted = np.linalg.eigvalsh(a.toarray() / np.sqrt(np.outer(mass, mass)))[-3:]
    wanted = [
        weighted,
        weighted,
        np.linalg.eigvalsh(a.toarray()[free][:, free])[:3],
        np.linalg.eigvalsh(a.toarray())[-3:],
        np.sort(np.linalg.eigvals(flow.toarray()).real)[:-4:-1],
    ]
    assert_allclose(found, wanted, rtol=1e-7)


def test_lobpcg_takes_multigrid_and_constraints(device):
    a = grid((7, 6) if SMALL else (20, 17))
    spectrum, vectors = np.linalg.eigh(a.toarray())
    start = np.random.default_rng(3).random((a.shape[0], 3))
    rows = dist.Partition(offsets_for("empty", a.shape[0], 4))

    def work(comm):
        matrix, x, y = (split(comm, given, rows) for given in (a, start, vectors[:, :1]))
        m = linalg.multigrid(matrix, **FEW)
        result = linalg.lobpcg(matrix, x, M=m, Y=y, largest=False, maxiter=60)
        assert result.converged
        return result[0].numpy(), whole(result[1])

    w, v = agreed(on_ranks(device, 4, work))
    assert_allclose(w, spectrum[1:4], rtol=1e-9)
    assert_allclose(a @ v, v * w, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "which"), [((40, 17), "LM")] + [((17, 40), "LM"), ((40, 17), "SM")] * (not SMALL)
)
def test_svds_of_a_rectangle(device, shape, which):
    rng = np.random.default_rng(4)
    a = (rng.random(shape) + 1j * rng.random(shape)) * (rng.random(shape) < 0.4)
    a[:, 3] = a[:, 12]  # gives the tall one a zero
    # Ranks with fewer rows than vectors, and with more rows than columns where the whole is wide.
    rows = dist.Partition([0, 0, 2, shape[0] - 1, shape[0]])

    def work(comm):
        u, s, vh = linalg.svds(split(comm, sp.csr_array(a), rows), k=4, which=which)
        return s.numpy(), comm.all_gather(u).numpy(), comm.all_gather(vh.T).numpy().T

    s, u, vh = agreed(on_ranks(device, 4, work))
    values = np.linalg.svd(a, compute_uv=False)[::-1]
    assert_allclose(s, values[:4] if which == "SM" else values[-4:], atol=1e-10)
    assert_allclose(a @ vh.conj().T, u * s, atol=1e-9)
    assert_allclose(u.conj().T @ u, np.eye(4), atol=1e-10)


def test_eigenvalues_across_ranks_have_no_derivative(device):
    def work(comm):
        a = split(comm, grid((4, 3))).as_operator()
        with pytest.raises(tc.Unsupported, match="cannot be differentiated"):
            tc.autodiff.grad(lambda t: linalg.eigsh(t * a, k=1)[0][0])(tc.ones((), device=device))

    on_ranks(device, 2, work)
