"""Counts the triangles of a graph by a masked product.

    python examples/triangles.py [GRAPH.mtx] [--device cuda]

Directions, weights and loops are ignored. Without a file, the graph is a random one.
"""

import argparse

import numpy as np

import tercet as tc
from tercet.sparse import SparseMatrix


def random_graph(vertices: int, edges: int, device: tc.Device) -> SparseMatrix:
    ends = np.random.default_rng(0).integers(0, vertices, (2, edges))
    return tc.sparse.coo_array(
        (np.ones(edges, bool), (ends[0], ends[1])), shape=(vertices, vertices), device=device
    )


def downward_edges(graph: SparseMatrix) -> SparseMatrix:
    """Each edge once, from its higher vertex to its lower."""
    row, col = graph.row.numpy(), graph.col.numpy()
    high, low = np.maximum(row, col)[row != col], np.minimum(row, col)[row != col]
    return tc.sparse.csr_array(
        (np.ones(len(high), np.int32), (high, low)), shape=graph.shape, device=graph.device
    )


def count_triangles(graph: SparseMatrix) -> int:
    edges = downward_edges(graph)
    # Entry (i, j) counts the paths i > k > j, and the mask keeps those that an edge closes.
    closed = tc.matmul(edges, edges, mask=edges, semiring="plus_pair")
    return int(tc.sum(closed.data))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", nargs="?")
    parser.add_argument("--device", type=tc.Device, default=tc.Device())
    args = parser.parse_args()
    if args.file:
        graph = tc.io.load_sparse(args.file, dtype="float32", device=args.device)
    else:
        graph = random_graph(2000, 40000, args.device)
    if graph.shape[0] != graph.shape[1]:
        parser.error(f"a graph's matrix is square, not {graph.shape}")
    print(f"{graph.shape[0]} vertices, {count_triangles(graph)} triangles")


if __name__ == "__main__":
    main()
