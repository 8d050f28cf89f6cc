"""The Markdown pages of the repository, adapted to the site.

The README is the home page, and its table under "Manual" is the menu: a row is a section. A page of
docs/ that the table leaves out is listed under "More".
"""

import posixpath
import re
from pathlib import Path

from reference import header_page

LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+(?=[#)])")
CODE_BLOCK = re.compile(r"(?ms)(^```.*?^```)")
# Where the site has what a file or a folder of the repository holds.
PLACES = {
    "README.md": "index.md",
    "examples": "examples/index.md",
    "include/tercet": "cpp/index.rst",
}


def place_of(path: str, headers: set[str]) -> str:
    if (header := path.removeprefix("include/")) in headers:
        return f"cpp/{header_page(header)}.rst"
    if path.startswith("include/"):  # a header that only includes others
        return PLACES["include/tercet"]
    return PLACES.get(path) or re.sub(r"^(examples/\w+)\.py$", r"\1.md", path)


def menu(readme: str, pages: list[str]) -> str:
    sections: dict[str, list[str]] = {}
    unlisted = dict.fromkeys(pages)
    for title, links in re.findall(r"(?m)^\| (.*?) \|(.*)", readme.partition("## Manual")[2]):
        for label, page in re.findall(r"\[([^]]*)\]\(([^)#]*)", links):
            if unlisted.pop(page, True) is None:
                sections.setdefault(title, []).append(f"{label.replace('`', '')} <{page}>")
    first, *rest = list(sections.items()) or [("More", [])]
    generated = ("Reference", ["examples/index", "python/index", "cpp/index"])
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n" + "\n".join(entries) + "\n```\n"
        for title, entries in [first, generated, *rest, ("More", list(unlisted))]
        if entries
    )


class Guides:
    def __init__(self, root: Path, headers: set[str]) -> None:
        self.root, self.headers = root, headers
        # By their place in the site's source: the pages, and the files that they link to.
        self.files: dict[str, bytes] = {}
        self.faults: list[str] = []
        pages = [*sorted(root.glob("docs/*.md")), *root.glob("CHANGELOG.md")]
        paths = [page.relative_to(root).as_posix() for page in pages]
        for path in paths:
            self.files[path] = self._adapted(path).encode()
        readme = (root / "README.md").read_text()
        self.files["index.md"] = (self._adapted("README.md") + menu(readme, paths)).encode()
        for picture in root.glob("docs/pictures/*"):
            self.files[picture.relative_to(root).as_posix()] = picture.read_bytes()

    def _adapted(self, page: str) -> str:
        pieces = CODE_BLOCK.split((self.root / page).read_text())
        pieces[::2] = (LINK.sub(lambda link: self._link(page, link[0]), p) for p in pieces[::2])
        return "".join(pieces)

    def _link(self, page: str, target: str) -> str:
        folder = posixpath.dirname(page)
        path = posixpath.normpath(posixpath.join(folder, target))
        place = place_of(path, self.headers)
        file = self.root / path
        if not file.exists() or (place == path and file.is_dir()):
            self.faults.append(f"{page}: broken link: {target} is not a file")
        elif place == path and file.suffix != ".md":
            self.files[path] = file.read_bytes()
        return posixpath.relpath(place, folder or ".")
