"""Draws the charts of docs/performance.md: an SVG file for each suite, a panel for each device.

    python tools/charts.py FOLDER --run DEVICE RACE.json [BENCH.json] [--run ...]

RACE.json is from race.py. BENCH.json, from `bench/sparse.py DEVICE families`, gives the sizes of
the families and the bandwidth of a copy. With it, a case of the sparse suites and of the conversion
also shows the share of that limit which it reaches, counting each operand and the result once.
"""

import argparse
import json
import math
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

Row = dict[str, Any]

DENSE_WIDTH = 64  # of race.py's dense operands
# In pixels.
LINE, NAMES, BARS, FIGURES, TOP = 20, 130, 190, 100, 64
PANEL = BARS + FIGURES
WIN, LOSS, INK, GRID = "#2b6cb0", "#c8502a", "#222222", "#d5d5d5"


@dataclass
class Bar:
    ratio: float
    share: float | None


def least_bytes(suite: str, case: str, sizes: dict[str, Row], device: str) -> float | None:
    """Those of the operands and the result, with int32 indices."""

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
        item = 4 if device.startswith("webgpu") else 8
        # The race places A twice, even to square it.
        matrices = ((rows, size["a_nnz"]), (inner, size["b_nnz"]), (rows, size["nnz"]))
        return sum(sparse(*matrix, item) for matrix in matrices)
    width = {"spmm": DENSE_WIDTH, "dsmm": DENSE_WIDTH, "spmv": 1}.get(suite)
    if width is None:
        return None
    dense: int = 4 * width * (rows + inner)
    return dense + sparse(inner if suite == "dsmm" else rows, size["a_nnz"])


def read_run(device: str, race: Path, bench: Path | None) -> dict[str, dict[str, Bar]]:
    """The bars of each suite."""
    measured = json.loads(bench.read_text()) if bench else []
    sizes = {row["case"]: row for row in measured if row["section"] == "families"}
    bandwidth = sizes.get("copy", {}).get("gb_per_s")
    suites: dict[str, dict[str, Bar]] = defaultdict(dict)
    for row in json.loads(race.read_text()):
        if row["ratio"] is None:
            raise ValueError(f"{race} has only the peers' times")
        moved = least_bytes(row["suite"], row["case"], sizes, device)
        share = 1e-6 * moved / row["ms"]["tercet"] / bandwidth if moved and bandwidth else None
        # Each device has its own length of batch.
        case = re.sub(r"^\d+x(\d+)x\1$", r"order \1", row["case"])
        suites[row["suite"]][case] = Bar(row["ratio"], share)
    return suites


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}x"


def panel(device: str, bars: dict[str, Bar], cases: list[str], low: int, high: int) -> list[str]:
    """Bars from a ratio of 1, on an axis from 2^low to 2^high."""

    def place(ratio: float) -> float:
        return BARS * (math.log2(ratio) - low) / (high - low)

    mean = statistics.geometric_mean(bar.ratio for bar in bars.values())
    bottom = TOP + LINE * len(cases)
    parts = [text(0, TOP - 8, f"{device}: geometric mean {times(mean)}", ' font-weight="bold"')]
    step = math.ceil((high - low) / (5 if high < 10 else 3))
    for power in range(-(-low // step) * step, high + 1, step):
        x, color = place(2**power), GRID if power else INK
        label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        parts.append(f'<path d="M{x:.1f} {TOP}V{bottom}" stroke="{color}"/>')
        parts.append(text(x, bottom + 14, label, ' text-anchor="middle"'))
    for line, case in enumerate(cases):
        if (bar := bars.get(case)) is None:
            continue
        y, color = TOP + LINE * line, WIN if bar.ratio >= 1 else LOSS
        ends = f"M{place(1):.1f} {y + LINE // 2}H{place(bar.ratio):.1f}"
        parts.append(f'<path d="{ends}" stroke="{color}" stroke-width="{LINE - 6}"/>')
        share = "" if bar.share is None else f" ({bar.share:.0%})"
        parts.append(text(BARS + 6, y + 14, times(bar.ratio) + share))
    return parts


def chart(suite: str, runs: dict[str, dict[str, Bar]]) -> str:
    cases = list(dict.fromkeys(case for bars in runs.values() for case in bars))
    if suite.startswith("large"):
        cases.sort(key=lambda case: int(case.split("x")[0]))
    every = [bar for bars in runs.values() for bar in bars.values()]
    low = min(-1, math.floor(math.log2(min(bar.ratio for bar in every))))
    high = max(1, math.ceil(math.log2(max(bar.ratio for bar in every))))
    width, height = max(NAMES + PANEL * len(runs), 480), TOP + LINE * len(cases) + 24
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(8, 18, f"{suite}: the fastest peer's time over Tercet's", ' font-size="14"'),
    ]
    if any(bar.share is not None for bar in every):
        parts.append(text(8, 35, "In parentheses, the share of the bandwidth limit reached"))
    parts += (text(8, TOP + LINE * line + 14, case) for line, case in enumerate(cases))
    for index, (device, bars) in enumerate(runs.items()):
        parts.append(f'<g transform="translate({NAMES + PANEL * index})">')
        parts += [*panel(device, bars, cases, low, high), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--run", action="append", nargs="+", required=True, metavar="WORD")
    args = parser.parse_args()
    suites: dict[str, dict[str, dict[str, Bar]]] = defaultdict(dict)
    for device, *files in args.run:
        if len(files) not in (1, 2):
            parser.error("--run takes DEVICE RACE.json [BENCH.json]")
        try:
            run = read_run(device, Path(files[0]), Path(files[1]) if files[1:] else None)
        except (OSError, ValueError) as error:
            parser.error(str(error))
        for suite, bars in run.items():
            suites[suite][device] = bars
    args.folder.mkdir(parents=True, exist_ok=True)
    for suite, runs in suites.items():
        path = args.folder / f"{suite}.svg"
        path.write_text(chart(suite, runs))
        print(path)


if __name__ == "__main__":
    main()
