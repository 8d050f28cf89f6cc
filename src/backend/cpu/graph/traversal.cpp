// Components, symmetry and breadth-first search.

#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "backend/cpu/graph/links.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// Most ends of a longer row have been seen, so there a branch is predicted and saves the stores.
constexpr std::size_t most_without_branch = 8;
// How far ahead in the queue a row's entries are fetched. Its offsets are fetched twice as far.
constexpr i64 fetch_ahead = 8;

i64 label_weak(const Links& edges, std::span<i32> labels) {
  const DisjointSets sets(labels);
  for (i32 node = 0; node < std::ssize(labels); ++node) {
    if (node % poll_period == 0) poll_interrupt();
    i32 own = sets.root(node);
    for (const i32 other : edges.of(node)) {
      if (labels[other] != own) own = sets.join(own, sets.root(other));
    }
  }
  return sets.number(std::ssize(labels));
}

/// Tarjan's search, with one number for each node (Pearce, 2016). Edges are taken from the last,
/// which gives SciPy's labels.
i64 label_strong(const Links& edges, std::span<i32> labels) {
  struct Visit {
    i32 node;
    i32 entry;
    i32 low;
  };
  // A node's label is 0 before its visit, then its time of arrival, and in the end `last` less the
  // number of its component, which is above every time that is still in use.
  constexpr i32 last = std::numeric_limits<i32>::max();
  std::ranges::fill(labels, 0);
  const auto path = std::make_unique_for_overwrite<Visit[]>(labels.size());
  const auto open = std::make_unique_for_overwrite<i32[]>(labels.size());
  i32 count = 0;
  i32 time = 0;
  i64 steps = 0;
  for (i32 start = 0; start < std::ssize(labels); ++start) {
    if (labels[start] != 0) continue;
    const auto arrive = [&](i32 node) {
      if (++steps % poll_period == 0) poll_interrupt();
      open[time] = node;
      return Visit{node, edges.offsets[node + 1], labels[node] = ++time};
    };
    i64 depth = 0;
    for (Visit now = arrive(start);;) {
      for (i32 first = edges.offsets[now.node]; now.entry > first;) {
        const i32 next = edges.indices[--now.entry];
        if (labels[next] != 0) {
          now.low = lesser(now.low, labels[next]);
          continue;
        }
        path[depth++] = now;
        now = arrive(next);
        first = edges.offsets[next];
      }
      if (now.low == labels[now.node]) {
        while (time >= now.low) labels[open[--time]] = last - count;
        ++count;
      }
      if (depth == 0) break;
      const i32 low = now.low;
      now = path[--depth];
      now.low = lesser(now.low, low);
    }
  }
  for (i32& label : labels) label = last - label;
  return count;
}

/// Whether nearly all rows are alike but for a shift, as a grid's are. Then every branch of a
/// search is predicted.
bool is_regular(const Links& edges, i64 nodes) {
  constexpr i64 samples = 64;
  i64 alike = 0;
  for (i64 i = 0; i < samples && nodes > samples; ++i) {
    const auto node = static_cast<i32>((nodes - 1) * (i * i) / (samples * samples));
    alike += i64{std::ranges::equal(edges.of(node), edges.of(node + 1),
                                    [](i32 own, i32 next) { return own + 1 == next; })};
  }
  return 4 * alike > 3 * samples;
}

/// Calls `append(node, ends, tail)`, which gives the new tail, until the queue is empty or holds
/// every node.
template <class Append>
i64 follow_queue(const Adjacency& graph, const i32* queue, Append append) {
  const i64 nodes = graph.out.rows;
  const Links out(graph.out);
  const Links back(graph.back);
  const bool both = graph.back.nnz() > 0;
  i64 tail = 1;
  for (i64 head = 0; head < tail && tail < nodes; ++head) {
    if (head % poll_period == 0) poll_interrupt();
    const auto follow = [&](const Links& links) __attribute__((always_inline)) {
      if (head + 2 * fetch_ahead < tail) {
        __builtin_prefetch(links.offsets + queue[head + 2 * fetch_ahead]);
        __builtin_prefetch(links.indices + links.offsets[queue[head + fetch_ahead]]);
      }
      tail = append(queue[head], links.of(queue[head]), tail);
    };
    follow(out);
    if (both) follow(back);
  }
  return tail;
}

}  // namespace

i64 LabelComponents::on_cpu() const {
  const std::span<i32> to(pointer<i32>(labels), labels.size);
  return strong ? label_strong(Links(edges), to) : label_weak(Links(edges), to);
}

// The rows are taken in order, so each column's entries are met in the order of its own row's.
bool IsSymmetric::on_cpu() const {
  const Links links(edges);
  std::vector<i32> unmatched(links.offsets, links.offsets + edges.rows);
  for (i32 node = 0; node < edges.rows; ++node) {
    for (i32 p = unmatched[node], end = links.offsets[node + 1]; p < end; ++p) {
      const i32 other = links.indices[p];
      const i32 q = unmatched[other]++;
      if (q >= links.offsets[other + 1] || links.indices[q] != node) return false;
      if (links.values != nullptr && links.values[q] != links.values[p]) return false;
    }
  }
  return true;
}

i64 SearchBreadthFirst::on_cpu() const {
  const i64 nodes = graph.out.rows;
  i32* const queue = pointer<i32>(order);
  i32* const before = pointer<i32>(predecessors);
  queue[0] = static_cast<i32>(start);
  if (is_regular(Links(graph.out), nodes)) {
    const i32 none = std::exchange(before[start], 0);
    const i64 count =
        follow_queue(graph, queue, [=](i32 node, std::span<const i32> ends, i64 tail) {
          for (const i32 next : ends) {
            if (before[next] >= 0) continue;
            before[next] = node;
            queue[tail++] = next;
          }
          return tail;
        });
    before[start] = none;
    return count;
  }

  const auto flags = std::make_unique<bool[]>(nodes);
  const auto list = std::make_unique_for_overwrite<i32[]>(nodes + 1);
  flags[start] = true;
  const i64 count = follow_queue(
      graph, queue,
      [=, seen = flags.get(), finders = list.get()](i32 node, std::span<const i32> ends, i64 tail) {
        const auto append = [&](i32 next) {
          queue[tail] = next;
          finders[tail] = node;
          tail += i64{!seen[next]};
          seen[next] = true;
        };
        if (ends.size() <= most_without_branch) {
          for (const i32 next : ends) append(next);
          return tail;
        }
#pragma GCC unroll 4
        for (const i32 next : ends) {
          if (!seen[next]) append(next);
        }
        return tail;
      });
  for (i64 i = 1; i < count; ++i) before[queue[i]] = list[i];
  return count;
}

}  // namespace tercet::detail
