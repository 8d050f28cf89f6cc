"""Neural-network operations, with the arguments of `torch.nn.functional`."""

from tercet._core.nn import *  # noqa: F403
from tercet._core.nn import __all__ as __all__
