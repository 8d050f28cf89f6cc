"""The library's `dist::Transport`, on a communicator of mpi4py's."""

import functools
import sys
import time
import traceback
import weakref
from types import TracebackType
from typing import Any, TypeAlias

import numpy as np

from tercet._errors import ArgumentError, Error, describe

Messages: TypeAlias = list[tuple[int, memoryview]]


class Transport:
    """Works on duplicates of the communicator, so its messages never meet the program's."""

    def __init__(self, comm: Any) -> None:
        # Importing it would start MPI, and whoever has a communicator has done both.
        mpi: Any = sys.modules.get("mpi4py.MPI")
        if mpi is None or not isinstance(comm, mpi.Intracomm) or not comm:
            raise ArgumentError(
                f"comm must be an intracommunicator of mpi4py's, or None, not {describe(comm)}"
            )
        if not mpi.Is_initialized() or mpi.Is_finalized():
            raise ArgumentError("MPI is not running")
        self._mpi = mpi
        self._comm, self._failures = comm.Dup(), comm.Dup()
        weakref.finalize(self, _free, mpi, self._comm, self._failures)
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self._ops = (mpi.SUM, mpi.MAX, mpi.MIN)
        self._types = {
            "int32": mpi.INT32_T,
            "int64": mpi.INT64_T,
            "uint32": mpi.UINT32_T,
            "uint64": mpi.UINT64_T,
            "float32": mpi.FLOAT,
            "float64": mpi.DOUBLE,
        }
        self._requests: list[Any] = []
        self._expected: list[tuple[int, int]] = []
        if self.size > 1:
            _abort_on_uncaught(mpi)

    def all_reduce(self, data: memoryview, dtype: str, op: int) -> None:
        self._comm.Allreduce(self._mpi.IN_PLACE, [data, self._types[dtype]], self._ops[op])

    def reduce(self, data: memoryview, dtype: str, op: int, root: int) -> None:
        own = [data, self._types[dtype]]
        buffers = (self._mpi.IN_PLACE, own) if root == self.rank else (own, None)
        self._comm.Reduce(*buffers, self._ops[op], root)

    def reduce_scatter(self, terms: memoryview, own: memoryview, dtype: str, op: int) -> None:
        kind = self._types[dtype]
        self._comm.Reduce_scatter_block([terms, kind], [own, kind], self._ops[op])

    def broadcast(self, data: memoryview, root: int) -> None:
        self._comm.Bcast(data, root)

    def all_gather(self, own: memoryview, result: memoryview) -> None:
        self._comm.Allgather(own, result)

    def all_to_all(self, own: memoryview, result: memoryview) -> None:
        self._comm.Alltoall(own, result)

    def start(self, sends: Messages, receives: Messages) -> None:
        self._expected = [(peer, len(data)) for peer, data in receives]
        self._requests = [self._comm.Irecv(data, peer, 0) for peer, data in receives]
        self._requests += [self._comm.Isend(data, peer, 0) for peer, data in sends]

    def finish(self) -> None:
        statuses: list[Any] = []
        self._mpi.Request.Waitall(self._requests, statuses)
        for (peer, size), status in zip(self._expected, statuses, strict=False):
            if status.Get_count() != size:
                raise Error(
                    f"rank {peer} sent a message of another size; every rank must make the same "
                    "calls"
                )

    def split(self, color: int, key: int) -> "Transport | None":
        part = self._comm.Split(self._mpi.UNDEFINED if color < 0 else color, key)
        if not part:
            return None
        transport = Transport(part)
        part.Free()
        return transport

    def all_arrive(self, step: int, seconds: float) -> bool:
        steps = np.array([step, -step])
        request = self._failures.Iallreduce(self._mpi.IN_PLACE, steps, self._mpi.MAX)
        self._requests.append(request)  # which keeps `steps` for MPI
        end = time.monotonic() + seconds
        while not request.Test():
            if time.monotonic() >= end:
                return False
            time.sleep(0.001)
        return bool(steps[0] == -steps[1])

    def abort(self, message: bytes) -> None:
        try:
            text = message.decode(errors="backslashreplace")
            print(f"tercet: {text}", file=sys.stderr, flush=True)
            sys.stdout.flush()
        finally:
            self._comm.Abort(1)


def _free(mpi: Any, *comms: Any) -> None:
    if not mpi.Is_finalized():
        for comm in comms:
            comm.Free()


@functools.cache
def _abort_on_uncaught(mpi: Any) -> None:
    """A rank that an exception ends would else wait in MPI_Finalize, and the others for it."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            show(kind, error, trace)
            sys.stderr.flush()
            sys.stdout.flush()
        finally:
            if not mpi.Is_finalized():
                mpi.COMM_WORLD.Abort(1)

    sys.excepthook = hook


def describe_failure(error: BaseException | None) -> str | None:
    """What ended a `with` block, unless all went well."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return None
    return "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()
