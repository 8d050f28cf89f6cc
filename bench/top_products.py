"""Times the largest entries of each row of a sparse product, beside sparse_dot_topn's.

    python bench/top_products.py DEVICE [--threads N]

The peer runs on the CPU, with as many threads as Tercet unless told otherwise. Each figure is its
time over Tercet's, for warm calls.
"""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from harness.libraries import host, load
from harness.report import Report, parser_for
from harness.timer import Budget, settle
from inputs.families import FAMILIES
from sparse_dot_topn import sp_matmul_topn

BUDGET = Budget(200)
# The entries to keep of a row, and the quantile of the ten largest that is the threshold.
SELECTIONS = ((1, None), (10, None), (10, 0.5), (100, None))


def names(rows: int, rng: np.random.Generator) -> Any:
    """Short texts by their trigrams, with rows of unit length, as in matching names."""
    frequency = 1.0 / (np.arange(10_000) + 30)
    grams = rng.choice(len(frequency), 20 * rows, p=frequency / frequency.sum())
    entries = np.repeat(np.arange(rows), 20).astype(np.int32), grams.astype(np.int32)
    a = sp.csr_array((-np.log(frequency[grams]), entries), shape=(rows, len(frequency)))
    return sp.csr_array(a / np.sqrt((a * a).sum(axis=1))[:, None], dtype=np.float32)


def operands() -> Iterator[tuple[str, Any, Any]]:
    rng = np.random.default_rng(0)
    yield "names", names(2_000, rng), names(100_000, rng).T.tocsr()
    for family in ("gram", "powerlaw", "pruned", "stencil27", "uniform"):
        yield family, *FAMILIES[family](False, rng)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("device")
    usual = int(os.environ.get("TERCET_THREADS", len(os.sched_getaffinity(0))))
    parser.add_argument("--threads", type=int, default=usual, help="of the peer")
    args = parser.parse_args()
    ours, scipy = load("tercet", args.device), load("scipy", "cpu")
    report = Report(args.json, widths=(14, 12))
    for name, a, b in operands():
        peer = partial(sp_matmul_topn, sp.csr_matrix(a), sp.csr_matrix(b), n_threads=args.threads)
        mine = partial(ours.xp.sparse.matmul_topn, ours.place(a), ours.place(b))
        for top_n, share in SELECTIONS:
            threshold = share and float(np.quantile(host(mine(10)).data, share))
            want, got = peer(top_n, threshold), host(mine(top_n, threshold))
            if not np.isclose(got.data.sum(dtype=float), want.data.sum(dtype=float), rtol=1e-3):
                raise SystemExit(f"wrong answer on {name}")
            ms = {"sparse_dot_topn": scipy.timer.median(partial(peer, top_n, threshold), BUDGET)}
            settle("cpu", 0.05)
            ms["tercet"] = ours.timer.median(partial(mine, top_n, threshold), BUDGET)
            report.compare(f"top {top_n}" + (", bounded" if share else ""), name, ms)
    report.print_standings()


if __name__ == "__main__":
    main()
