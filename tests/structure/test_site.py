"""The site's build, on a small project with the layout of this one."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("doxygen") or not importlib.util.find_spec("sphinx"),
    reason="needs Doxygen and the dependency group `docs`",
)

PROJECT = {
    "README.md": "# Tercet\n\n## Manual\n\n| | |\n|---|---|\n| Start | [A](docs/a.md#usage) |\n",
    "docs/a.md": "# A\n\n## Usage\n\n[It](../include/tercet/a.hpp), [b](../examples/b.py)\n",
    "docs/unlisted.md": "# Not in the table\n",
    "examples/b.py": '"""Prints a number."""\n\nprint(1)\n',
    "tercet/__init__.py": '''"""A package."""
__all__ = ["twice"]
def twice(x: int) -> int:
    """Gives 2 * `x`."""
''',
    "include/tercet/a.hpp": """#pragma once
namespace tercet {
namespace detail { void hidden(); }

/// A number in a box.
class Box {
 public:
  Box();
  Box(const Box&) = delete;
  bool operator==(const Box&) const;
  /// Gives a % b, or a @ b.
  int rest(int b) const;
  int rest(long b) const;

 private:
  int secret_;
};
}  // namespace tercet
""",
}


@pytest.fixture
def project(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "tools" / "site", tmp_path / "tools" / "site")
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def build(project):
    command = [sys.executable, project / "tools/site/build.py", project / "out"]
    environment = os.environ | {"PYTHONPATH": str(project)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_every_page_name_and_example_appears_without_being_listed(project):
    done = build(project)
    assert done.returncode == 0, done.stderr
    pages = {p.relative_to(project / "out").as_posix(): p for p in project.glob("out/**/*.html")}
    html = {name: page.read_text() for name, page in pages.items()}
    assert 'href="docs/unlisted.html"' in html["index.html"]
    assert "Prints a number." in html["examples/index.html"]
    assert 'id="tercet.twice"' in html["python/tercet.html"]
    assert "Gives a % b, or a &#64; b." in html["cpp/a.html"]
    assert not re.search("hidden\\(|secret_", html["cpp/a.html"])
    assert "twice" in (project / "out/searchindex.js").read_text()
    # It needs no network.
    assert not re.search(r'<(script|link|img)[^>]*"(https?:)?//', "".join(html.values()))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("docs/a.md", "b.py", "c.py", "docs/a.md: broken link: ../examples/c.py"),
        ("README.md", "#usage", "#misuse", "misuse"),
    ],
    ids=["file", "heading"],
)
def test_a_broken_link_fails_the_build(project, file, old, new, message):
    edit(project / file, old, new)
    done = build(project)
    assert done.returncode == 1 and message in done.stderr


def test_an_undocumented_name_fails_the_build(project):
    edit(project / "tercet/__init__.py", '"""Gives 2 * `x`."""', "pass")
    edit(project / "include/tercet/a.hpp", "\n private:", "  int extra() const;\n\n private:")
    edit(project / "examples/b.py", '"""Prints a number."""', "")
    done = build(project)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "tercet: tercet.twice is not documented",
        "include/tercet/a.hpp:14: tercet::Box::extra is not documented",
        "examples/b.py has no docstring",
    ]
