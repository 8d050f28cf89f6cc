#include "platform/process_state.hpp"

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <mutex>

#include "core/interrupt.hpp"

namespace tercet::detail {

void keeping_process_state(FunctionRef<void()> call) {
  static std::timed_mutex turn;
  std::unique_lock lock(turn, std::defer_lock);
  while (!lock.try_lock_for(wait_slice)) poll_interrupt();

  struct sigaction on_abort{};
  struct sigaction on_terminate{};
  sigaction(SIGABRT, nullptr, &on_abort);
  sigaction(SIGTERM, nullptr, &on_terminate);
  // The library's handler jumps out of whatever it interrupts, so a request to end has to wait.
  sigset_t terminate;
  sigset_t blocked;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &terminate, &blocked);
  // The C library's `rand` draws from the state of `random`.
  alignas(std::int32_t) std::array<char, 128> state{};
  char* const programs_state = initstate(1, state.data(), state.size());

  call();

  setstate(programs_state);
  sigaction(SIGABRT, &on_abort, nullptr);
  sigaction(SIGTERM, &on_terminate, nullptr);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

}  // namespace tercet::detail
