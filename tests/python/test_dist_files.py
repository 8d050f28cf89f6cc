"""Ranks read their own rows of a file, renumber them, and solve from the command line."""

import gzip
import json
import runpy
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc
from tercet import dist

on_ranks, own_rows, split, whole = itemgetter("on_ranks", "own_rows", "split", "whole")(
    runpy.run_path(Path(__file__).with_name("ranks.py"))
)
EXAMPLE = Path(__file__).parents[2] / "examples" / "solve_distributed.py"
UNEVEN = dist.Partition([0, 0, 7, 8, 24])


def poisson(side):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


def scrambled(a, block=1):
    nodes = np.random.default_rng(0).permutation(a.shape[0] // block)
    order = (block * nodes[:, None] + np.arange(block)).ravel()
    return sp.csr_array(a)[order][:, order]


def test_ranks_read_their_rows_of_a_matrix(device, tmp_path):
    rng = np.random.default_rng(1)
    wide = sp.random_array((24, 30), density=0.2, format="csr", rng=rng)
    half = sp.tril(wide[:, :24], -1) * (1 + 2j)
    files = {}
    for kind, a in {
        "general": wide,
        "symmetric": half + half.T + sp.eye_array(24),
        "skew-symmetric": half - half.T,
        "hermitian": half + half.conj().T,
    }.items():
        scipy.io.mmwrite(path := tmp_path / f"{kind}.mtx", a, symmetry=kind)
        scipy.io.mmwrite(dense := tmp_path / f"dense-{kind}.mtx", a.toarray(), symmetry=kind)
        (packed := tmp_path / f"{kind}.mtx.gz").write_bytes(gzip.compress(path.read_bytes()))
        files |= {path: a, dense: a, packed: a}
    for a in [*map(wide.asformat, ("csr", "csc", "coo", "dia")), wide.tobsr((3, 2))]:
        sp.save_npz(path := tmp_path / f"{a.format}.npz", a, compressed=a.format != "csc")
        files[path] = a

    def work(comm):
        for path, a in files.items():
            for rows in (None, UNEVEN):
                got = dist.load_sparse(comm, path, rows=rows)
                assert (got.shape, got.dtype) == (a.shape, a.dtype), path
                assert_array_equal(
                    got.local_rows().toarray().numpy(), own_rows(comm, a.toarray(), rows), path.name
                )
        got = dist.load_sparse(comm, tmp_path / "csr.npz", block_size=4, dtype="float32")
        assert (got.row_partition.offsets, got.dtype) == ((0, 8, 16, 20, 24), "float32")

    on_ranks(device, 4, work)


def test_ranks_read_their_rows_of_vectors(device, tmp_path):
    x = np.random.default_rng(2).random((24, 3))
    files = {"one.npy": x[:, 0], "c.npy": x, "f.npy": np.asfortranarray(x), "a.mtx": x, "t.csv": x}
    for name, values in files.items():
        tc.io.save(tmp_path / name, values)
    np.save(tmp_path / "long.npy", long := np.asfortranarray(np.arange(3e5).reshape(-1, 2)))

    def work(comm):
        for name, values in files.items():
            got = dist.load_dense(comm, tmp_path / name, rows=UNEVEN)
            assert got.partition == UNEVEN
            assert_array_equal(whole(got), values, strict=True)
        assert_array_equal(whole(dist.load_dense(comm, tmp_path / "long.npy")), long)

    on_ranks(device, 4, work)


@pytest.mark.parametrize("name", ["a.mtx", "csr.npz", "csc.npz", "coo.npz"])
def test_reading_takes_memory_for_a_share(tmp_path, name):
    a, path = poisson(250), tmp_path / name
    tc.io.save(path, tc.sparse.asarray(a, format="csr" if name == "a.mtx" else path.stem))
    peaks = []
    # The ranks share a pool, so a rank that held all would double its peak.
    for ranks in (1, 4):
        before = tc.memory_stats("cpu").in_use
        tc.reset_peak_memory("cpu")
        assert on_ranks("cpu", ranks, lambda comm: dist.load_sparse(comm, path).nnz)[0] == a.nnz
        peaks.append(tc.memory_stats("cpu").peak - before)
    assert peaks[1] < 1.5 * peaks[0]


def test_every_rank_gets_a_files_error(tmp_path):
    good = "%%MatrixMarket matrix coordinate real general\n4 4 2\n1 1 1\n4 4 1\n"
    parts = {"shape": [4, 4], "data": [1.0, 2.0], "indices": [0, 3], "indptr": [0, 1, 1, 1, 2]}
    cases = {}
    for name, text, cause in [
        ("word", good.replace("4 4 1", "4 4 x"), "word.mtx:4: "),
        ("short", good.replace("4 4 2", "4 4 3"), "cut short"),
    ]:
        (tmp_path / f"{name}.mtx").write_text(text)
        cases[f"{name}.mtx"] = cause
    for name, form, change, cause in [
        ("column", "csr", {"indices": [0, 4]}, "not a valid"),
        ("falling", "csr", {"indptr": [0, 2, 1, 1, 2]}, "rise"),
        ("few", "csr", {"data": [1.0]}, "1 elements for 2"),
        ("lines", "csc", {"indptr": [0, 1, 2]}, "3 elements"),
        ("row", "csc", {"indices": [0, -1]}, "outside"),
        ("lacking", "coo", {}, "lacks"),
    ]:
        np.savez(tmp_path / name, format=form.encode(), **parts | change)
        cases[f"{name}.npz"] = cause
    (tmp_path / "good.mtx").write_text(good)

    def work(comm):
        messages = []
        for name, cause in cases.items():
            with pytest.raises(tc.FormatError, match=cause) as caught:
                dist.load_sparse(comm, tmp_path / name)
            messages.append(str(caught.value))
        with pytest.raises(tc.FileError, match="absent"):
            dist.load_sparse(comm, tmp_path / ("absent.mtx" if comm.rank == 1 else "good.mtx"))
        for options in ({"rows": UNEVEN}, {"block_size": 3}):
            with pytest.raises(tc.ArgumentError, match=r"good\.mtx"):
                dist.load_sparse(comm, tmp_path / "good.mtx", **options)
        return messages

    first, *others = on_ranks("cpu", 3, work)
    assert others == [first] * 2


@pytest.mark.parametrize(("side", "block", "ranks"), [(24, 1, 4), (12, 2, 3), (2, 1, 5), (3, 1, 1)])
def test_renumbering_cuts_the_halo_and_can_be_undone(device, side, block, ranks):
    a = scrambled(sp.kron(poisson(side), np.tri(block)), block)
    x = np.random.default_rng(3).integers(99, size=(a.shape[0], 2))

    def work(comm):
        matrix, vector = split(comm, a), split(comm, x)
        order = dist.partition_graph(matrix, block_size=block)
        old = comm.all_gather(order.old_numbers).numpy()
        assert_array_equal(np.sort(old), np.arange(len(x)))
        assert_array_equal(old % block, np.arange(len(x)) % block)
        renumbered, moved = order.apply(matrix), order.apply(vector)
        assert renumbered.row_partition == moved.partition == order.partition
        wanted = own_rows(comm, a[old][:, old], order.partition)
        assert_array_equal(renumbered.local_rows().toarray().numpy(), wanted.toarray())
        assert_array_equal(whole(moved), x[old])
        assert_array_equal(order.restore(moved).local.numpy(), own_rows(comm, x))
        with pytest.raises(tc.ArgumentError, match="must be split as"):
            order.apply(split(comm, x[1:]))
        if side > 10:
            assert renumbered.halo_size < matrix.halo_size / 4
            assert wanted.shape[0] < 1.1 * len(x) / ranks

    on_ranks(device, ranks, work)


def test_the_example_solves_from_the_command_line(mpirun, tmp_path):
    a = scrambled(poisson(60))
    x = np.random.default_rng(4).random(a.shape[0])
    files = [tmp_path / name for name in ("a.mtx.gz", "b.mtx", "x.npy")]
    tc.io.save(files[0], tc.sparse.asarray(a))
    tc.io.save(files[1], a @ x)
    done = mpirun(3, EXAMPLE, *files[:2], "--renumber", "--json", "-o", files[2])
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["iterations"] <= 14
    assert report["halo_renumbered"] < report["halo"] / 10
    assert_allclose(np.load(files[2]), x, atol=1e-5)

    done = mpirun(2, EXAMPLE, tmp_path / "absent.mtx")
    assert (done.returncode, done.stderr.count("absent.mtx")) == (2, 1)
