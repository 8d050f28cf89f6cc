import ast
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tercet as tc


def run_python(program):
    """The output of a program in a new interpreter, which must end well and quietly."""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode().split()


def test_devices_are_listed_and_described(device):
    assert tc.devices()[0] == tc.Device("cpu") == "cpu"
    assert {device, tc.best_device()} <= set(tc.devices())
    assert pickle.loads(pickle.dumps(device)) == device
    report = tc.device_report()
    assert [row.name for row in report if row.available] == [d.name for d in tc.devices()]
    assert all(row.description for row in report)
    assert "matmul" in tc.operations()
    assert tc.supports("matmul", "float32", device)


def test_options_nest_and_belong_to_one_thread():
    before = tc.current_options()
    with tc.options(threads=7, provider="native"):
        with pytest.raises(KeyError), tc.options(fallback="error", threads=3):
            assert tc.current_options() == ("native", 3, None, None, "error")
            raise KeyError
        assert tc.current_options().threads == 7
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(tc.current_options).result() == before
    with pytest.raises(tc.ArgumentError, match="threads"), tc.options(threads=0):
        pass
    assert tc.current_options() == before


def test_memory_is_counted_and_limited(device):
    x = tc.empty(1 << 20, dtype="uint8", device=device)
    in_use = tc.memory_stats(device).in_use
    with tc.options(memory_limit=in_use), pytest.raises(tc.OutOfMemory):
        x.copy()
    del x
    tc.empty_cache(device)
    tc.reset_peak_memory(device)
    stats = tc.memory_stats(device)
    assert stats.peak == stats.in_use <= in_use - (1 << 20)
    assert stats.cached == 0


def test_arrays_pass_between_streams(device):
    first, second = tc.Stream(device), tc.Stream(device)
    with first:
        assert (
            tc.current_options().stream.handle == tc.Stream.current(device).handle == first.handle
        )
        x = tc.ones(1000, device=device) * 2
    event = first.record()
    second.wait(event)
    with tc.options(stream=second):
        total = x.sum()
    tc.Event(second).synchronize()
    assert event.done()
    assert float(total) == 2000
    assert tc.current_options().stream is None


def test_other_threads_run_during_a_call():
    a = tc.ones((600, 600), device="cpu")
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so that only a released GIL lets the other thread run
    try:
        other.start()
        go.set()
        deadline = time.monotonic() + 5
        while not ran.is_set() and time.monotonic() < deadline:
            a @ a
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_get_the_same_bits(put, random):
    a = put(random((80, 80)))
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: (a @ a).numpy().tobytes(), range(16)))
    assert results == {(a @ a).numpy().tobytes()}


def test_the_cpu_works_on_both_sides_of_a_fork():
    program = """
import os, warnings, tercet as tc
warnings.simplefilter("ignore", DeprecationWarning)
a = tc.ones((300, 300), device="cpu")
with tc.options(threads=2):
    a @ a
    child = os.fork()
    right = float((a @ a).min()) == 300
if child == 0:
    os._exit(not right)
print(right, os.waitpid(child, 0)[1])
"""
    assert run_python(program) == ["True", "0"]


def test_scipy_is_not_imported_and_live_arrays_do_not_disturb_the_exit():
    program = """
import sys, numpy as np, tercet as tc
shared = np.from_dlpack(tc.from_dlpack(np.ones(3)))
print((tc.sparse.eye_array(3, device="cpu") @ shared).size, "scipy" in sys.modules)
"""
    assert run_python(program) == ["3", "False"]


STUBS = Path(tc.__file__).parent / "_core"


@pytest.mark.parametrize("path", sorted(STUBS.glob("*.pyi")), ids=lambda path: path.stem)
def test_the_stub_declares_what_the_extension_defines(path):
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(node):
        names = [child.name for child in node.body if hasattr(child, "name")]
        names += [child.target.id for child in node.body if isinstance(child, ast.AnnAssign)]
        bases = {base.id for base in getattr(node, "bases", []) if isinstance(base, ast.Name)}
        parents = [other for other in stub.body + imported if getattr(other, "name", None) in bases]
        return public(names).union(*map(declared, parents))

    module = tc._core if path.stem == "__init__" else getattr(tc._core, path.stem)
    stub = ast.parse(path.read_text())
    imported = ast.parse(path.with_name("operators.pyi").read_text()).body
    defined = (name for name, value in vars(module).items() if not isinstance(value, type(tc)))
    assert declared(stub) == public(defined)
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and public([node.name]):
            assert declared(node) == public(dir(getattr(module, node.name)))
