"""Prints the accuracy table of docs/accuracy.md: Tercet beside LAPACK, on the same matrices.

    python tools/accuracy.py [--device DEVICE] [--order 100] [--data FOLDER]

Errors are in units of n eps, and the exit status is 1 if one of Tercet's reaches 30. FOLDER has
tridiagonal/NAME.dat and NAME.eig from the STCollection, and matrices/illc1850.mtx.gz with
matrices/rhs/illc1850_rhs1.mtx.gz.
"""

import argparse
import importlib
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

import tercet as tc

Matrix: TypeAlias = npt.NDArray[Any]
# A matrix and the results for it, in double precision, give one error for each measure.
Judge: TypeAlias = Callable[..., dict[str, float]]

lapack = importlib.import_module("scipy.linalg")
DTYPES = ("float32", "float64", "complex64", "complex128")
BOUND = 30


def widened(x: Any) -> Matrix:
    values: Matrix = x.numpy() if isinstance(x, tc.Array) else np.asarray(x)
    return values if values.dtype.kind == "i" else values.astype(np.result_type(values, "float64"))


def norm(x: Matrix) -> float:
    """Frobenius's, without overflow."""
    return float(lapack.norm(x.ravel(), check_finite=False))


def adjoint(x: Matrix) -> Matrix:
    return x.conj().T


def residual(a: Matrix, product: Matrix) -> dict[str, float]:
    return {"residual": norm(product - a) / norm(a)}


def orthogonality(*factors: Matrix) -> dict[str, float]:
    losses = [norm(adjoint(q) @ q - np.eye(q.shape[1])) for q in factors]
    return {"orthogonality": float(np.max(losses))}


def judge_lu(a: Matrix, lu: Matrix, pivots: Matrix) -> dict[str, float]:
    rows = np.arange(len(a))
    for i, p in enumerate(pivots):
        rows[[i, p]] = rows[[p, i]]
    return residual(a[rows], (np.tril(lu, -1) + np.eye(len(a))) @ np.triu(lu))


def judge_qr(a: Matrix, q: Matrix, r: Matrix, p: Matrix | None = None) -> dict[str, float]:
    return residual(a if p is None else a[:, p], q @ r) | orthogonality(q)


def judge_eigh(a: Matrix, w: Matrix, v: Matrix) -> dict[str, float]:
    return residual(a, (v * w) @ adjoint(v)) | orthogonality(v)


def judge_svd(a: Matrix, u: Matrix, s: Matrix, vh: Matrix) -> dict[str, float]:
    return residual(a, (u * s) @ vh) | orthogonality(u, adjoint(vh))


def judge_lstsq(system: Matrix, x: Matrix) -> dict[str, float]:
    """Of the normal equations, for [A, b]. It is small also where tiny singular values are cut."""
    a, b = system[:, :-1] / norm(system), system[:, -1:] / norm(system)
    size = norm(a) * (norm(a) * norm(x) + norm(b))
    return {"normal equations": norm(adjoint(a) @ (a @ x - b)) / size}


def least_squares(library: Any, system: Any) -> tuple[Any]:
    cut = len(system) * np.finfo(str(system.dtype)).eps
    return (library.lstsq(system[:, :-1], system[:, -1:], cut)[0],)


def hard_matrices(form: str, n: int, dtype: str) -> Matrix:
    """One matrix of each kind: "square", "tall", "hermitian" or "definite"."""
    rng = np.random.default_rng(0)
    info = np.finfo(dtype)
    m = 2 * n if form == "tall" else n
    symmetric = form in ("hermitian", "definite")
    # Below this, rounding may leave a matrix without a Cholesky factor.
    least = float(info.eps) * (n if form == "definite" else 1)
    t = np.linspace(0, 1, n)

    def unitary(rows: int) -> Matrix:
        x = rng.standard_normal((2, rows, n))
        return np.linalg.qr(x[0] + 1j * x[1] if "complex" in dtype else x[0]).Q

    def with_values(values: Matrix) -> Matrix:
        u = unitary(m)
        signs = (-1.0) ** np.arange(n) if form == "hermitian" else 1
        a: Matrix = (u * values * signs) @ adjoint(u if symmetric else unitary(n))
        return (a + adjoint(a)) / 2 if symmetric else a

    def weighted(weights: Matrix, rows: bool) -> Matrix:
        a: Matrix = with_values(2 - t) * weights
        return a * np.resize(weights, m)[:, None] if symmetric or rows else a

    spectra = [2 - t, least**t, least ** (t / 2), np.where(t == 0, 1, least)]
    spectra += [np.where(t == 1, least, 1 + 4 * info.eps * t), 1 + np.floor(3 * t)]
    kinds = [with_values(values) for values in spectra] + [weighted(least ** (1 - t), False)]
    edge = float(info.smallest_normal) / float(info.eps)
    kinds += [with_values(2 - t) * scale for scale in (edge, 1 / edge)]
    if form != "definite":
        kinds += [with_values(t < 0.5), weighted(np.arange(n) % 7 > 0, True)]
    if form == "tall":
        sides = [unitary(m)[:, :1] * norm(a) for a in kinds]
        kinds = [np.hstack(pair) for pair in zip(kinds, sides, strict=True)]
    return np.stack(kinds).astype(dtype)


class Table:
    def __init__(self, device: str) -> None:
        self.device = device
        self.passed = True

    def row(self, cells: Sequence[str]) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    def head(self, *cells: str) -> None:
        self.row(cells)
        print("|---" * len(cells) + "|")

    def compare(
        self, matrices: Matrix, ours: Callable[..., Any], theirs: Callable[..., Any], judge: Judge
    ) -> dict[str, str]:
        """For each measure, the worst errors over the matrices as "Tercet / LAPACK"."""
        unit = min(matrices.shape[1:]) * float(np.finfo(matrices.dtype).eps)
        errors = [
            [
                judge(widened(a), *map(widened, ours(tc.asarray(a, device=self.device))))
                for a in matrices
            ],
            [judge(widened(a), *map(widened, theirs(a))) for a in matrices],
        ]
        cells = {}
        for measure in errors[0][0]:
            worst = [np.max([one[measure] for one in side]) / unit for side in errors]
            self.passed &= bool(worst[0] < BOUND)
            cells[measure] = f"{worst[0]:.2g} / {worst[1]:.2g}"
        return cells


def routines() -> Iterator[tuple[str, str, Callable[..., Any], Callable[..., Any], Judge]]:
    la = tc.linalg
    economic = partial(lapack.qr, mode="economic")
    yield "lu_factor", "square", la.lu_factor, lapack.lu_factor, judge_lu
    yield (
        "cholesky",
        "definite",
        lambda a: [la.cholesky(a)],
        lambda a: [lapack.cholesky(a, lower=True)],
        lambda a, factor: residual(a, factor @ adjoint(factor)),
    )
    yield "qr", "square", la.qr, economic, judge_qr
    yield (
        "qr(pivoting=True)",
        "square",
        partial(la.qr, pivoting=True),
        partial(economic, pivoting=True),
        judge_qr,
    )
    yield (
        "ldl",
        "hermitian",
        la.ldl,
        lapack.ldl,
        lambda a, lu, d, _: residual(a, lu @ d @ adjoint(lu)),
    )
    yield "eigh", "hermitian", la.eigh, partial(lapack.eigh, driver="evd"), judge_eigh
    yield "svd", "square", la.svd, lapack.svd, judge_svd
    yield "lstsq", "tall", partial(least_squares, la), partial(least_squares, lapack), judge_lstsq


def print_generated(table: Table, order: int) -> None:
    dtypes = [dtype for dtype in DTYPES if tc.supports("qr", dtype, table.device)]
    table.head("Function", "Measure", *dtypes)
    for name, form, *calls in routines():
        columns = [table.compare(hard_matrices(form, order, dtype), *calls) for dtype in dtypes]
        for measure in columns[0]:
            table.row([f"`{name}`", measure, *(column[measure] for column in columns)])


def print_public(table: Table, folder: Path) -> None:
    dtype = "float64" if tc.supports("qr", "float64", table.device) else "float32"
    measures = ("residual", "orthogonality", "eigenvalues")
    print()
    table.head(f"`eigh`, {dtype}", "n", *measures)
    for path in sorted((folder / "tridiagonal").glob("*.dat")):
        _, d, e = np.loadtxt(path, skiprows=1).T
        reference = np.loadtxt(path.with_suffix(".eig"), skiprows=1)

        def judge(a: Matrix, w: Matrix, v: Matrix, want: Matrix = reference) -> dict[str, float]:
            error = np.abs(w - want).max() / np.abs(want).max()
            return judge_eigh(a, w, v) | {"eigenvalues": float(error)}

        a = (np.diag(d) + np.diag(e[:-1], 1) + np.diag(e[:-1], -1)).astype(dtype)
        cells = table.compare(a[None], tc.linalg.eigh, partial(lapack.eigh, driver="evd"), judge)
        table.row([path.stem, str(len(a)), *(cells[measure] for measure in measures)])

    read = importlib.import_module("scipy.io").mmread
    a = read(folder / "matrices" / "illc1850.mtx.gz").toarray().astype(dtype)
    b = read(folder / "matrices" / "rhs" / "illc1850_rhs1.mtx.gz").astype(dtype)
    print()
    table.head(f"illc1850, {dtype}", "Measure", "Error")
    for name, form, *calls in routines():
        if name.startswith(("qr", "lstsq")):
            system = np.hstack([a, b]) if form == "tall" else a
            for measure, cell in table.compare(system[None], *calls).items():
                table.row([f"`{name}`", measure, cell])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--order", type=int, default=100, help="of the generated matrices")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    if args.order < 2:
        parser.error("--order must be at least 2")
    if args.data and not all((args.data / part).is_dir() for part in ("tridiagonal", "matrices")):
        parser.error(f"{args.data} needs the folders tridiagonal and matrices")
    warnings.simplefilter("ignore", lapack.LinAlgWarning)  # some matrices are singular on purpose
    np.seterr(over="ignore")  # in the squared residuals of SciPy's lstsq, which go unused
    table = Table(args.device)
    with tc.options(provider="native", fallback="error"):
        print_generated(table, args.order)
        if args.data:
            print_public(table, args.data)
    if not table.passed:
        sys.exit(f"an error reached {BOUND} n eps")


if __name__ == "__main__":
    main()
