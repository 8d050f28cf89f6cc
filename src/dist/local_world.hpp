#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/function_ref.hpp"
#include "core/number.hpp"
#include "runtime/clock.hpp"
#include "tercet/dist.hpp"

namespace tercet::detail {

/// How the ranks of one `local_communicators` wait for each other, in all groups that are split
/// from it. A seat is a rank of the first group. One failure ends them all, as MPI_Abort would.
class LocalWorld {
 public:
  using Lock = std::unique_lock<std::mutex>;
  /// Gives a seat that is still waited for, or nothing. It is called under the lock.
  using Missing = FunctionRef<std::optional<int>()>;

  LocalWorld(int seats, const dist::CommunicatorOptions& options);

  /// Guards this and all its groups. Every function below needs it held.
  Lock lock() { return Lock(mutex_); }

  /// The communicators go to the calling thread, and nobody has used one yet.
  void hand_out();
  /// Opens a call. Throws if the world has ended.
  void enter(int seat);
  /// Returns when nobody is `missing`. Throws if that cannot be expected, and ends the world then.
  void wait(Lock& lock, int seat, Missing missing);
  /// Waits for at most one slice of time.
  void doze(Lock& lock, int seat, Clock::time_point deadline);
  void wake(int seat);
  bool waits_for(int seat, int other) const;

  bool has_ended() const { return ending_.has_value(); }
  /// Makes every wait and every later call throw. The first reason stays.
  void end(const std::string& reason, bool timed_out = false);
  [[noreturn]] void end_and_throw(const std::string& reason, bool timed_out = false);

 private:
  struct Seat {
    std::condition_variable woken;
    std::atomic<u64> wakes{0};
    const Missing* missing = nullptr;
    bool used = false;
  };
  struct Ending {
    std::string reason;
    bool timed_out;
  };

  void require_running() const;
  [[noreturn]] void throw_ending() const;
  void sleep_while_missing(Lock& lock, int seat, Missing missing);
  /// The processor time of this process, without what the ranks have spent on waiting.
  double work_done() const;

  const dist::CommunicatorOptions options_;
  const bool has_cores_to_spin_;
  std::mutex mutex_;
  std::vector<Seat> seats_;
  std::thread::id maker_;
  double spent_waiting_ = 0;
  std::optional<Ending> ending_;
};

}  // namespace tercet::detail
