"""The sweep's cases of functions of operators, and of the less common Krylov methods."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from inputs import calls
from inputs.engineering import convection


def by_functions(lib: Any, a: Any) -> Any:
    adjoint = a.T.tocsr()
    forward, back = (lambda x: a @ x), (lambda x: adjoint @ x)
    where = {"device": a.device} if lib.name == "tercet" else {}
    return lib.sparse.linalg.LinearOperator(a.shape, forward, back, forward, a.dtype, back, **where)


def operators(d: "calls.Draw") -> Iterator["calls.Case"]:
    rtol = 1e-4 if d.wide == np.float32 else 1e-10
    for side in (d.size(40, 60), d.size(150, 250, 4)):
        n = side**2
        a = convection(side, 1 / side, whirls=True) + sp.diags_array(0.1 + d.rng.random(n) / 10)
        order = d.rng.permutation(n)
        a, b = sp.csr_array(a[order][:, order], dtype=d.wide), d.dense(n, dtype=d.wide)
        a.sort_indices()
        for method in ("bicg", "tfqmr", "gcrotmk"):
            yield calls.Case(
                f"{method} {side}x{side}, shuffled",
                (a, b),
                lambda lib, a, b, m=method: getattr(lib.sparse.linalg, m)(a, b, rtol=rtol),
                judge=lambda result: next(iter(result)),
            )
        for what, x, times in [
            ("a vector", b, ()),
            ("8 vectors", d.dense(n, 8, dtype=d.wide), ()),
            ("40 times", b, (0, 1, 40)),
        ]:
            yield calls.Case(
                f"expm_multiply {side}x{side}, {what}",
                (-2 * a, x),
                lambda lib, a, x, t=times: lib.sparse.linalg.expm_multiply(a, x, *t),
            )
        a = abs(a)  # on which every library's estimate is exact
        yield calls.Case(
            f"onenormest {side}x{side}", (a,), lambda lib, a: lib.sparse.linalg.onenormest(a)
        )
        yield calls.Case(
            f"onenormest {side}x{side}, by functions",
            (a,),
            lambda lib, a: lib.sparse.linalg.onenormest(by_functions(lib, a)),
        )
