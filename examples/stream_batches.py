"""Streams batches through upload, compute and download, which overlap on three streams."""

import argparse
import time

import numpy as np

import tercet as tc

IN_FLIGHT = 3


def layer(x: tc.Array, weights: tc.Array) -> tc.Array:
    return tc.tanh(x @ weights)


def one_at_a_time(batches: list[tc.Array], weights: tc.Array) -> list[tc.Array]:
    """The first row of each result."""
    device = weights.device
    return [layer(batch.to_device(device), weights).to_device("cpu")[0].copy() for batch in batches]


def overlapped(batches: list[tc.Array], weights: tc.Array) -> list[tc.Array]:
    """The same. No event is needed: Tercet orders the uses of each array across the streams."""
    device = weights.device
    upload, compute, download = (tc.Stream(device) for _ in range(3))
    inputs, outputs = (
        [tc.empty_pinned(batches[0].shape, "float32") for _ in range(IN_FLIGHT)] for _ in range(2)
    )
    rows = []
    for step in range(len(batches) + IN_FLIGHT):
        slot = step % IN_FLIGHT
        if step >= IN_FLIGHT:
            rows.append(outputs[slot][0].copy())  # waits for that download, and for nothing later
        if step >= len(batches):
            continue
        inputs[slot][...] = batches[step]
        with upload:
            x = inputs[slot].to_device(device)
        with compute:
            y = layer(x, weights)
        with download:
            outputs[slot][...] = y
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default=tc.best_device("float32").name)
    parser.add_argument("--batches", type=int, default=16)
    parser.add_argument("--rows", type=int, default=4096)
    parser.add_argument("--width", type=int, default=2048)
    given = parser.parse_args()
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((given.width, given.width), np.float32) / given.width**0.5
    batches = rng.standard_normal((given.batches, given.rows, given.width), np.float32)
    arguments = list(tc.asarray(batches, copy=False)), tc.asarray(weights, device=given.device)

    for way in one_at_a_time, overlapped:
        way(*arguments)  # compiles the kernels, and fills the pools
        start = time.perf_counter()
        rows = way(*arguments)
        print(f"{way.__name__}: {(time.perf_counter() - start) * 1e3:.1f} ms")
    want = np.tanh(batches[:, 0] @ weights)
    print(
        f"relative error {np.linalg.norm(tc.stack(rows).numpy() - want) / np.linalg.norm(want):.1e}"
    )


if __name__ == "__main__":
    main()
