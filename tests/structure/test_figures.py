"""The manual's tables and charts are those of the recorded runs."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

TOOL = Path(__file__).parents[2] / "tools" / "figures" / "update.py"
PAGE = """Before.

<!-- figures: means
race/spmv = Sparse x vector
race/*
-->
<!-- end -->

<!-- figures: cases
race/spmv/ms.tercet = ms
-->
<!-- end -->

<!-- figures: charts
race/spmv
-->
<!-- end -->

After.
"""


def update(*arguments):
    command = [sys.executable, TOOL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "README.md").write_text(PAGE)
    return tmp_path


def record(root, device, results, *options):
    rows = [
        {"suite": suite, "case": case, "ms": {"tercet": 2.0, "scipy": 2 * ratio}, "ratio": ratio}
        for suite, case, ratio in results
    ]
    (run := root / "run.json").write_text(json.dumps(rows))
    setting = ["--hardware", f"a {device}", "--provider", "native", "--seed", 7]
    return update("race", device, run, *setting, *options, "--root", root)


def test_the_published_figures_are_up_to_date():
    done = update("--check")
    assert done.returncode == 0, done.stderr


def test_a_run_replaces_only_its_own_suites_and_device(root):
    record(root, "cpu", [("spmv", "mesh", 9.0), ("large-lu", "512x512", 0.5)])
    record(root, "cuda", [("spmv", "mesh", 3.0)])
    record(root, "cpu", [("spmv", "mesh", 18.0), ("spmv", "graph", 0.5)])
    page = (root / "README.md").read_text()
    assert "| Sparse x vector | 3.0x (0.50x) | 3.0x (3.0x) |" in page
    assert "| `large-lu` | 0.50x (0.50x) |  |" in page
    assert "| graph | 2 |  |" in page
    assert "- CUDA: a cuda, against SciPy; provider `native`, seed 7." in page
    assert page.startswith("Before.") and page.endswith("After.\n")


def test_a_figure_that_was_edited_by_hand_is_found(root):
    record(root, "cpu", [("spmv", "mesh", 4.0)])
    page = root / "README.md"
    page.write_text(page.read_text().replace("4.0x", "5.0x"))
    done = update("--check", "--root", root)
    assert done.returncode == 1 and done.stderr.endswith("renew README.md\n")


def test_a_run_with_a_wrong_answer_is_refused(root):
    done = record(root, "cpu", [("spmv", "mesh", 4.0), ("spmv", "graph", 0.0)])
    assert done.returncode == 1 and "spmv: graph failed" in done.stderr
    assert (root / "README.md").read_text() == PAGE


def test_a_chart_shows_losses_and_the_share_of_the_bandwidth(root):
    # 12 MB of offsets and vectors and 8 MB of entries, in 2 ms, are 10 GB/s.
    sizes = {"case": "mesh", "rows": 10**6, "inner": 10**6, "a_nnz": 10**6, "nnz": 0}
    rows = [{"section": "families"} | row for row in (sizes, {"case": "copy", "gb_per_s": 40})]
    (families := root / "families.json").write_text(json.dumps(rows))
    record(root, "cpu", [("spmv", "mesh", 4.0), ("spmv", "graph", 0.25)], "--families", families)
    words = set(ElementTree.parse(root / "docs/charts/race-spmv.svg").getroot().itertext())
    assert {"mesh", "4.0x (25%)", "graph", "0.25x", "CPU: geometric mean 1.00x"} <= words
