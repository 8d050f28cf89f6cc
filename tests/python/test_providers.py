"""The dense vendor provider on the CPU, which from Python is the library that NumPy has loaded."""

import numpy as np
import pytest

import tercet as tc


@pytest.mark.parametrize("shape", [(70, 70), (9, 5, 5)])
def test_lapack_agrees_with_numpy(random, dtype, assert_close, shape):
    host = random(shape, dtype) + 20 * np.eye(shape[-1], dtype=dtype)
    gram = host @ host.conj().mT
    a, h = tc.asarray(host, device="cpu"), tc.asarray(gram, device="cpu")
    with tc.options(provider="vendor"):
        assert_close(a @ a.mT, host @ host.mT)
        assert_close(tc.linear(a, a, h, activation="none"), host @ host + gram)
        assert_close(tc.linalg.solve(a, h), np.linalg.solve(host, gram))
        assert_close(tc.linalg.cholesky(h), np.linalg.cholesky(gram))
        q, r = tc.linalg.qr(a)
        assert_close(q @ r, host)
        w, v = tc.linalg.eigh(h)
        assert_close(h @ v, (v * w[..., None, :]).numpy())
        u, s, vh = tc.linalg.svd(a)
        assert_close(u * s[..., None, :] @ vh, host)


def test_the_librarys_count_of_threads_is_restored(run):
    program = """
loaded = {line.split()[-1] for line in open("/proc/self/maps") if "libscipy_openblas64" in line}
count = ctypes.CDLL(loaded.pop()).scipy_openblas_get_num_threads64_ if loaded else lambda: 1
before = count()
with tc.options(provider="vendor", threads=1):
    tc.linalg.cholesky(tc.eye(3))
print(count() == before)
"""
    assert run(program) == "True\n"


def test_missing_nvidia_libraries_say_what_to_install(run, emulated):
    program = """
a = tc.asarray(np.eye(2), device="cuda")
with tc.options(provider="vendor"):
    print((a @ a).numpy().sum(), tc.supports("qr", "float64", "cuda"))
    with pytest.raises(tc.Unsupported, match=r"qr: cuSOLVER was not found.*tercet\\[vendor\\]"):
        tc.linalg.qr(a)
"""
    output = run(program, **emulated | {"TERCET_CUSOLVER": "libabsent.so"})
    assert output.split() == ["2.0", "False"]


def test_float8_products_are_those_of_the_rounded_values(put, random, assert_close):
    a, b = random((9, 20), "float32"), random((20, 5), "float32")
    left, right = tc.to_float8(put(a)), tc.to_float8(put(b), "e5m2")
    x, y = tc.from_float8(left).numpy(), tc.from_float8(right, "e5m2").numpy()
    np.testing.assert_allclose(x, a, rtol=2**-4, atol=2**-10)
    np.testing.assert_array_equal((right.numpy().astype(np.uint16) << 8).view(np.float16), y)
    assert_close(tc.matmul_float8(left, right, b_format="e5m2", scale=3), 3 * x @ y)
    with pytest.raises(tc.ArgumentError, match="format must be 'e4m3' or 'e5m2'"):
        tc.to_float8(a, "e3m4")
