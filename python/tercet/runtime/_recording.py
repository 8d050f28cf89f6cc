"""Graphs, which record operations to replay them, and traces, which record them for Perfetto."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from tercet._core import Array
from tercet._core import runtime as native
from tercet._errors import ArgumentError, describe
from tercet.typing import DeviceLike

T = TypeVar("T")
Number: TypeAlias = complex | np.number[Any] | np.bool | Array


class Graph(Generic[T]):
    """Runs `work(*scalars, **named)` once, and records what it queues on the device.

    A replay runs the same kernels on the present contents of the same arrays, which the graph
    keeps. Shapes are fixed, and so are all numbers but those given here. Each of those reaches
    `work` as an array without dimensions, which a `Kernel` takes for a number too. Its dtype is the
    one that `asarray` gives, so pass `numpy.float32(0.1)` for single precision.

    An operation that waits for the device, moves data to or from the host, or runs on another
    device raises Unsupported with its name. A graph that is captured or replayed inside `work`
    becomes part of this one.

    Attributes:
        result: What `work` returned. Each replay overwrites the arrays in it.
    """

    result: T

    def __init__(
        self, device: DeviceLike | None, work: Callable[..., T], *scalars: Number, **named: Number
    ) -> None:
        if not callable(work):
            raise ArgumentError(f"work must be callable, not {describe(work)}")
        self._positional, self._names = len(scalars), list(named)
        values: list[Any] = [*scalars, *named.values()]
        arrays: list[Array] = []
        results: list[T] = []

        def call() -> None:
            by_name = dict(zip(named, arrays[len(scalars) :], strict=True))
            results.append(work(*arrays[: len(scalars)], **by_name))

        dtypes = [getattr(value, "dtype", None) for value in values]
        self._native = native._Graph(device, call, values, dtypes, arrays)
        (self.result,) = results

    def replay(self, *scalars: Number, **named: Number) -> T:
        """Queues the sequence and gives `result`. Raises StaleBuffer after a loss of the device.

        New scalars are given as they were to the constructor. One that is left out keeps its value.
        """
        if len(scalars) > self._positional:
            raise ArgumentError(
                f"replay: the graph has {self._positional} scalars by position, not {len(scalars)}"
            )
        values: list[Any] = list(scalars)
        if named:
            if unknown := named.keys() - self._names:
                raise ArgumentError(f"replay: the graph has no scalar named {min(unknown)!r}")
            values += [None] * (self._positional - len(scalars))
            values += map(named.get, self._names)
        self._native.replay(values)
        return self.result

    def to_dot(self) -> str:
        """The sequence in Graphviz's DOT: a node for each kernel, a cluster per inner graph."""
        return self._native.to_dot()

    @property
    def size(self) -> int:
        """The count of kernels."""
        return self._native.size


@contextmanager
def trace(path: str | PathLike[str]) -> Iterator[None]:
    """Records the calls, kernels, compilations, jobs and restarts of the whole process.

    The file, which Perfetto opens, is written when the block ends, however it ends. One trace runs
    at a time, and it slows small kernels down.
    """
    if not isinstance(path, str | PathLike):
        raise ArgumentError(f"path must be a file's name, not {describe(path)}")
    running = native._Trace()
    try:
        yield
    finally:
        running.save(path)
