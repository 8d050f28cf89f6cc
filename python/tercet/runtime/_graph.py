"""Operations that are recorded once and replayed."""

from collections.abc import Callable
from typing import Generic, TypeVar

from tercet._convert import DeviceLike
from tercet._core import runtime as native
from tercet._errors import ArgumentError, describe

T = TypeVar("T")


class Graph(Generic[T]):
    """Runs `work()` once, and records what it queues on the device.

    A replay runs the same kernels on the present contents of the same arrays, which the graph
    keeps. Shapes and numbers are fixed. An operation that waits for the device, moves data to or
    from the host, or runs on another device raises Unsupported with its name.

    Attributes:
        result: What `work` returned. Each replay overwrites the arrays in it.
    """

    result: T

    def __init__(self, device: DeviceLike | None, work: Callable[[], T]) -> None:
        if not callable(work):
            raise ArgumentError(f"work must be callable, not {describe(work)}")
        results: list[T] = []
        self._native = native.Graph(device, lambda: results.append(work()))
        (self.result,) = results

    def replay(self) -> T:
        """Queues the sequence and gives `result`. Raises StaleBuffer after a loss of the device."""
        self._native.replay()
        return self.result

    @property
    def size(self) -> int:
        """The count of kernels."""
        return self._native.size()
