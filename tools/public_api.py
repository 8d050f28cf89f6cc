"""Prints the public Python names with their parameters, and the command's flags.

    python tools/public_api.py COMMAND > tests/structure/public_api.txt

Run it at each release. A line is a name and facts about it, each of which every later release must
keep.
"""

import importlib
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator

MODULES = (
    "",
    ".autodiff",
    ".dist",
    ".fft",
    ".io",
    ".linalg",
    ".nn",
    ".ops",
    ".random",
    ".runtime",
    ".sparse",
    ".sparse.csgraph",
    ".sparse.linalg",
    ".special",
    ".tensor",
)


def parameters(function: object) -> list[str]:
    """As `0:name` if it can be given by position or name, `0:` if by position, else `:name`."""
    try:
        found = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return []
    facts = []
    for position, p in enumerate(found):
        if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
            facts.append(f"{position}:{p.name if p.kind == p.POSITIONAL_OR_KEYWORD else ''}")
        else:
            facts.append(
                f":{p.name}"
                if p.kind == p.KEYWORD_ONLY
                else "*"
                if p.kind == p.VAR_POSITIONAL
                else "**"
            )
    return facts


def python_lines() -> Iterator[str]:
    for suffix in MODULES:
        module = importlib.import_module(f"tercet{suffix}")
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if not inspect.isclass(value):
                yield " ".join([path, *parameters(value)])
                continue
            yield " ".join(
                [
                    path,
                    *(
                        f":{field}"
                        for field in getattr(value, "__annotations__", {})
                        if field[0] != "_"
                    ),
                ]
            )
            # A private base is not listed, so its members count as those of the classes on it.
            bases = [base for base in value.__mro__[:0:-1] if base.__name__.startswith("_")]
            members = {k: v for owner in (*bases, value) for k, v in vars(owner).items()}
            for member, item in sorted(members.items()):
                is_operator = member.endswith("__") and callable(item) and member != "__new__"
                if member[0] != "_" or is_operator:
                    yield " ".join([f"{path}.{member}", *parameters(item)])


def command_lines(program: str) -> Iterator[str]:
    def help_of(*words: str) -> str:
        return subprocess.check_output([program, *words, "--help"], text=True).split("Example:")[0]

    for command in re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE):
        flags = re.findall(r"(?:^  |(?<=\w),)(--?[a-z][\w-]*)", help_of(command), re.MULTILINE)
        yield " ".join([f"command.{command}", *flags])


if __name__ == "__main__":
    print(*python_lines(), *command_lines(sys.argv[1]), sep="\n")
