#include "runtime/clock.hpp"

#include <thread>

#include "platform/system.hpp"

namespace tercet::detail {

namespace {

// Past this, a wake-up is under 2% of the wait.
constexpr std::chrono::microseconds long_spin{3000};
// With few cores, the thread that is waited for may need this one.
constexpr std::chrono::microseconds short_spin{40};
constexpr int cores_to_spare = 6;
// Polls between looks at the clock; a yield is a system call.
constexpr int polls = 64;

}  // namespace

bool spin_until(FunctionRef<bool()> done, Clock::time_point deadline) {
  static const bool spare = usable_cores() >= cores_to_spare;
  const Clock::time_point start = Clock::now();
  const Clock::time_point end = std::min(deadline, start + (spare ? long_spin : short_spin));
  for (Clock::time_point now = start, turn = start; now < end; now = Clock::now()) {
    for (int i = 0; i < polls; ++i) {
      if (done()) return true;
      spin_pause();
    }
    if (spare && now - turn < short_spin) continue;
    std::this_thread::yield();
    turn = now;
  }
  return done();
}

Stopwatch::Lap::Lap(Stopwatch& watch) : watch_(watch) {
  const std::scoped_lock lock(watch_.mutex_);
  if (watch_.laps_++ == 0) watch_.since_ = Clock::now();
}

Stopwatch::Lap::~Lap() {
  const std::scoped_lock lock(watch_.mutex_);
  if (--watch_.laps_ == 0) watch_.total_ += Clock::now() - watch_.since_;
}

Seconds Stopwatch::total() const {
  const std::scoped_lock lock(mutex_);
  return laps_ == 0 ? total_ : total_ + Seconds(Clock::now() - since_);
}

}  // namespace tercet::detail
