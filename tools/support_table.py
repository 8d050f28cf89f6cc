"""Prints the support table of docs/devices.md from `supports`.

    python tools/support_table.py DEVICE...

With TERCET_WEBGPU_DISABLE=float64, WebGPU shows what every adapter can do.
"""

import sys
from collections import defaultdict

import tercet as tc

COLUMNS = ("bool", "int32", "int64", "float16", "float32", "float64", "complex64", "complex128")


def cell(operation: str, dtype: str, devices: list[tc.Device]) -> str:
    kinds = [device.kind for device in devices if tc.supports(operation, dtype, device)]
    return "all" if len(kinds) == len(devices) else ", ".join(kinds) or "-"


def main() -> None:
    devices = [tc.Device(name) for name in sys.argv[1:]]
    rows = defaultdict(list)
    for operation in tc.operations():
        rows[tuple(cell(operation, dtype, devices) for dtype in COLUMNS)].append(f"`{operation}`")
    print("| Operations |", " | ".join(COLUMNS), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for cells, names in rows.items():
        print("|", ", ".join(names), "|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
