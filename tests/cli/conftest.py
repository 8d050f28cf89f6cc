"""Runs the `tercet` command in a folder of each test's own."""

import json
import os
import subprocess
from pathlib import Path

import pytest


class Command:
    def __init__(self, program):
        self.program = program
        self.device = os.environ.get("TERCET_TEST_DEVICE")

    def bare(self, *words, **options):
        """Runs the command with these words alone."""
        return subprocess.run(
            [self.program, *map(str, words)],
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=600,
            check=False,
            **options,
        )

    def run(self, *words, status=0, **options):
        """Runs it on the device under test, and asserts its exit status."""
        device = ["--device", self.device] if self.device else []
        result = self.bare(*words, *device, **options)
        assert result.returncode == status, result.stderr
        return result

    def report(self, *words, status=0):
        """What it prints under --json, which must be strict JSON in valid UTF-8."""
        text = self.run(*words, "--json", status=status).stdout
        return json.loads(text.encode("utf-8"), parse_constant=pytest.fail)

    def error(self, *words, status):
        """The message of a run that fails and prints no report."""
        result = self.run(*words, status=status)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def tercet(tmp_path, monkeypatch):
    program = os.environ.get("TERCET_COMMAND")
    if not program:
        pytest.skip("TERCET_COMMAND is not set")
    command = Command(os.path.abspath(program) if os.sep in program else program)
    monkeypatch.chdir(tmp_path)
    return command


@pytest.fixture(scope="session")
def matrices():
    data = os.environ.get("TERCET_TEST_DATA")
    if not data:
        pytest.skip("TERCET_TEST_DATA is not set")
    return Path(data).resolve() / "matrices"
