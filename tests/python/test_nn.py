"""`tercet.nn` against PyTorch in float64, on the same rounded inputs, forward and backward."""

import os

import numpy as np
import pytest

import tercet as tc
from tercet import nn

torch = pytest.importorskip("torch")
F = torch.nn.functional

SMALL = "TERCET_TEST_SMALL" in os.environ
TOLERANCE = {"float64": 1e-12, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}


def few(cases, count):
    """Where each kernel is slow to compile, only the first cases run."""
    return cases[:count] if SMALL else cases


def host(x):
    return x.astype("float64").numpy()


@pytest.fixture(params=few(["float32", "float16", "float64", "bfloat16"], 2))
def real(request, device):
    if not tc.supports("erfc", request.param, device):
        pytest.skip("the device lacks the functions of this dtype")
    return request.param


@pytest.fixture(params=["native", "vendor"])
def provider(request, device):
    with tc.options(provider=request.param):
        if not tc.supports("nn.conv2d", "float32", device):
            pytest.skip("needs cuDNN")
        yield request.param


@pytest.fixture
def agree(put, random):
    """Compares `call(library, *arrays)`, and its gradients. A tuple stands for random values."""

    def check(call, *given, dtype="float32", gradients=True):
        ours = [put(random(x) if isinstance(x, tuple) else x).astype(dtype) for x in given]
        theirs = [torch.tensor(host(x), requires_grad=True) for x in ours]
        want = call(F, *theirs)
        pairs = [(call(nn, *ours), want)]
        if gradients:
            cotangent = put(random(tuple(want.shape))).astype(dtype)
            found = tc.autodiff.vjp(lambda *xs: call(nn, *xs), *ours)[1](cotangent)
            expected = torch.autograd.grad(want, theirs, torch.tensor(host(cotangent)))
            pairs += zip(found, expected, strict=True)
        for got, wanted in pairs:
            assert got.dtype == ours[0].dtype
            values = wanted.detach().numpy()
            limit = TOLERANCE[dtype] * np.abs(values[np.isfinite(values)]).max(initial=1e-3)
            np.testing.assert_allclose(host(got), values, rtol=0, atol=limit, strict=True)

    return check


ACTIVATIONS = {
    "gelu": lambda m, x: m.gelu(x),
    "glu": lambda m, x: m.glu(x),
    "log_softmax": lambda m, x: m.log_softmax(x, dim=-1),
    "relu": lambda m, x: m.relu(x),
    "leaky_relu": lambda m, x: m.leaky_relu(x, 0.2),
    "elu": lambda m, x: m.elu(x, alpha=1.5),
    "sigmoid": lambda m, x: m.sigmoid(x),
    "silu": lambda m, x: m.silu(x),
    "gelu_tanh": lambda m, x: m.gelu(x, approximate="tanh"),
    "softplus": lambda m, x: m.softplus(x, beta=2, threshold=5),
    "glu_of_rows": lambda m, x: m.glu(x[:, :5], dim=0),
    "log_softmax_of_columns": lambda m, x: m.log_softmax(x, dim=0),
}


@pytest.mark.parametrize("name", few(list(ACTIVATIONS), 3))
def test_activations(name, real, agree, random):
    agree(ACTIVATIONS[name], 3 * random((6, 80)), dtype=real)


@pytest.mark.parametrize("name", few(["silu", "gelu", "sigmoid", "softplus", "elu", "relu"], 1))
def test_an_activation_keeps_the_digits_of_its_tails_and_has_limits(name, put):
    x = np.array([-1e30, -60, -12, -1e-20, 0, 1e-20, 12, 90, 1e30], np.float32)
    wide = torch.tensor(x, dtype=torch.float64)
    exact = wide * torch.special.erfc(-wide / 2**0.5) / 2 if name == "gelu" else None
    want = (getattr(F, name)(wide) if exact is None else exact).numpy()
    function = getattr(nn, name)
    np.testing.assert_allclose(function(put(x)).numpy(), want, rtol=3e-5, atol=1e-37)
    ends = function(put([-np.inf, np.inf, np.nan], "float32")).numpy()
    np.testing.assert_array_equal(ends, [want[0], 1 if name == "sigmoid" else np.inf, np.nan])


@pytest.mark.parametrize("gate", few(["silu", "relu", "gelu", "sigmoid"], 1))
def test_a_gate_multiplies_its_value(gate, agree):
    def call(m, x, value):
        return nn.gated(x, value, gate) if m is nn else getattr(F, gate)(x) * value

    agree(call, (3, 40), (40,))


def test_log_softmax_of_large_long_and_hidden_values(agree, random, put):
    agree(ACTIVATIONS["log_softmax"], 1e6 + random((3, 33)))
    agree(ACTIVATIONS["log_softmax"], random((1, 20000)))
    found = nn.log_softmax(put([[0, -np.inf], [-np.inf, -np.inf]], "float32")).numpy()
    np.testing.assert_array_equal(found, [[0, -np.inf], [np.nan, np.nan]])


def test_dropout_keeps_its_share_and_its_mask(put, device):
    x = put(np.ones(20000, np.float32))
    y = nn.dropout(x, 0.2, rng=3).numpy()
    assert set(y) == {0, 1.25}
    assert (y == 0).mean() == pytest.approx(0.2, abs=0.01)
    gradient = tc.autodiff.grad(lambda x: tc.sum(nn.dropout(x, 0.2, rng=3)))(x)
    np.testing.assert_array_equal(gradient.numpy(), y)
    rng = tc.random.Generator(3, device=device)
    np.testing.assert_array_equal(nn.dropout(x, 0.2, rng=rng).numpy(), y)
    assert (nn.dropout(x, 0.2, rng=rng).numpy() != y).any()
    assert (nn.dropout(x).numpy() != nn.dropout(x).numpy()).any()
    assert nn.dropout(x, training=False).numpy().all()
    assert not nn.dropout(x, 1.0).numpy().any()


@pytest.mark.parametrize(("start", "size"), [(0, 3), (0, 4102), (1, 4101)])
def test_dropout_follows_the_uniform_draw(start, size, real, put, random, device):
    x = put(random(size + start)).astype(real)[start:]
    kept = tc.random.Generator(7, device=device).random(size, "float32").numpy() >= 0.75
    y, pull = tc.autodiff.vjp(lambda x: nn.dropout(x, 0.75, rng=7), x)
    for got in (nn.dropout(x, 0.75, rng=7), y, pull(x)[0]):
        np.testing.assert_array_equal(host(got), 4 * host(x) * kept)


def test_a_window_of_padding_alone_has_no_tangent(put):
    x = put(np.ones((1, 2, 2), np.float32))
    _, tangent = tc.autodiff.jvp(lambda x: nn.max_pool2d(x, 2, 1, 1, 3), (x,), (x,))
    assert tangent.numpy().tolist() == [[[0]]]


def test_softmax_takes_a_dtype_and_a_single_number(put):
    y = nn.softmax(put(np.array(3, np.int32)), 0, dtype="float32")
    np.testing.assert_array_equal(y.numpy(), np.float32(1), strict=True)


def test_one_hot(put):
    classes = np.array([[2, 0], [1, 2]], np.int32)
    want = np.eye(4, dtype=np.int64)[classes]
    np.testing.assert_array_equal(nn.one_hot(put(classes), 4).numpy(), want, strict=True)
    np.testing.assert_array_equal(nn.one_hot(put(classes)).numpy(), want[..., :3], strict=True)


def training(m, x, *parameters):
    return m.batch_norm(x, None, None, *parameters, training=True)


NORMS = {
    "layer": (lambda m, x, w, b: m.layer_norm(x, (5, 8), w, b), (37, 5, 8), (5, 8), (5, 8)),
    "batch_in_splits": (training, (3, 2, 1501), (2,), (2,)),
    "group": (lambda m, x, w, b: m.group_norm(x, 2, w, b), (3, 6, 4, 5), (6,), (6,)),
    "layer_in_splits": (lambda m, x, w: m.layer_norm(x, (9000,), w), (2, 9000), (9000,)),
    "layer_of_many": (lambda m, x, w: m.layer_norm(x, (7,), None, w), (3000, 7), (7,)),
    "batch": (training, (4, 3, 4, 6), (3,), (3,)),
    "batch_of_vectors": (training, (50, 7), (7,), (7,)),
    "instance": (lambda m, x, w: m.group_norm(x, 3, w), (2, 3, 11), (3,)),
    "group_of_vectors": (lambda m, x, w: m.group_norm(x, 2, w), (5, 12), (12,)),
    "group_in_splits": (lambda m, x, w: m.group_norm(x, 2, w), (2, 4, 2501), (4,)),
}


@pytest.mark.parametrize("name", few(list(NORMS), 3))
def test_normalizations(name, real, provider, agree):
    agree(*NORMS[name], dtype=real)


def test_rms_norm(real, agree):
    agree(lambda m, x, w: m.rms_norm(x, (40,), w, 1e-3), (37, 40), (40,), dtype=real)


@pytest.mark.parametrize("name", few(list(NORMS), 2))
def test_a_large_mean_or_size_costs_a_normalization_no_digits(name, provider, agree, random):
    call, shape, *parameters = NORMS[name]
    agree(call, 1e6 + random(shape), *parameters)
    agree(call, 1e25 * random(shape), *parameters, gradients=False)


@pytest.mark.parametrize("name", few(["layer_norm", "rms_norm"], 1))
@pytest.mark.parametrize(("size", "eps"), [(1e-30, 0), (1e25, 1e-5)])
def test_a_normalization_and_its_derivatives_take_any_scale(name, size, eps, agree, put, random):
    def call(m, x):
        return getattr(m, name)(x, (40,), eps=eps)

    x, step = size * random((2, 3, 40), "float32")
    agree(call, x, gradients=eps == 0)
    wide = (torch.tensor(each).double() for each in (x, step))
    want = torch.autograd.functional.jvp(lambda x: call(F, x), *wide)[1]
    found = tc.autodiff.jvp(lambda x: call(nn, x), (put(x),), (put(step),))[1]
    np.testing.assert_allclose(found.numpy(), want.numpy(), atol=1e-5)


@pytest.mark.parametrize("width", [2, 400])
def test_the_gradient_of_a_gate_does_not_overflow_a_half_type(width, put):
    x = put(np.repeat(np.float16([[6e4, -12]]), width, 1))
    for gate in (nn.glu, lambda x: nn.gated(x[:, width:], x[:, :width], "sigmoid")):
        found = tc.autodiff.vjp(gate, x)[1](put(np.full((1, width), 8, np.float16)))[0]
        np.testing.assert_allclose(found.numpy()[0, -1], 8 * 6e4 * np.exp(-12), rtol=2e-3)


@pytest.mark.parametrize("name", few(["layer_norm", "rms_norm"], 1))
def test_a_fused_residual_gives_the_norm_and_the_sum(name, real, agree):
    def call(m, x, residual, weight):
        if m is F:
            return getattr(F, name)(x + residual, (40,), weight, eps=1e-5) + 2 * (x + residual)
        output, total = getattr(nn, f"add_{name}")(x, residual, 40, weight, eps=1e-5)
        return output + 2 * total

    agree(call, (37, 40), (37, 40), (40,), dtype=real)


def test_batch_norm_moves_and_uses_its_running_statistics(provider, put, random, assert_close):
    x = 3 + 2 * random((4, 3, 4, 6), "float32")
    ours = put(np.zeros(3, np.float32)), put(np.ones(3, np.float32))
    theirs = torch.zeros(3), torch.ones(3)
    tc.autodiff.grad(lambda x: tc.sum(nn.batch_norm(x, *ours, training=True, momentum=0.3)))(put(x))
    F.batch_norm(torch.tensor(x), *theirs, training=True, momentum=0.3)
    for got, want in zip(ours, theirs, strict=True):
        assert_close(got, want.numpy())
    assert_close(nn.batch_norm(put(x), *ours), F.batch_norm(torch.tensor(x), *theirs).numpy())


def test_half_values_take_float32_parameters(put, random):
    x, weight = random((37, 40), "float16"), random(40, "float32")
    want = F.layer_norm(torch.tensor(x).float(), (40,), torch.tensor(weight)).half().numpy()
    got = nn.layer_norm(put(x), 40, put(weight)).numpy()
    np.testing.assert_allclose(got, want, atol=4e-3, strict=True)


# The input, the weight, and the options.
CONVOLUTIONS = [
    ((2, 5, 7, 6), (9, 5, 3, 3), {"padding": 1}),
    ((2, 6, 9, 8), (6, 1, 3, 3), {"padding": 1, "stride": 2, "groups": 6}),
    ((2, 12, 8, 9), (10, 6, 2, 3), {"stride": (3, 2), "dilation": (2, 1), "groups": 2}),
    ((3, 70, 12, 12), (130, 70, 3, 3), {"padding": 1, "stride": 2}),
    ((2, 3, 40, 37), (20, 3, 7, 7), {"padding": 3, "stride": 2}),
    ((2, 9, 12, 12), (7, 9, 1, 1), {}),
    ((3, 24, 24, 24), (40, 24, 1, 1), {}),
    ((2, 3, 20, 20), (64, 3, 7, 7), {"padding": 3, "stride": 2}),
    ((2, 9, 7, 7), (7, 9, 1, 1), {"stride": 2}),
    ((6, 9, 10), (8, 6, 3, 3), {"padding": (4, 0), "stride": 2, "dilation": 2}),
    ((2, 19, 70, 45), (38, 1, 5, 3), {"padding": 2, "dilation": (1, 2), "groups": 19}),
    ((1, 2, 12, 12), (1, 2, 9, 8), {"padding": 5}),
    ((2, 3, 4, 5), (6, 3, 3, 2), {"padding": (50, 40), "dilation": (50, 1), "stride": (1, 41)}),
    ((2, 3, 4, 5), (6, 3, 2, 3), {"padding": (40, 50), "dilation": (1, 50), "stride": (41, 1)}),
    ((2, 6, 30), (8, 3, 4), {"stride": 3, "padding": 2, "dilation": 2, "groups": 2}),
    ((3, 1500), (3, 1, 5), {"groups": 3, "padding": "valid"}),
]


def convolving(**options):
    return lambda m, x, w, b: (m.conv1d if w.ndim == 3 else m.conv2d)(x, w, b, **options)


@pytest.mark.parametrize(("x", "weight", "options"), few(CONVOLUTIONS, 2))
def test_convolutions(x, weight, options, real, provider, agree):
    agree(convolving(**options), x, weight, weight[:1], dtype=real)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_the_padding_same_may_be_uneven(agree):
    agree(convolving(padding="same", dilation=(1, 3)), (2, 5, 7, 6), (9, 5, 4, 2), (9,))


def test_a_huge_dilation_takes_no_memory(put, random, assert_close):
    x, weight = random((1, 3, 2, 2), "float32"), random((5, 3, 3, 3), "float32")
    found = nn.conv2d(put(x), put(weight), padding=10**6, dilation=10**6)
    assert_close(found, np.einsum("ncyx,kc->nkyx", x, weight[:, :, 1, 1]))


def test_a_graph_replays_a_network(device, put, random, assert_close):
    x, weight = put(random((2, 5, 7, 6), "float32")), put(random((9, 5, 3, 3), "float32"))

    def network():
        return nn.max_pool2d(nn.gelu(nn.group_norm(nn.conv2d(x, weight, padding=1), 3)), 3, 2, 1)

    graph = tc.runtime.Graph(device, network)
    x[...] = put(random(x.shape, "float32"))
    assert_close(graph.replay(), network().numpy())


POOLINGS = [
    lambda m, x: m.max_pool2d(x, 3, 2, 1),
    lambda m, x: m.avg_pool2d(x, (3, 2), 2, 1, count_include_pad=False),
    lambda m, x: m.max_pool2d(x[0], 2),
    lambda m, x: m.avg_pool2d(x, 3, 1, 1),
    lambda m, x: m.avg_pool2d(x, (11, 14)),
    lambda m, x: m.max_pool2d(x, (11, 14)),
]
UNUSUAL_POOLINGS = [
    lambda m, x: m.max_pool2d(x, (2, 3), (3, 2), 1, dilation=2, ceil_mode=True),
    lambda m, x: m.avg_pool2d(x, 4, 3, 1, ceil_mode=True),
    lambda m, x: m.avg_pool2d(x, 2, divisor_override=3),
]


@pytest.mark.parametrize("call", few(POOLINGS, 2))
def test_pooling(call, real, provider, agree):
    agree(call, (2, 9, 11, 14), dtype=real)


@pytest.mark.parametrize("call", few(UNUSUAL_POOLINGS, 1))
@pytest.mark.parametrize("shape", few([(2, 9, 11, 14), (1, 1, 21, 700)], 1))
def test_pooling_with_unusual_windows(call, shape, agree):
    agree(call, shape)


def test_max_pooling_gives_the_indices_of_ties_nan_and_infinity(put, random):
    x = np.round(random((2, 9, 11, 14), "float32"))
    x[0, 0, 3, 3:5], x[1, 1] = np.nan, -np.inf
    found = nn.max_pool2d(put(x), 3, 2, 1, return_indices=True)
    wanted = F.max_pool2d(torch.tensor(x), 3, 2, 1, return_indices=True)
    for got, want in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)


def attending(**options):
    return lambda m, *operands: m.scaled_dot_product_attention(*operands, **options)


ATTENTIONS = [
    ((2, 70, 16), (2, 100, 16), (2, 100, 8), {"is_causal": True}),
    ((2, 3, 200, 64), (2, 3, 200, 64), (2, 3, 200, 64), {}),
    ((130, 5), (67, 5), (67, 3), {"is_causal": True, "scale": -0.7}),
    ((2, 6, 9, 128), (2, 2, 40, 128), (2, 2, 40, 128), {"enable_gqa": True}),
    ((2, 1, 2, 3, 6, 8), (2, 1, 1, 7, 8), (3, 7, 8), {}),
    ((4, 1, 32), (4, 300, 32), (4, 300, 32), {}),
    ((6, 300), (9, 300), (9, 200), {}),
    ((34, 520, 8), (34, 515, 8), (34, 515, 8), {"is_causal": True}),
]


@pytest.mark.parametrize(("query", "key", "value", "options"), few(ATTENTIONS, 1))
def test_attention(query, key, value, options, real, agree):
    agree(attending(**options), query, key, value, dtype=real)


@pytest.mark.parametrize("kind", few(["bool", "infinite", "lowest"], 2))
def test_attention_takes_a_mask_that_hides_whole_rows(kind, agree, put, random):
    shown = random((2, 20, 110)) > 0
    shown[0, 3], shown[1, 5, :100] = False, False
    hidden = -np.inf if kind == "infinite" else np.finfo(np.float32).min
    mask = shown if kind == "bool" else np.where(shown, random(shown.shape), hidden).astype("f4")

    def call(m, *operands):
        theirs = torch.tensor(mask if kind == "bool" else mask.astype("f8"))
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return m.scaled_dot_product_attention(*operands, put(mask) if m is nn else theirs)

    agree(call, (2, 20, 16), (2, 110, 16), (2, 110, 16))


@pytest.mark.skipif(SMALL, reason="it needs several blocks of a million scores")
@pytest.mark.parametrize("mask", [(600, 1000), (2, 1, 1000)])
def test_attention_differentiates_its_mask_in_blocks(mask, agree):
    agree(attending(), (2, 600, 4), (2, 1000, 4), (2, 1000, 4), mask)


@pytest.mark.skipif(SMALL, reason="it needs many scores")
@pytest.mark.parametrize("dropout", [0, 0.1])
def test_attention_never_holds_its_scores(dropout, put, random, device):
    size = 4096
    x = put(random((size, 4), "float32"))
    tc.reset_peak_memory(device)
    before = tc.memory_stats(device).in_use
    call = attending(dropout_p=dropout, is_causal=True)
    assert np.isfinite(tc.autodiff.grad(lambda x: tc.sum(call(nn, x, x, x)))(x).numpy()).all()
    assert tc.memory_stats(device).peak - before < size * size * 4 * 3 / 4


def test_attention_drops_the_same_weights_in_each_pass(random, check_derivatives):
    operands = [tc.asarray(random((2, 6, 3)), device="cpu") for _ in range(3)]
    check_derivatives(lambda *xs: attending(dropout_p=0.4, rng=5)(nn, *xs), *operands)
    zeros, identity = tc.zeros((50, 1), device="cpu"), tc.eye(50, device="cpu")
    weights = attending(dropout_p=0.2, rng=5)(nn, zeros, zeros, identity).numpy()
    assert set(np.round(weights * 50, 9).flat) == {0, 1.25}


EMPTY = {
    "gelu": (ACTIVATIONS["gelu"], (0, 4)),
    "log_softmax": (ACTIVATIONS["log_softmax"], (3, 0)),
    "layer_norm": (NORMS["layer"][0], (0, 5, 8), (5, 8), (5, 8)),
    "batch_norm": (training, (0, 3, 4)),
    "group_norm": (lambda m, x: m.group_norm(x, 2), (0, 4, 3)),
    "conv2d": (convolving(), (0, 3, 5, 5), (4, 3, 3, 3), (4,)),
    "max_pool2d": (POOLINGS[0], (0, 3, 5, 5)),
    "avg_pool2d": (POOLINGS[1], (0, 3, 5, 5)),
    "attention": (attending(), (0, 5, 4), (0, 6, 4), (0, 6, 3)),
    "attention_without_keys": (attending(), (2, 5, 4), (2, 0, 4), (2, 0, 3)),
}


@pytest.mark.parametrize("name", EMPTY)
def test_empty_batches(name, agree):
    agree(*EMPTY[name])


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("3 groups do not divide", lambda z: nn.conv2d(z(1, 4, 5, 5), z(6, 1, 3, 3), groups=3)),
        ("0 groups do not divide", lambda z: nn.conv1d(z(1, 4, 5), z(6, 1, 3), groups=0)),
        ("does not suit the 4", lambda z: nn.conv2d(z(1, 4, 5, 5), z(6, 3, 3, 3))),
        ("window of 7 is larger", lambda z: nn.conv2d(z(1, 1, 5, 5), z(1, 1, 3, 3), dilation=3)),
        ("stride must be at least 1", lambda z: nn.conv1d(z(1, 1, 5), z(1, 1, 3), stride=0)),
        ("needs a stride of 1", lambda z: nn.conv1d(z(1, 5), z(1, 1, 3), None, 2, "same")),
        ("a bias of", lambda z: nn.conv1d(z(1, 5), z(2, 1, 3), z(3))),
        ("window of 6 is larger", lambda z: nn.max_pool2d(z(1, 5, 5), 6)),
        ("more than half", lambda z: nn.avg_pool2d(z(1, 5, 5), 2, padding=2)),
        ("must not be zero", lambda z: nn.avg_pool2d(z(1, 5, 5), 2, divisor_override=0)),
        ("3 groups do not divide", lambda z: nn.group_norm(z(1, 4, 5), 3)),
        ("does not end in", lambda z: nn.layer_norm(z(3, 4), (3,))),
        ("weight must be", lambda z: nn.rms_norm(z(3, 4), 4, z(3))),
        ("eps must not", lambda z: nn.layer_norm(z(3, 4), 4, eps=-1)),
        ("more than one value", lambda z: training(nn, z(1, 4))),
        ("needs both", lambda z: nn.batch_norm(z(2, 4), None, None)),
        ("in place", lambda z: nn.batch_norm(z(2, 1), np.zeros(1), np.ones(1), training=True)),
        ("cannot halve", lambda z: nn.glu(z(2, 3))),
        ("does not lie in", lambda z: nn.dropout(z(2), 1.5)),
        ("not among 2", lambda z: nn.one_hot(z(2).astype("int32") + 2, 2)),
        ("negative", lambda z: nn.one_hot(z(2).astype("int32") - 1)),
        ("needs query", lambda z: attending()(nn, z(2, 3), z(2, 4), z(2, 4))),
        ("does not broadcast", lambda z: attending()(nn, z(2, 3), z(4, 3), z(4, 3), z(2, 3))),
        ("divides", lambda z: attending(enable_gqa=True)(nn, z(3, 1, 1), z(2, 1, 1), z(2, 1, 1))),
        ("not defined for complex64", lambda z: nn.silu(z(2).astype("complex64"))),
    ],
)
def test_bad_arguments(message, call, device):
    with pytest.raises(tc.ArgumentError, match=message):
        call(lambda *shape: tc.zeros(shape, dtype="float32", device=device))


@pytest.mark.parametrize("activation", few(["silu", "sigmoid", "tanh"], 1))
def test_linear_activates_and_adds_a_residual(activation, real, agree):
    def call(m, a, b, bias, residual):
        if m is nn:
            return tc.linear(a, b, bias, activation=activation, residual=residual)
        return getattr(F, activation)(a @ b + bias) + residual

    agree(call, (30, 2), (2, 40), (40,), (30, 40), dtype=real)


@pytest.mark.parametrize("form", few(["csr", "csc", "coo"], 1))
@pytest.mark.parametrize("axis", [-1, 0])
def test_sparse_softmax_takes_only_the_stored_entries(form, axis, device, random, assert_close):
    stored = random((7, 9)) > 0
    stored[2], stored[:, 4] = False, False
    dense = np.where(stored, random((7, 9)) - 500, 0).astype("float32")
    found = tc.sparse.softmax(tc.sparse.asarray(dense, format=form, device=device), axis)
    want = torch.sparse.softmax(torch.tensor(dense).to_sparse(), axis).to_dense().numpy()
    assert (found.format, found.nnz) == (form, stored.sum())
    assert_close(found.toarray(), want)


def test_graph_attention_is_attention_under_the_mask_of_the_edges(agree, device, random):
    edges = random((12, 12)) > 0.5
    edges[3] = False
    graph = tc.sparse.asarray(edges, device=device)

    def call(m, query, key, value):
        if m is F:
            return F.scaled_dot_product_attention(query, key, value, torch.tensor(edges))
        scores = tc.sparse.sddmm(query, key.mT, graph, alpha=query.shape[-1] ** -0.5)
        return tc.stack([tc.sparse.softmax(s) @ v for s, v in zip(scores, value, strict=True)])

    agree(call, (3, 12, 4), (3, 12, 4), (3, 12, 5))


def test_auto_takes_cudnn_for_a_convolution_and_a_missing_one_says_so(run, emulated, tmp_path):
    program = """
x = tc.asarray(np.ones((1, 2, 3), np.float32), device="cuda")
with tc.options(provider="vendor"):
    print(tc.supports("conv1d", "float32", "cuda"), tc.supports("rms_norm", "float32", "cuda"))
"""
    trace = tmp_path / "trace.json"
    found = f"with tc.runtime.trace('{trace}'): print(tc.nn.conv1d(x, x).numpy())"
    assert run(program + found, **emulated) == "True False\n[[[6.]]]\n"
    assert "cuDNN" in trace.read_text()
    missing = """
    with pytest.raises(tc.Unsupported, match="conv1d: cuDNN was not found"):
        tc.nn.conv1d(x, x)
"""
    assert run(program + missing, **emulated | {"TERCET_CUDNN": "libabsent.so"}) == "False False\n"
