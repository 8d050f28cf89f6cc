"""Traces for Perfetto."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from tercet._core import runtime as native
from tercet._errors import ArgumentError, describe


@contextmanager
def trace(path: str | PathLike[str]) -> Iterator[None]:
    """Records the calls, kernels, compilations, jobs and restarts of the whole process.

    The file, which Perfetto opens, is written when the block ends, however it ends. One trace runs
    at a time, and it slows small kernels down.
    """
    if not isinstance(path, str | PathLike):
        raise ArgumentError(f"path must be a file's name, not {describe(path)}")
    running = native.Trace()
    try:
        yield
    finally:
        running.save(path)
