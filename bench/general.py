"""Times `eig` of general matrices beside the libraries that have it.

    python bench/general.py DEVICE [--dtype float64] [--provider native] [--cpu-time]

The peers loop over the matrices of a batch. The tests judge the answers; this only times them.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from harness.libraries import Library, installed, load
from harness.report import Report, parser_for
from harness.timer import Budget, settle

BUDGET = Budget(100, least=2)
SHAPES = [(818, 4, 4), (818, 9, 9), (300, 16, 16), (30, 33, 33), (30, 64, 64), (257, 257)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("device")
    parser.add_argument("--dtype", default="float64")
    parser.add_argument("--provider", default="native", choices=["native", "vendor", "auto"])
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    ours = load("tercet", args.device)
    peers = installed(["scipy" if args.device == "cpu" else "cupy", "torch"], args.device)
    rng, report = np.random.default_rng(0), Report(args.json, widths=(6, 18))

    def milliseconds(library: Library, a: np.ndarray) -> float:
        timer = replace(library.timer, clock=time.process_time) if args.cpu_time else library.timer
        settle(args.device)
        return timer.warm(partial(library.xp.linalg.eig, library.place(a)), BUDGET)

    for shape in SHAPES:
        a = rng.standard_normal(shape).astype(args.dtype)
        if a.dtype.kind == "c":
            a += 1j * rng.standard_normal(shape)
        # A GPU leaves the largest matrix to the CPU.
        with ours.xp.options(provider=args.provider, fallback="allow"):
            ms = {library.name: milliseconds(library, a) for library in (ours, *peers)}
        report.compare("eig", str(shape), ms)


if __name__ == "__main__":
    main()
