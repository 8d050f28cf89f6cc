"""Tercet's own kernels for general matrices, on hard input, and what is built on them."""

import os

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize

import tercet as tc

SMALL = "TERCET_TEST_SMALL" in os.environ


@pytest.fixture(autouse=True)
def own_kernels_alone():
    with tc.options(provider="native", fallback="error"):
        yield


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def norm(x):
    return np.linalg.norm(x, axis=(-2, -1))


def fetch(*arrays):
    return [x.numpy().astype(complex) for x in arrays]


def bound(n, dtype):
    return 30 * n * np.finfo(dtype).eps


def matched(got, want):
    """`got` in the order of `want`."""
    return got[scipy.optimize.linear_sum_assignment(abs(want[:, None] - got))[1]]


def hard_matrices(n, random, dtype):
    q = np.linalg.qr(random((n, n), dtype))[0]
    jordan, cycle = np.eye(n, k=1), np.roll(np.eye(n), 1, axis=0)
    grades = 2.0 ** np.linspace(0, -30, n)
    order = np.argsort(random(n))
    pairs = np.kron(np.eye(n), [[0, 1], [1, 0]])[:n, :n]
    return np.stack(
        [
            random((n, n), dtype),
            np.zeros((n, n)),
            np.ones((n, n)),
            jordan,
            jordan.T + np.eye(n),
            q @ jordan @ adjoint(q),
            q @ (jordan + np.eye(n)) @ adjoint(q),
            jordan + np.eye(n, k=1 - n) / 8,
            cycle,
            np.eye(n)[order],
            pairs + 1e-4 * cycle,
            jordan - jordan.T,
            np.kron(np.eye(n), [[0, 1], [-1, 0]])[:n, :n] + np.eye(n, k=2),
            q,
            scipy.linalg.companion(np.r_[1, random(n, dtype)]),
            np.triu(n - np.maximum(*np.indices((n, n))), -1),  # Frank's
            random((n, n), dtype) * grades * grades[:, None],
            random((n, n), dtype) * (grades * grades[:, None])[::-1, ::-1],
            np.triu(random((n, n), dtype))[order][:, order],
        ]
    ).astype(dtype)


@pytest.mark.parametrize("n", [2, 3, 8] if SMALL else [2, 3, 4, 9, 33, 64])
def test_hard_matrices_have_small_residuals(put, random, dtype, n):
    a = hard_matrices(n, random, dtype)
    most = bound(n, dtype) * norm(a)
    w, left, right = fetch(*tc.linalg.eig(put(a), left=True))
    assert (norm(a @ right - right * w[:, None]) <= most).all()
    assert (norm(adjoint(a) @ left - left * w[:, None].conj()) <= most).all()
    for v in left, right:
        np.testing.assert_allclose(np.linalg.norm(v, axis=1), 1, rtol=bound(n, dtype))
    alone = fetch(tc.linalg.eigvals(put(a)))[0]
    assert (abs(alone.sum(axis=1) - w.sum(axis=1)) <= most).all()
    assert abs(matched(alone[0], w[0]) - w[0]).max() <= most[0]
    for found, zeros in [
        (tc.linalg.hessenberg(put(a), calc_q=True), -2),
        (tc.linalg.schur(put(a)), -1 if dtype.kind == "c" else -2),
    ]:
        t, z = fetch(*found)
        assert not np.tril(t, zeros).any()
        assert (norm(z @ t @ adjoint(z) - a) <= most).all()
        assert (norm(adjoint(z) @ z - np.eye(n)) <= bound(n, dtype)).all()


def test_the_largest_order_stays_on_every_device(put, random):
    a = random((64, 64), "float32")
    if SMALL and put(a).device.kind == "cuda":
        pytest.skip("too slow for the emulator")
    w, v = fetch(*tc.linalg.eig(put(a)))
    assert norm(a @ v - v * w) <= bound(64, "float32") * norm(a)
    t, z, count = tc.linalg.schur(put(a), sort="lhp")
    t, z = fetch(t, z)
    assert norm(z @ t @ adjoint(z) - a) <= bound(64, "float32") * norm(a)
    assert (t.diagonal().real < 0).tolist() == (np.arange(64) < int(count)).tolist()


def test_balancing_keeps_the_eigenvalues_of_a_badly_scaled_matrix(put, random, dtype):
    a = random((6, 6), dtype)
    reach = 50 if np.finfo(dtype).bits == 32 else 400
    scales = 2.0 ** np.round(np.linspace(-reach, reach, 6))
    w, v = fetch(*tc.linalg.eig(put(a * scales[:, None] / scales, dtype)))
    want = np.linalg.eigvals(a.astype(complex))
    np.testing.assert_allclose(matched(w, want), want, rtol=0, atol=bound(6, dtype) * norm(a))
    v = v / scales[:, None]
    v /= abs(v).max(axis=0)
    assert norm(a @ v - v * w) <= bound(6, dtype) * norm(a) * norm(v)


def test_balancing_finds_the_roots_of_a_tiny_corner(put, dtype):
    a = np.eye(9, k=1) + 1e-18 * np.eye(9, k=-8)
    w = tc.linalg.eigvals(put(np.stack([a.T, a] * 8), dtype)).numpy()
    np.testing.assert_allclose(abs(w), 0.01, rtol=1e-4)


def test_a_permuted_triangle_has_exact_eigenvalues(put, random, dtype):
    order = [3, 0, 4, 2, 1]
    a = (np.triu(random((5, 5), dtype), 1) + np.diag([1, 1, 1, 1e-20, 7])).astype(dtype)
    w = tc.linalg.eigvals(put(a[order][:, order])).numpy()
    np.testing.assert_array_equal(np.sort(w), np.sort(a.diagonal()))


def test_a_real_matrix_has_exact_conjugates(put, random):
    w, v = fetch(*tc.linalg.eig(put(random((7, 7), "float32"))))
    firsts = np.flatnonzero(w.imag > 0)
    assert firsts.size > 0
    np.testing.assert_array_equal(w[firsts + 1], w[firsts].conj())
    np.testing.assert_array_equal(v[:, firsts + 1], v[:, firsts].conj())
    assert not v[:, w.imag == 0].imag.any()


def test_a_result_owes_nothing_to_its_batch_or_the_threads(put, random):
    a = put(random((40, 5, 5), "float32"))
    whole = tc.linalg.eig(a).eigenvectors.numpy()
    with tc.options(threads=1):
        np.testing.assert_array_equal(tc.linalg.eig(a[17]).eigenvectors.numpy(), whole[17])


def test_schur_sorts_by_a_word_or_a_function(put, random, dtype):
    a = random((3, 8, 8), dtype)
    values = np.linalg.eigvals(a)
    inside = (lambda w: abs(w) <= 2) if dtype.kind == "c" else (lambda x, y: np.hypot(x, y) <= 2)
    for sort, chooses in [("rhp", lambda w: w.real >= 0), (inside, lambda w: abs(w) <= 2)]:
        t, z, counts = (x.numpy() for x in tc.linalg.schur(put(a), sort=sort))
        np.testing.assert_array_equal(counts, chooses(values).sum(axis=1))
        assert (norm(z @ t @ adjoint(z) - a) <= bound(8, dtype) * norm(a)).all()
        for form, count in zip(t, counts, strict=True):
            assert not form[count:, :count].any()
            assert chooses(np.linalg.eigvals(form[:count, :count])).all()


def test_hessenberg_and_rsf2csf_agree_with_scipy(put, random, dtype, assert_close):
    a = random((6, 6), dtype)
    assert_close(tc.linalg.hessenberg(put(a)), scipy.linalg.hessenberg(a))
    t, z = scipy.linalg.schur(a)
    found = tc.linalg.rsf2csf(put(t), z)
    for got, want in zip(found, scipy.linalg.rsf2csf(t, z), strict=True):
        assert_close(got, want)


def test_a_pair_with_a_regular_b_needs_no_lapack(put, random, dtype):
    a, b = random((2, 5, 5), dtype), random((5, 5), dtype) + 5 * np.eye(5, dtype=dtype)
    w, left, right = fetch(*tc.linalg.eig(put(a), b, left=True))
    most = bound(5, dtype) * norm(a)
    assert (norm(a @ right - b @ right * w[:, None]) <= most).all()
    assert (norm(adjoint(a) @ left - adjoint(b) @ left * w[:, None].conj()) <= most).all()
    assert tc.linalg.eigvals(put(a), b, homogeneous_eigvals=True).shape == (2, 2, 5)


def test_a_singular_b_gives_infinite_eigenvalues(put):
    a, b = put([[1, 2], [3, 4]], "float32"), put([[1, 0], [0, 0]], "float32")
    with pytest.raises(tc.Unsupported, match="ill-conditioned b: only LAPACK"):
        tc.linalg.eig(a, b)
    with tc.options(provider="auto", fallback="allow"):
        w, v = fetch(*tc.linalg.eig(a, b))
    np.testing.assert_allclose(np.sort(w), [-0.5, np.inf], rtol=1e-6)
    np.testing.assert_allclose(v[:, np.isinf(w)], [[0], [1]], atol=1e-6)


def test_a_vendor_or_a_large_order_goes_to_lapack(put, random, assert_close):
    a = random((2, 6, 6))
    with tc.options(provider="vendor", fallback="allow"):
        w, left, right = fetch(*tc.linalg.eig(put(a), left=True))
        assert (norm(a @ right - right * w[:, None]) < 1e-13).all()
        assert (norm(adjoint(a) @ left - left * w[:, None].conj()) < 1e-13).all()
        for t, z, *_ in tc.linalg.hessenberg(put(a), True), tc.linalg.schur(put(a), sort="lhp"):
            assert_close(z.numpy() @ t.numpy() @ z.numpy().mT, a)


def test_funm_holds_at_repeated_eigenvalues(put, random, assert_close):
    q = np.linalg.qr(random((3, 3)))[0]
    jordan = np.eye(3) + np.eye(3, k=1)
    a = np.stack([random((3, 3)), np.eye(3), jordan, q @ jordan @ q.T])
    got = tc.linalg.funm(put(a), lambda x: np.exp(x.numpy()))
    np.testing.assert_allclose(got.numpy(), scipy.linalg.expm(a), rtol=0, atol=1e-12, strict=True)
    assert tc.linalg.funm(put(a[0]), lambda x: x * 1j).dtype == tc.complex128
    with pytest.warns(match="funm: the matrix has close eigenvalues"):
        tc.linalg.funm(put([[0.0, 1], [0, 0]]), tc.sqrt)
    with pytest.raises(tc.LinAlgError, match="function is not finite"):
        tc.linalg.funm(put([[0.0, 1], [0, 2]]), lambda x: 1 / x)


def test_signm_takes_defective_and_singular_matrices(put, random, dtype, assert_close):
    basis = random((5, 5), dtype) + 4 * np.eye(5)
    similar = lambda t: (basis @ t @ np.linalg.inv(basis)).astype(dtype)  # noqa: E731
    t = np.diag([2.0, 2, -1, -1, 3]) + np.diag([1, 0, 1, 0], 1)
    assert_close(tc.linalg.signm(put(similar(t))), similar(np.diag(np.sign(t.diagonal()))))
    want = np.array([[1, 0.5, 0], [0, 0, 0], [0, 0, -1]], dtype)
    assert_close(tc.linalg.signm(put([[2, 1, 0], [0, 0, 0], [0, 0, -5]], dtype)), want)


@pytest.mark.parametrize("t", [-1.5, 0.3, 0.5, 2])
def test_fractional_powers_agree_with_scipy(put, random, dtype, assert_close, t):
    a = random((2, 4, 4), dtype) + 5 * np.eye(4, dtype=dtype)
    want = scipy.linalg.fractional_matrix_power(a.astype(complex), t)
    want = want if dtype.kind == "c" else want.real
    assert_close(tc.linalg.fractional_matrix_power(put(a), t), want.astype(dtype))


def test_a_singular_matrix_has_only_positive_powers(put, assert_close):
    a = put([[8, 8], [0, 0]], "float32")
    if tc.supports("pow", "complex128", a.device):
        assert_close(tc.linalg.fractional_matrix_power(a, 1 / 3), np.float32([[2, 2], [0, 0]]))
    with pytest.raises(tc.LinAlgError, match="fractional_matrix_power: the matrix is singular"):
        tc.linalg.fractional_matrix_power(a, -0.5)


@pytest.mark.parametrize("name", ["solve_continuous_are", "solve_discrete_are"])
def test_riccati_equations_agree_with_scipy(put, random, dtype, assert_close, name):
    a, b, s = random((2, 3, 3), dtype) / 2, random((3, 2), dtype), random((3, 2), dtype) / 8
    q, r = np.eye(3, dtype=dtype), np.array([[2, 1], [1, 2]], dtype)
    for extra in {}, {"e": np.eye(3, dtype=dtype) + random((3, 3), dtype) / 8, "s": s}:
        want = np.stack([getattr(scipy.linalg, name)(each, b, q, r, **extra) for each in a])
        assert_close(getattr(tc.linalg, name)(put(a), b, q, r, **extra), want.astype(dtype))
    with pytest.raises(tc.LinAlgError, match="no finite stabilizing solution"):
        getattr(tc.linalg, name)(put([[2]], dtype), *np.array([[[0]], [[1]], [[1]]], dtype))
    with pytest.raises(tc.ArgumentError, match="q must be symmetric"):
        getattr(tc.linalg, name)(put(a), b, a, r)


def test_a_riccati_solution_that_does_not_stabilize_is_refused(put, random):
    for _ in range(8):
        turn = np.linalg.qr(random((3, 3)))[0]
        a, b = turn @ np.diag([2, -0.5, 1.5]) @ turn.T, turn[:, :1]
        for q in np.eye(3), b @ b.T:
            with pytest.raises(tc.LinAlgError):
                tc.linalg.solve_continuous_are(put(a), b, q, np.eye(1))


def test_derivatives_of_the_options(put, random, check_derivatives):
    a, b = put(random((3, 3))), put(random((3, 3)) + 4 * np.eye(3))
    check_derivatives(lambda a, b: tc.linalg.eig(a, b, left=True), a, b, order=1)
    check_derivatives(tc.linalg.hessenberg, put(random((4, 4), "complex128")), order=1)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_matrices_work(put, shape):
    a = put(np.zeros(shape, "float32"))
    results = [
        *tc.linalg.eig(a, a, left=True)[1:],
        *tc.linalg.hessenberg(a, True),
        *tc.linalg.rsf2csf(a, a),
        tc.linalg.schur(a, sort="lhp").T,
        tc.linalg.signm(a),
        tc.linalg.funm(a, tc.sqrt),
        tc.linalg.fractional_matrix_power(a, 0.3),
        tc.linalg.solve_discrete_are(a, a, a, a),
    ]
    assert {x.shape for x in results} == {shape}
