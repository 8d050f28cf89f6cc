"""Writes the stubs of the extension, as tercet/_core/**/__init__.pyi. The build runs it.

python write_stubs.py FOLDER, where FOLDER holds the built package
"""

import importlib
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from nanobind.stubgen import StubGen

# An array's `==` gives an array and its `__hash__` is None, and some overloads overlap.
HEADER = """# Generated from the bindings by write_stubs.py.
# mypy: disable-error-code="assignment, misc, override, overload-overlap, type-arg"
"""


class Writer(StubGen):
    """nanobind's generator, taught the functions and named tuples that python/src/binding makes."""

    def is_function(self, tp: type) -> bool:
        return is_bound_function(tp) or super().is_function(tp)

    def simplify_types(self, s: str) -> str:
        # Inside the class Array, `numpy` is a method.
        if "numpy.typing.NDArray" in s:
            s = s.replace("numpy.typing.NDArray", self.bind("numpy.typing", "NDArray"))
        return super().simplify_types(s)

    def put_function(self, fn: Any, name: str | None = None, parent: object = None) -> None:
        function: Any = fn.__func__ if isinstance(fn, staticmethod) else fn
        if name == "__getattribute__":  # it only words errors, and would declare every name
            return
        if not is_bound_function(type(function)):
            super().put_function(fn, name, parent)
            return
        overloads = function.__nb_signature__
        for text, doc, defaults in overloads:
            if len(overloads) > 1:
                self.write_ln("@" + self.bind("typing", "overload"))
            if function is not fn:
                self.write_ln("@staticmethod")
            # A setter takes the name of its property.
            named = f"def {name}{text[text.index('(') :]}"
            self.put_nb_overload(function, (named, doc, defaults))

    def put_type(self, tp: Any, name: str | None) -> None:
        if not issubclass(tp, tuple):
            super().put_type(tp, name)
            return
        self.write_ln(f"class {name}({self.bind('typing', 'NamedTuple')}):")
        self.depth += 1
        self.put_docstr(tp.__doc__)
        for field, annotation in tp.__annotations__.items():
            self.write_ln(f"{field}: {self.simplify_types(annotation)}")
        self.depth -= 1
        self.write("\n")


def is_bound_function(tp: type) -> bool:
    return (tp.__module__, tp.__name__) == ("tercet._core", "function")


def write(module: ModuleType, folder: Path) -> None:
    # The members name the public module as their home, so the generator is shown that name.
    public = ModuleType(module.__name__.replace("._core", ""))
    text = HEADER + ("__version__: str\n" if hasattr(module, "__version__") else "")
    for name, value in vars(module).items():
        if isinstance(value, ModuleType):
            text += f"from {module.__name__} import {name} as {name}\n"
            write(value, folder / name)
        elif not name.startswith("__"):
            setattr(public, name, value)
            if isinstance(value, type):
                value.__module__ = public.__name__
    writer = Writer(public, include_private=True)
    writer.put(public)
    folder.mkdir(parents=True, exist_ok=True)
    text += f"{writer.get()}\n__all__ = {getattr(module, '__all__', [])}\n"
    (folder / "__init__.pyi").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    stubs = Path(sys.argv[1], "tercet", "_core")
    shutil.rmtree(stubs, ignore_errors=True)
    write(importlib.import_module("tercet._core"), stubs)
