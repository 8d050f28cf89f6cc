// The compiler calls these three functions around the initializer of each local static. With the
// C++ library's own, a child that is forked while another thread runs an initializer waits for that
// thread for ever. With these, it runs the initializer itself. They are not exported, so they serve
// this library alone, with the headers of others that it compiles.

#include <cxxabi.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "platform/system.hpp"

namespace {

using __cxxabiv1::__guard;
using tercet::detail::u8;

// Two threads seldom meet in an initializer, and only once.
constexpr std::chrono::microseconds nap{50};

/// The ABI fixes the meaning of the first byte, and leaves the rest to these functions.
std::atomic_ref<u8> done(__guard* guard) { return std::atomic_ref(*reinterpret_cast<u8*>(guard)); }

/// Zero, or the mark of the process in which a thread began the initializer.
std::atomic_ref<u8> runner(__guard* guard) {
  return std::atomic_ref(reinterpret_cast<u8*>(guard)[1]);
}

}  // namespace

namespace __cxxabiv1 {

extern "C" int __cxa_guard_acquire(__guard* guard) {
  const auto this_process = static_cast<u8>(tercet::detail::fork_depth() % 255 + 1);
  while (done(guard) == 0) {
    if (runner(guard).exchange(this_process) != this_process) return done(guard) == 0 ? 1 : 0;
    std::this_thread::sleep_for(nap);
  }
  return 0;
}

extern "C" void __cxa_guard_release(__guard* guard) noexcept { done(guard) = 1; }

extern "C" void __cxa_guard_abort(__guard* guard) noexcept { runner(guard) = 0; }

}  // namespace __cxxabiv1
