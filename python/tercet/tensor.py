"""Tensor decompositions, with TensorLy's arguments."""

from tercet._core.tensor import *  # noqa: F403
from tercet._core.tensor import __all__ as __all__
