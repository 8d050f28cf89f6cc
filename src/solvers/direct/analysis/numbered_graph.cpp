#include "solvers/direct/analysis/numbered_graph.hpp"

#include <numeric>

#include "runtime/thread_pool.hpp"

namespace tercet::detail::direct {

namespace {

// About what a pass spends on a node, in nanoseconds.
constexpr double numbering_cost = 30;

}  // namespace

NumberedGraph::NumberedGraph(const Graph& graph, const Nodes& order)
    : NumberedGraph({{EdgeLists{[&](i32 node) { return graph.around(node); }}}}, order, {}, 0) {}

NumberedGraph::NumberedGraph(std::span<const EdgeLists> edges, const Nodes& order,
                             const Nodes& group_starts, i32 chained)
    : starts_(group_starts.empty() ? order.size() + 1 : group_starts.size()),
      middles_(starts_.size() - 1) {
  const auto members = [&](i64 g) {
    if (group_starts.empty()) return std::span(order).subspan(g, 1);
    return std::span(order).subspan(group_starts[g], group_starts[g + 1] - group_starts[g]);
  };
  const i32 first_chained = size() - chained;
  Nodes groups(order.size());
  parallel_ranges(size(), numbering_cost / 3, [&](i64 begin, i64 end) {
    for (auto g = static_cast<i32>(begin); g < end; ++g) {
      i64 count = g >= first_chained ? 2 : 0;
      for (const i32 node : members(g)) {
        groups[node] = g;
        for (const EdgeLists& lists : edges) count += std::ssize(lists.around(node));
      }
      starts_[g + 1] = count;
    }
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  neighbours_ = std::make_unique_for_overwrite<i32[]>(starts_.back());
  parallel_ranges(size(), numbering_cost, [&](i64 begin, i64 end) {
    for (auto g = static_cast<i32>(begin); g < end; ++g) {
      i32* front = neighbours_.get() + starts_[g];
      i32* back = neighbours_.get() + starts_[g + 1];
      // Each neighbour is written at both ends of the gap, which needs no branch.
      const auto add = [&](i32 other) {
        *front = back[-1] = other;
        front += other <= g ? 1 : 0;
        back -= other <= g ? 0 : 1;
      };
      for (const i32 node : members(g)) {
        for (const EdgeLists& lists : edges) {
          for (const i32 index : lists.around(node)) {
            add(groups[lists.nodes.empty() ? index : lists.nodes[index]]);
          }
        }
      }
      if (g >= first_chained) {
        add(larger(g - 1, first_chained));
        add(lesser(g + 1, size() - 1));
      }
      middles_[g] = front - neighbours_.get();
    }
  });
}

}  // namespace tercet::detail::direct
