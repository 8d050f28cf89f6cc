import copy
import pickle
import pickletools

import numpy as np
import pytest
import scipy.sparse

import tercet as tc

MODULES = [tc, tc.fft, tc.io, tc.linalg, tc.random, tc.special, tc.sparse, tc.sparse.linalg]
MODULES += [tc.dist, tc.ops, tc.runtime]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_functions_and_classes_come_back_as_themselves(module):
    for name in module.__all__:
        if callable(function := getattr(module, name)):
            assert pickle.loads(pickle.dumps(function)) is function, name
            assert copy.deepcopy(function) is function, name


def names_in(stored):
    """The module and the name of each global. Protocol 3 is the last that spells them in place."""
    ops = pickletools.genops(pickle.dumps(stored, protocol=3))
    return {tuple(argument.split()) for op, argument, _ in ops if op.name == "GLOBAL"}


def failure(call):
    with pytest.raises(tc.Error) as caught:
        call()
    return caught.value


def test_pickles_name_only_what_is_public(put):
    x = put([[2.0, 1.0], [1.0, 2.0]])
    stored = [x, x.astype("bfloat16"), x.dtype, x.device, tc.random.default_rng(1), x.sum]
    stored += [tc.linalg.eigh(x), tc.topk(x, 1), tc.unique_all(x), tc.histogram(x)]
    stored += [tc.finfo(x), tc.iinfo("int8"), tc.memory_stats(), tc.current_options()]
    stored += [tc.device_report(), tc.__array_namespace_info__(), tc.sparse.asarray(x)]
    stored += [failure(lambda: x[5]), failure(lambda: tc.linalg.cholesky(-x))]
    stored += [v for m in MODULES for v in map(vars(m).get, m.__all__) if callable(v)]
    public = {(module.__name__, name) for module in MODULES for name in module.__all__}
    ours = {found for found in names_in(stored) if found[0].startswith("tercet")}
    assert {("tercet", "exp"), ("tercet.special", "erf"), ("tercet", "asarray")} <= ours <= public
    assert len(pickle.loads(pickle.dumps(stored))) == len(stored)


@pytest.mark.parametrize(
    ("former", "found"),
    [
        ("_algebra\nSlogdetResult", tc.linalg.SlogdetResult),
        ("_errors\nBadIndex", tc.BadIndex),
        ("_factors\nQRResult", tc.linalg.QRResult),
        ("_fusion\nfuse", tc.fuse),
        ("_nonsymmetric\nschur", tc.linalg.schur),
        ("_runtime\nMemoryStats", tc.MemoryStats),
        ("_selection\nTopkResult", tc.TopkResult),
        ("_statistics\nHistogramResult", tc.HistogramResult),
        ("runtime._stats\nStats", tc.runtime.Stats),
    ],
)
def test_the_private_names_in_released_pickles_load(former, found):
    assert pickle.loads(f"ctercet.{former}\n.".encode()) is found


def test_methods_round_trip(put):
    x = put([1.0, 2.0])
    unbound, bound = pickle.loads(pickle.dumps((tc.Array.sum, x.sum)))
    assert float(unbound(x)) == float(bound()) == float(copy.deepcopy(x.sum)()) == 3


def test_what_was_on_an_isolated_device_loads_onto_the_plain_one(run, emulated):
    program = """
import copy, pickle
with tc.runtime.Supervisor("cuda") as gpu:
    x = tc.asarray([1.0, 2.0], device=gpu.device)
    rng = tc.random.default_rng(1, device=gpu.device)
    stored = pickle.dumps((x, rng))
    assert copy.deepcopy([x])[0].device == copy.deepcopy(rng).device == gpu.device
    assert copy.deepcopy(gpu.device) == gpu.device
x, rng = pickle.loads(stored)
print(x.device, rng.device, x.tolist())
"""
    assert run(program, **emulated) == "cuda:0 cuda:0 [1.0, 2.0]\n"


MATRIX = np.diag(np.arange(4.0, 16)) - np.eye(12, k=1) - np.eye(12, k=-1)
COPIES = [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
solvers = tc.sparse.linalg


def solved(f, a, b):
    return f.solve(b)


def applied(f, a, b):
    return f @ b


OBJECTS = {
    "lu_factor": (lambda a: tc.linalg.lu_factor(a.toarray()), solved),
    "ldl_factor": (lambda a: tc.linalg.ldl_factor(-a.toarray()), solved),
    "qr_factor": (lambda a: tc.linalg.qr_factor(a.toarray()[:, :5]), lambda f, a, b: f.apply(b)),
    "pivoted": (lambda a: tc.linalg.qr_factor(a[:5].toarray(), pivoting=True), lambda f, *_: f.Q()),
    "splu": (lambda a: solvers.splu(a, permc_spec="NATURAL"), solved),
    "spldl": (lambda a: solvers.spldl(A=a), solved),
    "spqr": (solvers.spqr, solved),
    "refactor": (lambda a: solvers.spcholesky(a).refactor(3 * a).refactor(2 * a), solved),
    "batch": (
        lambda a: solvers.splu(a).refactor_batch(a.data[None]),
        lambda f, a, b: f.solve(b[None]),
    ),
    "factorized": (solvers.factorized, lambda f, a, b: f(b)),
    "plan_matmul": (
        lambda a: tc.sparse.plan_matmul(a, a, mask=a),
        lambda p, a, b: p.execute(a, a).data,
    ),
    "triple": (
        lambda a: tc.sparse.plan_triple_product(a, a, a),
        lambda p, a, b: p.execute(a, a, a).data,
    ),
    "triangular": (lambda a: solvers.TriangularPlan(a, lower=False), lambda p, a, b: p.solve(a, b)),
    "jacobi": (solvers.jacobi, applied),
    "block_jacobi": (lambda a: solvers.block_jacobi(a, 3), applied),
    "chebyshev": (solvers.chebyshev, applied),
    "ic0": (solvers.ic0, solved),
    "multigrid": (lambda a: solvers.multigrid(a, max_coarse=4).refreshed(2 * a), applied),
    "composed": (lambda a: 2 * solvers.ilu0(a).T @ (a * 3) - solvers.jacobi(a) ** 2, applied),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_factors_plans_and_preconditioners_come_back_with_the_same_bits(put, name):
    make, use = OBJECTS[name]
    a, b = tc.sparse.asarray(put(MATRIX)), put(np.arange(12.0))
    made = make(a)
    a *= 5  # which the object must not notice
    for duplicate in COPIES:
        back = duplicate(duplicate(made))
        assert back is not made and type(back) is type(made)
        assert use(back, a, b).tolist() == use(made, a, b).tolist()
    assert [
        module for module, _ in names_in(made) if module.startswith("tercet") and "._" in module
    ] == []


def test_factors_of_scipys_matrix_are_pickled_without_scipy():
    host = scipy.sparse.csc_array(MATRIX)
    factors = solvers.splu(host)
    host.data[:] = 1
    assert b"scipy" not in pickle.dumps(factors)
    assert tc.allclose(copy.deepcopy(factors).solve(MATRIX), np.eye(12))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_objects_made_by_keyword_or_from_others_can_be_copied(duplicate):
    host, b = scipy.sparse.csc_array(MATRIX), np.arange(12.0)
    for made in solvers.iluk(A=host), solvers.jacobi(tc.sparse.asarray(host)):
        assert tc.array_equal(duplicate(made) @ b, made @ b)
    factors = solvers.splu(host).refactor(2 * host)
    assert tc.array_equal(duplicate(factors).solve(b), factors.solve(b))


def test_parts_that_do_not_fit_make_no_factors(put):
    kind, (lower, bands, order, hermitian) = tc.linalg.ldl_factor(put(MATRIX)).__reduce__()
    with pytest.raises(tc.ArgumentError, match="parts"):
        kind(lower, bands, order + 1, hermitian)
    kind, (reflectors, triangles, *rest) = tc.linalg.qr_factor(put(MATRIX)).__reduce__()
    with pytest.raises(tc.ArgumentError, match="parts"):
        kind(reflectors, triangles[:, 1:], *rest)
