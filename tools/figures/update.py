"""Records a benchmark's results, and rewrites the manual's tables and charts from all results.

    python tools/figures/update.py
    python tools/figures/update.py BENCHMARK DEVICE RUN.json... --hardware TEXT --provider NAME

RUN.json is what `python bench/BENCHMARK.py --json RUN.json` wrote. Its suites replace those of that
benchmark and device in docs/figures. tables.py tells how a page asks for a table or a chart.
"""

import argparse
import json
import posixpath
import sys
from pathlib import Path

import results
from charts import svg
from tables import Page

CHARTS = "docs/charts"


def generated(root: Path, runs: list[results.Run]) -> dict[Path, bytes | None]:
    """What each page and chart should hold; None for a chart that no page shows."""
    files: dict[Path, bytes | None] = dict.fromkeys((root / CHARTS).glob("*.svg"))
    for file in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        page = Page(runs, posixpath.relpath(root / CHARTS, file.parent))
        files[file] = page.rewritten(file.read_text()).encode()
        files |= {root / CHARTS / name: svg(draw()) for name, draw in page.charts.items()}
    return files


def new_runs(args: argparse.Namespace) -> list[results.Run]:
    rows = [row for file in args.files for row in json.loads(file.read_text())]
    families = json.loads(args.families.read_text()) if args.families else []
    setting = results.Setting(
        args.device, args.hardware, args.provider, args.seed, args.peers, args.without
    )
    return results.from_rows(args.benchmark, rows, setting, families)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("benchmark", nargs="?", help="a name for the results, such as race")
    parser.add_argument("device", nargs="?", choices=list(results.DEVICES))
    parser.add_argument("files", nargs="*", type=Path, metavar="RUN.json")
    parser.add_argument("--hardware", help='such as "an NVIDIA H100"')
    parser.add_argument("--provider", choices=["native", "vendor", "auto"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", default="", help="with versions; by default, those in the run")
    parser.add_argument("--without", default="", help="leaves out the cases that hold this text")
    parser.add_argument(
        "--families",
        type=Path,
        metavar="FILE",
        help="from `sparse_products.py DEVICE families`; adds the share of the bandwidth to race",
    )
    parser.add_argument("--check", action="store_true", help="only name what is out of date")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2])
    args = parser.parse_args()
    if args.benchmark and (args.check or not (args.files and args.hardware and args.provider)):
        parser.error("a run needs a device, files, --hardware and --provider, and no --check")

    folder = args.root / "docs" / "figures"
    try:
        runs = results.merged(results.load(folder), new_runs(args) if args.benchmark else [])
        files = generated(args.root, runs)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    stale = [file for file in files if not file.exists() or file.read_bytes() != files[file]]
    names = [file.relative_to(args.root).as_posix() for file in stale]
    if args.check:
        sys.exit(f"run tools/figures/update.py to renew {', '.join(names)}" if stale else 0)
    results.save(folder, runs)
    (args.root / CHARTS).mkdir(parents=True, exist_ok=True)
    for file, name in zip(stale, names, strict=True):
        if (content := files[file]) is None:
            file.unlink()
        else:
            file.write_bytes(content)
        print(name)


if __name__ == "__main__":
    main()
