// Components and breadth-first search.

#include <limits>
#include <memory>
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

}  // namespace

i64 LabelComponents::on_cpu() const {
  const std::span<i32> to(pointer<i32>(labels), labels.size);
  return strong ? label_strong(Links(edges), to) : label_weak(Links(edges), to);
}

i64 SearchBreadthFirst::on_cpu() const {
  const i64 nodes = graph.out.rows;
  const Links out(graph.out);
  const Links back(graph.back);
  const bool both = graph.back.nnz() > 0;
  i32* queue = pointer<i32>(order);
  const auto seen = std::make_unique<bool[]>(nodes);
  const auto finders = std::make_unique_for_overwrite<i32[]>(nodes + 1);
  queue[0] = static_cast<i32>(start);
  seen[start] = true;
  i64 tail = 1;
  for (i64 head = 0; head < tail && tail < nodes; ++head) {
    if (head % poll_period == 0) poll_interrupt();
    const i32 node = queue[head];
    const auto follow = [&](const Links& links) __attribute__((always_inline)) {
      if (head + 2 * fetch_ahead < tail) {
        __builtin_prefetch(links.offsets + queue[head + 2 * fetch_ahead]);
        __builtin_prefetch(links.indices + links.offsets[queue[head + fetch_ahead]]);
      }
      const auto append = [&](i32 next) {
        queue[tail] = next;
        finders[tail] = node;
        tail += i64{!seen[next]};
        seen[next] = true;
      };
      const std::span<const i32> ends = links.of(node);
      if (ends.size() <= most_without_branch) {
        for (const i32 next : ends) append(next);
        return;
      }
#pragma GCC unroll 4
      for (const i32 next : ends) {
        if (!seen[next]) append(next);
      }
    };
    follow(out);
    if (both) follow(back);
  }
  i32* before = pointer<i32>(predecessors);
  for (i64 i = 1; i < tail; ++i) before[queue[i]] = finders[i];
  return tail;
}

}  // namespace tercet::detail
