"""Times a square dense product beside the fastest library on the same hardware.

    python bench/gemm.py DEVICE [--size 4096] [--dtype float32]

The peer is NumPy on the CPU, and cuBLAS through PyTorch, without TF32, on a GPU.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import tercet as tc


def milliseconds(call: Callable[[], object], wait: Callable[[], object], pause: float) -> float:
    time.sleep(pause)
    start = time.perf_counter()
    call()
    wait()
    return (time.perf_counter() - start) * 1e3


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
        pause = 0.3  # lets the other's threads stop spinning
        time_peer = partial(milliseconds, lambda: host[0] @ host[1], lambda: None, pause)
    else:
        torch = importlib.import_module("torch")
        torch.backends.cuda.matmul.allow_tf32 = False
        left, right = torch.from_numpy(host).cuda()
        pause = 0
        time_peer = partial(milliseconds, lambda: left @ right, torch.cuda.synchronize, pause)

    a, b = (tc.asarray(x, device=args.device) for x in host)
    with tc.options(provider="native", fallback="error"):
        probe = np.ones(args.size)
        want = host[0] @ (host[1] @ probe)
        error = np.abs((a @ b).numpy() @ probe - want).max() / np.abs(want).max()
        if not error < args.size * np.finfo(args.dtype).eps:
            raise SystemExit(f"wrong answer: relative error {error:.1e}")
        time_ours = partial(
            milliseconds, lambda: a @ b, partial(tc.synchronize, args.device), pause
        )
        # In turns, so that a machine whose speed drifts slows both alike. The first warms up.
        rounds = [(time_peer(), time_ours()) for _ in range(10)]
        peer, ours = map(statistics.median, zip(*rounds[1:], strict=True))
    print(
        f"gemm {args.size} {args.dtype} {args.device}: {peer / ours:.2f}x  "
        f"peer {peer:.2f} ms, tercet {ours:.2f} ms ({2e-9 * args.size**3 / ours:.2f} TFLOP/s)"
    )


if __name__ == "__main__":
    main()
