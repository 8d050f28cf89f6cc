#include "backend/cpu/fronts/traversal.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>
#include <queue>
#include <thread>

#include "backend/cpu/scratch.hpp"
#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "platform/system.hpp"
#include "runtime/thread_pool.hpp"
#include "tercet/error.hpp"

namespace tercet::detail::cpu {

namespace {

// A waiting thread offers its core after this many spins, which take some microseconds.
constexpr int spins_per_yield = 128;
// After a millisecond or so it naps instead, so that a long stretch of serial work burns one core.
constexpr int yields_before_naps = 400;
constexpr std::chrono::microseconds nap{50};
// A thread that could begin a segment of its own helps with another's only if that has more than
// this part of a thread's whole share. Sharing costs waits, and not sharing costs memory.
constexpr double shared_part = 1.0 / 16;

/// It is held for a fraction of a microsecond, far less than a mutex would sleep.
class SpinLock {
 public:
  void lock() {
    for (int spins = 1; held_.load(std::memory_order_relaxed) || held_.exchange(true); ++spins) {
      if (spins % spins_per_yield == 0) std::this_thread::yield();
      spin_pause();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace

// Of the segments that can begin, the one that a single thread would come to first is taken. That
// keeps the memory in use near a single thread's.
class Traversal::Team {
 public:
  Team(Traversal& work, const Segments& segments, Direction direction, int workers)
      : work_(work),
        list_(segments.list),
        to_roots_(direction == Direction::to_roots),
        shared_cost_(shared_part * segments.cost / workers),
        states_(list_.size()),
        unfinished_(std::ssize(list_)) {
    for (i32 s = 0; s < std::ssize(list_); ++s) {
      states_[s].needs = std::ssize(to_roots_ ? list_[s].below : list_[s].above);
      if (states_[s].needs == 0) ready_.push(priority(s));
    }
  }

  void work(i64 scratch_bytes) {
    try {
      const ScratchBlock scratch(scratch_bytes);
      for (Claim claim; !work_.failed_;) {
        std::unique_lock lock(lock_);
        if (claim.segment != none) finish_task(claim.segment);
        if (unfinished_ == 0) return;
        claim = choose(claim.segment);
        const i32 seen = changes_;
        lock.unlock();
        if (claim.segment == none) {
          work_.await(changes_, seen + 1);
        } else {
          work_.run(claim.segment, claim.task, scratch.data());
          poll_interrupt();
        }
      }
    } catch (...) {
      if (!work_.failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct State {
    /// The segments that it still waits for.
    i64 needs = 0;
    i64 tasks = 0;
    i64 begun = 0;
    i64 finished = 0;
  };
  struct Claim {
    i32 segment = none;
    i64 task = 0;
  };

  /// It is its own inverse.
  i32 priority(i32 segment) const { return to_roots_ ? -segment : segment; }

  void finish_task(i32 segment) {
    if (++states_[segment].finished < states_[segment].tasks) return;
    work_.close(segment);
    for (const i32 next : to_roots_ ? list_[segment].above : list_[segment].below) {
      if (--states_[next].needs > 0) continue;
      ready_.push(priority(next));
      ++changes_;
    }
    if (--unfinished_ == 0) ++changes_;
  }

  bool can_go_on(i32 segment) const {
    const State& state = states_[segment];
    return state.begun < state.tasks && work_.is_ready(segment, state.begun);
  }

  Claim choose(i32 previous) {
    if (previous != none && can_go_on(previous)) return take(previous);
    for (const i32 segment : open_) {
      if ((ready_.empty() || list_[segment].cost > shared_cost_) && can_go_on(segment)) {
        return take(segment);
      }
    }
    if (ready_.empty()) return open_.empty() ? Claim{} : take(open_.front());
    const i32 segment = priority(ready_.top());
    ready_.pop();
    states_[segment].tasks = work_.open(segment);
    open_.push_back(segment);
    if (states_[segment].tasks > 1) ++changes_;
    return take(segment);
  }

  Claim take(i32 segment) {
    State& state = states_[segment];
    if (state.begun + 1 == state.tasks) std::erase(open_, segment);
    return {segment, state.begun++};
  }

  Traversal& work_;
  const std::vector<Segment>& list_;
  bool to_roots_;
  double shared_cost_;
  std::exception_ptr error_;
  /// It rises whenever an idle thread has reason to look again.
  alignas(64) std::atomic<i32> changes_{0};

  alignas(64) SpinLock lock_;
  std::vector<State> states_;
  i64 unfinished_;
  /// The priorities of the segments that can begin.
  std::priority_queue<i32> ready_;
  /// The segments that have begun, and have tasks that have not.
  std::vector<i32> open_;
};

void Traversal::traverse(const Segments& segments, Direction direction, int workers,
                         i64 scratch_bytes) {
  if (workers > 1) {
    Team team(*this, segments, direction, workers);
    parallel_for(workers, [&](i64 /*worker*/) { team.work(scratch_bytes); });
    return team.rethrow();
  }
  const ScratchBlock scratch(scratch_bytes);
  const auto count = static_cast<i32>(segments.list.size());
  for (i32 step = 0; step < count; ++step) {
    const i32 segment = direction == Direction::to_roots ? step : count - 1 - step;
    const i64 tasks = open(segment);
    for (i64 task = 0; task < tasks; ++task) {
      run(segment, task, scratch.data());
      poll_interrupt(segments.list[segment].cost / static_cast<double>(tasks));
    }
    close(segment);
  }
}

void Traversal::spin_until(const std::atomic<i32>& counter, i64 least) const {
  for (i64 spins = 1; counter.load(std::memory_order_acquire) < least; ++spins) {
    spin_pause();
    if (spins < spins_per_yield * yields_before_naps) {
      if (spins % spins_per_yield != 0) continue;
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(nap);
    }
    if (failed_) throw Cancelled("another task of this traversal has failed");
    poll_interrupt();
  }
}

void share_systems(i64 count, const Segments& segments, double scale,
                   FunctionRef<void(i64, i64, int)> task) {
  const int threads = parallel_width();
  const int workers = segments.workers(threads, scale);
  const i64 rest = count % threads;
  const i64 whole = rest < workers ? count - rest : count;
  parallel_ranges(whole, scale * segments.cost, [&](i64 begin, i64 end) { task(begin, end, 1); });
  if (whole < count) task(whole, count, workers);
}

}  // namespace tercet::detail::cpu
