#include "runtime/waiting.hpp"

#include <thread>
#include <utility>

#include "core/interrupt.hpp"
#include "runtime/clock.hpp"

namespace tercet::detail {

namespace {

// Work is counted in threads. This many, or 32 launches, take a GPU some tens of microseconds.
constexpr double long_work = 1 << 22;
constexpr double least_launch = long_work / 32;
// After this long, a nap adds under 1% to the wait.
constexpr std::chrono::milliseconds busy_time{20};
constexpr std::chrono::microseconds nap{100};

thread_local double queued = 0;

bool take_long_work() { return std::exchange(queued, 0) >= long_work; }

void poll_until_done(Marker& marker) {
  const Clock::time_point busy_until = Clock::now() + busy_time;
  queued = long_work;  // so that the next wait polls too, if this one is interrupted
  while (!marker.done()) {
    if (Clock::now() < busy_until) continue;
    poll_interrupt();
    std::this_thread::sleep_for(nap);
  }
  queued = 0;
}

}  // namespace

void note_launch(double threads) { queued += least_launch + threads; }

bool await_long_work(Queue& queue) {
  if (!take_long_work()) return false;
  poll_until_done(*queue.record());
  return true;
}

bool await_long_work(Marker& marker) {
  if (!take_long_work()) return false;
  poll_until_done(marker);
  return true;
}

}  // namespace tercet::detail
