"""Times sparse sums, elementwise products and reductions beside SciPy's, in float64.

    python bench/sparse_operations.py DEVICE [--data FOLDER]

The matrices are the left operands of the families in FOLDER/workloads.py. Each figure is SciPy's
time over Tercet's, for warm calls.
"""

import argparse
import os
import runpy
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import contenders
import numpy as np
from sparse_inputs import sp

import tercet as tc

BUDGET_MS = 200.0
# Each takes a matrix, the same with its rows moved down by one, and the identity.
OPERATIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "a + b": lambda a, b, eye: a + b,
    "a + I": lambda a, b, eye: a + eye,
    "a * b": lambda a, b, eye: a * b,
    "row sums": lambda a, b, eye: a.sum(axis=1),
    "col sums": lambda a, b, eye: a.sum(axis=0),
}


def ratio(operation: Callable[..., Any], operands: list[Any], device: tc.Device) -> float:
    ours, peer = contenders.tercet(device), contenders.scipy()
    own_call = partial(operation, *map(ours.place, operands))
    peer_call = partial(operation, *operands)
    result, expected = own_call(), peer_call()
    host = result.to_scipy() if tc.sparse.issparse(result) else result.numpy()
    if not abs(host - expected).max() <= 1e-12 * abs(expected).max():
        raise ArithmeticError("wrong answer")
    return peer.warm(peer_call, BUDGET_MS) / ours.warm(own_call, BUDGET_MS)


def print_row(name: str, cells: list[float]) -> None:
    print(f"{name:12}" + "".join(f"{cell:10.2f}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", type=tc.Device)
    parser.add_argument("--data", type=Path, default=os.environ.get("TERCET_TEST_DATA"))
    args = parser.parse_args()
    if args.data is None:
        parser.error("pass --data, or set TERCET_TEST_DATA")
    print(" " * 12 + "".join(f"{name:>10}" for name in OPERATIONS))
    rows = []
    for name, a, _ in runpy.run_path(args.data / "workloads.py")["sparse_suite"]("cpu"):
        operands = [a, a[np.roll(np.arange(a.shape[0]), 1)], sp.eye_array(*a.shape, format="csr")]
        rows.append([ratio(operation, operands, args.device) for operation in OPERATIONS.values()])
        print_row(name, rows[-1])
    print_row("geomean", [statistics.geometric_mean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
