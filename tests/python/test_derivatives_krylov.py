"""Derivatives of Krylov solves, of operators and of preconditioners."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla

import tercet as tc
from tercet import autodiff as ad
from tercet.sparse import linalg

N = 8
kinds = pytest.mark.parametrize("kind", ["float64", "complex128"])
TIGHT = {"rtol": 1e-13}
LEAST = {"atol": 1e-14, "btol": 1e-14}


@pytest.fixture
def dense(random, put):
    def make(kind="float64", shape=(N, N)):
        return put(random(shape, kind) / 2 + 5 * np.eye(*shape))

    return make


@pytest.fixture
def banded(random, device):
    def make(kind="float64", order=N):
        bands = [random(order - 1, kind), random(order, kind) / 4 + 6, random(order - 2, kind)]
        return tc.sparse.asarray(sp.diags_array(bands, offsets=[-1, 0, 2]).tocsr(), device=device)

    return make


def hermitian(a):
    return (a + a.conj().T) / 2


def square(x):
    return tc.sum(tc.abs(x) ** 2)


def function(product, like, **options):
    return linalg.LinearOperator((N, N), product, dtype=like.dtype, device=like.device, **options)


def close(found, expected, rtol=1e-7):
    found, expected = (getattr(x, "data", x).numpy() for x in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=0, atol=rtol * np.abs(expected).max())


@kinds
@pytest.mark.parametrize(
    "method", ["gmres", "lgmres", "bicgstab", "cgs", "qmr", "bicg", "tfqmr", "gcrotmk"]
)
def test_general_methods(kind, method, banded, put, random, check_derivatives):
    solve = getattr(linalg, method)
    check_derivatives(lambda a, b: solve(a, b, **TIGHT).x, banded(kind), put(random(N, kind)))


@kinds
def test_hermitian_methods(kind, dense, put, random, check_derivatives):
    def solve(a, b):
        a = hermitian(a)
        return linalg.cg(a, b, **TIGHT).x, linalg.minres(a, b, shift=11.0, **TIGHT).x

    check_derivatives(solve, dense(kind), put(random(N, kind)))


@pytest.mark.parametrize("of_a,of_b", [("d", "D"), ("D", "d")])
def test_real_and_complex_operands_mix(of_a, of_b, banded, put, random, check_derivatives):
    check_derivatives(
        lambda a, b: linalg.gmres(a, b, **TIGHT).x, banded(of_a), put(random(N, of_b))
    )


@pytest.mark.parametrize("format", ["csc", "coo", "bsr", "blocked_ell"])
def test_any_format(format, banded, put, random, check_derivatives):
    a = banded().asformat(format, blocksize=(2, 2) if format in ("bsr", "blocked_ell") else None)
    b = put(random(N, "D"))
    check_derivatives(lambda a: linalg.gmres(a, b, M=linalg.block_jacobi(a, 2), **TIGHT).x, a)


def test_an_inner_iteration_may_precondition(dense, put, random, check_derivatives):
    def solve(a, b):
        rough = function(lambda x: linalg.bicgstab(a, x, maxiter=1).x, a)
        return linalg.gmres(a, b, M=rough, flexible=True, **TIGHT).x

    check_derivatives(solve, dense(), put(random(N)))


@kinds
def test_arithmetic_on_operators(kind, dense, banded, put, random, check_derivatives):
    def results(a, s, factor, b):
        a, s = linalg.aslinearoperator(a), linalg.aslinearoperator(s)
        combined = a.H @ s + factor * s.T**2 - a / factor
        return combined @ b, b @ combined, linalg.gmres(combined, b, **TIGHT).x

    factor = put(random((), kind) / 10 + 2)
    check_derivatives(results, dense(kind), banded(kind), factor, put(random(N, kind)))


@kinds
@pytest.mark.parametrize("adjoint", [False, True])
def test_a_function_closes_over_arrays(kind, adjoint, dense, put, random, check_derivatives):
    def solve(a, d, b):
        backward = (lambda x: a.conj().T @ x + tc.exp(d).conj() * x) if adjoint else None
        op = function(lambda x: a @ x + tc.exp(d) * x, a, rmatvec=backward)
        return linalg.gmres(op, b, **TIGHT).x

    check_derivatives(solve, dense(kind), put(random(N, kind) / 4), put(random(N, kind)))


def test_a_symmetric_function_may_change_unsymmetrically(dense, put, random, check_derivatives):
    def solve(a, b):
        return linalg.gmres(function(lambda x: a @ x, a), b, **TIGHT).x

    check_derivatives(solve, hermitian(dense()), put(random(N)))


def test_a_function_may_solve_and_read_the_side(banded, put, random, check_derivatives):
    def solve(a, b):
        f = linalg.splu(a)
        return linalg.gmres(function(lambda x: f.solve(x) + (1 + b * b) * x, a), b, **TIGHT).x

    check_derivatives(solve, banded(), put(random(N)))


PRECONDITIONERS = {
    "jacobi": linalg.jacobi,
    "block_jacobi": lambda a: linalg.block_jacobi(a, 3),
    "chebyshev": linalg.chebyshev,
    "ilu0": linalg.ilu0,
    "spilu": linalg.spilu,
    "multigrid": lambda a: linalg.multigrid(a, max_coarse=2),
    "function": lambda a: function(linalg.splu(a).solve, a),
}


@pytest.mark.parametrize("make", PRECONDITIONERS.values(), ids=PRECONDITIONERS)
def test_a_preconditioner_from_the_matrix(make, banded, put, random, check_derivatives):
    def solve(a, b):
        return linalg.gmres(a, b, "Mb", M=make(a), **TIGHT).x

    check_derivatives(solve, banded(), put(random(N)))


def test_both_preconditioners_of_qmr(banded, put, random, check_derivatives):
    def solve(a, b):
        return linalg.qmr(a, b, M1=linalg.jacobi(a), M2=linalg.ilu0(a) * 6, **TIGHT).x

    check_derivatives(solve, banded("D"), put(random(N, "D")), order=1)


def test_the_adjoint_solve_uses_the_adjoint_preconditioner(banded, put, random):
    a, b = banded("D"), put(random(N, "D"))
    exact = function(linalg.splu(a).solve, a)

    def loss(a):
        return square(linalg.gmres(a, b, M=exact, restart=1, maxiter=1, rtol=1e-10).x)

    close(ad.grad(loss)(a), ad.grad(lambda a: square(linalg.spsolve(a, b)))(a))


def test_operators_of_scipy_need_no_adjoint(banded, put, random):
    a, b = banded(), put(random(N))

    def expected(a):
        return ad.grad(lambda b: square(linalg.spsolve(a, b)))(b)

    m = spla.LinearOperator(a.shape, spla.spilu(a.to_scipy().tocsc()).solve)
    close(ad.grad(lambda b: square(linalg.gmres(a, b, M=m, **TIGHT).x))(b), expected(a))

    def wrap(a):
        return spla.LinearOperator(a.shape, a.to_scipy().dot)

    symmetric = a + a.T
    close(
        ad.grad(lambda b: square(linalg.cg(wrap(symmetric), b, **TIGHT).x))(b), expected(symmetric)
    )
    with pytest.raises(tc.Unsupported, match="give that an rmatvec"):
        ad.grad(lambda b: square(linalg.gmres(wrap(a), b).x))(b)


@pytest.mark.parametrize("name", list(PRECONDITIONERS)[:-1])
def test_applying_a_preconditioner(name, banded, put, random, check_derivatives):
    a, x = banded("D"), put(random(N, "D"))
    make = PRECONDITIONERS[name]
    m = make(a)
    check_derivatives(lambda x: (m @ x, m.H @ x), x)
    if name == "block_jacobi":
        check_derivatives(lambda a: make(a) @ x, a)
        return
    for use in (lambda m: m @ x, lambda m: linalg.gmres(m, x).x):
        with pytest.raises(tc.Unsupported, match="preconditioner cannot be differentiated"):
            ad.grad(lambda a, use=use: square(use(make(a))))(a)


def test_the_parts_of_a_preconditioner_are_refused(banded):
    for part in (lambda a: linalg.ilu0(a).L, lambda a: linalg.multigrid(a).levels[0].matrix):
        with pytest.raises(tc.Unsupported, match="cannot be differentiated"):
            ad.grad(lambda a, part=part: square(part(a).data))(banded())


def test_the_start_and_the_preconditioner_have_no_gradient(dense, put, random):
    a, b = dense(), put(random(N))

    def loss(x0, m):
        return square(linalg.gmres(a, b, x0, M=m).x)

    for gradient in ad.grad(loss, argnums=(0, 1))(b, dense()):
        assert not gradient.numpy().any()


def test_a_small_cotangent_is_not_lost_to_atol(dense, put, random):
    a, b = dense(), put(random(N))
    found = ad.grad(lambda b: 1e-30 * tc.sum(linalg.gmres(a, b, rtol=0, atol=1e-9).x))
    expected = put(1e-30 * np.linalg.solve(a.numpy().T, np.ones(N)))
    close(found(b), expected)
    close(found(0 * b), expected)


def test_rounding_may_bound_the_adjoint_residual(device, put, random):
    order = 300
    a = sp.diags_array([-1, 2, -1], offsets=[-1, 0, 1], shape=(order, order), dtype="float32")
    b, matrix = put(a @ random(order, "float32")), tc.sparse.asarray(a, device=device)
    gradient = ad.grad(lambda b: tc.sum(linalg.cg(matrix, b).x * 0.3))(b)
    close(gradient, put(spla.spsolve(a.tocsc().astype(float), np.full(order, 0.3))), 1e-3)


def test_only_the_solve_itself_calls_back(dense, put, random):
    seen = []
    _, pullback = ad.vjp(
        lambda b: linalg.bicgstab(dense(), b, callback=seen.append).x, put(random(N))
    )
    count = len(seen)
    pullback(put(random(N)))
    assert len(seen) == count > 0


def test_solves_that_do_not_converge_are_errors(dense, put, random):
    a, b = hermitian(dense()), put(random(N))
    exact = tc.linalg.solve(a, b)
    for solve, message in [
        (lambda b: linalg.cg(a, b, maxiter=1).x, "solve that did not converge"),
        (lambda b: linalg.lsmr(a, b, maxiter=1).x, "solve that did not converge"),
        (lambda b: linalg.cg(a, b, exact, maxiter=1).x, "adjoint or tangent solve"),
        (lambda b: linalg.lsqr(a, b, x0=exact, iter_lim=1).x, "adjoint or tangent solve"),
    ]:
        with pytest.raises(tc.LinAlgError, match=message):
            ad.vjp(solve, b)[1](b)
        with pytest.raises(tc.LinAlgError, match=message):
            ad.jvp(solve, (b,), (b,))


def test_a_function_that_has_changed_is_detected(put, random):
    b = put(random(N))

    def loss(first, second):
        total = 0
        for d in (first, second):
            total = total + square(linalg.cg(function(lambda x: d * x, b), b).x)  # noqa: B023
        return total

    d = put(2 + random(N) / 10)
    with pytest.raises(tc.ArgumentError, match="other products"):
        ad.grad(loss, argnums=(0, 1))(d, 2 * d)
    with pytest.raises(tc.ArgumentError, match="does not depend on that now"):
        ad.grad(loss, argnums=(0, 1))(d, d)


def test_a_matrix_may_be_written_to_after_the_solve(banded, put, random, check_derivatives):
    def solve(a, b):
        a = a.copy()
        x = linalg.gmres(a, b, **TIGHT).x
        a.data[...] *= 3
        x *= x
        return x

    check_derivatives(solve, banded(), put(random(N)), order=1)


@kinds
@pytest.mark.parametrize("method", [linalg.lsqr, linalg.lsmr])
@pytest.mark.parametrize("shape", [(7, 4), (4, 7)])
@pytest.mark.parametrize("damp", [0, 0.7])
def test_least_squares(kind, method, shape, damp, dense, put, random, check_derivatives):
    limit = {"iter_lim" if method is linalg.lsqr else "maxiter": 50}

    def solve(a, b, x0):
        return method(a, b, damp, x0=x0, **LEAST, **limit).x

    sides = (put(random(size, kind)) for size in shape)
    check_derivatives(solve, dense(kind, shape), *sides)


def test_least_squares_of_a_constant_lower_rank(put, random, check_derivatives):
    def solve(left, right, b):
        a = linalg.aslinearoperator(left) @ linalg.aslinearoperator(right)
        return linalg.lsqr(a, b, **LEAST).x

    check_derivatives(solve, put(random((6, 2))), put(random((2, 5))), put(random(6)), order=1)


def test_numbers_that_would_lose_a_derivative_are_refused(dense, put, random):
    a, b = hermitian(dense()), put(random(N))
    for solve in (
        lambda t: linalg.lsqr(a, b, damp=t).x,
        lambda t: linalg.minres(a, b, shift=t).x,
        lambda t: linalg.lsqr(a, t * b, calc_var=True)[-1],
    ):
        with pytest.raises(tc.Unsupported, match=r"stop_gradient|leave out calc_var"):
            ad.grad(lambda t, solve=solve: square(solve(t)))(put(0.5))


def test_a_result_keeps_its_attributes_through_a_checkpoint(dense, put, random):
    a, b = hermitian(dense()), put(random(N))

    def loss(b, wrap):
        found = wrap(lambda b: linalg.cg(a, b))(b)
        assert found.converged
        assert found.x is found[0]
        return square(found.x)

    expected = ad.grad(loss)(b, lambda solve: solve)
    np.testing.assert_allclose(ad.grad(loss)(b, ad.checkpoint).numpy(), expected.numpy())
