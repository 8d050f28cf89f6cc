"""Krylov methods, with SciPy's arguments and results."""

from collections.abc import Callable
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from tercet import _convert, _core, linalg
from tercet._convert import ArrayLike, unboxed
from tercet._core import Array, krylov
from tercet._errors import ArgumentError, describe
from tercet.sparse._operator import OperatorLike, device_of, native

Callback: TypeAlias = Callable[[Array], object]
Start: TypeAlias = ArrayLike | Literal["Mb"] | None


class IterationResult(tuple[Any, ...]):
    """What an iteration gives. It unpacks as SciPy's result does, and also has these attributes.

    Attributes:
        x: The solution; after a failure, the best iterate.
        converged: Whether the residual, computed anew from `x`, meets the tolerance.
        status: "converged", "max_iterations", "stagnation", "breakdown", "not_finite",
            "indefinite", "indefinite_preconditioner" or "singular".
        info: 0 if converged, positive if the tolerance was not reached, else negative.
        iterations: The steps taken; for `gmres` and `lgmres`, the inner ones.
        residual_norm: `norm(b - A @ x)`.
        history: The method's estimate of that norm at the start and after each step.
    """

    x: Array
    converged: bool
    status: str
    info: int
    iterations: int
    residual_norm: float
    history: npt.NDArray[np.float64]

    @classmethod
    def _of(cls, found: krylov.Result, *items: object) -> Self:
        result = cls((found.x, *items))
        result.x, result.status, result.info = result[0], found.status, found.info
        result.converged = found.status == "converged"
        result.iterations, result.residual_norm = found.iterations, found.residual_norm
        result.history = np.array(found.history)
        return result

    def __repr__(self) -> str:
        return (
            f"IterationResult(status={self.status!r}, iterations={self.iterations}, "
            f"residual_norm={self.residual_norm:.3g})"
        )


class _Operands:
    """A method's operands, on the device of the first that is Tercet's."""

    def __init__(self, A: OperatorLike, b: ArrayLike, *others: object) -> None:
        self.device = device_of(A, b, *others)
        self.b = self.vector(b)
        self.a = native(A, self.b)

    def vector(self, obj: ArrayLike) -> Array:
        x = obj if isinstance(obj, Array) else _convert.asarray(obj, device=self.device)
        return x[:, 0] if x.shape[1:] == (1,) else x

    def operator(self, obj: OperatorLike | None) -> Any:
        return None if obj is None else native(obj, self.b, self.a)

    def options(self, x0: Start, M: OperatorLike | None, **more: Any) -> dict[str, Any]:
        if more["callback"] is not None and not callable(more["callback"]):
            raise ArgumentError(f"callback must be a function, not {describe(more['callback'])}")
        m = self.operator(M)
        if not isinstance(x0, str):
            start = None if x0 is None else self.vector(x0)
        elif x0 == "Mb":
            start = self.b if m is None else m.apply(self.b)
        else:
            raise ArgumentError(f"x0 must be a vector or 'Mb', not {x0!r}")
        return {"x0": start, "M": m} | {name: unboxed(value) for name, value in more.items()}

    def solve(
        self, method: Callable[..., krylov.Result], options: dict[str, Any]
    ) -> IterationResult:
        found = method(self.a, self.b, options)
        return IterationResult._of(found, found.info)


def _solve(
    method: Callable[..., krylov.Result],
    A: OperatorLike,
    b: ArrayLike,
    x0: Start,
    M: OperatorLike | None,
    **more: Any,
) -> IterationResult:
    operands = _Operands(A, b, x0, M)
    return operands.solve(method, operands.options(x0, M, **more))


def cg(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callback | None = None,
) -> IterationResult:
    """Solves `A @ x = b` by conjugate gradients, for a Hermitian and definite `A` and `M`.

    Args:
        A: A matrix or an operator.
        b: Of shape (n,) or (n, 1).
        x0: The start; zero by default, and `M @ b` for "Mb".
        rtol: The goal is `norm(b - A @ x) <= max(rtol * norm(b), atol)`.
        atol: See `rtol`.
        maxiter: Defaults to `10 * n`.
        M: A preconditioner: it approximates the inverse of `A`.
        callback: Gets each iterate, which makes a GPU wait at every step.

    Returns:
        `(x, info)`, as an `IterationResult`. A numerical failure raises nothing.
    """
    return _solve(krylov.cg, A, b, x0, M, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback)


def bicgstab(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callback | None = None,
) -> IterationResult:
    """Solves `A @ x = b` by stabilized biconjugate gradients, with the arguments of `cg`."""
    return _solve(
        krylov.bicgstab, A, b, x0, M, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback
    )


def cgs(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callback | None = None,
) -> IterationResult:
    """Solves `A @ x = b` by conjugate gradients squared, with the arguments of `cg`."""
    return _solve(krylov.cgs, A, b, x0, M, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback)


def minres(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callback | None = None,
    show: bool = False,
    check: bool = False,
    atol: float = 0.0,
) -> IterationResult:
    """Solves `(A - shift * I) @ x = b` for a Hermitian `A` and a positive definite `M`.

    The goal is that of `cg`, which is stricter than SciPy's. `show` prints the outcome, and `check`
    raises ArgumentError unless `A` and `M` act as Hermitian matrices on `b`.
    """
    operands = _Operands(A, b, x0, M)
    options = operands.options(
        x0, M, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback, shift=shift
    )
    for name, operator in (("A", operands.a), ("M", options["M"])):
        if check and operator is not None and not _acts_hermitian(operator, operands.b):
            raise ArgumentError(f"minres: {name} is not Hermitian")
    return _shown(operands.solve(krylov.minres, options), show)


def _acts_hermitian(a: Any, b: Array) -> bool:
    def unit(x: Array) -> Array:
        return x / (float(linalg.vector_norm(x)) or 1.0)

    x = unit(b)
    ax = a.apply(x)
    y = unit(ax)
    ay = a.apply(y)
    gap = complex((y.conj() * ax - ay.conj() * x).sum())
    size = float(linalg.vector_norm(ax) + linalg.vector_norm(ay))
    return not abs(gap) > size * np.finfo(ax.dtype.dtype).eps ** (1 / 3)


def _shown(result: IterationResult, show: bool) -> IterationResult:
    if show:
        print(result)
    return result


def qmr(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M1: OperatorLike | None = None,
    M2: OperatorLike | None = None,
    callback: Callback | None = None,
) -> IterationResult:
    """Solves `A @ x = b` by quasi-minimal residuals, with the arguments of `cg`.

    `M1` and `M2` precondition on the left and on the right. All three operators need an adjoint.
    """
    operands = _Operands(A, b, x0, M1, M2)
    options = operands.options(x0, M2, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback)
    return operands.solve(krylov.qmr, options | {"left": operands.operator(M1)})


def gmres(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: Literal["x", "pr_norm", "legacy"] | None = None,
    flexible: bool = False,
) -> IterationResult:
    """Solves `A @ x = b` by restarted GMRES, with the arguments of `cg` and these.

    Args:
        restart: The steps between restarts; 20 by default.
        maxiter: Counts restarts.
        M: Is applied on the right, so the residual that is minimized is the true one. If
            that stalls, it goes on with `M` on the left, as SciPy has it.
        callback_type: With "x", `callback` gets the iterate of each restart, and with "pr_norm"
            the relative residual of each step. "legacy", the default, is "pr_norm" with `maxiter`
            counting steps.
        flexible: Lets `M` differ from one use to the next, as an inner solve does.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ArgumentError(
            f"callback_type must be 'x', 'pr_norm' or 'legacy', not {callback_type!r}"
        )
    operands = _Operands(A, b, x0, M)
    options = operands.options(
        x0,
        M,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        callback=callback,
        restart=20 if restart is None else restart,
        flexible=flexible,
        counts_steps=callback is not None and callback_type in (None, "legacy"),
    )
    if callback is not None and callback_type != "x":
        b_norm = float(linalg.vector_norm(operands.b))
        options |= {"callback": None, "progress": lambda norm: callback(norm / b_norm)}
    return operands.solve(krylov.gmres, options)


def lgmres(
    A: OperatorLike,
    b: ArrayLike,
    x0: Start = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = 1000,
    M: OperatorLike | None = None,
    callback: Callback | None = None,
    inner_m: int = 30,
    outer_k: int = 3,
    outer_v: list[tuple[Any, Any]] | None = None,
    store_outer_Av: bool = True,
    prepend_outer_v: bool = False,
) -> IterationResult:
    """GMRES whose restarts remember their last corrections, with the arguments of `cg` and these.

    Args:
        maxiter: Counts restarts, after each of which `callback` gets the iterate.
        inner_m: The steps between restarts, besides those on corrections.
        outer_k: How many corrections are kept.
        outer_v: Pairs `(v, None)` to start with. It is updated, for passing to a similar solve.
        store_outer_Av: Has no effect: each `A @ v` is computed anew, so `A` may change.
        prepend_outer_v: Takes the corrections before the Krylov vectors.
    """
    operands = _Operands(A, b, x0, M)
    options = operands.options(
        x0,
        M,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        callback=callback,
        inner_m=inner_m,
        outer_k=outer_k,
        outer_v=None if outer_v is None else [operands.vector(v) for v, _ in outer_v],
        prepend_outer_v=prepend_outer_v,
    )
    result = operands.solve(krylov.lgmres, options)
    if outer_v is not None:
        outer_v[:] = [(v, None) for v in options["outer_v"]]
    return result


def lsqr(
    A: OperatorLike,
    b: ArrayLike,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    iter_lim: int | None = None,
    show: bool = False,
    calc_var: bool = False,
    x0: ArrayLike | None = None,
    *,
    callback: Callback | None = None,
) -> IterationResult:
    """Minimizes `norm(b - A @ x)**2 + damp**2 * norm(x - x0)**2`, for an `A` with an adjoint.

    With r the residual, the goal is `norm(r) <= btol * norm(b) + atol * norm(A) * norm(x)` or
    `norm(A.H @ r) <= atol * norm(A) * norm(r)`. It gives up when its estimate of the condition
    passes `conlim`, or after `iter_lim` steps, by default twice the columns. `show` prints the
    outcome.

    Returns:
        `(x, istop, itn, r1norm, r2norm, anorm, acond, arnorm, xnorm, var)`, as an
        `IterationResult`. `var` is zeros without `calc_var`.
    """
    operands = _Operands(A, b, x0)
    limits = {"atol": atol, "btol": btol, "conlim": conlim, "maxiter": iter_lim}
    options = operands.options(x0, None, damp=damp, calc_var=calc_var, callback=callback, **limits)
    found = krylov.lsqr(operands.a, operands.b, options)
    variance = found.variance
    if variance is None:
        variance = _core.zeros(found.x.shape, dtype=found.x.real.dtype, device=operands.device)
    result = IterationResult._of(
        found,
        found.istop,
        found.iterations,
        found.residual_norm,
        found.damped_residual_norm,
        found.matrix_norm,
        found.condition,
        found.normal_residual_norm,
        found.solution_norm,
        variance,
    )
    return _shown(result, show)


def lsmr(
    A: OperatorLike,
    b: ArrayLike,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    maxiter: int | None = None,
    show: bool = False,
    x0: ArrayLike | None = None,
    *,
    callback: Callback | None = None,
) -> IterationResult:
    """As `lsqr`, but `norm(A.H @ r)` falls at every step. `maxiter` defaults to `min(A.shape)`.

    Returns:
        `(x, istop, itn, normr, normar, norma, conda, normx)`, as an `IterationResult`.
    """
    operands = _Operands(A, b, x0)
    limits = {"atol": atol, "btol": btol, "conlim": conlim, "maxiter": maxiter}
    options = operands.options(x0, None, damp=damp, calc_var=False, callback=callback, **limits)
    found = krylov.lsmr(operands.a, operands.b, options)
    result = IterationResult._of(
        found,
        found.istop,
        found.iterations,
        found.damped_residual_norm,
        found.normal_residual_norm,
        found.matrix_norm,
        found.condition,
        found.solution_norm,
    )
    return _shown(result, show)
