"""Fuzzes each parser in turn, from seeds of its format.

    CXX=clang++ cmake --preset clang && ninja -C build/clang fuzz_files fuzz_messages
    python tests/fuzz/run.py build/clang [--seconds 600] [PARSER...]

What is found stays in the build folder, under fuzz/.
"""

import argparse
import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp

MARKET = [
    b"%%MatrixMarket matrix " + text
    for text in (
        b"coordinate real general\n% a\n3 4 3\n1 1 1.5D+2\n3 2 -2,5\n1 1 inf\n",
        b"coordinate complex hermitian\r\n2;2;2\r\n1;1;1;0\r\n2;1;2;3\r\n",
        b"coordinate pattern symmetric\n90000000000 90000000000 1\n7 2\n",
        b"array integer skew-symmetric\n3 3\n1\n2e0\n-3\n",
        b"array unsigned-integer general\n1 2\n1\n18446744073709551615\n",
    )
]
TABLES = [
    b"a,b\n1.5,-2\n3,4e2\n",
    b'sep=;\nTitle\n"";"x"\n"r";1.234,5\n',
    b",0,1\n0,(1+2j),3i\n",
    b"# Nodes: 3 Edges: 2\n0\t2\t1.5\n2\t1\t1\n",
    b"9007199254740993 1 2 3\n",
    "1,2\n3,4\n".encode("utf-16"),
]
BOEING = [
    b"T\n4 1 1 2\nRSA 2 2 2 0\n(3I1) (2I3) (1P,2D8.2)\n133\n  1  2\n0.10D+01-.25D 01\n",
    b"T\n5 1 1 2 1\nCHA 2 2 2\n(3I2) (2I2) (4F4.1)\nF 1 0\n1 3 3\n1 2\n1.0 0.0 2.0 3.0\n",
    b"T\n3 1 1 1\nIZA 2 2 1\n(3I2) (2I2) (2I2)\n1 2 2\n2\n-3\n",
]


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def write_tar(file, format):
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        for name in ("m/" + "a" * 110, "m/m.mtx"):
            info = tarfile.TarInfo(name)
            info.size = len(MARKET[0])
            archive.addfile(info, io.BytesIO(MARKET[0]))


def plain_zip(npz):
    """The same members with 32-bit sizes, whose checksums the harness can mend."""
    with (
        zipfile.ZipFile(io.BytesIO(npz)) as given,
        zipfile.ZipFile(file := io.BytesIO(), "w") as out,
    ):
        for name in given.namelist():
            out.writestr(name, given.read(name))
    return file.getvalue()


def seeds():
    arrays = [np.arange(6).reshape(2, 3).T.astype(t) for t in ("?", ">i2", "<f8", ">c8")]
    matrices = [sp.eye_array(2).asformat(f) for f in ("csr", "csc", "coo", "bsr", "dia")]
    archives = [written(sp.save_npz, a) for a in matrices]
    npy = [written(np.save, x) for x in arrays]
    return {
        "matrix_market": [*MARKET, gzip.compress(MARKET[0])],
        "table": TABLES,
        "harwell_boeing": BOEING,
        "npy": [*npy, gzip.compress(npy[0])],
        "zip": [archives[0], written(np.savez, a=arrays[1]), *map(plain_zip, archives)],
        "tar": [written(write_tar, f)[:4096] for f in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)],
        "messages": [bytes(8 * words) for words in range(1, 60)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("parsers", nargs="*", default=list(seeds()))
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_intermixed_args()
    # After each exception, that check sweeps its whole stack: two thirds of the time.
    others = os.environ.get("ASAN_OPTIONS", "")
    os.environ["ASAN_OPTIONS"] = f"detect_stack_use_after_return=0:{others}"
    status = 0
    for name in options.parsers:
        corpus = options.build / "fuzz" / name
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()[name]):
            (corpus / f"seed{number}").write_bytes(bytes([number % 2]) + seed)
        program = options.build / "tests/fuzz" / f"fuzz_{name if name == 'messages' else 'files'}"
        flags = [
            f"-max_total_time={options.seconds}",
            "-timeout=5",
            "-len_control=0",
            f"-artifact_prefix={corpus}-",
        ]
        status |= subprocess.call([program, corpus, *flags])
    sys.exit(status != 0)


if __name__ == "__main__":
    main()
