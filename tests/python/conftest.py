import os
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
