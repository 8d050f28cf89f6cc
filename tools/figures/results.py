"""The results of the benchmarks as the repository keeps them: docs/figures/BENCHMARK.json.

Each file is a list of runs, one for each suite and device. A run says how it was measured, and
holds the numbers of each case.
"""

import json
import re
import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

DEVICES = {"cpu": "CPU", "cuda": "CUDA", "webgpu": "WebGPU"}
PEERS = {"cupy": "CuPy", "graphblas": "GraphBLAS", "numpy": "NumPy", "scipy": "SciPy"}
PEERS |= {"cudss": "cuDSS", "pyamg": "PyAMG", "torch": "PyTorch"}
DIGITS = 4
DENSE_WIDTH = 64  # of race.py's dense operands

Row = dict[str, Any]
Case = dict[str, float]


@dataclass(frozen=True)
class Setting:
    device: str
    hardware: str
    provider: str
    seed: int = 0
    peers: str = ""
    # The cases whose names hold this text were left out.
    without: str = ""


@dataclass
class Run:
    benchmark: str
    suite: str
    setting: Setting
    cases: dict[str, Case] = field(default_factory=dict)
    # The geometric mean and the least of the ratios, for a run whose cases were not kept.
    summary: list[float] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"{self.benchmark}/{self.suite}"

    @property
    def ratios(self) -> dict[str, float]:
        return {name: case["ratio"] for name, case in self.cases.items() if "ratio" in case}

    def standing(self) -> list[float]:
        """The geometric mean and the least of its ratios, if it has any."""
        ratios = self.ratios.values()
        return [statistics.geometric_mean(ratios), min(ratios)] if ratios else self.summary


def select(runs: list[Run], pattern: str) -> list[Run]:
    return [run for run in runs if fnmatchcase(run.path, pattern)]


def load(folder: Path) -> list[Run]:
    runs = []
    for file in sorted(folder.glob("*.json")):
        for entry in json.loads(file.read_text()):
            cases = {
                name: {k: v for k, v in zip(entry["fields"], values, strict=True) if v is not None}
                for name, values in entry["cases"].items()
            }
            setting = Setting(**entry["setting"])
            runs.append(Run(file.stem, entry["suite"], setting, cases, entry.get("summary", [])))
    return runs


def save(folder: Path, runs: list[Run]) -> None:
    """With a line for each case, so that a new run gives a readable diff."""

    def text(run: Run) -> str:
        fields = list(dict.fromkeys(name for case in run.cases.values() for name in case))
        head: Row = {"suite": run.suite, "setting": asdict(run.setting), "fields": fields}
        head |= {"summary": run.summary} if run.summary else {}
        lines = (
            f"\n  {json.dumps(name)}: {json.dumps([case.get(key) for key in fields])}"
            for name, case in run.cases.items()
        )
        return f'{json.dumps(head)[:-1]}, "cases": {{{",".join(lines)}}}}}'

    folder.mkdir(parents=True, exist_ok=True)
    for benchmark in {run.benchmark for run in runs}:
        entries = ",\n".join(text(run) for run in runs if run.benchmark == benchmark)
        (folder / f"{benchmark}.json").write_text(f"[\n{entries}\n]\n")


def merged(old: list[Run], new: list[Run]) -> list[Run]:
    """A new run takes the place of the one with its benchmark, suite and device."""
    return list({(run.path, run.setting.device): run for run in (*old, *new)}.values())


def _numbers(row: Row, prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{key}.")
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield prefix + key, value


def _least_bytes(suite: str, case: str, sizes: dict[str, Row], device: str) -> float | None:
    """Those of the operands and the result of a case of race.py, with int32 indices."""

    def sparse(rows: int, nnz: float, item: int = 4) -> float:
        return 4 * (rows + 1) + (4 + item) * nnz

    if suite == "convert" and (parts := re.fullmatch(r"(\d+)\^2 at (\S+)", case)):
        side = int(parts[1])
        return 4 * side**2 + sparse(side, side**2 * float(parts[2]))
    size = sizes.get(case, {})
    if "nnz" not in size:
        return None
    rows, inner = size["rows"], size["inner"]
    if suite == "spgemm":
        item = 4 if device == "webgpu" else 8
        # The race places A twice, even to square it.
        matrices = ((rows, size["a_nnz"]), (inner, size["b_nnz"]), (rows, size["nnz"]))
        return sum(sparse(*matrix, item) for matrix in matrices)
    width = {"spmm": DENSE_WIDTH, "dsmm": DENSE_WIDTH, "spmv": 1}.get(suite)
    if width is None:
        return None
    dense: int = 4 * width * (rows + inner)
    return dense + sparse(inner if suite == "dsmm" else rows, size["a_nnz"])


def _case(row: Row, sizes: dict[str, Row], device: str) -> Case:
    case = dict(_numbers(row))
    if "ratio" in case:  # which gives the time of the fastest peer
        case = {k: v for k, v in case.items() if not k.startswith("ms.") or k == "ms.tercet"}
    if "first_ms" in case and "plan_ms" in case:
        case["first_share"] = case["first_ms"] / case["ms.tercet"]
    if sizes and (moved := _least_bytes(row["suite"], row["case"], sizes, device)):
        case["bandwidth_share"] = 1e-6 * moved / case["ms.tercet"] / sizes["copy"]["gb_per_s"]
    return {key: float(f"{value:.{DIGITS}g}") for key, value in case.items()}


def from_rows(benchmark: str, rows: list[Row], setting: Setting, families: list[Row]) -> list[Run]:
    """The runs in what a script wrote with --json. Raises ValueError for a case that failed.

    `families` is from `sparse_products.py DEVICE families`, or empty.
    """
    sizes = {row["case"]: row for row in families if row["section"] == "families"}
    suites: dict[str, dict[str, Case]] = {}
    peers: set[str] = set()
    for row in rows:
        group = next((row[k] for k in ("suite", "section", "method", "shape") if k in row), "all")
        suite = "x".join(map(str, group)) if isinstance(group, list) else group
        name = row.get("case") or row["way"]
        lacks_routine = "Unsupported" in row.get("note", "")
        if lacks_routine or row.get("skipped") or (setting.without and setting.without in name):
            print(f"left out: {suite}: {name}")
            continue
        if row.get("ratio") == 0 or "error" in row:
            raise ValueError(f"{suite}: {name} failed: {row.get('error') or row.get('note', '')}")
        times = row["ms"] if isinstance(row.get("ms"), dict) else {}
        if "ratio" in row and row["ratio"] is None and "tercet" not in times:
            raise ValueError(f"{suite}: {name} has only the peers' times")
        if "tercet" in times:
            peers |= {PEERS.get(who, who.upper()) for who in times if who != "tercet"}
        # Each device has its own length of batch.
        name = re.sub(r"^\d+x(\d+)x\1$", r"order \1", name).removesuffix("_rebuilt")
        cases = suites.setdefault(suite, {})
        while name in cases:  # a sweep may draw a case twice
            name += " again"
        cases[name] = _case(row, sizes, setting.device)
    setting = replace(setting, peers=setting.peers or ", ".join(sorted(peers)))
    return [Run(benchmark, suite, setting, cases) for suite, cases in suites.items()]
