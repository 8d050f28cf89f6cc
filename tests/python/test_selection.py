import numpy as np
import pytest

import tercet as tc

REALS = ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"]
CUBE = np.arange(120, dtype="float32").reshape(2, 3, 4, 5)
MASK = CUBE % 3 == 0
KEYS = [
    [1, 0, -1],
    [],
    MASK,
    MASK[:, :, 0, 0],
    (..., MASK[0, 0]),
    (slice(None), [[0], [2]], [1, -1, 3]),
    ([0, 1], slice(None, None, -1), [3, 3]),
    (0, slice(None), [1, 2]),
    (slice(None), 1, [1, 2], None),
    (slice(None), [0, 1], ..., [1, 2], 0),
    (None, [1], None, [True, False, True]),
    (slice(None), False),
    (True, 1),
    (..., np.array([4, 4, 0], "uint8")),
]


def same(got, want):
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


def values(shape, dtype):
    x = np.random.default_rng(3).integers(-9, 9, shape).astype(dtype)
    return x + 1j * x[::-1] if x.dtype.kind == "c" else x


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_masks_and_index_arrays_match_numpy(put, key):
    for order in "CF":
        want = CUBE.copy(order)
        x = put(want)
        same(x[key], want[key])
        new = values(want[key].shape, "float32")
        for source in (7, new):
            x[key] = want[key] = source
            same(x, want)
        tc.scatter_add(x, key, new)
        np.add.at(want, key, new)
        same(x, want)


def test_assignment_reads_its_operands_first(put):
    x = put([2, 0, 1, 3])
    x[x] = x[::-1]
    same(x, np.array([1, 0, 3, 2]))


@pytest.mark.parametrize(
    "key",
    [
        [3],
        [-4],
        [2**40],
        np.array([2**64 - 1], "uint64"),
        [0.5],
        ["a"],
        [True],
        ([0, 1], [0, 1, 1]),
        ([0], [0], [0]),
    ],
)
def test_a_bad_index_array_is_an_index_error(put, key):
    x = put(np.ones((3, 2), "float32"))
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 0
    same(x, np.ones((3, 2), "float32"))


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_ordering_matches_numpy(put, dtype, axis):
    a = values((3, 40, 5), dtype)
    x = put(a)
    order = np.argsort(a, axis, stable=True)
    same(tc.argsort(x, axis), order)
    same(tc.sort(x, axis), np.sort(a, axis))
    same(tc.take_along_axis(x, order, axis), np.sort(a, axis))
    same(tc.topk(x, 2, axis).values, np.take(np.sort(a, axis), [-1, -2], axis))
    same(tc.argmax(x, axis), np.argmax(a, axis))
    same(tc.argmin(x, keepdims=True), np.argmin(a, keepdims=True))
    same(tc.count_nonzero(x, axis), np.count_nonzero(a, axis))
    line, sorter = a[0, :, 0], np.argsort(a[0, :, 0])
    same(tc.searchsorted(put(line), x, "right", sorter), np.searchsorted(line, a, "right", sorter))


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_long_sorts_do_not_depend_on_the_threads(put, random, threads):
    a = random(150_000, "float32").round(2)
    with tc.options(threads=threads):
        same(tc.argsort(put(a)), np.argsort(a, stable=True))
        assert tc.sort(put(a)).numpy().tobytes() == np.sort(a, stable=True).tobytes()


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(0, 2), (7, 9)])
def test_sets_match_numpy(put, dtype, shape):
    a = values(shape, dtype)
    want = np.unique(a, return_index=True, return_inverse=True, return_counts=True)
    x = put(a)
    got = [*tc.unique_all(x), *tc.unique_counts(x), *tc.unique_inverse(x), tc.unique_values(x)]
    for part, which in zip(got, [0, 1, 2, 3, 0, 3, 0, 2, 0], strict=True):
        same(part, want[which])
    same(tc.isin(x, x[:1], invert=True), np.isin(a, a[:1], invert=True))
    for part, indices in zip(tc.nonzero(x), np.nonzero(a), strict=True):
        same(part, indices)


def test_isin_compares_integers_exactly(put):
    x = put([2**62, 2**62 + 1, 2**64 - 1], "uint64")
    same(tc.isin(x, put([2**62, -1])), np.array([True, False, False]))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "float32", "complex64"])
def test_sequences_match_numpy(put, dtype):
    a = values((3, 4), dtype)
    x = put(a)
    for axis in (0, -1):
        for name in ("cumulative_sum", "cumulative_prod"):
            options = {"axis": axis, "include_initial": axis == 0}
            same(getattr(tc, name)(x, **options), getattr(np, name)(a, **options))
        same(tc.diff(x, 2, axis, x, x[0, 0]), np.diff(a, 2, axis, a, a[0, 0]))
        same(tc.take(x, [[2], [-1]], axis), np.take(a, [[2], [-1]], axis))
    for repeats, axis in [(2, None), (0, 1), ([3], 0), ([2, 0, 1], 0)]:
        same(tc.repeat(x, repeats, axis), np.repeat(a, repeats, axis))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad_matches_numpy(put, mode):
    a = values((3, 1, 4), "float32")
    for widths in (2, (0, 1), [(7, 8), (1, 2), (0, 9)]):
        same(tc.pad(put(a), widths, mode), np.pad(a, widths, mode))


@pytest.mark.parametrize(
    ("name", "join", "empty"),
    [("sum", np.add, 0), ("max", np.maximum, -(2**63)), ("min", np.minimum, 2**63 - 1)],
)
def test_segments_match_numpy(put, name, join, empty):
    a, ids = values((400, 2, 3), "int64"), np.abs(values(400, "int32")) // 4 * 2
    want = np.full((6, 2, 3), empty)
    join.at(want, ids, a)
    same(getattr(tc, f"segment_{name}")(put(a), ids, 6), want)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tc.sort(x, 2),
        lambda x: tc.sort(x * 1j),
        lambda x: tc.topk(x, 4),
        lambda x: tc.cumulative_sum(x),
        lambda x: tc.searchsorted(x, 1),
        lambda x: tc.repeat(x, [1, -1], 0),
        lambda x: tc.repeat(x, [1, 1], 1),
        lambda x: tc.pad(x, -1),
        lambda x: tc.pad(x, (1, 2, 3)),
        lambda x: tc.diff(x, prepend=x[0]),
        lambda x: tc.segment_sum(x, [0, 5], 2),
        lambda x: tc.scatter_add(x, [0], [1.0, 2.0]),
    ],
)
def test_bad_arguments_are_refused(put, call):
    with pytest.raises(tc.ArgumentError):
        call(put(np.ones((2, 3), "float32")))


def test_sizes_that_overflow_are_refused(put):
    for call in (tc.repeat, tc.pad):
        with pytest.raises(tc.OutOfMemory):
            call(put([1, 2, 3]), 2**62)
