// Liu's elimination tree, and the column counts of Gilbert, Ng and Peyton. Both take time nearly in
// proportion to the edges, however much fill there is.

#include "solvers/direct/analysis/elimination_tree.hpp"

#include <utility>

#include "core/interrupt.hpp"
#include "core/none.hpp"

namespace tercet::detail::direct {

namespace {

// About what a pass spends on a node, in nanoseconds.
constexpr double node_cost = 40;

Nodes find_parents(const NumberedGraph& graph) {
  Nodes parents(graph.size(), none);
  Nodes ancestors(graph.size(), none);
  for (i32 node = 0; node < graph.size(); ++node) {
    poll_interrupt(node_cost);
    for (i32 below : graph.earlier(node)) {
      while (below != none && below < node) {
        const i32 next = std::exchange(ancestors[below], node);
        if (next == none) parents[below] = node;
        below = next;
      }
    }
  }
  return parents;
}

/// A postorder in which children and roots keep their order.
struct Postorder {
  explicit Postorder(const Nodes& parents) : first(parents.size()), position(parents.size()) {
    const auto size = static_cast<i32>(parents.size());
    Nodes subtree(size, 1);
    for (i32 node = 0; node < size; ++node) {
      if (parents[node] != none) subtree[parents[node]] += subtree[node];
    }
    // Each node hands out the positions before its own from the end, so `first` finishes at the
    // start.
    i32 roots_end = size;
    for (i32 node = size - 1; node >= 0; --node) {
      i32& end = parents[node] == none ? roots_end : first[parents[node]];
      position[node] = first[node] = end - 1;
      end -= subtree[node];
    }
  }

  /// The position of each node's first descendant, and its own.
  Nodes first;
  Nodes position;
};

// Row i of the factor is a subtree with its root at i. Its weight is added at each of its leaves,
// and taken away where two of them meet and above the root, so the sum over a column's descendants
// is the weight of the rows in that column.
Nodes count_columns(const NumberedGraph& graph, const Nodes& parents, const Postorder& post,
                    const Nodes& order, std::span<const i32> weights) {
  const auto weight = [&](i32 node) { return weights.empty() ? 1 : weights[node]; };
  struct LastLeaf {
    i32 node = none;
    i32 first = none;
  };
  std::vector<LastLeaf> leaves(graph.size());
  Nodes counts(graph.size());
  Nodes sets = identity_order(graph.size());
  for (const i32 column : order) {
    poll_interrupt(node_cost);
    const i32 first = post.first[column];
    if (first == post.position[column]) counts[column] += weight(column);
    for (const i32 row : graph.later(column)) {
      if (first <= leaves[row].first) continue;
      i32 meeting = std::exchange(leaves[row], {column, first}).node;
      counts[column] += weight(row);
      if (meeting == none) continue;
      while (sets[meeting] != meeting) meeting = sets[meeting] = sets[sets[meeting]];
      counts[meeting] -= weight(row);
    }
    if (parents[column] == none) continue;
    sets[column] = parents[column];
    counts[parents[column]] += counts[column] - weight(column);
  }
  return counts;
}

}  // namespace

EliminationTree tree_of_numbered(const NumberedGraph& numbered, std::span<const i32> weights) {
  const Nodes parents = find_parents(numbered);
  const Postorder post(parents);
  EliminationTree tree{inverse_order(post.position), Nodes(parents.size()), Nodes(parents.size())};
  const Nodes counts = count_columns(numbered, parents, post, tree.order, weights);
  for (i32 node = 0; node < numbered.size(); ++node) {
    tree.parents[post.position[node]] = parents[node] == none ? none : post.position[parents[node]];
    tree.counts[post.position[node]] = counts[node];
  }
  return tree;
}

EliminationTree elimination_tree(const Graph& graph, const Nodes& order,
                                 std::span<const i32> weights) {
  Nodes ordered_weights(weights.size());
  for (std::size_t k = 0; k < weights.size(); ++k) ordered_weights[k] = weights[order[k]];
  EliminationTree tree = tree_of_numbered(NumberedGraph(graph, order), ordered_weights);
  for (i32& node : tree.order) node = order[node];
  return tree;
}

FactorCost factor_cost(const EliminationTree& tree, std::span<const i32> weights) {
  FactorCost cost;
  for (std::size_t k = 0; k < tree.order.size(); ++k) {
    const i32 columns = weights.empty() ? 1 : weights[tree.order[k]];
    for (i32 j = 0; j < columns; ++j) {
      const double count = tree.counts[k] - j;
      cost.entries += count;
      cost.operations += count * count;
    }
  }
  return cost;
}

}  // namespace tercet::detail::direct
