"""Starts the `tercet` command, a C++ program that is installed inside the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    program = Path(__file__).parent / "bin" / "tercet"
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(program, ["tercet", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"tercet: cannot start {program}: {error.strerror}")


if __name__ == "__main__":
    main()
