"""Arrays and sparse matrices that are split by rows among processes, on MPI and NCCL.

Every rank makes the same calls in the same order. An error that all ranks meet is raised on all,
and one that only some meet ends the job.
"""

from tercet._core.dist import Communicator, Matrix, Partition, Traffic, Vector, inner, norm, qr

__all__ = ["Communicator", "Matrix", "Partition", "Traffic", "Vector", "inner", "norm", "qr"]
