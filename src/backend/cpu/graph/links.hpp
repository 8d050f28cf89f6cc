#pragma once

// What the graph algorithms of the CPU share.

#include <numeric>
#include <span>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/graph.hpp"

namespace tercet::detail::cpu {

/// The rough cost of following an edge, in nanoseconds.
inline constexpr double edge_cost = 5;
/// The steps of a tight loop between two polls for an interrupt.
inline constexpr i64 poll_period = 1 << 14;

/// One direction of a graph's edges.
struct Links : Rows<const double, const i32> {
  using Rows::Rows;

  std::span<const i32> of(i32 node) const {
    return {indices + offsets[node], indices + offsets[node + 1]};
  }
};

/// Sets of nodes, each of which is a tree whose root is its least member.
class DisjointSets {
 public:
  explicit DisjointSets(std::span<i32> parents) : parents_(parents.data()) {
    std::iota(parents.begin(), parents.end(), 0);
  }

  i32 root(i32 node) const {
    while (parents_[node] != parents_[parents_[node]]) {
      const i32 above = parents_[parents_[node]];
      parents_[node] = above;
      node = above;
    }
    return parents_[node];
  }

  /// Takes two roots, and gives that of the union.
  i32 join(i32 a, i32 b) const { return parents_[larger(a, b)] = lesser(a, b); }

  /// Replaces each parent with the number of the node's set, and gives the count of sets.
  i32 number(i64 nodes) const {
    i32 count = 0;
    for (i32 node = 0; node < nodes; ++node) {
      parents_[node] = parents_[node] == node ? count++ : parents_[parents_[node]];
    }
    return count;
  }

 private:
  i32* parents_;
};

}  // namespace tercet::detail::cpu
