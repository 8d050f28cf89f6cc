"""Runs SciPy's and NumPy's installed tests against Tercet, and counts the outcomes.

    python tools/foreign_suites.py SUITE [--failures] [--files NAME ...] [pytest's options]

The tests stay where they are installed. Their own imports give Tercet's name wherever it has
theirs; the libraries themselves are left as they are. A test counts if it reaches such a name and
needs none that Tercet lacks. The wording of errors is not compared, and no warning is required.
"""

import argparse
import builtins
import contextlib
import importlib
import inspect
import linecache
import os
import re
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pytest
import scipy.sparse

import tercet as tc


@dataclass(frozen=True)
class Suite:
    module: str
    ours: ModuleType
    # Tests that are about what Tercet leaves out by design, as a pattern for their ids.
    left_out: str = "$^"


SUITES = {
    "sparse": Suite(
        "scipy.sparse",
        tc.sparse,
        # Classes but the four of arrays, other than two dimensions, and SciPy's private functions.
        r"test_base\.py::Test(?!(CSR|CSC|COO|BSR)::)"
        r"|/test_(\w+1d|coo|dok|64bit|sparsetools|sputils)\.py",
    ),
    "sparse.linalg": Suite("scipy.sparse.linalg", tc.sparse.linalg),
    "csgraph": Suite("scipy.sparse.csgraph", tc.sparse.csgraph),
    # One matrix of 21 GiB.
    "linalg": Suite("scipy.linalg", tc.linalg, "nofegfault"),
    "numpy.linalg": Suite("numpy.linalg", tc.linalg),
}

# `__array__` looks at its caller, which must not be this module.
_UNCONVERTED = ("__init__", "__array__")

# The names of Tercet's that the running test has called.
reached: set[str] = set()


class DenseResult(np.ndarray[Any, Any]):
    """Keeps the `toarray` of Tercet's arrays, which stand where SciPy has a sparse vector."""

    def toarray(self) -> np.ndarray[Any, Any]:
        return np.asarray(self)


def to_host(x: Any, keep_sparse: bool = False) -> Any:
    """A result as SciPy would give it: NumPy's arrays and scalars, and SciPy's matrices."""
    if isinstance(x, tc.Array):
        dense = np.asarray(x).view(DenseResult if keep_sparse else np.ndarray)
        return dense if x.ndim > 0 else dense[()]
    if isinstance(x, tc.SparseMatrix):
        return x if keep_sparse else x.to_scipy()
    if isinstance(x, tuple | list | tc.linalg.LuFactors):
        kind = getattr(x, "_make", list if isinstance(x, list) else tuple)
        return kind(to_host(part, keep_sparse) for part in x)
    return x


def counted(name: str, ours: Callable[..., Any], theirs: Any, keep_sparse: bool) -> Any:
    class Replacement(type):
        """A class, so that it can stand for one in `isinstance` as well as for a function."""

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            # What a test module computes as it is imported is only input for its tests.
            if not keep_sparse and "PYTEST_CURRENT_TEST" not in os.environ:
                return theirs(*args, **kwargs)
            reached.add(name)
            return to_host(ours(*args, **kwargs), keep_sparse)

        def __instancecheck__(cls, x: Any) -> bool:
            wanted = (getattr(x, "format", ""), "sp")
            return (
                isinstance(x, tc.SparseMatrix) and name.removesuffix("array").strip("_") in wanted
            )

    # Some tests call a function by the names of its parameters.
    members: dict[str, Any] = {"__doc__": ours.__doc__}
    with contextlib.suppress(TypeError, ValueError):
        members["__signature__"] = inspect.signature(ours)
    return Replacement(name, (), members)


def give_numpy_arrays(kind: type) -> None:
    """Makes the members of a class give NumPy's arrays for dense results, if a test calls them."""

    def converting(member: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = member(*args, **kwargs)
            if ".tests." not in sys._getframe(1).f_globals.get("__name__", ""):
                return result
            return to_host(result, keep_sparse=True)

        return call

    for name, member in list(vars(kind).items()):
        if isinstance(member, property) and member.fget is not None:
            setattr(kind, name, member.getter(converting(member.fget)))
        elif isinstance(member, FunctionType | type(tc.sum)) and name not in _UNCONVERTED:
            setattr(kind, name, converting(member))


def counted_class(name: str, ours: Any) -> Any:
    """A class that is written in Python, and is no error, is counted whenever it is constructed."""
    give_numpy_arrays(ours)
    if issubclass(ours, BaseException) or not hasattr(ours.__init__, "__code__"):
        return ours
    construct = ours.__init__

    def note(self: Any, *args: Any, **kwargs: Any) -> None:
        reached.add(name)
        construct(self, *args, **kwargs)

    ours.__init__ = note
    return ours


def replacements(suite: Suite) -> dict[int, Any]:
    """Tercet's object for the identity of each of theirs."""
    theirs = importlib.import_module(suite.module)
    # Sparse matrices are themselves under test, so they are not converted.
    keep_sparse = suite.ours is tc.sparse
    found: dict[int, Any] = {}
    for name in set(theirs.__all__) & set(suite.ours.__all__):
        ours = getattr(suite.ours, name)
        if isinstance(ours, type) and name != "LinAlgError":
            found[id(getattr(theirs, name))] = counted_class(name, ours)
        elif callable(ours) and name != "LinAlgError":
            found[id(getattr(theirs, name))] = counted(
                name, ours, getattr(theirs, name), keep_sparse
            )
    if keep_sparse:
        found |= replacements(SUITES["sparse.linalg"])
        give_numpy_arrays(tc.SparseMatrix)
        dtypes = scipy.sparse._sputils.supported_dtypes
        found[id(dtypes)] = [t for t in dtypes if t not in (np.longdouble, np.clongdouble)]
        found[id(scipy.sparse.sparray)] = tc.SparseMatrix
        found[id(scipy.sparse.issparse)] = lambda x: tc.sparse.issparse(x) or theirs.issparse(x)
    return found


class Disguised(ModuleType):
    """A module as a test sees it."""

    def __init__(self, module: ModuleType, table: dict[int, Any]) -> None:
        super().__init__(module.__name__)
        self._module, self._table = module, table

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        if isinstance(value, ModuleType):
            return Disguised(value, self._table)
        return self._table.get(id(value), value)


def disguise_imports(suite: Suite) -> None:
    table, plain_import = replacements(suite), builtins.__import__
    library = suite.module.partition(".")[0]

    def disguised_import(name: str, globals: Any = None, *rest: Any, **named: Any) -> Any:
        module = plain_import(name, globals, *rest, **named)
        by_test = ".tests.test_" in (globals or {}).get("__name__", "")
        ours = by_test and module.__name__.partition(".")[0] == library
        return Disguised(module, table) if ours else module

    builtins.__import__ = disguised_import


def ignore_wording() -> None:
    plain_raises = pytest.raises

    def raises(expected: Any, *args: Any, **kwargs: Any) -> Any:
        if not args:
            kwargs.pop("match", None)
        return plain_raises(expected, *args, **kwargs)

    def raises_regex(expected: Any, _: str, *call: Any, **kwargs: Any) -> Any:
        return raises(expected, *call, **kwargs)

    def warns(expected: Any = None, *call: Any, **kwargs: Any) -> Any:
        return call[0](*call[1:], **kwargs) if call else contextlib.nullcontext([])

    pytest.raises, pytest.warns = raises, warns  # type: ignore[assignment]
    pytest.ExceptionInfo.match = lambda *_: True  # type: ignore[method-assign]
    np.testing.assert_raises_regex = raises_regex  # type: ignore[assignment]


def judge(suite: Suite, error: BaseException, line: str, called: str) -> str:
    """Why a test failed at `line`, in a call to the module `called`.

    "wrong value" is any comparison that failed, other than of a class, a shape or a layout.
    """
    if isinstance(error, AssertionError) and error.__cause__ is not None:
        error = error.__cause__  # NumPy's tests add the name of the case to it
    text = str(error)
    if suite.ours is tc.sparse and called.startswith("scipy.sparse."):
        return "lacks a name"  # so SciPy's own function got a matrix of Tercet's
    if isinstance(error, AttributeError) and re.search(r"tercet|object has no attribute", text):
        return "lacks a name"
    if isinstance(error, tc.ArgumentError) and re.search("format '(lil|dok|dia)'", text):
        return "lacks a name"
    other_rank = (
        r"(needs a matrix, not|is not the) shape|shapes (\(\d+,\), .*|.*, \(\d+,\)) mismatch"
    )
    if re.search(other_rank, text) and suite.ours is tc.sparse:
        return "other dimensions"
    if re.search(r"spmatrix|matrix_class|not isinstance\(.*sparray", line):
        return "lacks a name"
    if isinstance(error, AssertionError) and re.search(r"\b(repr|str)\(\w+\) ==", line):
        return "compares wording"
    if re.search(r"shares_memory|_inplace|!= overwrite_a|not \(a == ac\)", line):
        return "operand kept"
    if "DID NOT RAISE" in text or re.search("not raised", text):
        return "accepted"
    if not isinstance(error, AssertionError):
        return "refused" if isinstance(error, tc.Error | TypeError) else "other error"
    gap = re.search(r"Max relative difference among violations: (\S+)", text)
    if (
        gap
        and float(gap[1]) < 4 * np.finfo("f" if re.search("float32|complex64", text) else "d").eps
    ):
        return "last digit"
    form = r"isinstance|issparse|type\(| is |\binfo\b|\.(dtype|format|shape|flags|nnz|has_\w+)\b"
    form += r"|hasattr|getrefcount|out\.startswith"
    differs = re.search(r"(shapes|dtypes) .* mismatch", text) or re.search(form, line)
    return "other form" if differs else "wrong value"


class Tally:
    """The plugin that picks the tests, and sorts them by outcome."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        def is_wanted(item: pytest.Item) -> bool:
            slow = item.get_closest_marker("slow") or item.get_closest_marker("xslow")
            return not slow and not re.search(self.suite.left_out, f"/{item.nodeid}")

        wanted = list(filter(is_wanted, items))
        self.counts["left out"] = len(items) - len(wanted)
        items[:] = wanted

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        reached.clear()
        # A test of a class uses matrices that were made for the whole class.
        if isinstance(getattr(getattr(item, "cls", None), "datsp", None), tc.SparseMatrix):
            reached.add("SparseMatrix")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        except (pytest.skip.Exception, pytest.xfail.Exception):
            self.counts["skipped"] += 1
        except (Exception, pytest.fail.Exception) as error:
            self.record_failure(item, error)
        else:
            self.counts["passed" if reached else "not reached"] += 1

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup" and report.failed:
            self.counts["other error"] += 1
            self.failures.append(f"other error | {Path(report.nodeid).name} | in its set-up |")

    def record_failure(self, item: pytest.Item, error: BaseException) -> None:
        if item.get_closest_marker("xfail") or not reached:
            self.counts["skipped" if reached else "not reached"] += 1
            return
        frames = list(traceback.walk_tb(error.__traceback__))
        modules = [frame.f_globals["__name__"] for frame, _ in frames] + [""]
        last = max((i for i, name in enumerate(modules) if ".tests." in name), default=0)
        frame, number = frames[last]
        line = linecache.getline(frame.f_code.co_filename, number).strip()
        kind = judge(self.suite, error, line, modules[last + 1])
        self.counts[kind] += 1
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        self.failures.append(f"{kind} | {Path(item.nodeid).name} | {number}: {line} | {reason}")

    def summary(self) -> str:
        kinds = (
            "passed",
            "wrong value",
            "last digit",
            "other form",
            "accepted",
            "refused",
            "other error",
            "other dimensions",
            "operand kept",
        )
        total = sum(self.counts[kind] for kind in kinds)
        rest = ", ".join(f"{n} {kind}" for kind, n in self.counts.items() if kind not in kinds)
        return (
            f"{self.counts['passed'] / max(total, 1):.1%} of {total} tests that reach Tercet: "
            + ", ".join(f"{self.counts[kind]} {kind}" for kind in kinds if self.counts[kind])
            + f"\nnot counted: {rest}"
        )


def test_files(suite: Suite, names: list[str] | None) -> list[str]:
    folder = Path(importlib.import_module(suite.module).__path__[0])
    files = folder.glob("tests/test_*.py" if suite.ours is tc.sparse else "**/tests/test_*.py")
    wanted = [str(file) for file in sorted(files) if names is None or file.stem in names]
    return [file for file in wanted if not re.search(suite.left_out, file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--failures", action="store_true", help="list each failure and its kind")
    parser.add_argument("--files", nargs="+", help="only these files, such as test_basic")
    arguments, for_pytest = parser.parse_known_args()
    suite = SUITES[arguments.suite]
    tally = Tally(suite)
    files = test_files(suite, arguments.files)
    np.random.seed(0)
    disguise_imports(suite)
    ignore_wording()
    # The project's own configuration of pytest is not read.
    options = ["-c", "/dev/null", f"--rootdir={Path(files[0]).parent}", "-p", "no:cacheprovider"]
    options += ["--assert=plain", "--continue-on-collection-errors", "--tb=line", "-qq"]
    pytest.main([*options, "-W", "ignore", *for_pytest, *files], plugins=[tally])
    if arguments.failures:
        print(*sorted(tally.failures), sep="\n")
    print(tally.summary())


if __name__ == "__main__":
    main()
