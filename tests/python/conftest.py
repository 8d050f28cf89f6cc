import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import tercet as tc

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def device():
    name = os.environ.get("TERCET_TEST_DEVICE", "cpu")
    try:
        return tc.Device(name)
    except tc.Unsupported as error:
        pytest.skip(f"{name}: {error}")


@pytest.fixture(scope="session")
def put(device):
    """Copies host values to the device under test."""
    return lambda values, dtype=None: tc.asarray(values, dtype, device=device)


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def random():
    """Makes seeded normal values of a shape and dtype."""
    rng = np.random.default_rng(7)

    def make(shape, dtype="float64"):
        values = rng.standard_normal(shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * rng.standard_normal(shape)
        return values.astype(dtype)

    return make


@pytest.fixture(scope="session")
def assert_close():
    """Checks shape, dtype, and values to a tolerance relative to the largest."""

    def check(got, want):
        got = got.numpy() if isinstance(got, tc.Array) else got
        scale = np.abs(want).max(initial=0)
        tolerance = 500 * np.finfo(want.dtype).eps * scale
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, strict=True)

    return check


@pytest.fixture(scope="session")
def matrices():
    folder = Path(os.environ.get("TERCET_TEST_DATA", "")) / "matrices"
    if "TERCET_TEST_DATA" not in os.environ or not folder.is_dir():
        pytest.skip("TERCET_TEST_DATA does not name a folder with matrices/")
    return folder


PRELUDE = """
import ctypes, os, numpy as np, pytest, tercet as tc
def reason(kind):
    (entry,) = [d for d in tc.device_report() if d.name.startswith(kind)]
    assert not entry.available
    with pytest.raises(tc.Unsupported, match="not available"):
        tc.Device(kind)
    assert (tc.ones(2) @ tc.ones(2)).numpy() == 2
    return entry.description
"""


@pytest.fixture(scope="session")
def run():
    """Runs a program in a process of its own, and gives its output."""

    def output_of(program, **environment):
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + program],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return output_of


@pytest.fixture(scope="session")
def stand_in():
    def path_of(name):
        path = Path(os.environ.get("TERCET_TEST_DRIVERS", "")) / f"lib{name}.so"
        if not path.is_file():
            pytest.skip(f"TERCET_TEST_DRIVERS does not name a folder with {path.name}")
        return path

    return path_of


@pytest.fixture
def emulated(stand_in, tmp_path):
    emulator = stand_in("cuda_emulator")
    libraries = ("TERCET_CUDA_DRIVER", "TERCET_NVRTC", "TERCET_CUBLAS", "TERCET_CUSOLVER")
    return dict.fromkeys(libraries, emulator) | {"TERCET_CACHE_DIR": tmp_path}


@pytest.fixture
def faults(stand_in):
    return {"TERCET_WGPU": stand_in("wgpu_faults")}
