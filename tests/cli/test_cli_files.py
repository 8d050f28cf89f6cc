"""`info` and `convert`, against NumPy's and SciPy's readers and writers."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

DTYPES = ["?", "i1", ">i2", "i4", "i8", "u1", "u2", ">u4", "u8", "f2", "f4", ">f8", ">c8", "c16"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_and_scipy_read_back_every_dtype_exactly(tercet, dtype):
    x = np.asfortranarray(np.random.default_rng(0).uniform(0, 100, (3, 4))).astype(dtype)
    np.save("x.npy", x)
    tercet.run("convert", "x.npy", "y.npy")
    tercet.run("convert", "x.npy", "-o", "y.mtx.gz")
    assert np.load("y.npy").dtype == x.dtype.newbyteorder("=")
    assert_array_equal(np.load("y.npy"), x)
    assert_array_equal(scipy.io.mmread("y.mtx.gz"), x)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.coo_array])
def test_what_scipy_writes_is_read_and_described(tercet, symmetry, storage):
    x = np.random.default_rng(0).normal(size=(4, 4, 2)) @ [1, 1j]
    x += {"general": 0, "symmetric": x.T, "skew-symmetric": -x.T, "hermitian": x.conj().T}[symmetry]
    scipy.io.mmwrite("x.mtx", storage(x), symmetry=symmetry, precision=17)
    tercet.run("convert", "x.mtx", "x.npy")
    assert_array_equal(np.load("x.npy"), x)
    report = tercet.report("info", "x.mtx")
    assert (report["shape"], report["symmetry"]) == ([4, 4], symmetry)
    assert report["norm"] == pytest.approx(np.linalg.norm(x))


def test_a_stored_zero_does_not_break_symmetry(tercet):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 5\n1 2 0\n")
    report = tercet.report("info", "a.mtx")
    assert (report["nnz"], report["zeros"], report["symmetry"]) == (2, 1, "symmetric")


def test_convert_changes_storage_on_request(tercet):
    x = np.array([[0, np.inf], [np.nan, 0]])
    np.save("x.npy", x)
    assert tercet.report("convert", "x.npy", "s.mtx", "--sparse")["nnz"] == 2
    tercet.run("convert", "s.mtx", "d.mtx", "--dense")
    assert_array_equal(scipy.io.mmread("s.mtx").toarray(), x)
    assert_array_equal(scipy.io.mmread("d.mtx"), x)


def test_a_zero_based_file_names_the_option_that_reads_it(tercet):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n0 0 5\n1 1 6\n")
    message = tercet.error("convert", "a.mtx", "a.npy", status=2)
    assert "a.mtx:3:" in message
    assert "--zero-based" in message
    tercet.run("convert", "a.mtx", "a.npy", "--zero-based")
    assert_array_equal(np.load("a.npy"), [[5, 0], [0, 6]])


@pytest.mark.parametrize("name", ["west0479", "mhd1280b", "plsk1919", "Trefethen_2000"])
def test_real_matrices_convert_as_scipy_reads_them(tercet, matrices, name):
    tercet.run("convert", matrices / f"{name}.mtx.gz", "a.mtx")
    ours, theirs = scipy.io.mmread("a.mtx"), scipy.io.mmread(matrices / f"{name}.mtx.gz")
    assert (ours.nnz, ours.dtype) == (theirs.nnz, theirs.dtype)
    assert (ours.tocsr() != theirs.tocsr()).nnz == 0
