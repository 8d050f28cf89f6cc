"""Builds the manual as a static site: the guides, the Python and C++ references, and the gallery.

    python tools/site/build.py OUTPUT [--check]

It needs Doxygen, the dependency group `docs`, and the built package on PYTHONPATH. Open
OUTPUT/index.html; the site needs no server and no network. A broken link or an undocumented name
is an error, and names.py says what counts as documented.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from cpp_names import read_headers
from gallery import gallery_pages, read_examples
from guides import Guides
from names import undocumented
from python_names import read_package
from reference import cpp_pages, python_pages

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def gather() -> tuple[dict[str, bytes], list[str]]:
    """The files for Sphinx to read, and what is wrong with them."""
    modules, headers, examples = read_package(), read_headers(ROOT), read_examples(ROOT)
    guides = Guides(ROOT, {header.title for header in headers})
    files = guides.files
    for pattern, pages in [
        ("python/{}.rst", python_pages(modules)),
        ("cpp/{}.rst", cpp_pages(headers)),
        ("examples/{}.md", gallery_pages(examples)),
    ]:
        files |= {pattern.format(name): text.encode() for name, text in pages}
    faults = [*guides.faults, *undocumented(modules), *undocumented(headers)]
    faults += (f"{module.title} has no docstring" for module in modules if not module.text)
    faults += (fault for example in examples for fault in example.faults())
    return files, faults


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--check", action="store_true", help="only look for undocumented names and missing files"
    )
    args = parser.parse_args()
    if not shutil.which("doxygen"):
        sys.exit("the site needs Doxygen; Debian's package is doxygen")
    files, faults = gather()
    if faults:
        sys.exit("\n".join(faults))
    if args.check:
        return
    source = args.output / ".source"
    shutil.rmtree(source, ignore_errors=True)
    for name, content in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(content)
    # Every page is read anew, since Sphinx reports a fault only while it reads the page.
    options = [
        "--quiet",
        "--fresh-env",
        "--fail-on-warning",
        "--jobs",
        "auto",
        "--conf-dir",
        str(HERE),
    ]
    if subprocess.run([sys.executable, "-m", "sphinx", *options, source, args.output]).returncode:
        sys.exit("the site has the faults above")
    print(args.output / "index.html")


if __name__ == "__main__":
    main()
