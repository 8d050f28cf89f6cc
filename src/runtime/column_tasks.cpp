#include "runtime/column_tasks.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/interrupt.hpp"
#include "platform/system.hpp"
#include "runtime/recording.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail {

namespace {

/// It is held for far less time than a sleeping thread takes to wake.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) {
      spin_until([this] { return !held_.load(std::memory_order_relaxed); });
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

  static void spin_until(const auto& done) {
    for (int spins = 1; !done(); ++spins) {
      if (spins % 256 == 0) std::this_thread::yield();
      spin_pause();
    }
  }

 private:
  std::atomic<bool> held_{false};
};

class Schedule {
 public:
  explicit Schedule(const ColumnTasks& tasks)
      : tasks_(tasks), blocks_(tasks.blocks), unfinished_(tasks.blocks) {}

  /// Any one thread can do all the tasks, so none waits for a thread that has not started.
  void work() {
    try {
      while (!over_) {
        const i64 seen = changes_;
        if (const std::optional<Task> task = claim()) {
          finish(*task, run(*task));
        } else {
          SpinLock::spin_until([&] { return changes_ != seen || over_; });
        }
        poll_interrupt();
      }
    } catch (...) {
      over_ = true;
      throw;
    }
  }

 private:
  /// Task 0 of a step is its head.
  struct Task {
    i64 step;
    i64 block;
    i64 number;
  };
  struct Block {
    i64 step = 0;
    i64 known = 1;
    i64 claimed = 0;
    i64 done = 0;
  };

  std::optional<Task> claim() {
    const std::scoped_lock lock(lock_);
    std::optional<Task> best;
    for (i64 j = factored_; j < tasks_.blocks; ++j) {
      const Block& block = blocks_[j];
      const bool ready = block.step < factored_ || (block.step == j && j < tasks_.panels);
      if (!ready || block.claimed == block.known) continue;
      if (!best || block.step < best->step) best = {block.step, j, block.claimed};
      if (j <= factored_ + 1) break;
    }
    if (best) ++blocks_[best->block].claimed;
    return best;
  }

  /// Gives the count of tasks that this one brings.
  i64 run(const Task& task) const {
    if (task.number == 0) return tasks_.head(task.step, task.block);
    tasks_.part(task.step, task.block, task.number - 1);
    return 0;
  }

  void finish(const Task& task, i64 parts) {
    const std::scoped_lock lock(lock_);
    Block& block = blocks_[task.block];
    block.known += parts;
    if (++block.done < block.known) {
      if (parts > 0) ++changes_;
      return;
    }
    block = {.step = task.step + 1};
    if (task.step == task.block) ++factored_;
    if (task.step == lesser(task.block, tasks_.panels - 1) && --unfinished_ == 0) over_ = true;
    ++changes_;
  }

  const ColumnTasks& tasks_;
  SpinLock lock_;
  std::vector<Block> blocks_;
  i64 factored_ = 0;
  i64 unfinished_;
  // Idle threads read these, which keeps them off the line of the lock.
  alignas(64) std::atomic<i64> changes_{0};
  std::atomic<bool> over_{false};
};

}  // namespace

void run_tasks(i64 count, FunctionRef<void(i64)> task) {
  if (Recording::active() == nullptr) return parallel_for(count, task);
  for (i64 i = 0; i < count; ++i) task(i);
}

void ColumnTasks::run() const {
  Schedule schedule(*this);
  run_tasks(parallel_width(), [&](i64 /*thread*/) { schedule.work(); });
}

}  // namespace tercet::detail
