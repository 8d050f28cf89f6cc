import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import tercet as tc

FORMATS = ["csr", "csc", "coo"]
DENSE = np.array([[0.0, 2, 0, 3], [0, 0, 0, 0], [5, 0, 7, 0]])


@pytest.mark.parametrize("format", [*FORMATS, "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_every_scipy_format_makes_the_round_trip(device, format, kind):
    a = tc.sparse.asarray(getattr(sp, f"{format}_{kind}")(DENSE), device=device)
    assert a.format == a.to_scipy().format == (format if format in (*FORMATS, "bsr") else "csr")
    assert (a.shape, a.nnz, a.device) == ((3, 4), 4, device)
    assert_array_equal(a.to_scipy().toarray(), DENSE)
    assert_array_equal(a.T.toarray().numpy(), DENSE.T)


def test_unsorted_scipy_input_is_left_as_it_was(device):
    host = sp.csr_array(([1.0, 4, 6, 5], [2, 0, 2, 1], [0, 3, 4]), shape=(2, 3))
    a = tc.sparse.asarray(host, device=device)
    assert (a.data.tolist(), a.indices.tolist()) == ([4, 7, 5], [0, 2, 1])
    a.data *= 2
    assert (host.data.tolist(), host.indices.tolist()) == ([1, 4, 6, 5], [2, 0, 2, 1])
    assert a.data.tolist() == [8, 14, 10]


@pytest.mark.parametrize("format", FORMATS)
def test_constructors_take_scipys_forms(device, format):
    forms = [DENSE, DENSE.tolist(), sp.coo_array(DENSE), (3, 4), ([1, 2], ([0, 2], [3, 1]))]
    forms += [([1, 2], [[0, 2], [3, 1]]), ([1, 2], np.array([[0, 2], [3, 1]]))]
    if format != "coo":
        forms.append(([1.0, 2.0], [3, 1], [0, 1, 1, 2]))
    for form in forms:
        got = getattr(tc.sparse, f"{format}_array")(form, device=device)
        assert (got.format, got.device) == (format, device)
        want = getattr(sp, f"{format}_array")(form)
        assert_array_equal(got.toarray().numpy(), want.toarray(), strict=True)


def test_a_bad_index_is_named_at_construction(device):
    with pytest.raises(tc.ArgumentError, match="column index 6"):
        tc.sparse.csr_array(([1.0], [6], [0, 1, 1]), shape=(2, 2), device=device)
    with pytest.raises(tc.ArgumentError, match="shape"):
        tc.sparse.csr_array(DENSE, shape=(2, 2), device=device)


def test_the_pattern_is_read_only(device):
    a = tc.sparse.asarray(DENSE, device=device, index_dtype="int64")
    assert a.indices.dtype == a.index_dtype == (np.int32 if a.device.kind == "webgpu" else np.int64)
    with pytest.raises(tc.ArgumentError, match="read-only"):
        a.indptr[0] = 1


@pytest.mark.parametrize(
    ("diagonals", "options"),
    [
        ([1.0, 2.0, 3.0], {}),
        ([1.0, 2.0], {"offsets": -2}),
        ([[1.0, 2.0, 3.0], [4.0, 5.0]], {"offsets": [0, 1]}),
        ([1.0, -2.0, 1.0], {"offsets": [-1, 0, 1], "shape": (4, 5), "dtype": np.float32}),
    ],
)
def test_diags_array_matches_scipy(device, diagonals, options):
    got = tc.sparse.diags_array(diagonals, **options, device=device).toarray().numpy()
    assert_array_equal(got, sp.diags_array(diagonals, **options).toarray(), strict=True)


@pytest.mark.parametrize("k", [-9, -1, 0, 2, 9])
def test_eye_array_matches_numpy(device, k):
    a = tc.sparse.eye_array(3, 4, k=k, format="csc", dtype=int, device=device)
    assert_array_equal(a.toarray().numpy(), np.eye(3, 4, k, dtype=int), strict=True)


@pytest.mark.parametrize("format", FORMATS)
def test_from_dense_fills_the_callers_buffers(put, format):
    out = (put(np.zeros(9)), put(np.zeros(9, "int32")), put(np.zeros(9, "int32")))
    a = tc.sparse.from_dense(put(DENSE), format=format, drop_below=2.5, out=out)
    want = sp.coo_array(np.where(DENSE > 2.5, DENSE, 0)).asformat(format)
    indices = (want.row, want.col) if format == "coo" else (want.indices, want.indptr)
    for buffer, part in zip(out, (want.data, *indices), strict=True):
        assert_array_equal(buffer[: len(part)].numpy(), part)
    assert a.nnz == 3
    with pytest.raises(tc.ArgumentError, match="nnz is 4"):
        tc.sparse.from_dense(put(DENSE), format=format, out=(out[0][:2], *out[1:]))


def test_toarray_takes_an_order_or_a_view(put):
    a = tc.sparse.asarray(put(DENSE))
    assert a.toarray(order="F").is_contiguous("F")
    padded = put(np.ones((3, 6)))
    a.toarray(out=padded[:, :4])
    assert_array_equal(padded.numpy(), np.hstack([DENSE, np.ones((3, 2))]))


def test_numbers_scale_the_values(put):
    a = tc.sparse.asarray(put(DENSE, "float32"))
    assert_array_equal((-(np.float32(4) * a) / 2).toarray().numpy(), -2 * DENSE)
    a *= 3
    assert (a.dtype, a.data.tolist()) == (tc.float32, [6, 9, 15, 21])
    assert a.with_values([1, 2, 3, 4]).astype(complex).data.tolist() == [1, 2, 3, 4]
    with pytest.raises(TypeError):
        a * "3"


@pytest.mark.parametrize("format", FORMATS)
def test_products_take_numpy_and_scipy_operands(device, random, dtype, assert_close, format):
    host = sp.coo_array(DENSE.astype(dtype)).asformat(format)
    a = tc.sparse.asarray(host, device=device)
    right, left = random((4, 2), dtype), random((5, 3), dtype)
    assert_close(a @ right, host @ right)
    assert_close(a @ right[:, 0], host @ right[:, 0])
    assert_close(left @ a, left @ host)
    assert_close(tc.asarray(left, device=device) @ host, left @ host)
    assert_close((a @ host.T).toarray(), (host @ host.T).toarray())
    assert_close((host.T @ a).toarray(), (host.T @ host).toarray())


def test_comparison_is_by_values_rather_than_by_identity(put):
    a = tc.sparse.asarray(put(DENSE))
    assert (a != a.copy()).nnz == 0
    with pytest.raises(tc.ArgumentError, match="truth value"):
        assert a != a.copy()


triplets = st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 5), st.integers(0, 5)))


@given(triplets, triplets, st.sampled_from(FORMATS), st.sampled_from(FORMATS))
def test_a_product_of_triplets_is_canonical_and_exact(device, left, right, first, second):
    def both(entries, format):
        data, row, col = np.array(entries, dtype=np.int64).reshape(-1, 3).T
        host = sp.coo_array((data.astype(float), (row, col)), shape=(6, 6))
        return tc.sparse.asarray(host, format=format, device=device), host.toarray()

    (a, dense_a), (b, dense_b) = both(left, first), both(right, second)
    product = (a @ b).tocsr()
    assert_array_equal(product.toarray().numpy(), dense_a @ dense_b)
    assert np.all(np.diff(product.row.numpy() * 6 + product.col.numpy()) > 0)
