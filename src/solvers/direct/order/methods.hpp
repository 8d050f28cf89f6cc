#pragma once

// The methods among which `order_graph` chooses. Where there are weights, node v stands for
// `weights[v]` rows, or for 1 if the list is empty.

#include "solvers/direct/order/graph.hpp"

namespace tercet::detail::direct {

struct AmdOrder {
  Nodes order;
  /// A close bound on `FactorCost::operations`, without weights.
  double operations = 0;
};

/// SuiteSparse's approximate minimum degree, for the lists of a graph.
AmdOrder order_by_amd(std::span<const i64> starts, std::span<const i32> neighbours);

inline AmdOrder order_by_amd(const Graph& graph) {
  return order_by_amd(graph.starts, graph.neighbours);
}

Nodes order_by_metis(const Graph& graph, std::span<const i32> weights);

/// For each node, which of `parts` sets of like size it is in, so that few edges join them.
Nodes split_by_metis(const Graph& graph, int parts);

/// The reverse of Cuthill and McKee's breadth-first order.
Nodes order_by_band(const Graph& graph);

}  // namespace tercet::detail::direct
