#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>

#include "core/function_ref.hpp"

namespace tercet::detail {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// `start + span`, where a span too long for the clock stands for some thirty years.
inline Clock::time_point after(Clock::time_point start, Seconds span) {
  constexpr Seconds longest{1e9};
  return start + std::chrono::duration_cast<Clock::duration>(std::min(span, longest));
}

/// Polls for a short while, since waking a thread that sleeps costs as much as a small kernel.
/// False if `done` has not come true by then, or by the deadline.
bool spin_until(FunctionRef<bool()> done, Clock::time_point deadline = Clock::time_point::max());

/// Adds up the time during which at least one `Lap` exists.
class Stopwatch {
 public:
  class Lap {
   public:
    explicit Lap(Stopwatch& watch);
    ~Lap();
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;

   private:
    Stopwatch& watch_;
  };

  Seconds total() const;

 private:
  mutable std::mutex mutex_;
  int laps_ = 0;
  Clock::time_point since_;
  Seconds total_{0};
};

}  // namespace tercet::detail
