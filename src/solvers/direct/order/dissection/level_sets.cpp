#include "solvers/direct/order/dissection/level_sets.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail::direct {

namespace {

constexpr i32 far = std::numeric_limits<i32>::max();
// A search reads the edges of a node this many steps early, which covers the latency of the cache.
constexpr i32 level_lookahead = 8;
// About what a pass spends on a node, in nanoseconds.
constexpr double level_node_cost = 4;

/// Searches breadth first from `root`, and gives the last node. Both count from `first`.
i32 measure_from(const PlainGraph& graph, i32 first, i32 root, List<i32>& distances,
                 List<i32>& queue) {
  std::ranges::fill(distances, far);
  queue[0] = root;
  distances[root] = 0;
  i32 end = 1;
  for (i32 next = 0; next < end; ++next) {
    if (next % 1024 == 1023) poll_interrupt();
    if (next + 2 * level_lookahead < end) {
      __builtin_prefetch(&graph.starts[first + queue[next + 2 * level_lookahead]]);
      __builtin_prefetch(graph.around(first + queue[next + level_lookahead]).data());
    }
    const i32 further = distances[queue[next]] + 1;
    for (const i32 other : graph.around(first + queue[next])) {
      if (distances[other - first] != far) continue;
      distances[other - first] = further;
      queue[end++] = other - first;
    }
  }
  return queue[end - 1];
}

/// Among the nodes with at least half of the largest clearance, the one of least degree.
i32 clear_corner(const PlainGraph& graph, i32 first, const List<i32>& clearances) {
  const i32 enough = std::ranges::max(clearances) / 2;
  std::pair<std::size_t, i32> least{far, 0};
  i32 corner = 0;
  for (i32 k = 0; k < std::ssize(clearances); ++k) {
    if (clearances[k] < enough) continue;
    const std::pair rank(graph.around(first + k).size(), -clearances[k]);
    if (rank >= least) continue;
    least = rank;
    corner = k;
  }
  return corner;
}

}  // namespace

// The first landmark is the component's first node. Each later one is clear of the earlier ones and
// of their far ends, so that it looks in a new direction.
Landmarks::Landmarks(const CompactGraph& graph, i32 first, i32 size)
    : first_(first), distances_(size) {
  List<i32> latest(graph.depths.begin() + first, graph.depths.begin() + first + size);
  List<i32> queue(size);
  List<i32> clearances(size);
  std::array<i32, count> ends{size - 1};
  Distances lengths{};
  for (int landmark = 0; landmark < count; ++landmark) {
    if (landmark > 0) {
      ends[landmark] =
          measure_from(graph, first, clear_corner(graph, first, clearances), latest, queue);
    }
    const i32 length = lengths[landmark] = latest[ends[landmark]];
    parallel_ranges(size, level_node_cost, [&](i64 begin, i64 end) {
      for (i64 k = begin; k < end; ++k) {
        distances_[k][landmark] = latest[k];
        const i32 clearance = lesser(latest[k], length - latest[k]);
        clearances[k] = landmark == 0 ? clearance : lesser(clearances[k], clearance);
      }
    });
  }
  // On a rounded shape, a landmark that sees less far than another is not on a diagonal, but its
  // far end is.
  for (int landmark = 0; landmark < count; ++landmark) {
    if (lengths[landmark] == std::ranges::max(lengths)) continue;
    measure_from(graph, first, ends[landmark], latest, queue);
    for (i32 k = 0; k < size; ++k) distances_[k][landmark] = latest[k];
  }
}

LevelSet Landmarks::best_level_set(const PlainGraph& graph, std::span<const i32> nodes) const {
  Distances nearest = distances_[nodes[0] - first_];
  Distances farthest = nearest;
  for (const i32 node : nodes) {
    const Distances own = distances_[node - first_];
    for (int k = 0; k < count; ++k) {
      nearest[k] = lesser(nearest[k], own[k]);
      farthest[k] = larger(farthest[k], own[k]);
    }
  }
  std::array<List<i32>, count> widths;
  for (int k = 0; k < count; ++k) widths[k].assign(farthest[k] - nearest[k] + 1, 0);
  i64 total = 0;
  for (const i32 node : nodes) {
    const Distances own = distances_[node - first_];
    const i32 weight = graph.weights[node];
    total += weight;
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) widths[k][own[k] - nearest[k]] += weight;
  }
  LevelSet best;
  double least = std::numeric_limits<double>::infinity();
  for (int k = 0; k < count; ++k) {
    Split split{{0, total}};
    for (i32 distance = nearest[k]; distance <= farthest[k]; ++distance) {
      split.sides[left] += split.cut;
      split.cut = widths[k][distance - nearest[k]];
      split.sides[right] -= split.cut;
      if (split.cost() >= least) continue;
      least = split.cost();
      best = {k, distance, split};
    }
  }
  return best;
}

Split middle_level(const CompactGraph& graph, i32 first, i32 size, i64 weight) {
  const auto depths = std::span(graph.depths).subspan(first, size);
  const auto level = std::ranges::equal_range(depths, depths[size / 2]);
  const auto weights = graph.weights.begin() + first + (level.begin() - depths.begin());
  const i64 cut = std::accumulate(weights, weights + std::ssize(level), i64{0});
  return {{(weight - cut) / 2, (weight - cut) / 2}, cut};
}

}  // namespace tercet::detail::direct
