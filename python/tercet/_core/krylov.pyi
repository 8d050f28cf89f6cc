from typing import Any

from tercet._core import Array
from tercet._core.operators import Operator

class Result:
    x: Array
    status: str
    iterations: int
    residual_norm: float
    history: list[float]
    info: int

class LeastSquaresResult(Result):
    istop: int
    damped_residual_norm: float
    normal_residual_norm: float
    solution_norm: float
    matrix_norm: float
    condition: float
    variance: Array | None

def cg(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def minres(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def bicgstab(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def cgs(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def qmr(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def gmres(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def lgmres(a: Operator, b: Array, options: dict[str, Any], /) -> Result: ...
def lsqr(a: Operator, b: Array, options: dict[str, Any], /) -> LeastSquaresResult: ...
def lsmr(a: Operator, b: Array, options: dict[str, Any], /) -> LeastSquaresResult: ...
