import pickle

import numpy as np
import pytest

import tercet as tc

ml_dtypes = pytest.importorskip("ml_dtypes")


@pytest.fixture(params=["float8_e4m3fn", "float8_e5m2"])
def narrow(request):
    return np.dtype(getattr(ml_dtypes, request.param))


def same(x, expected):
    assert x.dtype == expected.dtype
    found = x.numpy()
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found.astype("float32"), expected.astype("float32"), strict=True)


def every_value(narrow):
    return np.arange(256, dtype="uint8").view(narrow)


def test_casts_round_as_ml_dtypes_does(put, narrow):
    values = np.sort(every_value(narrow).astype("float32"))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    ends = [464, 465, 480, 61439, 61440, 1e30, -1e30, np.inf, np.nan]
    x = np.concatenate([values, ties, ties * 1.000001, ties * 0.999999, ends], dtype="float32")
    same(put(x).astype(narrow), x.astype(narrow))
    for wide in "float16", "float32":
        same(put(every_value(narrow)).astype(wide), every_value(narrow).astype(wide))
    same(put(np.arange(-99, 99, dtype="int32")).astype(narrow), np.arange(-99.0, 99).astype(narrow))


def test_a_double_is_rounded_once(put):
    found = put([1.0625 + 1e-12, 1.0625]).astype("float8_e4m3fn")
    assert found.tolist() == [1.125, 1]


def test_views_indexing_and_joining_keep_the_dtype(put, narrow):
    a = every_value(narrow).reshape(16, 16)
    x = put(a)
    same(x.T[::-3, 1:], a.T[::-3, 1:])
    same(x.T.copy(), a.T)
    same(x[[3, 1], [0, 5]], a[[3, 1], [0, 5]])
    same(x[[7, 2]], a[[7, 2]])
    same(x[x > 1], a[a.astype("float32") > 1])
    same(tc.concat([x, x[:2]]), np.concatenate([a, a[:2]]))
    same(tc.where(x > 1, x, 2), np.where(a.astype("float32") > 1, a, np.array(2, narrow)))
    x[0], x[[2, 4], 1] = 1.5, put([3.0, 4.0], "float32")
    a[0], a[[2, 4], 1] = 1.5, [3, 4]
    same(x, a)
    same(pickle.loads(pickle.dumps(x)), a)
    same(tc.full(3, 0.3, dtype=narrow, device=x.device), np.full(3, 0.3, narrow))


def test_arithmetic_and_products_are_float32(put, random, narrow):
    a, b = (random(shape).astype(narrow) for shape in ((2, 5, 33), (33, 4)))
    wide = a.astype("float32")
    same(put(a) * 1000, wide * 1000)
    np.testing.assert_allclose(tc.sum(put(a)).numpy(), wide.sum(), atol=1e-4, strict=True)
    for product in put(a)[0] @ put(b), tc.matmul_float8(put(a)[0], put(b)):
        expected = wide[0] @ b.astype("float32")
        np.testing.assert_allclose(product.numpy(), expected, atol=2e-2, strict=True)
    assert (put(a) @ put(b).astype("bfloat16")).dtype == tc.bfloat16
    assert tc.result_type("float8_e4m3fn", "float8_e5m2") == tc.float32


def test_a_fused_cast_rounds_too(put, narrow):
    x = np.linspace(-3, 3, 50, dtype="float32")
    found = tc.fuse(lambda v: (v * 2).astype(narrow) + 1)(put(x))
    same(found, (x * 2).astype(narrow).astype("float32") + 1)


def test_other_operations_ask_for_a_conversion(put, device, narrow):
    x = put(np.eye(3).astype(narrow))
    for name, function in ("sort", tc.sort), ("cholesky", tc.linalg.cholesky):
        assert not tc.supports(name, narrow, device)
        with pytest.raises(tc.ArgumentError, match=f"{narrow}.*astype"):
            function(x)


def test_printing_and_limits(narrow):
    x = tc.asarray([0.5, -3], narrow.name, device="cpu")
    assert repr(x) == f"Array([ 0.5, -3. ], dtype={narrow}, device='cpu')"
    assert (x.itemsize, float(x[1])) == (1, -3)
    ours, theirs = tc.finfo(x), ml_dtypes.finfo(narrow)
    for name in "bits", "eps", "max", "smallest_normal":
        assert getattr(ours, name) == float(getattr(theirs, name))


def test_dlpack_shares_with_pytorch(narrow):
    torch = pytest.importorskip("torch")
    theirs = torch.tensor([0.5, 2, -3]).to(getattr(torch, narrow.name))
    ours = tc.from_dlpack(theirs)
    ours[0] = 4
    assert ours.dtype == narrow
    assert theirs.float().tolist() == [4, 2, -3]
    back = torch.from_dlpack(ours)
    assert (back.dtype, back.data_ptr()) == (theirs.dtype, theirs.data_ptr())
