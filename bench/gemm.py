"""Times a square dense product beside the fastest library on the same hardware.

    python bench/gemm.py DEVICE [--size 4096] [--dtype float32]

The peer is NumPy on the CPU, and cuBLAS through PyTorch, without TF32, on a GPU.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable

import numpy as np

import tercet as tc


def milliseconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """The median of nine runs, after one to warm up."""
    times = []
    for _ in range(10):
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--dtype", default="float32", choices=["float32", "float64"])
    args = parser.parse_args()
    host = np.random.default_rng(0).standard_normal((2, args.size, args.size)).astype(args.dtype)

    if args.device == "cpu":
        peer = milliseconds(lambda: host[0] @ host[1], lambda: None)
        time.sleep(0.5)  # lets its threads stop spinning
    else:
        torch = importlib.import_module("torch")
        torch.backends.cuda.matmul.allow_tf32 = False
        left, right = torch.from_numpy(host).cuda()
        peer = milliseconds(lambda: left @ right, torch.cuda.synchronize)

    a, b = (tc.asarray(x, device=args.device) for x in host)
    with tc.options(provider="native", fallback="error"):
        probe = np.ones(args.size)
        want = host[0] @ (host[1] @ probe)
        error = np.abs((a @ b).numpy() @ probe - want).max() / np.abs(want).max()
        if not error < args.size * np.finfo(args.dtype).eps:
            raise SystemExit(f"wrong answer: relative error {error:.1e}")
        ours = milliseconds(lambda: a @ b, lambda: tc.synchronize(args.device))
    print(
        f"gemm {args.size} {args.dtype} {args.device}: {peer / ours:.2f}x  "
        f"peer {peer:.2f} ms, tercet {ours:.2f} ms ({2e-9 * args.size**3 / ours:.2f} TFLOP/s)"
    )


if __name__ == "__main__":
    main()
