"""Queues of jobs for devices that are restarted when they are lost."""

import concurrent.futures
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import SimpleNamespace, TracebackType
from typing import Any, Self, TypeVar

from tercet._core import Array, Device
from tercet._core import runtime as native
from tercet._core.runtime import Restart, Stats
from tercet._errors import ArgumentError, describe
from tercet.runtime._exit import close_when_forgotten
from tercet.runtime._future import Future
from tercet.runtime._jobs import as_job
from tercet.runtime._resident import Resident, on_host
from tercet.typing import DeviceLike

T = TypeVar("T")
Callback = TypeVar("Callback", bound=Callable[[Restart], object])


class _Closed(ArgumentError, RuntimeError):
    """An `Executor` that has been shut down raises RuntimeError."""


class _Executor(concurrent.futures.Executor):
    _native: native._Supervisor | native._Pool
    _closed = False

    @property
    def _supervisors(self) -> tuple["Supervisor", ...]:
        raise NotImplementedError

    def submit(  # type: ignore[override]
        self,
        fn: Callable[..., T],
        /,
        *args: Any,
        retries: int = 0,
        timeout: float | None = None,
        block: bool = False,
        prefer: "int | Supervisor | DeviceLike | None" = None,
        **kwargs: Any,
    ) -> Future[T]:
        """Queues `fn(*args, **kwargs)`, which runs in this process under the caller's options.

        Args:
            fn: Gets the device before `args` if it has a parameter left for it. To outlive a
                loss, what it returns should be on the host.
            retries: How often it is run again after DeviceLost, so it must be safe to repeat.
            timeout: Seconds from the start of each attempt, leaving out kernel compilation. Past
                them the future raises Timeout, the job's calls of Tercet raise it too, and the
                worker is replaced.
            block: Whether a full queue makes this call wait rather than raise QueueFull.
            prefer: The member of a pool, or its index or device, that takes the job while it is
                healthy and its queue has room.
        """
        if self._closed:
            raise _Closed(f"submit: the {type(self).__name__.lower()} is closed")
        future = Future(as_job(fn, args, kwargs), self)
        member = None if prefer is None else self._index_of(prefer)
        future._ticket = self._native.submit(future, retries, timeout, block, member)
        return future

    def _index_of(self, member: "int | Supervisor | DeviceLike") -> int:
        # An isolated device also goes by the name of its GPU.
        name = f"{member}:0" if member in ("cuda", "webgpu") else str(member)
        for index, one in enumerate(self._supervisors):
            if member is one or name in (
                str(index),
                str(one.device),
                str(one.device).split("/")[0],
            ):
                return index
        devices = ", ".join(str(one.device) for one in self._supervisors)
        raise ArgumentError(f"submit: prefer is {member!r}, which is not one of {devices}")

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        retries: int = 0,
        **options: Any,
    ) -> Iterator[T]:
        """Submits a job for each item, and yields their results in order, as any `Executor` does.

        It waits for room in the queue. `timeout` is for all the results together, and stops no
        job. `retries` is that of `submit`.
        """
        jobs: Any = SimpleNamespace(submit=partial(self.submit, retries=retries, block=True))
        return concurrent.futures.Executor.map(jobs, fn, *iterables, timeout=timeout, **options)

    def on_restart(self, callback: Callback) -> Callback:
        """Calls `callback(restart)` after each restart from now on. Also works as a decorator.

        It runs on a thread of the supervisor's, with the residents back on the device. Jobs wait
        until it returns or submits one. What it raises goes to `sys.unraisablehook`.
        """
        if not callable(callback):
            raise ArgumentError(f"on_restart: callback must be callable, not {describe(callback)}")
        for one in self._supervisors:
            # Held here, so that a callback which refers to its supervisor can be collected with it.
            one._callbacks.append(callback)
            one._native.on_restart(partial(_tell, weakref.ref(one), len(one._callbacks) - 1))
        return callback

    def resident(self, values: Any) -> Resident[Any]:
        """Takes a snapshot of a dense or sparse array, and keeps it on the device."""
        snapshot = on_host(values)
        if isinstance(snapshot, Array):
            return Resident(self._native.resident_array(snapshot), self)
        return Resident(self._native.resident_matrix(snapshot), self)

    def close(self, *, cancel: bool = False) -> None:
        """Takes no more jobs, and waits until the threads and the worker are gone.

        Waiting jobs run first. With `cancel` they are cancelled, and the worker is stopped under
        those that run. Arrays on an isolated device are stale afterwards. Ctrl-C during the wait
        stops the jobs.
        """
        self._closed = True
        try:
            self._native.close(cancel)
        except KeyboardInterrupt:
            self._native.abandon()
            raise

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Closes as any `Executor` does: jobs that run are never stopped, and it need not wait."""
        self._closed = True
        for one in self._supervisors:
            one._native.shutdown(cancel_futures)
        if wait:
            self.close()
        else:
            threading.Thread(target=self.close, daemon=False).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._native.abandon()
        else:
            self.close(cancel=error is not None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        import asyncio

        await asyncio.to_thread(self.__exit__, kind, error, traceback)


def _tell(owner: "weakref.ref[Supervisor]", index: int, restart: Restart) -> None:
    if (supervisor := owner()) is not None:
        supervisor._callbacks[index](restart)


class Supervisor(_Executor):
    """A queue of jobs for one device, which is restarted when it is lost.

    It is a `concurrent.futures.Executor`, and also works in `async with`.

    Args:
        device: A device or its name. An isolated one loads no GPU driver in this process.
        isolated: Whether a worker process owns the device. Only that survives illegal addresses,
            hangs and aborts. Defaults to True for a GPU; the CPU has no worker.
        max_restarts: After this many within `window` seconds, the next loss fails all jobs
            until `reset`.
        queue: The most jobs that wait, besides those that run.
        streams: The jobs that run at once, each on a thread and a stream of its own.
        unresponsive: A worker that shows no sign of life for this many seconds is replaced. One
            that waits for a kernel does show it: only a job's `timeout` ends that.
    """

    _native: native._Supervisor

    def __init__(
        self,
        device: DeviceLike,
        *,
        isolated: bool | None = None,
        max_restarts: int = 3,
        window: float = 60,
        queue: int = 1024,
        streams: int = 4,
        unresponsive: float = 10,
    ) -> None:
        if not isinstance(device, Device | str):
            raise ArgumentError(f"device must be a Device or its name, not {describe(device)}")
        self._native = native._Supervisor(
            str(device), isolated, max_restarts, window, queue, streams, unresponsive
        )
        self._callbacks: list[Callable[[Restart], object]] = []
        close_when_forgotten(self, self._native)

    @property
    def _supervisors(self) -> tuple["Supervisor", ...]:
        return (self,)

    @property
    def device(self) -> Device:
        """If isolated, a device of its own. It works outside jobs too, where nothing is retried."""
        return self._native.device

    @property
    def generation(self) -> int:
        """Rises each time the device is lost."""
        return self.device.generation

    @property
    def worker_pid(self) -> int | None:
        """Waits for a restart that is under way. None if there is no worker."""
        return self._native.worker_pid()

    def stats(self) -> Stats:
        """The queue, the latencies, the restarts, and the device's memory and kernel cache."""
        return self._native.stats()

    def reset(self) -> None:
        """Forgets the restarts so far and, if they were spent, starts the device again."""
        self._native.reset()

    def __repr__(self) -> str:
        return f"<Supervisor of {self.device}, generation {self.generation}>"


class Pool(_Executor):
    """Sends each job to the healthy member that has the fewest for each of its streams.

    A job moves to another member to be retried, or when its own has spent its restarts. Closing
    the pool closes its members.

    Args:
        members: Supervisors, or devices for which to make them with the default options.
    """

    def __init__(self, members: Iterable[Supervisor | DeviceLike]) -> None:
        if isinstance(members, str) or not isinstance(members, Iterable):
            raise ArgumentError(f"members must be a list of supervisors, not {describe(members)}")
        self._members = tuple(m if isinstance(m, Supervisor) else Supervisor(m) for m in members)
        self._native = native._Pool([member._native for member in self._members])

    @property
    def _supervisors(self) -> tuple[Supervisor, ...]:
        return self._members

    @property
    def members(self) -> tuple[Supervisor, ...]:
        """The supervisors, in the order given."""
        return self._members

    def stats(self) -> list[Stats]:
        """Those of each member."""
        return [member.stats() for member in self._members]
