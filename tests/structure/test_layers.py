"""Each layer includes only those below it, and the library exports only its API."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src"
# From the lowest.
LAYERS = [
    "core",
    "platform",
    "runtime",
    "worker",
    "backend",
    "op",
    "array",
    "autodiff",
    "elementwise",
    "reduction",
    "selection",
    "matmul",
    "execution",
    "linalg",
    "statistics",
    "sparse",
    "fft",
    "random",
    "nn",
    "tensor",
    "graph",
    "io",
    "solvers",
    "dist",
    "supervision",
]
DEVICES = {"cpu", "cuda", "webgpu"}


def includes(folder):
    """Pairs of a file and what it includes in quotes."""
    for file in sorted(folder.rglob("*")):
        if file.suffix in {".cpp", ".hpp", ".cu", ".cuh"}:
            for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
                yield file, Path(name)


def test_every_folder_is_a_layer():
    assert {folder.name for folder in SOURCE.iterdir() if folder.is_dir()} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_below_it(layer):
    allowed = {"tercet", *LAYERS[: LAYERS.index(layer) + 1]}
    assert [
        (str(file), str(name))
        for file, name in includes(SOURCE / layer)
        if name.parts[0] not in allowed
    ] == []


def test_a_back_ends_headers_stay_in_its_folder():
    for file, name in includes(SOURCE):
        if name.parts[0] == "backend" and name.parts[1] in DEVICES:
            # NVIDIA's libraries run inside the CUDA driver.
            users = {name.parts[1], "vendor"} if name.parts[1] == "cuda" else {name.parts[1]}
            assert file.relative_to(SOURCE).parts[1] in users | {"absent"}, (file, name)


@pytest.mark.parametrize("folder", ["include", "cli", "python/src", "bench"])
def test_programs_see_only_the_public_headers(folder):
    for file, name in includes(ROOT / folder):
        own = (file.parent / name).is_file() or (ROOT / folder / name).is_file()
        assert name.parts[0] == "tercet" or own, (file, name)


@pytest.mark.parametrize("folder", ["include", "src", "cli", "python/src"])
def test_only_platform_code_includes_the_systems_headers(folder):
    libraries = r"(hwy|fmt|fast_float|nanobind|Eigen)/|pocketfft|"
    libraries += r"(amd|colamd|metis)\.h|"
    libraries += r"(archive|archive_entry|utf8|xxhash|zlib|mpi|wgpu|webgpu|structmember)\.h"
    for file in (ROOT / folder).rglob("*.?pp"):
        if "platform" not in (*file.parts[-3:-1], file.stem):
            names = re.findall(r"^#include <(.+\.h|csignal)>", file.read_text(), re.MULTILINE)
            assert [name for name in names if not re.match(libraries, name)] == [], file


def test_the_library_exports_only_the_api():
    command = os.environ.get("TERCET_COMMAND")
    if not command:
        pytest.skip("TERCET_COMMAND is not set")
    library = Path(command).parents[1] / "src" / "libtercet.so"
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", "-j", library], text=True)
    names = {line.split("(")[0].rsplit(" for ")[-1] for line in listing.splitlines()}
    assert len(names) > 400
    assert {name for name in names if not name.startswith("tercet::")} == {"tercet_serve"}
    headers = "".join(file.read_text() for file in (ROOT / "include").rglob("*.hpp"))
    words = set(re.findall(r"\w+", headers))
    assert [
        name
        for name in names - {"tercet_serve"}
        if not set(re.findall(r"\w+", name.split("[abi")[0])) <= words
    ] == []
