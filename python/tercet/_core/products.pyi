from typing import Self

from tercet._convert import ArrayLike, DeviceLike
from tercet._core import SparseMatrix, _Sparse

class MatmulPlan:
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nnz(self) -> int: ...
    def execute(
        self,
        a: _Sparse,
        b: _Sparse,
        /,
        *,
        out: SparseMatrix | None = None,
        alpha: complex = 1,
        beta: complex = 0,
    ) -> SparseMatrix: ...

class TripleProductPlan:
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nnz(self) -> int: ...
    def execute(
        self,
        r: _Sparse,
        a: _Sparse,
        p: _Sparse,
        /,
        *,
        out: SparseMatrix | None = None,
        alpha: complex = 1,
        beta: complex = 0,
    ) -> SparseMatrix: ...

class MatmulChunks:
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nnz(self) -> int: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[int, SparseMatrix]: ...

def plan_matmul(
    a: _Sparse,
    b: _Sparse,
    /,
    *,
    semiring: str = "plus_times",
    mask: _Sparse | None = None,
    complement: bool = False,
) -> MatmulPlan: ...
def triple_product(
    r: _Sparse,
    a: _Sparse,
    p: _Sparse,
    /,
    *,
    out: SparseMatrix | None = None,
    alpha: complex = 1,
    beta: complex = 0,
) -> SparseMatrix: ...
def plan_triple_product(r: _Sparse, a: _Sparse, p: _Sparse, /) -> TripleProductPlan: ...
def sddmm(
    a: ArrayLike,
    b: ArrayLike,
    /,
    mask: _Sparse,
    *,
    out: SparseMatrix | None = None,
    alpha: complex = 1,
    beta: complex = 0,
) -> SparseMatrix: ...
def matmul_chunks(
    a: _Sparse,
    b: _Sparse,
    /,
    *,
    semiring: str = "plus_times",
    mask: _Sparse | None = None,
    complement: bool = False,
    device: DeviceLike | None = None,
    max_entries: int | None = None,
) -> MatmulChunks: ...
