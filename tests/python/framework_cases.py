"""A call of each function that the frameworks mirror, on NumPy's and SciPy's arrays."""

import json
import re
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import tercet as tc

_rng = np.random.default_rng(3)
SQUARE = _rng.standard_normal((4, 4)) + 4 * np.eye(4)
DEFINITE = SQUARE @ SQUARE.T
TALL = _rng.standard_normal((4, 3))
VECTOR = _rng.standard_normal(4)

ORDER = 9
_bands = [_rng.uniform(-1, -0.5, ORDER - 1), _rng.uniform(3, 9, ORDER), _rng.random(ORDER - 2)]
GENERAL = sp.csr_array(sp.diags_array(_bands, offsets=[-1, 0, 2]))
SYMMETRIC = sp.csr_array(GENERAL + GENERAL.T)
SIDE = _rng.standard_normal(ORDER)
SIDES = _rng.standard_normal((ORDER, 2))

_TAKE_A_SQUARE = """lu_factor ldl inv det slogdet expm diagonal trace cond eig eigvals schur
sqrtm logm matrix_transpose lu inv_ex hessenberg signm"""
_TAKE_A_DEFINITE = "cholesky cholesky_ex eigh eigh_ex eigvalsh cho_factor pinvh"
_TAKE_A_TALL = "qr tall_qr vector_norm matrix_norm norm svdvals pinv matrix_rank polar"
_TAKE_TWO = """solve solve_refined solve_triangular kron khatri_rao tensordot vecdot qz
solve_continuous_lyapunov solve_discrete_lyapunov solve_ex orthogonal_procrustes"""
_KRYLOV = "cg bicgstab cgs minres qmr gmres lgmres bicg tfqmr gcrotmk sor"

# By the name below `tercet`: the arguments and the keywords.
CASES = {
    "matmul": ((SQUARE, TALL), {}),
    **{f"linalg.{name}": ((SQUARE,), {}) for name in _TAKE_A_SQUARE.split()},
    **{f"linalg.{name}": ((DEFINITE,), {}) for name in _TAKE_A_DEFINITE.split()},
    **{f"linalg.{name}": ((TALL,), {}) for name in _TAKE_A_TALL.split()},
    **{f"linalg.{name}": ((SQUARE, DEFINITE), {}) for name in _TAKE_TWO.split()},
    "linalg.svd": ((TALL,), {"full_matrices": False}),
    "linalg.svd_ex": ((TALL, False), {}),
    "linalg.randomized_svd": ((TALL, 2), {}),
    "linalg.matrix_power": ((SQUARE, -2), {}),
    "linalg.cho_solve": (((SQUARE, True), VECTOR), {}),
    "linalg.lstsq": ((TALL, VECTOR), {}),
    "linalg.outer": ((VECTOR, VECTOR[:3]), {}),
    "linalg.cross": ((TALL[:3], TALL[1:]), {"axis": 1}),
    "linalg.solve_tridiagonal": ((VECTOR[:3], VECTOR + 9, VECTOR[1:], TALL), {}),
    "linalg.solve_banded": (((1, 2), SQUARE + 9 * (np.arange(4) == 2)[:, None], VECTOR), {}),
    "linalg.lu_solve": (((SQUARE, (1, 1, 3, 3)), VECTOR), {}),
    "linalg.multi_dot": (((SQUARE, DEFINITE, TALL),), {}),
    "linalg.rsf2csf": ((np.triu(SQUARE), DEFINITE), {}),
    "linalg.fractional_matrix_power": ((DEFINITE, 0.3), {}),
    "linalg.eigh_tridiagonal": ((VECTOR, VECTOR[:3]), {}),
    "linalg.eigvalsh_tridiagonal": ((VECTOR, VECTOR[:3]), {}),
    "linalg.solve_continuous_are": ((SQUARE, TALL, DEFINITE, np.eye(3)), {}),
    "linalg.solve_discrete_are": ((SQUARE / 8, TALL, DEFINITE, np.eye(3)), {}),
    "linalg.solve_sylvester": ((SQUARE, SQUARE[:3, :3], TALL), {}),
    **{f"sparse.linalg.{name}": ((SYMMETRIC, SIDE), {"rtol": 1e-11}) for name in _KRYLOV.split()},
    "sparse.linalg.lsqr": ((GENERAL, SIDE), {"atol": 1e-12, "btol": 1e-12}),
    "sparse.linalg.lsmr": ((GENERAL, SIDE), {"atol": 1e-12, "btol": 1e-12, "maxiter": 50}),
    "sparse.linalg.spsolve": ((GENERAL, SIDES), {}),
    "sparse.linalg.spsolve_triangular": ((GENERAL, SIDE), {"lower": False}),
    "sparse.linalg.schur_complement": ((GENERAL, (1, 4)), {}),
    "sparse.linalg.expm_multiply": ((GENERAL, SIDE), {}),
    "sparse.linalg.onenormest": ((GENERAL,), {}),
    "sparse.linalg.norm": ((GENERAL,), {"axis": 0}),
    "sparse.linalg.eigsh": ((SYMMETRIC, 2), {}),
    "sparse.linalg.eigs": ((GENERAL, 2), {}),
    "sparse.linalg.svds": ((GENERAL, 2), {"return_singular_vectors": "u"}),
    "sparse.linalg.lobpcg": ((SYMMETRIC, SIDES), {"maxiter": 200, "tol": 1e-10}),
    **{
        f"sparse.linalg.{name}": ((GENERAL,), {})
        for name in ("amd", "colamd", "nested_dissection", "reverse_cuthill_mckee")
    },
}


def find(module, path):
    for name in path.split("."):
        module = getattr(module, name)
    return module


def operands_of(args):
    """The values of each array and sparse matrix."""
    if isinstance(args, tuple):
        return [x for item in args for x in operands_of(item)]
    return [args.data] if sp.issparse(args) else [args] if isinstance(args, np.ndarray) else []


def as_function(module, path, sparse):
    """The case as a function of its operands, which gives a list of its results.

    `sparse(matrix, values)` makes the module's matrix with the pattern of SciPy's.
    """
    args, options = CASES[path]

    def function(*operands):
        rest = iter(operands)

        def filled(x):
            if isinstance(x, tuple):
                return tuple(map(filled, x))
            if sp.issparse(x):
                return sparse(x, next(rest))
            return next(rest) if isinstance(x, np.ndarray) else x

        result = find(module, path)(*filled(args), **options)
        results = result if isinstance(result, tuple) or path.endswith("lu_factor") else [result]
        return [x for x in results if x is not None]

    return function


def _own(path):
    return as_function(tc, path, lambda a, values: tc.sparse.asarray(a).with_values(values))


def expected(path, scale=1.0):
    """Tercet's own results, for operands of that scale."""
    results = _own(path)(*(tc.asarray(scale * x) for x in operands_of(CASES[path][0])))
    return [np.asarray(x) for x in results]


def expected_gradients(path):
    """Tercet's own, of the squares of the first result; None where it has none."""

    def loss(*operands):
        return tc.sum(tc.abs(_own(path)(*operands)[0]) ** 2)

    operands = [tc.asarray(x) for x in operands_of(CASES[path][0])]
    if expected(path)[0].dtype.kind not in "fc":
        return None
    try:
        found = tc.autodiff.grad(loss, range(len(operands)))(*operands)
    except tc.Unsupported:
        return None
    return [x.numpy() for x in found]


def assert_same(found, wanted):
    """In size only, since a device or a batch may choose another sign for a vector."""
    assert [x.shape for x in found] == [x.shape for x in wanted]
    np.testing.assert_allclose(np.abs(found[0]), np.abs(wanted[0]), rtol=1e-7, atol=1e-8)


def count_calls(work, name, folder):
    """How often `work()` calls the operation of that name, on any thread."""
    with tc.runtime.trace(folder / "trace.json"):
        work()
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return sum(event["name"] == name for event in events)


def examples(framework):
    """The manual's examples for that framework."""
    page = (Path(__file__).parents[2] / "docs" / "frameworks.md").read_text()
    found = re.findall(rf"```python\n(import {framework}\n(?s:.*?))```", page)
    assert found
    return found
