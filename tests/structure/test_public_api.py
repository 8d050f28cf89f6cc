import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOL = ROOT / "tools" / "public_api.py"


def facts(text):
    return {(words[0], fact) for words in map(str.split, text.splitlines()) for fact in words}


def stubbed(stub, module):
    """The stubs of the elementwise functions are their list."""
    text = (ROOT / "python" / "tercet" / "_core" / stub).read_text()
    return "".join(
        f"{module}.{name} {' '.join(f'{i}:' for i in range(operands.count(':')))}\n"
        for name, operands in re.findall(r"^def (\w+)\((.*)\)", text, re.MULTILINE)
    )


def test_the_list_is_what_programs_can_use():
    command = os.environ.get("TERCET_COMMAND")
    if not command:
        pytest.skip("TERCET_COMMAND is not set")
    listed = facts(Path(__file__).with_name("public_api.txt").read_text())
    listed |= facts(stubbed("elementwise.pyi", "tercet") + stubbed("special.pyi", "tercet.special"))
    found = facts(subprocess.check_output([sys.executable, TOOL, command], text=True))
    assert not listed - found, "these have disappeared, and programs may use them"
    # Each version of Python generates other methods.
    added = {fact for fact in found - listed if not fact[0].endswith("__")}
    assert not added, "these are new: add them with tools/public_api.py"
