"""The examples that are SciPy programs with their imports changed print what SciPy makes them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.skipif("TERCET_TEST_SMALL" in os.environ, reason="the emulator is slow")


@pytest.fixture
def numbers_from(device, monkeypatch, capsys):
    def run(name, *arguments):
        file, arguments = EXAMPLES / f"{name}.py", [str(x) for x in arguments]
        done = subprocess.run(
            [sys.executable, file, *arguments],
            env=os.environ | {"TERCET_DEVICE": device.name},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        exec(file.read_text().replace("from tercet", "from scipy"), {"__name__": "__main__"})
        ours, scipys = (
            [float(x) for x in re.findall(r"-?\d[\d.]*(?:e-\d+)?", text)]
            for text in (done.stdout, capsys.readouterr().out)
        )
        assert ours == pytest.approx(scipys, rel=1e-3)
        return ours

    return run


def test_a_cantilever_sags_and_rings_nearly_as_beam_theory_says(numbers_from):
    _, sag, lowest, *_ = numbers_from("vibration", "--cells", 2)
    assert sag == pytest.approx(0.22, rel=0.15)
    assert lowest == pytest.approx(41.8, rel=0.08)


def test_a_cavitys_vortex_has_its_known_strength_and_place(numbers_from):
    _, strength, height = numbers_from("stokes", "--side", 32)
    assert strength == pytest.approx(-0.1001, rel=0.01)
    assert height == pytest.approx(0.765, abs=0.02)


def test_spectral_clustering_tells_the_spirals_apart(numbers_from):
    components, _, agreed = numbers_from("clustering", "--points", 900)
    assert components == 1
    assert agreed > 0.97
