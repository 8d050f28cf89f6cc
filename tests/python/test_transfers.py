"""Pinned and managed arrays, copies between devices, and the times of events."""

import os
import time

import numpy as np
import pytest

import tercet as tc
from tercet import autodiff as ad

# Before a program on the emulator, whose streams run nothing until they are waited for.
COUNTING = """
def count(what):
    return ctypes.CDLL(os.environ["TERCET_CUDA_DRIVER"]).emulator_count(what.encode())
def pinned(values):
    p = tc.empty_pinned(np.shape(values), "float32")
    p[...] = np.float32(values)
    return p
"""


@pytest.fixture
def emulate(run, emulated):
    return lambda program, **more: run(COUNTING + program, **emulated, **more).split()


def pinned(values):
    p = tc.empty_pinned(values.shape, dtype=values.dtype)
    p[...] = values
    return p


def test_a_pinned_array_is_an_array_on_the_cpu(random):
    values = random((3, 4), "float32")
    p = pinned(values)
    assert (p.device, p.dtype, p.shape, p.is_pinned) == ("cpu", tc.float32, (3, 4), True)
    assert p[1:].is_pinned and not (p + 1).is_pinned and not tc.ones(2, device="cpu").is_pinned
    np.testing.assert_array_equal((p + p).numpy(), 2 * values)
    np.asarray(p)[0] = 7
    assert float(p[0, 0]) == 7
    assert tc.empty_pinned((0, 3)).numpy().shape == (0, 3)
    assert tc.empty_pinned(()).dtype == tc.float64
    with pytest.raises(tc.ArgumentError):
        tc.empty_pinned((-1,))


def test_pinned_memory_is_pooled_counted_and_limited(run):
    program = """
first = tc.empty_pinned(600_000, "uint8")
address = np.asarray(first).ctypes.data
for size in 600_000, 2**45:
    with pytest.raises(tc.OutOfMemory, match="TERCET_PINNED_LIMIT"):
        tc.empty_pinned(size, "uint8")
assert tc.pinned_memory_stats().in_use >= 600_000
del first
assert np.asarray(tc.empty_pinned(600_000, "uint8")).ctypes.data == address
with tc.options(memory_limit=1000), pytest.raises(tc.OutOfMemory, match="memory_limit"):
    tc.empty_pinned(5000)
tc.empty_pinned(900_000, "uint8")
tc.empty_cache("cpu")
print(*tc.pinned_memory_stats()[:2])
"""
    assert run(program, TERCET_PINNED_LIMIT=1 << 20).split() == ["0", "0"]


@pytest.mark.parametrize("non_blocking", [False, True])
@pytest.mark.parametrize("host", [pinned, tc.asarray])
def test_a_transfer_takes_the_values_at_its_call(device, random, host, non_blocking):
    values = random((50, 8), "float32")
    source, result = host(values), host(0 * values)
    with tc.Stream(device):
        x = tc.empty(values.shape, dtype="float32", device=device)
        x.assign(source, non_blocking=non_blocking)
        source.fill(0)
    with tc.Stream(device):
        result.assign(x, non_blocking=non_blocking)
        moved = x.to_device("cpu", non_blocking=non_blocking)
    x.fill(-1)
    np.testing.assert_array_equal(result.numpy(), values)
    np.testing.assert_array_equal(np.asarray(moved + 0), values if moved is not x else -1)


@pytest.mark.parametrize("host", [pinned, tc.asarray])
@pytest.mark.parametrize("non_blocking", [False, True])
def test_assignment_across_devices_takes_views_casts_and_broadcasts(
    put, random, host, non_blocking
):
    values = random((6, 6), "float32")
    cases = [
        lambda to, of: (to[2], of[3]),
        lambda to, of: (to.T, of),
        lambda to, of: (to.T, of.T),
        lambda to, of: (to[::2], of[1::2]),
        lambda to, of: (to, of[0]),
        lambda to, of: (to[1:2], of[4]),
        lambda to, of: (to[:0], of[:0]),
    ]
    for case in cases:
        for dtype in "float32", "int32":
            want = np.zeros((6, 6), dtype)
            ends = (put(want), host(values)), (host(want), put(values))
            np.copyto(*case(want, values), casting="unsafe")
            for target, source in ends:
                to, of = case(target, source)
                to.assign(of, non_blocking=non_blocking)
                np.testing.assert_array_equal(target.numpy(), want)
    with pytest.raises(tc.ArgumentError, match="cannot broadcast"):
        put(values)[...] = host(values[:2])


def test_derivatives_pass_through_transfers(put, device):
    def loss(x):
        staged = tc.empty_pinned(3, "float32")
        staged[...] = x * x
        return tc.sum(staged.to_device(device, non_blocking=True))

    np.testing.assert_array_equal(ad.grad(loss)(put(np.float32([1, 2, 3]))).numpy(), [2, 4, 6])


def test_a_fused_function_reads_a_pinned_array_before_it_is_overwritten(put):
    p, x = pinned(np.ones(4, np.float32)), put(np.float32([5, 5, 5, 5]))

    @tc.fuse
    def both():
        before = p + 1
        p[...] = x
        return before, p + 1

    assert [y.tolist() for y in both()] == [[2] * 4, [6] * 4]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_transfer_keeps_every_byte(device, threads):
    values = np.random.default_rng(0).integers(0, 256, (9 << 20) + 13, np.uint8)
    with tc.options(threads=threads):
        x = tc.asarray(values[5:], device=device)
        assert np.array_equal(x.numpy(), values[5:])


def test_pinned_copies_wait_only_at_the_next_use(emulate):
    program = """
source, result = pinned([[1, 2], [3, 4]]), pinned([[0, 0], [0, 0]])
with tc.Stream("cuda"):
    x = source.to_device("cuda")
with tc.Stream("cuda"):
    result[0] = x[1]
print(count("host copies"), *result[0].tolist(), count("host copies"))
ordinary = np.float32([5, 6])
y = tc.asarray(ordinary, copy=False).to_device("cuda", non_blocking=True)
ordinary[:] = 0
back = y.to_device("cpu", non_blocking=True)
print(back.is_pinned, count("host copies") < 4, *back.tolist())
"""
    assert emulate(program) == ["0", "3.0", "4.0", "2", "True", "True", "5.0", "6.0"]


def test_copies_of_one_pinned_array_keep_their_order_across_streams(emulate):
    program = """
p, x = pinned([1, 2]), tc.asarray(np.float32([3, 4]), device="cuda")
streams = [tc.Stream("cuda") for _ in range(3)]
with streams[0]:
    before = p.to_device("cuda")
with streams[1]:
    p[...] = x
with streams[2]:
    print(*p.to_device("cuda").tolist(), *before.tolist())
"""
    assert emulate(program) == ["3.0", "4.0", "1.0", "2.0"]


@pytest.mark.parametrize("upload", ["source.to_device('cuda')", "kept(slots[step % 2], source)"])
def test_an_upload_does_not_wait_for_the_batch_before_it(emulate, upload):
    program = f"""
up, work, down = (tc.Stream("cuda") for _ in range(3))
slots = [tc.empty(2, dtype="float32", device="cuda") for _ in range(2)]
kept = lambda slot, source: slot.assign(source) or slot
results = []
for step in range(8):
    source = pinned([step, 1])
    with up:
        x = {upload}
    with work:
        y = x + x + x
    with down:
        results.append(y.to_device("cpu", non_blocking=True))
kernels = ctypes.CDLL(os.environ["TERCET_CUDA_DRIVER"]).emulator_kernels_run
up.synchronize()
print(kernels() <= 2 * 6, *(int(result[0]) for result in results))
"""
    assert emulate(program) == ["True", *map(str, range(0, 24, 3))]


def test_a_copy_waits_while_numpy_has_a_view_unless_told_not_to(emulate):
    program = """
p = pinned([1])
view = np.asarray(p)
x = p.to_device("cuda")
view[0] = 2
p[...] = x
print(view[0])
view[0] = 3
p.assign(x, non_blocking=True)
print(view[0])
tc.synchronize("cuda")
print(view[0])
del view
done = count("host copies")
p.to_device("cuda")
print(count("host copies") - done)
"""
    assert emulate(program) == ["1.0", "3.0", "1.0", "0"]


def test_a_freed_pinned_array_is_not_reused_before_its_copy_ends(emulate):
    program = """
moved = [pinned(np.full(1024, i)).to_device("cuda") for i in range(6)]
print(*(int(x.numpy().max()) for x in moved))
ranges = count("pinned ranges")
tc.synchronize("cuda")
tc.empty_cache("cpu")
print(count("pinned ranges") < ranges, tc.pinned_memory_stats().in_use)
"""
    assert emulate(program, TERCET_PINNED_LIMIT=8192) == [*"012345", "True", "0"]


def test_a_download_that_was_lost_is_never_read(emulate):
    program = """
source, result = pinned([1]), pinned([0])
x = source.to_device("cuda")
ctypes.CDLL(os.environ["TERCET_CUDA_DRIVER"]).emulator_queue_fault(700)
result[...] = x
for _ in range(2):
    with pytest.raises(tc.DeviceLost):
        result.numpy()
del result
print(*source.tolist(), *pinned([2]).tolist())
"""
    assert emulate(program) == ["1.0", "2.0"]


@pytest.mark.parametrize(
    ("links", "counts"), [({}, ["3", "0"]), ({"EMULATOR_UNLINKED": 1}, ["0", "3"])]
)
def test_copies_between_gpus_skip_the_host(emulate, links, counts):
    program = """
p = pinned([1, 2, 3])
with tc.Stream("cuda:0"):
    x = p.to_device("cuda:0")
y = x.to_device("cuda:1", non_blocking=True)
x[...] = pinned([0, 0, 0])
assert x.tolist() == [0, 0, 0] and y.tolist() == [1, 2, 3] and y.device == "cuda:1"
copies = count("host copies")
x[:2] = y[1:]
z = x.to_device("cuda:1")
assert count("host copies") == copies and z.tolist() == [2, 3, 0]
print(count("direct copies"), count("relayed copies"))
"""
    assert emulate(program, EMULATOR_GPUS="0 0", **links) == counts


def test_pinned_and_managed_arrays_serve_an_isolated_device(emulate):
    program = """
with tc.runtime.Supervisor("cuda") as gpu:
    m = tc.empty_managed(3, "float32", device=gpu.device)
    m.assign(pinned([1, 2, 3]), non_blocking=True)
    tc.prefetch(m, "cpu")
    with pytest.raises(tc.Unsupported, match="worker"):
        tc.host_view(m)
    values = np.random.default_rng(0).integers(0, 256, (13 << 20) + 1, np.uint8)
    assert np.array_equal(tc.asarray(values, device=gpu.device).numpy(), values)
    print(m.is_managed, *np.asarray(m), *m.to_device("cuda").tolist())
"""
    assert emulate(program) == ["True", *["1.0", "2.0", "3.0"] * 2]


def test_a_managed_array_is_seen_by_its_device_and_by_the_host(device):
    if device.kind == "webgpu":
        with pytest.raises(tc.Unsupported, match="no managed memory"):
            tc.empty_managed(3, dtype="float32", device=device)
        return
    m = tc.empty_managed((2, 3), dtype="float32", device=device)
    host = tc.host_view(m)
    assert (m.device, host.device, m.is_managed) == (device, "cpu", device.kind == "cuda")
    np.asarray(m)[...] = 2
    tc.prefetch(m, device)
    m += m
    tc.prefetch(m[1:, ::-1], "cpu")
    assert host.tolist() == m.tolist() == [[4] * 3] * 2
    del m
    assert float(tc.sum(host)) == 24
    tc.prefetch(tc.empty_managed(0, device=device))
    with pytest.raises(tc.ArgumentError, match="must be a tercet"):
        tc.prefetch(np.ones(3), device)
    if device.kind == "cuda":
        for ordinary in tc.empty(3, device=device), tc.empty_pinned(3):
            with pytest.raises(tc.ArgumentError, match="not in managed memory"):
                tc.prefetch(ordinary, device)


def test_managed_memory_never_passes_what_the_card_has_free(emulate):
    """The emulator has 2 GiB. A real card could hang if the guard failed."""
    program = """
make = lambda mib: tc.empty_managed(mib << 20, "uint8", device="cuda")
first = make(1000)
for mib in 1000, 4000, 1 << 25:
    with pytest.raises(tc.OutOfMemory, match="managed"):
        make(mib)
del first
with tc.options(memory_limit=1000), pytest.raises(tc.OutOfMemory, match="memory_limit"):
    make(1)
second = make(1000)
with pytest.raises(tc.ArgumentError, match="not to cuda:1"):
    tc.prefetch(second, "cuda:1")
tc.prefetch(second)
tc.synchronize("cuda")
print(count("prefetches"))
"""
    assert emulate(program, EMULATOR_GPUS="0 0") == ["1"]


def test_events_measure_milliseconds(device, put):
    x = put(np.ones((64, 64), np.float32))
    x @ x
    began = time.perf_counter()
    with tc.Stream(device):
        start = tc.Event()
        start.synchronize()
        time.sleep(0.02)
        x @ x
        end = tc.Event()
    assert start.device == device
    taken = start.elapsed_time(end)
    assert 19 < taken < (time.perf_counter() - began) * 1e3
    assert end.elapsed_time(start) == pytest.approx(-taken)
    assert start.elapsed_time(start) == 0
    if device.kind != "cpu":
        with pytest.raises(tc.ArgumentError, match="the events are of"):
            start.elapsed_time(tc.Event(tc.Stream("cpu")))


def test_an_event_is_timed_when_it_is_reached_not_when_it_is_asked(device, put):
    if "emulator" in os.environ.get("TERCET_CUDA_DRIVER", ""):
        pytest.skip("the emulator runs nothing until it is asked")
    x, stream = put(np.ones((64, 64), np.float32)), tc.Stream.current(device)
    (x @ x).numpy()
    x @ x
    start = stream.record()
    time.sleep(0.5)
    assert start.elapsed_time(stream.record()) > 100


def test_any_mix_of_streams_gives_the_results_of_one(emulate):
    program = """
rng = np.random.default_rng(0)
streams = [tc.Stream.current("cuda"), *(tc.Stream("cuda") for _ in range(3))]
want = [np.float32([i, 1]) for i in range(7)]
got = [pinned(v) if i < 2 else tc.asarray(v, device="cuda") for i, v in enumerate(want)]
for step in range(3000):
    to, a, b = rng.integers(0, 7), *rng.integers(2, 7, 2)
    a = rng.integers(0, 7) if to >= 2 and step % 3 == 0 else a
    with streams[rng.integers(4)]:
        if to < 2 or a < 2:
            got[to][...], want[to] = got[a], want[a]
        elif step % 2:
            got[to], want[to] = (got[a] + got[b] + 1) % 97, (want[a] + want[b] + 1) % 97
        else:
            got[to] += got[a]
            want[to] = want[to] + want[a]
        if step % 50 == 0:
            assert got[to].tolist() == want[to].tolist()
same = [x.tolist() for x in got] == [x.tolist() for x in want]
print(same, tc.memory_stats("cuda").cached < 9000)
"""
    assert emulate(program) == ["True", "True"]
