"""The methods that SparseMatrix shares with SciPy's arrays."""

import io
import operator

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc

A = np.array([[0.0, 2, 0, -3], [0, 0, 0, 0], [-5, -1, -7, -1], [0, 4, 4, 0]])
B = np.array([[1.0, 2, 0, 0], [0, 0, -6, 0], [0, 0, -8, 0], [0, 5, 0, 0]])


@pytest.fixture(params=["csr", "csc", "coo", "bsr"])
def make(request, device):
    def build(x):
        if request.param == "coo":  # with each entry in two halves, out of order
            row, col = (np.tile(index[::-1], 2) for index in np.nonzero(x))
            return tc.sparse.coo_array((x[row, col] / 2, (row, col)), x.shape, device=device)
        blocks = {"blocksize": 2} if request.param == "bsr" else {}
        return getattr(tc.sparse, f"{request.param}_array")(x, device=device, **blocks)

    return build


def dense(a):
    return a.toarray().numpy()


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_a_comparison_stores_its_true_entries(make, name):
    compare = getattr(operator, name)
    for ours, theirs in ((make(B), B), (sp.csr_array(B), B), (0, 0), (2, 2), (np.float64(-1), -1)):
        got, want = compare(make(A), ours), compare(A, theirs)
        assert_array_equal(dense(got), want, strict=True)
        assert got.nnz == want.sum()
    assert_array_equal(compare(B, make(A)).numpy(), compare(B, A))


def test_functions_of_entries(make):
    a, b, z = make(A), make(B), make(A + 1j * B)
    for got, want in [
        (a**2, A**2),
        (abs(a).sqrt(), np.sqrt(abs(A))),
        (np.sign(a), np.sign(A)),
        (z.real, A),
        (z.imag, B),
        (a.maximum(b), np.maximum(A, B)),
        (a.minimum(b), np.minimum(A, B)),
        (a.maximum(-2), np.maximum(A, -2)),
        (a.maximum(1), np.maximum(A, 1)),
        (a.minimum(B), np.minimum(A, B)),
        (z.maximum(b), np.maximum(A + 1j * B, B)),
        (z < b, A + 1j * B < B),
        (a.dot(b), A @ B),
        (B * a, B * A),
    ]:
        assert_allclose(dense(got), want, strict=True)
    with np.errstate(all="ignore"):
        assert_array_equal((a / b).numpy(), A / B)
    with pytest.raises(NotImplementedError, match="fill"):
        a**0
    with pytest.raises(TypeError):
        np.cos(a)
    with pytest.warns(tc.TercetWarning, match="imaginary"):
        assert_array_equal(dense(z.astype(float)), A)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_searches_count_the_zeros_that_are_not_stored(make, axis):
    for x in (A, -abs(A), abs(B), np.where(A == 4, np.nan, A), 0 * A):
        for name in ("argmax", "argmin", "count_nonzero", "nanmax", "nanmin"):
            got = getattr(make(x), name)(axis=axis).numpy()
            assert_array_equal(got, getattr(np, name)(x, axis=axis), err_msg=name)


def test_explicit_searches_see_stored_entries_alone(put):
    ours, theirs = tc.sparse.asarray(put(-abs(A))), sp.csr_array(-abs(A))
    assert_array_equal(ours.max(1, explicit=True), theirs.max(1, explicit=True).toarray())
    assert_array_equal(ours.argmax(1, explicit=True), theirs.argmax(1, explicit=True))


def test_find_and_eliminate_zeros_drop_stored_zeros(make):
    a = make(A)
    a[2] = 0
    want = sp.find(A * [[1], [1], [0], [1]])
    for got, part in zip((*tc.sparse.find(a), *a.nonzero()), (*want, *want[:2]), strict=True):
        assert_array_equal(got, part)
    a.eliminate_zeros()
    assert (a.format, a.nnz) == (make(A).format, 4 if a.format != "bsr" else 16)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        (np.s_[0, 1], 9),
        (np.s_[-3, 2], 9),
        (np.s_[1], [1, 2, 3, 4]),
        (np.s_[:, 0], [1, 2, 3, 4]),
        (np.s_[[0, 2], :], 0),
        (np.s_[::-2, 1:3], B[:2, :2]),
        (np.s_[[1, 1, 3], [0, 0, 1]], [1, 2, 3]),
        (np.ix_([3, 0], [2, 1]), B[:2, :2]),
        (np.s_[A[:, 1] > 0], 7),
        (A < 0, 1),
        (np.s_[1:1], 5),
    ],
)
def test_assignment_is_numpys(make, key, values):
    want = A.copy()
    want[key] = values
    for given in (values, *([make(values)] if np.ndim(values) == 2 else [])):
        a = make(A)
        a[key] = given
        assert_array_equal(dense(a), want)
        assert (a.format, a.blocksize) == (make(A).format, make(A).blocksize)


def test_only_a_new_entry_parts_a_matrix_from_those_that_share_it(put):
    a = tc.sparse.asarray(put(A))
    turned = a.T
    a[0, 1] = 8
    a[2:] = 0
    assert a.nnz == turned.nnz == 8 and float(turned[1, 0]) == 8
    a[[0, 1], [1, 1]] = 6
    assert (a.nnz, turned.nnz, float(turned[1, 0])) == (9, 8, 8)
    a[a > 0] = 1
    a[::-1] = a
    assert_array_equal(dense(a)[2:], [[0, 1, 0, 0], [0, 1, 0, -3]])


def test_a_bad_assignment_changes_nothing(make):
    a = make(A)
    for key, values, error in [
        ((4, 0), 1, IndexError),
        (([0, 9], [0, 0]), 1, IndexError),
        (([0.5], [0]), 1, IndexError),
        (0, [1, 2], ValueError),
        ((1, 1), 1j, TypeError),
    ]:
        with pytest.raises(error):
            a[key] = values
    assert_array_equal(dense(a), A)


def test_a_huge_matrix_with_few_entries_stays_small(device):
    a = tc.sparse.coo_array((2**30, 2**30), device=device)
    a[5, 2**29] = 2
    a[7, 1] = 3
    a[7, :] = 0
    assert (a.nnz, (a > 0).nnz, int(a.argmax())) == (2, 1, 5 * 2**30 + 2**29)


@pytest.mark.parametrize(("values", "k"), [(9, 0), ([1, 2], 1), ([1, 2, 3, 4], -2)])
def test_setdiag_is_scipys(make, values, k):
    ours, theirs = make(A), sp.csr_array(A)
    for a in (ours, theirs):
        a.setdiag(values, k)
    assert_array_equal(dense(ours), theirs.toarray())
    with pytest.raises(ValueError, match="outside"):
        ours.setdiag(1, 4)


def test_shapes(make):
    a = make(A)
    for order in "CF":
        assert_array_equal(dense(a.reshape(-1, 8, order=order)), A.reshape(-1, 8, order=order))
    assert a.reshape((4, 4)) is a
    with pytest.raises(ValueError, match="cannot take"):
        a.reshape(3, -1)
    assert_array_equal(dense(tc.sparse.kronsum(a, B[:2, :2])), sp.kronsum(A, B[:2, :2]).toarray())
    assert_array_equal(dense(a[None, :, 1]), A[None, :, 1])
    a.resize(2, 6)
    assert_array_equal(dense(a), np.pad(A[:2], ((0, 0), (0, 2))))


def test_equilibrate_gives_each_row_and_column_the_size_one(make):
    x = A * np.array([[1e-200], [1], [1e150], [3]]) * [1e20, 1, 1e-20, 1]
    scaled, rows, cols = tc.sparse.equilibrate(make(x))
    assert_allclose(dense(scaled), rows.numpy()[:, None] * x * cols.numpy())
    assert_allclose(abs(dense(scaled)).max(0), 1)
    assert_allclose(abs(dense(scaled)).max(1), [1, 0, 1, 1])


def test_npz_files_go_both_ways(make, device, tmp_path):
    tc.sparse.save_npz(tmp_path / "a", make(A))
    assert_array_equal(sp.load_npz(tmp_path / "a.npz").toarray(), A)
    ours, theirs = io.BytesIO(), io.BytesIO()
    tc.sparse.save_npz(ours, make(A))
    sp.save_npz(theirs, make(A).to_scipy())
    for file in (ours, theirs):
        back = tc.sparse.load_npz(io.BytesIO(file.getvalue()), device=device)
        assert (back.format, back.device, dense(back).tolist()) == (
            make(A).format,
            device,
            A.tolist(),
        )


def test_scipys_solvers_take_a_matrix_as_an_operator(put):
    host = sp.diags_array([-1.0, 4, -1], offsets=[-1, 0, 1], shape=(12, 12)).toarray()
    a, b, solvers = tc.sparse.asarray(put(host)), np.arange(12.0), scipy.sparse.linalg
    for solve in (solvers.cg, solvers.gmres, solvers.bicg, solvers.lsqr):
        assert_allclose(host @ solve(a, b)[0], b, atol=1e-3)
    values = np.linalg.eigvalsh(host)
    assert_allclose(solvers.eigsh(a, 2, rng=0)[0], values[-2:])
    assert_allclose(solvers.svds(a, 1, rng=0)[1], values[-1:])
    start = np.random.default_rng(0).random((12, 2))
    assert_allclose(solvers.lobpcg(a, start, maxiter=60)[0], values[:-3:-1])
    z = tc.sparse.asarray(put(A + 1j * B))
    assert_allclose(solvers.aslinearoperator(z).H @ b[:4], (A - 1j * B).T @ b[:4])


@pytest.mark.parametrize("impose", ["condense", "enforce", "penalize"])
def test_scikit_fem_writes_boundary_conditions(device, impose):
    skfem = pytest.importorskip("skfem")
    poisson = pytest.importorskip("skfem.models.poisson")
    basis = skfem.Basis(skfem.MeshTri().refined(2), skfem.ElementTriP1())
    k, f = poisson.laplace.assemble(basis), poisson.unit_load.assemble(basis)
    given = {"x": basis.doflocs[0], "D": basis.get_dofs()}
    want = getattr(skfem, impose)(k, f, **given)
    got = getattr(skfem, impose)(tc.sparse.asarray(k, device=device), f, **given)
    assert_allclose(dense(got[0]), want[0].toarray())
    assert_allclose(np.asarray(got[1]), want[1])


def test_derivatives_pass_through_the_methods(put, check_derivatives):
    def f(a, b, x):
        c = a.maximum(b) ** 2
        c[0] = x
        c[2:, 2:] = b[:2, :2]
        c.setdiag(x * x)
        return c.reshape(2, 8).toarray(), tc.sparse.equilibrate(a).matrix.toarray()

    a, b = (tc.sparse.asarray(put(x)) for x in (A * np.arange(1, 5), B * 1.1))
    check_derivatives(f, a, b, put([1.0, 2, 3, 4]), order=1)


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
@pytest.mark.parametrize("entries", [2048, 9000])
def test_long_matrices_agree_with_scipy(device, entries, index_dtype):
    rng = np.random.default_rng(entries)
    hosts = [
        sp.random_array((1000, 20), density=entries / 20000, format="csr", rng=rng) for _ in "ab"
    ]
    for host in hosts:
        host.data = rng.integers(-2, 3, host.nnz).astype("float32")
        host.data[100 : entries // 2] = 0
    ours = [tc.sparse.asarray(host, device=device, index_dtype=index_dtype) for host in hosts]
    for f in (operator.gt, operator.lt, operator.ne, lambda a, _: a > 1, lambda a, _: a > 9):
        got, want = f(*ours), f(*hosts)
        assert (got.indptr.tolist(), got.indices.tolist()) == (
            want.indptr.tolist(),
            want.indices.tolist(),
        )
    assert_array_equal(dense(ours[0].minimum(ours[1])), hosts[0].minimum(hosts[1]).toarray())
    for a in (ours[0], hosts[0]):
        a.eliminate_zeros()
    assert_array_equal(ours[0].data, hosts[0].data)


def test_nan_spreads_to_extremes_and_differs_from_all(make):
    x = np.where(A == -1, np.nan, A)
    for a, b in ((x, B), (B, x)):
        assert_array_equal(dense(make(a).maximum(make(b))), np.maximum(a, b))
        assert_array_equal(dense(make(a) != make(b)), a != b)
