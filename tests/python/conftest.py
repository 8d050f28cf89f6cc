import importlib.util
import os
import shutil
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
def mpirun():
    if not shutil.which("mpirun") or not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpirun and mpi4py")
    lines = (Path(__file__).parents[1] / "dist" / "open_mpi.env").read_text().splitlines()
    settings = dict(line.split("=") for line in lines if not line.startswith("#"))

    def run(ranks, *arguments, **environment):
        return subprocess.run(
            ["mpirun", "-n", str(ranks), sys.executable, *map(str, arguments)],
            env=os.environ
            | settings
            | {"TERCET_THREADS": "1"}
            | {k: str(v) for k, v in environment.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run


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
    libraries += ("TERCET_CUDNN",)
    return dict.fromkeys(libraries, emulator) | {"TERCET_CACHE_DIR": tmp_path}


@pytest.fixture
def faults(stand_in):
    return {"TERCET_WGPU": stand_in("wgpu_faults")}


@pytest.fixture
def check_derivatives():
    """Checks both modes of `f(*args)` against central differences, up to an order.

    The arguments are arrays or sparse matrices in double precision, and `f` gives one or a tuple.
    """
    rng = np.random.default_rng(11)

    def data(x):
        return x.data if isinstance(x, tc.SparseMatrix) else x

    def like(x, values):
        return x.with_values(values) if isinstance(x, tc.SparseMatrix) else values

    def direction(x):
        values = rng.standard_normal(data(x).shape)
        if x.dtype.kind == "c":
            values = values + 1j * rng.standard_normal(data(x).shape)
        return like(x, tc.asarray(values, x.dtype, device=x.device))

    def inner(xs, ys):
        pairs = zip(xs, ys, strict=True)
        return sum(np.vdot(data(x).numpy(), data(y).numpy()).real for x, y in pairs)

    def check(f, *args, order=2, step=1e-5, tolerance=1e-6):
        def listed(*xs):
            found = f(*xs)
            return tuple(found) if isinstance(found, tuple | list) else (found,)

        def moved(by):
            pairs = zip(args, tangents, strict=True)
            return listed(*(like(x, data(x) + by * data(t)) for x, t in pairs))

        tangents = tuple(map(direction, args))
        values, slopes = tc.autodiff.jvp(listed, args, tangents)
        for slope, ahead, behind in zip(slopes, moved(step), moved(-step), strict=True):
            expected = (data(ahead).numpy() - data(behind).numpy()) / (2 * step)
            scale = max(1, np.abs(expected).max(initial=0))
            np.testing.assert_allclose(
                data(slope).numpy(), expected, rtol=0, atol=tolerance * scale, equal_nan=False
            )

        cotangents = tuple(map(direction, values))
        gradients = tc.autodiff.vjp(listed, *args)[1](cotangents)
        scale = np.sqrt(inner(cotangents, cotangents) * (1 + inner(slopes, slopes)))
        assert abs(inner(gradients, tangents) - inner(cotangents, slopes)) <= tolerance * scale

        if order > 1:
            options = {"order": order - 1, "step": step, "tolerance": 10 * tolerance}
            check(lambda *xs: tc.autodiff.vjp(listed, *xs)[1](cotangents), *args, **options)
            check(lambda *xs: tc.autodiff.jvp(listed, xs, tangents)[1], *args, **options)

    return check
