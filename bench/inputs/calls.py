"""The cases of bench/sweep.py: everyday calls, on shapes that are drawn from a seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.special
from harness.libraries import host
from scipy.spatial.distance import cdist

from inputs.families import FAMILIES
from inputs.grids import grid
from inputs.layers import attention, convolutions, layers
from inputs.linalg import linalg
from inputs.operators import operators
from inputs.porting import porting
from inputs.sampling import contractions, sampling, tensors
from inputs.special import special

Call = Callable[..., Any]  # takes a library, then the operands


@dataclass
class Case:
    name: str
    operands: tuple[Any, ...]
    call: Call
    other: dict[str, Call] = field(default_factory=dict)  # a library's own spelling
    judge: Callable[[Any], Any] = lambda result: result  # the part of the answer that is unique
    on_host: bool = False  # the operands stay NumPy's
    without: tuple[str, ...] = ()  # libraries that are left out


class Draw:
    """Sizes and values. `big` asks for inputs that fill a GPU."""

    def __init__(self, seed: int, device: str) -> None:
        self.rng, self.big, self.device = np.random.default_rng(seed), device != "cpu", device
        self.wide = np.float32 if device == "webgpu" else np.float64
        self.complex = np.complex64 if device == "webgpu" else np.complex128

    def size(self, low: int, high: int, gpu_times: int = 1) -> int:
        return int(np.exp(self.rng.uniform(np.log(low), np.log(high)))) * (
            gpu_times if self.big else 1
        )

    def dense(self, *shape: int, dtype: Any = np.float32) -> np.ndarray:
        x = self.rng.standard_normal(shape, dtype=np.float32)
        if np.dtype(dtype).kind == "c":
            x = x + 1j * self.rng.standard_normal(shape, dtype=np.float32)
        return x.astype(dtype)

    def regular(self, *shape: int, dtype: Any = np.float32) -> Any:
        n = shape[-1]
        return (self.dense(*shape, dtype=dtype) / np.sqrt(n) + 3 * np.eye(n)).astype(dtype)

    def definite(self, *shape: int, dtype: Any = np.float32) -> Any:
        x = self.regular(*shape, dtype=dtype)
        return x + x.conj().mT

    def sparse(self, family: str, dtype: Any = np.float32) -> sp.csr_array:
        return FAMILIES[family](self.big, self.rng)[0].astype(dtype)

    def laplacian(self, *sides: int) -> sp.csr_array:
        return grid(sides).astype(self.wide)


def label(name: str, *operands: Any) -> str:
    return f"{name} {' '.join('x'.join(map(str, x.shape)) for x in operands)} {operands[0].dtype}"


def product(_: Any, a: Any, b: Any) -> Any:
    return a @ b


def gemm(d: Draw) -> Iterator[Case]:
    for dtype in dict.fromkeys(
        (np.float32, d.wide, np.complex64, *([np.float16] if d.big else []))
    ):
        n, tall, thin, small = (
            d.size(600, 1100, 4),
            d.size(50_000, 100_000, 8),
            d.size(8, 48),
            d.size(20, 100),
        )
        batch = d.size(1 << 20, 1 << 21, 8) // small**2
        for left, right in (
            ((n, n + 7), (n + 7, n - 3)),
            ((small * 3, small * 3), (small * 3, small * 3)),
            ((tall, thin), (thin, thin)),
            ((thin, tall), (tall, thin)),
            ((thin, 2 * n), (2 * n, 2 * n)),
            ((2 * n, 2 * n), (2 * n,)),
            ((batch, small, small), (batch, small, small)),
        ):
            a, b = d.dense(*left, dtype=dtype), d.dense(*right, dtype=dtype)
            yield Case(label("matmul", a, b), (a, b), product)


def dense(d: Draw) -> Iterator[Case]:
    def each(name: str, a: np.ndarray, judge: Any = lambda result: result, **options: Any) -> Case:
        return Case(
            label(name, a),
            (a,),
            lambda lib, x: getattr(lib.xp.linalg, name)(x, **options),
            judge=judge,
        )

    def r_diagonal(qr: Any) -> Any:
        return np.abs(np.diagonal(host(qr[1]), axis1=-2, axis2=-1))

    for dtype in dict.fromkeys((np.float32, d.wide, d.complex)):
        for n, count in (
            (d.size(5, 30), 1 << 18),
            (d.size(33, 110), 1 << 18),
            (d.size(130, 400), 0),
            (d.size(500, 800, 3), 0),
        ):
            batch = ((count * (8 if d.big else 1)) // n**2,) if count else ()
            a, s = d.regular(*batch, n, n, dtype=dtype), d.definite(*batch, n, n, dtype=dtype)
            b = d.dense(*batch, n, d.size(1, 9), dtype=dtype)
            yield Case(label("solve", a, b), (a, b), lambda lib, a, b: lib.xp.linalg.solve(a, b))
            yield Case(
                label("solve_triangular", a, b),
                (np.triu(a), b),
                lambda lib, a, b: lib.dense_linalg.solve_triangular(a, b),
                {"torch": lambda lib, a, b: lib.xp.linalg.solve_triangular(a, b, upper=True)},
            )
            yield each("inv", a)
            yield each("cholesky", s)
            yield each("eigh", s, lambda wv: wv[0])
            if dtype == d.wide:
                yield each("eigvalsh", s)
                yield each("slogdet", a, lambda result: result[1])
                yield Case(
                    label("expm", a),
                    (a,),
                    lambda lib, a: lib.dense_linalg.expm(a),
                    {"torch": lambda lib, a: lib.xp.linalg.matrix_exp(a)},
                )
    m, n = d.size(2000, 5000, 8), d.size(100, 250, 2)
    a, b = d.dense(m, n, dtype=d.wide), d.dense(m, 2, dtype=d.wide)
    yield Case(
        label("lstsq", a, b),
        (a, b),
        lambda lib, a, b: lib.xp.linalg.lstsq(a, b, rcond=None),
        judge=lambda x: x[0],
    )
    yield each("qr", a, r_diagonal)
    yield each("qr", a.astype(d.complex), r_diagonal)
    yield each("svd", a, lambda usv: usv[1], full_matrices=False)
    yield each("pinv", a)
    n = d.size(400, 700, 2)
    yield Case(
        f"svdvals {n}x{n}",
        (d.dense(n, n, dtype=d.wide),),
        lambda lib, a: lib.xp.linalg.svdvals(a),
        {"cupy": lambda lib, a: lib.xp.linalg.svd(a, compute_uv=False)},
    )
    for shape in (
        (d.size(300, 600, 2), *[d.size(4, 16)] * 2),
        (d.size(20, 40), *[d.size(33, 64)] * 2),
    ):
        yield each("eig", d.dense(*shape, dtype=d.wide), lambda wv: np.sort(np.abs(host(wv[0]))))


def products(d: Draw) -> Iterator[Case]:
    for family in ("stencil27", "powerlaw", "uniform"):
        a = d.sparse(family)
        n = a.shape[0]
        for width in (d.size(2, 7), d.size(9, 40), d.size(100, 300)):
            yield Case(f"{family} @ {width} columns", (a, d.dense(n, width)), product)
        yield Case(
            f"{family} @ vector, wide", (a.astype(d.wide), d.dense(n, dtype=d.wide)), product
        )
        yield Case(
            f"{family} @ vector, complex",
            (a.astype(d.complex), d.dense(n, dtype=d.complex)),
            product,
        )
        yield Case(
            f"{family}.T @ vector",
            (a, d.dense(n)),
            lambda _, a, x: a.T @ x,
            {"torch": lambda _, a, x: a.t() @ x},
        )
        yield Case(
            f"{family}.T @ 32 columns",
            (a, d.dense(n, 32)),
            lambda _, a, x: a.T @ x,
            {"torch": lambda _, a, x: a.t() @ x},
        )
        if d.big:
            k = d.size(16, 128)
            yield Case(
                f"{family} sddmm {k}",
                (a, d.dense(n, k), d.dense(n, k)),
                lambda lib, a, x, y: lib.sparse.sddmm(x, y.T, a),
                {"torch": lambda lib, a, x, y: lib.xp.sparse.sampled_addmm(a, x, y.T, beta=0)},
            )
    a = d.sparse("elasticity")
    yield Case("elasticity in 3x3 blocks @ vector", (a.tobsr((3, 3)), d.dense(a.shape[0])), product)
    a = d.sparse("circuit", np.complex64)
    yield Case("circuit @ circuit, complex", (a, a), product)
    a = d.sparse("gram")
    yield Case("gram.T @ gram", (a,), lambda _, a: a.T @ a)


def structure(d: Draw) -> Iterator[Case]:
    for family in ("stencil27", "powerlaw"):
        a = d.sparse(family, d.wide)
        n, coo, b = a.shape[0], a.tocoo(), sp.csr_array(a.T[::-1])
        twice = d.rng.permutation(2 * a.nnz) % a.nnz
        rows = d.rng.integers(0, n, n // 3)

        def assemble(lib: Any, v: Any, i: Any, j: Any, n: int = n) -> Any:
            c = lib.csr((v, (i, j)), shape=(n, n))
            getattr(c, "sum_duplicates", lambda: None)()
            return c

        yield Case(
            f"{family} from triplets", (coo.data[twice], coo.row[twice], coo.col[twice]), assemble
        )
        yield Case(
            f"{family} build, then tocsc",
            (a.data, a.indices, a.indptr),
            lambda lib, *parts, n=n: lib.csr(parts, shape=(n, n)).tocsc(),
        )
        yield Case(f"{family} + other", (a, b), lambda _, a, b: a + b)
        # PyTorch can crash on this one.
        yield Case(f"{family} * other", (a, b), lambda _, a, b: a.multiply(b), without=("torch",))
        yield Case(f"{family}[rows]", (a, rows), lambda _, a, i: a[i])
        yield Case(f"{family}[:, columns]", (a, rows), lambda _, a, i: a[:, i])
        yield Case(
            f"{family}[slice, slice]", (a,), lambda _, a, n=n: a[n // 4 : n // 2, n // 5 : n // 2]
        )
        yield Case(f"{family} tril", (a,), lambda lib, a: lib.sparse.tril(a, format="csr"))
        yield Case(f"{family} diagonal", (a,), lambda _, a: a.diagonal())
        for axis in (0, 1):
            yield Case(f"{family} sum over {axis}", (a,), lambda _, a, axis=axis: a.sum(axis=axis))
        yield Case(
            f"{family} vstack", (a, b), lambda lib, a, b: lib.sparse.vstack([a, b], format="csr")
        )


def solvers(d: Draw) -> Iterator[Case]:
    rtol = 1e-4 if d.wide == np.float32 else 1e-10
    for sides in ([d.size(40, 70)] * 2, [d.size(30, 40, 3)] * 3):
        a = d.laplacian(*sides)
        a = sp.csr_array(a + sp.diags_array(d.rng.random(a.shape[0]) / 10), dtype=d.wide)
        order = d.rng.permutation(a.shape[0])
        a, b, name = (
            sp.csr_array(a[order][:, order]),
            d.dense(a.shape[0], dtype=d.wide),
            "x".join(map(str, sides)),
        )
        a.sort_indices()
        for method in ("cg", "gmres"):
            yield Case(
                f"{method} {name}, shuffled",
                (a, b),
                lambda lib, a, b, m=method: getattr(lib.sparse.linalg, m)(a, b, rtol=rtol),
                judge=lambda result: next(iter(result)),
            )
        lower = sp.csr_array(sp.tril(d.laplacian(*sides)))
        yield Case(
            f"spsolve_triangular {name}",
            (lower, b),
            lambda lib, a, b: lib.sparse.linalg.spsolve_triangular(a, b),
        )
    a = abs(d.sparse("powerlaw", d.wide))
    yield Case(
        "eigsh powerlaw, k=8",
        (sp.csr_array(a + a.T),),
        lambda lib, a: lib.sparse.linalg.eigsh(a, k=8, which="LA"),
        judge=lambda wv: np.sort(host(next(iter(wv)))),
    )
    yield Case(
        "svds gram, k=20",
        (d.sparse("gram", d.wide),),
        lambda lib, a: lib.sparse.linalg.svds(a, k=20),
        judge=lambda usv: np.sort(host(list(usv)[1])),
    )


def arrays(d: Draw) -> Iterator[Case]:
    for rows, cols in (
        (d.size(1500, 2500, 2), d.size(1500, 2500, 2)),
        (d.size(500_000, 900_000, 4), d.size(3, 9)),
        (6, 5),
    ):
        x, index = d.dense(rows, cols), d.rng.integers(0, rows, rows)
        yield Case(label("x + row", x), (x, x[0].copy()), lambda _, x, y: x + y)
        yield Case(
            label("transposed copy", x),
            (x,),
            lambda _, x: x.T.copy("C"),
            {"torch": lambda _, x: x.T.contiguous()},
        )
        yield Case(label("x[index]", x), (x, index), lambda _, x, i: x[i])
        yield Case(label("x[x > 0]", x), (x,), lambda _, x: x[x > 0])
        yield Case(
            label("concat", x),
            (x,),
            lambda lib, x: lib.xp.concat([x, x], axis=1),
            {"cupy": lambda lib, x: lib.xp.concatenate([x, x], axis=1)},
        )
        yield Case(label("tanh", x), (x,), lambda lib, x: lib.xp.tanh(x))
        for axis in (0, 1):
            for name in ("sum", "argmax", "sort"):
                yield Case(
                    label(f"{name} over {axis}", x),
                    (x,),
                    lambda lib, x, n=name, k=axis: getattr(lib.xp, n)(x, axis=k),
                    judge=lambda r: r[0] if isinstance(r, tuple) else r,
                )
    x, points = (
        d.dense(d.size(1 << 19, 1 << 20, 16), dtype=d.wide),
        d.dense(d.size(900, 1500, 6), 3),
    )
    yield Case(label("x @ x", x), (x,), lambda _, x: x @ x)
    yield Case(label("norm", x), (x,), lambda lib, x: lib.xp.linalg.norm(x))
    yield Case(
        label("cdist", points),
        (points,),
        lambda lib, x: lib.xp.cdist(x, x),
        {"scipy": lambda _, x: cdist(x, x)},
    )
    x = d.dense(d.size(1000, 2000, 8), d.size(500, 2000))
    yield Case(
        label("softmax", x),
        (x,),
        lambda lib, x: lib.xp.softmax(x, -1),
        {"scipy": lambda _, x: scipy.special.softmax(x, -1)},
    )
    yield Case(
        label("erf", x),
        (x,),
        lambda lib, x: lib.xp.special.erf(x),
        {"scipy": lambda _, x: scipy.special.erf(x)},
    )
    yield Case(
        label("topk", x), (x,), lambda lib, x: lib.xp.topk(x, 10), judge=lambda result: result[0]
    )
    keys = d.rng.integers(0, 1 << 20, d.size(1 << 20, 1 << 21, 8), dtype=np.int32)
    yield Case(
        label("unique", keys),
        (keys,),
        lambda lib, x: lib.xp.unique(x),
        {"tercet": lambda lib, x: lib.xp.unique_values(x)},
    )
    yield Case(label("bincount", keys), (keys,), lambda lib, x: lib.xp.bincount(x))
    x = d.dense(len(keys))
    yield Case(
        label("median", x),
        (x,),
        lambda lib, x: lib.xp.median(x),
        {"torch": lambda lib, x: lib.xp.quantile(x, 0.5)},
    )
    for shape in (
        (d.size(500, 900, 8), 1024),
        (d.size(500, 900, 8), d.size(900, 1100)),
        (1 << (23 if d.big else 20),),
    ):
        z = d.dense(*shape, dtype=np.complex64)
        yield Case(label("fft", z), (z,), lambda lib, z: lib.fft.fft(z))
    x = d.dense(*[256 if d.big else 96] * 3)
    yield Case(label("rfftn", x), (x,), lambda lib, x: lib.fft.rfftn(x))
    if d.big:
        yield Case(label("upload", x), (x,), lambda lib, x: lib.place(x), on_host=True)
        yield Case(label("download", x), (x,), lambda _, x: host(x))


GROUPS = {f.__name__: f for f in (gemm, dense, products, structure, solvers, arrays)}
GROUPS["linalg"] = linalg
GROUPS |= {f.__name__: f for f in (layers, convolutions, attention)}
GROUPS["special"] = special
GROUPS["operators"] = operators
GROUPS["porting"] = porting
GROUPS |= {f.__name__: f for f in (sampling, tensors, contractions)}
