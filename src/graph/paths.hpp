#pragma once

// What `dijkstra` and `shortest_path` share with their derivative.

#include "graph/edges.hpp"
#include "op/derivative.hpp"

namespace tercet::detail::graph {

/// The options of both functions. The graph and the optional indices come before it.
struct PathSearch {
  bool directed = true;
  bool return_predecessors = false;
  bool unweighted = false;
  sparse::csgraph::DijkstraOptions bounds{};
  sparse::csgraph::PathMethod method = sparse::csgraph::PathMethod::dijkstra;
};

/// A call saves its predecessors for it.
extern const Derivative path_derivative;

}  // namespace tercet::detail::graph
