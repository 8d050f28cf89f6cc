"""Arrays and sparse matrices that are split by rows among ranks: processes, or threads of one.

Every rank makes the same calls in the same order. An error that all ranks meet is raised on all,
and one that only some meet ends the job, or is raised on the other ranks if they are threads.
"""

from tercet._core.dist import *  # noqa: F403
from tercet._core.dist import __all__ as __all__
