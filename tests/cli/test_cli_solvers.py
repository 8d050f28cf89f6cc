import os
import pty
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose


def line(n, drift=0.0):
    return sp.diags_array([-1 - drift, 2, -1 + drift], offsets=[-1, 0, 1], shape=(n, n))


def grid(side, drift=0.0):
    return sp.kronsum(line(side, drift), line(side))


def saved(a, name="a.mtx"):
    scipy.io.mmwrite(name, a)
    return name


def on_terminal(tercet, *words):
    """Starts the command with standard error on a terminal, and gives its first text there."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [tercet.program, *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=theirs,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    return process, ours, os.read(ours, 1000).decode()


@pytest.mark.parametrize(
    ("a", "method", "preconditioner"),
    [
        (grid(6), "cholesky", "none"),
        (grid(6, 0.5), "lu", "none"),
        (sp.vstack([grid(6), grid(6, 0.5)]), "qr", "none"),
        (grid(101), "cg", "multigrid"),
        (abs(grid(101)) + sp.eye_array(101**2), "cg", "ic0"),
        (-grid(101) - sp.eye_array(101**2), "minres", "none"),
        (grid(101, 0.5), "gmres", "ilu0"),
    ],
)
def test_solve_picks_a_method_and_says_which(tercet, a, method, preconditioner):
    report = tercet.report("solve", saved(a), "--check")
    assert (report["method"], report["preconditioner"]) == (method, preconditioner)
    assert "abandoned" not in report
    assert_allclose(report["solution"], 1, rtol=1e-5)


def test_solve_says_what_it_gave_up(tercet):
    result = tercet.run("solve", saved(grid(6) - 2.1 * sp.eye_array(36)), "--check")
    assert "cholesky failed" in result.stderr
    assert "not positive definite" in result.stdout


@pytest.mark.parametrize(
    "method", ["dense", "qr", "cg", "minres", "gmres", "lgmres", "bicgstab", "cgs", "qmr", "lsqr"]
)
def test_every_method_solves_complex_columns(tercet, method):
    x = np.random.default_rng(0).normal(size=(36, 2)) * (1 + 2j)
    np.save("b.npy", grid(6) @ x)
    tercet.run("solve", saved(grid(6)), "b.npy", "--method", method, "--check", "-o", "x.npy")
    assert_allclose(np.load("x.npy"), x, atol=1e-5)


@pytest.mark.parametrize("name", ["none", "jacobi", "block-jacobi", "chebyshev", "ilu0", "ilut"])
def test_a_preconditioner_can_be_named(tercet, name):
    report = tercet.report("solve", saved(grid(6)), "--preconditioner", name, "--rtol", 1e-10)
    assert report["preconditioner"] == name
    assert report["relative_residual"] <= 1e-10


def test_the_plot_has_a_point_for_each_iteration(tercet):
    report = tercet.report("solve", saved(grid(9)), "--preconditioner", "jacobi", "--plot", "h.svg")
    (curve,) = ElementTree.parse("h.svg").iterfind(".//{*}polyline")
    heights = [float(point.split(",")[1]) for point in curve.get("points").split()]
    assert len(heights) == report["iterations"] + 1
    assert heights[-1] > heights[0]
    assert sorted(os.listdir()) == ["a.mtx", "h.svg"]


def test_a_solve_that_does_not_converge_writes_only_its_plot(tercet):
    words = ["--preconditioner", "none", "--maxiter", 3, "-o", "x.npy", "--plot", "h.svg"]
    report = tercet.report("solve", saved(grid(9)), *words, status=1)
    assert (report["status"], report["iterations"]) == ("max_iterations", 3)
    assert sorted(os.listdir()) == ["a.mtx", "h.svg"]


@pytest.mark.parametrize(
    ("a", "words", "status", "cause"),
    [
        ([[1, 2], [2, 4]], ["solve"], 1, "singular: column"),
        (np.arange(1, 10).reshape(3, 3) / 10, ["solve"], 1, "singular"),
        ([[1, 0], [np.nan, 4]], ["solve"], 1, "entry [2, 1]"),
        ([[1, 0], [2, 4]], ["solve", "--method", "cg"], 2, "not symmetric"),
        ([[1, 2]], ["solve", "--method", "lu"], 2, "not square"),
        ([[1]], ["solve", "--method", "lu", "--rtol", 0.1], 2, "need an iterative method"),
        ([[1]], ["solve", "--plot", "h.png"], 2, ".svg"),
        ([[1]], ["solve", "--plot", "no/h.svg"], 2, "No such"),
        ([[1]], ["solve", "--maxiter", 0], 2, "positive"),
        ([[1]], ["solve", "--rtol", "nan"], 2, "below 1"),
        ([[1]], ["eig", "-k", 2], 2, "k must be"),
        ([[1]], ["eig", "--sigma", 2], 2, "requires -k"),
        (line(300).toarray(), ["eig", "-k", 2, "--maxiter", 1], 1, "0 of 2 converged"),
    ],
)
def test_a_failure_names_its_cause(tercet, a, words, status, cause):
    assert cause in tercet.error(*words, saved(sp.coo_array(a)), "-o", "x.npy", status=status)
    assert os.listdir() == ["a.mtx"]


@pytest.mark.parametrize(
    ("words", "part"),
    [([], slice(-6, None)), (["--which", "SA"], slice(6)), (["--sigma", -1], slice(6))],
)
def test_eig_finds_a_few_pairs_of_a_sparse_matrix(tercet, words, part):
    a = grid(12)
    report = tercet.report("eig", saved(a), "-k", 6, *words, "-o", "e.npy", "--check")
    assert (report["storage"], report["method"]) == ("sparse", "eigsh")
    assert_allclose(report["eigenvalues"], np.linalg.eigvalsh(a.toarray())[part])
    vectors = np.load("e.vectors.npy")
    assert_allclose(a @ vectors, vectors * np.load("e.values.npy"), atol=1e-12)


def test_eig_takes_a_matrix_that_is_not_symmetric(tercet):
    report = tercet.report("eig", saved(line(30, 2.0).toarray()), "-k", 2, "--check")
    height = 2 * np.sqrt(3) * np.cos(np.pi / 31)
    assert_allclose(report["eigenvalues"], [[2, height], [2, -height]], rtol=1e-6)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["solve", "--method", "cg", "--preconditioner", "none"], "cg: iteration"),
        (["eig", "-k", 2], "eigsh: restart"),
    ],
)
def test_a_terminal_shows_progress_and_ctrl_c_stops_it(tercet, words, shown):
    process, terminal, text = on_terminal(tercet, *words, saved(line(200_000)), "-o", "x.npy")
    try:
        assert shown in text
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
        assert "interrupted" in os.read(terminal, 10_000).decode()
        assert os.listdir() == ["a.mtx"]
    finally:
        process.kill()
        process.communicate()
        os.close(terminal)


def test_a_pipe_gets_no_progress(tercet):
    assert tercet.run("solve", saved(grid(9)), "--method", "cg").stderr == ""


@pytest.mark.parametrize("name", ["bcsstk15", "c-39", "add32", "bayer10", "mhd1280b"])
def test_real_systems_are_solved(tercet, matrices, name):
    assert tercet.report("solve", matrices / f"{name}.mtx.gz", "--check")["passed"]
