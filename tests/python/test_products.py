import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import tercet as tc

FORMATS = st.sampled_from(["csr", "csc", "coo"])
SEEDS = st.integers(0, 2**32)
SIZES = st.integers(0, 9)
# The sum, the product and the identity.
SEMIRINGS = {
    "plus_times": (np.add, np.multiply, 0),
    "min_plus": (np.minimum, np.add, np.inf),
    "max_times": (np.maximum, np.multiply, -np.inf),
    "or_and": (np.maximum, lambda a, b: 1.0 * np.logical_and(a, b), 0),
    "plus_pair": (np.add, lambda a, b: np.ones_like(a * b), 0),
    "max_plus": (np.maximum, np.add, -np.inf),
    "max_min": (np.maximum, np.minimum, -np.inf),
    "min_max": (np.minimum, np.maximum, np.inf),
    "plus_max": (np.add, np.maximum, 0),
}


def draw(rng, *shape):
    """Small integers, zeros among them, and NaN where nothing is stored."""
    return np.where(rng.random(shape) < rng.random(), rng.integers(-3, 4, shape), np.nan)


def stored(dense, device, format="csr", dtype="float32"):
    where = np.nonzero(~np.isnan(dense))
    a = tc.sparse.coo_array((dense[where], where), shape=dense.shape, dtype=dtype, device=device)
    return a.asformat(format)


def spread(a):
    dense = np.full(a.shape, np.nan)
    dense[a.row.numpy(), a.col.numpy()] = a.data.astype("float32").numpy()
    return dense


def reference(a, b, semiring="plus_times"):
    add, multiply, identity = SEMIRINGS[semiring]
    meet = ~np.isnan(a[:, :, None] * b)
    sums = add.reduce(multiply(a[:, :, None], b), axis=1, where=meet, initial=identity)
    return np.where(meet.any(axis=1), sums, np.nan)


@given(
    SEEDS,
    st.tuples(SIZES, SIZES, SIZES),
    st.tuples(FORMATS, FORMATS, FORMATS),
    st.sampled_from(list(SEMIRINGS)),
    st.sampled_from([None, False, True]),
    st.sampled_from(["float32", "float16", "bfloat16", "int16"]),
)
def test_every_way_to_multiply_matches_a_dense_reference(
    device, seed, sizes, formats, semiring, complement, dtype
):
    rng = np.random.default_rng(seed)
    m, k, n = sizes
    left, right, mask = draw(rng, m, k), draw(rng, k, n), draw(rng, m, n)
    a, b = stored(left, device, formats[0], dtype), stored(right, device, formats[1], dtype)
    want = reference(left, right, semiring)
    options = {"semiring": semiring}
    if complement is not None:
        options |= {"mask": stored(mask, device, formats[2]), "complement": complement}
        want[np.isnan(mask) != complement] = np.nan

    product = tc.matmul(a, b, **options)
    assert product.dtype == a.dtype
    assert_array_equal(spread(product), want)
    plan = tc.sparse.plan_matmul(-a, b * 2, **options)
    assert (plan.shape, plan.nnz) == (product.shape, product.nnz)
    assert_array_equal(spread(plan.execute(a, b)), want)
    rows = 0
    for first, chunk in tc.sparse.matmul_chunks(a, b, **options, device="cpu", max_entries=9):
        assert (first, chunk.device) == (rows, tc.Device("cpu"))
        rows += chunk.shape[0]
        assert_array_equal(spread(chunk), want[first:rows])
    assert rows == m


@given(SEEDS, st.tuples(SIZES, SIZES, SIZES), FORMATS, st.sampled_from(list(SEMIRINGS)))
def test_a_dense_operand_takes_each_semiring(device, seed, sizes, format, semiring):
    rng = np.random.default_rng(seed)
    left, x = draw(rng, *sizes[:2]), rng.integers(-3, 4, sizes[1:]).astype(np.float32)
    want = reference(left, x, semiring)
    want[np.isnan(want)] = SEMIRINGS[semiring][2]
    a = stored(left, device, format)
    assert_array_equal(tc.matmul(a, x, semiring=semiring).numpy(), want)
    assert_array_equal(tc.matmul(x.T, a.T, semiring=semiring).numpy(), want.T)


@given(SEEDS, st.tuples(SIZES, SIZES), st.tuples(FORMATS, FORMATS))
def test_a_triple_product_matches_a_dense_reference(device, seed, sizes, formats):
    rng = np.random.default_rng(seed)
    fine, narrow = draw(rng, sizes[0], sizes[0]), draw(rng, *sizes)
    a, p = stored(fine, device, formats[0]), stored(narrow, device, formats[1])
    want = reference(narrow.T, reference(fine, narrow))
    coarse = tc.sparse.triple_product(p.T, a, p)
    assert_array_equal(spread(coarse), want)
    plan = tc.sparse.plan_triple_product(p.T, a, p)
    assert plan.execute(p.T, a * 2, p, out=coarse, alpha=3, beta=-1) is coarse
    assert_array_equal(spread(coarse), 5 * want)


@given(SEEDS, st.tuples(SIZES, SIZES, SIZES), FORMATS)
def test_sddmm_matches_a_dense_reference(device, seed, sizes, format):
    rng = np.random.default_rng(seed)
    x, y = (rng.integers(-3, 4, shape).astype(np.float16) for shape in (sizes[:2], sizes[1:]))
    mask = draw(rng, sizes[0], sizes[2])
    got = tc.sparse.sddmm(x, y, stored(mask, device, format), alpha=2)
    assert (got.format, got.dtype) == (format, tc.float16)
    assert_array_equal(spread(got), np.where(np.isnan(mask), np.nan, 2 * x @ y))


def test_bool_values_give_reachability(device):
    path = tc.sparse.eye_array(4, k=1, dtype=bool, device=device)
    assert_array_equal((path @ path).toarray().numpy(), np.eye(4, k=2, dtype=bool), strict=True)
    assert (np.array([True, False, True, False]) @ path).tolist() == [False, True, False, True]


def test_scipy_operands_go_to_the_device_of_the_others(device):
    host = sp.csr_array(np.triu(np.ones((3, 3), np.float32)))
    a = tc.sparse.asarray(host, device=device)
    got = tc.sparse.plan_matmul(host, a, mask=sp.eye_array(3, k=1)).execute(host, a)
    assert (got.device, got.data.tolist()) == (device, [2, 2])


def test_a_product_keeps_its_bits_under_a_memory_limit(device):
    host = sp.random_array((20000, 50), density=0.04, rng=np.random.default_rng(0))
    a = tc.sparse.asarray(host, format="csr", dtype="float16", device=device)
    b = tc.sparse.asarray(host.tocsr()[:50], dtype="float16", device=device)
    before = tc.memory_stats(device).in_use
    tc.reset_peak_memory(device)
    whole = a @ b
    after = tc.memory_stats(device)
    with tc.options(memory_limit=after.in_use + (after.peak - before) * 9 // 10):
        chunked = a @ b
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(chunked, part).numpy(), getattr(whole, part).numpy())


@pytest.mark.parametrize("semiring", list(SEMIRINGS))
def test_two_dense_operands_take_each_semiring(device, semiring):
    add, multiply, identity = SEMIRINGS[semiring]
    rng = np.random.default_rng(0)
    shapes = [((2, 1, 50, 70), (3, 70, 67)), ((40, 9), (9, 2)), ((3, 0), (0, 2)), ((0, 3), (3, 2))]
    for left, right in shapes:
        a, b = (rng.integers(-9, 10, shape).astype("float32") for shape in (left, right))
        want = add.reduce(multiply(a[..., None], b[..., None, :, :]), axis=-2, initial=identity)
        x, y = tc.asarray(a, device=device), tc.asarray(b.mT.copy(), device=device).mT
        assert_array_equal(tc.matmul(x, y, semiring=semiring).numpy(), want)
        if a.ndim == 2 and a.size:
            assert_array_equal(tc.matmul(x, y[:, 0], semiring=semiring).numpy(), want[:, 0])
            out = tc.empty(2, dtype="float32", device=device)
            tc.matmul(x[0], y, semiring=semiring, out=out)
            assert_array_equal(out.numpy(), want[0])


def test_dense_semirings_keep_nan_and_saturate(device):
    def product(a, b, semiring, dtype):
        a, b = (tc.asarray(np.array(x, dtype), device=device) for x in (a, b))
        return tc.matmul(a, b, semiring=semiring).numpy()

    a = [[1, np.nan], [1, np.inf]]
    assert_array_equal(product(a, [2, 3], "max_min", "float32"), [np.nan, 3])
    assert_array_equal(product(a, [2, 3], "min_max", "float16"), [np.nan, 2])
    assert product([100, 1], [100, 1], "max_plus", "int8") == 127
    least = np.iinfo("int64").min
    assert product([least, least], [-1, -5], "max_plus", "int64") == least
    assert product([True, False], [False, True], "or_and", "bool") == np.False_
    with pytest.raises(tc.ArgumentError, match="not complex64"):
        product([1], [1], "plus_max", "complex64")


def largest_of_rows(product, top_n, threshold):
    """NaN stands for no entry, in and out."""
    allowed = product > (-np.inf if threshold is None else threshold)
    order = np.argsort(np.where(allowed, -product, np.inf), axis=1, kind="stable")
    return np.where(allowed & (np.argsort(order, axis=1) < top_n), product, np.nan)


@given(
    SEEDS,
    st.tuples(SIZES, SIZES, SIZES),
    st.tuples(FORMATS, FORMATS),
    st.integers(0, 10),
    st.sampled_from([None, -2.5, 0, 3]),
    st.sampled_from(["float32", "int32"]),
)
def test_topn_keeps_the_largest_of_each_row(device, seed, sizes, formats, top_n, threshold, dtype):
    rng = np.random.default_rng(seed)
    left, right = draw(rng, *sizes[:2]), draw(rng, *sizes[1:])
    a, b = stored(left, device, formats[0], dtype), stored(right, device, formats[1], dtype)
    c = tc.sparse.matmul_topn(a, b, top_n, threshold)
    assert (c.format, c.dtype) == ("csr", a.dtype)
    assert_array_equal(spread(c), largest_of_rows(reference(left, right), top_n, threshold))


@pytest.mark.parametrize(("step", "shift"), [(1, 0), (1, -1), (500, 0), (10**6, -0.5)])
@pytest.mark.parametrize("top_n", [3, 50, 10**12])
def test_topn_of_long_rows_has_the_bits_of_the_product(device, step, shift, top_n):
    rng = np.random.default_rng(0)
    a = sp.random_array((12, 30), density=0.3, format="csr", dtype="float32", rng=rng)
    b = sp.random_array((30, 600), density=0.1, format="csr", dtype="float32", rng=rng)
    b = sp.csr_array((b.data + np.float32(shift), b.indices * step, b.indptr), (30, 600 * step))
    a, b = (tc.sparse.asarray(x, device=device) for x in (a, b))

    def narrowed(c):
        dense = np.full((12, 600), np.nan)
        dense[c.row.numpy(), c.col.numpy() // step] = c.data.numpy()
        return dense

    want = largest_of_rows(narrowed(a @ b), top_n, None)
    assert_array_equal(narrowed(tc.sparse.matmul_topn(a, b, top_n=top_n)), want)


def test_topn_takes_nan_as_largest_but_above_no_threshold(device):
    a = tc.sparse.eye_array(1, dtype="float32", device=device)
    values = np.array([0.1, np.nan, -np.inf, np.inf, 0.05], "float32")
    b = tc.sparse.csr_array((values, np.arange(5), [0, 5]), shape=(1, 5), device=device)

    def columns(*arguments):
        return tc.sparse.matmul_topn(a, b, *arguments).indices.numpy().tolist()

    assert columns(2) == [1, 3]
    assert columns(5) == [0, 1, 2, 3, 4]
    assert columns(2, -np.inf) == [0, 3]
    assert columns(5, 0.1) == [0, 3]  # float32's 0.1 is a little above
    assert columns(5, np.inf) == []


def test_topn_needs_no_room_for_the_whole_product(device):
    a = stored(np.arange(1.0, 501)[:, None], device)
    with tc.options(memory_limit=tc.memory_stats(device).in_use + (1 << 20)):
        c = tc.sparse.matmul_topn(a, a.T, 1)
    assert_array_equal(c.data.numpy(), 500 * np.arange(1, 501))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("out is too small", lambda a, eye: tc.matmul(a, a, out=eye)),
        ("out must be a tercet SparseMatrix", lambda a, eye: tc.matmul(a, a, out=a.toarray())),
        (r"the mask is \[2, 3\]", lambda a, eye: tc.matmul(a, a, mask=sp.eye_array(2, 3))),
        ("mask must be a sparse matrix", lambda a, eye: tc.matmul(a, a, mask=np.eye(3))),
        ("need two sparse operands", lambda a, eye: tc.matmul(a, a.toarray(), mask=eye)),
        ("unknown semiring", lambda a, eye: tc.matmul(a, a, semiring="plus")),
        ("top_n is -1", lambda a, eye: tc.sparse.matmul_topn(a, a, -1)),
        ("threshold is NaN", lambda a, eye: tc.sparse.matmul_topn(a, a, 1, np.nan)),
        ("not complex64", lambda a, eye: tc.sparse.matmul_topn(a.astype("complex64"), a, 1)),
        ("b has another pattern", lambda a, eye: tc.sparse.plan_matmul(a, a).execute(a, eye)),
        ("a must be a sparse matrix", lambda a, eye: tc.sparse.plan_matmul(a.toarray(), a)),
        ("needs two matrices", lambda a, eye: tc.sparse.sddmm(a.data, a.data, eye)),
    ],
)
def test_bad_input_is_named(device, message, call):
    with pytest.raises(tc.ArgumentError, match=message):
        call(
            stored(np.ones((3, 3)), device), tc.sparse.eye_array(3, dtype="float32", device=device)
        )
