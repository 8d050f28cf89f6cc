"""Times Fourier transforms of 2^24 elements beside the other libraries on the same hardware.

    python bench/fft.py DEVICE [--log-size 24] [--double]

The peers are SciPy, with every core, and mkl_fft on the CPU, and cuFFT through CuPy and PyTorch on
a GPU. Each ratio is the time of the fastest peer over Tercet's.
"""

import argparse
import importlib
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import contenders
import numpy as np

import tercet as tc

Peer = tuple[contenders.Contender, Callable[[str, Any], Any]]
BUDGET_MS = 200


def peer(name: str) -> Peer:
    if name in ("cupy", "torch"):
        module = importlib.import_module(f"{name}.fft")
        return getattr(contenders, name)(), lambda call, x: getattr(module, call)(x)
    module = importlib.import_module("scipy.fft" if name == "scipy" else "mkl_fft")
    options = {"workers": -1} if name == "scipy" else {}
    return (
        contenders.Contender(name, lambda x: x),
        lambda call, x: getattr(module, call)(x, **options),
    )


def cases(bits: int) -> list[tuple[str, tuple[int, ...]]]:
    size, side, edge = 2**bits, 2 ** (bits // 2), 2 ** (bits // 3)
    return [
        ("fft", (size,)),
        ("fft", (size // 256, 256)),
        ("fft", (size // 4096, 4096)),
        ("fft", (size // 1000, 1000)),
        ("fft", (size // 1009, 1009)),
        ("fftn", (side, size // side)),
        ("fftn", (edge, edge, size // edge**2)),
        ("rfft", (size,)),
        ("rfft", (size // 1024, 1024)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device", type=tc.Device)
    parser.add_argument("--log-size", type=int, default=24, choices=range(12, 29), metavar="BITS")
    parser.add_argument("--double", action="store_true", help="complex128 in place of complex64")
    parser.add_argument("--provider", default="native", choices=["native", "vendor"])
    args = parser.parse_args()
    peers = []
    for name in ("scipy", "mkl") if args.device.kind == "cpu" else ("cupy", "torch"):
        try:
            peers.append(peer(name))
        except Exception as error:
            print(f"without {name}: {error}", file=sys.stderr)
    if not peers:
        raise SystemExit("no peer is installed")

    ours = contenders.tercet(args.device)
    real, complex_ = ("float64", "complex128") if args.double else ("float32", "complex64")
    noise = np.random.default_rng(0).standard_normal(2 << args.log_size).astype(real)
    ratios = []
    for call, shape in cases(args.log_size):
        host = (noise if call == "rfft" else noise.view(complex_))[: np.prod(shape)].reshape(shape)
        times = {
            other.name: other.warm(partial(run, call, other.place(host)), BUDGET_MS)
            for other, run in peers
        }
        with tc.options(provider=args.provider, fallback="error"):
            transform = partial(getattr(tc.fft, call), ours.place(host))
            want = getattr(importlib.import_module("scipy.fft"), call)(host, workers=-1)
            wrong = np.abs(transform().numpy() - want).max() / np.abs(want).max()
            if not wrong < 20 * np.finfo(real).eps:
                raise SystemExit(f"{call} {shape}: wrong answer, relative error {wrong:.1e}")
            ms = ours.warm(transform, BUDGET_MS)
        ratios.append(min(times.values()) / ms)
        others = ", ".join(f"{name} {time:.3f}" for name, time in times.items())
        label = f"{call} {'x'.join(map(str, shape))} {host.dtype}"
        print(f"{label:32} {ratios[-1]:5.2f}x  tercet {ms:.3f}, {others} ms", flush=True)
    print(f"{args.provider}: geometric mean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
