#pragma once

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
  /// first, so it is factored while the last one's updates still run.
  void run() const;
};

}  // namespace tercet::detail
