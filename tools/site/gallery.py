"""The pages of the gallery: one for each program of examples/, from its docstring and its source.

The picture of examples/NAME.py is docs/pictures/NAME.png, which its option `--picture` draws.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Example:
    name: str
    summary: str
    details: str
    code: str
    has_picture: bool

    @classmethod
    def read(cls, root: Path, file: Path) -> "Example":
        source = file.read_text()
        module = ast.parse(source)
        summary, _, details = (ast.get_docstring(module) or "").partition("\n\n")
        code = source.splitlines()[module.body[0].end_lineno if summary else 0 :]
        picture = root / "docs" / "pictures" / f"{file.stem}.png"
        return cls(file.stem, summary, details, "\n".join(code).strip(), picture.exists())

    @property
    def picture(self) -> str:
        return f"![{self.summary}](../docs/pictures/{self.name}.png)\n\n" * self.has_picture

    def faults(self) -> Iterator[str]:
        file = f"examples/{self.name}.py"
        if not self.summary:
            yield f"{file} has no docstring"
        if '"--picture"' in self.code and not self.has_picture:
            yield f"{file} has no picture; run it with --picture docs/pictures/{self.name}.png"

    def page(self) -> str:
        command = r"(?m)^ *((?:python|mpirun|mpiexec) .*)$"
        details = re.sub(command, r"```sh\n\1\n```", self.details)
        code = f"````python\n{self.code}\n````\n"
        return f"# {self.name}.py\n\n{self.summary}\n\n{self.picture}{details}\n\n{code}"

    def card(self) -> str:
        text = f"{self.picture}[{self.name}.py]({self.name}.md)\n\n{self.summary}"
        return f":::{{container}} card\n{text}\n:::\n"


def read_examples(root: Path) -> list[Example]:
    examples = [Example.read(root, file) for file in sorted(root.glob("examples/*.py"))]
    return sorted(examples, key=lambda example: not example.has_picture)


def gallery_pages(examples: list[Example]) -> Iterator[tuple[str, str]]:
    """The name and the Markdown of each."""
    text = "# Examples\n\nEach is a whole program in the repository's folder `examples`.\n\n"
    for example in examples:
        yield example.name, example.page()
    cards = "".join(example.card() for example in examples)
    contents = "".join(f"{example.name}\n" for example in examples)
    text += f"::::{{container}} gallery\n{cards}::::\n\n"
    yield "index", f"{text}```{{toctree}}\n:hidden:\n\n{contents}```\n"
