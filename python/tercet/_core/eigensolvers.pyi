from typing import TypeAlias

from tercet._core import Array
from tercet._core.operators import Operator

_Arguments: TypeAlias = tuple[object, ...]
_Facts: TypeAlias = tuple[bool, int, int, list[float]]
_History: TypeAlias = list[list[float]]

def eigsh(
    a: Operator, options: _Arguments, pencil: _Arguments, /
) -> tuple[Array, Array, _Facts]: ...
def eigs(
    a: Operator, options: _Arguments, pencil: _Arguments, /
) -> tuple[Array, Array, _Facts]: ...
def svds(a: Operator, options: _Arguments, /) -> tuple[Array, Array, Array, _Facts]: ...
def lobpcg(
    a: Operator,
    x: Array,
    b: Operator | None,
    m: Operator | None,
    y: Array | None,
    tol: object,
    maxiter: object,
    largest: bool,
    /,
) -> tuple[Array, Array, _History, _History, _Facts]: ...
