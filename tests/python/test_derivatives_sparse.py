"""Derivatives of sparse formats, arithmetic, selection, reductions and products."""

import numpy as np
import pytest

import tercet as tc
from tercet import autodiff as ad
from tercet import sparse

FORMATS = ["csr", "csc", "coo", "triplets", "bsr", "blocked_ell"]
KINDS = ["float64", "complex128"]
every_format = pytest.mark.parametrize("format", FORMATS)
both_kinds = pytest.mark.parametrize("kind", KINDS)
# The formats take turns at being complex.
formats_and_kinds = pytest.mark.parametrize(
    ("format", "kind"), list(zip(FORMATS, KINDS * 3, strict=True))
)


@pytest.fixture
def matrix(put, random):
    """Makes a matrix with uneven rows of 2 x 2 blocks, and another pattern each time."""
    rng = np.random.default_rng(3)

    def make(format="csr", kind="float64", shape=(6, 8), diagonal=0):
        blocks = rng.random((-(-shape[0] // 2), -(-shape[1] // 2))) < 0.6
        blocks[0], blocks[1:, -1] = True, False
        kept = np.kron(blocks, np.ones((2, 2), bool))[: shape[0], : shape[1]]
        x = random(shape, kind) * kept * (rng.random(shape) < 0.8) + diagonal * np.eye(*shape)
        if format == "triplets":
            row, col = np.nonzero(x)
            order = rng.permutation(np.r_[: row.size, : row.size : 3])
            values = x[row, col][order] * rng.uniform(0.5, 1, order.size)
            return sparse.coo_array((put(values), (row[order], col[order])), shape=shape)
        if format in ("csr", "csc", "coo"):
            return sparse.from_dense(put(x), format=format)
        a = sparse.from_dense(put(x), format=format, blocksize=(2, 2))
        return a.with_values(a.data + put(0.1 * random(a.data.shape, kind)))

    return make


@pytest.fixture
def dense(put, random):
    return lambda shape, kind="float64": put(random(shape, kind))


def gradient(f, a):
    """The gradient of `f`, or of its sum, as a dense matrix."""
    return ad.grad(lambda x: f(x).sum())(a).toarray().numpy()


@formats_and_kinds
def test_conversions(check_derivatives, matrix, format, kind):
    def convert(a):
        plain = [a.asformat(to, index_dtype="int64") for to in ("csr", "csc", "coo")]
        blocked = [a.tobsr((3, 2)), a.asformat("blocked_ell", blocksize=(2, 2))]
        canonical = a.copy()
        canonical.sum_duplicates()
        same = a.T, a.conj(), a.astype("complex128"), a.to_device("cpu")
        return *plain, *blocked, *same, canonical, a.toarray(), a.toarray("F")

    check_derivatives(convert, matrix(format, kind))


@every_format
def test_a_gradient_has_the_form_of_its_matrix(matrix, dense, format):
    a, x = matrix(format).astype("float32"), dense((8, 3))
    a = matrix(format) if format == "triplets" else a
    found = ad.grad(lambda a: (a.astype("complex64") @ x).real.sum())(a)
    assert (found.format, found.dtype, found.data.shape) == (a.format, a.dtype, a.data.shape)
    assert found.has_canonical_format == a.has_canonical_format
    counts = a.with_values(tc.ones_like(a.data)).toarray().numpy()
    np.testing.assert_allclose(found.toarray().numpy(), counts * x.numpy().sum(1), atol=1e-5)


@both_kinds
def test_constructors_sort_and_sum(check_derivatives, dense, kind):
    indices, indptr = [2, 0, 2, 1, 1, 0], [0, 3, 3, 6]
    row = [0, 2, 0, 1, 2, 2]

    def build(values, blocks, slots):
        return (
            sparse.csr_array((values, indices, indptr), shape=(3, 4)),
            sparse.csc_array((values, indices, indptr), shape=(4, 3), dtype="complex128"),
            sparse.csr_array((values, [0, 1, 2, 0, 1, 3], indptr)),
            sparse.coo_array((values, (row, indices))),
            sparse.csr_array((values, (row, indices))),
            sparse.bsr_array((blocks, indices, indptr)),
            sparse.blocked_ell_array((slots, [[-1, 2, 0], [1, 1, -1]])),
            sparse.blocked_ell_array((slots, [[0, 1, 2], [1, -1, -1]])),
        )

    check_derivatives(build, dense(6, kind), dense((6, 2, 3), kind), dense((4, 6), kind))


@pytest.mark.parametrize("format", ["csr", "csc", "bsr", "blocked_ell"])
def test_diagonals(check_derivatives, dense, put, format):
    def build(x, y, z):
        diagonals = [x, y, put([1, 2, 3]), z[::2]]
        return sparse.diags_array(diagonals, offsets=[1, -1, 2, 0], shape=(4, 5), format=format)

    check_derivatives(build, dense(6), dense((), "complex128"), dense(8))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "blocked_ell"])
def test_from_dense_and_its_buffers(check_derivatives, put, random, format):
    x = random((4, 6))
    x = put(np.where(x > 0, x + 0.6, np.maximum(x, -0.4)))
    block = {"blocksize": (2, 2)} if format in ("bsr", "blocked_ell") else {}

    def convert(x):
        values = tc.concat([x, x]).reshape(-1) * 2
        indices = [tc.zeros(48, dtype="int32", device=x.device) for _ in range(2)]
        out = (values, *indices[: 1 if format == "blocked_ell" else 2])
        a = sparse.from_dense(x, format=format, drop_below=0.5, **block)
        return a, a.tocsc().asformat(format, out=out, **block), values

    check_derivatives(convert, x)


@every_format
def test_writes_to_data_are_differentiated(check_derivatives, matrix, dense, format):
    a = matrix(format)
    x = dense(8)

    def write(a, values):
        before = a @ x
        a.data = a.data * values
        a *= 3
        a.data[0] = 1
        out = values.sum() * tc.ones(a.shape, device=a.device)
        return before, a @ x, a.tocsc(), a.toarray(out=out), a.with_values(values[::-1])

    check_derivatives(lambda a, v: write(a.copy(), v), a, dense(a.data.shape))


@formats_and_kinds
def test_arithmetic_of_matrices(check_derivatives, matrix, format, kind):
    def combine(a, b, c, row, column):
        sums = a + b, b - a, a - c, a + a.copy(), -a, abs(a), a + 0, a + c.toarray()
        return *sums, a * b, c * a, a * a, a * row, column * a, row * column

    others = matrix("csc"), matrix(format), matrix(shape=(1, 8)), matrix("triplets", shape=(6, 1))
    check_derivatives(combine, matrix(format, kind), *others)


@formats_and_kinds
def test_scaling(check_derivatives, matrix, dense, format, kind):
    def scale(a, s, left, right, full):
        products = a * 2j, s * a, a * right, a * left[:, None], a * full, a[:1] * full
        quotients = a / 3, a / s, a / right, a / full, a / s.reshape(1, 1)
        return *products, *quotients, sparse.scale_rows(a, left), sparse.scale_columns(a, right)

    factors = [dense(shape, kind) + 5 for shape in [(), 6, 8, (6, 8)]]
    check_derivatives(scale, matrix(format, kind), *factors)


def test_padding_does_not_reach_a_gradient(put):
    a = sparse.blocked_ell_array((put([[1.0, 2.0], [3.0, np.nan]]), [[0, 1], [1, -1]]))
    da, ds = ad.grad(lambda a, s: (a * s).sum(), argnums=(0, 1))(a, put(2.0))
    np.testing.assert_array_equal(da.data.numpy(), [[2, 2], [2, 0]])
    assert float(ds) == 6


@formats_and_kinds
def test_selection(check_derivatives, matrix, put, format, kind):
    def choose(a):
        parts = a[1:5, ::-2], a[[4, 0, 0], :], a[:, [7, 1, 1]], a[np.ix_([0, 0], [1, 0])], a[2:2]
        values = a[0, 1], a[-1, -1], a[[0, 0, 5], [1, 1, 7]], a.diagonal(1), a.trace(-1)
        kept = sparse.tril(a, 1), sparse.triu(a), a.prune(0.5), a[put(np.arange(6) % 2 == 0)]
        return *parts, *values, *kept, sparse.permute(a, cols=[3, 2, 1, 0, 7, 6, 4, 5])

    check_derivatives(choose, matrix(format, kind))


def test_indices_may_change_after_a_selection(matrix, put):
    def first_row(a):
        rows = put([0])
        chosen = a[rows]
        rows[0] = 1
        return chosen

    a = matrix()
    np.testing.assert_array_equal(gradient(first_row, a), gradient(lambda a: a[:1], a))


@formats_and_kinds
def test_assembly(check_derivatives, matrix, put, format, kind):
    eye = sparse.eye_array(6, dtype="int32", device=put(0).device)

    def assemble(a, b):
        return (
            sparse.hstack([a, eye, a]),
            sparse.vstack([a, b], format="blocked_ell"),
            sparse.block_diag([a, b], format="csc", dtype="complex128"),
            sparse.block_array([[a, eye], [b, None]]),
            sparse.kron(a, b),
            sparse.kron(eye, a, format="bsr"),
        )

    check_derivatives(assemble, matrix(format, kind), matrix("csc", shape=(2, 8)))


@formats_and_kinds
def test_reductions(check_derivatives, matrix, format, kind):
    norm = sparse.linalg.norm

    def reduce(a):
        joins = [a.sum, a.mean, a.max, a.min][: 4 if kind == "float64" else 2]
        found = [join(axis, keepdims=axis == 0) for join in joins for axis in (None, 0, 1, ())]
        found += [norm(a, ord) for ord in (None, 1, -1, np.inf, -np.inf)]
        found += [norm(a, ord, axis) for ord in (0, 1, 2, np.inf, -np.inf) for axis in (0, 1)]
        return *found, norm(a, 1, (1, 0))

    check_derivatives(reduce, matrix(format, kind))


def test_ties_share_with_the_zeros_that_are_not_stored(put):
    values = put([2.0, 2.0, 0.0, -1.0, -3.0])
    a = sparse.csr_array((values, [0, 1, 0, 1, 2], [0, 2, 4, 5]), shape=(3, 3))
    np.testing.assert_array_equal(
        gradient(lambda a: a.max(1), a), [[0.5, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]
    )


@pytest.mark.parametrize(("ord", "axis"), [(None, None), (1, None), (2, 0), (1, 1), (np.inf, 1)])
def test_a_norm_of_zero_has_a_gradient_of_zero(matrix, ord, axis):
    found = gradient(lambda a: sparse.linalg.norm(a, ord, axis), matrix() * 0.0)
    np.testing.assert_array_equal(found, np.zeros((6, 8)))


@formats_and_kinds
def test_products_with_dense_operands(check_derivatives, matrix, dense, format, kind):
    alpha, beta = (2j, 1 - 1j) if kind == "complex128" else (2, -3)

    def multiply(a, x, y, old):
        updated = tc.matmul(a, x[0], out=old.copy(), alpha=alpha, beta=beta)
        replaced = tc.matmul(x[0].T, a.T, out=old.T.copy())
        return a @ x, a @ x[0], a @ x[0, :, 0], y @ a, y[0] @ a, y[0, 0] @ a, updated, replaced

    operands = dense((2, 8, 3)), dense((2, 3, 6), kind), dense((6, 3), kind)
    check_derivatives(multiply, matrix(format, kind), *operands)


def test_a_product_may_overwrite_its_operand(check_derivatives, matrix, dense):
    def multiply(a, x):
        x = x.copy()
        return tc.matmul(a, x, out=x, beta=2)

    check_derivatives(multiply, matrix(shape=(6, 6)), dense((6, 2)))


@formats_and_kinds
def test_products_of_sparse_matrices(check_derivatives, matrix, format, kind):
    a, b = matrix(format, kind), matrix("csc", shape=(8, 6))
    mask = matrix("triplets", shape=(6, 6))
    plan = sparse.plan_matmul(a, b, mask=mask)
    triple = sparse.plan_triple_product(b, a, b)

    def multiply(a, b, mask):
        masked = tc.matmul(a, b, mask=mask), tc.matmul(a, b, mask=mask, complement=True, alpha=2)
        chunks = [rows for _, rows in sparse.matmul_chunks(a, b, max_entries=12)]
        planned = plan.execute(a, b), triple.execute(b, a, b, alpha=3)
        return a @ b, b @ a, a @ a.T, *masked, *chunks, *planned, sparse.triple_product(a, b, a)

    check_derivatives(multiply, a, b, mask)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "triplets"])
def test_a_sparse_out_may_have_more_entries(check_derivatives, matrix, dense, format):
    kind = "complex128"
    row, col = np.divmod(np.r_[35:-1:-1, 3, 3, 7], 6)
    old = sparse.coo_array((dense(39, kind), (row, col)))
    if format != "triplets":
        old = old.tocsr().asformat(format)
    mask = matrix(shape=(6, 6))

    def multiply(a, b, old):
        options = {"alpha": 1j, "beta": 2 - 1j}
        return (
            tc.matmul(a, b, mask=mask, out=old.copy(), **options),
            tc.matmul(a, b, out=old.copy()),
            sparse.triple_product(a, b, mask, out=old.copy(), **options),
            sparse.sddmm(a.toarray(), b.toarray(), mask, out=old.copy(), **options),
        )

    check_derivatives(multiply, matrix(kind=kind), matrix(shape=(8, 6)), old)


def test_results_may_go_to_another_device(check_derivatives, matrix, dense):
    def send(a, b, values):
        chunks = [rows for _, rows in sparse.matmul_chunks(a, b, device="cpu", max_entries=20)]
        return (
            tc.matmul(a, b, device="cpu"),
            *chunks,
            sparse.asarray(a, dtype="complex128", device="cpu"),
            sparse.csr_array((values, [1, 0, 1], [0, 3]), device="cpu"),
            sparse.diags_array(values, device="cpu"),
        )

    check_derivatives(send, matrix("triplets"), matrix(shape=(8, 6)), dense(3))


@formats_and_kinds
def test_sampled_products(check_derivatives, matrix, dense, format, kind):
    operands = dense((6, 3), kind), dense((3, 8)), matrix(format)
    check_derivatives(lambda x, y, mask: sparse.sddmm(x, y, mask, alpha=2), *operands)


@pytest.mark.parametrize("format", ["csr", "csc", "triplets", "bsr"])
@pytest.mark.parametrize("semiring", ["min_plus", "max_times", "or_and", "plus_pair"])
def test_semirings(check_derivatives, matrix, dense, format, semiring):
    mask = matrix(shape=(6, 6))

    def multiply(a, b, x):
        pairs = (a, b), (b, a), (a, x), (x.mT, a), (a, x[0, :, 0])
        found = [tc.matmul(*pair, semiring=semiring) for pair in pairs]
        return *found, tc.matmul(a, b, mask=mask, semiring=semiring)

    a, b = matrix(format, shape=(6, 6), diagonal=1), matrix("csc", shape=(6, 6))
    check_derivatives(multiply, a, b, dense((2, 6, 2)))


@pytest.mark.parametrize("semiring", ["max_plus", "max_min", "min_max", "plus_max", "or_and"])
def test_semirings_of_dense_operands(check_derivatives, matrix, dense, semiring):
    def multiply(a, b, x, y):
        pairs = (a, b), (a, x), (y, x), (y[0], x), (x.mT, y[0])
        return [tc.matmul(*pair, semiring=semiring) for pair in pairs]

    a, b = matrix(shape=(6, 6)), matrix("csc", shape=(6, 5))
    check_derivatives(multiply, a, b, dense((2, 6, 2)), dense((3, 6)))


def test_a_dense_semiring_shares_ties_between_slabs(put):
    a, b = put(np.zeros((300, 8))), put(np.zeros((8, 300)))
    gradient = ad.grad(lambda a: tc.matmul(a, b, semiring="min_plus").sum())(a)
    np.testing.assert_array_equal(gradient.numpy(), np.full((300, 8), 300 / 8))


def test_the_largest_of_a_product(check_derivatives, matrix):
    a, b = matrix(shape=(6, 6), diagonal=1), matrix("csc", shape=(6, 6))
    check_derivatives(lambda a, b: sparse.matmul_topn(a, b, 2), a, b)


def test_shortest_paths_share_ties_and_pass_over_infinity(put):
    a = sparse.from_dense(put([[1.0, 2.0, 5.0], [0.0, 4.0, 0.0]]))
    da, dx = ad.grad(lambda a, x: tc.matmul(a, x, semiring="min_plus").sum(), argnums=(0, 1))(
        a, put([3.0, 2.0, np.inf])
    )
    np.testing.assert_array_equal(da.data.numpy(), [0.5, 0.5, 0, 1])
    np.testing.assert_array_equal(dx.numpy(), [0.5, 1.5, 0])


def test_many_terms_of_a_semiring_are_taken_in_parts(put, random):
    x, y = random((48, 48)), random((48, 48))
    terms = x[:, :, None] + y
    wins = terms == terms.min(1, keepdims=True)

    def loss(a, b):
        return tc.matmul(a, b, semiring="min_plus").sum()

    for b in (put(y), sparse.from_dense(put(y))):
        da, db = ad.grad(loss, argnums=(0, 1))(sparse.from_dense(put(x)), b)
        np.testing.assert_array_equal(da.toarray().numpy(), wins.sum(2))
        np.testing.assert_array_equal(getattr(db, "toarray", db.copy)().numpy(), wins.sum(0))


@formats_and_kinds
def test_triangular_solves(check_derivatives, matrix, dense, format, kind):
    a = matrix(format, kind, (6, 6), diagonal=6)
    plan = sparse.linalg.TriangularPlan(a, lower=False)

    def solve(a, b):
        unit = sparse.linalg.spsolve_triangular(a, b[:, 0], unit_diagonal=True)
        x = b.astype(a.dtype).copy()
        return sparse.linalg.spsolve_triangular(a, b), unit, plan.solve(a, x, out=x, check=False)

    check_derivatives(solve, a, dense((6, 2)))


@both_kinds
def test_two_of_four(check_derivatives, dense, kind):
    def multiply(w, x):
        a = sparse.compress_2_4(w, prune=True)
        again = sparse.Compressed24(a.data * 2, a.metadata)
        pruned = sparse.prune_2_4(w)
        return a @ x, again.toarray(), a.tocsr(), pruned, sparse.compress_2_4(pruned).data

    check_derivatives(multiply, dense((3, 8), kind), dense((8, 2)))


def test_two_of_four_in_half_precision(put, random):
    """On CUDA the product runs on the tensor cores."""
    w, x = put(random((3, 8), "float16")), put(random((8, 2), "float16"))
    product = ad.grad(lambda w, x: (sparse.compress_2_4(w, prune=True) @ x).sum(), argnums=(0, 1))
    dw, dx = product(w, x)
    pruned = sparse.prune_2_4(w).numpy()
    np.testing.assert_allclose(dw.numpy(), (pruned != 0) * x.numpy().sum(1), atol=0.01)
    np.testing.assert_allclose(dx.numpy()[:, 1], pruned.sum(0), atol=0.01)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
def test_matrices_without_entries(check_derivatives, matrix, dense, device, format):
    empty = sparse.coo_array((6, 6), device=device).asformat(format)

    def combine(a, x):
        sampled = sparse.sddmm(x, x.T, empty)
        moved = sparse.hstack([empty, a]), sparse.kron(a, empty), empty * x[:, 0]
        return empty @ x, a @ x[:, :0], a @ empty, a + empty, a * empty, sampled, *moved

    check_derivatives(combine, matrix(shape=(6, 6)), dense((6, 2)))


def test_half_types_and_integers_take_part(matrix, dense):
    a, x = matrix(), dense((8, 2))
    pattern = a.with_values(tc.ones(a.nnz, dtype="int32", device=a.device))
    found = ad.grad(lambda a: (a @ x.astype("float16")).sum() + a.max())(a.astype("float16"))
    assert found.dtype == tc.float16
    expected = gradient(lambda a: (a @ x).sum() + a.max(), a)
    np.testing.assert_allclose(found.toarray().numpy(), expected, atol=0.01)
    counts = ad.grad(lambda x: (pattern @ x).sum())(x)
    np.testing.assert_array_equal(counts.numpy()[:, 0], pattern.sum(0).numpy())


def test_a_huge_inner_dimension_takes_no_memory(put, device):
    if device.kind == "webgpu":
        pytest.skip("its indices have 32 bits")
    far = 2**40
    a = sparse.coo_array((put([1.0, 2.0, 3.0]), ([0, 1, 1], [5, 5, far - 1])), shape=(2, far))
    b = sparse.coo_array((put([4.0, 5.0, 6.0]), ([5, 7, far - 1], [0, 0, 1])), shape=(far, 2))
    da, db = ad.grad(lambda a, b: (a @ b).sum() + a.T.sum(), argnums=(0, 1))(a, b)
    np.testing.assert_array_equal(da.data.numpy(), [5, 5, 7])
    np.testing.assert_array_equal(db.data.numpy(), [3, 0, 3])


def test_a_gradient_takes_memory_in_proportion_to_the_entries(device):
    n, width = 1_000_000, 4
    a = sparse.random_array((n, n), density=1 / n, format="csr", dtype="float32", rng=1)
    a = a.to_device(device)
    x = tc.ones((n, width), dtype="float32", device=device)

    def loss(a, x):
        return (a @ x).sum() + (a @ a).sum() + (a + a.T).sum() + a[::2].sum()

    with tc.options(memory_limit=tc.memory_stats(device).in_use + 200 * n):
        da, dx = ad.grad(loss, argnums=(0, 1))(a, x)
    row, col = a.row.numpy(), a.col.numpy()
    by_rows, by_columns = a.sum(1).numpy(), a.sum(0).numpy()
    expected = width + by_rows[col] + by_columns[row] + 2 + (row % 2 == 0)
    np.testing.assert_allclose(da.data.numpy(), expected, rtol=1e-5)
    np.testing.assert_allclose(dx.numpy()[:, 1], by_columns, rtol=1e-5)


def test_a_wide_operand_needs_no_array_for_each_entry(device):
    n, width = 500, 256
    a = sparse.random_array((n, n), density=0.4, format="csr", rng=1, device=device)
    x = tc.ones((n, width), device=device)
    with tc.options(memory_limit=tc.memory_stats(device).in_use + a.nnz * width * 8 // 10):
        found = ad.grad(lambda a, x: (a @ x).sum(), argnums=(0, 1))(a, x)[0]
    np.testing.assert_array_equal(found.data.numpy(), np.full(a.nnz, width))


@pytest.mark.parametrize("name", ["a.mtx", "a.npz", "x.npy", "x.csv", "x.mtx"])
def test_saving_a_differentiated_value_is_refused(matrix, tmp_path, name):
    def save(a):
        tc.io.save(tmp_path / name, a if name[0] == "a" else a.data)
        return a.sum()

    with pytest.raises(tc.Unsupported, match="stop_gradient"):
        ad.grad(save)(matrix())
    assert not list(tmp_path.iterdir())
    ad.grad(lambda a: save(ad.stop_gradient(a)) + a.sum())(matrix())
    assert (tmp_path / name).exists()


def test_a_differentiated_value_is_not_taken_for_a_number(matrix, dense, put):
    a, x = matrix(), dense(8)
    for use in (lambda s: a + s, lambda s: tc.matmul(a, x, alpha=s)):
        with pytest.raises(tc.Unsupported, match="stop_gradient"):
            ad.grad(lambda s, use=use: use(s).sum())(put(0.0))


@every_format
def test_a_training_step_is_replayed_from_a_graph(matrix, dense, device, assert_close, format):
    a, x = matrix(format, shape=(6, 6), diagonal=6), dense((6, 3))
    plan = sparse.plan_matmul(a, a)
    triangle = sparse.linalg.TriangularPlan(a)

    def loss(a, x):
        scores = sparse.sddmm(x, x.T, a)
        weights = scores.with_values(scores.data * scores.data + 1)
        attended = (weights / weights.sum(1, keepdims=True)) @ x
        solved = triangle.solve(a, a @ attended, check=False)
        others = plan.execute(a, a).max(0).sum() + a.tocsc().diagonal().sum()
        return (solved * solved).sum() + others

    step = ad.grad(loss, argnums=(0, 1))
    step(a, x)
    graph = tc.runtime.Graph(device, lambda: step(a, x))
    a *= 1.5
    x *= 0.5
    (da, dx), (expected_da, expected_dx) = graph.replay(), step(a, x)
    assert_close(da.data, expected_da.data.numpy())
    assert_close(dx, expected_dx.numpy())
