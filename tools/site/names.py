"""A public name of either language, and the rule for when it counts as documented.

A name needs a comment or a docstring of its own, unless one of these says all that it would:

- It is an operator, a constructor, a destructor, an override, an enumerator, a constant's value, a
  field of a named tuple, or a part of a protocol, such as `begin`.
- It is an overload of a documented function.
- A `//` comment heads its paragraph of the header, or the comment above it in that paragraph, or
  that of its class or module, mentions it in backticks.
- It is a member in `GLOSSARY`, which means the same in every class.
- It is a type named ...Options or ...Result. The reference lists the functions that use it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

GLOSSARY = {
    "axes": "The axes to work along. Negative ones count from the end.",
    "axis": "The axis to work along. A negative one counts from the end.",
    "cols": "The number of columns.",
    "device": "The device that holds the data.",
    "dtype": "The type of the elements.",
    "keepdims": "Keeps each reduced axis, with length 1.",
    "ndim": "The number of dimensions.",
    "nnz": "The number of stored entries.",
    "rows": "The number of rows.",
    "shape": "The length of each dimension.",
}


@dataclass
class Name:
    # Sphinx's directive, such as "py:function".
    kind: str
    # The module, namespace or class that holds it.
    scope: str
    name: str
    signature: str
    # Markdown.
    text: str = ""
    # Whether the rule above spares it a text of its own.
    obvious: bool = False
    # For a message: a file and a line, or a module.
    where: str = ""
    # Prose that comes before it, about it and the names that follow.
    preface: str = ""
    # Whether it is listed with the name before it, under that one's text.
    joined: bool = False
    flags: list[str] = field(default_factory=list)
    members: list["Name"] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"{self.scope}{'.' if self.kind.startswith('py:') else '::'}{self.name}"


@dataclass
class Unit:
    """A Python module or a C++ header."""

    title: str
    text: str
    names: list[Name]


def walk(names: Iterable[Name]) -> Iterator[Name]:
    for name in names:
        yield name
        yield from walk(name.members)


def every_name(units: Iterable[Unit]) -> list[Name]:
    return [name for unit in units for name in walk(unit.names)]


def mentions(text: str, name: str) -> bool:
    return any(name in re.findall(r"\w+", code) for code in re.findall(r"`([^`]+)`", text))


def section(paragraph: str) -> tuple[str, list[str]] | None:
    """The heading and the indented items of a docstring's paragraph such as "Args:"."""
    if not (found := re.fullmatch(r"(\w+):\n( {4}.*)", paragraph, re.DOTALL)):
        return None
    return found[1], [" ".join(item.split()) for item in re.split(r"\n {4}(?! )", found[2])]


def explain(units: list[Unit]) -> None:
    """Applies the parts of the rule that the two languages share."""
    names = every_name(units)
    documented = {name.path for name in names if name.text}
    for name in names:
        name.obvious |= name.path in documented
        for member in name.members:
            if not member.text and not member.obvious:
                member.obvious = mentions(name.text, member.name)
                member.text = "" if member.obvious else GLOSSARY.get(member.name, "")
        if name.name.endswith(("Options", "Result")) and not name.text:
            word = re.compile(rf"\b{name.name}\b")
            users = (n for n in names if n is not name and word.search(n.signature))
            if listed := ", ".join(dict.fromkeys(f"`{_short(n, name.scope)}`" for n in users)):
                noun = "options" if name.name.endswith("Options") else "result"
                name.text = f"The {noun} of {listed}."


def _short(name: Name, scope: str) -> str:
    path = name.scope if name.scope.endswith(f"::{name.name}") else name.path
    return re.sub(rf"^(?:{re.escape(scope)}|tercet)(?:\.|::)", "", path)


def undocumented(units: list[Unit]) -> list[str]:
    """A message for each name that lacks a text."""
    lacking = (name for name in every_name(units) if not name.text and not name.obvious)
    return [f"{name.where}: {name.path} is not documented" for name in lacking]
