"""The sweep's neural-network operations: the forward pass of each, and its backward pass."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from harness.libraries import host

if TYPE_CHECKING:
    from inputs.calls import Case, Draw

Layer = Callable[..., Any]  # takes `tercet.nn` or `torch.nn.functional`, then the operands


def share_of_zeros(x: Any) -> Any:
    """What two libraries' random masks have in common, to two digits."""
    return np.float16((host(x) == 0).mean())


def passes(d: "Draw", name: str, layer: Layer, dtype: Any, *shapes: Any) -> Iterator["Case"]:
    """The backward pass gives every gradient."""
    from inputs.calls import Case, label  # here, since that module imports this one

    # The first call, which is not timed, runs the forward pass and keeps it here. The cotangent is
    # small, so that its sum over a channel fits a half type.
    taped: dict[str, Any] = {}

    def backward(lib: Any, *operands: Any) -> Any:
        if lib.name not in taped:
            value, pull = lib.xp.autodiff.vjp(lambda *xs: layer(lib.xp.nn, *xs), *operands)
            taped[lib.name] = pull, lib.xp.cos(value) / 16
        pull, cotangent = taped[lib.name]
        return pull(cotangent)

    def torch_backward(lib: Any, *operands: Any) -> Any:
        if lib.name not in taped:
            leaves = [x.requires_grad_() for x in operands]
            value = layer(lib.xp.nn.functional, *leaves)
            taped[lib.name] = value, leaves, value.detach().cos() / 16
        return lib.xp.autograd.grad(*taped[lib.name], retain_graph=True)

    operands = [d.dense(*shape, dtype=dtype) for shape in shapes]
    # A weight keeps the outputs near 1, so that half types do not overflow.
    if name.startswith("conv"):
        operands[1] /= np.sqrt(operands[1][0].size)
    text, others = label(name, *operands[:2]), ("scipy", "cupy")
    judge = share_of_zeros if name == "dropout" else lambda result: result
    yield Case(
        text,
        tuple(operands),
        lambda lib, *xs: layer(lib.xp.nn, *xs),
        {"torch": lambda lib, *xs: layer(lib.xp.nn.functional, *xs)},
        judge,
        without=others,
    )
    yield Case(
        f"grad {text}",
        tuple(operands),
        backward,
        {"torch": torch_backward},
        lambda gradients: judge(gradients[0]),
        without=others,
    )


def dtypes(d: "Draw") -> tuple[Any, ...]:
    return (np.float32, np.float16) if d.device == "cuda" else (np.float32,)


def layers(d: "Draw") -> Iterator["Case"]:
    for dtype in dtypes(d):
        width = 128 * d.size(4, 24)
        rows = (d.size(1 << 21, 1 << 22, 8) // width, width)
        channels, side = 32 * d.size(2, 5), 2 * d.size(12, 30)
        images = (d.size(1 << 21, 1 << 22, 8) // (channels * side**2), channels, side, side)
        each, per_channel = [rows, (width,), (width,)], [images, (channels,), (channels,)]
        cases: dict[str, tuple[Layer, list[Any]]] = {
            "relu": (lambda nn, x: nn.relu(x), [rows]),
            "gelu": (lambda nn, x: nn.gelu(x), [rows]),
            "silu": (lambda nn, x: nn.silu(x), [rows]),
            "softplus": (lambda nn, x: nn.softplus(x), [rows]),
            "glu": (lambda nn, x: nn.glu(x), [rows]),
            "log_softmax": (lambda nn, x: nn.log_softmax(x, -1), [rows]),
            "dropout": (lambda nn, x: nn.dropout(x, 0.5), [rows]),
            "layer_norm": (lambda nn, x, w, b: nn.layer_norm(x, w.shape, w, b), each),
            "rms_norm": (lambda nn, x, w: nn.rms_norm(x, w.shape, w, 1e-5), each[:2]),
            "group_norm": (lambda nn, x, w, b: nn.group_norm(x, 32, w, b), per_channel),
            "batch_norm": (lambda nn, x, *p: nn.batch_norm(x, None, None, *p, True), per_channel),
            "max_pool2d": (lambda nn, x: nn.max_pool2d(x, 3, 2, 1), [images]),
            "avg_pool2d": (lambda nn, x: nn.avg_pool2d(x, 2), [images]),
        }
        for name, (layer, shapes) in cases.items():
            yield from passes(d, name, layer, dtype, *shapes)


# Layers of ResNet and of MobileNet: input and output channels, side, kernel, stride and groups.
CONVOLUTIONS = [
    (3, 64, 224, 7, 2, 1),
    (64, 64, 56, 3, 1, 1),
    (128, 256, 28, 3, 2, 1),
    (512, 512, 7, 3, 1, 1),
    (1024, 256, 14, 1, 1, 1),
    (24, 144, 56, 1, 1, 1),
    (144, 144, 56, 3, 1, 144),
    (576, 576, 14, 3, 2, 576),
]


def convolving(stride: int, groups: int) -> Layer:
    return lambda nn, x, w: nn.conv2d(x, w, None, stride, w.shape[-1] // 2, 1, groups)


def convolutions(d: "Draw") -> Iterator["Case"]:
    for dtype in dtypes(d):
        for inputs, outputs, side, size, stride, groups in CONVOLUTIONS:
            x, weight = (
                (d.size(4, 9, 8), inputs, side, side),
                (outputs, inputs // groups, size, size),
            )
            yield from passes(d, f"conv2d/{stride}", convolving(stride, groups), dtype, x, weight)


def attending(causal: bool) -> Layer:
    return lambda nn, *operands: nn.scaled_dot_product_attention(*operands, is_causal=causal)


def attention(d: "Draw") -> Iterator["Case"]:
    for dtype in dtypes(d):
        for name, depth, length in (
            ("attention", 64, d.size(150, 260)),
            ("attention", 64, d.size(400, 700, 4)),
            ("causal", 128, d.size(400, 700, 4)),
        ):
            shape = (max(1, 1024 * (8 if d.big else 1) // length), 8, length, depth)
            yield from passes(d, name, attending(name == "causal"), dtype, shape, shape, shape)
