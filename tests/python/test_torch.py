"""`tercet.torch` on dense tensors, and each of its functions against Tercet's own."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tercet as tc

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
import tercet.torch as tt  # noqa: E402

cases = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("framework_cases.py")))
func = torch.func
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
pytestmark = pytest.mark.filterwarnings("ignore::tercet.TercetWarning", "ignore:.*torch.jit")


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def on(request):
    torch.compiler.reset()
    return request.param


@pytest.fixture
def normal(on):
    generator = torch.Generator().manual_seed(5)

    def make(*shape, dtype=torch.float64, grad=False):
        return torch.randn(shape, generator=generator, dtype=dtype).to(on).requires_grad_(grad)

    return make


def host(tensors):
    return [x.detach().cpu().numpy() for x in tensors]


def test_importing_tercet_imports_no_framework(run):
    assert run("import sys; print({'torch', 'jax'} & set(sys.modules))") == "set()\n"


def test_every_function_is_mirrored_with_its_signature():
    mirrored = {"matmul"}
    for prefix in ("linalg", "sparse.linalg"):
        own, ours = cases.find(tc, prefix), cases.find(tt, prefix)
        names = {name for name in own.__all__ if not inspect.isclass(getattr(own, name))}
        give_objects = {"qr_factor", "ldl_factor", "aslinearoperator"}
        assert names - set(ours.__all__) <= give_objects | {"null_space", "orth", "funm"}
        for name in names & set(ours.__all__):
            signatures = (inspect.signature(getattr(module, name)) for module in (own, ours))
            assert len({tuple(each.parameters) for each in signatures}) == 1
            if hasattr(torch.ops.tercet, f"{prefix}.{name}".replace(".", "_")):
                mirrored.add(f"{prefix}.{name}")
    assert mirrored == set(cases.CASES)


@pytest.mark.parametrize("path", cases.CASES)
def test_values_shapes_batches_and_gradients_are_tercets(path, on):
    def sparse(a, values):
        indices = (torch.tensor(x, device=on) for x in (a.indices, a.indptr))
        return tt.sparse.csr_array((values, *indices), a.shape)

    function = cases.as_function(tt, path, sparse)
    operands = [torch.tensor(x, device=on) for x in cases.operands_of(cases.CASES[path][0])]
    results = function(*operands)
    cases.assert_same(host(results), cases.expected(path))

    with torch._subclasses.FakeTensorMode() as mode:
        inferred = function(*map(mode.from_tensor, operands))
    facts = ([(x.shape, x.dtype, x.device) for x in each] for each in (results, inferred))
    assert next(facts) == next(facts)

    batch = func.vmap(function, in_dims=-1)(*(torch.stack([x, 2 * x], -1) for x in operands))
    cases.assert_same(host(x[1] for x in batch), cases.expected(path, 2.0))

    if (wanted := cases.expected_gradients(path)) is not None:
        loss = (function(*(x.requires_grad_() for x in operands))[0].abs() ** 2).sum()
        for found, each in zip(host(torch.autograd.grad(loss, operands)), wanted, strict=True):
            np.testing.assert_allclose(found, each, rtol=1e-6, atol=1e-7)


def rebuilt_svd(a):
    u, s, vh = tt.linalg.svd(a, full_matrices=False)
    return s, (u * s[..., None, :] ** 2) @ vh


def rebuilt_eigh(a):
    w, v = tt.linalg.eigh(a + a.mH)
    return w, (v * w[..., None, :] ** 3) @ v.mH


SMOOTH = {
    "matmul": lambda a: tt.matmul(a, a.mH),
    "svd": rebuilt_svd,
    "eigh": rebuilt_eigh,
    "qr": tt.linalg.qr,
    "cholesky": lambda a: tt.linalg.cholesky(a @ a.mH + torch.eye(3, device=a.device)),
    "solve": lambda a: tt.linalg.solve(a, a[0, 0]),
    "slogdet": tt.linalg.slogdet,
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("name", SMOOTH)
def test_derivatives_pass_gradcheck_to_second_order(name, dtype, normal):
    a = normal(2, 3, 3, dtype=dtype, grad=True)
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(SMOOTH[name], a, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(SMOOTH[name], a, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("function", [tt.linalg.svd, tt.linalg.lu_factor, tt.matmul])
def test_operators_pass_opcheck(function, normal):
    args = [normal(2, 3, 3, grad=True).mT for _ in range(1 + (function is tt.matmul))]
    found = torch.library.opcheck(*tt.operator_of(function, *args))
    assert set(found.values()) == {"SUCCESS"}


def test_a_loss_that_depends_on_an_arbitrary_phase_has_no_gradient(normal):
    a = normal(3, 3, dtype=torch.complex128, grad=True)
    (gradient,) = torch.autograd.grad(tt.linalg.eigh(a).eigenvectors.real.sum(), a)
    assert gradient.isnan().any()

    def loss(x):
        return rebuilt_eigh(x)[1][0, 1].real

    def slope(f):
        return lambda x: func.jvp(f, (x,), (a.detach(),))[1]

    wanted = func.grad(slope(lambda x: (x + x.mH).matrix_power(3)[0, 1].real))(a)
    torch.testing.assert_close(func.grad(slope(loss))(a), wanted)


def test_results_are_named_and_share_nothing(normal):
    a = normal(3, 3)
    assert tt.linalg.svd(a).S.shape == (3,) and tt.linalg.lu_factor(a).pivots.dtype == torch.int64
    before = a.clone()
    for view in (tt.linalg.diagonal, tt.linalg.matrix_transpose):
        view(a).zero_()
    assert torch.equal(a, before)


def test_any_strides_and_lazy_conjugates_are_read_rightly(normal):
    a = normal(6, 6, dtype=torch.complex128)
    for x in (a.mH, a[::2, 1::2], a[:1].expand(6, 6), a.conj().imag, a[:0, :0]):
        torch.testing.assert_close(tt.matmul(x, x), x @ x)
    row = normal(1, 3, grad=True)
    assert torch.autograd.gradcheck(lambda x: tt.matmul(x.expand(3, 3), x.expand(3, 3)), row)


def test_a_result_may_be_written_to_but_an_operand_not(normal):
    a = normal(3, 3, grad=True)
    (wanted,) = torch.autograd.grad(2 * torch.linalg.inv(a).sum(), a)
    torch.testing.assert_close(torch.autograd.grad(tt.linalg.inv(a).mul_(2).sum(), a)[0], wanted)
    b = a.clone()
    inverse = tt.linalg.inv(b)
    b.zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        inverse.sum().backward()


def test_transforms_nest_in_any_order(normal):
    def ours(a, b):
        return (tt.linalg.solve(a, b) ** 2).sum() + tt.linalg.svdvals(a)[0]

    def theirs(a, b):  # PyTorch's `solve` has a wrong derivative of its forward mode
        return ((a.inverse() @ b) ** 2).sum() + torch.linalg.svdvals(a)[0]

    a, b = normal(2, 3, 3), normal(2, 3)
    transforms = [
        lambda f: func.vmap(func.grad(f, (0, 1)))(a, b),
        lambda f: func.vmap(func.grad(f, (0, 1)), (None, 0))(a[0], b),
        lambda f: func.grad(lambda x: func.vmap(f, (0, None))(x, b[0]).sum())(a),
        lambda f: func.vmap(func.vmap(func.grad(f), (0, None)), (None, 0))(a, b),
        lambda f: func.jvp(func.vmap(f), (a, b), (a.mT, b)),
        lambda f: func.hessian(f)(a[0], b[0]),
        lambda f: func.jacfwd(func.jacfwd(f))(a[0], b[0]),
        lambda f: func.jacrev(func.jacrev(func.jacrev(f, 1)))(a[0], b[0]),
    ]
    for transform in transforms:
        torch.testing.assert_close(transform(ours), transform(theirs))


@pytest.mark.parametrize("left", [(3,), (2, 3), (5, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 3), (5, 3, 4)])
def test_vmap_of_a_product_keeps_the_meaning_of_vectors(left, right, normal):
    a, b = normal(3, *left), normal(3, *right)
    for axes, args in (((0, 0), (a, b)), ((0, None), (a, b[0])), ((None, 0), (a[0], b))):
        found, wanted = (func.vmap(f, axes)(*args) for f in (tt.matmul, torch.matmul))
        torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("how", ["eager", "func", "vmap", "compiled"])
@pytest.mark.parametrize("name", ["svd", "eigh", "qr"])
def test_the_backward_pass_does_not_factor_again(name, how, normal, tmp_path):
    def loss(a):
        return sum((x**2).sum() for x in getattr(tt.linalg, name)(a))

    a = normal(4, 3, 3, grad=True)
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    work = {
        "eager": lambda: loss(a).backward(),
        "func": lambda: func.grad(loss)(a.detach()),
        "vmap": lambda: func.vmap(func.grad(loss))(a.detach()),
        "compiled": lambda: compiled(a).backward(),
    }[how]
    work()
    assert cases.count_calls(work, name, tmp_path) == 1


def test_tapes_are_freed_with_the_graph(normal, on):
    a = normal(64, 64, grad=True)
    before = tc.memory_stats(on).in_use
    loss = tt.linalg.svdvals(a).sum()
    assert tc.memory_stats(on).in_use > before + a.nbytes
    del loss
    assert tc.memory_stats(on).in_use == before


def test_checkpoints_and_offloaded_tensors_give_the_same_gradient(normal):
    from torch.utils.checkpoint import checkpoint

    a = normal(3, 3, grad=True)
    (wanted,) = torch.autograd.grad(torch.linalg.inv(a * 2).sum(), a)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda x: x):
        copied = tt.linalg.inv(a * 2)
    for inverse in (copied, checkpoint(lambda x: tt.linalg.inv(x * 2), a, use_reentrant=False)):
        torch.testing.assert_close(torch.autograd.grad(inverse.sum(), a)[0], wanted)


def test_one_compiled_graph_serves_any_batch(normal):
    def loss(linalg, matmul):
        return lambda a: matmul(a, linalg.qr(2 * a).R.abs()).sum() + linalg.svd(a).S.sum()

    compiled = torch.compile(loss(tt.linalg, tt.matmul), backend="aot_eager", fullgraph=True)
    for count in (2, 5):
        a = normal(count, 3, 3, grad=True)
        torch._dynamo.mark_dynamic(a, 0)
        with torch.compiler.set_stance("fail_on_recompile" if count > 2 else "default"):
            found = compiled(a)
        wanted = loss(torch.linalg, torch.matmul)(a)
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(x, a) for x in (found, wanted)))


def test_options_and_sizes_may_change_between_compiled_calls(normal):
    def function(a, power, order):
        return tt.linalg.vector_norm(tt.linalg.matrix_power(a, power), ord=order)

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    for size, power, order in ((2, 2, 1.5), (3, 3, 2.5), (4, 4, float("inf"))):
        a = normal(size, size)
        torch.testing.assert_close(compiled(a, power, order), function(a, power, order))


def test_transforms_work_inside_a_compiled_function(normal):
    function = func.vmap(func.grad(lambda a: tt.linalg.slogdet(a).logabsdet))
    a = normal(2, 3, 3)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(a), torch.linalg.inv(a).mT)


def test_autocast_lowers_products_and_not_factorizations(normal, on):
    def function(a):
        product = tt.matmul(a, a.mT)
        return product, tt.linalg.svdvals(product)

    a = normal(4, 4, dtype=torch.float32, grad=True)
    for each in (function, torch.compile(function, backend="aot_eager", fullgraph=True)):
        with torch.autocast(on, torch.bfloat16):
            product, values = each(a)
        assert (product.dtype, values.dtype) == (torch.bfloat16, torch.float32)
        torch.testing.assert_close(
            torch.autograd.grad(values[0], a)[0].norm(), 2 * values[0].sqrt(), rtol=0.05, atol=0
        )


def test_errors_are_tercets(normal, on):
    singular = torch.ones(3, 3, dtype=torch.float64, device=on)
    for inv in (tt.linalg.inv, torch.compile(tt.linalg.inv, backend="aot_eager", fullgraph=True)):
        with pytest.raises(tc.LinAlgError, match="singular"):
            inv(singular)
    with pytest.raises(tc.ArgumentError, match="inner sizes"):
        tt.matmul(normal(2, 3), normal(2, 3))
    with pytest.raises(tc.ArgumentError, match="ndarray"):
        tt.matmul(singular, np.ones((3, 3)))
    with pytest.raises(tc.Unsupported, match="`out`"):
        tt.matmul(singular, singular, out=singular)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_the_manuals_examples_run():
    for example in cases.examples("torch"):
        exec(example, {"__name__": __name__})


def test_bfloat16_goes_both_ways(normal):
    x = normal(3, 2, dtype=torch.bfloat16)
    copy = tc.asarray(x)
    assert copy.dtype == tc.bfloat16 and torch.equal(torch.from_dlpack(copy), x)


@needs_cuda
def test_work_is_queued_on_the_current_stream():
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        tt.matmul(torch.zeros(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda"))
        a = torch.zeros(64, 64, device="cuda")
        torch.cuda._sleep(200_000_000)
        product = tt.matmul(a.fill_(1), a)
        assert not stream.query()
        assert (product == 64).all()


@needs_cuda
def test_a_cuda_graph_replays_both_passes():
    def step():
        factor = tt.linalg.cholesky_ex(tt.matmul(a, a.mT)).L
        return torch.autograd.grad(factor.diagonal(0, -2, -1).log().sum(), a)[0]

    a = (torch.randn(8, 5, 5, device="cuda") + 9 * torch.eye(5, device="cuda")).requires_grad_()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gradient = step()
    for _ in range(2):
        a.detach().mul_(2)
        graph.replay()
        torch.testing.assert_close(gradient, torch.linalg.inv(a).mT)
    with pytest.raises(tc.Unsupported, match="captured"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        tt.linalg.cholesky(a.detach())
