#pragma once

#include <atomic>
#include <vector>

#include "core/function_ref.hpp"
#include "core/number.hpp"

namespace tercet::detail {

/// As `parallel_for`, but on this thread alone if it is recording a graph.
void run_tasks(i64 count, FunctionRef<void(i64)> task);

/// The work of a factorization on blocks of columns. Each block takes the update of every earlier
/// panel in turn, and then, if it is among the first `panels`, its own step makes it a panel. A
/// step on a block is a head, and after that some parts that do not depend on each other.
struct ColumnTasks {
  i64 blocks;
  i64 panels;
  /// Runs the head of `step` on `block`, and gives the number of its parts.
  FunctionRef<i64(i64 step, i64 block)> head;
  FunctionRef<void(i64 step, i64 block, i64 part)> part;

  /// Runs each task as soon as those that it needs are done. Those that lead to the next panel go
  /// first, so it is factored while the last one's updates still run. A block keeps to one thread,
  /// and so to its cache, unless another has nothing to do.
  void run() const;
};

/// Tasks that start in their order, and tell each other by counters how far they are. A task may
/// wait only for what an earlier one does.
class OrderedTasks {
 public:
  explicit OrderedTasks(i64 counters) : counters_(counters) {}

  void run(i64 count, FunctionRef<void(i64)> task);
  /// Returns once `counter` is at least `value`. The counters start at 0.
  void wait(i64 counter, i64 value) const;
  void raise(i64 counter, i64 value) { counters_[counter].value = value; }

 private:
  struct alignas(64) Counter {
    std::atomic<i64> value{0};
  };

  std::vector<Counter> counters_;
  std::atomic<bool> failed_{false};
};

}  // namespace tercet::detail
