import numpy as np
import pytest
import scipy.linalg

import tercet as tc


@pytest.fixture(autouse=True)
def detours_allowed():
    with tc.options(fallback="allow"):
        yield


def each(function, *batches):
    return np.stack([function(*matrices) for matrices in zip(*batches, strict=True)])


def test_eig_is_complex_and_has_numpys_values(put, random, dtype, assert_close):
    a = random((3, 6, 6), dtype)
    w, v = (part.numpy() for part in tc.linalg.eig(put(a)))
    assert_close(a @ v, v * w[:, None, :])
    want = np.sort(np.linalg.eigvals(a).astype(np.result_type(dtype, np.complex64)))
    assert_close(np.sort(w), want)
    assert_close(np.sort(tc.linalg.eigvals(put(a)).numpy()), want)


@pytest.mark.parametrize("output", ["real", "complex"])
def test_schur_and_qz_rebuild_their_matrices(put, random, dtype, assert_close, output):
    a, b = random((2, 6, 6), dtype)
    t, z = (part.numpy() for part in tc.linalg.schur(put(a), output))
    assert t.dtype == scipy.linalg.schur(a, output)[0].dtype
    assert_close(z @ t @ z.conj().T, a.astype(t.dtype))
    aa, bb, q, z = (part.numpy() for part in tc.linalg.qz(put(a), b, output))
    assert_close(q @ np.stack([aa, bb]) @ z.conj().T, np.stack([a, b]).astype(t.dtype))
    chosen = tc.linalg.schur(put(a), output, sort="lhp").sdim.numpy()
    assert chosen == (np.linalg.eigvals(a).real < 0).sum()
    with pytest.raises(tc.ArgumentError, match="sort must be 'lhp'"):
        tc.linalg.schur(put(a), sort="up")


@pytest.mark.parametrize("name", ["sqrtm", "logm"])
@pytest.mark.parametrize("shift", [0, 6])
@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")
def test_functions_agree_with_scipy(put, random, dtype, assert_close, name, shift):
    a = random((3, 7, 7), dtype) + shift * np.eye(7, dtype=dtype)
    want = each(getattr(scipy.linalg, name), a.astype(np.result_type(dtype, np.float64)))
    want = want.astype(dtype if shift else np.result_type(dtype, np.complex64))
    assert_close(getattr(tc.linalg, name)(put(a)), want)


def test_a_doubtful_root_or_logarithm_warns(put):
    with pytest.warns(match="sqrtm: the matrix is close to one without"):
        tc.linalg.sqrtm(put([[1e-12, 1], [0, 1e-12]], "float32"))
    with pytest.warns(match="logm: matrix 1 is singular to rounding"):
        tc.linalg.logm(put([np.eye(2), np.diag([1, 1e-9])], "float32"))


def test_equations_agree_with_scipy(put, random, dtype, assert_close):
    a = random((3, 5, 5), dtype) / 8 + np.eye(5, dtype=dtype) / 4
    stable, q = a + np.eye(5, dtype=dtype), random((3, 5, 5), dtype)
    for name, operands in [
        ("solve_sylvester", (stable, stable[:, :2, :2], q[:, :, :2])),
        ("solve_continuous_lyapunov", (stable, q)),
        ("solve_discrete_lyapunov", (a, q)),
    ]:
        want = each(getattr(scipy.linalg, name), *operands).astype(dtype)
        assert_close(getattr(tc.linalg, name)(*operands[:-1], put(operands[-1])), want)


def test_a_missing_lapack_says_what_to_install(run):
    program = """
assert not tc.supports("qz", "float64", "cpu")
with pytest.raises(tc.Unsupported, match="install OpenBLAS or MKL"):
    tc.linalg.qz(tc.eye(2), tc.eye(2))
print(tc.linalg.eigvals(tc.eye(500)).numpy().real.prod())
"""
    assert run(program, TERCET_LAPACK="libabsent.so") == "1.0\n"


def test_a_detour_warns_by_default_and_is_counted(run, emulated):
    program = """
with tc.runtime.Supervisor("cuda") as gpu:
    a = tc.asarray(np.diag([4.0, 9.0] + [1] * 127), device=gpu.device)
    with tc.options(fallback="error"):
        tc.linalg.eigvals(a[:2, :2])
    with pytest.warns(match="sqrtm: .* runs on the CPU"):
        root = tc.linalg.sqrtm(a)
    with tc.options(fallback="error"), pytest.raises(tc.Unsupported, match="fallback"):
        tc.linalg.sqrtm(a)
    print(root.device == gpu.device, root.numpy().trace(), gpu.stats().fallbacks)
"""
    assert run(program, **emulated).split() == ["True", "132.0", "1"]
