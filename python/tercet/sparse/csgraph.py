"""Graph algorithms on sparse matrices, with SciPy's arguments."""

from tercet._core.sparse.csgraph import *  # noqa: F403
from tercet._core.sparse.csgraph import __all__ as __all__
