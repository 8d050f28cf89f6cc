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


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("out is too small", lambda a, eye: tc.matmul(a, a, out=eye)),
        ("out must be a tercet SparseMatrix", lambda a, eye: tc.matmul(a, a, out=a.toarray())),
        (r"the mask is \[2, 3\]", lambda a, eye: tc.matmul(a, a, mask=sp.eye_array(2, 3))),
        ("mask must be a sparse matrix", lambda a, eye: tc.matmul(a, a, mask=np.eye(3))),
        ("need two sparse operands", lambda a, eye: tc.matmul(a, a.toarray(), mask=eye)),
        ("unknown semiring", lambda a, eye: tc.matmul(a, a, semiring="plus")),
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
