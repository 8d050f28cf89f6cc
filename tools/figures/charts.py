"""Charts of ratios, with a panel for each device."""

import io
import math
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from results import DEVICES, Run

__all__ = ["Figure", "bar_chart", "dot_chart", "svg", "times"]

# In points.
LINE, LETTER, BARS, FIGURES, GAP, TOP, BOTTOM = 15, 5.6, 142, 76, 32, 48, 20
WIN, LOSS, INK, GRID = "#2b6cb0", "#c8502a", "#222222", "#d5d5d5"
# The axis of a chart of dots ends at these powers of two, so that an outlier does not squeeze it.
LOWEST, HIGHEST = -3, 6

# Text stays text, and a user's settings do not reach the files.
matplotlib.rcdefaults()
matplotlib.rc("svg", fonttype="none", hashsalt="tercet")
matplotlib.rc("font", **{"size": 9, "sans-serif": ["DejaVu Sans"]})
matplotlib.rc("text", color=INK)


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}x"


def svg(figure: Figure) -> bytes:
    stream = io.BytesIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(stream, format="svg", metadata=blank)
    return stream.getvalue()


class Chart:
    """Named lines, and beside them panels whose axis is the logarithm of the ratio."""

    def __init__(self, title: str, lines: list[str], panels: int, pitch: int) -> None:
        self.lines, self.pitch = lines, pitch
        self.left = 22 + math.ceil(LETTER * max(map(len, lines)))
        self.width = max(self.left + pitch * panels, 420)
        self.height = TOP + LINE * len(lines) + BOTTOM
        self.figure = Figure(figsize=(self.width / 72, self.height / 72))
        self.write(6, 14, title, size="large")
        for line, name in enumerate(lines):
            self.write(6, TOP + LINE * (line + 0.7), name)

    def write(self, left: float, down: float, words: str, **style: Any) -> None:
        self.figure.text(left / self.width, 1 - down / self.height, words, **style)

    def panel(self, index: int, title: str, low: int, high: int) -> Axes:
        left, count = self.left + self.pitch * index, len(self.lines)
        self.write(left, TOP - 6, title, weight="bold")
        box = left / self.width, BOTTOM / self.height, BARS / self.width, LINE * count / self.height
        axes = self.figure.add_axes(box)
        axes.set(xlim=(low, high), ylim=(count - 0.5, -0.5))
        axes.set_axis_off()
        step = math.ceil((high - low) / (5 if high < 10 else 3))
        powers = range(-(-low // step) * step, high + 1, step)
        colors = [GRID if power else INK for power in powers]
        axes.vlines(powers, -0.5, count - 0.5, colors=colors, linewidth=0.75, clip_on=False)
        for power in powers:
            label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
            axes.text(power, count + 0.2, label, ha="center")
        return axes


def _powers(runs: list[Run]) -> tuple[int, int]:
    powers = [math.log2(ratio) for run in runs for ratio in run.ratios.values()]
    return math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))


def bar_chart(label: str, runs: list[Run]) -> Figure:
    """One suite, with a bar for each case."""
    runs = sorted(runs, key=lambda run: list(DEVICES).index(run.setting.device))
    cases = list(dict.fromkeys(case for run in runs for case in run.ratios))
    if all(case.split("x")[0].isdigit() for case in cases):
        cases.sort(key=lambda case: int(case.split("x")[0]))
    title = f"{label.replace('`', '')}: the fastest peer's time over Tercet's"
    chart, (low, high) = Chart(title, cases, len(runs), BARS + FIGURES), _powers(runs)
    if any("bandwidth_share" in case for run in runs for case in run.cases.values()):
        chart.write(6, 27, "In parentheses, the share of the memory bandwidth that it reaches")
    for index, run in enumerate(runs):
        title = f"{DEVICES[run.setting.device]}: geometric mean {times(run.standing()[0])}"
        axes = chart.panel(index, title, low, high)
        for case, ratio in run.ratios.items():
            line, color = cases.index(case), WIN if ratio >= 1 else LOSS
            axes.barh(line, math.log2(ratio), height=0.7, color=color, zorder=3, clip_on=False)
            share = run.cases[case].get("bandwidth_share")
            words = times(ratio) + ("" if share is None else f" ({share:.0%})")
            axes.text(high + 0.03 * (high - low), line + 0.2, words)
    return chart.figure


def dot_chart(suites: dict[str, list[Run]]) -> Figure:
    """A line for each suite, with a dot for each case."""
    runs = [run for found in suites.values() for run in found]
    devices = [device for device in DEVICES if any(run.setting.device == device for run in runs)]
    lines = [label.replace("`", "") for label in suites]
    chart = Chart("The fastest peer's time over Tercet's", lines, len(devices), BARS + GAP)
    low, high = _powers(runs)
    words = "A dot is a case. Right of the line, Tercet is faster."
    chart.write(6, 27, words + " An arrow is off the scale." * (low < LOWEST or high > HIGHEST))
    low, high = max(low, LOWEST), min(high, HIGHEST)
    for index, device in enumerate(devices):
        axes = chart.panel(index, DEVICES[device], low, high)
        points: dict[tuple[str, str], list[tuple[float, int]]] = {}
        for line, found in enumerate(suites.values()):
            for run in (run for run in found if run.setting.device == device):
                for power in map(math.log2, run.ratios.values()):
                    marker = "<" if power < low else ">" if power > high else "o"
                    style = marker, WIN if power >= 0 else LOSS
                    points.setdefault(style, []).append((min(max(power, low), high), line))
        for (marker, color), dots in points.items():
            x, y = zip(*dots, strict=True)
            axes.plot(x, y, marker, color=color, alpha=0.6, ms=5, mew=0, zorder=3, clip_on=False)
    return chart.figure
