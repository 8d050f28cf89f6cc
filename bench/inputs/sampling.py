"""Cases of bench/sweep.py: random draws, tensor decompositions and contractions."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from harness.libraries import host
from scipy import stats
from scipy.stats import qmc

from inputs import calls


@cache
def generator(library: str, device: str) -> Any:
    if library == "tercet":
        return import_module("tercet").random.default_rng(1, device=device)
    return import_module("cupy").random if library == "cupy" else np.random.default_rng(1)


def by_law(law: Any, part: Callable[[Any], Any] = np.ravel) -> Callable[[Any], Any]:
    """Libraries draw different numbers, so what they must agree on is that these follow the law."""

    def judge(result: Any) -> Any:
        x = part(host(result))[:20_000].astype(float)
        edges = law.ppf([0.1, 0.5, 0.9])
        return np.abs((x[:, None] <= edges).mean(axis=0) - law.cdf(edges)) < 3 / np.sqrt(len(x))

    return judge


def numbers(d: "calls.Draw", name: str, given: tuple[float, ...], law: Any, dtype: Any) -> Any:
    n, typed = d.size(1 << 19, 1 << 20, 32), {"dtype": dtype} if dtype else {}

    def draw(lib: Any) -> Any:
        options = {} if lib.name == "scipy" else typed
        return getattr(generator(lib.name, d.device), name)(*given, size=n, **options)

    def with_numpy(lib: Any) -> Any:
        rng = generator(lib.name, d.device)
        if name == "uniform":
            return rng.random(n, dtype)
        return rng.standard_normal(n, dtype) if name == "normal" else draw(lib)

    def with_torch(lib: Any) -> Any:
        torch, where = lib.xp, "cpu" if d.device == "cpu" else "cuda"
        like = {"dtype": getattr(torch, np.dtype(dtype or float).name), "device": where}
        filling = {"lognormal": "log_normal"}.get(name, name) + "_"
        if hasattr(torch.Tensor, filling):
            return getattr(torch.empty(n, **like), filling)(*given)
        kinds = {"chisquare": "Chi2", "standard_t": "StudentT", "f": "FisherSnedecor"}
        kind = getattr(torch.distributions, kinds.get(name, name.title()))
        return kind(*(torch.full((), x, **like) for x in given), validate_args=False).sample((n,))

    title = f"{name}{given} {n} {np.dtype(dtype or int)}"
    return calls.Case(title, (), draw, {"scipy": with_numpy, "torch": with_torch}, by_law(law))


def sampling(d: "calls.Draw") -> Iterator["calls.Case"]:
    for dtype in dict.fromkeys((np.float32, d.wide)):
        for name, given, law in (
            ("uniform", (0, 1), stats.uniform()),
            ("normal", (0, 1), stats.norm()),
            ("exponential", (1,), stats.expon()),
            ("laplace", (1, 2), stats.laplace(1, 2)),
            ("lognormal", (0, 0.5), stats.lognorm(0.5)),
            ("chisquare", (5,), stats.chi2(5)),
            ("standard_t", (5,), stats.t(5)),
            ("f", (5, 9), stats.f(5, 9)),
            ("beta", (0.5, 2), stats.beta(0.5, 2)),
        ):
            yield numbers(d, name, given, law, dtype)
    yield numbers(d, "poisson", (4,), stats.poisson(4), None)
    yield numbers(d, "binomial", (100, 0.3), stats.binom(100, 0.3), None)

    def rng(lib: Any) -> Any:
        return generator(lib.name, d.device)

    def first(x: Any) -> Any:
        return x.reshape(len(x), -1)[:, 0]

    k, n = d.size(4, 20), d.size(1 << 15, 1 << 16, 16)
    alpha, p = np.full(k, 1.5, d.wide), np.full(k, 1 / k, d.wide)
    yield calls.Case(
        f"dirichlet {n}x{k}",
        (alpha,),
        lambda lib, a: rng(lib).dirichlet(a, n),
        {"torch": lambda lib, a: lib.xp.distributions.Dirichlet(a).sample((n,))},
        by_law(stats.beta(1.5, 1.5 * (k - 1)), first),
    )
    yield calls.Case(
        f"multinomial {n}x{k}",
        (p,),
        lambda lib, p: rng(lib).multinomial(100, p, n),
        {"torch": lambda lib, p: lib.xp.distributions.Multinomial(100, p).sample((n,))},
        by_law(stats.binom(100, 1 / k), first),
    )
    yield calls.Case(
        f"wishart {n // k}x{k}x{k}",
        (np.eye(k, dtype=d.wide),),
        lambda lib, s: rng(lib).wishart(30, s, n // k),
        {
            "scipy": lambda lib, s: stats.wishart.rvs(30, s, n // k, rng(lib)),
            "torch": lambda lib, s: lib.xp.distributions.Wishart(30, s).sample((n // k,)),
        },
        by_law(stats.chi2(30), first),
    )
    rows, cols = d.size(500, 1000, 8), d.size(500, 2000)
    for replace in (True, False):
        yield calls.Case(
            f"choice 8 of {rows}x{cols}, replace={replace}",
            (np.full((rows, cols), 1 / cols, np.float32),),
            lambda lib, p, r=replace: rng(lib).choice(cols, 8, r, p),
            {"torch": lambda lib, p, r=replace: lib.xp.multinomial(p, 8, r)},
            by_law(stats.randint(0, cols)),
            without=("scipy", "cupy"),
        )
    if not d.big:  # no peer makes these on a GPU
        yield from points(d)


def points(d: "calls.Draw") -> Iterator["calls.Case"]:
    n, k = 1 << 16, d.size(5, 30)
    for name, engine in (
        ("sobol", qmc.Sobol),
        ("halton", qmc.Halton),
        ("latin_hypercube", qmc.LatinHypercube),
    ):
        yield calls.Case(
            f"{name} {n}x{k}",
            (),
            lambda lib, name=name: getattr(lib.xp.random, name)(n, k, rng=1, device=d.device),
            {
                "scipy": lambda _, engine=engine: engine(k, rng=1).random(n),
                "torch": lambda lib: lib.xp.quasirandom.SobolEngine(k, True, 1).draw(n),
            },
            by_law(stats.uniform()),
            without=() if name == "sobol" else ("torch",),
        )


def decomposition(name: str, x: np.ndarray, rank: int, **options: Any) -> "calls.Case":
    """The peers are TensorLy's back ends, and the answer is the relative error."""

    def with_tensorly(lib: Any, x: Any) -> Any:
        backend = {"scipy": "numpy", "torch": "pytorch"}.get(lib.name, lib.name)
        with import_module("tensorly").backend_context(backend):
            return getattr(import_module("tensorly.decomposition"), name)(x, rank, **options)

    def error(found: Any) -> Any:
        ours = import_module("tercet").tensor
        if name == "tensor_train":
            full = ours.tt_to_tensor([host(core) for core in found])
        else:
            first, factors = found
            rebuild = ours.tucker_to_tensor if name == "tucker" else ours.cp_to_tensor
            full = rebuild((host(first), [host(factor) for factor in factors]))
        return np.float32(np.linalg.norm(host(full) - x) / np.linalg.norm(x))

    return calls.Case(
        calls.label(f"{name} of rank {rank},", x),
        (x,),
        with_tensorly,
        {"tercet": lambda lib, x: getattr(lib.xp.tensor, name)(x, rank, **options)},
        error,
    )


def tensors(d: "calls.Draw") -> Iterator["calls.Case"]:
    for dtype in dict.fromkeys((np.float32, d.wide)):
        for modes, low, high, times in ((3, 70, 110, 3), (4, 24, 36, 2)):
            shape, rank = [d.size(low, high, times) for _ in range(modes)], d.size(6, 16)
            parts = [(d.dense(n, rank, dtype=dtype), [mode, modes]) for mode, n in enumerate(shape)]
            x = np.einsum(*(x for part in parts for x in part), range(modes), optimize=True)
            x = np.ascontiguousarray(x + d.dense(*shape, dtype=dtype) * x.std() / 10)
            yield decomposition("tucker", x, rank)
            yield decomposition("parafac", x, rank, n_iter_max=25, tol=1e-6)
            yield decomposition("tensor_train", x, rank)


def backward(subscripts: str, operands: tuple[np.ndarray, ...]) -> "calls.Case":
    """The gradients of the sum of the contraction's squares."""

    def loss(lib: Any, *x: Any) -> Any:
        y = lib.xp.einsum(subscripts, *x)
        return lib.xp.sum(y * y)

    def with_torch(lib: Any, *x: Any) -> Any:
        leaves = [operand.detach().requires_grad_() for operand in x]
        return lib.xp.autograd.grad(loss(lib, *leaves), leaves)

    return calls.Case(
        calls.label(f"{subscripts} backward", operands[0]),
        operands,
        lambda lib, *x: lib.xp.autodiff.grad(partial(loss, lib), tuple(range(len(x))))(*x),
        {"torch": with_torch},
        lambda gradients: gradients[0],
        without=("scipy", "cupy"),
    )


def contractions(d: "calls.Draw") -> Iterator["calls.Case"]:
    def einsum(subscripts: str) -> Any:
        return lambda lib, *x: lib.xp.einsum(
            subscripts, *x, **({"optimize": True} if lib.name == "scipy" else {})
        )

    for dtype in dict.fromkeys((np.float32, d.wide)):
        for subscripts, low, high, times in (
            ("ik,jk->ij", 300, 600, 6),
            ("bij,bkj->bik", 60, 120, 3),
            ("abc,bd->adc", 60, 120, 3),
            ("abc,dcb->ad", 60, 120, 3),
            ("abcd,ec->abed", 28, 44, 2),
            ("bhqd,bkhd->bqhk", 28, 44, 2),
            ("aebf,dfce->abcd", 16, 24, 3),
            ("abc,ai,bj,ck->ijk", 60, 120, 3),
        ):
            sizes = {letter: d.size(low, high, times) for letter in sorted(set(subscripts))}
            terms = subscripts.split("->")[0].split(",")
            operands = tuple(d.dense(*map(sizes.__getitem__, t), dtype=dtype) for t in terms)
            yield calls.Case(calls.label(subscripts, operands[0]), operands, einsum(subscripts))
            if dtype == np.float32:
                yield backward(subscripts, operands)
