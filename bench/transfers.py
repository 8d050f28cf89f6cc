"""Times uploads and downloads against CuPy's and PyTorch's, and a pipeline's overlap.

python bench/transfers.py [--mib 4 32 256] [--peers cupy torch]
"""

from functools import partial

import numpy as np
from harness.libraries import host, load
from harness.report import Report, parser_for
from harness.timer import Budget, Timer

import tercet as tc

BUDGET = Budget(300, least=5, most=20)
BATCHES = 12


def copies(report: Report, mib: int, peers: list[str]) -> None:
    """Each download makes a new NumPy array, and so pays for its pages."""
    values = np.random.default_rng(0).random(mib << 18, np.float32)
    up, down = {}, {}
    for name in "tercet", *peers:
        library = load(name, "cuda")
        x = library.place(values)
        assert np.array_equal(host(x), values)
        up[name] = library.timer.warm(partial(library.place, values), BUDGET)
        down[name] = library.timer.warm(partial(host, x), BUDGET)

    timer = Timer(partial(tc.synchronize, "cuda"))
    x, pinned = tc.asarray(values, device="cuda"), tc.empty_pinned(values.shape, "float32")
    for suite, ms, target, source in ("download", down, pinned, x), ("upload", up, x, pinned):
        best = timer.warm(partial(target.assign, source), BUDGET)
        note = f"pinned {best:.3f} ({values.nbytes / best / 1e6:.1f} GB/s), of whose rate"
        report.compare(
            suite, f"{mib} MiB", ms, pinned=best, note=f"{note} {best / ms['tercet']:.0%}"
        )


def pipeline(report: Report, rows: int = 8192, width: int = 2048) -> None:
    weights = tc.ones((width, width), dtype="float32", device="cuda")
    inputs = [tc.empty_pinned((rows, width), "float32") for _ in range(BATCHES)]
    for batch in inputs:
        batch.fill(1)

    def run(upload: tc.Stream, compute: tc.Stream, download: tc.Stream) -> list[tc.Array]:
        results = []
        for batch in inputs:
            with upload:
                x = batch.to_device("cuda")
            with compute:
                y = x @ weights
            with download:
                results.append(y.to_device("cpu", non_blocking=True))
        return results

    timer, streams = Timer(partial(tc.synchronize, "cuda")), [tc.Stream("cuda") for _ in range(3)]
    one = timer.warm(partial(run, *streams[:1] * 3), BUDGET)
    three = timer.warm(partial(run, *streams), BUDGET)
    assert all(float(tc.min(result)) == width for result in run(*streams))
    times = {"one stream": one, "three streams": three}
    report.compare("pipeline", f"{BATCHES} batches", times, ratio=one / three)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--mib", type=int, nargs="+", default=[4, 32, 256])
    parser.add_argument("--peers", nargs="*", default=["cupy", "torch"])
    args = parser.parse_args()
    report = Report(args.json, widths=(10, 12))
    for mib in args.mib:
        copies(report, mib, args.peers)
    pipeline(report)


if __name__ == "__main__":
    main()
