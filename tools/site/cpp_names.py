"""The public names of the headers.

Doxygen finds the declarations. Their comments are read from the source, since Doxygen drops the
plain `//` ones that head a group, and takes characters such as `@` and `%` for its own markup.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from names import Name, Unit, explain, mentions

DOXYFILE = """
INPUT = include/tercet
RECURSIVE = YES
EXTRACT_ALL = YES
MACRO_EXPANSION = YES
EXPAND_ONLY_PREDEF = YES
PREDEFINED = TERCET_API=
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
HAVE_DOT = NO
"""
# What the language or the standard library looks up by name.
PROTOCOLS = re.compile(r"begin|end|get|\w+_type|iterator\w*|await_\w+")
DIRECTIVES = {"typedef": "type", "variable": "var", "friend": "function"}


class Header:
    def __init__(self, root: Path, path: str) -> None:
        self.path, self.lines = path, (root / path).read_text().splitlines()
        # By the index of their first line.
        self.names: list[tuple[int, Name]] = []

    def introduction(self) -> str:
        opening = takewhile(lambda line: not line or line.startswith("//"), self.lines[1:])
        return _prose(list(opening))

    def start(self, line: int) -> int:
        """The first line of the declaration that `line` is a part of."""
        while re.search(r"[^;{}:\s]$", _code(self.lines[line - 1])):
            if self.lines[line - 1].startswith("#"):
                break
            line -= 1
        return line

    def declaration(self, start: int) -> str:
        """Up to its body, its initializers or its end."""
        text, depth = " ".join(_code(line) for line in self.lines[start : start + 30]), 0
        for end, character in enumerate(text):
            depth += (character == "(") - (character == ")")
            if depth == 0 and (character in ";{" or re.match(r"\) +: ", text[end : end + 12])):
                text = text[: end + (character == ")")]
                break
        noise = r"\b(TERCET_API|inline|friend|using|enum class|enum|concept) |\[\[\w+\]\]|/\*.*?\*/"
        return " ".join(re.sub(noise, "", text).split())

    def comments(self, start: int) -> tuple[str, str]:
        """The `//` comments above a declaration, and its own."""
        above = takewhile(lambda line: not _code(line), reversed(self.lines[:start]))
        lines = [line.strip() for line in above if "NOLINT" not in line]
        own = list(takewhile(lambda line: line.startswith("///"), lines))
        beside = re.findall(r"[;,] +(//(?! NOLINT).*)", self.lines[start])
        return _prose(lines[len(own) :][::-1]), _prose(own[::-1] + beside)

    def group_comment(self, start: int) -> str:
        """The nearest comment above a declaration with no blank line in between, with slashes."""
        lines = reversed(self.lines[:start])
        indent = self.lines[start][: -len(self.lines[start].lstrip())]
        comment: list[str] = []
        for line in takewhile(lambda line: line and line.startswith(indent), lines):
            if line.startswith(f"{indent}//") and "NOLINT" not in line:
                comment.insert(0, line.strip())
            elif comment:
                break
        return "\n".join(comment)


def _code(line: str) -> str:
    return re.sub(r"(^|\s)//.*", "", line).strip()


def _prose(lines: list[str]) -> str:
    return "\n".join(re.sub(r"^\s*//+<? ?", "", line) for line in lines).strip()


def _text(element: Element, tag: str) -> str:
    found = element.find(tag)
    return "" if found is None else " ".join("".join(found.itertext()).split())


def _signature(element: Element, kind: str, name: str, declaration: str) -> str:
    if kind == "var":
        # One line may declare several, and a lambda is too long to show.
        template = re.match(r"template <.*?> |static |", declaration)
        value = _text(element, "initializer")
        value = "" if value == "{}" or "[]" in value else value
        return f"{template[0] if template else ''}{_text(element, 'type')} {name} {value}".strip()
    if kind in ("class", "struct"):
        return re.sub(rf"\b{kind} (?={name}\b)", "", declaration)
    if kind == "enum":
        return name
    if kind == "concept":
        return declaration.partition(" = ")[0]
    return re.sub(r"(?<=[{ ])\.(?=\w+ = )", "", declaration)  # Sphinx cannot read {.field = value}


class Reader:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.headers: dict[str, Header] = {}

    def read(self, element: Element, scope: str, name: str) -> tuple[Header, int, Name]:
        (location,) = element.iterfind("location")
        path = location.get("declfile") or location.attrib["file"]
        if path not in self.headers:
            self.headers[path] = Header(self.root, path)
        header = self.headers[path]
        start = header.start(int(location.get("declline") or location.attrib["line"]) - 1)
        kind = DIRECTIVES.get(element.attrib["kind"], element.attrib["kind"])
        signature = _signature(element, kind, name, header.declaration(start))
        preface, text = header.comments(start)
        where = f"{path}:{start + 1}"
        found = Name(f"cpp:{kind}", scope, name, signature, text, where=where, preface=preface)

        group = header.group_comment(start)
        special = name.startswith(("operator", "~")) or scope.endswith(f"::{name}")
        protocol = element.get("id", "").startswith(("class", "struct")) and PROTOCOLS.fullmatch(
            name
        )
        found.joined = not text and not preface and mentions(group, name)
        found.obvious = bool(special or protocol or found.joined or re.match(r"//(?!/)", group))
        found.obvious |= signature.endswith(" override")
        if kind == "enum":
            found.kind = "cpp:enum-class" if element.get("strong") == "yes" else "cpp:enum"
            found.members = list(_enumerators(element, found.path))
        return header, start, found

    def members(self, compound: Element, scope: str) -> Iterator[tuple[Header, int, Name]]:
        for member in compound.iterfind("sectiondef/memberdef[@prot='public']"):
            name = _text(member, "name")
            if member.get("kind") != "friend" or name.startswith("operator"):
                yield self.read(member, scope, name)


def _enumerators(enum: Element, scope: str) -> Iterator[Name]:
    for value in enum.iterfind("enumvalue"):
        name = _text(value, "name")
        text = f"{_text(value, 'briefdescription')} {_text(value, 'detaileddescription')}".strip()
        yield Name("cpp:enumerator", scope, name, name, text, obvious=True)


def _compounds(root: Path) -> list[Element]:
    with tempfile.TemporaryDirectory() as folder:
        settings = f"{DOXYFILE}OUTPUT_DIRECTORY = {folder}\n"
        subprocess.run(
            ["doxygen", "-"], input=settings, cwd=root, text=True, capture_output=True, check=True
        )
        files = sorted(Path(folder, "xml").glob("*tercet*.xml"))
        return [c for file in files for c in ElementTree.parse(file).iterfind("compounddef")]


def _in_order(found: list[tuple[int, Name]]) -> list[Name]:
    """Runs of overloads, and of operators, are joined."""
    names = [name for _, name in sorted(found, key=lambda pair: pair[0])]
    for before, name in pairwise(names):
        operators = before.name.startswith("operator") and name.name.startswith("operator")
        # The comment of one constructor seldom holds for the next.
        overloads = before.name == name.name and not name.scope.endswith(f"::{name.name}")
        alike = overloads or (operators and not before.text)
        name.joined |= alike and not name.text and not name.preface
        name.joined &= before.kind == name.kind and before.scope == name.scope
    return names


def read_headers(root: Path) -> list[Unit]:
    reader = Reader(root)
    classes: dict[str, list[tuple[int, Name]]] = {}
    owners: list[Name] = []
    # An outer class sorts before those within it.
    for compound in sorted(_compounds(root), key=lambda c: _text(c, "compoundname")):
        path, kind = _text(compound, "compoundname"), compound.attrib["kind"]
        scope, _, name = path.rpartition("::")
        if not re.fullmatch(r"tercet(::(?!detail\b)\w+)*", path):
            continue
        if kind == "namespace":
            for header, start, member in reader.members(compound, path):
                header.names.append((start, member))
        elif compound.get("prot", "public") == "public":
            header, start, owner = reader.read(compound, scope, name)
            classes.get(scope, header.names).append((start, owner))
            classes[path] = [(line, member) for _, line, member in reader.members(compound, path)]
            owners.append(owner)
    for owner in owners:
        owner.members = _in_order(classes[owner.path])
    units = [
        Unit(path.removeprefix("include/"), header.introduction(), _in_order(header.names))
        for path, header in sorted(reader.headers.items())
    ]
    explain(units)
    return units
