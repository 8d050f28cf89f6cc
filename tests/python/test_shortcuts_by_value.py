"""Shortcuts that depend on the values or on what a pattern has kept give the plain results."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc


def test_one_pattern_is_solved_as_each_of_its_triangles(device):
    rng = np.random.default_rng(0)
    a = sp.random_array((40, 40), density=0.1, rng=rng, dtype=np.float32) + 2 * sp.eye_array(40)
    a, b = a.tocsr().astype(np.float32), rng.standard_normal(40, np.float32)
    matrix = tc.sparse.asarray(a, device=device)
    for scale in (1, 3):
        for lower, unit in ((True, False), (False, False), (True, True), (False, True)):
            options = {"lower": lower, "unit_diagonal": unit}
            x = tc.sparse.linalg.spsolve_triangular(matrix * scale, b, **options)
            wanted = scipy.linalg.solve_triangular(a.toarray() * scale, b, **options)
            assert_allclose(x.numpy(), wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("longest", [4, 900])
def test_blocks_times_a_vector_whatever_the_longest_row(device, longest):
    rng = np.random.default_rng(1)
    dense = np.zeros((12, 2700), np.float32)
    dense[2:4, : 3 * longest] = rng.integers(1, 4, (2, 3 * longest))
    dense[8:, 6:9] = 2
    x = rng.integers(-3, 4, 2700).astype(np.float32)
    a = tc.sparse.asarray(sp.bsr_array(dense, blocksize=(2, 3)), device=device)
    assert_array_equal((a @ tc.asarray(x, device=device)).numpy(), dense @ x)


def test_entries_find_their_rows_among_many_empty_ones(device):
    rng = np.random.default_rng(2)
    rows = np.repeat([3, 4, 90, 91, 1500, 2999], [1, 300, 2, 129, 1, 70])
    cols = np.concatenate([rng.permutation(400)[:n] for n in (1, 300, 2, 129, 1, 70)])
    a = sp.csr_array((np.arange(1, 504, dtype=np.float32), (rows, cols)), shape=(3000, 400))
    parts = (tc.asarray(x, device=device) for x in (a.data, a.indices, a.indptr))
    ours = tc.sparse.csr_array(tuple(parts), shape=a.shape)
    assert_array_equal(ours.row.numpy(), rows)
    assert_array_equal(ours.diagonal(-4).numpy(), a.diagonal(-4))
    assert_array_equal((ours + ours[::-1]).toarray().numpy(), (a + a[::-1]).toarray())


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64"])
def test_integers_of_a_narrow_range_are_counted(device, dtype):
    low = max(np.iinfo(dtype).min, -128)
    x = (low + 3 * np.random.default_rng(3).integers(0, 85, 5000)).astype(dtype)
    values, counts = tc.unique_counts(tc.asarray(x, device=device))
    assert values.dtype == dtype
    assert_array_equal((values.numpy(), counts.numpy()), np.unique(x, return_counts=True))


@pytest.mark.parametrize("ordered", [False, True])
def test_segments_are_the_same_whether_or_not_their_ids_ascend(device, ordered):
    rng = np.random.default_rng(4)
    ids, x = rng.integers(0, 600, 900), rng.integers(-9, 9, (900, 2)).astype(np.float32)
    ids = np.sort(ids) if ordered else ids
    wanted = np.full((600, 2), -np.inf, np.float32)
    np.maximum.at(wanted, ids, x)
    found = tc.segment_max(tc.asarray(x, device=device), tc.asarray(ids, device=device), 600)
    assert_array_equal(found.numpy(), wanted)


def test_a_failure_is_found_in_a_batch_too_large_to_fetch_its_statuses(device):
    a = np.tile(np.float32([[0, 2], [1, 0]]), (20_000, 1, 1))
    assert_array_equal(tc.linalg.inv(tc.asarray(a, device=device)).numpy(), np.linalg.inv(a))
    a[17_000] = 1
    with pytest.raises(tc.LinAlgError) as error:
        tc.linalg.inv(tc.asarray(a, device=device))
    assert error.value.batch_index == 17_000


def test_a_large_exponential_is_accurate_without_a_solve(device):
    a = np.random.default_rng(5).standard_normal((130, 130), np.float32) / 2
    wanted = scipy.linalg.expm(a.astype(np.float64))
    found = tc.linalg.expm(tc.asarray(a, device=device)).numpy()
    assert np.linalg.norm(found - wanted) < 1e-5 * np.linalg.norm(wanted)
