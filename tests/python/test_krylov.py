import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla

import tercet as tc
from tercet.sparse import linalg

SQUARE = ["cg", "minres", "bicgstab", "cgs", "qmr", "gmres", "lgmres", "bicg", "tfqmr", "gcrotmk"]


def laplacian(side, neumann=False):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side)).tolil()
    if neumann:
        line[0, 0] = line[-1, -1] = 1
    return sp.csr_array(sp.kronsum(line, line))


def matrix_for(name, dtype, side=8):
    a = laplacian(side) + sp.eye_array(side**2)
    skew = sp.diags_array([0.3, -0.3], offsets=[1, -1], shape=a.shape)
    if dtype.kind == "c":
        a = a + 1j * skew
    return sp.csr_array(a if name in ("cg", "minres") else a + skew).astype(dtype)


def relative_residual(a, x, b):
    return np.linalg.norm(b - a @ x.numpy()) / np.linalg.norm(b)


@pytest.mark.parametrize("name", SQUARE)
def test_a_result_unpacks_as_scipys(name, dtype, put, random):
    a, b = matrix_for(name, dtype), random(64, dtype)
    result = getattr(linalg, name)(a, put(b[:, None]), rtol=1e-4)
    x, info = result
    assert (info, result.converged, result.status) == (0, True, "converged")
    assert (x.shape, x.dtype, x.device) == ((64,), dtype, put(b).device)
    assert relative_residual(a, x, b) <= 1.01e-4
    assert result.residual_norm == pytest.approx(np.linalg.norm(b - a @ x.numpy()), rel=0.02)
    assert len(result.history) == result.iterations + 1
    assert result.history[0] == pytest.approx(np.linalg.norm(b), rel=1e-5)


@pytest.mark.parametrize("preconditioned", [False, True])
@pytest.mark.parametrize("name", ["cg", "minres", "bicg", "bicgstab", "cgs", "qmr"])
def test_the_iterates_are_scipys(name, preconditioned, put, random):
    dtype = np.dtype("float64" if name == "minres" else "complex128")
    a, b, x0 = matrix_for(name, dtype), random(64, dtype), random(64, dtype)
    options = {"rtol": 1e-14, "maxiter": 5}
    if preconditioned:
        m = spla.aslinearoperator(sp.diags_array(np.linspace(1, 3, 64)))
        options |= {"M1": m, "M2": m @ m} if name == "qmr" else {"M": m}
    if name == "minres":
        options["shift"], x0 = 1.7, None  # SciPy leaves the shift out of a first residual
    ours, theirs = [], []
    _, info = getattr(linalg, name)(a, put(b), x0, callback=ours.append, **options)
    getattr(spla, name)(a, b, x0, callback=lambda x: theirs.append(x.copy()), **options)
    assert info == 5
    np.testing.assert_allclose([x.numpy() for x in ours], theirs, atol=1e-10)


@pytest.mark.parametrize("callback_type", ["x", "pr_norm", "legacy"])
def test_gmres_calls_back_as_scipys(callback_type, put, random):
    a, b = matrix_for("gmres", np.dtype("complex128")), random(64, "complex128")
    options = {"rtol": 1e-14, "restart": 3, "maxiter": 4, "callback_type": callback_type}
    ours, theirs = [], []
    x, info = linalg.gmres(a, put(b), callback=lambda v: ours.append(np.array(v)), **options)
    want, _ = spla.gmres(a, b, callback=lambda v: theirs.append(np.array(v)), **options)
    assert info == 4
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    np.testing.assert_allclose(x.numpy(), want, atol=1e-12)


@pytest.mark.parametrize("prepend", [False, True])
def test_lgmres_keeps_scipys_corrections(prepend, put, random):
    a, b = laplacian(8), random(64)
    options = {"rtol": 1e-14, "maxiter": 2, "inner_m": 3, "outer_k": 2, "prepend_outer_v": prepend}
    ours, theirs, x, want = [], [], None, None
    for _ in range(2):
        x, _ = linalg.lgmres(a, put(b), x, outer_v=ours, **options)
        want, _ = spla.lgmres(a, b, want, outer_v=theirs, **options)
        np.testing.assert_allclose(x.numpy(), want, atol=1e-10)
    np.testing.assert_allclose([v.numpy() for v, _ in ours], [v for v, _ in theirs], atol=1e-10)
    assert linalg.lgmres(a, put(b), outer_v=ours[:1] * 3, prepend_outer_v=prepend).converged


@pytest.mark.parametrize("name", ["cg", "minres", "gmres", "lgmres"])
def test_a_preconditioner_makes_up_for_bad_scaling(name, put, random):
    scales = sp.diags_array(10 ** np.random.default_rng(0).uniform(-5, 5, 225))
    a, b = sp.csr_array(scales @ laplacian(15) @ scales), random(225)
    result = getattr(linalg, name)(a, put(b), rtol=1e-4, M=sp.diags_array(1 / a.diagonal()))
    assert result.converged
    assert relative_residual(a, result.x, b) <= 1.1e-4


def test_flexible_gmres_takes_an_inner_solve(device, put, random):
    a, b = laplacian(12), random(144)
    placed = tc.sparse.asarray(a, device=device)
    inner = linalg.LinearOperator(
        a.shape, lambda r: linalg.cg(placed, r, maxiter=4).x, device=device
    )
    result = linalg.gmres(placed, put(b), rtol=1e-8, M=inner, flexible=True)
    assert result.converged
    assert result.iterations < 20
    assert relative_residual(a, result.x, b) <= 1e-8


@pytest.mark.parametrize("damp", [0.0, 0.5])
@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_least_squares_give_scipys_tuples(shape, damp, put, random):
    a, b, x0 = random(shape), random(shape[0]), random(shape[1])
    for name, limit in (("lsqr", {"iter_lim": 5, "calc_var": True}), ("lsmr", {"maxiter": 5})):
        ours = getattr(linalg, name)(a, put(b), damp, x0=x0, **limit)
        theirs = getattr(spla, name)(a, b, damp, x0=x0, **limit)
        assert ours.status == "max_iterations"
        assert ours.residual_norm == pytest.approx(np.linalg.norm(b - a @ theirs[0]))
        # SciPy has other estimates of these.
        own = {3, 8} if name == "lsqr" else {5, 6}
        for i, (got, want) in enumerate(zip(ours, theirs, strict=True)):
            if i not in own:
                np.testing.assert_allclose(np.array(got), want, rtol=1e-8, err_msg=f"{name} {i}")
        solved = getattr(linalg, name)(a, put(b), damp, 1e-10, 1e-10, 1e8, 100)
        stacked = np.vstack([a, damp * np.eye(shape[1])])
        want = np.linalg.lstsq(stacked, np.concatenate([b, np.zeros(shape[1])]))[0]
        assert solved.converged
        np.testing.assert_allclose(solved.x.numpy(), want, atol=1e-8)


@pytest.mark.parametrize("name", ["lsqr", "lsmr"])
def test_least_squares_name_their_ends(name, put, random):
    solve, b = getattr(linalg, name), random(20)
    a = np.diag(np.logspace(0, -6, 20))
    assert solve(a, put(0 * b))[1:3] == (0, 0)
    assert solve(a, put(a @ b), x0=b)[1:3] == (0, 0)
    limited = solve(a, put(b), conlim=50)
    assert (limited.status, limited[1]) == ("singular", 3)
    exhausted = solve(random((20, 4)), put(b), 0, 0, 0, 0, 100)
    assert (exhausted.status, exhausted[1]) == ("stagnation", 5)
    assert solve(a * np.nan, put(b)).status == "not_finite"


@pytest.mark.parametrize("name", SQUARE)
def test_a_singular_system_is_solved_only_if_it_can_be(name, put, random):
    a, b = laplacian(6, neumann=True), random(36) + 0.5
    result = getattr(linalg, name)(a, put(b), rtol=1e-10)
    assert (result.status, result.info < 0) == ("singular", True)
    assert result.residual_norm == pytest.approx(np.linalg.norm(b - a @ result.x.numpy()))
    assert result.residual_norm <= np.linalg.norm(b) * (1 + 1e-12)
    assert getattr(linalg, name)(a, put(b - b.mean()), rtol=1e-10).converged


@pytest.mark.parametrize("name", SQUARE)
def test_a_goal_below_the_rounding_error_ends_in_stagnation(name, put, random):
    a, b = laplacian(10).astype("float32"), random(100, "float32")
    result = getattr(linalg, name)(a, put(b), rtol=1e-10)
    assert (result.status, result.info > 0) == ("stagnation", True)
    assert relative_residual(a, result.x, b) < 1e-5


def test_operands_of_other_kinds(put, random):
    a, b = laplacian(5), random(25, "complex128")
    want = np.linalg.solve(a.toarray(), b)
    for operand in (
        a.astype("int32"),
        a.toarray(),
        a.tocsc(),
        tc.sparse.asarray(a.tobsr((5, 5)), device=put(b).device),
        spla.aslinearoperator(a.astype("float32")),
    ):
        x, info = linalg.cg(operand, put(b), "Mb", rtol=1e-12, M=sp.eye_array(25) / 4)
        assert info == 0
        np.testing.assert_allclose(x.numpy(), want, atol=1e-10)
    assert linalg.cg(-a, put(b)).converged
    assert linalg.gmres([[2, 0], [0, 4]], [2, 4]).x.numpy() == pytest.approx([1, 1])


def test_errors_reach_the_caller():
    a, b = laplacian(3), np.arange(9.0)
    for call, text in [
        (lambda: linalg.cg(a, b[:4]), r"b must be \[9\]"),
        (lambda: linalg.cg(a, b, "bM"), "x0 must be"),
        (lambda: linalg.cg(a, b, rtol="small"), "rtol must be"),
        (lambda: linalg.cg(a, b, callback=3), "callback must be"),
        (lambda: linalg.gmres(a, b, callback_type="r"), "callback_type must be"),
        (lambda: linalg.minres(sp.triu(a), b, check=True), "A is not Hermitian"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()
    assert linalg.minres(a, b, check=True).converged
    with pytest.raises(ZeroDivisionError):
        linalg.cg(a, b, callback=lambda x: 1 / 0)


def test_ctrl_c_stops_a_long_solve(run):
    program = """
import signal, threading, time
n = 300_000
a = tc.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
for solve in (tc.sparse.linalg.cg, tc.sparse.linalg.gmres, tc.sparse.linalg.lsqr):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        solve(a, np.ones(n))
    assert time.monotonic() - start < 5
"""
    run(program, TERCET_DEVICE="cpu")


@pytest.mark.parametrize(
    ("file", "name"),
    [("1138_bus", "cg"), ("1138_bus", "minres"), ("add32", "bicgstab"), ("add32", "gmres")],
)
def test_real_systems(file, name, matrices, device):
    a = tc.io.load(matrices / f"{file}.mtx.gz", device=device)
    host = a.to_scipy()
    b = host @ np.ones(a.shape[0])
    result = getattr(linalg, name)(a, b, rtol=1e-8, M=sp.diags_array(1 / host.diagonal()))
    assert result.converged
    assert relative_residual(host, result.x, b) <= 1e-8


@pytest.mark.parametrize("truncate", ["oldest", "smallest"])
def test_gcrotmk_gains_from_the_directions_that_it_keeps(device, random, truncate):
    host = sp.diags_array([-1.2, 2.01, -0.8], offsets=[-1, 0, 1], shape=(60, 60), format="csr")
    a, b, kept = tc.sparse.asarray(host * 1e120, device=device), random(60), []
    options = {"rtol": 1e-9, "m": 6, "k": 5, "truncate": truncate}
    first = linalg.gcrotmk(a, b, CU=kept, **options)
    assert first.converged
    steps = []
    spla.gcrotmk(host, b, callback=steps.append, **options)
    assert first.iterations <= 7 * len(steps)
    c, u = (np.array([pair[side].numpy() for pair in kept[:-1]]).T for side in (0, 1))
    np.testing.assert_allclose(c.T @ c, np.eye(5), atol=1e-10)
    np.testing.assert_allclose(host @ u * 1e120, c, atol=1e-10)
    again = linalg.gcrotmk(a, b, CU=kept, discard_C=True, **options)
    assert again.converged
    assert again.iterations == 0
    assert all(c is None for c, _ in kept)
