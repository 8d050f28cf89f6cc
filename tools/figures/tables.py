"""The generated blocks of the manual's pages.

A block opens with a comment that gives its kind and what it shows, and ends with `<!-- end -->`:

    <!-- figures: means
    race/spgemm = Sparse x sparse
    race/*
    -->

Each line is a pattern for BENCHMARK/SUITE, perhaps with a label. The kinds are:

- `means`: a row for each suite, with each device's geometric mean and worst case.
- `headline`: the same without the worst cases, and with only the hardware below it.
- `cases`: a row for each case. A line is BENCHMARK/SUITE/FIELD, and gives a column for each device.
- `slowest`: each device's three worst cases.
- `charts`: a chart of each suite, with a bar for each case.
- `overview`: one chart, with a row for each suite and a dot for each case.

A block stays empty until a run is recorded for it.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from charts import Figure, bar_chart, dot_chart, times
from results import DEVICES, Run, Setting, select

BLOCK = re.compile(r"(?ms)^(<!-- figures: (\w+)\n(.*?)^-->\n).*?^<!-- end -->")
SLOWEST = 3


def _table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heading, ["---", *["--:"] * len(heading[1:])], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _number(name: str, value: float) -> str:
    if name == "ratio":
        return times(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _devices(runs: Iterable[Run]) -> list[str]:
    found = {run.setting.device for run in runs}
    return [device for device in DEVICES if device in found]


def _conditions(setting: Setting) -> str:
    text = setting.hardware + (f", against {setting.peers}" if setting.peers else "")
    text += f"; provider `{setting.provider}`, seed {setting.seed}"
    return text + (f"; without the cases of `{setting.without.strip()}`" if setting.without else "")


def _provenance(runs: list[Run], describe: Callable[[Setting], str] = _conditions) -> str:
    """How each device was measured: in most suites, and then in the others."""
    mixed = len({run.benchmark for run in runs}) > 1
    items: dict[str, list[str]] = {}
    for device in _devices(runs):
        suites: dict[str, dict[str, None]] = {}
        for run in runs:
            if run.setting.device == device:
                name = run.path if mixed else run.suite
                suites.setdefault(describe(run.setting), {})[f"`{name}`"] = None
        usual, *others = sorted(suites, key=lambda text: -len(suites[text]))
        rest = "".join(f" For {', '.join(suites[text])}: {text}." for text in others)
        items.setdefault(f"{usual}.{rest}", []).append(DEVICES[device])
    return "\n" + "".join(f"- {' and '.join(names)}: {text}\n" for text, names in items.items())


@dataclass
class Page:
    runs: list[Run]
    # The folder of the charts, as this page refers to it.
    folder: str
    # What draws each chart that the page shows, by the name of its file.
    charts: dict[str, Callable[[], Figure]] = field(default_factory=dict)

    def rewritten(self, text: str) -> str:
        def block(found: re.Match[str]) -> str:
            kinds = ("means", "headline", "cases", "slowest", "charts", "overview")
            if found[2] not in kinds:
                raise ValueError(f"unknown kind of block '{found[2]}'; use {', '.join(kinds)}")
            lines = [line.partition(" = ")[::2] for line in found[3].splitlines()]
            body = getattr(self, f"_{found[2]}")(lines)
            if not body:
                print(f"no run is recorded for {lines[0][0]}", file=sys.stderr)
            return f"{found[1]}\n{body}\n<!-- end -->"

        return BLOCK.sub(block, text)

    def _suites(self, lines: list[tuple[str, str]]) -> dict[str, list[Run]]:
        """The runs that have ratios, by the label of their suite."""
        labels: dict[str, str] = {}
        for pattern, label in lines:
            for run in select(self.runs, pattern):
                labels.setdefault(run.path, label or f"`{run.suite}`")
        rated = [run for run in self.runs if run.standing()]
        suites = {text: [r for r in rated if r.path == path] for path, text in labels.items()}
        return {label: runs for label, runs in suites.items() if runs}

    def _means(self, lines: list[tuple[str, str]], brief: bool = False) -> str:
        suites = self._suites(lines)
        runs = [run for found in suites.values() for run in found]

        def row(label: str) -> list[str]:
            cells = {}
            for run in suites[label]:
                mean, worst = map(times, run.standing())
                cells[run.setting.device] = mean if brief else f"{mean} ({worst})"
            return [label, *(cells.get(device, "") for device in _devices(runs))]

        table = _table(["", *map(DEVICES.__getitem__, _devices(runs))], map(row, suites))
        notes = _provenance(runs, (lambda setting: setting.hardware) if brief else _conditions)
        return table + notes if runs else ""

    def _headline(self, lines: list[tuple[str, str]]) -> str:
        return self._means(lines, brief=True)

    def _columns(self, lines: list[tuple[str, str]]) -> Iterator[tuple[str, dict[str, str], Run]]:
        for device in DEVICES:
            for pattern, label in lines:
                suites, _, name = pattern.rpartition("/")
                runs = [run for run in select(self.runs, suites) if run.setting.device == device]
                for run in runs:
                    prefix = f"{run.suite}: " if runs[1:] else ""
                    cases = {k: case[name] for k, case in run.cases.items() if name in case}
                    if cells := {prefix + k: _number(name, value) for k, value in cases.items()}:
                        yield DEVICES[device] + (f": {label}" if label else ""), cells, run

    def _cases(self, lines: list[tuple[str, str]]) -> str:
        columns: dict[str, dict[str, str]] = {}
        runs = []
        for heading, cells, run in self._columns(lines):
            columns.setdefault(heading, {}).update(cells)
            runs.append(run)
        names = dict.fromkeys(name for cells in columns.values() for name in cells)
        rows = ([name, *(cells.get(name, "") for cells in columns.values())] for name in names)
        headings = list(columns) if _devices(runs)[1:] else [h.split(": ")[-1] for h in columns]
        return _table(["", *headings], rows) + _provenance(runs) if runs else ""

    def _slowest(self, lines: list[tuple[str, str]]) -> str:
        runs = [run for found in self._suites(lines).values() for run in found]
        text = ""
        for device in _devices(runs):
            here = (run for run in runs if run.setting.device == device)
            worst = sorted((ratio, name) for run in here for name, ratio in run.ratios.items())
            cases = (f"`{name}` ({times(ratio)})" for ratio, name in worst[:SLOWEST])
            text += f"- {DEVICES[device]}: {', '.join(cases)}\n"
        return text

    def _image(self, name: str, words: str, draw: Callable[[], Figure]) -> str:
        self.charts[f"{name}.svg"] = draw
        return f"![{words}]({self.folder}/{name}.svg)\n"

    def _charts(self, lines: list[tuple[str, str]]) -> str:
        return "".join(
            self._image(runs[0].path.replace("/", "-"), label, partial(bar_chart, label, runs))
            for label, runs in self._suites(lines).items()
        )

    def _overview(self, lines: list[tuple[str, str]]) -> str:
        if not (suites := self._suites(lines)):
            return ""
        name = "-".join(dict.fromkeys(runs[0].benchmark for runs in suites.values()))
        words = "The speed of every case, against its fastest peer"
        return self._image(name, words, partial(dot_chart, suites))
