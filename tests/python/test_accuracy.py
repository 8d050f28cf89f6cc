import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parents[2] / "tools" / "accuracy.py"


def test_the_table_has_every_factorization_within_the_bound(device):
    command = [sys.executable, TOOL, "--device", device.name, "--order", "12"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines()[2:]]
    assert len(rows) == 12
    assert all(0 < float(row[2].split(" / ")[0]) < 30 for row in rows)
