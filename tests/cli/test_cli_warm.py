import json
import os
from pathlib import Path

import pytest


def test_the_cpu_has_nothing_to_compile(tercet):
    assert json.loads(tercet.bare("warm", "--device", "cpu", "--json").stdout)["compiled"] == 0
    assert tercet.bare("warm", "--device", "cpu", "--dtype", "int8").returncode == 2


def test_warm_runs_on_a_gpu(tercet):
    devices = json.loads(tercet.bare("devices", "--json").stdout)["devices"]
    names = [device["name"] for device in devices[1:] if device["available"]]
    if not names:
        pytest.skip("there is no GPU")
    words = ["warm", "--device", names[0], "--dtype", "float32", "--orders", 3, "--json"]
    report = json.loads(tercet.bare(*words, env=os.environ | {"TERCET_CACHE_DIR": "cache"}).stdout)
    assert report["operations"] == 24
    assert report.get("compiled", 0) == len(list(Path("cache").glob("*.kernel")))
