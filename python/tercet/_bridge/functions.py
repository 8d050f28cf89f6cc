"""The functions that the frameworks get, by their names below `tercet`.

All that `tercet.linalg` and `tercet.sparse.linalg` list are here, unless they give an object. Only
those that reuse work between calls, or that have a quicker way through a batch, are named.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tercet as tc
from tercet import Array, SparseMatrix, _core
from tercet._bridge import batches, direct
from tercet._bridge.direct import Factoring
from tercet._bridge.patterns import Sparse
from tercet._errors import ArgumentError
from tercet.autodiff import stop_gradient


@dataclass(frozen=True)
class Function:
    """What a call of one name does.

    Attributes:
        run: Gets a `SparseMatrix` for each sparse operand, or a `Sparse` if it `takes_patterns`.
        each: A rule for a batch of calls, as in `batches`.
        is_product: Autocast lowers its precision, and its derivative needs only its operands.
        gives_sparse: It gives the values of a matrix with the pattern of its last sparse operand.
        model: The function whose signature and documentation it has, if that is not `run`.
    """

    run: Callable[..., Any]
    each: Callable[..., Any] | None = None
    takes_patterns: bool = False
    is_product: bool = False
    gives_sparse: bool = False
    model: Callable[..., Any] | None = None


class LuResult(NamedTuple):
    """What `lu_factor` gives in a framework: the packed factors, and the swaps of rows."""

    lu: Any
    pivots: Any


def _lu_factor(*args: Any, **kwargs: Any) -> LuResult:
    return LuResult(*tc.linalg.lu_factor(*args, **kwargs))


def _values(result: Any, like: Sparse) -> Array:
    data: Array = result.asformat(like.pattern.matrix.format).data
    return like.pattern.spread(data)


def _sddmm(a: Array, b: Array, /, mask: Any, **options: Any) -> Array:
    if not isinstance(mask, Sparse) or isinstance(a, Sparse) or isinstance(b, Sparse):
        raise ArgumentError("sddmm: needs two dense operands and a sparse mask")
    if a.ndim != 2 or b.ndim != 2:
        raise ArgumentError(f"sddmm: needs two matrices, not shapes {a.shape} and {b.shape}")
    return _values(tc.sparse.sddmm(a, b, mask.pattern.matrix, **options), mask)


def _sparse_product(a: SparseMatrix, b: SparseMatrix, /, **options: Any) -> Array:
    """The adapter has found the pattern of the product, and passes it last."""
    del options["pattern"]
    product: Any = tc.matmul(a, b, **options)
    data: Array = product.tocsr().data
    return data


def softmax(a: Any, /) -> Any:
    """The softmax of the entries that each row of a sparse matrix stores, on the same pattern.

    Entries that are not stored take no part. This gives the weights of graph attention.
    """
    if not isinstance(a, Sparse) or a.data.dtype.kind != "f":
        raise ArgumentError("softmax: needs a sparse matrix of a real floating dtype")
    by_row, by_entry = a.pattern.incidence(a.data.dtype)
    scores = a.data if a.data.ndim == 1 else a.data.T
    # 1 less the largest score of each row, which keeps the exponentials in range.
    lowered: Any = tc.matmul(by_row, -stop_gradient(scores), semiring="min_plus")
    weights = tc.exp(scores + by_entry @ lowered)
    weights = weights / (by_entry @ (by_row @ weights))
    return a.pattern.spread(weights if weights.ndim == 1 else weights.T)


def _inverse_entries(factoring: Factoring) -> Array:
    return _values(factoring.inverse_entries(), factoring.operand)


def _functions_of(module: Any) -> dict[str, Function]:
    found = {name: getattr(module, name) for name in module.__all__}
    prefix = module.__name__.removeprefix("tercet.")
    return {f"{prefix}.{n}": Function(f) for n, f in found.items() if not inspect.isclass(f)}


_linalg = tc.sparse.linalg
FACTORIZATIONS: dict[str, Callable[..., Any]] = {
    "factorized": _core._factor,
    **{name: getattr(_linalg, name) for name in ("splu", "spcholesky", "spldl", "spqr")},
}
_PRECONDITIONING = "jacobi block_jacobi chebyshev ic0 ilu0 iluk spilu sor multigrid"
PRECONDITIONERS: dict[str, Callable[..., Any]] = {
    name: getattr(_linalg, name) for name in _PRECONDITIONING.split()
}

FUNCTIONS = _functions_of(tc.linalg) | _functions_of(_linalg)
for _name in (*FACTORIZATIONS, *PRECONDITIONERS, "aslinearoperator"):
    del FUNCTIONS[f"sparse.linalg.{_name}"]
# The values decide the shapes of the two bases, and `funm` calls a function on Tercet's arrays.
for _name in ("qr_factor", "ldl_factor", "matmul", "null_space", "orth", "funm"):
    del FUNCTIONS[f"linalg.{_name}"]
for _name in ("linalg.solve", "linalg.solve_triangular", "linalg.cho_solve"):
    FUNCTIONS[_name] = Function(FUNCTIONS[_name].run, batches.solver(FUNCTIONS[_name].run))
FUNCTIONS |= {
    "sparse.linalg.sor": Function(_linalg.sor),
    "matmul": Function(tc.matmul, batches.matmul, is_product=True),
    "sparse_product": Function(_sparse_product, gives_sparse=True),
    "linalg.lu_factor": Function(_lu_factor, model=tc.linalg.lu_factor),
    "sparse.sddmm": Function(_sddmm, None, True, gives_sparse=True, model=tc.sparse.sddmm),
    "sparse.softmax": Function(softmax, softmax, True, gives_sparse=True),
    "sparse.linalg.spsolve": Function(direct.spsolve, direct.spsolve, True, model=_linalg.spsolve),
    "sparse.linalg.spsolve_triangular": Function(
        _linalg.spsolve_triangular, batches.solver(_linalg.spsolve_triangular)
    ),
    "factors.solve": Function(Factoring.solve, Factoring.solve, True),
    "factors.slogdet": Function(Factoring.slogdet, Factoring.slogdet, True),
    "factors.inverse_entries": Function(_inverse_entries, None, True, gives_sparse=True),
}


def make_deferred(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """What a "deferred" node stands for. A preconditioner changes no derivative."""
    if name in FACTORIZATIONS:
        matrix = args.pop(0) if args else kwargs.pop("A", None)
        return Factoring(FACTORIZATIONS[name], matrix, *args, **kwargs)

    def constant(x: Any) -> Any:
        x = x.matrix if isinstance(x, Sparse) else x
        return stop_gradient(x) if isinstance(x, Array | SparseMatrix) else x

    return PRECONDITIONERS[name](
        *map(constant, args), **{k: constant(x) for k, x in kwargs.items()}
    )
