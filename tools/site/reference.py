"""The pages of the reference, in reStructuredText, which Sphinx reads fastest."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby

from names import Name, Unit, every_name, section

# A class with more members than this gets a page of its own.
LARGE_CLASS = 20
# A module with more names than this opens with a table of them.
LARGE_MODULE = 5


class Writer:
    """Turns the Markdown of comments into reStructuredText, with links to the names in it."""

    def __init__(self, units: list[Unit], domain: str) -> None:
        self.domain, self.separator = domain, "." if domain == "py" else "::"
        linkable = ("function", "class", "exception", "struct", "enum-class", "concept", "method")
        self.paths = {n.path for n in every_name(units) if n.kind.partition(":")[2] in linkable}

    def _code(self, code: str, scope: str, signature: str) -> str:
        """A link if `code` is a name that `scope` can see, and no parameter of `signature`."""
        name = re.sub(r"^tc(?=\.|::)", "tercet", code).removesuffix("()")
        if re.fullmatch(r"[\w.:]+", name) and not re.search(rf"\b{name}\b(?![\w ]*\()", signature):
            parts = scope.split(self.separator)
            for depth in range(len(parts), -1, -1):
                if (path := self.separator.join([*parts[:depth], name])) in self.paths:
                    role = "py:obj" if self.domain == "py" else "cpp:any"
                    return f":{role}:`{code} <{path}>`"
        return f"``{code}``"

    def line(self, text: str, scope: str, signature: str = "") -> str:
        pieces = re.split(r"`+ ?([^`]+?) ?`+", text)
        pieces[::2] = (re.sub(r"[\\*|`]|_(?!\w)|(?<=:):$", r"\\\g<0>", p) for p in pieces[::2])
        pieces[1::2] = (rf"\ {self._code(code, scope, signature)}\ " for code in pieces[1::2])
        return "".join(pieces).removeprefix("\\ ").removesuffix("\\ ")

    def prose(self, text: str, scope: str, signature: str = "") -> str:
        """Paragraphs, lists with dashes, sections such as "Args:", and indented code."""
        blocks = []
        for paragraph in re.split(r"\n\s*\n", text.strip("\n")) if text else []:
            if found := section(paragraph):
                items = (re.sub(r"^([\w*, ]+): ", r"`\1`: ", item) for item in found[1])
                body = "".join(f"- {self.line(item, scope, signature)}\n" for item in items)
                blocks.append(f":{found[0]}:\n{_indented(body if found[1][1:] else body[2:])}")
                continue
            if paragraph.startswith(("  ", ">>>")):
                language = "python" if self.domain == "py" else "cpp"
                blocks.append(f".. code-block:: {language}\n\n{_indented(paragraph)}")
                continue
            for item in re.split(r"\n(?=- )", paragraph):
                line = self.line(" ".join(item.split()), scope, signature)
                # Else "A. b" or "1. b" would start a numbered list, and "-x" a list of options.
                blocks.append(f"\\ {line}" if re.match(r"\(?\w+[.)] |-\S", line) else line)
        return "".join(f"{block}\n\n" for block in blocks)

    def entries(self, names: list[Name], nested: bool = False) -> str:
        groups: list[list[Name]] = []
        for name in names:
            if name.joined and groups:
                groups[-1].append(name)
            else:
                groups.append([name])
        text = ""
        for scope, run in groupby(groups, lambda group: group[0].scope):
            if self.domain == "cpp" and not nested:
                text += f".. cpp:namespace:: {scope}\n\n.. rubric:: namespace {scope}\n\n"
            text += "".join(self._entry(group) for group in run)
        return text

    def _entry(self, group: list[Name]) -> str:
        first = group[0]
        signatures = "\n   ".join(name.signature.replace("\\", "\\\\") for name in group)
        flags = "".join(f"   :{flag if ':' in flag else flag + ':'}\n" for flag in first.flags)
        body = self.prose(first.text, first.path, signatures) + self.entries(first.members, True)
        preface = self.prose(first.preface, first.scope, signatures)
        return f"{preface}.. {first.kind}:: {signatures}\n{flags}\n{_indented(body)}"


def _indented(text: str) -> str:
    return textwrap.indent(textwrap.dedent(text), "   ")


def _title(text: str, rule: str = "=") -> str:
    return f"{text}\n{rule * len(text)}\n\n"


def _contents(pages: list[str]) -> str:
    return ".. toctree::\n   :hidden:\n\n" + "".join(f"   {page}\n" for page in pages) + "\n"


def _table(rows: list[tuple[str, str]]) -> str:
    lines = "".join(f"   * - {left}\n     - {right}\n" for left, right in rows)
    return f".. list-table::\n   :class: summary\n\n{lines}\n"


def _first_sentence(text: str) -> str:
    paragraph = " ".join(text.partition("\n\n")[0].split())
    return re.split(r"(?<=[^.]\.) (?=[A-Z`])", paragraph, maxsplit=1)[0]


def python_pages(units: list[Unit]) -> Iterator[tuple[str, str]]:
    """The name and the text of each."""
    writer = Writer(units, "py")

    def summary(names: list[Name]) -> str:
        rows = [
            (f":py:obj:`~{n.path}`", writer.line(_first_sentence(n.text), n.path, n.signature))
            for n in names
            if n.kind != "py:data" and not n.name.endswith("Result")
        ]
        return _table(rows) if len(rows) > LARGE_MODULE else ""

    for unit in units:
        large = [name for name in unit.names if len(name.members) > LARGE_CLASS]
        for name in large:
            text = f"{_title(name.name)}.. py:currentmodule:: {unit.title}\n\n"
            yield name.path, text + writer.entries([name])
        text = f"{_title(unit.title)}.. py:module:: {unit.title}\n\n"
        text += writer.prose(unit.text, unit.title) + summary(unit.names)
        text += _contents([name.path for name in large]) if large else ""
        for heading, kinds in [
            ("Functions", "py:function"),
            ("Classes", "py:class"),
            ("Exceptions", "py:exception"),
            ("Constants", "py:data"),
        ]:
            if names := [n for n in unit.names if n.kind == kinds and n not in large]:
                text += _title(heading, "-") + writer.entries(names)
        yield unit.title, text

    rows = [(f":py:mod:`{u.title}`", writer.line(_first_sentence(u.text), u.title)) for u in units]
    yield "index", _title("Python reference") + _table(rows) + _contents([u.title for u in units])


def header_page(title: str) -> str:
    return title.removeprefix("tercet/").removesuffix(".hpp")


def cpp_pages(units: list[Unit]) -> Iterator[tuple[str, str]]:
    """The name and the text of each."""
    writer = Writer(units, "cpp")
    for unit in units:
        text = _title(unit.title.removeprefix("tercet/"))
        text += f".. code-block:: cpp\n\n   #include <{unit.title}>\n\n"
        text += writer.prose(unit.text, unit.names[0].scope if unit.names else "tercet")
        yield header_page(unit.title), text + writer.entries(unit.names)

    text = _title("C++ reference")
    text += "``<tercet/tercet.hpp>`` includes every header, except most of ``interop/``.\n\n"
    for scope in sorted({name.scope for unit in units for name in unit.names}):
        rows = []
        for unit in units:
            names = (n.name for n in unit.names if n.scope == scope)
            shown = [n for n in names if not re.search("^operator|(Options|Result)$", n)]
            if shown:
                page = f":doc:`{header_page(unit.title)}`"
                rows.append((page, ", ".join(f"``{name}``" for name in dict.fromkeys(shown))))
        text += _title(scope, "-") + _table(rows) if rows else ""
    yield "index", text + _contents([header_page(unit.title) for unit in units])
