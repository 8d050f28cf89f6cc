#pragma once

// Spreading least values along edges on a GPU, and the forests of predecessors that result.

#include "graph/edges.hpp"

namespace tercet::detail::graph {

struct Spread {
  Array values;
  Array predecessors;
};

/// Lowers each of `start` [searches, nodes] to the least of a neighbour's value plus the weight of
/// its edge, until none changes. `incoming` is `outgoing` reversed. Gives nothing if that never
/// ends, which takes a `negative` weight. Waits.
std::optional<Spread> spread_least(const Edges& outgoing, const Edges& incoming, const Array& start,
                                   double limit = 0, bool negative = false);

/// For `predecessors` [..., nodes]: the int64 position in the flattened array of each one's
/// predecessor, or its own if it has none.
Array parent_places(const Array& predecessors);
/// From those to the position of each one's root, or of a node on the cycle that it leads to.
/// Waits.
Array root_places(Array parents);

}  // namespace tercet::detail::graph
