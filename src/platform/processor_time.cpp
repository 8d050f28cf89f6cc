#include "platform/processor_time.hpp"

#include <ctime>

namespace tercet::detail {

namespace {

double read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

double process_processor_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

double thread_processor_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace tercet::detail
