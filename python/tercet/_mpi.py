"""The library's `dist::Transport`, on a communicator of mpi4py's."""

import ctypes
import functools
import sys
import time
import traceback
import weakref
from collections.abc import Callable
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
        self._comm = comm
        self._keys: list[int] = []
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self.takes_threads = mpi.Query_thread() == mpi.THREAD_MULTIPLE
        self._ops = (mpi.SUM, mpi.MAX, mpi.MIN)
        self._types = {
            "int32": mpi.INT32_T,
            "int64": mpi.INT64_T,
            "uint32": mpi.UINT32_T,
            "uint64": mpi.UINT64_T,
            "float32": mpi.FLOAT,
            "float64": mpi.DOUBLE,
        }
        self._requests: list[Any] = [comm.Ibarrier()]
        self._expected: list[tuple[int, int]] = []
        if self.size > 1:
            _abort_on_uncaught(mpi)

    def open(self) -> None:
        """Comes when all ranks are there, which `done` tells."""
        self._comm, self._aside = self._comm.Dup(), self._comm.Dup()
        weakref.finalize(self, _free, self._mpi, self._keys, self._comm, self._aside)

    # These start a transfer, and the library polls `done`. MPI's own waits spin, and have no limit.

    def all_reduce(self, data: memoryview, dtype: str, op: int, blocks: bool) -> None:
        own = [data, self._types[dtype]]
        self._run_either("allreduce", blocks, self._mpi.IN_PLACE, own, self._ops[op])

    def reduce(self, data: memoryview, dtype: str, op: int, blocks: bool, root: int) -> None:
        own = [data, self._types[dtype]]
        buffers = (self._mpi.IN_PLACE, own) if root == self.rank else (own, None)
        self._run_either("reduce", blocks, *buffers, self._ops[op], root)

    def reduce_scatter(
        self, terms: memoryview, own: memoryview, dtype: str, op: int, blocks: bool
    ) -> None:
        kind = self._types[dtype]
        self._run_either("reduce_scatter_block", blocks, [terms, kind], [own, kind], self._ops[op])

    def _run_either(self, name: str, blocks: bool, *arguments: Any) -> None:
        request = getattr(self._comm, name.capitalize() if blocks else f"I{name}")(*arguments)
        self._requests = [] if blocks else [request]

    def broadcast(self, data: memoryview, root: int, blocks: bool) -> None:
        self._run_either("bcast", blocks, data, root)

    def all_gather(self, own: memoryview, result: memoryview) -> None:
        self._requests = [self._comm.Iallgather(own, result)]

    def all_to_all(self, own: memoryview, result: memoryview) -> None:
        self._requests = [self._comm.Ialltoall(own, result)]

    def start(self, sends: Messages, receives: Messages) -> None:
        self._expected = [(peer, len(data)) for peer, data in receives]
        self._requests = [self._comm.Irecv(data, peer, 0) for peer, data in receives]
        self._requests += [self._comm.Isend(data, peer, 0) for peer, data in sends]

    def done(self) -> bool:
        if not self._expected:
            return bool(self._mpi.Request.Testall(self._requests))
        statuses: list[Any] = []
        if not self._mpi.Request.Testall(self._requests, statuses):
            return False
        expected, self._expected = self._expected, []
        for (peer, size), status in zip(expected, statuses, strict=False):
            if status.Get_count() != size:
                raise Error(
                    f"rank {peer} sent a message of another size; every rank must make the same "
                    "calls"
                )
        return True

    def native_calls(self) -> list[int] | None:
        """What the library needs to use MPI without the GIL, which a call may hold for long.

        That is the addresses of four functions, and the handles of a communicator and of MPI_BYTE.
        """
        mpi = self._mpi
        for library in map(ctypes.CDLL, (mpi.__file__, None)):
            if hasattr(library, "MPI_Isend"):
                functions = (library[f"MPI_{name}"] for name in ("Isend", "Irecv", "Test", "Abort"))
                addresses = [ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions]
                return [*addresses, mpi._handleof(self._aside), mpi._handleof(mpi.BYTE)]
        return None

    def before_closing(self, callback: Callable[[], None]) -> None:
        """Calls it once: before this object goes, or Python exits, or MPI ends."""
        # MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF.
        key = self._mpi.Comm.Create_keyval(delete_fn=lambda *_: callback())
        self._mpi.COMM_SELF.Set_attr(key, None)
        self._keys.append(key)

    def split(self, color: int, key: int) -> Any:
        """A communicator of mpi4py's, which the caller frees, or None."""
        return self._comm.Split(self._mpi.UNDEFINED if color < 0 else color, key) or None

    def all_arrive(self, step: int, seconds: float) -> bool:
        steps = np.array([step, -step])
        request = self._aside.Iallreduce(self._mpi.IN_PLACE, steps, self._mpi.MAX)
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


def _free(mpi: Any, keys: list[int], *comms: Any) -> None:
    if not mpi.Is_finalized():
        for key in keys:
            mpi.COMM_SELF.Delete_attr(key)
            mpi.Comm.Free_keyval(key)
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
