"""Times LU, Cholesky and QR of one float64 matrix on all the cores, beside MKL in PyTorch.

    python bench/many_cores.py [--sizes 1000 3000] [--threads N]

PyTorch gets whichever of the two layouts is faster for it.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from harness.report import Report, parser_for
from harness.timer import Budget, Timer, settle

import tercet as tc

OPERATIONS = ("lu_factor", "cholesky", "qr")
BUDGET = Budget(300)


def require_right(op: str, a: Any, factors: Any) -> None:
    probe = np.ones(len(a))
    want = a @ probe
    if op == "cholesky":
        left = factors.numpy()
        right = left.T
    else:
        left, right = (part.numpy() for part in factors)
    if op == "lu_factor":
        for row, other in enumerate(right):
            want[[row, other]] = want[[other, row]]
        left, right = np.tril(left, -1) + np.eye(len(a)), np.triu(left)
    error = np.abs(left @ (right @ probe) - want).max() / np.abs(want).max()
    if not error < 1e-10:
        raise SystemExit(f"wrong answer from {op}: relative error {error:.1e}")


def milliseconds(library: Any, op: str, a: Any) -> float:
    settle("cpu")
    return Timer().warm(partial(getattr(library.linalg, op), a), BUDGET)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 3000])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    report = Report(args.json)
    with tc.options(provider="native", threads=args.threads):
        for op in OPERATIONS:
            for n in args.sizes:
                a = np.random.default_rng(0).standard_normal((n, n))
                if op == "cholesky":
                    a = a @ a.T / n + np.eye(n)
                own = tc.asarray(a, device="cpu")
                require_right(op, a, getattr(tc.linalg, op)(own))
                layouts = (torch.from_numpy(x) for x in (a, np.asfortranarray(a)))
                ms = {"torch": min(milliseconds(torch, op, x) for x in layouts)}
                ms["tercet"] = milliseconds(tc, op, own)
                report.compare(op, f"{n}, {args.threads} threads", ms)


if __name__ == "__main__":
    main()
