"""Dense and sparse linear algebra with one API on the CPU and on GPUs."""

from math import e, inf, nan, pi

from tercet import (
    _core,
    _dtypes,
    _errors,
    _hints,
    _inspection,
    _public,
    _recipes,
    autodiff,
    dist,
    fft,
    io,
    linalg,
    nn,
    ops,
    random,
    runtime,
    sparse,
    special,
    tensor,
)
from tercet._convert import asarray, from_dlpack, result_type
from tercet._core import *  # noqa: F403
from tercet._core import __version__
from tercet._dtypes import *  # noqa: F403
from tercet._errors import *  # noqa: F403
from tercet._inspection import *  # noqa: F403
from tercet._scopes import fuse, options

__array_api_version__ = _inspection.API_VERSIONS[-1]
newaxis = None

__all__ = ["autodiff", "dist", "fft", "io", "linalg", "ops", "random", "runtime", "sparse"]
__all__ += ["nn", "special", "tensor"]
__all__ += ["__array_api_version__", "__version__", "e", "inf", "nan", "newaxis", "pi"]
__all__ += ["asarray", "from_dlpack", "fuse", "options", "result_type"]
__all__ += _core.__all__
__all__ += _dtypes.__all__
__all__ += _errors.__all__
__all__ += _inspection.__all__

_public.claim(__name__)
_public.restore_former_modules()
_hints.install()
_recipes.install()
