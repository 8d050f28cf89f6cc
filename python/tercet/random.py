"""Random arrays, with the methods of NumPy's `Generator`, and quasi-random points.

Each element depends only on the seed, the number of the draw and its own position. Integers and
uniform values have the same bits on every device; the other distributions agree to rounding.
"""

from tercet._core.random import *  # noqa: F403
from tercet._core.random import __all__ as __all__
