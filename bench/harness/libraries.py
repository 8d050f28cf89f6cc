"""Tercet and its peers behind one interface. A library is imported only when it is asked for."""

import operator
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from harness.timer import Timer


@dataclass
class Library:
    name: str
    # The top module, and those that stand for SciPy's `linalg`, `sparse` and `fft`.
    xp: Any
    dense_linalg: Any = None
    sparse: Any = None
    fft: Any = None
    # Makes a CSR matrix, from SciPy's arguments.
    csr: Any = None
    # Copies a SciPy or NumPy operand to the device.
    place: Callable[[Any], Any] = lambda x: x
    # A product, whose rows are sorted if it is sparse.
    multiply: Callable[[Any, Any], Any] = operator.matmul
    timer: Timer = field(default_factory=Timer)
    # The most bytes that a call holds at once, beyond those held before it.
    peak_bytes: Callable[[Callable[[], object]], int] | None = None
    # Gives cached memory back to the device.
    release: Callable[[], object] = lambda: None

    def place_pair(self, left: Any, right: Any) -> tuple[Any, Any]:
        placed = self.place(left)
        return placed, placed if right is left else self.place(right)


def host(x: Any) -> Any:
    """Any library's array or sparse matrix, as NumPy's or SciPy's."""
    if isinstance(x, np.ndarray | np.generic) or sp.issparse(x):
        return x
    if str(getattr(x, "layout", "")).startswith("torch.sparse"):
        x = x.to_sparse_csr().cpu()
        parts = x.values(), x.col_indices(), x.crow_indices()
        return sp.csr_array(tuple(part.numpy() for part in parts), x.shape)
    if hasattr(x, "cpu"):
        return x.cpu().numpy()
    return next(getattr(x, name)() for name in ("to_scipy", "numpy", "get") if hasattr(x, name))


def _tercet(device: str) -> Library:
    tc = import_module("tercet")

    def peak_bytes(call: Callable[[], object]) -> int:
        tc.reset_peak_memory(device)
        before = tc.memory_stats(device).in_use
        call()
        return int(tc.memory_stats(device).peak - before)

    return Library(
        "tercet",
        tc,
        dense_linalg=tc.linalg,
        sparse=tc.sparse,
        fft=tc.fft,
        csr=tc.sparse.csr_array,
        place=lambda x: (tc.sparse.asarray if sp.issparse(x) else tc.asarray)(x, device=device),
        timer=Timer() if device == "cpu" else Timer(lambda: tc.synchronize(device)),
        peak_bytes=peak_bytes,
        release=lambda: tc.empty_cache(device),
    )


def _scipy(_: str) -> Library:
    def multiply(a: Any, b: Any) -> Any:
        product = a @ b
        if sp.issparse(product):
            product.sort_indices()
        return product

    import_module("scipy.sparse.linalg")
    linalg, fft = import_module("scipy.linalg"), import_module("scipy.fft")
    return Library("scipy", np, linalg, sp, fft, sp.csr_array, multiply=multiply)


def _mkl(_: str) -> Library:
    mkl = import_module("sparse_dot_mkl")

    def multiply(a: Any, b: Any) -> Any:
        return mkl.dot_product_mkl(a, b, reorder_output=sp.issparse(a) and sp.issparse(b))

    return Library(
        "mkl",
        mkl,
        place=lambda x: getattr(sp, f"{x.format}_matrix")(x) if sp.issparse(x) else x,
        multiply=multiply,
    )


def _graphblas(_: str) -> Library:
    graphblas = import_module("graphblas")
    return Library(
        "graphblas",
        graphblas,
        place=graphblas.io.from_scipy_sparse,
        multiply=lambda a, b: (a @ b).new().wait(),
    )


def _cupy(_: str) -> Library:
    cupy, sparse = import_module("cupy"), import_module("cupyx.scipy.sparse")
    import_module("cupyx.scipy.sparse.linalg")
    pool = cupy.get_default_memory_pool()

    def place(x: Any) -> Any:
        if not sp.issparse(x):
            return cupy.asarray(x)
        return sparse.csc_matrix(x) if x.format == "csc" else sparse.csr_matrix(x)

    def peak_bytes(call: Callable[[], object]) -> int:
        # The pool has no high-water mark, so its growth stands for one.
        pool.free_all_blocks()
        before = pool.total_bytes()
        call()
        return int(pool.total_bytes() - before)

    return Library(
        "cupy",
        cupy,
        dense_linalg=import_module("cupyx.scipy.linalg"),
        sparse=sparse,
        fft=cupy.fft,
        csr=sparse.csr_matrix,
        place=place,
        timer=Timer(cupy.cuda.runtime.deviceSynchronize),
        peak_bytes=peak_bytes,
        release=pool.free_all_blocks,
    )


def _torch(device: str) -> Library:
    torch = import_module("torch")

    def place(x: Any) -> Any:
        if not sp.issparse(x):
            return torch.from_numpy(x).to("cpu" if device == "cpu" else "cuda")
        parts = map(place, (x.indptr, x.indices, x.data))
        return getattr(torch, f"sparse_{x.format}_tensor")(*parts, x.shape)

    def peak_bytes(call: Callable[[], object]) -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return int(torch.cuda.max_memory_allocated() - before)

    library = Library("torch", torch, fft=torch.fft, place=place)
    if device == "cpu":
        return library
    torch.cuda.init()
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    timer = Timer(torch.cuda.synchronize)
    return replace(library, timer=timer, peak_bytes=peak_bytes, release=torch.cuda.empty_cache)


_LOADERS: dict[str, Callable[[str], Library]] = {
    "tercet": _tercet,
    "scipy": _scipy,
    "mkl": _mkl,
    "graphblas": _graphblas,
    "cupy": _cupy,
    "torch": _torch,
    "mkl_fft": lambda _: Library("mkl_fft", None, fft=import_module("mkl_fft")),
    "pyamg": lambda _: Library("pyamg", import_module("pyamg"), place=lambda x: x.copy()),
}
# These take NumPy's and SciPy's operands as they are, and return when they are done.
_MODULES = {
    "numpy": "numpy",
    "pardiso": "pypardiso",
    "cholmod": "sksparse.cholmod",
    "umfpack": "sksparse.umfpack",
    "klu": "sksparse.klu",
    "spqr": "sksparse.spqr",
    "cudss": "harness.cudss",
}


def load(name: str, device: str) -> Library:
    """On any device but "cpu", a peer runs on CUDA."""
    if name in _MODULES:
        return Library(name, import_module(_MODULES[name]))
    return _LOADERS[name](device)


def installed(names: Iterable[str], device: str) -> list[Library]:
    """Those that load; the others are named on standard error."""
    found = []
    for name in names:
        try:
            found.append(load(name, device))
        except Exception as error:
            print(f"without {name}: {error}", file=sys.stderr)
    return found
