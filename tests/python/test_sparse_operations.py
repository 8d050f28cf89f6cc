import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc

FORMATS = ["csr", "csc", "coo", "bsr", "blocked_ell"]
DENSE = np.array([[0.0, 2, 0, 3], [0, 0, 0, 0], [5, 0, -7, 0], [0, 1, 0, 0]])

formats = st.sampled_from(FORMATS)
dtypes = st.sampled_from(["bool", "int8", "uint16", "int64", "float32", "float64", "complex64"])
seeds = st.integers(0, 2**32)
shapes = st.tuples(st.sampled_from([2, 4, 10]), st.sampled_from([2, 6, 8]))


def pair(device, seed, shape, format, dtype="float64"):
    """A seeded matrix of small integers, as ours and as SciPy's."""
    rng = np.random.default_rng(seed)
    dense = (rng.integers(-5, 6, shape) * (rng.random(shape) < rng.random())).astype(dtype)
    blocksize = 2 if format in ("bsr", "blocked_ell") else None
    ours = tc.sparse.from_dense(
        tc.asarray(dense, device=device), format=format, blocksize=blocksize
    )
    return ours, sp.csr_array(dense)


def assert_same(got, want):
    if isinstance(got, tc.SparseMatrix):
        entries = got.tocoo()
        assert np.all(np.diff(entries.row.numpy() * got.shape[1] + entries.col.numpy()) > 0)
        got = got.toarray()
    assert_array_equal(got.numpy(), want.toarray() if sp.issparse(want) else want, strict=True)


@given(seeds, shapes, formats, formats, dtypes, dtypes)
def test_arithmetic_matches_scipy(device, seed, shape, first, second, left, right):
    a, x = pair(device, seed, shape, first, left)
    b, y = pair(device, seed + 1, shape, second, right)
    assert_same(a + b, x + y)
    assert_same(a * y, x * y)
    assert_same(a * y.toarray(), x * y.toarray())
    assert_same(y.toarray()[0] * a, x * y.toarray()[0])
    assert_same(a + y.toarray(), x + y.toarray())
    assert_same(tc.sparse.kron(a, b), np.kron(x.toarray(), y.toarray()))
    assert_same(tc.sparse.hstack([a, y]), sp.hstack([x, y]))
    assert_same(tc.sparse.block_array([[a, None], [b, a]]), sp.block_array([[x, None], [y, x]]))
    if left != "bool":
        assert_same(y - a, y - x)
        assert_same(abs(-a), abs(-x))


@given(seeds, shapes, formats, dtypes, st.sampled_from([None, 0, 1, -1]))
def test_reductions_match_numpy(device, seed, shape, format, dtype, axis):
    a, x = pair(device, seed, shape, format, dtype)
    dense = x.toarray()
    assert_same(a.sum(axis), dense.sum(axis))
    assert_same(a.trace(1), dense.trace(1))
    assert_allclose(a.mean(axis).numpy(), dense.mean(axis), rtol=1e-6, strict=True)
    if dtype != "complex64":
        assert_same(a.max(axis), dense.max(axis))
        assert_same(a.min(axis, keepdims=True), dense.min(axis, keepdims=True))
    for order in [None, 1, np.inf, -np.inf, -1 if axis is None else 0]:
        want = np.linalg.norm(dense, order, axis)
        assert_allclose(tc.sparse.linalg.norm(a, order, axis).numpy(), want, rtol=1e-6)


def test_numpys_reductions_call_ours(put):
    a = tc.sparse.asarray(put(DENSE))
    for reduce in (np.sum, np.mean, np.max, np.min):
        assert_same(reduce(a, axis=0), reduce(DENSE, axis=0))
    out = put(np.zeros(4))
    assert a.sum(1, out=out) is out
    assert_same(out, DENSE.sum(1))
    with pytest.raises(tc.ArgumentError, match="shape"):
        a.max(out=out)


indices = st.slices(8) | st.lists(st.integers(-8, 7), max_size=12)


@given(seeds, formats, indices, indices, st.integers(-9, 9))
def test_selection_matches_numpy(device, seed, format, rows, cols, k):
    a, x = pair(device, seed, (8, 8), format)
    dense = x.toarray()
    assert_same(a[rows][:, cols], dense[rows][:, cols])
    assert_same(a[np.ix_(np.arange(8)[rows], np.arange(8)[cols])], dense[rows][:, cols])
    assert_same(tc.sparse.tril(a, k), np.tril(dense, k))
    assert_same(tc.sparse.triu(a, k), np.triu(dense, k))
    assert_same(a.diagonal(k), dense.diagonal(k))
    assert a.prune(2).nnz == np.sum(abs(dense) > 2)


def test_subscripts_take_scipys_forms(put):
    a = tc.sparse.asarray(put(DENSE))
    assert float(a[2, -2]) == float(a[np.int64(2), 2]) == -7
    assert_same(a[[0, 2], [1, 0]], DENSE[[0, 2], [1, 0]])
    assert_same(a[2], DENSE[2:3])
    assert_same(a[..., 1], DENSE[:, 1:2])
    assert_same(a[DENSE[0] > 0], DENSE[DENSE[0] > 0])
    for key in [4, (0, -5), [0, 9], (0, 0, 0), 1.5, None, [True, False], np.uint64([2**64 - 1])]:
        with pytest.raises(IndexError) as caught:
            a[key]
        assert isinstance(caught.value, tc.ArgumentError)


def test_scaling_permuting_and_summing_a_list(put):
    a = tc.sparse.asarray(put(DENSE))
    factors, order = np.array([1.0, 2, 4, 8]), [2, 0, 3, 1]
    assert_same(tc.sparse.scale_rows(a, factors), DENSE * factors[:, None])
    assert_same(tc.sparse.scale_columns(a, factors), DENSE * factors)
    assert_same(a / factors, DENSE / factors)
    assert_same(tc.sparse.permute(a, order, order), DENSE[order][:, order])
    assert_same(sum([a, a.T]), DENSE + DENSE.T)
    assert_same(tc.sparse.block_diag([a, DENSE]), sp.block_diag([DENSE, DENSE]))
    assert (a - a.tocsc()).nnz == a.nnz
    with pytest.raises(tc.Unsupported, match="fill"):
        a + 1


def test_bsr_has_scipys_arrays(device):
    want = sp.bsr_array(DENSE, blocksize=(2, 1))
    want.sort_indices()
    forms = [DENSE, want, sp.coo_array(DENSE), (want.data, want.indices, want.indptr)]
    for form in forms:
        a = tc.sparse.bsr_array(form, blocksize=(2, 1), device=device)
        assert (a.shape, a.nnz, a.blocksize) == (want.shape, want.nnz, (2, 1))
        for name in ("data", "indices", "indptr"):
            assert_array_equal(getattr(a, name).numpy(), getattr(want, name))
    assert (a.to_scipy() != want).nnz == 0
    with pytest.raises(tc.ArgumentError, match="block size"):
        tc.sparse.bsr_array(forms[-1], blocksize=2, device=device)
    with pytest.raises(tc.ArgumentError, match="does not divide"):
        a.tobsr((3, 1))


def test_blocked_ell_round_trips_through_buffers_and_files(put, tmp_path):
    out = (put(np.zeros(16)), put(np.zeros(4, "int32")))
    a = tc.sparse.asarray(put(DENSE)).asformat("blocked_ell", blocksize=2, out=out)
    assert out[1].tolist() == [0, 1, 0, 1]
    assert_same(tc.sparse.blocked_ell_array((a.data, a.indices)), DENSE)
    assert_array_equal(a.to_scipy().toarray(), DENSE)
    tc.io.save(tmp_path / "a.mtx", a)
    assert_same(tc.io.load(tmp_path / "a.mtx"), DENSE)


@pytest.mark.parametrize("format", ["bsr", "blocked_ell"])
def test_blocks_go_through_plans_and_masks(device, format):
    a, x = pair(device, 3, (8, 8), format)
    assert_same(tc.sparse.plan_matmul(a, a).execute(2 * a, a), 2 * x @ x)
    stored = a.with_values(a.data * 0 + 1).toarray().numpy()
    assert_same(tc.matmul(a, a, mask=a), (x @ x).toarray() * stored)


@pytest.mark.parametrize("density", [0.3, 0.7])
def test_random_arrays_are_seeded_and_uniform(device, density):
    def draw(seed):
        return tc.sparse.random_array((200, 300), density=density, rng=seed, device=device)

    a = draw(1).toarray().numpy()
    assert_same(draw(1), a)
    assert np.any(draw(2).toarray().numpy() != a)
    assert np.count_nonzero(a) == round(60000 * density)
    # Each bound is five standard deviations.
    assert abs(a[a != 0].mean() - 0.5) < 0.011
    assert np.abs((a != 0).mean(axis=0) - density).max() < 0.163
    assert np.abs((a != 0).mean(axis=1) - density).max() < 0.133


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("unit", [True, False])
def test_triangular_solves_match_scipy(device, random, dtype, assert_close, lower, unit):
    host = sp.random_array((60, 60), density=0.05, rng=0, dtype=dtype) + 2 * sp.eye_array(60)
    host = host.tocsr().astype(dtype)
    triangle = (sp.tril if lower else sp.triu)(host, format="csr")
    b = random((60, 3), dtype)
    want = spla.spsolve_triangular(triangle, b, lower, unit_diagonal=unit)
    a = tc.sparse.asarray(host, device=device)
    assert_close(tc.sparse.linalg.spsolve_triangular(a, b, lower, unit_diagonal=unit), want)
    assert_close(tc.sparse.linalg.TriangularPlan(a, lower, unit).solve(host, b[:, 0]), want[:, 0])


def test_a_2_4_matrix_multiplies_on_either_side(put):
    weights = put(np.arange(32).reshape(4, 8) % 5 - 2, "float16")
    pruned = tc.sparse.prune_2_4(weights).numpy()
    a = tc.sparse.compress_2_4(weights, prune=True)
    x = np.arange(32, dtype="float16").reshape(8, 4)
    assert_same(a.toarray(), pruned)
    assert_same(a @ x, pruned @ x)
    assert_same(x @ a, x @ pruned)
    assert_same(tc.matmul(a, x, out=put(np.ones((4, 4)), "float16"), beta=2), pruned @ x + 2)
    with pytest.raises(tc.ArgumentError, match="more than two"):
        tc.sparse.compress_2_4(weights)


@pytest.mark.parametrize("ord", [2, -2])
def test_a_norm_of_singular_values_is_refused(device, ord):
    with pytest.raises(tc.Unsupported, match="needs singular values"):
        tc.sparse.linalg.norm(tc.sparse.eye_array(100, device=device), ord)
