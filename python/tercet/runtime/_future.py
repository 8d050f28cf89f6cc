"""The result of a job."""

import _thread
import concurrent.futures
import contextvars
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from tercet._core import Device
from tercet._core import runtime as native
from tercet._errors import DeviceLost, Error

T = TypeVar("T")

# A result that comes this soon is waited for without going to sleep.
_LINGER = 0.003
_open_options = native._open_options


class _LazyCondition(_thread.RLock):  # type: ignore[misc]
    """A lock that makes its `threading.Condition` only when a thread must sleep.

    Making and entering a condition is Python code, and would be most of what a short job costs.
    """

    _sleepers: threading.Condition | None = None

    def wait(self, timeout: float | None = None) -> bool:
        if self._sleepers is None:
            self._sleepers = threading.Condition(self)
        return self._sleepers.wait(timeout)

    def notify_all(self) -> None:
        if self._sleepers is not None:
            self._sleepers.notify_all()


class Future(concurrent.futures.Future[T]):
    """A `concurrent.futures.Future` that can also be awaited.

    It is done once the device has finished what the job queued. Callbacks run on the supervisor's
    threads, and should not wait for another job.
    """

    _ticket: native._Ticket
    # The fields of the base class, whose `__init__` would make a condition.
    _state = "PENDING"
    _result: Any = None
    _exception = None
    _ending: Any = None

    def __init__(self, job: Callable[[Device], T], owner: object) -> None:
        self._condition = _LazyCondition()  # type: ignore[assignment]
        self._waiters = []
        self._done_callbacks: list[object] = []
        # The owner is held so that a supervisor stays open while it has work.
        self._work: tuple[Callable[[Device], T], contextvars.Context, object] | None
        # The supervisor carries the caller's options, and gives the job a stream of its own.
        context = contextvars.copy_context()
        if _open_options.get(None) is not None:
            context.run(_open_options.set, None)
        self._work = (job, context, owner)
        self._starting = threading.Lock()

    def cancel(self) -> bool:
        """Stops a job that has not started. False if it is too late."""
        return self._ticket.cancel() and super().cancel()

    def result(self, timeout: float | None = None) -> T:
        """Waits for the job's value, or raises its error. After a TimeoutError the job goes on."""
        if timeout is None or timeout > _LINGER:
            self._ticket.linger(_LINGER)
        try:
            return super().result(timeout)
        finally:
            del self  # the error's traceback must not hold the future that holds the error

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _attempt(self, device: Device) -> int:
        """Called by the supervisor, once more for each retry."""
        work, self._ending = self._work, None
        if self._starting.acquire(blocking=False):
            self.set_running_or_notify_cancel()
        if work is None:  # it has timed out already
            return native._RAISED
        try:
            self._ending = work[1].run(work[0], device)
        except BaseException as error:
            self._ending = error
            del self, work
            return native._RAISED_LOSS if isinstance(error, DeviceLost) else native._RAISED
        return native._RETURNED

    def _deliver(self, ending: native._Ending | None) -> None:
        """Called by the supervisor at the end, with None if all went well."""
        self._starting.acquire(blocking=False)
        outcome, self._ending, self._work = self._ending, None, None
        if ending is None:
            self.set_result(outcome)
            return
        if ending.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
            return
        try:
            ending.raise_own_error()
        except Error as error:
            outcome = error.with_traceback(None)
        self.set_exception(outcome)
