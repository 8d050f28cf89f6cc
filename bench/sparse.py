"""Measures what the race of the sparse suites leaves out, and writes it as JSON.

    python bench/sparse.py DEVICE [SECTION...] [--data FOLDER] [--json FILE] [--seconds 30]

  matrices  every file of FOLDER/matrices: four products, first and warm, beside the peers
  extremes  a row of a million entries among short ones, and 2^30 columns
  scaling   time and memory at ten times the rows
  families  each family of FOLDER/workloads.py: peak memory, the first call, and a plan

The peers are SciPy and MKL on the CPU, and CuPy and PyTorch on a GPU, as far as they are installed.
A first call is on a newly made matrix, with the kernels already compiled. A case that fails, or
that would start after --seconds, is recorded as such, and the JSON is written after each case.
"""

import argparse
import contextlib
import faulthandler
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import contenders
import numpy as np
import sparse_inputs as inputs
from sparse_inputs import Families, Pair

import tercet as tc

Row = dict[str, Any]
Cases = Iterator[tuple[str, Callable[[], Row]]]

SECTIONS = ("matrices", "extremes", "scaling", "families")
# A case that is still running this long after the deadline ends the process.
GRACE_SECONDS = 7


def csr_bytes(rows: int, nnz: int) -> int:
    """With float64 values and int32 indices."""
    return 4 * (rows + 1) + 12 * nnz


def require_right(product: Any, a: Any, b: Any) -> None:
    probe = np.random.default_rng(0).random(b.shape[-1]) if b.ndim == 2 else np.array(1.0)
    host = product.to_scipy() if tc.sparse.issparse(product) else product.numpy()
    error = np.abs(host.dot(probe) - a @ b.dot(probe)).max()
    if not error <= 1e3 * np.finfo(host.dtype).eps * (abs(a) @ abs(b).dot(probe)).max():
        raise ArithmeticError(f"wrong answer: error {error:.1e}")


class Bench:
    def __init__(self, device: tc.Device, data: Path, generated: Families | None) -> None:
        self.device, self.data, self.generated = device, data, generated
        self.on_cpu = device.kind == "cpu"
        self.budget_ms = 100.0 if self.on_cpu else 3.0
        self.ours = contenders.tercet(device)
        self.peers: list[contenders.Contender] = []

    @cached_property
    def real_products(self) -> dict[str, list[Pair]]:
        return inputs.real_products(self.data / "matrices")

    def prepare(self, sections: list[str]) -> None:
        """Loads the peers. Meanwhile it compiles a GPU's kernels, side by side."""

        def multiply(operands: Pair) -> None:
            # A failure comes again when the case is timed, and is recorded then.
            with tc.options(provider="native"), contextlib.suppress(tc.Error):
                a, b = self.ours.place_pair(*operands)
                if tc.sparse.issparse(a @ b):
                    tc.sparse.plan_matmul(a, b).execute(a, b)

        products: list[Pair] = []
        if not self.on_cpu and "extremes" in sections:
            products += (inputs.wide_products() | inputs.long_row_products(300_000)).values()
        if not self.on_cpu and "scaling" in sections:
            products += ((make(10_000),) * 2 for make in inputs.GROWING.values())
        if not self.on_cpu and "matrices" in sections:
            products += (layouts[0] for layouts in self.real_products.values())
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            compiled = pool.map(multiply, products)
            self.peers = contenders.peers(self.device)
            list(compiled)

    def settle(self) -> None:
        if self.on_cpu:
            time.sleep(0.25)  # lets another library's threads stop spinning

    def each_peer(
        self, row: Row, field: str, measure: Callable[[contenders.Contender], Any]
    ) -> None:
        for peer in self.peers:
            try:
                if (value := measure(peer)) is not None:
                    row[field][peer.name] = value
            except Exception as error:
                row.setdefault("peer_errors", {})[peer.name] = str(error)[:200]

    def race(self, layouts: list[Pair]) -> Row:
        row: Row = {"ms": {}}

        def best_layout(peer: contenders.Contender) -> float:
            times, errors = [], []
            for operands in layouts:
                try:
                    times.append(peer.product_ms(operands, self.budget_ms))
                except Exception as error:  # a peer may lack a layout
                    errors.append(error)
            if not times:
                raise errors[0]
            return min(times)

        self.each_peer(row, "ms", best_layout)
        fastest = min(row["ms"].values(), default=None)
        self.settle()
        a, b = self.ours.place_pair(*layouts[0])
        require_right(a @ b, *layouts[0])
        row["ms"]["tercet"] = self.ours.warm(lambda: a @ b, self.budget_ms)
        row["first_ms"] = self.first_ms(*layouts[0])
        return row | {"ratio": fastest and fastest / row["ms"]["tercet"]}

    def first_ms(self, left: Any, right: Any) -> float:
        a, b = self.ours.place_pair(left, right)
        return self.ours.once(lambda: a @ b)

    def footprint(self, left: Any, right: Any, values: Any = None) -> Row:
        """The time and memory of a product in float64, fresh and from a plan."""
        a, b = self.ours.place_pair(left, right)
        product, plan = a @ b, tc.sparse.plan_matmul(a, b)
        if values is not None:
            np.testing.assert_allclose(product.data.numpy(), values, rtol=1e-12)
        else:  # The result may be too large to fetch, so it is probed where it is.
            probe = np.random.default_rng(0).random(b.shape[1])
            np.testing.assert_allclose((product @ probe).numpy(), left @ (right @ probe), atol=1e-9)
        if not tc.all(plan.execute(a, b).data == product.data):
            raise ArithmeticError("the plan's result differs from a fresh product")
        sizes = {"rows": a.shape[0], "inner": a.shape[1], "cols": b.shape[1], "squared": a is b}
        sizes |= {"a_nnz": a.nnz, "b_nnz": b.nnz, "nnz": product.nnz}
        del product
        assert self.ours.peak_bytes
        fresh = self.ours.warm(lambda: a @ b, self.budget_ms)
        planned = self.ours.warm(lambda: plan.execute(a, b), self.budget_ms)
        return sizes | {
            "ms": {"tercet": fresh},
            "first_ms": self.first_ms(left, right),
            "plan_ms": planned,
            "plan_share": planned / fresh,
            "added_bytes": {"tercet": self.ours.peak_bytes(lambda: a @ b)},
        }

    def matrices(self) -> Cases:
        for name, layouts in self.real_products.items():
            yield name, partial(self.race, layouts)

    def family(self, index: int) -> Row:
        assert self.generated
        left, right = self.generated.load(index)
        row = self.footprint(left, right)

        def added_bytes(peer: contenders.Contender) -> int | None:
            if peer.peak_bytes is None:
                return None
            a, b = peer.place_pair(left, right)
            try:
                return peer.peak_bytes(lambda: peer.multiply(a, b))
            finally:
                peer.release()

        self.ours.release()
        self.each_peer(row, "added_bytes", added_bytes)
        operands = csr_bytes(row["rows"], row["a_nnz"])
        operands += 0 if row["squared"] else csr_bytes(row["inner"], row["b_nnz"])
        least = operands + csr_bytes(row["rows"], row["nnz"])
        added = row["added_bytes"]
        return row | {"peak_share": {who: (operands + added[who]) / least for who in added}}

    def bandwidth(self) -> Row:
        x = tc.ones(
            1 << (25 if self.device.kind != "cuda" else 28), dtype="float32", device=self.device
        )
        return {"gb_per_s": 2e-6 * x.nbytes / self.ours.warm(x.copy, self.budget_ms)}

    def families(self) -> Cases:
        assert self.generated
        yield "copy", self.bandwidth
        for index, name in enumerate(self.generated.names):
            yield name, partial(self.family, index)

    def growth(self, make: Callable[[int], Any]) -> Row:
        rows = 100_000 if self.on_cpu else 200_000
        small, large = (self.footprint(a, a) for a in map(make, (rows, 10 * rows)))
        return {
            "time_growth": large["ms"]["tercet"] / small["ms"]["tercet"],
            "memory_growth": large["added_bytes"]["tercet"] / small["added_bytes"]["tercet"],
            "sizes": [small, large],
        }

    def scaling(self) -> Cases:
        for name, make in inputs.GROWING.items():
            yield name, partial(self.growth, make)

    def extremes(self) -> Cases:
        # Without peers, whose workspace would follow the count of columns.
        narrow = inputs.wide_products(compact=True)
        for name, (a, b) in inputs.wide_products().items():
            values = contenders.scipy().multiply(*narrow[name]).data
            yield f"2^30 {name}", partial(self.footprint, a, b, values)
        for suite, operands in inputs.long_row_products().items():
            yield f"long row {suite}", partial(self.race, [operands])

    def run(self, section: str, deadline: float) -> Iterator[Row]:
        for name, measure in getattr(self, section)():
            row: Row = {"section": section, "case": name}
            try:
                yield row | (measure() if time.monotonic() < deadline else {"skipped": True})
            except Exception as error:
                yield row | {"error": f"{type(error).__name__}: {str(error)[:300]}"}


def summary(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key} {summary(part)}" for key, part in value.items()) + ")"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def describe(row: Row) -> str:
    hidden = [
        "section",
        "case",
        "rows",
        "inner",
        "cols",
        "squared",
        "a_nnz",
        "b_nnz",
        "nnz",
        "sizes",
    ]
    fields = "  ".join(f"{key} {summary(row[key])}" for key in row if key not in hidden)
    return f"{row['section']:9}{row['case']:23}{fields}"


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--data", type=Path, default=os.environ.get("TERCET_TEST_DATA", "."))
    parser.add_argument("--json", type=Path)
    parser.add_argument("--seconds", type=float, help="30 on a GPU, and no limit on the CPU")
    args = parser.parse_args()
    sections = args.sections or list(SECTIONS)
    needs = {"matrices": args.data / "matrices", "families": args.data / "workloads.py"}
    for section in sections:
        if section not in SECTIONS:
            parser.error(f"unknown section '{section}'; use {', '.join(SECTIONS)}")
        if section in needs and not needs[section].exists():
            parser.error(f"{section} needs {needs[section]}; see --data")
    on_cpu = args.device == "cpu"
    seconds = args.seconds or (float("inf") if on_cpu else 30)
    warnings.filterwarnings("ignore")

    rows = []
    with contextlib.ExitStack() as stack:
        # The processes are forked before any library opens the GPU.
        wanted = "families" in sections
        generated = Families(needs["families"], not on_cpu, stack) if wanted else None
        if generated and on_cpu:
            generated.wait()
        bench = Bench(tc.Device(args.device), args.data, generated)
        if seconds < float("inf"):
            faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True)
        bench.prepare(sections)
        stack.enter_context(tc.options(provider="native", fallback="error"))
        for section in sections:
            for row in bench.run(section, start + seconds):
                print(describe(row), flush=True)
                rows.append(row)
                if args.json:
                    args.json.write_text(json.dumps(rows))
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
