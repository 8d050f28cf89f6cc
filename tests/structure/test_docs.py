"""The manual's links lead somewhere, and its examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.io
import scipy.sparse

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example after this line needs a GPU, another library or several ranks.
FRAGMENT = "<!-- not run -->"
# A reader can paste the examples of these pages as they are.
SELF_CONTAINED = """
README algebra arrays autodiff direct fft files nonsymmetric numerics operations products providers
python selection solvers spectral
""".split()  # noqa: SIM905
# What the examples of the other pages take as given.
GIVEN = """
import tercet as tc
device = tc.best_device()
sparse = tc.io.load("a.mtx", device=device)
dense, ones = sparse.toarray(), tc.ones(50, device=device)
"""
GIVEN_ON_PAGE = {
    "eigensolvers.md": "a = stiffness = sparse; mass = preconditioner = None; x = dense[:, :3]",
    "preconditioners.md": "A, b, later = sparse, ones, 2 * sparse.data",
    "random.md": "rates, rows = ones, tc.arange(1000, device=device)",
    "scipy-linalg.md": "a = dense; b = ones",
    "sparse.md": "b = tc.ones(1000, device=device); weights = tc.ones((8, 1000), device=device)",
    "statistics.md": "a = b = tc.ones((4, 4, 4), device=device); v = x = y = ones[:4]",
    "supervision.md": "a = other = dense",
}
GIVEN_IN_CPP = """
#include <iostream>
#include <tercet/tercet.hpp>
namespace tc = tercet;
int main() {
const tc::Device gpu = tc::best_device();
const auto a = tc::io::load_sparse("a.mtx", {.device = gpu});
const auto m = tc::solvers::jacobi(a);
const tc::Array b = tc::ones({50}, {.device = gpu}), x = b, host_weights = tc::ones({2, 50});
"""


def examples(page, language):
    blocks = re.findall(rf"(.*)\n```{language}\n((?s:.*?))```", page.read_text())
    return [code for before, code in blocks if before != FRAGMENT]


def pages_with(language):
    pages = [page for page in PAGES if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path):
    """With the file that examples read."""
    a = scipy.sparse.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(50, 50))
    scipy.io.mmwrite(tmp_path / "a.mtx", a)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert heading in anchors, target


@pages_with("python")
def test_python_examples_run(page, folder):
    given = [] if page.stem in SELF_CONTAINED else [GIVEN, GIVEN_ON_PAGE.get(page.name, "")]
    program = "\n".join([*given, *examples(page, "python")])
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_cpp_examples_run(folder):
    command = os.environ.get("TERCET_COMMAND")
    if not command:
        pytest.skip("TERCET_COMMAND is not set")
    library = Path(command).parents[1] / "src"
    bodies = (re.sub(r"(?m)^#include.*", "", "".join(examples(page, "cpp"))) for page in PAGES)
    blocks = "".join(f"{{\n{body}}}\n" for body in bodies)
    (folder / "main.cpp").write_text(f"{GIVEN_IN_CPP}{blocks}}}\n")
    flags = ["-std=c++20", f"-I{ROOT / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}"]
    subprocess.run(["c++", "main.cpp", *flags, "-ltercet"], cwd=folder, check=True)
    assert subprocess.run(["./a.out"], cwd=folder).returncode == 0
