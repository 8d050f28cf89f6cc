"""Writes src/random/sobol_directions.inc, from the copy of Joe and Kuo's numbers that SciPy has.

python tools/sobol_directions.py
"""

import string
from pathlib import Path

import numpy as np
import scipy.stats

HEADER = """\
// The direction numbers new-joe-kuo-6.21201, as tools/sobol_directions.py packs them.
// Copyright (c) 2008, Frances Y. Kuo and Stephen Joe. All rights reserved. NOTICE has the licence.
"""
DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"  # of base64
WIDTH = 96


def packed_bits() -> str:
    """For each dimension but the first, 19 bits of polynomial and each odd m[k] without its 1."""
    data = np.load(Path(scipy.stats.__file__).parent / "_sobol_direction_numbers.npz")
    fields = []
    for polynomial, first in zip(data["poly"][1:].tolist(), data["vinit"][1:], strict=True):
        fields.append(f"{polynomial:019b}")
        fields += [f"{first[k] >> 1:0{k}b}" for k in range(1, polynomial.bit_length() - 1)]
    return "".join(fields)


def main() -> None:
    bits = packed_bits()
    sixes = (int(bits[i : i + 6].ljust(6, "0"), 2) for i in range(0, len(bits), 6))
    text = "".join(DIGITS[six] for six in sixes)
    lines = [f'"{text[i : i + WIDTH]}"\n' for i in range(0, len(text), WIDTH)]
    target = Path(__file__).parents[1] / "src" / "random" / "sobol_directions.inc"
    target.write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()
