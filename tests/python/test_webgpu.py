"""WebGPU on other people's hardware: slow, small, without float64, or with private caches."""

import re

import pytest

SETUP = """
gpu = tc.Device("webgpu")
mock = ctypes.CDLL(os.environ["TERCET_WGPU"])
rng = np.random.default_rng(3)
def put(values):
    return tc.asarray(values, dtype="float32", device=gpu)
"""

COUNTING = '''
text = """
struct Place { @builtin(global_invocation_id) id: vec3u }
@group(0) @binding(3) var<uniform> passes: u32;
@group(0) @binding(5) var<storage, read_write> counts: array<f32>;
@compute @workgroup_size(4)
fn count(place: Place, /* unused: ) */ @builtin(local_invocation_index) _lane: u32,) {
  for (var i = 0u; ; i++) {
    if i == passes { return; }
    counts[place.id.x] += 1;
  }
}"""
counting = tc.runtime.Kernel(gpu, text, "count")
def count_to(passes):
    counts = put(np.zeros(4))
    counting.launch(passes, counts, groups=1)
    return counts.numpy().tolist() == [passes] * 4
'''


def test_a_users_long_loop_makes_all_its_passes_or_fails(run, faults):
    program = """
assert count_to(60_000)
try:
    assert count_to(100_000)
except tc.DeviceLost as error:
    assert "long loop" in str(error)
assert count_to(7)
"""
    run(SETUP + COUNTING + program, **faults)


def test_a_users_kernel_with_a_loop_ends_its_submission(run, faults):
    program = """
counts = put(np.zeros(4))
tc.synchronize(gpu)
mock.take_submissions()
for _ in range(10):
    counting.launch(5, counts, groups=1)
print(mock.take_submissions())
"""
    assert run(SETUP + COUNTING + program, **faults) == "10\n"


def test_small_kernels_share_a_submission(run, faults):
    program = """
x = put(np.zeros(100))
tc.synchronize(gpu)
mock.take_submissions()
for _ in range(128):
    x += 1
print(mock.take_submissions())
"""
    assert run(SETUP + program, **faults) == "2\n"


def test_a_loop_that_changes_its_ways_gets_what_it_asks_for(run, faults):
    program = """
x, expected = put(np.zeros(8)), 0
# The driver encodes ahead what it expects next, and must drop that for other work or other buffers.
for step in [*[1] * 9, *[2, 1] * 9, *[3] * 9, 0, *[3] * 9, 4, 3]:
    if step == 0:
        x = x.copy()
        tc.empty_cache(gpu)
    x += step
    expected += step
    tc.synchronize(gpu)
    assert x.numpy().tolist() == [expected] * 8
"""
    run(SETUP + program, **faults)


def test_commands_that_were_encoded_in_vain_hold_no_memory(run, faults):
    program = """
for mebibytes in range(20, 60, 3):
    x = put(np.ones(mebibytes << 18, np.float32))
    for _ in range(8):
        x[:4] += 1
        tc.synchronize(gpu)
    assert x[0] == 9
    del x
"""
    run(SETUP + program, **faults, WGPU_FAULTS_MEMORY=256 << 20)


def test_more_distinct_arguments_than_the_driver_keeps(run, faults):
    program = """
x = put(np.zeros(4))
for step in [*range(5000), *range(10)]:
    x += step
print(int(x[0]))
"""
    assert int(run(SETUP + program, **faults)) == sum(range(5000)) + sum(range(10))


@pytest.mark.parametrize("replayed", [False, True])
def test_a_slow_gpu_gets_a_long_product_in_short_submissions(run, faults, replayed):
    program = f"""
a, b = rng.integers(-9, 9, (16, 512, 512)), rng.integers(-9, 9, (512, 32))
x, y = put(a), put(b)
product = x @ y
if {replayed}:
    graph = tc.runtime.Graph(gpu, lambda: tc.matmul(x, y, out=product))
    product[...] = put(np.zeros((16, 512, 32)))
tc.synchronize(gpu)
mock.take_most_groups()
graph.replay() if {replayed} else tc.matmul(x, y, out=product)
assert np.array_equal(product.numpy(), a @ b)
print(mock.take_most_groups())
"""
    # The product has 64 groups or more.
    assert int(run(SETUP + program, **faults, WGPU_FAULTS_GROUP_MICROSECONDS=2000)) < 64


def test_long_serial_kernels_do_not_pile_up_in_a_submission(run, faults):
    program = """
n = 50_000
bands = [put(np.full(size, value)) for size, value in [(n - 1, 1), (n, 4), (n - 1, 1)]]
b = put(np.full(n, 6))
tc.synchronize(gpu)
mock.take_submissions()
x = tc.linalg.solve_tridiagonal(*bands, b)
assert mock.take_submissions() >= 4
assert abs(x.numpy()[n // 2] - 1) < 1e-5
"""
    run(SETUP + program, **faults)


def test_a_small_card_runs_out_of_memory_without_losing_the_device(run, faults):
    program = """
def ones(mebibytes):
    return put(np.ones(mebibytes << 18, np.float32))
kept = ones(1)
# Each size leaves a block of its own in the cache.
for mebibytes in range(20, 60, 3):
    assert ones(mebibytes)[-1] == 1
held = []
with pytest.raises(tc.OutOfMemory):
    while True:
        held.append(ones(10))
del held[-1]
held[0] += ones(10)
print(len(held) >= 10, float(held[0][0]), float(kept[0]), gpu.generation)
"""
    output = run(SETUP + program, **faults, WGPU_FAULTS_MEMORY=256 << 20)
    assert output.split() == ["True", "2.0", "1.0", "0"]


def test_what_crosses_a_storage_barrier_is_atomic(run, faults, tmp_path):
    program = """
a = rng.standard_normal((200, 16))
for dtype in "float32", "complex128":
    if tc.supports("spsolve_triangular", dtype, gpu):
        lower = (np.tril(a[:16]) + 9 * np.eye(16)) * (1 + 1j if "complex" in dtype else 1)
        s = tc.sparse.asarray(lower.astype(dtype), device=gpu)
        b = tc.asarray(lower @ a[0], dtype=dtype, device=gpu)
        x = tc.sparse.linalg.spsolve_triangular(s, b)
        np.testing.assert_allclose(x.numpy(), a[0], atol=100 * np.finfo(dtype).eps)
tc.linalg.lu_factor(put(a))
"""
    log = tmp_path / "shaders"
    run(SETUP + program, **faults, WGPU_FAULTS_SHADERS=log, TERCET_WEBGPU_DISABLE="coherence")
    shaders = [text for text in log.read_text().split("\f") if "storageBarrier" in text]
    assert len(shaders) >= 3
    for text in shaders:
        written = re.findall(r"read_write> buffer\d: (.*);", text)
        assert written
        assert all("atomic" in stored for stored in written)


def test_integers_compare_exactly_with_floats_on_an_adapter_without_float64(run, faults):
    program = """
import operator
numbers = [-np.inf, -(2.0**63), -(2.0**31), -0.5, 0.0, 2.5, 2.0**24, 2.0**31, 2.0**63, np.nan]
for dtype, compare in [
    ("int32", operator.lt), ("int32", operator.ne), ("int64", operator.ge), ("int64", operator.eq)
]:
    top = np.iinfo(dtype).max
    whole = [-top - 1, -top, -1, 0, 2, 3, 2**24, 2**24 + 1, top]
    x = tc.asarray(whole, dtype=dtype, device=gpu)
    forward = [[compare(i, y) for i in whole] for y in numbers]
    backward = [[compare(y, i) for i in whole] for y in numbers]
    assert compare(x, put(numbers)[:, None]).tolist() == forward
    assert compare(put(numbers)[:, None], x).tolist() == backward
    assert [compare(x, y).tolist() for y in numbers] == forward
    assert (x >= 2.0**24 + 1).tolist() == [i > 2**24 for i in whole]
print((tc.asarray([False, True], device=gpu) > 0.5).tolist())
"""
    assert run(SETUP + program, **faults, TERCET_WEBGPU_DISABLE="float64") == "[False, True]\n"
