import os

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph as theirs

import tercet as tc
from tercet.sparse import csgraph

SMALL = "TERCET_TEST_SMALL" in os.environ
NONE = -9999


def random_graph(nodes, degree, seed=0):
    graph = sp.random_array((nodes, nodes), density=degree / nodes, rng=seed, format="csr")
    graph.data[::7] = 0  # stored zeros are edges
    return graph


def mesh(side):
    line = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


def hub(nodes):
    """Node 1 has an edge to and from most others, among which there are a few more."""
    ends = np.arange(3, nodes)
    weights = np.random.default_rng(1).random((2, len(ends))) + 0.1
    spokes = sp.csr_array((weights[0], (ends, np.ones_like(ends))), shape=(nodes, nodes))
    return spokes + spokes.T * 3 + sp.eye_array(nodes, k=1) * 0.05 * (np.arange(nodes) % 3 > 0)


GRAPHS = {
    "scattered": lambda: random_graph(120, 1.5),
    "connected": lambda: random_graph(90, 6, 1),
    "mesh": lambda: mesh(9 if SMALL else 40),
    "hub": lambda: sp.csr_array(hub(700 if SMALL else 12000)),
    "chain": lambda: sp.eye_array(70, k=-1, format="csr") + sp.eye_array(70),
    "no edges": lambda: sp.csr_array((5, 5)),
}


@pytest.fixture(params=GRAPHS)
def graph(request):
    return GRAPHS[request.param]()


@pytest.fixture
def place(device):
    with tc.options(fallback="error"):
        yield lambda a, **options: tc.sparse.asarray(a, device=device, **options)


def by_first_node(labels):
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]


@pytest.mark.parametrize("one_way", [0, 12, 40])
def test_strong_components_of_roads_with_some_one_way(device, one_way):
    rng = np.random.default_rng(one_way)
    roads = sp.diags_array(1.0 * (rng.random(99) < 0.8), offsets=1).tocsr()
    roads.eliminate_zeros()
    graph = roads + roads.T + sp.random_array((100, 100), density=one_way / 1e4, rng=rng)
    ours = tc.sparse.asarray(graph, dtype="float32", device=device)
    count, labels = tc.sparse.csgraph.connected_components(ours, connection="strong")
    wanted, theirs = sp.csgraph.connected_components(graph, connection="strong")
    assert count == wanted == len(set(zip(labels.tolist(), theirs, strict=True)))


@pytest.mark.parametrize("connection", ["weak", "strong"])
def test_components_are_scipys(place, device, graph, connection):
    count, labels = csgraph.connected_components(place(graph), connection=connection)
    want_count, want = theirs.connected_components(graph, connection=connection)
    assert count == want_count
    assert labels.device == device
    want = want if device.name == "cpu" else by_first_node(want).astype(np.int32)
    np.testing.assert_array_equal(labels.numpy(), want, strict=True)


@pytest.mark.parametrize("directed", [True, False])
def test_breadth_first_order_is_scipys(place, graph, directed):
    found = csgraph.breadth_first_order(place(graph), 4, directed)
    for got, want in zip(found, theirs.breadth_first_order(graph, 4, directed), strict=True):
        np.testing.assert_array_equal(got.numpy(), want, strict=True)


def assert_paths(graph, directed, distances, predecessors):
    """Each node is as far as its predecessor plus the edge between them."""
    edges = sp.coo_array(graph)
    weights = dict(zip(zip(*edges.coords, strict=True), edges.data, strict=True))
    for own, before in zip(np.atleast_2d(distances), np.atleast_2d(predecessors), strict=True):
        assert np.all((before != NONE) | (own == 0) | np.isinf(own))
        for node in np.flatnonzero(before != NONE):
            ways = [(before[node], node)] + ([] if directed else [(node, before[node])])
            step = min(weights.get(way, np.inf) for way in ways)
            assert abs(own[node] - own[before[node]] - step) < 1e-12


@pytest.mark.parametrize("directed", [True, False])
def test_shortest_paths_have_scipys_lengths(place, graph, directed):
    ours = place(graph)
    distances, before = csgraph.dijkstra(ours, directed, [4, -1], return_predecessors=True)
    want = theirs.dijkstra(graph, directed, [4, -1])
    np.testing.assert_array_equal(distances.numpy(), want, strict=True)
    assert_paths(graph, directed, want, before.numpy())
    for options in ({"unweighted": True, "indices": 3}, {"limit": 1.0, "indices": [[0], [2]]}):
        got = csgraph.dijkstra(ours, directed, **options).numpy()
        np.testing.assert_array_equal(got, theirs.dijkstra(graph, directed, **options), strict=True)


def test_the_nearest_of_several_starts_is_named(place):
    graph = random_graph(100, 2)
    graph.data += 0.1
    options = {"indices": [3, 50, 70], "min_only": True, "return_predecessors": True}
    found = csgraph.dijkstra(place(graph), **options)
    for got, want in zip(found, theirs.dijkstra(graph, **options), strict=True):
        np.testing.assert_array_equal(got.numpy(), want, strict=True)


@pytest.mark.parametrize("method", ["auto", "FW", "BF", "J"])
def test_negative_weights_give_scipys_lengths(place, random, method):
    graph = sp.coo_array(random_graph(40, 3))
    heights = random(40)
    graph.data += 0.1 + heights[graph.row] - heights[graph.col]
    distances, before = csgraph.shortest_path(place(graph), method, return_predecessors=True)
    want = theirs.shortest_path(graph.tocsr(), "BF")
    np.testing.assert_allclose(distances.numpy(), want, rtol=0, atol=1e-12)
    assert_paths(graph, True, distances.numpy(), before.numpy())
    with pytest.raises(csgraph.NegativeCycleError):
        csgraph.shortest_path(place(graph), method, directed=False)


def test_dijkstra_warns_of_a_negative_weight_and_is_still_right(place):
    graph = place(np.array([[0, 5, 2, 0], [0, 0, -4, 0], [0, 0, 0, 1], [0, 0, 0, 0]]))
    with pytest.warns(UserWarning, match="negative weights"):
        assert csgraph.dijkstra(graph, indices=0, limit=2).tolist() == [0, np.inf, 1, 2]


def test_a_negative_cycle_counts_as_each_method_has_it(place):
    ring = sp.eye_array(60, k=1) - sp.eye_array(60, k=-59) * 59.5
    graph = place(sp.block_diag([mesh(3), ring]))
    assert float(csgraph.shortest_path(graph, "BF", indices=0)[8]) == 4
    for options in ({"method": "J", "indices": 0}, {"method": "BF", "indices": 9}, {}):
        with pytest.raises(csgraph.NegativeCycleError, match="cycle"):
            csgraph.shortest_path(graph, **options)
    loop = place(np.array([[-1.0, 1], [0, 0]]))
    assert csgraph.shortest_path(loop, "FW").tolist() == [[0, 1], [np.inf, 0]]
    with pytest.raises(tc.LinAlgError):
        csgraph.shortest_path(loop, "BF")


@pytest.mark.parametrize("layout", ["csc", "coo", "bsr", "wide"])
def test_every_format_is_the_same_graph(place, layout):
    graph = random_graph(30, 2)
    ours = place(graph, index_dtype="int64") if layout == "wide" else place(graph.asformat(layout))
    np.testing.assert_array_equal(csgraph.shortest_path(ours).numpy(), theirs.shortest_path(graph))
    order = csgraph.breadth_first_order(ours, 1, return_predecessors=False)
    np.testing.assert_array_equal(order.numpy(), theirs.breadth_first_order(graph, 1)[0])
    assert abs(csgraph.laplacian(ours).to_scipy() - theirs.laplacian(graph)).max() < 1e-14


def test_a_dense_graph_lacks_the_edges_that_scipy_takes_as_missing(put):
    dense = np.array([[0, 1, np.inf], [np.nan, 0, 2], [0, 0, 0]])
    assert csgraph.shortest_path(put(dense)).tolist() == theirs.shortest_path(dense).tolist()
    masked = np.ma.masked_array([[0.0, 0], [3, 0]], [[1, 0], [0, 1]])
    assert csgraph.shortest_path(masked).tolist() == [[0, 0], [3, 0]]
    assert csgraph.connected_components([[False, True], [False, False]])[0] == 1


@pytest.mark.parametrize("kind", ["int32", "int64", "float32", "complex128"])
@pytest.mark.parametrize("normed", [False, True])
def test_laplacians_are_scipys(place, put, kind, normed):
    graph = sp.csr_array((random_graph(25, 3) + sp.eye_array(25) * (np.arange(25) % 2)) * 9)
    graph = (graph * (1 + 0.5j) if kind == "complex128" else graph).astype(kind)
    for options in ({}, {"use_out_degree": True}, {"symmetrized": True}):
        want, degrees = theirs.laplacian(graph.toarray(), normed, True, **options)
        for given in (place(graph), put(graph.toarray())):
            matrix, diagonal = csgraph.laplacian(given, normed, True, **options)
            dense = matrix if isinstance(matrix, tc.Array) else matrix.toarray()
            np.testing.assert_allclose(dense.numpy(), want, rtol=1e-5, strict=True)
            np.testing.assert_allclose(diagonal.numpy(), degrees, rtol=1e-5, strict=True)
    x = np.arange(25.0)
    operator = csgraph.laplacian(place(graph), normed, symmetrized=True, form="lo")
    np.testing.assert_allclose((operator @ x).numpy(), want @ x, atol=1e-4)


def test_a_laplacian_overwrites_its_graph_only_if_asked(place, put):
    want = theirs.laplacian(mesh(3)).toarray()
    dense, entries = put(mesh(3).toarray()), place(mesh(3).tocoo())
    for copy in (True, False):
        for given in (dense, entries):
            csgraph.laplacian(given, copy=copy)
        for found in (dense, entries.toarray()):
            assert np.array_equal(found.numpy(), want) != copy


def test_spanning_trees_and_matchings_are_scipys(device, graph):
    ours = tc.sparse.asarray(graph, device=device)
    with tc.options(fallback="allow"):
        tree = csgraph.minimum_spanning_tree(ours)
        columns = csgraph.maximum_bipartite_matching(ours[:, 2:], "column").numpy()
        rows = csgraph.maximum_bipartite_matching(ours[:, 2:].asformat("csc")).numpy()
        rank = csgraph.structural_rank(ours[:, 2:])
    want = theirs.minimum_spanning_tree(graph)
    assert (tree.device, tree.nnz) == (device, want.nnz)
    assert (tree.to_scipy() != want).nnz == 0

    assert rank == theirs.structural_rank(graph[:, 2:])
    entries = set(zip(*graph[:, 2:].tocoo().coords, strict=True))
    for pairs in (enumerate(columns), ((row, column) for column, row in enumerate(rows))):
        matched = [pair for pair in pairs if min(pair) >= 0]
        assert set(matched) <= entries
        assert len({row for row, _ in matched}) == len({column for _, column in matched}) == rank


def test_the_structural_rank_is_scipys_on_many_patterns():
    for seed in range(200):
        a = sp.random_array((40 + seed % 9, 44), density=0.02 + seed / 3000, rng=seed, format="csr")
        assert csgraph.structural_rank(a) == theirs.structural_rank(a)


@pytest.mark.skipif(SMALL, reason="the emulator is slow")
def test_lengths_trees_and_laplacians_have_derivatives(device, check_derivatives):
    graph = random_graph(12, 3) + sp.eye_array(12, k=1) + sp.eye_array(12, k=-11)
    graph.data += 0.2 + np.sin(np.arange(graph.nnz)) / 10
    ours = tc.sparse.asarray(graph, device=device)
    check_derivatives(lambda g: csgraph.dijkstra(g, indices=[0, 5]) ** 2, ours)
    check_derivatives(lambda g: csgraph.shortest_path(g.T, directed=False), ours, order=1)
    check_derivatives(lambda g: csgraph.laplacian(g, True, True), ours)
    with tc.options(fallback="allow"):
        check_derivatives(csgraph.minimum_spanning_tree, ours, order=1)


def test_a_graph_without_nodes_has_empty_results(place):
    empty = place(sp.csr_array((0, 0)))
    assert csgraph.connected_components(empty, return_labels=False) == 0
    assert csgraph.shortest_path(empty).shape == csgraph.laplacian(empty).shape == (0, 0)
    found = csgraph.dijkstra(empty, min_only=True, return_predecessors=True)
    assert [x.shape for x in found] == [(0,)] * 3
    assert csgraph.dijkstra(place(mesh(2)), indices=[]).shape == (0, 4)
    with tc.options(fallback="allow"):
        assert csgraph.minimum_spanning_tree(empty).nnz == csgraph.structural_rank(empty) == 0


def test_misuse_is_named(place, device):
    graph = place(mesh(2))
    for call, text in [
        (lambda: csgraph.connected_components(graph[:3]), "square"),
        (lambda: csgraph.laplacian(np.ones(3)), "square"),
        (lambda: csgraph.laplacian(graph, form="matrix"), "Invalid form"),
        (lambda: csgraph.connected_components(graph, connection="loose"), "connection"),
        (lambda: csgraph.breadth_first_order(graph, 4), "none of the graph's 4 nodes"),
        (lambda: csgraph.dijkstra(graph, indices=[4]), "4"),
        (lambda: csgraph.dijkstra(graph, indices=[0.5]), "integers"),
        (lambda: csgraph.dijkstra(graph, limit=-1), "limit"),
        (lambda: csgraph.dijkstra(graph * 1j), "complex"),
        (lambda: csgraph.shortest_path(graph, "FW", indices=0), "no indices"),
        (lambda: csgraph.shortest_path(graph, "A*"), "method"),
    ]:
        with pytest.raises(tc.ArgumentError, match=text):
            call()
    if device.name != "cpu":
        with pytest.raises(tc.Unsupported, match="fallback"):
            csgraph.minimum_spanning_tree(graph)
