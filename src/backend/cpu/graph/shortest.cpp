// Shortest paths. Each search is sequential, and threads take different searches.

#include <atomic>
#include <utility>
#include <vector>

#include "backend/cpu/graph/links.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

/// Gives the nearest node, and of equally near ones the highest, as SciPy's queue does. A distance
/// that is not negative orders as its bits do, so an entry is one integer, and choosing among the
/// four children of a place takes no branch.
class NodeHeap {
 public:
  bool empty() const { return size_ == 0; }
  i32 nearest() const { return ~static_cast<i32>(keys_[0]); }
  double distance() const { return from_bits<double>(static_cast<u64>(keys_[0] >> 64)); }

  void push(double distance, i32 node) {
    if (size_ + 2 * children > keys_.size()) keys_.resize(2 * keys_.size(), vacant);
    rise(size_++, Key{from_bits<u64>(distance)} << 64 | static_cast<u32>(~node));
  }

  /// The gap sinks to a leaf, from which the last entry seldom has to rise.
  void pop() {
    Key* keys = keys_.data();
    const std::size_t size = --size_;
    const Key last = std::exchange(keys[size], vacant);
    if (size == 0) return;
    std::size_t gap = 0;
    for (std::size_t first = 1; first < size; first = children * gap + 1) {
      const std::size_t left = first + std::size_t{keys[first + 1] < keys[first]};
      const std::size_t right = first + 2 + std::size_t{keys[first + 3] < keys[first + 2]};
      const std::size_t least = left + ((right - left) & -std::size_t{keys[right] < keys[left]});
      keys[gap] = keys[least];
      gap = least;
    }
    rise(gap, last);
  }

 private:
  using Key = __uint128_t;
  static constexpr std::size_t children = 4;
  static constexpr Key vacant = ~Key{0};

  void rise(std::size_t gap, Key key) {
    Key* keys = keys_.data();
    for (; gap > 0 && key < keys[(gap - 1) / children]; gap = (gap - 1) / children) {
      keys[gap] = keys[(gap - 1) / children];
    }
    keys[gap] = key;
  }

  std::vector<Key> keys_ = std::vector<Key>(4 * children, vacant);
  std::size_t size_ = 0;
};

class Search {
 public:
  Search(const SearchShortest& job, i64 index)
      : nodes_(job.graph.out.rows),
        out_(job.graph.out),
        back_(job.graph.back),
        both_(job.graph.back.nnz() > 0),
        limit_(job.limit),
        distances_(pointer<double>(job.distances) + index * nodes_),
        before_(job.predecessors.present() ? pointer<i32>(job.predecessors) + index * nodes_
                                           : nullptr) {
    const i64 share = job.starts.size / (job.distances.size / nodes_);
    for (const i32 start : std::span(pointer<i32>(job.starts) + index * share, share)) {
      if (std::exchange(distances_[start], 0) != 0) queue_.push_back(start);
    }
  }

  /// Dijkstra's method. A node that comes nearer is entered again, and its old entry is skipped.
  template <bool weighted>
  void nearest_first() {
    NodeHeap heap;
    for (const i32 start : queue_) heap.push(0, start);
    for (i64 step = 1; !heap.empty(); ++step) {
      if (step % poll_period == 0) poll_interrupt();
      const i32 node = heap.nearest();
      const bool current = heap.distance() == distances_[node];
      heap.pop();
      if (!heap.empty()) fetch<weighted>(heap.nearest());
      if (!current) continue;
      relax<weighted>(node, [&](i32 next, double distance) {
        __builtin_prefetch(out_.offsets + next);
        heap.push(distance, next);
      });
    }
  }

  /// For weights of 1.
  void breadth_first() {
    queue_.reserve(nodes_);
    for (i64 head = 0; head < std::ssize(queue_); ++head) {
      if (head % poll_period == 0) poll_interrupt();
      relax<false>(queue_[head], [&](i32 next, double /*distance*/) { queue_.push_back(next); });
    }
  }

  /// Bellman and Ford's passes, each over the nodes that the last one moved. A negative cycle soon
  /// shows as a cycle of predecessors, so those are examined whenever the work has paid for it.
  bool in_passes() {
    std::vector<u8> queued(nodes_);
    std::vector<i32> later;
    for (const i32 node : queue_) queued[node] = 1;
    i64 work = 0;
    for (i64 pass = 0; !queue_.empty(); ++pass, queue_.swap(later), later.clear()) {
      poll_interrupt(edge_cost * static_cast<double>(queue_.size()));
      if (pass > nodes_) return false;
      for (const i32 node : queue_) {
        queued[node] = 0;
        relax<true>(node, [&](i32 next, double /*distance*/) {
          if (std::exchange(queued[next], 1) == 0) later.push_back(next);
        });
      }
      work += std::ssize(queue_);
      if (work < nodes_) continue;
      if (predecessors_cycle()) return false;
      work = 0;
    }
    return true;
  }

 private:
  template <bool weighted>
  void fetch(i32 node) const {
    __builtin_prefetch(distances_ + node);
    __builtin_prefetch(out_.indices + out_.offsets[node]);
    if (weighted) __builtin_prefetch(out_.values + out_.offsets[node]);
  }

  /// Calls `moved(next, distance)` for each neighbour that comes nearer through `node`.
  template <bool weighted, class Moved>
  TERCET_INLINE void relax(i32 node, const Moved& moved) const {
    double* const distances = distances_;
    const double own = distances[node];
    for (int side = 0; side <= int{both_}; ++side) {
      const Links links = side == 0 ? out_ : back_;
      for (i64 p = links.offsets[node], end = links.offsets[node + 1]; p < end; ++p) {
        const i32 next = links.indices[p];
        const double distance = own + (weighted ? links.values[p] : 1);
        if (!(distance < distances[next]) || distance > limit_) continue;
        distances[next] = distance;
        if (before_ != nullptr) before_[next] = node;
        moved(next, distance);
      }
    }
  }

  bool predecessors_cycle() const {
    std::vector<i32> walks(nodes_, -1);
    for (i32 start = 0; start < nodes_; ++start) {
      i32 node = start;
      for (; node >= 0 && walks[node] < 0; node = before_[node]) walks[node] = start;
      if (node >= 0 && walks[node] == start) return true;
    }
    return false;
  }

  i64 nodes_;
  Links out_;
  Links back_;
  bool both_;
  double limit_;
  double* distances_;
  i32* before_;
  std::vector<i32> queue_;
};

}  // namespace

bool SearchShortest::on_cpu() const {
  const i64 nodes = graph.out.rows;
  const double cost = edge_cost * static_cast<double>(nodes + graph.out.nnz());
  std::atomic<bool> bounded = true;
  parallel_ranges(distances.size / nodes, cost, [&](i64 begin, i64 end) {
    for (i64 index = begin; index < end && bounded; ++index) {
      poll_interrupt(cost);
      Search search(*this, index);
      if (negative) {
        if (!search.in_passes()) bounded = false;
      } else if (graph.out.values.present()) {
        search.nearest_first<true>();
      } else if (predecessors.present()) {
        search.nearest_first<false>();  // which breaks ties as SciPy does
      } else {
        search.breadth_first();
      }
    }
  });
  return bounded;
}

}  // namespace tercet::detail
