// Minimum degree takes a band or a line of devices from one end, which makes the elimination tree
// one long path. Liu's rotation moves its root to the middle. The row of a node on the upper half
// of the path spans an interval of that path, and taking those intervals by their lower ends, from
// the top down, adds no fill.

#include "solvers/direct/columns/twist.hpp"

#include "core/none.hpp"

#include <algorithm>
#include <numeric>

namespace tercet::detail::direct {

namespace {

// A smaller factor is not worth a second thread.
constexpr i64 least_entries = 20000;
// The path must have this many times the nodes that end up between the halves, and its own columns
// must have this fraction of the factor's entries.
constexpr i64 least_aspect = 32;
constexpr i64 least_path_fraction = 16;

/// The nodes whose subtrees have more than half of the factor's entries, from the root down. Empty
/// if that path is not worth turning.
Nodes upper_path(const EliminationTree& tree) {
  const auto n = static_cast<i32>(tree.order.size());
  std::vector<i64> weights(tree.counts.begin(), tree.counts.end());
  const i64 total = std::accumulate(weights.begin(), weights.end(), i64{0});
  if (total < least_entries) return {};
  Nodes path;
  i64 own = 0;
  for (i32 j = 0; j < n; ++j) {
    if (tree.parents[j] != none) weights[tree.parents[j]] += weights[j];
    if (2 * weights[j] <= total) continue;
    path.push_back(j);
    own += tree.counts[j];
  }
  if (path.empty() || own * least_path_fraction < total) return {};
  if (std::ssize(path) < least_aspect * tree.counts[path[0]]) return {};
  std::ranges::reverse(path);
  return path;
}

}  // namespace

Nodes twisted_order(const Graph& graph, const EliminationTree& tree) {
  const Nodes path = upper_path(tree);
  if (path.empty()) return tree.order;
  const auto n = static_cast<i32>(tree.order.size());
  const auto last = static_cast<i32>(path.size()) - 1;
  // For each node of the graph, how far down the path its nearest ancestor there is.
  Nodes depths(n, none);
  for (i32 depth = 0; depth <= last; ++depth) depths[tree.order[path[depth]]] = depth;
  for (i32 j = path[0]; j >= 0; --j) {
    i32& depth = depths[tree.order[j]];
    if (depth == none && tree.parents[j] != none) depth = depths[tree.order[tree.parents[j]]];
  }

  // Turn 0 is for other trees and for all that is under the last node. At each depth, the subtrees
  // that hang there come before the nodes of the path whose rows end there.
  Nodes turns(n);
  for (i32 j = 0; j < n; ++j) {
    const i32 depth = depths[tree.order[j]];
    turns[j] = depth == none || depth == last ? 0 : 2 * depth + 1;
  }
  for (i32 depth = 0; depth <= last; ++depth) {
    i32 lowest = depth;
    for (const i32 other : graph.around(tree.order[path[depth]])) {
      lowest = larger(lowest, depths[other]);
    }
    turns[path[depth]] = 2 * lowest + 2;
  }
  Nodes next(2 * path.size() + 2);
  for (const i32 turn : turns) ++next[turn + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  Nodes order(n);
  for (i32 j = 0; j < n; ++j) order[next[turns[j]]++] = tree.order[j];
  return order;
}

}  // namespace tercet::detail::direct
