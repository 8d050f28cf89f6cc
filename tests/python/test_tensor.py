import pickle

import numpy as np
import pytest

import tercet as tc
from tercet import tensor


def unfolded(x, mode):
    return np.moveaxis(x, mode, 0).reshape(x.shape[mode], -1)


def error(found, x):
    return np.linalg.norm(found.numpy() - x) / np.linalg.norm(x)


def low_rank(random, shape, rank, dtype="float64", decay=1.0):
    factors = [random((size, rank), dtype) for size in shape]
    factors[0] = factors[0] * (decay ** np.arange(rank)).astype(dtype)
    operands = [part for d, factor in enumerate(factors) for part in (factor, [d, 9])]
    return np.einsum(*operands, list(range(len(shape))))


@pytest.mark.parametrize("mode", [0, 1, 2, -1])
def test_unfoldings_and_mode_products(mode, put, random, assert_close):
    x = random((3, 4, 5, 2), "complex128")
    np.testing.assert_array_equal(tensor.unfold(put(x), mode).numpy(), unfolded(x, mode))
    np.testing.assert_array_equal(tensor.fold(put(unfolded(x, mode)), mode, x.shape).numpy(), x)
    m = random((6, x.shape[mode]), "complex128")
    want = np.moveaxis(np.tensordot(m, x, (1, mode)), 0, mode)
    assert_close(tensor.mode_dot(put(x), m, mode), want)
    assert_close(tensor.mode_dot(put(x), m.conj().T, mode, transpose=True), want)
    assert_close(tensor.mode_dot(put(x), m[0], mode), np.tensordot(m[0], x, (0, mode)))
    assert tensor.mode_dot(put(x[:, :, :0]), np.ones((6, 3)), 0).shape == (6, 4, 0, 2)


def test_reconstructions(put, random, assert_close):
    a, b, c, w, core = map(random, [(3, 2), (4, 2), (5, 2), 2, (2, 2, 2)])
    factors = [put(a), put(b), put(c)]
    assert_close(tensor.cp_to_tensor((w, factors)), np.einsum("r,ir,jr,kr->ijk", w, a, b, c))
    assert_close(tensor.cp_to_tensor((None, factors[:2])), a @ b.T)
    assert_close(tensor.cp_to_tensor((w, factors[:1])), a @ w)
    want = np.einsum("pqr,ip,jq,kr->ijk", core, a, b, c)
    assert_close(tensor.tucker_to_tensor((core, factors)), want)
    cores = [put(a[None]), put(core), put(c.T[..., None])]
    assert_close(tensor.tt_to_tensor(cores), np.einsum("ip,pjq,kq->ijk", a, core, c))


def test_hosvd_holds_the_singular_vectors_of_each_unfolding(dtype, put, random):
    x = random((4, 13, 3), dtype)
    slack = 1e4 * np.finfo(dtype).eps
    assert error(tensor.tucker_to_tensor(tensor.hosvd(put(x))), x) < slack / 100
    for mode, factor in enumerate(tensor.hosvd(put(x), 2).factors):
        u = np.linalg.svd(unfolded(x, mode))[0][:, :2]
        np.testing.assert_allclose(abs(u.conj().T @ factor.numpy()), np.eye(2), atol=slack)


@pytest.mark.parametrize("scale", [1, 1e-170, 1e170])
def test_small_components_and_extreme_scales_lose_no_digits(scale, put, random):
    x = low_rank(random, (7, 6, 8), 4, decay=1e-3)
    for found in (
        tensor.tucker_to_tensor(tensor.hosvd(put(x * scale), 4)),
        tensor.tucker_to_tensor(tensor.tucker(put(x * scale), 4)),
        tensor.tt_to_tensor(tensor.tensor_train(put(x * scale), 4)),
    ):
        assert error(found / scale, x) < 1e-13


def test_tucker_improves_on_hosvd_and_reports_its_progress(dtype, put, random):
    x = random((6, 7, 5, 4), dtype)
    found = tensor.tucker(put(x), [3, 2, 4, 2])
    core, factors = found
    assert (found.converged, found.shape, core.shape) == (True, x.shape, (3, 2, 4, 2))
    for u in map(tc.Array.numpy, factors):
        np.testing.assert_allclose(u.conj().T @ u, np.eye(u.shape[1]), atol=1e-5)
    reached = error(tensor.tucker_to_tensor(found), x)
    assert found.errors[-1] == pytest.approx(reached, rel=1e-4)
    assert reached < error(tensor.tucker_to_tensor(tensor.hosvd(put(x), core.shape)), x)
    short, errors = tensor.tucker(put(x), 2, n_iter_max=2, init="random", return_errors=True)
    assert (short.converged, short.iterations, len(errors)) == (False, 2, 2)
    assert pickle.loads(pickle.dumps(short)).errors == errors
    assert tensor.tucker(put(x), core.shape, init=found).iterations == 2


def test_a_rank_above_what_the_other_modes_allow_still_has_orthonormal_factors(put, random):
    u = tensor.tucker(put(random((8, 3, 3))), [6, 2, 1]).factors[0].numpy()
    np.testing.assert_allclose(u.T @ u, np.eye(6), atol=1e-14)


@pytest.mark.parametrize("shape", [(6, 5), (7, 8, 6), (4, 5, 2, 4, 3)])
def test_parafac_recovers_a_tensor_of_its_rank(shape, dtype, put, random):
    x = low_rank(random, shape, 3, dtype)
    found = tensor.parafac(put(x), 3, 500)
    assert found.converged
    assert (found.weights.numpy() == 1).all()
    reached = error(tensor.cp_to_tensor(found), x)
    assert reached < max(1e-6, 300 * np.finfo(dtype).eps)
    assert found.errors[-1] == pytest.approx(reached, rel=0.01, abs=10 * float(np.finfo(dtype).eps))


def test_parafac_descends_and_says_when_it_stopped_short(put, random):
    x = random((5, 6, 4))
    found = tensor.parafac(put(x * 1e-170), 7, 8, normalize_factors=True, random_state=3)
    assert (found.converged, found.iterations, found.rank) == (False, 8, 7)
    assert (np.diff(found.errors) < 0).all()
    assert found.errors[-1] == pytest.approx(error(tensor.cp_to_tensor(found) * 1e170, x))
    for factor in found.factors:
        np.testing.assert_allclose(np.linalg.norm(factor.numpy(), axis=0), 1)


@pytest.mark.parametrize("x", [np.ones((3, 4, 2)), np.ones((3, 4, 2), "float32")])
def test_more_components_than_a_tensor_has_do_no_harm(x, put):
    assert error(tensor.cp_to_tensor(tensor.parafac(put(x), 5)), x) < 1e-5
    assert not tensor.cp_to_tensor(tensor.parafac(put(0 * x), 2)).numpy().any()
    assert not tensor.tucker_to_tensor(tensor.tucker(put(0 * x), 2)).numpy().any()


def test_tensor_train_has_the_error_of_successive_svds(dtype, put, random):
    x = random((4, 5, 3, 6), dtype)
    found = tensor.tensor_train(put(x), [1, 9, 3, 2, 1])
    assert (found.rank, found.shape) == ((1, 4, 3, 2, 1), x.shape)
    rest, lost = x.reshape(1, -1), 0
    for size, rank in zip(x.shape, (4, 3, 2), strict=False):
        _, s, vh = np.linalg.svd(rest.reshape(len(rest) * size, -1), full_matrices=False)
        rest, lost = s[:rank, None] * vh[:rank], lost + (s[rank:] ** 2).sum()
    want = lost**0.5 / np.linalg.norm(x)
    assert error(tensor.tt_to_tensor(found), x) == pytest.approx(want, rel=1e-4)


def test_reconstructions_from_decompositions_are_differentiated(put, random, check_derivatives):
    x = put(random((3, 4, 3)))
    check_derivatives(lambda x: tensor.tucker_to_tensor(tensor.hosvd(x, 2)), x, order=1)
    check_derivatives(lambda x: tensor.tt_to_tensor(tensor.tensor_train(x, 2)), x, order=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tensor.unfold(x, 3),
        lambda x: tensor.fold(x[0], 0, (3, 2, 3)),
        lambda x: tensor.mode_dot(x, x[0], 0),
        lambda x: tensor.hosvd(x, 3),
        lambda x: tensor.tucker(x, [2, 2]),
        lambda x: tensor.tucker(x, 0),
        lambda x: tensor.tucker(x, 1, n_iter_max=0),
        lambda x: tensor.tucker(x[:0], 1),
        lambda x: tensor.tucker(x, 1, init=(None, [x[0]] * 3)),
        lambda x: tensor.parafac(x, 0),
        lambda x: tensor.parafac(x[0, 0], 1),
        lambda x: tensor.parafac(x, 1, tol=-1),
        lambda x: tensor.tensor_train(x, [2, 2, 2, 1]),
        lambda x: tensor.tensor_train(x, []),
        lambda x: tensor.cp_to_tensor((None, [x[0], x[0].T])),
        lambda x: tensor.tucker_to_tensor((x, [x[0]])),
        lambda x: tensor.tt_to_tensor([x]),
    ],
)
def test_bad_arguments_are_refused(call, put):
    with pytest.raises(tc.ArgumentError):
        call(put(np.ones((2, 3, 4))))


def test_a_tensor_that_is_not_finite_is_refused(put):
    for decompose in (tensor.hosvd, tensor.tucker, tensor.parafac, tensor.tensor_train):
        with pytest.raises(tc.LinAlgError, match="not finite"):
            decompose(put([[1, np.nan], [0, 1]]), 1)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("abc,bd->adc", [(3, 5, 130), (5, 4)]),
        ("db,abce->adce", [(4, 5), (3, 5, 17, 8)]),
        ("abc,ai,bj,ck->ijk", [(3, 4, 5), (3, 4), (4, 5), (5, 6)]),
        ("ijb,jkb->ikb", [(17, 16, 2), (16, 18, 2)]),
        ("aebf,dfce->abcd", [(2, 3, 4, 5), (3, 5, 2, 3)]),
    ],
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_einsum_follows_the_operands_layouts(subscripts, shapes, order, put, random, assert_close):
    operands = [random(shape) for shape in shapes]
    placed = [put(x) if order == "C" else put(x.T.copy()).T for x in operands]
    assert_close(tc.einsum(subscripts, *placed), np.einsum(subscripts, *operands))


DECOMPOSITIONS = pytest.mark.parametrize("decompose", [tensor.tucker, tensor.parafac])


@DECOMPOSITIONS
def test_missing_entries_are_completed_whatever_they_hold(decompose, put, random):
    x = 1e20 * low_rank(random, (7, 8, 6), 2)
    known = random(x.shape) > -1
    given = put(np.where(known, x, np.nan))
    found = decompose(given, 2, mask=known, n_iter_max=300, tol=1e-9)
    assert found.converged
    assert error(found.to_tensor(), x) < 1e-6
    assert decompose(given, 2, mask=known * 1.0, init=found, n_iter_max=1).errors[0] < 1e-6
    for mask in (known[:2], known * 0.5):
        with pytest.raises(tc.ArgumentError, match="mask"):
            decompose(put(x), 2, mask=mask)


@pytest.mark.parametrize("fixed", [[0], [1, -1]])
def test_fixed_factors_stay_and_the_others_fit_them(fixed, put, random):
    factors = [put(random((size, 2), "complex128")) for size in (5, 6, 4)]
    x = tensor.cp_to_tensor((None, factors))
    start = [f if d in np.mod(fixed, 3) else f + 0.3 for d, f in enumerate(factors)]
    for found in (
        tensor.parafac(x, 2, init=(None, start), fixed_modes=fixed, tol=1e-12),
        tensor.tucker(x, 2, fixed, init=(None, start)),
    ):
        assert error(found.to_tensor(), x.numpy()) < 1e-9
        for d in fixed:
            np.testing.assert_array_equal(found.factors[d].numpy(), factors[d].numpy())
    with pytest.raises(tc.ArgumentError, match="need the factors"):
        tensor.parafac(x, 2, fixed_modes=fixed)


@pytest.mark.parametrize("scale", [1, 1e30])
def test_parafac_with_a_penalty_ends_where_the_gradient_vanishes(scale, put, random):
    x, penalty = scale * low_rank(random, (5, 6, 4), 2), 0.3 * scale ** (4 / 3)
    found = tensor.parafac(put(x), 2, 300, l2_reg=penalty, tol=1e-13)
    a, b, c = (factor.numpy() for factor in found.factors)
    pull = np.einsum("ijk,ir,kr->jr", x - found.to_tensor().numpy(), a, c)
    np.testing.assert_allclose(pull, penalty * b, rtol=1e-5)


def test_a_line_search_saves_sweeps(put, random):
    factors = [put(random((size, 3)) + 2 * random((size, 1))) for size in (7, 8, 6)]
    x = tensor.cp_to_tensor((None, factors))
    plain, searched = (tensor.parafac(x, 3, 60, linesearch=each) for each in (False, True))
    assert searched.errors[-1] < plain.errors[-1] / 2
    assert searched.errors[-1] == pytest.approx(error(searched.to_tensor(), x.numpy()), rel=0.02)


def test_a_fractional_rank_is_a_share_of_the_size(put, random, capsys):
    x = put(random((10, 12, 8)))
    assert tensor.tucker(x, 0.3, n_iter_max=1, svd="randomized_svd").rank == (5, 6, 4)
    assert tensor.parafac(x, "same", 1, verbose=True).rank == 32
    assert "stopped after 1 iterations" in capsys.readouterr().out
    assert tensor.tensor_train(x, 0.3).rank == (1, 4, 4, 1)
    for rank in (-0.5, np.nan, "half"):
        with pytest.raises(tc.ArgumentError):
            tensor.tucker(x, rank)


@DECOMPOSITIONS
def test_the_derivative_of_an_iteration_is_that_of_its_limit_or_refused(decompose, put, random):
    x = low_rank(random, (4, 5, 3), 2) + 0.01 * random((4, 5, 3))
    step = 1e-5 * random(x.shape)

    def fitted(x, **options):
        return decompose(x, 2, **{"n_iter_max": 300, "tol": 1e-14} | options).to_tensor()

    want = (fitted(put(x + step)) - fitted(put(x - step))).numpy() / 2
    assert error(tc.autodiff.jvp(fitted, (put(x),), (put(step),))[1], want) < 1e-3
    start = decompose(put(x), 2)
    with pytest.raises(tc.Unsupported, match="before its derivative has converged"):
        tc.autodiff.grad(lambda x: fitted(x, init=start).sum())(put(x))


@pytest.mark.parametrize("decompose", [tensor.hosvd, tensor.tucker, tensor.tensor_train])
def test_a_rank_that_splits_equal_singular_values_has_no_derivative(decompose, put, random):
    x = put(low_rank(random, (4, 5, 3), 1))
    with pytest.raises(tc.Unsupported, match="singular values 2 and 3 of an unfolding are equal"):
        tc.autodiff.grad(lambda x: decompose(x, 2).to_tensor().sum())(x)
