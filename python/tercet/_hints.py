"""For a name of another library's that people often type, an error that gives ours."""

import sys
from functools import partial
from opcode import opmap
from typing import NoReturn

_FORMATS = ("csr", "csc", "coo", "bsr")
_BUILDERS = ("lil", "dok")
_TO_BUILD = "coo_array((data, (row, col))), or assign to a csr_array"
# SciPy has these, and Tercet has nothing like them.
_OF_SCIPY = {
    "linalg": """bandwidth cholesky_banded circulant companion coshm cosm diagsvd hadamard hankel
        hilbert matrix_balance ordqz qr_update rq sinhm sinm solve_circulant solve_toeplitz
        subspace_angles toeplitz""",
    "csgraph": """breadth_first_tree depth_first_order depth_first_tree maximum_flow
        min_weight_full_bipartite_matching reconstruct_path yen""",
}

# For each module and class, what to use in place of each name.
_INSTEAD: dict[str, dict[str, str]] = {
    "tercet": {
        **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2")},
        **{f"arc{name}": f"a{name}" for name in ("sinh", "cosh", "tanh")},
        **dict.fromkeys(("array", "asanyarray", "as_tensor", "from_numpy", "matrix"), "asarray"),
        **dict.fromkeys(("ascontiguousarray", "asfortranarray", "copy"), "x.copy(order)"),
        **dict.fromkeys(("ndarray", "Tensor"), "Array"),
        **dict.fromkeys(("rand", "randn"), "random.default_rng()"),
        **dict.fromkeys(("load", "loadtxt", "genfromtxt"), "io.load"),
        **dict.fromkeys(("save", "savetxt"), "io.save"),
        **{name: f"linalg.{name}" for name in ("cross", "diagonal", "kron", "norm", "outer")},
        **{name: f"x.{name}()" for name in ("swapaxes", "trace", "transpose")},
        "absolute": "abs",
        "amax": "max",
        "amin": "min",
        "append": "concatenate",
        "around": "round",
        "asnumpy": "x.numpy()",
        "bool_": "bool",
        "cat": "concatenate",
        "column_stack": "stack(arrays, axis=1)",
        "conjugate": "conj",
        "cumprod": "cumulative_prod",
        "double": "float64",
        "flatnonzero": "nonzero(ravel(x))[0]",
        "identity": "eye",
        "inner": "vecdot",
        "invert": "bitwise_invert",
        "mod": "remainder",
        "power": "pow",
        "rint": "round",
        "savez": "io.save_arrays",
        "true_divide": "divide",
        "unique": "unique_values, unique_counts or unique_inverse",
        "vdot": "vecdot",
    },
    "tercet.linalg": {
        **{name: f"scipy.linalg.{name}" for name in _OF_SCIPY["linalg"].split()},
        **dict.fromkeys(("ishermitian", "issymmetric"), "tercet.allclose(a, a.mT.conj())"),
        "LinAlgWarning": "tercet.LinAlgError, which a singular matrix raises",
        "block_diag": "tercet.sparse.block_diag(blocks).toarray()",
        "cho_solve_banded": "solve_banded",
        "expm_frechet": "tercet.autodiff.jvp(expm, (a,), (e,))",
        "qr_multiply": "qr_factor(a).apply(c)",
        "eigvals_banded": "eigvalsh",
        "eig_banded": "eigh",
        "pinv2": "pinv",
        "solve_lyapunov": "solve_continuous_lyapunov",
        "solveh_banded": "solve_banded",
    },
    "tercet.random": {
        **dict.fromkeys(("RandomState", "seed"), "default_rng(seed)"),
        **{name: f"default_rng().{name}" for name in ("choice", "normal", "random", "uniform")},
        "rand": "default_rng().random",
        "randint": "default_rng().integers",
        "randn": "default_rng().standard_normal",
    },
    "tercet.sparse": {
        **{f"{name}_matrix": f"{name}_array" for name in _FORMATS},
        **{f"{name}_{kind}": _TO_BUILD for name in _BUILDERS for kind in ("array", "matrix")},
        **{f"isspmatrix_{name}": f'issparse(a) and a.format == "{name}"' for name in _FORMATS},
        **dict.fromkeys(("dia_array", "dia_matrix", "diags", "spdiags"), "diags_array"),
        **dict.fromkeys(("eye", "identity"), "eye_array"),
        **dict.fromkeys(("rand", "random"), "random_array"),
        **dict.fromkeys(("sparray", "spmatrix"), "SparseMatrix"),
        "SparseEfficiencyWarning": "tercet.TercetWarning",
        "bmat": "block_array",
        "isspmatrix": "issparse",
    },
    "tercet.sparse.linalg": {
        "ArpackError": "tercet.LinAlgError",
        "MatrixRankWarning": "tercet.LinAlgError, which a singular matrix raises",
        "LaplacianNd": "tercet.sparse.kronsum of one diags_array for each dimension",
        "expm": "expm_multiply, or tercet.linalg.expm(a.toarray())",
        "inv": "splu(a).solve, or spsolve",
        "matrix_power": "aslinearoperator(a) ** n, or a @ a",
    },
    "tercet.sparse.csgraph": {
        **dict.fromkeys(_OF_SCIPY["csgraph"].split(), "SciPy's on graph.to_scipy()"),
        "csgraph_from_dense": "tercet.sparse.from_dense, or pass the dense graph",
        "csgraph_to_dense": "graph.toarray()",
        "bellman_ford": "shortest_path(graph, 'BF')",
        "floyd_warshall": "shortest_path(graph, 'FW')",
        "johnson": "shortest_path(graph, 'J')",
        "reverse_cuthill_mckee": "tercet.sparse.linalg.reverse_cuthill_mckee",
    },
    "Array": {
        **dict.fromkeys(("cpu", "cuda", "to"), "to_device(device)"),
        **dict.fromkeys(("asnumpy", "get"), "numpy()"),
        **dict.fromkeys(("H", "getH"), "conj().mT"),
        **{name: f"tercet.{name}(x)" for name in ("abs", "exp", "sqrt")},
        "A": "the array itself",
        "A1": "ravel()",
        "argpartition": "tercet.topk(x, k), or argsort()",
        "clone": "copy()",
        "compress": "x[condition]",
        "contiguous": "copy()",
        "detach": "tercet.autodiff.stop_gradient(x)",
        "flat": "ravel() to read, and subscripts to write",
        "numel": "size",
        "permute": "transpose(axes)",
        "tobytes": "numpy().tobytes()",
        "todense": "the array itself, which is dense",
        "unsqueeze": "tercet.expand_dims(x, axis)",
        "view": "reshape(shape), or astype(dtype)",
    },
    "SparseMatrix": {
        **dict.fromkeys(("cpu", "cuda", "to"), "to_device(device)"),
        **dict.fromkeys(("H", "getH"), "conj().T"),
        **dict.fromkeys(("todok", "tolil"), "tocsr(), which takes assignments"),
        **dict.fromkeys(("A", "numpy", "to_dense"), "toarray()"),
        "asfptype": "astype(tercet.float64)",
        "get": "to_scipy()",
        "get_shape": "shape",
        "getcol": "a[:, [j]]",
        "getformat": "format",
        "getnnz": "nnz, or count_nonzero(axis)",
        "getrow": "a[[i], :]",
        "todia": "diagonal(k)",
    },
}


def _refuse(owner: str, described: str, name: str) -> NoReturn:
    instead = _INSTEAD[owner].get(name)
    advice = f"; use {instead}" if instead else ""
    raise AttributeError(f"{described} has no attribute {name!r}{advice}")


def _refuse_name(module: str, name: str) -> NoReturn:
    # `from module import name` would put its own words in place of an AttributeError's.
    caller = sys._getframe().f_back
    imports = caller and caller.f_code.co_code[caller.f_lasti] == opmap["IMPORT_FROM"]
    if imports and (instead := _INSTEAD[module].get(name)):
        raise ImportError(
            f"cannot import name {name!r} from {module!r}; use {instead}", name=module
        )
    _refuse(module, f"module {module!r}", name)


def refuse_member(obj: object, name: str) -> None:
    """Raises if there is advice on this missing attribute of an array or a sparse matrix."""
    owner = type(obj).__name__
    if name in _INSTEAD.get(owner, ()):
        _refuse(owner, f"a tercet.{owner}", name)


def install() -> None:
    for owner in _INSTEAD.keys() & sys.modules.keys():
        if owner.startswith("tercet"):
            vars(sys.modules[owner])["__getattr__"] = partial(_refuse_name, owner)
