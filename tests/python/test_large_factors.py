"""Factorizations of matrices that take several blocks, threads or launches."""

import os

import numpy as np
import pytest
import scipy.linalg

import tercet as tc

SMALL = "TERCET_TEST_SMALL" in os.environ
# Only a real GPU needs such sizes to leave its cache, or to fill its multiprocessors.
HUGE = not SMALL and os.environ.get("TERCET_TEST_DEVICE", "").startswith("cuda")


@pytest.fixture(autouse=True)
def own_kernels():
    with tc.options(provider="native"):
        yield


def assert_product(got, want):
    longest_row = np.linalg.norm(want, axis=-1).max()
    bound = 4 * max(want.shape[-2:]) * np.finfo(want.dtype).eps * longest_row
    assert np.abs(got - want).max() <= bound


def assert_orthonormal(q):
    assert_product(q.conj().mT @ q, np.eye(q.shape[-1], dtype=q.dtype))


def definite(a):
    return a + a.conj().mT + 8 * np.sqrt(a.shape[-1]) * np.eye(a.shape[-1], dtype=a.dtype)


# One block of threads, a cluster, and more blocks than a cluster of the emulator holds.
TALL = [(200, 40), (400, 40), (900, 33), (1100, 21)]
BEYOND_THE_CACHE = [(2200, 2200), (9000, 70), (5, 900, 1000)] if HUGE else [(2, 260, 260)]


@pytest.mark.parametrize("shape", [*TALL, (70, 130), *BEYOND_THE_CACHE])
def test_lu_chooses_the_pivots_of_lapack(put, random, shape):
    a = random(shape)
    lu, pivots = (x.numpy() for x in tc.linalg.lu_factor(put(a)))
    for index in np.ndindex(shape[:-2]):
        want_lu, want_pivots = scipy.linalg.lu_factor(a[index])
        np.testing.assert_array_equal(pivots[index], want_pivots)
        np.testing.assert_allclose(lu[index], want_lu, rtol=0, atol=1e-8)


@pytest.mark.parametrize("rows", [200, 400, 900])
def test_lu_takes_the_first_of_equal_pivots(put, rows):
    a = np.eye(rows, 33)
    a[:, 0] = 0
    a[[rows // 3, rows // 2, rows - 1], 0] = [-2, 2, 2]
    assert tc.linalg.lu_factor(put(a)).pivots.numpy()[0] == rows // 3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1, 1e-33, 1e33])
def test_lu_of_a_panel_cancels_a_repeated_row_exactly(put, random, dtype, scale):
    a = random((30, 30), dtype) * scale
    a[17] = a[4]
    assert tc.linalg.lu_factor(put(a)).info.numpy() == 30


@pytest.mark.parametrize("shape", TALL)
def test_qr_of_tall_panels(put, random, shape):
    a = random(shape)
    q, r = (x.numpy() for x in tc.linalg.qr(put(a)))
    assert_product(q @ r, a)
    assert_orthonormal(q)


@pytest.mark.skipif(SMALL, reason="the emulator is too slow for this size")
@pytest.mark.parametrize(
    ("shape", "dtype", "mode"),
    [((390, 390), "complex64", "reduced"), ((500, 397), "float64", "complete")],
)
def test_qr_that_threads_share(put, random, shape, dtype, mode):
    a = random(shape, dtype)
    q, r = (x.numpy() for x in tc.linalg.qr(put(a), mode=mode))
    assert_product(q @ r, a)
    assert_orthonormal(q)


@pytest.mark.parametrize("n", [290, 4300] if HUGE else [290] if SMALL else [290, 500])
def test_cholesky_in_bands_names_a_late_pivot(put, random, n):
    a = definite(random((n, n)))
    lower = tc.linalg.cholesky(put(a)).numpy()
    assert not np.triu(lower, 1).any()
    np.testing.assert_allclose(lower, np.linalg.cholesky(a), rtol=0, atol=1e-12)
    a[n - 30, n - 30] = -1
    assert tc.linalg.cholesky_ex(put(a)).info.numpy() == n - 29


def test_cholesky_of_squares_is_exact(put):
    roots = np.arange(1.0, 151)
    np.testing.assert_array_equal(
        tc.linalg.cholesky(put(np.diag(roots**2))).numpy(), np.diag(roots)
    )


@pytest.mark.parametrize("shape", [(100, 100)] if SMALL else [(600, 600), (3, 130, 130)])
def test_svd_of_a_complex_matrix_that_blocks_share(put, random, shape):
    a = random(shape, "complex64")
    u, s, vh = (x.numpy() for x in tc.linalg.svd(put(a)))
    assert_product(u * s[..., None, :] @ vh, a)
    assert_orthonormal(u)
    assert_orthonormal(vh)


@pytest.mark.parametrize("n", [3, 12] if SMALL else [3, 12, 31, 50])
def test_small_eigenproblems_owe_nothing_to_their_neighbours(put, random, n):
    a = definite(random((9, n, n), "float32")).astype("float32")
    a[1] = np.eye(n)
    a[2] = 1
    grades = np.logspace(0, -15, n, dtype="float32")
    a[3] *= np.outer(grades, grades)
    a[4] *= np.outer(grades, grades)[::-1, ::-1]
    w, v = (x.numpy() for x in tc.linalg.eigh(put(a)))
    for i in range(len(a)):
        assert_product(v[i] * w[i] @ v[i].T, a[i])
        assert_orthonormal(v[i])
    a[[0, 5]] = np.nan
    others = tc.linalg.eigh_ex(put(a))
    assert list(others.info.numpy()) == [-1, 0, 0, 0, 0, -1, 0, 0, 0]
    np.testing.assert_array_equal(others.eigenvectors.numpy()[1:5], v[1:5])


@pytest.mark.skipif(not HUGE, reason="only a large GPU goes through a band")
def test_a_matrix_with_nan_spoils_no_other_in_a_band(put, random):
    n = 5600
    a = definite(random((2, n, n)))
    a[0, 70, 3] = np.nan
    w, v, info = (x.numpy() for x in tc.linalg.eigh_ex(put(a)))
    assert list(info) == [-1, 0]
    probes = random((3, n))
    assert_product(probes @ v[1] * w[1] @ v[1].T, probes @ a[1])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [33, 77] if SMALL else [33, 77, 449])
def test_cholesky_reads_nothing_above_the_diagonal(put, random, dtype, n):
    a = definite(random((n, n), dtype)).astype(dtype)
    lower = tc.linalg.cholesky(put(np.where(np.tri(n, dtype=bool), a, np.nan))).numpy()
    assert not np.triu(lower, 1).any()
    assert_product(lower @ lower.conj().T, a)


@pytest.mark.parametrize("shape", [(449, 449), (418, 418), (400, 530), (700, 390)])
@pytest.mark.parametrize("name", ["lu_factor", "qr", "cholesky"])
def test_tasks_give_the_same_bits_on_any_number_of_threads(device, random, name, shape):
    if device != tc.Device("cpu"):
        pytest.skip("only the CPU has threads to vary")
    a = definite(random((shape[0],) * 2)) if name == "cholesky" else random(shape)

    def factors(threads):
        with tc.options(threads=threads):
            found = getattr(tc.linalg, name)(tc.asarray(a))
        return [x.numpy() for x in ([found] if name == "cholesky" else found)]

    alone = factors(1)
    for threads in (2, 7):
        for got, want in zip(factors(threads), alone, strict=True):
            np.testing.assert_array_equal(got, want)
    if name == "qr":
        assert_product(alone[0] @ alone[1], a)
    elif name == "cholesky":
        assert_product(alone[0] @ alone[0].T, a)
    else:
        np.testing.assert_allclose(alone[0], scipy.linalg.lu_factor(a)[0], rtol=0, atol=1e-9)
