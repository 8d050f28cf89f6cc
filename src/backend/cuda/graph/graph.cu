// The rounds of graph algorithms; backend/interface/graph.hpp explains each. Threads meet only on
// integers, by taking a maximum or by writing the same value, so their order changes no result.

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// Reads past this multiprocessor's cache, which atomic operations leave as it was.
TERCET_INLINE i32 latest(const i32* from) { return *static_cast<const volatile i32*>(from); }

TERCET_INLINE void raise_to(i32* place, i32 value) {
  if (latest(place) < value) atomicMax(place, value);
}

TERCET_INLINE void hook_trees(const auto& args) {
  const i64 p = grid_thread_id();
  if (p >= args.count) return;
  i32* parents = at<i32>(args.parents);
  const i32 a = parents[at<i32>(args.entry_rows)[p]];
  const i32 b = parents[at<i32>(args.indices)[p]];
  if (a == b) return;
  raise_to(parents - lesser(a, b), larger(a, b));
  if (*at<i32>(args.changed) != args.round) *at<i32>(args.changed) = static_cast<i32>(args.round);
}

TERCET_INLINE void shorten_trees(const auto& args) {
  const i64 node = grid_thread_id();
  if (node >= args.count) return;
  i32* parents = at<i32>(args.parents);
  i32 parent = parents[node];
  for (i64 jump = 0; jump < args.jumps; ++jump) {
    const i32 above = latest(parents - parent);
    if (above == parent) break;
    parents[node] = parent = above;
  }
}

TERCET_INLINE void claim_nodes(const auto& args) {
  const i64 i = grid_thread_id();
  if (i >= args.count) return;
  raise_to(at<i32>(args.claims) + at<i32>(args.targets)[i], static_cast<i32>(args.ticket - i));
}

/// The block takes a batch of nodes from the queue, and then their edges in turns, one to a thread.
template <int Width>
TERCET_INLINE void follow_queue(const auto& args) {
  __shared__ i32 nodes[Width];
  __shared__ i32 ends[Width];
  const i32* offsets = at<i32>(args.offsets);
  i32* order = at<i32>(args.order);
  i32* claims = at<i32>(args.claims);
  auto head = static_cast<i32>(args.head);
  auto tail = static_cast<i32>(args.tail);
  auto ticket = static_cast<i32>(args.ticket);
  for (i64 turns = 0; head < tail && tail - head <= args.most_queued && turns < args.turns;) {
    const int batch = lesser(tail - head, Width);
    const i32 node = thread_id() < batch ? order[head + thread_id()] : -1;
    const i32 degree = node >= 0 ? offsets[node + 1] - offsets[node] : 0;
    const Scanned<i32> edges = scan_block<Width>(degree);
    if (edges.total > args.most_edges) break;
    nodes[thread_id()] = node;
    ends[thread_id()] = edges.before + degree;
    __syncthreads();
    for (i32 first = 0; first < edges.total; first += Width, ++turns) {
      const i32 edge = first + thread_id();
      i32 from = -1;
      i32 to = -1;
      if (edge < edges.total) {
        const i64 slot = lower_bound(ends, 0, batch, edge + 1);
        from = nodes[slot];
        to = at<i32>(args.indices)[offsets[from + 1] - (ends[slot] - edge)];
        atomicMax(claims + to, ticket - edge);
      }
      __syncthreads();
      const bool finds = to >= 0 && latest(claims + to) == ticket - edge;
      const Scanned<i32> found = scan_block<Width>(i32{finds});
      if (finds) {
        order[tail + found.before] = to;
        at<i32>(args.predecessors)[to] = from;
      }
      tail += found.total;
    }
    head += batch;
    ticket -= edges.total;
    __syncthreads();
  }
  if (thread_id() != 0) return;
  i32* progress = at<i32>(args.progress);
  progress[0] = head;
  progress[1] = tail;
  progress[2] = ticket;
}

template <class T>
struct Offer {
  T value;
  /// -1 for the node's own value.
  i32 entry;
};

/// A thread owns a node of one search. Its warp shares the edges of a node that has many.
template <class T>
TERCET_INLINE void spread_least(const auto& args) {
  constexpr i32 most_alone = 32;
  const i32* offsets = at<i32>(args.offsets);
  const i32* indices = at<i32>(args.indices);
  const i32* out_offsets = at<i32>(args.out_offsets);
  const T* old = at<T>(args.values) + args.round % 2 * args.count;
  T* fresh = at<T>(args.values) + (args.round + 1) % 2 * args.count;
  i32* marks = at<i32>(args.state);
  const auto next_round = static_cast<i32>(args.round + 1);

  // Calls `work(item, node, lane, lanes)` where this thread is to take part.
  const auto share = [&](bool wanted, const i32* starts, const auto& work) {
    const i64 item = grid_thread_id();
    const i64 node = wanted ? item % args.nodes : 0;
    const bool many = wanted && starts[node + 1] - starts[node] > most_alone;
    if (wanted && !many) work(item, node, 0, 1);
    for (u32 left = __ballot_sync(all_lanes, many); left != 0; left &= left - 1) {
      const i64 other = item - lane_id() + __ffs(static_cast<int>(left)) - 1;
      work(other, other % args.nodes, lane_id(), warp_size);
    }
  };

  bool lowered = false;
  const bool marked = grid_thread_id() < args.count && marks[grid_thread_id()] >= args.round;
  share(marked, offsets, [&](i64 item, i64 node, int lane, int lanes) {
    Offer<T> best{old[item], -1};
    for (i64 p = i64{offsets[node]} + lane; p < offsets[node + 1]; p += lanes) {
      T value = old[item - node + indices[p]];
      if constexpr (floating_type<T>) {
        value += at<T>(args.weights)[p];
        if (value > static_cast<T>(args.limit)) continue;
      }
      if (value < best.value) best = {value, static_cast<i32>(p)};
    }
    if (lanes > 1) {
      best = join_lanes(best, [](Offer<T> a, Offer<T> b) {
        return a.value < b.value || (a.value == b.value && a.entry < b.entry) ? a : b;
      });
    }
    if (item != grid_thread_id()) return;
    fresh[item] = best.value;
    lowered = best.entry >= 0;
    if (!lowered) return;
    // Its own mark makes the next round copy the value to the other half.
    marks[item] = next_round;
    marks[args.count + item] = indices[best.entry];
    if (marks[2 * args.count] != next_round) marks[2 * args.count] = next_round;
  });
  share(lowered, out_offsets, [&](i64 item, i64 node, int lane, int lanes) {
    for (i64 p = i64{out_offsets[node]} + lane; p < out_offsets[node + 1]; p += lanes) {
      marks[item - node + at<i32>(args.out_indices)[p]] = next_round;
    }
  });
}

}  // namespace tercet::detail::cuda
