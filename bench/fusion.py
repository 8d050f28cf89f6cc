"""Times a few functions with `tercet.fuse` and without, on 2^24 float32 values.

python bench/fusion.py DEVICE
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from contenders import tercet

import tercet as tc

BUDGET_MS = 200
SIDE = 4096


def softmax(x: tc.Array, _: tc.Array) -> tc.Array:
    e = tc.exp(x - tc.max(x, axis=1, keepdims=True))
    return e / tc.sum(e, axis=1, keepdims=True)


CASES: dict[str, Callable[[tc.Array, tc.Array], tc.Array]] = {
    "2 x + 3 y - x y": lambda x, y: 2 * x + 3 * y - x * y,
    "GELU by tanh": lambda x, _: 0.5 * x * (1 + tc.tanh(0.7978846 * (x + 0.044715 * x * x * x))),
    "sum of (x - y)²": lambda x, y: tc.sum((x - y) ** 2),
    "softmax of rows": softmax,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", type=tc.Device)
    ours = tercet(parser.parse_args().device)
    x, y = map(ours.place, np.random.default_rng(0).random((2, SIDE, SIDE), np.float32))
    for name, plain in CASES.items():
        fused = tc.fuse(plain)
        np.testing.assert_allclose(fused(x, y).numpy(), plain(x, y).numpy(), rtol=1e-4)
        before, after = (ours.warm(partial(f, x, y), BUDGET_MS) for f in (plain, fused))
        print(f"{name:18}{before / after:6.2f}x  plain {before:.3f} ms  fused {after:.3f} ms")


if __name__ == "__main__":
    main()
