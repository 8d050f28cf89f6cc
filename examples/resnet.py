"""Runs a pretrained ResNet-18 on Tercet's operations, and compares its outputs with PyTorch's.

    python examples/resnet.py [IMAGE...] [--device cuda] [--weights model.safetensors]

The weights are those of timm/resnet18.a1_in1k, which huggingface_hub fetches once (47 MB). It also
needs safetensors, and Pillow for images. Without an image, the input is a batch of random patterns.
"""

import argparse
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

import tercet as tc

MODEL = "timm/resnet18.a1_in1k"
# How the model's images were prepared.
SIDE, CROP = 224, 0.95
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resnet18(nn: Any, weights: dict[str, Any], x: Any) -> Any:
    """The logits. `nn` is `tercet.nn` or `torch.nn.functional`, which take the same arguments."""

    def layer(x: Any, conv: str, norm: str, stride: int) -> Any:
        weight = weights[f"{conv}.weight"]
        x = nn.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return nn.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = nn.max_pool2d(nn.relu(layer(x, "conv1", "bn1", 2)), 3, stride=2, padding=1)
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = nn.relu(layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = layer(y, f"{block}.conv2", f"{block}.bn2", 1)
        if shrinks:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = nn.relu(x + y)
    features = nn.avg_pool2d(x, x.shape[-2:])[:, :, 0, 0]
    return features @ weights["fc.weight"].T + weights["fc.bias"]


def read_image(path: str) -> np.ndarray:
    """The middle of the image, as [height, width, 3] in [0, 1]."""
    image = import_module("PIL.Image").open(path).convert("RGB")
    side = CROP * min(image.size)
    left, top = ((size - side) / 2 for size in image.size)
    middle = image.resize((SIDE, SIDE), box=(left, top, left + side, top + side))
    return np.asarray(np.divide(middle, 255))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("images", nargs="*")
    parser.add_argument("--device", type=tc.Device, default=tc.Device())
    parser.add_argument("--weights", help="a safetensors file to use in place of the download")
    args = parser.parse_args()
    path = args.weights or import_module("huggingface_hub").hf_hub_download(
        MODEL, "model.safetensors"
    )
    weights = import_module("safetensors.numpy").load_file(path)

    patterns = np.random.default_rng(0).random((2, 14, 14, 3)).repeat(16, 1).repeat(16, 2)
    pixels = np.stack([read_image(image) for image in args.images]) if args.images else patterns
    batch = ((pixels - MEAN) / DEVIATION).transpose(0, 3, 1, 2).astype(np.float32, order="C")

    placed = {name: tc.asarray(x, device=args.device) for name, x in weights.items()}
    logits = resnet18(tc.nn, placed, tc.asarray(batch, device=args.device))
    best = tc.topk(tc.softmax(logits, axis=-1), 3)
    for shares, classes in zip(best.values.numpy(), best.indices.numpy(), strict=True):
        listed = (f"{number} ({share:.1%})" for number, share in zip(classes, shares, strict=True))
        print("ImageNet classes", ", ".join(listed))

    if find_spec("torch") is None:
        print("Install PyTorch to compare the outputs with its own.")
        return
    torch = import_module("torch")
    tensors = {name: torch.tensor(x) for name, x in weights.items()}
    want = resnet18(torch.nn.functional, tensors, torch.tensor(batch)).numpy()
    error = np.abs(logits.numpy() - want).max() / np.abs(want).max()
    print(f"relative error {error:.1e} beside PyTorch")


if __name__ == "__main__":
    main()
