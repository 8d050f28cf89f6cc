"""Applies a pruned layer of a neural network, relu(x W), as dense times sparse.

    python examples/pruned_layer.py [WEIGHTS.mtx] [--device cuda] [--dtype float16]

Without a file, W is what is left of random weights once the smallest 95% are dropped.
"""

import argparse

import numpy as np

import tercet as tc
from tercet.sparse import SparseMatrix

BATCH = 64


def pruned_weights(size: int, dtype: str, device: tc.Device) -> SparseMatrix:
    dense = np.random.default_rng(0).standard_normal((size, size)) / np.sqrt(size)
    threshold = float(np.quantile(np.abs(dense), 0.95))
    return tc.sparse.from_dense(tc.asarray(dense, dtype, device=device), drop_below=threshold)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", nargs="?")
    parser.add_argument("--device", type=tc.Device, default=tc.Device())
    parser.add_argument("--dtype", default="float32", choices=["bfloat16", "float16", "float32"])
    args = parser.parse_args()
    if args.file:
        weights = tc.io.load_sparse(args.file, dtype=args.dtype, device=args.device)
    else:
        weights = pruned_weights(1024, args.dtype, args.device)
    weights = weights.tocsc()  # each output then reads its weights in order
    inputs, outputs = weights.shape

    batch = np.random.default_rng(1).standard_normal((BATCH, inputs))
    x = tc.asarray(batch, args.dtype, device=args.device)
    y = tc.maximum(x @ weights, 0)

    want = tc.maximum(x.astype("float32") @ weights.astype("float32").toarray(), 0)
    error = float(tc.linalg.norm(y.astype("float32") - want) / tc.linalg.norm(want))
    kept = weights.nnz / (inputs * outputs)
    print(f"{inputs} inputs, {outputs} outputs, {kept:.1%} of the weights kept")
    print(f"against the dense layer, relative error {error:.1e}")


if __name__ == "__main__":
    main()
