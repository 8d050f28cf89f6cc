"""Forms the coarse matrix Pᵀ A P of a multigrid method, again and again as A's values change.

    python examples/galerkin.py [MATRIX.mtx] [--device cuda]

Without a file, A is the Laplacian of a square grid.
"""

import argparse
import time

import numpy as np

import tercet as tc
from tercet.sparse import SparseMatrix

AGGREGATE = 4  # neighbouring unknowns that become one
STEPS = 5


def laplacian(side: int, dtype: str, device: tc.Device) -> SparseMatrix:
    across = np.where(np.arange(1, side * side) % side == 0, 0.0, -1.0)
    down = np.full(side * (side - 1), -1.0)
    return tc.sparse.diags_array(
        [down, across, np.full(side * side, 4.0), across, down],
        offsets=[-side, -1, 0, 1, side],
        dtype=dtype,
        device=device,
    )


def prolongator(a: SparseMatrix) -> SparseMatrix:
    """Constants on each aggregate, smoothed by a step of Jacobi's method on the rows' 1-norms."""
    n = a.shape[0]
    each = np.arange(n)
    row, col, values = a.row.numpy(), a.col.numpy(), a.data.numpy()
    norms = np.bincount(row, np.abs(values), n)
    step = values / np.where(norms > 0, norms, 1)[row]
    smoother = tc.sparse.csr_array(
        (np.r_[np.ones(n), -step], (np.r_[each, row], np.r_[each, col])),
        shape=(n, n),
        dtype=a.dtype,
        device=a.device,
    )
    constants = tc.sparse.csr_array(
        (np.ones(n), (each, each // AGGREGATE)), dtype=a.dtype, device=a.device
    )
    return smoother @ constants


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", nargs="?")
    parser.add_argument("--device", type=tc.Device, default=tc.Device())
    parser.add_argument("--dtype", default="float32")
    args = parser.parse_args()
    if args.file:
        a = tc.io.load_sparse(args.file, dtype=args.dtype, device=args.device)
    else:
        a = laplacian(200, args.dtype, args.device)
    if a.shape[0] != a.shape[1]:
        parser.error(f"the matrix must be square, not {a.shape}")

    p = prolongator(a)
    plan = tc.sparse.plan_triple_product(p.T, a, p)
    coarse = plan.execute(p.T, a, p)
    tc.synchronize(args.device)
    start = time.perf_counter()
    for _ in range(STEPS):
        a.data *= 1.5  # new values in the same pattern, as after a step in time
        plan.execute(p.T, a, p, out=coarse)
    tc.synchronize(args.device)
    milliseconds = (time.perf_counter() - start) / STEPS * 1e3

    probe = tc.asarray(np.random.default_rng(0).random(p.shape[1]), a.dtype, device=args.device)
    want = p.T @ (a @ (p @ probe))
    error = float(tc.linalg.norm(coarse @ probe - want) / tc.linalg.norm(want))
    print(f"{a.shape[0]} unknowns become {coarse.shape[0]}, with {coarse.nnz} entries")
    print(f"{milliseconds:.2f} ms a step, relative error {error:.1e}")


if __name__ == "__main__":
    main()
