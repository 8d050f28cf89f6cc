"""The kinds of argument that Tercet's functions take, for annotations."""

from typing import TYPE_CHECKING, Any, NewType, Protocol, TypeAlias


class SupportsDLPack(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class SciPySparse(Protocol):
    """A sparse array or matrix of SciPy's, in any format."""

    def tocoo(self) -> Any: ...


class JaxSparse(Protocol):
    """A sparse array of JAX's. Those of PyTorch have the type of its dense ones."""

    def todense(self) -> Any: ...
    def tree_flatten(self) -> Any: ...


class SupportsMatvec(Protocol):
    @property
    def shape(self) -> Any: ...
    def matvec(self, x: Any, /) -> Any: ...


if TYPE_CHECKING:
    from os import PathLike as _PathLike

    import numpy.typing as npt

    from tercet import Array, Device, DType, SparseMatrix
    from tercet.dist import Matrix as _DistMatrix

    ArrayLike: TypeAlias = Array | npt.ArrayLike | SupportsDLPack
    DTypeLike: TypeAlias = DType | npt.DTypeLike
    DeviceLike: TypeAlias = Device | str
    PathLike: TypeAlias = str | bytes | _PathLike[str] | _PathLike[bytes]
    SparseLike: TypeAlias = SparseMatrix | SciPySparse | JaxSparse
    MatrixLike: TypeAlias = SparseLike | ArrayLike
    OperatorLike: TypeAlias = MatrixLike | SupportsMatvec | _DistMatrix
else:
    # At run time each is only a name, which `help` shows in place of a long union.
    ArrayLike = NewType("ArrayLike", object)
    DTypeLike = NewType("DTypeLike", object)
    DeviceLike = NewType("DeviceLike", object)
    PathLike = NewType("PathLike", object)
    SparseLike = NewType("SparseLike", object)
    MatrixLike = NewType("MatrixLike", object)
    OperatorLike = NewType("OperatorLike", object)
