"""Times graph algorithms beside SciPy's, on a road network, a mesh and a social network.

    python bench/graphs.py [--device cpu] [--nodes N] [--matrices FOLDER] [--cpu-time]

FOLDER adds its luxembourg_osm and ca-AstroPh. Every answer is compared with SciPy's. A pattern
keeps its transposition, so each run of Tercet's takes a new copy of the graph, made beforehand.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp
from harness.libraries import host, load
from harness.report import Report, parser_for
from harness.timer import Budget
from inputs.engineering import graph
from scipy.sparse import csgraph

import tercet as tc

BUDGET = Budget(150, least=2, most=5)

# From the module, the graph and a well-connected node to something that must agree.
CALLS: dict[str, Callable[[Any, Any, int], Any]] = {
    "laplacian": lambda lib, g, _: lib.laplacian(g),
    "weak components": lambda lib, g, _: lib.connected_components(g)[1],
    "strong components": lambda lib, g, _: lib.connected_components(g, connection="strong")[0],
    "breadth first": lambda lib, g, start: lib.breadth_first_order(g, start)[0],
    "undirected search": lambda lib, g, start: lib.breadth_first_order(g, start, False)[0],
    "dijkstra": lambda lib, g, start: lib.dijkstra(g, indices=start),
    "unweighted paths": lambda lib, g, start: lib.shortest_path(g, unweighted=True, indices=start),
    "spanning tree": lambda lib, g, _: lib.minimum_spanning_tree(g),
    "structural rank": lambda lib, g, _: lib.structural_rank(g),
}


def graphs(nodes: int, folder: Path | None) -> Iterator[tuple[str, sp.csr_array]]:
    rng = np.random.default_rng(0)
    for kind in ("road", "mesh", "social"):
        yield kind, graph(kind, nodes // 4 if kind == "social" else nodes, rng)
    for name in ("luxembourg_osm", "ca-AstroPh") if folder else ():
        half = sp.csr_array(sp.triu(scipy.io.mmread(f"{folder}/{name}.mtx.gz"), 1), dtype=float)
        half.data = 0.1 + rng.random(half.nnz)
        yield name, half + half.T


def agree(got: Any, want: Any) -> bool:
    if sp.issparse(want):
        return bool(abs(host(got) - want).max() < 1e-9)
    return bool(np.allclose(got if np.isscalar(got) else host(got), want, rtol=1e-12, atol=0))


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--nodes", type=int, default=250_000)
    parser.add_argument("--matrices", type=Path)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()
    ours, report, wrong = load("tercet", args.device), Report(args.json), False
    timer = replace(ours.timer, clock=time.process_time) if args.cpu_time else ours.timer
    for name, g in graphs(args.nodes, args.matrices):
        labels = csgraph.connected_components(g)[1]
        start = int(np.argmax(labels == np.bincount(labels).argmax()))
        for case, call in CALLS.items():
            theirs, want = timer.best(partial(call, csgraph, g, start), BUDGET)
            times: list[float] = []
            while BUDGET.allows_another(times):
                with tc.options(provider="native", fallback="allow"):
                    ms, got = timer.once(partial(call, tc.sparse.csgraph, ours.place(g), start))
                times.append(ms)
            note = "" if agree(got, want) else "WRONG ANSWER"
            wrong |= bool(note)
            report.compare(name, case, {"tercet": min(times), "scipy": theirs}, note=note)
    report.print_standings()
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
