#include "runtime/column_tasks.hpp"

#include <chrono>
#include <exception>
#include <optional>
#include <thread>

#include "core/interrupt.hpp"
#include "platform/system.hpp"
#include "runtime/recording.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail {

namespace {

using Clock = std::chrono::steady_clock;

// A task waits this long for its own thread, which is about what moving its block would take.
constexpr std::chrono::microseconds patience{20};

/// Ends a task whose wait would be for one that has failed.
struct Abandoned : std::exception {};

void relax(int spins) {
  spin_pause();
  if (spins % 256 != 0) return;
  std::this_thread::yield();
  poll_interrupt();
}

/// It has no lock, for which all the threads would queue each time that a panel is finished.
class Schedule {
 public:
  Schedule(const ColumnTasks& tasks, int threads)
      : tasks_(tasks), blocks_(tasks.blocks), unfinished_(tasks.blocks) {
    for (i64 j = 0; j < tasks.blocks; ++j) blocks_[j].owner = j % threads;
  }

  /// Any one thread can do all the tasks, so none waits for a thread that has not started.
  void work(i64 thread) {
    try {
      while (const std::optional<Task> task = wait_for_task(thread)) {
        run(*task);
        poll_interrupt();
      }
    } catch (...) {
      unfinished_ = 0;
      throw;
    }
  }

 private:
  /// Task 0 of a step is its head.
  struct alignas(8) Next {
    i32 step = 0;
    u16 number = 0;
    u16 known = 1;
  };
  struct Task {
    i64 block;
    Next next;
  };
  struct alignas(64) Block {
    std::atomic<Next> next{Next{}};
    std::atomic<i64> running_parts{0};
    std::atomic<i64> owner{0};
  };
  /// The most urgent ready task that a thread may take at once, and the same among the others.
  struct Choice {
    std::optional<Task> own;
    std::optional<Task> foreign;
  };

  Choice choose(i64 thread) const {
    Choice choice;
    const i64 factored = factored_;
    for (i64 j = factored; j < tasks_.blocks; ++j) {
      const Next next = blocks_[j].next;
      const bool ready = next.step < factored || (next.step == j && j < tasks_.panels);
      if (!ready || next.number == next.known) continue;
      // All the threads may be waiting for the next panel, so any takes the parts that lead to it.
      const bool own = blocks_[j].owner == thread || (j == factored && next.number > 0);
      std::optional<Task>& best = own ? choice.own : choice.foreign;
      // Beyond the next two panels, the oldest step goes first, so no block is left far behind.
      if (!best || (best->block > factored + 1 && next.step < best->next.step)) best = {j, next};
    }
    return choice;
  }

  bool claim(Task task) {
    Next after = task.next;
    ++after.number;
    return blocks_[task.block].next.compare_exchange_strong(task.next, after);
  }

  /// Gives none once all are done.
  std::optional<Task> wait_for_task(i64 thread) {
    Clock::time_point due = Clock::time_point::max();
    for (int spins = 1; unfinished_ > 0; ++spins) {
      const auto [own, foreign] = choose(thread);
      if (own) {
        if (claim(*own)) return own;
      } else if (!foreign) {
        due = Clock::time_point::max();
      } else if (const auto now = Clock::now(); now < due) {
        due = std::min(due, now + patience);
      } else if (claim(*foreign)) {
        if (foreign->next.number == 0) blocks_[foreign->block].owner = thread;
        return foreign;
      }
      relax(spins);
    }
    return std::nullopt;
  }

  /// The thread that runs a head goes on to its first part.
  void run(const Task& task) {
    const auto [step, number, known] = task.next;
    Block& block = blocks_[task.block];
    i64 parts = 1;
    if (number == 0) {
      parts = tasks_.head(step, task.block);
      block.running_parts = parts;
      if (parts > 1) block.next = {step, 2, static_cast<u16>(1 + parts)};
    }
    if (parts > 0) {
      tasks_.part(step, task.block, larger(number - 1, 0));
      if (--block.running_parts > 0) return;
    }
    block.next = {.step = step + 1};
    if (step == task.block) ++factored_;
    if (step == lesser(task.block, tasks_.panels - 1)) --unfinished_;
  }

  const ColumnTasks& tasks_;
  std::vector<Block> blocks_;
  alignas(64) std::atomic<i64> factored_{0};
  std::atomic<i64> unfinished_;
};

}  // namespace

void run_tasks(i64 count, FunctionRef<void(i64)> task) {
  if (Recording::active() == nullptr) return parallel_for(count, task);
  for (i64 i = 0; i < count; ++i) task(i);
}

void ColumnTasks::run() const {
  const int threads = parallel_width();
  Schedule schedule(*this, threads);
  run_tasks(threads, [&](i64 thread) { schedule.work(thread); });
}

void OrderedTasks::run(i64 count, FunctionRef<void(i64)> task) {
  run_tasks(count, [&](i64 number) {
    try {
      task(number);
    } catch (const Abandoned&) {
      return;  // the loop throws what the failed task threw
    } catch (...) {
      failed_ = true;
      throw;
    }
  });
}

void OrderedTasks::wait(i64 counter, i64 value) const {
  for (int spins = 1; counters_[counter].value < value; ++spins) {
    if (failed_) throw Abandoned{};
    relax(spins);
  }
}

}  // namespace tercet::detail
