import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import tercet as tc

NAMES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
NAMES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def assert_same(got, want):
    assert_array_equal(got.numpy(), want, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_dtypes_stand_for_numpys(put, name):
    host = np.arange(6).reshape(2, 3).astype(name)
    x = put(host)
    assert_same(x, host)
    assert x.tolist() == host.tolist()
    assert x.dtype is getattr(tc, name) is pickle.loads(pickle.dumps(x.dtype))
    assert x.dtype == host.dtype == x.dtype == host.dtype.type
    assert hash(x.dtype) == hash(host.dtype)
    for spelling in (name, host.dtype, host.dtype.type, x.dtype):
        assert tc.zeros(1, dtype=spelling).dtype is x.dtype


def test_promotion_is_numpys():
    for a in NAMES:
        for b in [*NAMES, True, 1, 1.0, 1j]:
            assert tc.result_type(a, b) == np.result_type(a, b), (a, b)


def test_bfloat16_must_be_widened_for_numpy(put):
    x = put([1.5, 2.0], tc.bfloat16)
    assert x.tolist() == [1.5, 2.0]
    assert tc.finfo(x).eps == 2**-7
    with pytest.raises(tc.Unsupported, match="astype"):
        x.numpy()


def awkward_arrays():
    base = np.arange(24.0).reshape(4, 6)
    unaligned = np.frombuffer(b"x" + base.tobytes(), offset=1).reshape(4, 6)
    records = np.zeros(5, dtype=[("z", "c16"), ("pad", "f8")])
    records["z"] = np.arange(5) + 1j
    return {
        "fortran": np.asfortranarray(base),
        "reversed": base[::-1, ::-2],
        "broadcast": np.broadcast_to(base[0], (3, 6)),
        "big-endian": base.astype(">f8"),
        "unaligned": unaligned,
        "field": records["z"],
        "empty": base[:0],
        "no dimensions": np.array(3.0),
    }


@pytest.mark.parametrize("kind", awkward_arrays())
def test_any_numpy_layout_is_read(put, kind):
    host = awkward_arrays()[kind]
    x = put(host)
    assert_array_equal(x.numpy(), host)
    assert x.shape == host.shape
    assert not x.read_only


def test_host_input_is_copied_in_its_order(put):
    host = np.asfortranarray(np.ones((3, 4)))
    x = put(host)
    host[...] = 0
    x.numpy()[...] = 0
    assert x.strides == host.strides
    assert x.numpy().flags.f_contiguous
    assert_same(x, np.ones((3, 4)))


def test_copy_false_shares_or_raises():
    host = np.zeros(4)
    tc.asarray(host[::2], copy=False)[1] = 5
    assert host.tolist() == [0, 0, 5, 0]
    for obj, dtype in [(host, "float32"), (host.astype(">f8"), None), ([1.0], None)]:
        with pytest.raises(tc.ArgumentError, match="copy=False"):
            tc.asarray(obj, dtype=dtype, copy=False)


def test_an_array_is_copied_only_on_request(put):
    x = put([1.0, 2.0])
    assert tc.asarray(x) is x
    assert x.astype("float64", copy=False) is x
    for other in (tc.asarray(x, copy=True), x.astype("float64"), x.copy(), copy.deepcopy(x), +x):
        other[0] = 9
    assert x.tolist() == [1, 2]


def test_large_integers_in_lists_stay_exact(put):
    assert put([2**64 - 1, 1], tc.uint64).tolist() == [2**64 - 1, 1]
    assert put([2**80, 1], tc.float32).tolist() == [2**80, 1]


def test_creation_matches_numpy(device):
    assert_same(tc.zeros((2, 0), device=device), np.zeros((2, 0)))
    assert_same(tc.ones(np.int64(3), dtype=int, device=device), np.ones(3, dtype=int))
    assert_same(tc.full([2, 2], 1j, device=device), np.full((2, 2), 1j))
    assert_same(tc.full(2, np.int8(3), device=device), np.full(2, np.int8(3)))
    assert_same(tc.eye(3, 4, k=1, device=device), np.eye(3, 4, k=1))


@given(data=st.data(), shape=hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
def test_indexing_and_assignment_match_numpy(put, data, shape):
    host = np.arange(float(np.prod(shape))).reshape(shape)
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    x = put(host)
    assert_same(x[key], np.asarray(host[key]))
    x[key] = -x[key] - 1
    host[key] = -host[key] - 1
    assert_same(x, host)


def test_overlapping_assignment_matches_numpy(put):
    x = put(np.arange(6))
    x[1:] += x[:-1]
    x[:2] = [7, 8]
    assert x.tolist() == [7, 8, 3, 5, 7, 9]


def test_iteration_gives_rows(put):
    assert [row.tolist() for row in put([[1, 2], [3, 4]])] == [[1, 2], [3, 4]]
    with pytest.raises(TypeError):
        iter(put(1.0))


@pytest.mark.parametrize("key", [3, -4, 10**30, (0, 0), (..., ...), 1.5, "a"])
def test_a_bad_index_is_an_index_error(put, key):
    with pytest.raises(IndexError) as caught:
        put([1, 2, 3])[key]
    assert isinstance(caught.value, tc.ArgumentError)


@pytest.mark.parametrize("key", [True, [0, 1], np.array([0]), np.True_])
def test_masks_and_index_arrays_are_not_taken_for_integers(put, key):
    np.testing.assert_array_equal(
        put([1, 2, 3])[key].numpy(), np.array([1, 2, 3])[key], strict=True
    )


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "eq", "ne", "lt", "ge"])
def test_operators_take_any_operand_on_either_side(put, device, name):
    apply = getattr(operator, name)
    host = np.array([[1, 2, 4], [8, 2, 1]], dtype=np.float32)
    for other in (2, 0.5, np.float64(2), [4, 2, 1], host[0], host[:, :1].astype(np.int8)):
        assert_same(apply(put(host), other), apply(host, other))
        reflected = apply(other, put(host))
        assert reflected.device == device
        assert_same(reflected, apply(other, host))


def test_in_place_operators_write_through_views(put):
    x = put(np.ones((2, 2)))
    row = same = x[0]
    row += 3
    row *= np.array([1.0, 2.0])
    row -= x[1]
    row /= 2
    row @= tc.eye(2, device=x.device) * 2
    assert row is same
    assert x.tolist() == [[3, 7], [1, 1]]


def test_operators_defer_to_unknown_operands(put):
    class Other:
        def __radd__(self, _):
            return "theirs"

    assert put([1]) + Other() == "theirs"
    assert operator.eq(put([1]), None) is False
    with pytest.raises(TypeError):
        put([1]) * "a"


def test_functions_match_numpy(put, random, assert_close):
    host = np.abs(random((3, 4)))
    for name in ("negative", "abs", "conj", "sqrt", "real", "imag", "tril", "matrix_transpose"):
        assert_close(getattr(tc, name)(put(host)), getattr(np, name)(host))
    assert_same(tc.maximum(put(host), 1), np.maximum(host, 1))
    assert_same(tc.triu(put(host), k=1), np.triu(host, k=1))
    assert_same(tc.permute_dims(put(host), (1, 0)).reshape(2, -1), host.T.reshape(2, -1))
    assert tc.broadcast_to(put(host), (2, 3, 4)).read_only
    assert tc.broadcast_shapes((3, 1), (4,), ()) == (3, 4)


@pytest.mark.parametrize("name", ["sum", "max", "min", "all", "any"])
def test_reductions_match_numpy(put, name):
    host = np.arange(24, dtype=np.int32).reshape(2, 3, 4) % 5
    for axis in (None, 0, -1, (0, 2), ()):
        want = getattr(np, name)(host, axis=axis, keepdims=True)
        assert_same(getattr(tc, name)(put(host), axis=axis, keepdims=True), want)
        assert_same(getattr(put(host), name)(axis), np.asarray(getattr(host, name)(axis)))


def test_numpys_reductions_stay_on_the_device(put, device):
    x, out = put([[1, 2], [3, 4]]), put([0, 0])
    assert np.sum(x).device == device
    assert np.max(x, axis=0, out=out) is out
    assert out.tolist() == [3, 4]
    assert (3 in x, 5 in x) == (True, False)


def test_one_element_becomes_a_python_number(put):
    assert (float(put(1.5)), int(put(2.7)), complex(put(1j)), bool(put(0))) == (1.5, 2, 1j, False)
    assert "abc"[put(1)] == "b"
    assert f"{put(0.125):.2e}" == "1.25e-01"
    with pytest.raises(TypeError):
        float(put(1j))
    with pytest.raises(tc.ArgumentError, match="ambiguous"):
        bool(put([1, 2]))


def test_repr_shows_values_dtype_and_device(put, device):
    assert repr(put([1, 2], "int8")) == f"Array([1, 2], dtype=int8, device='{device}')"
    assert repr(put(np.arange(5000))).startswith("Array([   0,    1,    2, ..., 4997, 4998, 4999]")


def test_matmul_matches_numpy(put, random, dtype, assert_close):
    a, b = random((2, 1, 5, 7), dtype), random((3, 7, 4), dtype)
    assert_close(put(a) @ put(b), a @ b)
    assert_close(a @ put(b), a @ b)
    assert_close(put(a) @ b[0, :, 0], a @ b[0, :, 0])


def test_matmul_accumulates_into_out(put, random, dtype, assert_close):
    a, b, c = random((5, 7), dtype), random((7, 4), dtype), random((4, 5), dtype)
    out = put(c).T
    assert tc.matmul(a, b, out=out, alpha=2, beta=np.float32(0.5)) is out
    assert_close(out, 2 * a @ b + 0.5 * c.T)
