"""Graph algorithms on sparse matrices, with SciPy's arguments.

Each stored entry (i, j) of a sparse graph, a stored zero too, is an edge from i to j. In a dense
one, zero, infinity, NaN and a masked entry mean that there is no edge. Results are on the graph's
device, nodes are int32, and -9999 stands for no node.
"""

import math
import warnings
from typing import Any, Literal

import numpy as np

from tercet import _core
from tercet._convert import operand, rounded_dtype
from tercet._core import Array, SparseMatrix
from tercet._core.sparse import csgraph as _compiled
from tercet._core.sparse.csgraph import maximum_bipartite_matching, structural_rank
from tercet._errors import ArgumentError, LinAlgError, TercetWarning
from tercet.sparse._operator import aslinearoperator
from tercet.typing import ArrayLike, DTypeLike, MatrixLike

__all__ = [
    "NegativeCycleError",
    "NegativeWeightWarning",
    "breadth_first_order",
    "connected_components",
    "dijkstra",
    "laplacian",
    "maximum_bipartite_matching",
    "minimum_spanning_tree",
    "shortest_path",
    "structural_rank",
]


class NegativeCycleError(LinAlgError):
    """A cycle's weights sum to less than zero, so paths through it have no least length."""


class NegativeWeightWarning(TercetWarning, UserWarning):
    """Dijkstra's method was asked for, but a negative weight made the search take a slower one."""


def _edges(graph: Any) -> Any:
    if _compiled._is_sparse(graph):
        return graph
    if not isinstance(graph, np.ma.MaskedArray):
        dense = operand(graph)
        return _core.sparse.from_dense(_core.where(_core.isfinite(dense), dense, False))
    # Here a zero that is not masked is an edge.
    present = ~np.ma.getmaskarray(graph)
    return _core.sparse.from_dense(present).with_values(graph.data[present])


def _paths(found: tuple[list[Array], bool], by_dijkstra: bool) -> Any:
    arrays, negative = found
    if negative and by_dijkstra:
        message = "Graph has negative weights, so Bellman-Ford takes the place of Dijkstra's method"
        warnings.warn(message, NegativeWeightWarning, stacklevel=3)
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


def _overwrite(graph: Any, result: Any) -> None:
    if not hasattr(graph, "dtype") or getattr(graph.dtype, "name", "") != result.dtype.name:
        return
    if isinstance(graph, Array):
        if not graph.read_only:
            graph[...] = result
    elif isinstance(graph, np.ndarray):
        if graph.flags.writeable:
            graph[...] = result.numpy()
    elif isinstance(graph, SparseMatrix):
        if graph.format == "coo":
            graph[result.row, result.col] = result.data
    elif getattr(graph, "format", "") == "coo":  # SciPy's
        host = result.to_scipy()
        graph.data, graph.coords = host.data, host.coords


def laplacian(
    csgraph: MatrixLike,
    normed: bool = False,
    return_diag: bool = False,
    use_out_degree: bool = False,
    *,
    copy: bool = True,
    form: Literal["array", "function", "lo"] = "array",
    dtype: DTypeLike | None = None,
    symmetrized: bool = False,
) -> Any:
    """The degrees on the diagonal, less the weights. Self-loops are left out.

    A sparse graph gives COO, and a dense one an array.

    Args:
        normed: Divides each row and column by the root of its node's degree.
        return_diag: Also gives the degrees, or with `normed` their roots.
        use_out_degree: A degree is the sum of a node's row, instead of its column.
        copy: If false, a dense or COO graph that has the result's dtype is overwritten with it.
        form: "lo" gives a `LinearOperator`, and "function" the function that multiplies by it.
        dtype: Of the results. By default the graph's, but integers give float64 with `normed`.
        symmetrized: Adds the adjoint to the graph first.
    """
    if form not in ("array", "function", "lo"):
        raise ArgumentError(f"Invalid form: {form!r}; it must be 'array', 'function' or 'lo'")
    sparse = _compiled._is_sparse(csgraph)
    make: Any = _compiled._sparse_laplacian if sparse else _compiled._dense_laplacian
    matrix, diagonal = make(csgraph, normed, use_out_degree, symmetrized)
    if not copy and form == "array":
        _overwrite(csgraph, matrix)
    if dtype is not None:
        diagonal = diagonal.astype(rounded_dtype(dtype))
        if form == "array" or diagonal.dtype.kind in "fc":
            matrix = matrix.astype(diagonal.dtype)
    if form != "array":
        matrix = aslinearoperator(matrix) if form == "lo" else matrix.__matmul__
    return (matrix, diagonal) if return_diag else matrix


def connected_components(
    csgraph: MatrixLike,
    directed: bool = True,
    connection: Literal["weak", "strong"] = "weak",
    return_labels: bool = True,
) -> Any:
    """The count of components, and the number of each node's.

    In a "strong" component every node can reach every other along the edges' directions. A GPU
    numbers those by their least nodes, as every device numbers the weak ones.
    """
    word: Any = connection.lower() if isinstance(connection, str) else connection
    found = _compiled._connected_components(_edges(csgraph), directed, word)
    return found if return_labels else found[0]


def breadth_first_order(
    csgraph: MatrixLike, i_start: int, directed: bool = True, return_predecessors: bool = True
) -> Any:
    """The nodes that `i_start` reaches, in the order found, and the node that found each."""
    found = _compiled._breadth_first_order(_edges(csgraph), i_start, directed)
    return found if return_predecessors else found[0]


def dijkstra(
    csgraph: MatrixLike,
    directed: bool = True,
    indices: ArrayLike | None = None,
    return_predecessors: bool = False,
    unweighted: bool = False,
    limit: float = math.inf,
    min_only: bool = False,
) -> Any:
    """The lengths of the shortest paths from each of `indices`, or from every node.

    They have the shape `(*indices.shape, nodes)`, and are infinite where there is no path. Negative
    weights draw a `NegativeWeightWarning`, and still give the right lengths.

    Args:
        return_predecessors: Also gives the node before each on its path, and with `min_only` the
            start that is nearest to each.
        unweighted: Gives every edge the weight 1.
        limit: A node that is further away counts as out of reach.
        min_only: Gives one length for each node: that from the nearest of `indices`.
    """
    options = directed, indices, return_predecessors, unweighted
    return _paths(_compiled._dijkstra(_edges(csgraph), *options, limit, min_only), True)


def shortest_path(
    csgraph: MatrixLike,
    method: Literal["auto", "FW", "D", "BF", "J"] = "auto",
    directed: bool = True,
    return_predecessors: bool = False,
    unweighted: bool = False,
    overwrite: bool = False,
    indices: ArrayLike | None = None,
) -> Any:
    """As `dijkstra`, for weights of any sign. `overwrite` has no effect.

    Every method gives the same lengths. A negative cycle raises `NegativeCycleError`: with "BF" and
    "D" only one that `indices` reach, and with "FW" any but a self-loop.
    """
    options = directed, indices, return_predecessors, unweighted
    return _paths(_compiled._shortest_path(_edges(csgraph), *options, method), method == "D")


def minimum_spanning_tree(csgraph: MatrixLike, overwrite: bool = False) -> SparseMatrix:
    """The entries that join each component at the least total weight, in CSR.

    Directions do not matter, and an edge of weight zero is used but not stored. It runs on the CPU,
    as the option `fallback` allows. `overwrite` has no effect.
    """
    return _compiled._minimum_spanning_tree(_edges(csgraph))
