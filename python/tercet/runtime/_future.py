"""The result of a job."""

import concurrent.futures
import threading
from collections.abc import Generator
from typing import Any, TypeVar, cast

from tercet._core import runtime as native
from tercet._errors import Error

T = TypeVar("T")

# A result that comes within this many seconds is waited for without going to sleep.
_LINGER = 0.003
_STANDARD_FIELDS = frozenset(vars(concurrent.futures.Future()))
_filling = threading.RLock()


class Future(concurrent.futures.Future[T]):
    """A `concurrent.futures.Future` that can also be awaited.

    It is done once the device has finished what the job queued. Callbacks run on the supervisor's
    threads, and should not wait for another job.
    """

    _ticket: native._Ticket
    # What the job's last attempt returned or raised. The supervisor sets it.
    _outcome: Any = None
    _is_filled = False

    def __init__(self) -> None:
        """Leaves out the base class's fields, whose upkeep would be most of a short job's cost."""

    def __getattr__(self, name: str) -> Any:
        """Fills in those fields at their first use, and has the job's end reported to them."""
        if name not in _STANDARD_FIELDS:
            raise AttributeError(f"'Future' object has no attribute {name!r}")
        with _filling:
            if not self._is_filled:
                standard = concurrent.futures.Future[T]()
                # Other threads see the fields only after a job that has ended is delivered.
                with standard._condition:
                    vars(self).update(vars(standard), _is_filled=True)
                    self._ticket.when_ended(self._deliver)
        return vars(self)[name]

    def cancel(self) -> bool:
        """Stops a job that has not started. False if it is too late."""
        return self._ticket.cancel() and super().cancel()

    def running(self) -> bool:
        """Whether the job has started and not ended."""
        return self._ticket.started() and not self.done()

    def result(self, timeout: float | None = None) -> T:
        """Waits for the job's value, or raises its error. After a TimeoutError the job goes on."""
        patient = timeout is None or timeout > _LINGER
        if patient and self._ticket.succeeds_within(_LINGER) and not self._is_filled:
            return cast("T", self._outcome)
        try:
            return super().result(timeout)
        finally:
            del self  # the error's traceback must not hold the future that holds the error

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _deliver(self) -> None:
        if self._ticket.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
            return
        try:
            returned = self._ticket.returned()
        except Error as error:
            self._outcome = None
            self.set_exception(error.with_traceback(None))
        else:
            (self.set_result if returned else self.set_exception)(self._outcome)
