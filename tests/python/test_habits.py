"""What programs for NumPy and SciPy do as a matter of course."""

import math
import random as plain_random
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.optimize
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc
from tercet import autodiff as ad
from tercet.sparse.linalg import LinearOperator

ROWS = np.arange(24, dtype="float32").reshape(8, 3)


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("shape", [(24,), (8, 3), (6, 2, 2)])
@pytest.mark.parametrize("rng", [np.random.default_rng, np.random.RandomState, plain_random.Random])
def test_a_shuffle_permutes_the_rows(put, rng, shape):
    x, order = put(ROWS.reshape(shape)), list(range(shape[0]))
    rng(0).shuffle(x)
    rng(0).shuffle(order)
    assert_array_equal(x.numpy(), ROWS.reshape(shape)[order])


@pytest.mark.parametrize(
    "swap",
    [
        "x[0], x[2] = x[2], x[0]",
        "x[:, 0], x[:, 2] = x[:, 2], x[:, 0]",
        "x[:4], x[4:] = x[4:], x[:4]",
        "x[0][:], x[2][:] = x[2], x[0]",
        "x[1], y[3] = y[3], x[1]",
        "x[1], x[1] = x[1], x[1]",
        "kept = x[0]; x[0] = x[2]; x[2] = kept",
    ],
)
def test_views_can_be_swapped(put, swap):
    got, want = {"x": put(ROWS), "y": put(-ROWS)}, {"x": ROWS.copy(), "y": -ROWS}
    exec(swap, got)
    # NumPy swaps only if what is read is copied.
    targets, _, read = swap.partition(" = ")
    exec(f"{targets} = " + re.sub(r"\](?! =)", "].copy()", read), want)
    assert_array_equal(got["x"].numpy(), want["x"])
    assert_array_equal(got["y"].numpy(), want["y"])


@pytest.mark.parametrize(
    "steps",
    [
        "row = x[0]; x[0] = x[2]; x[1] = row",
        "row = x[0]; x[0] = x[2]; row += 1; x[2] = row",
        "row = x[0]; x[0] = x[2]; x[2] = 7; x[2] = row",
        "row = x[0]; x[0] = x[2]; x[2] = x[0]",
    ],
)
def test_a_view_otherwise_shows_every_write(put, steps):
    got, want = {"x": put(ROWS)}, {"x": ROWS.copy()}
    exec(steps, got)
    exec(steps, want)
    assert_array_equal(got["x"].numpy(), want["x"])
    assert_array_equal(got["row"].numpy(), want["row"])


def test_threads_swap_apart_from_each_other(put):
    def shuffled(seed):
        x = put(np.tile(ROWS, (4, 1)))
        plain_random.Random(seed).shuffle(x)
        return x.numpy().sum(0).tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(shuffled, range(6))) == [(4 * ROWS.sum(0)).tolist()] * 6


def test_a_swap_is_differentiated(put):
    def first_row(x):
        x = x.copy()
        x[0], x[1] = x[1], x[0]
        return x[1].sum()

    assert ad.grad(first_row)(put(ROWS[:2])).tolist() == [[1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "escape",
    [
        "np.zeros(2)[0] = x",
        "np.zeros((2, 2), 'float32')[0, 1] = x",
        "np.zeros(2, complex)[0] = x",
        "np.zeros(2)[:] = [x, x]",
        "np.zeros(2).fill(x)",
        "np.float64(x)",
        "np.fromiter([x], float)",
        "np.vectorize(lambda c: c * x, otypes=[float])([1.0])",
        "scipy.integrate.quad(lambda c: c * x, 0, 1)",
    ],
)
@pytest.mark.parametrize("forward", [False, True])
def test_a_differentiated_number_cannot_enter_numpy(put, escape, forward):
    def function(x):
        exec(escape, {"np": np, "scipy": scipy, "x": x * x})
        return x

    x = put(2, "float32")
    function(x)
    with pytest.raises((tc.Unsupported, ValueError)) as caught:
        ad.jvp(function, (x,), (x,)) if forward else ad.grad(function)(x)
    # NumPy puts an error of its own in front.
    assert "being differentiated" in str(caught.value.__cause__ or caught.value)


def test_a_differentiated_number_can_be_read_on_purpose(put):
    seen = np.zeros(4)

    def function(x):
        seen[:2] = float(x), complex(x).real
        seen[2] = ad.stop_gradient(x)
        seen[3] = np.vectorize(lambda c: c * float(x))(1.0)
        assert math.isfinite(x) and f"{x:.1f}" == "%.1f" % x == "2.0"  # noqa: UP031
        return x * x

    assert ad.grad(function)(put(2, "float32")) == 4 and seen.tolist() == [2] * 4


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS", "CG", "SLSQP", "TNC", "Newton-CG"])
def test_scipy_minimizes_with_our_gradient(put, method):
    def loss(x):
        return tc.sum((x - 1) ** 2) + x[0] ** 2

    both = ad.value_and_grad(loss)
    found = scipy.optimize.minimize(lambda x: both(put(x)), np.zeros(3), jac=True, method=method)
    assert_allclose(found.x, [0.5, 1, 1], atol=1e-3)


def test_scipy_fits_with_our_jacobian(put):
    a = put([[2.0, 0], [0, 4], [0, 0]])
    found = scipy.optimize.least_squares(lambda x: a @ x - 1, np.zeros(2), jac=lambda x: a)
    assert_allclose(found.x, [0.5, 0.25])


def test_a_longdouble_operand_is_rounded_with_a_warning():
    a = np.eye(2, dtype=np.longdouble) * 2
    for solve, matrix in ((tc.linalg.solve, a), (tc.sparse.linalg.spsolve, sp.csr_array(a))):
        with pytest.warns(tc.TercetWarning, match="rounds it to float64"):
            assert solve(matrix, np.ones(2)).tolist() == [0.5, 0.5]
    with pytest.raises(tc.ArgumentError, match="give a dtype"):
        tc.asarray(a)
    with warnings.catch_warnings(action="error"):
        assert tc.asarray(a * 1j, "complex64").tolist() == [[2j, 0], [0, 2j]]


@pytest.mark.parametrize(
    ("theirs", "call"),
    [
        (TypeError, lambda x: tc.linalg.svd(x, lapack_driver=1)),
        (TypeError, lambda x: tc.linalg.norm(x, [])),
        (NotImplementedError, lambda x: -tc.sparse.asarray(x > 0)),
        (NotImplementedError, lambda x: LinearOperator((8, 3), x.dot, device=x.device).H),
        (RuntimeError, lambda x: tc.sparse.linalg.splu(tc.sparse.asarray(0 * x[:3]))),
    ],
)
def test_errors_have_the_classes_that_programs_catch(put, theirs, call):
    with pytest.raises(theirs) as caught:
        call(put(ROWS))
    assert isinstance(caught.value, tc.Error)


def test_a_failed_import_names_ours():
    with pytest.raises(ImportError, match="use csr_array"):
        from tercet.sparse import csr_matrix  # noqa: F401
    assert not hasattr(tc.sparse, "csr_matrix")


def test_arrays_have_numpys_methods_of_order(put):
    host = np.float32([[3, 1, 2], [0, 5, 4]])
    for call in (
        lambda x: x.take([2, 0], axis=1),
        lambda x: x.repeat(2),
        lambda x: x.cumprod(),
        lambda x: x.argsort(kind="stable"),
        lambda x: x[0, 1:].searchsorted(1.5),
        lambda x: x.sort(axis=0) or x,
    ):
        assert_array_equal(call(put(host)).numpy(), call(host.copy()), strict=True)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_one_pass_gives_the_bits_of_the_fused_steps(precision):
    special = [np.nan, np.inf, -np.inf, -0.0, 0.125, -0.375, -1e-3, 3e37, 2.0**23 + 1]
    host = np.append(np.random.default_rng(0).normal(size=100), special).astype(precision)
    x = tc.asarray(host, device="cpu")[1:]
    for call in (
        lambda x: x.clip(-1, 0.3),
        lambda x: x.clip(2, 0),
        lambda x: x.round(2),
        lambda x: tc.nan_to_num(x, nan=5, neginf=-2),
    ):
        assert call(x).numpy().tobytes() == tc.fuse(call)(x).numpy().tobytes()


@pytest.mark.parametrize("format", ["csr", "coo", "bsr"])
def test_an_index_array_takes_another_dtype_but_no_other_values(device, format):
    a = tc.sparse.coo_array(([1, 2, 3], ([1, 0, 1], [0, 1, 0])), device=device)
    a = a if format == "coo" else a.asformat(format)
    name, data = "row" if format == "coo" else "indices", a.data
    setattr(a, name, getattr(a, name).astype("int64"))
    data *= 2
    assert a.index_dtype == ("int32" if device.kind == "webgpu" else "int64")
    assert a.toarray().tolist() == [[0, 4], [8, 0]]
    with pytest.raises(AttributeError, match="no other values"):
        setattr(a, name, 1 - getattr(a, name))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["max", "min"])
def test_complex_extremes_of_a_sparse_matrix_are_numpys(device, name, axis):
    host = np.complex64([[-1j, 0, -2j, 0], [1 - 3j, 1 - 2j, 0, 0], [-1 + 1j, -1 + 2j, -3, 0]])
    for some in (host, -host, host[:, :2], 0 * host):
        got = getattr(tc.sparse.asarray(some, device=device), name)(axis)
        assert_array_equal(got.numpy(), getattr(some, name)(axis), strict=True)


def test_a_grid_of_absent_blocks_is_empty():
    assert tc.sparse.block_array([[None, None]]).shape == (0, 0)


def test_a_subclass_may_define_its_adjoint_and_skip_the_constructor():
    class Matrix(LinearOperator):
        def __init__(self, a):
            self.a, self.shape, self.dtype = a, a.shape, a.dtype

        def _matvec(self, x):
            return self.a @ x

        def _adjoint(self):
            return Matrix(self.a.T)

    assert_allclose((Matrix(ROWS).H @ ROWS).numpy(), ROWS.T @ ROWS)


def test_eigh_broadcasts_both_batches(put):
    a, b = np.float32([[2, 1], [1, 2]]), np.float32([np.eye(2), 2 * np.eye(2)])
    assert_allclose(tc.linalg.eigvalsh(put(a), put(b)).numpy(), [[1, 3], [0.5, 1.5]], rtol=1e-5)


@pytest.mark.parametrize("name", ["sqrtm", "logm", "signm"])
def test_a_function_of_a_matrix_gives_its_residual_without_disp(put, name):
    a = np.float32([[4, 1], [2, 3]])
    value, residual = getattr(tc.linalg, name)(put(a), disp=False)
    assert_allclose(value.numpy(), getattr(scipy.linalg, name)(a.astype(float)), atol=1e-5)
    assert residual.shape == () and residual < 1e-5
