import numpy as np
import pytest
import scipy.fft

import tercet as tc


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("options", [{}, {"n": 17, "axis": 0, "norm": "ortho"}, {"n": 6}])
def test_one_axis_agrees_with_numpy(name, options, dtype, put, random, assert_close):
    x = random((6, 7), dtype)
    if name in ("rfft", "ihfft"):
        x = x.real
    assert_close(getattr(tc.fft, name)(put(x), **options), getattr(np.fft, name)(x, **options))


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize(
    "options", [{}, {"axes": (2, 0), "norm": "forward"}, {"s": (-1, 6), "axes": (0, 1)}]
)
def test_several_axes_agree_with_numpy(name, options, put, random, assert_close):
    x = random((7, 6, 7), "float64" if name == "rfftn" else "complex128")
    assert_close(getattr(tc.fft, name)(put(x), **options), getattr(np.fft, name)(x, **options))


def test_other_types_are_widened(put):
    assert tc.fft.fft(put([1, 2, 3, 4, 5, 6])).dtype == tc.complex128
    assert tc.fft.rfft(put(np.ones(6, "float16"))).dtype == tc.complex64


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_and_shifts(n, device, put, assert_close):
    for name in ("fftfreq", "rfftfreq"):
        assert_close(getattr(tc.fft, name)(n, d=0.3, device=device), getattr(np.fft, name)(n, 0.3))
    x = np.arange(3 * n).reshape(3, n)
    for name in ("fftshift", "ifftshift"):
        for axes in (None, 1, (0, 1)):
            got = getattr(tc.fft, name)(put(x), axes=axes).numpy()
            np.testing.assert_array_equal(got, getattr(np.fft, name)(x, axes), strict=True)


def test_bad_arguments(put):
    with pytest.raises(tc.ArgumentError, match="norm"):
        tc.fft.fft(put([1.0]), norm="unit")
    with tc.options(provider="vendor"), pytest.raises(tc.Unsupported, match="only CUDA"):
        tc.fft.fft(tc.ones(1, device="cpu"))


def test_a_missing_cufft_says_what_to_install(run, emulated):
    program = """
with tc.options(provider="vendor"):
    print(tc.supports("fft", "float64", "cuda"))
    with pytest.raises(tc.Unsupported, match=r"rfft: cuFFT was not found.*vendor"):
        tc.fft.rfft(tc.asarray([1.0], device="cuda"))
"""
    assert run(program, **emulated, TERCET_CUFFT="libabsent.so") == "False\n"


def test_a_graph_cannot_capture_frequencies(device):
    with pytest.raises(tc.Unsupported, match="host memory"):
        tc.runtime.Graph(device, lambda: tc.fft.fftfreq(4, device=device))


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
def test_cosine_and_sine_transforms_match_scipy(put, random, assert_close, name, kind):
    for shape, dtype, options in [
        ((3, 8), "float64", {}),
        ((7, 2), "float64", {"axis": 0, "norm": "ortho"}),
        ((2, 5, 3), "complex128", {"axis": 1, "n": 8, "norm": "forward"}),
        ((9,), "float32", {"n": 2 if kind == 1 else 1, "orthogonalize": True}),
    ]:
        x = random(shape, dtype)
        want = getattr(scipy.fft, name)(x, kind, **options)
        assert_close(getattr(tc.fft, name)(put(x), kind, **options), want)


def test_cosine_transforms_refuse_bad_types_and_lengths(put):
    for options in ({"type": 5}, {"n": 0}, {"type": 1, "n": 1}, {"axis": 1}):
        with pytest.raises(tc.ArgumentError):
            tc.fft.dct(put([1.0, 2.0]), **options)
    assert tc.fft.dst(put(np.zeros((0, 3), "int32"))).shape == (0, 3)


@pytest.mark.parametrize("name", ["fft2", "ifft2", "rfft2", "irfft2"])
def test_transforms_of_planes_match_scipy(put, random, assert_close, name):
    x = random((2, 4, 6))
    for arguments in ((), ((3, 8), (0, 2), "ortho")):
        assert_close(
            getattr(tc.fft, name)(put(x), *arguments), getattr(scipy.fft, name)(x, *arguments)
        )


def test_next_fast_len_matches_scipy():
    for target in (*range(300), 10**6 + 1, 3**30 + 1, 2**58 - 1):
        for real in (False, True):
            assert tc.fft.next_fast_len(target, real) == scipy.fft.next_fast_len(target, real)
    with pytest.raises(ValueError, match="target"):
        tc.fft.next_fast_len(-1)
