import copy
import operator
import pickle
import pickletools

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import tercet as tc

FORMATS = ["csr", "csc", "coo", "bsr", "blocked_ell"]
DENSE = np.array([[0.0, 2, 0, 3], [0, 0, 0, 0], [5, 0, 7, 0], [0, 0, 0, 1]])
COPIES = [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]


def build(format, device, source=DENSE, **options):
    if format in ("bsr", "blocked_ell"):
        options["blocksize"] = 2
    return getattr(tc.sparse, f"{format}_array")(source, device=device, **options)


@pytest.mark.parametrize("dtype", ["float64", "int32", "complex64", "bool"])
@pytest.mark.parametrize("format", FORMATS)
def test_results_have_values_of_their_own(device, format, dtype):
    a = build(format, device, dtype=dtype)
    others = [other for other in FORMATS if other != format]
    results = [a.asformat(other) for other in others]
    results += [getattr(tc.sparse, f"{other}_array")(a) for other in others]
    results += [a.astype(dtype), a.conj(), abs(a), a * 1, a + 0, a[:], a[:, :], a.prune()]
    results += [tc.sparse.triu(a, -9), tc.sparse.hstack([a]), tc.sparse.permute(a)]
    for b in results:
        b.data.fill(0)
        assert_array_equal(a.toarray().numpy(), DENSE.astype(dtype))
    a.to_scipy().data.fill(0)
    assert_array_equal(a.toarray().numpy(), DENSE.astype(dtype))


def test_a_2_4_matrix_shares_nothing_with_its_csr(put):
    w = tc.sparse.compress_2_4(put(DENSE))
    b = w.tocsr()
    b *= 3
    w.data *= 2
    assert_array_equal(w.toarray().numpy(), 2 * DENSE)


def test_new_data_is_not_cut_to_fit(device):
    a = tc.sparse.coo_array(([1, 2], ([0, 1], [1, 0])), device=device)
    a.data = [3.0, 4.0]
    with pytest.raises(tc.ArgumentError, match="with_values"):
        a.data = np.array([0.5, 1.5])
    assert a.data.tolist() == [3, 4]


def test_truth_is_that_of_the_one_value(device):
    one = tc.sparse.csr_array([[2.0]], device=device)
    assert one
    assert not tc.sparse.csr_array([[0.0]], device=device)
    assert not one - one
    with pytest.raises(ValueError, match="truth value"):
        bool(build("csr", device))


def test_a_2_4_matrix_refuses_comparisons(put):
    a = tc.sparse.compress_2_4(put(DENSE))
    for other in (a, DENSE, put(DENSE), sp.csr_array(DENSE), 0, [[0]]):
        for compare in (operator.eq, operator.ne):
            with pytest.raises(TypeError):
                compare(a, other)
            with pytest.raises((TypeError, tc.ArgumentError)):
                compare(other, a)


@pytest.mark.parametrize("make", [tc.sparse.asarray, tc.sparse.compress_2_4])
def test_protocols_without_an_answer_are_type_errors(put, make):
    a = make(put(DENSE))
    for use in (len, hash, float, np.asarray, np.count_nonzero, lambda a: np.dot(a, DENSE)):
        with pytest.raises(TypeError):
            use(a)
    assert a not in (None, "auto")


def test_matrices_iterate_by_rows_and_fit_arrays_of_objects(device):
    a = build("csr", device)
    assert [row.toarray().tolist()[0] for row in a] == DENSE.tolist()
    grid = np.array([[a, None], [None, a]], dtype=object)
    assert tc.sparse.block_array(grid).shape == (8, 8)


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_survives_copying(device, format, duplicate):
    triplets = sp.coo_array(([1.0, 2, 3], ([3, 0, 3], [1, 2, 1])), shape=(4, 4))
    for a in (
        build(format, device, index_dtype="int64"),
        build(format, device, triplets, dtype="bfloat16"),
        build(format, device, (0, 4), dtype="int8"),
        build(format, device, (4, 6)),
    ):
        b = duplicate(a)
        for name in ("format", "shape", "nnz", "dtype", "index_dtype", "blocksize", "device"):
            assert getattr(b, name) == getattr(a, name)
        assert b.has_canonical_format == a.has_canonical_format
        before = a.astype("float32").toarray().tolist()
        a *= 2
        assert b.astype("float32").toarray().tolist() == before


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_a_huge_matrix_with_few_entries_has_a_small_pickle(device, format):
    a = build(format, device, ([1.0], ([5], [7])), shape=(2**30, 2**30))
    assert float(pickle.loads(pickle.dumps(a))[5, 7]) == 1


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_2_4_matrix_keeps_the_positions_of_its_zeros(put, duplicate):
    w = tc.sparse.compress_2_4(put(DENSE))
    w.data[0] = 0
    back = duplicate(w)
    assert back.metadata.tolist() == w.metadata.tolist()
    back.data[0] = [2, 3]
    assert_array_equal(back.toarray().numpy(), DENSE)
    assert w.data[0].tolist() == [0, 0]
    with pytest.raises(tc.ArgumentError, match="ascend"):
        tc.sparse.Compressed24(w.data, tc.zeros_like(w.metadata))


def test_a_pickle_names_nothing_private(put):
    matrices = [build(format, put(0).device) for format in FORMATS]
    matrices.append(tc.sparse.compress_2_4(put(DENSE)))
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(matrices))]
    assert [word for word in words if str(word).startswith("tercet") and "._" in word] == []


def test_results_and_errors_are_pickled_under_public_names():
    solvers, a = tc.sparse.linalg, sp.diags_array(np.arange(1.0, 201))
    with pytest.raises(solvers.ArpackNoConvergence) as unconverged:
        solvers.eigsh(a, maxiter=1)
    with pytest.raises(TypeError) as compared:
        assert tc.sparse.compress_2_4(DENSE) == 0
    results = [solvers.cg(a, np.ones(200)), solvers.eigsh(a, 1), solvers.multigrid(a).levels[0]]
    for kept in (*results, unconverged.value, compared.value):
        stored = pickle.dumps(kept)
        assert b"tercet.sparse._" not in stored and b"tercet._core.sparse" not in stored
        back = pickle.loads(stored)
        assert (type(back), dir(back)) == (type(kept), dir(kept))


def test_a_matrix_of_an_isolated_device_loads_onto_the_plain_one(device):
    if device.kind == "cpu":
        pytest.skip("the CPU has no worker")
    with tc.runtime.Supervisor(device) as gpu:
        x = tc.asarray(DENSE, "float32", device=gpu.device)
        saved = pickle.dumps([tc.sparse.asarray(x), tc.sparse.compress_2_4(x)])
    for a in pickle.loads(saved):
        assert a.device == device
        assert_array_equal(a.toarray().numpy(), DENSE)


@pytest.mark.parametrize("stack", [tc.sparse.block_diag, tc.sparse.hstack, tc.sparse.vstack])
def test_stacking_looks_at_each_block_a_fixed_number_of_times(stack):
    class Watched(np.ndarray):
        looks = 0

        @property
        def __class__(self):  # `isinstance` asks for it
            Watched.looks += 1
            return Watched

    def looks(count):
        Watched.looks = 0
        assert stack([np.eye(2).view(Watched)] * count).nnz == 2 * count
        return Watched.looks

    assert 0 < looks(100) <= 10 * looks(10)
