"""Times a square dense product beside the fastest library on the same hardware.

    python bench/gemm.py DEVICE [--size 4096] [--dtype float32]

The peer is NumPy on the CPU, and cuBLAS through PyTorch, without TF32, on a GPU.
"""

import statistics
from functools import partial

import numpy as np
from harness.libraries import load
from harness.report import Report, parser_for
from harness.timer import settle

import tercet as tc

ROUNDS = 9


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("device")
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--dtype", default="float32", choices=["float16", "float32", "float64"])
    args = parser.parse_args()
    left, right = (
        np.random.default_rng(0).standard_normal((2, args.size, args.size)).astype(args.dtype)
    )
    peer = load("numpy" if args.device == "cpu" else "torch", args.device)
    libraries = [peer, load("tercet", args.device)]
    calls = {who.name: partial(who.multiply, *who.place_pair(left, right)) for who in libraries}
    times: dict[str, list[float]] = {name: [] for name in calls}
    with tc.options(provider="native", fallback="error"):
        probe = np.ones(args.size)
        want = left @ (right @ probe)
        error = np.abs(calls["tercet"]().numpy() @ probe - want).max() / np.abs(want).max()
        if not error < min(args.size * float(np.finfo(args.dtype).eps), 1e-2):
            raise SystemExit(f"wrong answer: relative error {error:.1e}")
        # In turns, so that a machine whose speed drifts slows both alike. The first warms up.
        for who in libraries * (1 + ROUNDS):
            settle(args.device, 0.3)
            times[who.name].append(who.timer.once(calls[who.name])[0])
    ms = {name: statistics.median(runs[1:]) for name, runs in times.items()}
    note = f"({2e-9 * args.size**3 / ms['tercet']:.2f} TFLOP/s)"
    Report(args.json).compare("gemm", f"{args.size} {args.dtype}", ms, note=note)


if __name__ == "__main__":
    main()
