#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include "tercet/export.hpp"

namespace tercet {

namespace detail {
struct Interrupts;
}

/// Lets this thread's long calls be stopped, until it is destroyed. While a call computes or waits,
/// it calls `check` on this thread, and ends with whatever that throws. Its operands are then as
/// they were, except for an `out`. Scopes nest, and all of them are checked.
///
///     tc::InterruptScope scope([&] { if (pressed) throw tc::Cancelled("stopped"); });
class TERCET_API InterruptScope {
 public:
  /// What measures the period between checks.
  using Clock = std::chrono::steady_clock;

  /// A `check` that is slow can ask for a `period` to pass before each call of it.
  explicit InterruptScope(std::function<void()> check, Clock::duration period = {})
      : check_(std::move(check)), period_(period), innermost_(innermost()) {
    outer_ = std::exchange(innermost_, this);
  }
  ~InterruptScope() { innermost_ = outer_; }
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend struct detail::Interrupts;

  /// That of the calling thread.
  static InterruptScope*& innermost();

  std::function<void()> check_;
  Clock::duration period_;
  /// Unset until the first poll, so that a short call never reads the clock.
  Clock::time_point due_{};
  InterruptScope*& innermost_;
  InterruptScope* outer_;
};

}  // namespace tercet
