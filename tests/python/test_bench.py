"""Each benchmark runs its smallest case on the CPU, with SciPy as the only peer."""

import gzip
import importlib
import json
import re
import sys
from pathlib import Path

import pytest
import scipy.io
import scipy.sparse as sp

BENCH = Path(__file__).parents[2] / "bench"
SMALLEST = {
    "algebra": "cpu --only pivoted --cpu-time",
    "arrays": "cpu --log-size 8 --only ^(add|clip)$",
    "assembly": "cpu --triplets 1000",
    "dense_providers": "cpu large-lu --sizes 8",
    "derivatives": "cpu --scale 0.001",
    "direct": "cpu a.mtx",
    "direct_uses": "cpu a.mtx --metis",
    "eigsh": "cpu -k 2 --matrices . --only AstroPh",
    "fft": "cpu --log-size 12",
    "files": "--megabytes 0.01 --rounds 1",
    "fusion": "cpu --side 8",
    "gemm": "cpu --size 8",
    "general": "cpu",
    "graphs": "--nodes 400",
    "krylov": "--sides 16 --iterations 20",
    "least_squares": "cpu scattered",
    "multigrid": "--scale 0.01",
    "programs": "cpu --scale 0.001",
    "race": "cpu large-lu --only 256x256 --peers scipy",
    "solvers": "poisson --side 10",
    "sparse_operations": "cpu pruned",
    "sparse_products": "cpu matrices --matrices .",
    "sweep": "cpu arrays --only 6x5",
}
# These have no small case on the CPU of one process, so they are only started.
LARGE = ["distributed", "distributed_multigrid", "frameworks", "overhead", "providers", "workspace"]
LARGE += ["distributed_model", "transfers"]
# Their only peers need not be installed for the tests.
UNSTARTED = ["many_cores", "top_products"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives a script's exit status."""
    a = sp.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(50, 50))
    scipy.io.mmwrite(tmp_path / "a.mtx", a)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(BENCH)
    monkeypatch.setattr("time.sleep", lambda _: None)
    # One run of each call will do.
    monkeypatch.setattr("harness.timer.Budget.allows_another", lambda _, times: not times)

    def status(name, arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments.split()])
        try:
            return importlib.import_module(name).main() or 0
        except SystemExit as stop:
            return stop.code

    return status


def test_every_script_is_listed():
    assert {file.stem for file in BENCH.glob("*.py")} == {*SMALLEST, *LARGE, *UNSTARTED}


@pytest.mark.parametrize("name", LARGE)
def test_a_script_starts(run, name):
    assert run(name, "--help") == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SMALLEST)
def test_the_smallest_case_runs(run, name, capsys):
    if name == "eigsh":
        packed = gzip.compress(Path("a.mtx").read_bytes())
        for public in ("ca-AstroPh", "luxembourg_osm", "bcsstk15"):
            Path(f"{public}.mtx.gz").write_bytes(packed)
    status = run(name, f"{SMALLEST[name]} --json rows.json")
    assert status in (0, "no peer is installed, or tercet failed")
    assert json.loads(Path("rows.json").read_text())
    output = capsys.readouterr().out
    assert not re.search("failed:|failed on|[1-9] failed|WRONG|DIFFER", output)
    if name == "solvers":
        assert "multigrid cg" in output and "x scipy" in output


def test_a_race_fails_below_its_target(run):
    assert run("race", f"{SMALLEST['race']} --at-least 1e6") == 1
    assert run("race", f"{SMALLEST['race']} --floor 1e6") == 1
