"""Times reading a large Matrix Market file against `scipy.io.mmread`, each in a new process.

    python bench/files.py [--megabytes 500] [--json FILE]

Tercet gives sorted CSR, and SciPy the entries as they come, so its `tocsr` is timed too.
Memory is the growth of the process's
peak, as a multiple of the CSR matrix.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sparse_inputs import sp

BYTES_PER_LINE = 35
ENTRIES_PER_ROW = 16
ROUNDS = 3
READERS = {
    "tercet": "tercet.io.load(path, device='cpu')",
    "scipy": "scipy.io.mmread(path)",
    "scipy, to CSR": "scipy.io.mmread(path).tocsr()",
}
PROGRAM = """
import pathlib, sys, time, scipy.io, tercet
def peak():
    return 1024 * int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
path, before, start = sys.argv[1], peak(), time.perf_counter()
a = {}
print(time.perf_counter() - start, peak() - before, a.nnz)
"""


def matrix(megabytes: float, order: str) -> Any:
    rng = np.random.default_rng(0)
    count = int(megabytes * 1e6 / BYTES_PER_LINE)
    n = count // ENTRIES_PER_ROW
    a = sp.coo_array((rng.standard_normal(count), rng.integers(0, n, (2, count))), (n, n))
    return a.asformat(order).tocoo()


def measure(reader: str, path: Path) -> list[float]:
    command = [sys.executable, "-c", PROGRAM.format(READERS[reader]), str(path)]
    return [float(word) for word in subprocess.check_output(command).split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[500])
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    records = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.mtx"
        for megabytes in options.megabytes:
            for order, label in (("csr", "by rows"), ("csc", "by columns")):
                a = matrix(megabytes, order)
                importlib.import_module("scipy.io").mmwrite(path, a, symmetry="general")
                rounds = [[measure(reader, path) for reader in READERS] for _ in range(ROUNDS)]
                (ours, peak, count), (theirs, _, _), (converted, _, _) = np.median(rounds, axis=0)
                assert count == a.nnz
                memory = peak / (12 * a.nnz + 4 * a.shape[0])
                size = path.stat().st_size / 1e6
                print(f"{size:.0f} MB {label}: {ours:.2f} s, SciPy {theirs:.2f} s", end=", ")
                print(f"{theirs / ours:.2f}x; {converted / ours:.2f}x to CSR; memory {memory:.2f}x")
                records.append(
                    {
                        "megabytes": size,
                        "order": label,
                        "tercet": ours,
                        "scipy": theirs,
                        "memory": memory,
                    }
                )
    if options.json:
        options.json.write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    main()
