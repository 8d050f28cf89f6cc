"""SciPy's interface to the library's linear operators."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from operator import add, matmul, methodcaller, mul, sub
from typing import Any, TypeAlias

import numpy as np

from tercet import _convert, _dtypes
from tercet._convert import is_number, is_scipy_sparse, rounded_dtype, unboxed
from tercet._core import Array, Device, SparseMatrix, dist, sparse
from tercet._core.sparse.linalg import _Operator, _place_objects_of
from tercet._dtypes import DType, as_dtype
from tercet._errors import ArgumentError, NotDefined, Unsupported, describe
from tercet._recipes import Recipe, copy_by_recipe, reduce_by_recipe, remember
from tercet.typing import ArrayLike, DeviceLike, DTypeLike, OperatorLike

Function: TypeAlias = Callable[[Any], Any]

# In the order in which the library takes them.
_PRODUCTS = ("matvec", "matmat", "rmatvec", "rmatmat")


class LinearOperator:
    """A linear map, with SciPy's interface: make one from functions, or subclass it.

    A subclass calls `super().__init__(dtype, shape)` and defines `_matvec` or `_matmat`, and for
    an adjoint `_rmatvec`, `_rmatmat` or `_adjoint`. Each function gets an array of Tercet's on
    `device`, which it must not change, and returns anything that `asarray` takes.

    Args:
        shape: (rows, cols).
        matvec: Gives `A @ x` for a vector.
        rmatvec: Gives `A.H @ x`, for the methods that need it.
        matmat: Gives `A @ X` for a matrix. Defaults to `matvec` on each column.
        dtype: That of the functions' operands. Defaults to what `matvec` gives for zeros; the
            functions then get double precision whenever the operator's operand has it.
        rmatmat: Gives `A.H @ X`.
        device: Where its vectors are.
    """

    ndim = 2
    # Makes NumPy's operators defer to these.
    __array_ufunc__ = None
    # Whether the functions take operands that are more precise than `dtype`.
    _widens = False

    def __init__(
        self,
        shape: Any = None,
        matvec: Any = None,
        rmatvec: Function | None = None,
        matmat: Function | None = None,
        dtype: DTypeLike | None = None,
        rmatmat: Function | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> None:
        if isinstance(matvec, Sequence):  # a subclass's (dtype, shape)
            dtype, shape, matvec = shape, matvec, None
        for name, function in zip(_PRODUCTS, (matvec, matmat, rmatvec, rmatmat), strict=True):
            if function is None:
                continue
            if not callable(function):
                raise ArgumentError(f"{name} must be a function, not {describe(function)}")
            setattr(self, f"_{name}", function)
        self.device = Device(device)
        self.dtype: DType = _dtypes.float32
        self.shape: tuple[int, int] = shape
        self.shape = self._compile().shape
        self.dtype = self._probe() if dtype is None else as_dtype(rounded_dtype(dtype))
        self.dtype = self._compile().dtype
        self._widens = dtype is None

    @cached_property
    def device(self) -> Device:
        """The default one, for a subclass that only sets its `shape` and `dtype`."""
        return Device()

    def _probe(self) -> DType:
        name = "_matvec" if hasattr(self, "_matvec") else "_matmat"
        shape = (self.shape[1],) if name == "_matvec" else (self.shape[1], 1)

        def result_for(dtype: str) -> DType:
            zeros = _convert.asarray(np.zeros(shape, dtype), device=self.device)
            return _convert.borrow(getattr(self, name)(zeros)).dtype

        # As in SciPy, int8 takes on the dtype of whatever the function holds. A function that holds
        # none, or takes no integers, is asked again.
        with suppress(Exception):
            if (held := result_for("int8")).kind in "fc":
                return held
        refusals: list[Exception] = []
        for dtype in ("float64", "float32", "complex128", "complex64"):
            try:
                return result_for(dtype)
            except (ArgumentError, Unsupported) as error:
                refusals.append(error)
        raise refusals[0]

    def _compile(self) -> _Operator:
        """As the library takes it, for one product or solve."""
        # Made anew each time: kept, it would close a cycle that the collector cannot see.
        matvec, matmat, rmatvec, rmatmat = (getattr(self, f"_{name}", None) for name in _PRODUCTS)
        if rmatvec is None and rmatmat is None and hasattr(self, "_adjoint"):
            rmatvec = rmatmat = self._apply_adjoint
        return _Operator(
            self.shape, self.dtype, self.device, self._widens, matvec, matmat, rmatvec, rmatmat
        )

    def _apply_adjoint(self: Any, x: Array) -> Any:
        return self._adjoint().dot(x)

    def _compile_adjoint(self) -> _Operator:
        compiled = self._compile()
        try:
            return compiled.adjoint()
        except ArgumentError as error:
            raise NotDefined(str(error)) from None

    def matvec(self, x: ArrayLike) -> Array:
        """`A @ x` for `x` of shape (cols,) or (cols, 1)."""
        return self._compile().matvec(x)

    def rmatvec(self, x: ArrayLike) -> Array:
        """`A.H @ x` for `x` of shape (rows,) or (rows, 1)."""
        return self._compile_adjoint().matvec(x)

    def matmat(self, X: ArrayLike) -> Array:
        """`A @ X` for `X` of shape (cols, k)."""
        return self._compile().matmat(X)

    def rmatmat(self, X: ArrayLike) -> Array:
        """`A.H @ X` for `X` of shape (rows, k)."""
        return self._compile_adjoint().matmat(X)

    def adjoint(self) -> "LinearOperator":
        """The conjugate transpose."""
        return Derived(self._compile_adjoint, methodcaller("adjoint"), self)

    def transpose(self) -> "LinearOperator":
        """The transpose."""
        return Derived(lambda: self._compile().transpose(), methodcaller("transpose"), self)

    @property
    def H(self) -> "LinearOperator":
        """`adjoint()`."""
        return self.adjoint()

    @property
    def T(self) -> "LinearOperator":
        """`transpose()`."""
        return self.transpose()

    def dot(self, x: Any) -> Any:
        """The product with an array, which is an array, or with a number or an operator."""
        if isinstance(x, dist.Vector):
            return dist.Vector(x.comm, self.dot(x.local))
        if isinstance(x, Array) and x.ndim == 0 and x.dtype.kind in "fc":
            return _scaling(x, self).dot(self)
        if is_number(x):
            factor = unboxed(x)
            return Derived(lambda: self._compile() * factor, mul, self, factor)
        if not _is_operator(x):
            return self._compile().dot(x)
        other = as_operator(x, self.device)
        return Derived(lambda: self._compile() @ other._compile(), matmul, self, other)

    __call__ = __mul__ = dot

    def __matmul__(self, x: Any) -> Any:
        if is_number(x):
            raise ArgumentError("@ takes no number; use *")
        return self.dot(x)

    def __rmatmul__(self, x: Any) -> Any:
        if is_number(x):
            raise ArgumentError("@ takes no number; use *")
        return as_operator(x, self.device).dot(self) if _is_operator(x) else self._compile().rdot(x)

    def __rmul__(self, x: Any) -> Any:
        return self.dot(x) if is_number(x) else self.__rmatmul__(x)

    def __truediv__(self, x: complex) -> Any:
        return self.dot(1 / x) if is_number(x) else NotImplemented

    def __neg__(self) -> Any:
        return self.dot(-1)

    def __add__(self, x: OperatorLike) -> "LinearOperator":
        other = as_operator(x, self.device)
        return Derived(lambda: self._compile() + other._compile(), add, self, other)

    def __sub__(self, x: OperatorLike) -> "LinearOperator":
        other = as_operator(x, self.device)
        return Derived(lambda: self._compile() - other._compile(), sub, self, other)

    def __pow__(self, power: int) -> "LinearOperator":
        return Derived(lambda: self._compile() ** power, pow, self, power)

    def __repr__(self) -> str:
        rows, cols = self.shape
        return f"<{rows}x{cols} LinearOperator of {self.dtype.name} on {self.device}>"


_place_objects_of(LinearOperator)


class Derived(LinearOperator):
    """One that is made anew from matrices or operators for each use, and so follows them.

    `recipe` is a public function and the arguments from which it makes this operator, for `pickle`.
    """

    def __init__(self, make: Callable[[], _Operator], *recipe: Any) -> None:
        self._make = make
        if recipe:
            remember(self, Recipe(recipe[0], recipe[1:]))
        compiled = make()
        self.shape, self.dtype, self.device = compiled.shape, compiled.dtype, compiled.device

    def _compile(self) -> _Operator:
        return self._make()

    __reduce_ex__ = reduce_by_recipe
    __copy__ = copy_by_recipe


class Fixed(Derived):
    """One of the library's own, such as a preconditioner."""

    def __init__(self, compiled: _Operator) -> None:
        super().__init__(lambda: compiled)


def aslinearoperator(A: OperatorLike, *, device: DeviceLike | None = None) -> LinearOperator:
    """An operator from a dense, sparse or distributed matrix, or from an object with `matvec`.

    It follows later writes to a matrix of Tercet's, unless `device` moves that. The functions of an
    object that is not Tercet's, such as an operator of SciPy's, get NumPy arrays, which on a GPU
    means two transfers for each product.
    """
    if isinstance(A, dist.Matrix):
        A = A.as_operator()
    given: Any = A
    if isinstance(A, LinearOperator):
        if device is not None and Device(device) != A.device:
            raise ArgumentError(f"an operator on {A.device} cannot be moved to {Device(device)}")
        return A
    if isinstance(A, SparseMatrix) or not hasattr(A, "matvec"):
        convert = sparse.asarray if _is_operator(A) else _convert.operand
        stays = isinstance(A, Array | SparseMatrix) and (
            device is None or Device(device) == A.device
        )
        matrix = given if stays else convert(given, device=device)
        return Derived(lambda: _Operator.from_matrix(matrix), aslinearoperator, matrix)
    matvec, matmat, rmatvec, rmatmat = (_on_host(getattr(A, name, None)) for name in _PRODUCTS)
    shape, dtype = getattr(A, "shape", None), getattr(A, "dtype", None)
    result = LinearOperator(shape, matvec, rmatvec, matmat, dtype, rmatmat, device=device)
    result._widens = True  # as in SciPy, whose functions get the operand as it is
    return result


def as_operator(obj: OperatorLike, device: Device) -> LinearOperator:
    """An operand as an operator. One from the host goes to `device`."""
    placed = isinstance(obj, Array | SparseMatrix | LinearOperator | dist.Matrix)
    return aslinearoperator(obj, device=None if placed else device)


def _scaling(factor: Array, a: LinearOperator) -> LinearOperator:
    """Multiplies the products of `a` by an array, whose derivative a plain number would lose."""
    dtype = a.dtype if factor.dtype.kind == "f" else as_dtype(np.result_type(a.dtype, "complex64"))
    if factor.device != a.device:
        factor = factor.astype(dtype).to_device(a.device)  # which may lack double precision
    forward, backward = factor.copy().__mul__, factor.conj().__mul__
    shape = (a.shape[0], a.shape[0])
    return Fixed(_Operator(shape, dtype, a.device, True, forward, forward, backward, backward))


def _is_operator(x: object) -> bool:
    return isinstance(x, SparseMatrix | dist.Matrix) or is_scipy_sparse(x) or hasattr(x, "matvec")


def _on_host(function: Function | None) -> Function | None:
    return None if function is None else lambda x: function(np.array(x))
