"""Help, exit statuses, streams and the commands that take no input."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

COMMANDS = [
    "devices",
    "demo",
    "info",
    "convert",
    "multiply",
    "factor",
    "eig",
    "solve",
    "spy",
    "warm",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_gives_an_example(tercet, command):
    result = tercet.bare(command, "--help")
    assert result.returncode == 0
    assert f"Example:\n  tercet {command} " in result.stdout
    assert "--json" in result.stdout


def test_version_is_printed(tercet):
    name, version = tercet.bare("--version").stdout.split()
    assert name == "tercet"
    assert all(part.isdigit() for part in version.split("."))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name a command"),
        (["invert"], "invert"),
        (["multiply", "a.mtx"], "tercet multiply --help"),
        (["factor", "a.mtx", "--method", "svd"], "svd"),
        (["factor", "a.mtx", "-o", ""], "empty"),
        (["convert", "a.mtx"], "one output"),
        (["demo", "--size", "0"], "--size"),
        (["demo", "--dtype", "int8"], "int8"),
        (["demo", "--device", "abacus"], "abacus"),
        (["info", "a.mtx"], "a.mtx: cannot open"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(tercet, words, cause):
    result = tercet.bare(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_missing_device_exits_3(tercet):
    result = tercet.bare("demo", "--device", "cuda:999")
    assert result.returncode == 3
    assert "not available" in result.stderr


def test_devices_describes_each_device_or_gives_the_reason(tercet):
    devices = json.loads(tercet.bare("devices", "--json").stdout)["devices"]
    text = tercet.bare("devices").stdout
    assert (devices[0]["name"], devices[0]["available"]) == ("cpu", True)
    assert any(device["name"].startswith("cuda") for device in devices)
    assert all(device["description"] and device["description"] in text for device in devices)


@pytest.mark.parametrize(("dtype", "size"), [("float64", 20), ("complex64", 9), ("float32", 1)])
def test_demo_checks_every_operation(tercet, dtype, size):
    report = tercet.report("demo", "--size", size, "--dtype", dtype)
    assert len(report["operations"]) == 8
    for row in report["operations"]:
        assert row["residual"] <= row["tolerance"] < 1e-3
        assert row["seconds"] > 0


def test_demo_obeys_the_environment(tercet):
    result = tercet.bare("demo", "--size", 4, env={**os.environ, "TERCET_DEVICE": "cpu"})
    assert result.stdout.startswith("float64 on cpu\n")


@pytest.mark.parametrize("command", ["factor", "eig", "solve"])
@pytest.mark.parametrize(("name", "cause"), [("x.txt", ".mtx, .npy"), ("no/x.mtx", "No such")])
def test_a_bad_output_is_refused_before_the_input_is_read(tercet, command, name, cause):
    message = tercet.error(command, "absent.mtx", "-o", name, status=2)
    assert cause in message
    assert "absent.mtx" not in message


def test_json_is_valid_for_any_file_name_and_for_nan(tercet):
    name = os.fsdecode(b'"\\\n\xc3\xa9\xff\xed\xa0\x80.npy')
    np.save(name, [np.nan, 1.0])
    report = tercet.report("info", name)
    assert report["file"] == '"\\\n\xe9' + 4 * "\ufffd" + ".npy"
    assert (report["norm"], report["nonfinite"]) == (None, 1)


def test_a_matrix_passes_through_pipes_and_the_report_steps_aside(tercet):
    text = "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 3\n"
    result = tercet.run("multiply", "-", "-", "-o", "-", input=text)
    assert result.stdout == text.replace("3", "9")
    assert "nnz" in result.stderr
    assert not list(Path().iterdir())
