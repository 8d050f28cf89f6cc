// The C++ interface of the graph algorithms. tests/python/test_csgraph.py holds them to SciPy's.

#include <limits>

#include "support.hpp"

namespace tercet::test {
namespace {

namespace csgraph = sparse::csgraph;
using Nodes = std::vector<std::int32_t>;

/// The cycle 0, 1, 2 with these weights, a shortcut from 0 to 2 of weight 4, and node 3 apart.
SparseMatrix triangle(double first, double second, double back) {
  return sparse::from_dense(
      upload(Host({4, 4}, {0, first, 4, 0, 0, 0, second, 0, back, 0, 0, 0, 0, 0, 0, 0}), float32));
}

TEST(Csgraph, FindsComponentsAndSearchesBreadthFirst) {
  const SparseMatrix graph = triangle(1, 2, 3);
  const auto [count, labels] =
      csgraph::connected_components(graph, {.connection = csgraph::Connection::strong});
  EXPECT_EQ(count, 2);
  EXPECT_EQ(labels.to_vector<std::int32_t>(), (Nodes{0, 0, 0, 1}));
  const auto [order, predecessors] = csgraph::breadth_first_order(graph, 1);
  EXPECT_EQ(order.to_vector<std::int32_t>(), (Nodes{1, 2, 0}));
  EXPECT_EQ(predecessors.to_vector<std::int32_t>(),
            (Nodes{2, csgraph::no_node, 1, csgraph::no_node}));
}

TEST(Csgraph, TakesNegativeWeightsButNoNegativeCycle) {
  const csgraph::Paths paths = csgraph::shortest_path(triangle(5, -2, 3));
  EXPECT_TRUE(paths.negative_weights);
  EXPECT_EQ(paths.distances[0].to_vector<double>(),
            (std::vector<double>{0, 5, 3, std::numeric_limits<double>::infinity()}));
  EXPECT_ERROR(csgraph::NegativeCycleError, "cycle", csgraph::dijkstra(triangle(1, -5, 3)));
}

}  // namespace
}  // namespace tercet::test
