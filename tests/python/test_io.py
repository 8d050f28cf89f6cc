import errno

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import tercet as tc


def test_npy_files_pass_to_and_from_numpy(tmp_path, put, device, random, dtype):
    host = random((3, 4), dtype)
    tc.io.save(tmp_path / "ours.npy", put(host))
    assert_array_equal(np.load(tmp_path / "ours.npy"), host, strict=True)
    np.save(tmp_path / "theirs.npy", host.T)
    x = tc.io.load(str(tmp_path / "theirs.npy"), device=device)
    assert x.device == device
    assert_array_equal(x.numpy(), host.T, strict=True)


def test_matrix_market_files_pass_to_and_from_scipy(tmp_path, device):
    host = sp.random_array((6, 5), density=0.4, rng=1)
    path = tmp_path / "a.mtx.gz"
    tc.io.save(path, host)
    assert_array_equal(scipy.io.mmread(path, spmatrix=False).toarray(), host.toarray())
    assert tc.io.load(path, format="csc", device=device).format == "csc"
    assert_array_equal(tc.io.load_dense(path, device=device).numpy(), host.toarray())


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match=r"absent\.mtx") as caught:
        tc.io.load(tmp_path / "absent.mtx")
    assert isinstance(caught.value, tc.FileError)
    assert caught.value.errno == errno.ENOENT


def test_a_broken_file_is_reported_with_its_line(tmp_path):
    path = tmp_path / "zero.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n0 0 5\n1 1 6\n")
    with pytest.raises(tc.FormatError, match=r"zero\.mtx:3"):
        tc.io.load(path)
    assert tc.io.load_sparse(path, zero_based=True).toarray().tolist() == [[5, 0], [0, 6]]


REAL_MATRICES = """
1138_bus Trefethen_2000 add32 bayer10 bcsstk13 bcsstk15 bcsstk33 c-39 ca-AstroPh cora email-Eu-core
ex31 illc1850 lp_e226 luxembourg_osm mhd1280b plsk1919 qc324_rebuilt rajat01 west0479
"""


@pytest.mark.parametrize("name", REAL_MATRICES.split())
def test_a_real_matrix_is_read_and_multiplied_as_by_scipy(matrices, device, name):
    path = matrices / f"{name}.mtx.gz"
    a, host = tc.io.load(path, device=device), sp.csr_array(scipy.io.mmread(path, spmatrix=False))
    assert (a.to_scipy() != host).nnz == 0
    want = host @ host.T
    assert abs((a @ a.T).to_scipy() - want).max() <= 1e-13 * abs(want).max()
    x = np.random.default_rng(0).integers(1, 9, (5, host.shape[0])).astype(host.dtype)
    assert abs((x @ a).numpy() - x @ host).max() <= 1e-13 * (x @ abs(host)).real.max()


def test_a_notebook_gets_a_picture(device):
    a = tc.sparse.eye_array(1000, device=device, dtype="float32")
    assert "1000 x 1000, 1000 entries" in a._repr_svg_()
    assert tc.io.Spy(a, size=2).counts.tolist() == [[500, 0], [0, 500]]
    assert tc.io.Spy(np.eye(2))._repr_png_().startswith(b"\x89PNG")


def test_a_misspelt_option_is_refused(tmp_path):
    with pytest.raises(TypeError, match="skiprows"):
        tc.io.load(tmp_path / "a.csv", skiprows=1)


def test_a_first_row_with_a_comment_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "t.txt").write_text("1 2 3 4 # the very first row of all\n5 6 7 8\n")
    with pytest.raises(tc.FormatError, match=r"t\.txt:1: .* neither a header nor a row"):
        tc.io.load(tmp_path / "t.txt")


@pytest.mark.parametrize(
    ("text", "options"), [(",a,b\n0,1.5,\n1,2.5,\n", {}), ("a 1.5\nb 2.5\n", {"skip_columns": 1})]
)
def test_labels_are_dropped_beside_a_single_column(tmp_path, text, options):
    (tmp_path / "t.txt").write_text(text)
    assert tc.io.load(tmp_path / "t.txt", **options).tolist() == [[1.5], [2.5]]


def test_a_member_is_not_found_by_a_part_of_its_name(tmp_path):
    np.savez(tmp_path / "z.npz", **{"w": np.ones(1), "w.grad": np.zeros(1)})
    assert tc.io.load(tmp_path / "z.npz", member="w").tolist() == [1]
    assert tc.io.load(tmp_path / "z.npz", member="w.grad").tolist() == [0]
