"""CUDA arrays shared between processes: on the emulator, and on a GPU if that is under test."""

import os

import pytest

import tercet as tc

HELPERS = """
import pickle, signal, subprocess, sys, time
from tercet.runtime import Supervisor, open_handle, share_handle
values = np.arange(12, dtype=np.float32).reshape(3, 4)
in_use = lambda device: tc.memory_stats(device).in_use

def child(program, handle=None):
    start = f"import pickle, pytest, tercet as tc; handle = pickle.loads({pickle.dumps(handle)})\\n"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return subprocess.Popen([sys.executable, "-uc", start + program], **pipes)
"""


@pytest.fixture
def on_cuda(run, request):
    tested = os.environ.get("TERCET_TEST_DEVICE") == "cuda"
    drivers = {} if tested else request.getfixturevalue("emulated")
    return lambda program: run(HELPERS + program, **drivers)


def test_an_isolated_job_hands_over_its_result(on_cuda):
    on_cuda("""
with Supervisor("cuda") as gpu:
    handle = gpu.submit(lambda on: share_handle(tc.asarray(values, device=on)[1:, :].T)).result()
    assert (handle.shape, handle.dtype) == ((4, 2), tc.float32)
    x, inside = open_handle(handle), open_handle(bytes(handle), gpu.device)
    assert x.device == "cuda:0" and x.__dlpack__() and x.strides == (4, 16)
    x.T[0] = np.float32([9, 9, 9, 9])
    tc.synchronize("cuda")
    assert inside.T[0].tolist() == [9] * 4
    del handle, inside
    gpu.submit(lambda on: tc.asarray(0 * values, device=on).numpy()).result()
    assert x.T.tolist() == [[9] * 4, [8, 9, 10, 11]] and in_use(gpu.device) > 0
    del x
    assert in_use(gpu.device) == 0
""")


def test_a_job_opens_an_array_of_its_parents(on_cuda):
    on_cuda("""
handle = share_handle(tc.asarray(values, device="cuda"))
with Supervisor("cuda") as gpu:
    assert np.array_equal(gpu.submit(lambda on: open_handle(handle, on).numpy()).result(), values)
""")


def test_a_handle_from_an_earlier_generation_is_stale(on_cuda):
    on_cuda("""
with Supervisor("cuda") as gpu:
    share = lambda on: share_handle(tc.asarray(values, device=on))
    handle = gpu.submit(share).result()
    x = open_handle(handle)
    other = child('''
x = tc.runtime.open_handle(handle)
print("open")
input()
for use in x.numpy, lambda: tc.runtime.open_handle(handle):
    with pytest.raises(tc.StaleBuffer):
        use()
''', handle)
    assert other.stdout.readline() == "open\\n"
    os.kill(gpu.worker_pid, signal.SIGKILL)
    while gpu.generation == 0:
        time.sleep(0.01)
    fresh = gpu.submit(share, retries=1).result()
    for use in x.numpy, lambda: open_handle(handle), lambda: open_handle(bytes(handle), gpu.device):
        with pytest.raises(tc.StaleBuffer, match="generation 0"):
            use()
    other.communicate("\\n")
    assert other.returncode == 0 and np.array_equal(open_handle(fresh).numpy(), values)
with pytest.raises(tc.StaleBuffer):
    open_handle(fresh)
""")


@pytest.mark.parametrize("ending", ["other.communicate('\\n')[0] == '66.0\\n'", "not other.kill()"])
def test_memory_is_kept_until_the_other_process_lets_go(on_cuda, ending):
    on_cuda(f"""
x = tc.asarray(values, device="cuda")
sent = bytes(share_handle(x))
other = child('x = tc.runtime.open_handle(handle); print(); input(); print(x.numpy().sum())', sent)
other.stdout.readline()
del x
tc.empty_cache("cuda")
tc.asarray(0 * values, device="cuda")
assert in_use("cuda") > 0
assert {ending}
other.wait()
assert in_use("cuda") == 0
with pytest.raises(tc.StaleBuffer, match="freed"):
    open_handle(sent)
assert child('with pytest.raises(tc.StaleBuffer): tc.runtime.open_handle(handle)', sent).wait() == 0
""")


def test_an_array_is_stale_once_its_process_has_ended(on_cuda):
    on_cuda("""
other = child('''
handle = tc.runtime.share_handle(tc.asarray([1.0, 2.0], device="cuda"))
print(bytes(handle).hex())
input()
''')
sent = bytes.fromhex(other.stdout.readline())
x = open_handle(sent)
assert x.tolist() == [1, 2]
other.communicate("\\n")
for use in x.numpy, lambda: open_handle(sent):
    with pytest.raises(tc.StaleBuffer, match="process has ended"):
        use()
""")


def test_what_cannot_be_shared_or_opened_says_why(on_cuda):
    on_cuda("""
x = tc.asarray(values, device="cuda")
handle = share_handle(tc.broadcast_to(x[0], (2, 4)))
assert open_handle(pickle.loads(pickle.dumps(handle))).read_only
assert open_handle(share_handle(tc.empty((0, 2), device="cuda"))).shape == (0, 2)
with pytest.raises(tc.Unsupported, match="share a copy"):
    share_handle(tc.empty_managed(3, device="cuda"))
with pytest.raises(tc.Unsupported, match="only CUDA"):
    open_handle(handle, "cpu")
sent = bytes(handle)
for broken in b"", sent[:-1], sent[:150] + bytes([sent[150] ^ 1]) + sent[151:], 3, None:
    with pytest.raises(tc.ArgumentError, match="(?i)handle"):
        open_handle(broken)
""")


def test_only_cuda_memory_is_shared(device):
    with pytest.raises(tc.Unsupported, match="only CUDA"):
        tc.runtime.share_handle(
            tc.empty(3, dtype="int32", device="cpu" if device.kind == "cuda" else device)
        )
