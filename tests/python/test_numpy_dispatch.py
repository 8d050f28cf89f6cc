"""NumPy's functions on Tercet's arrays, and NumPy's names in Tercet."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc

X = np.array([[0.5, -1.25, 2.0], [3.0, 0.0, -0.75]])
S = np.array([[4.0, 1.0], [1.0, 3.0]])

CALLS = """
np.abs(x); np.sqrt(x * x); np.maximum(x, X[::-1]); np.add(X, x); X - x; X > x; X @ x.T
np.float64(2) * x; np.isnan(x); np.rint(x); np.deg2rad(x); np.add(x, 1, dtype="float32")
np.add.reduce(x); np.maximum.reduce(x, axis=1); np.add.accumulate(x); np.multiply.outer(x, x[0])
np.sum(x, axis=0); np.mean(x); np.var(x, ddof=1); np.max(x, 1); np.argmin(x); np.ptp(x)
np.dot(x, x.T); np.vdot(x, X); np.inner(x, x); np.outer(x, x); np.kron(s, S); np.trace(x)
np.concatenate([x, X]); np.vstack([x, x[0]]); np.hstack([x[0], 1.0]); np.column_stack([x[0], X[1]])
np.append(x, [1.0]); np.stack([x, x], 1); np.where(x > 0, x, 0); np.where(x > 0)[1]
np.clip(x, 0, None); np.clip(x, a_min=-1, a_max=1); np.round(x, 1); np.cumsum(x); np.cumprod(x, 1)
np.sort(x, axis=None); np.argsort(x, kind="stable"); np.unique(x, return_counts=True)[1]
np.ravel(x, "F"); np.reshape(x, (3, 2)); np.transpose(x); np.squeeze(x[:1]); np.atleast_2d(x[0])
np.zeros_like(x); np.flatnonzero(x); np.argwhere(x); np.isclose(x, X + 1e-9); np.diagonal(x, 1)
np.linalg.norm(x); np.linalg.solve(s, X); np.linalg.eigh(s)[0]; np.fft.rfft(x, 4)
x.ravel(); x.flatten("F"); x.dot(X.T); x.argmax(1); x.argmin(); x[None].squeeze(); x.transpose(1, 0)
x[None].transpose((2, 0, 1)); x.swapaxes(0, -1); x.clip(max=1); (x * 100).round(-1); x.cumsum(0)
np.copy(x); np.transpose(x, axes=(1, 0)); np.reshape(x, -1, "F"); x.clip(0, 1, out=x.copy())
np.block([[s, x], [X[0, :2], x[0]]])
x.nonzero()[0]; x.trace(1); x.diagonal(-1); x[None].diagonal(0, 2, 1); x.reshape(3, 2, order="F")
"""


@pytest.mark.parametrize("call", [c.strip() for c in CALLS.strip().replace("\n", ";").split(";")])
def test_the_result_is_numpys_and_stays_on_the_device(put, device, call):
    known = {"np": np, "X": X, "S": S}
    got, want = eval(call, known, {"x": put(X), "s": put(S)}), eval(call, known, {"x": X, "s": S})
    assert got.device == device
    assert_allclose(got.numpy(), want, atol=1e-12, strict=True)


def test_a_numpy_array_takes_results_in_place(put):
    x = kept = np.ones(2)
    a = tc.sparse.asarray(put(S))
    x += a @ x
    assert x is kept and x.tolist() == [6, 5]
    assert np.multiply(put(S[0]), 2, out=x, where=[True, False]) is x and x.tolist() == [8, 5]
    assert np.sum(put(S), axis=0, out=x) is x and x.tolist() == [5, 4]
    assert np.matmul(put(S), put([1.0, 0]), out=x) is x and x.tolist() == [4, 1]
    assert tc.matmul(a, [0.0, 1], out=x, beta=1) is x and x.tolist() == [5, 4]
    np.add.at(x, [0, 0], put([1.0, 2]))
    assert x.tolist() == [8, 4]
    assert_array_equal(a.toarray(out=np.empty((2, 2))), S)
    with pytest.raises(TypeError):
        np.add(put(S), 0.5, out=np.zeros((2, 2), int))


def test_our_array_takes_results_in_place(put):
    out = put(np.zeros((2, 3)))
    assert np.add(put(X[0]), 1, out=out, where=X > 0) is out
    assert_array_equal(out.numpy(), np.where(X > 0, X[0] + 1, 0))
    np.copyto(out, X)
    np.add.at(out, ([0, 0], [1, 1]), 1.0)
    assert out[0].tolist() == [0.5, 0.75, 2]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.heaviside(x, 0.5),
        lambda x: np.gradient(x, axis=1),
        lambda x: np.sum(x, where=X > 0),
        lambda x: np.subtract.reduce(x),
        lambda x: np.reciprocal(x.astype("int32") + 5),
        lambda x: np.unique(x * np.nan),
    ],
)
def test_what_we_lack_runs_in_numpy_only_on_the_cpu(put, device, call):
    if device.kind == "cpu":
        assert_array_equal(call(put(X)), call(X), strict=True)
    else:
        with pytest.raises(tc.NumPyOnly, match=r"x.numpy\(\)"):
            call(put(X))


def test_derivatives_pass_through_numpy_or_are_refused(put):
    grad = tc.autodiff.grad
    assert_allclose(grad(lambda x: np.sum(np.dot(X, np.abs(x).T)))(put(X + 9)), [X.sum(0)] * 2)
    for loses in (np.gradient, lambda x: np.add(X, x, out=X.copy())):
        with pytest.raises(tc.Unsupported):
            grad(lambda x, f=loses: tc.sum(x) + np.sum(f(x)))(put(X))


def test_misuse_gets_our_error_and_questions_get_plain_answers(put):
    with pytest.raises(tc.ArgumentError, match="broadcast"):
        np.ones(4) + put(X)
    x = put(X)
    assert (np.shape(x), np.ndim(x), np.size(x), np.iscomplexobj(x)) == ((2, 3), 2, 6, False)
    assert np.result_type(x, 1j) == np.complex128
    assert np.allclose(x, X) is True and np.array_equal(x, X[0]) is False
    assert x.flags["C"] and x.T.flags.f_contiguous and not x[:, ::2].flags.contiguous
    assert round(x[0, 1], 1) == -1.2


def test_closeness_treats_infinities_and_nan_as_numpy_does(put):
    values = np.array([0, 1e-9, 1, 1 + 1e-6, np.inf, -np.inf, np.nan, 1e308, -1e308])
    a, b = np.meshgrid(values, values)
    with np.errstate(all="ignore"):
        for options in ({}, {"equal_nan": True}, {"rtol": 0, "atol": 0}):
            assert_array_equal(tc.isclose(put(a), b, **options), np.isclose(a, b, **options))
    assert tc.allclose(put([1, 2], "uint8"), put([2, 1], "uint8"), atol=1)
    assert tc.allclose(1.0, put([1.0])) and tc.allclose(put([]), put([]))
    assert tc.array_equal(put(a), a, equal_nan=True) and not tc.array_equal(put(a), a)


def test_nan_to_num_fills_each_part(put, dtype):
    x = np.array([np.nan, np.inf, -np.inf, 2], dtype)
    if dtype.kind == "c":
        x.imag = x.real[::-1]
    assert_array_equal(tc.nan_to_num(put(x)).numpy(), np.nan_to_num(x), strict=True)
    ours = put(x)
    assert tc.nan_to_num(ours, False, 1, 2, 3) is ours
    assert_array_equal(ours, np.nan_to_num(x, True, 1, 2, 3))


def test_rounding_keeps_integers_and_huge_values(put):
    assert tc.round(put([15, 25, 151]), -1).tolist() == [20, 20, 150]
    assert tc.round(put([1e300, 0.125, 0]), 400).tolist()[::2] == [1e300, 0]
    assert tc.round(put([1e300, 0.125]), 2).tolist() == [1e300, 0.12]


@pytest.mark.parametrize(
    ("use", "ours"),
    [
        (lambda: tc.array, "asarray"),
        (lambda: tc.sparse.csr_matrix, "csr_array"),
        (lambda: tc.sparse.lil_array, "coo_array"),
        (lambda: tc.ones(1).cpu(), "to_device"),
        (lambda: tc.sparse.eye_array(1).tolil(), "tocsr"),
        (lambda: tc.ones(1).nonsense, "no attribute 'nonsense'$"),
        (lambda: tc.nonsense, "no attribute 'nonsense'$"),
    ],
)
def test_a_missing_name_points_to_ours(use, ours):
    with pytest.raises(AttributeError, match=ours):
        use()


@pytest.mark.parametrize("corner", [1, -9])
def test_numpys_eigenvalues_and_roots_are_real_where_they_can_be(put, corner):
    a, p = np.array([[2, 1], [corner, 3]], "f"), np.array([1, 1, -corner], "f")
    assert np.linalg.eigvals(put(a)).dtype == np.linalg.eigvals(a).dtype
    assert np.roots(put(p)).dtype == np.roots(p).dtype
    found = np.linalg.eig(put(a))
    assert found.eigenvectors.dtype == np.linalg.eig(a).eigenvectors.dtype
    assert np.allclose(a @ found.eigenvectors, found.eigenvectors * found.eigenvalues, atol=1e-5)
