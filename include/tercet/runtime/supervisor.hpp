#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/device.hpp"
#include "tercet/runtime/future.hpp"
#include "tercet/runtime/resident.hpp"

namespace tercet::runtime {

struct SupervisorOptions {
  /// Whether a worker process owns the device. Only that survives illegal addresses, hangs and
  /// aborts. Defaults to true for a GPU; the CPU has no worker.
  std::optional<bool> isolated{};
  /// After this many restarts within `window`, the next loss fails all jobs until `reset`.
  int max_restarts = 3;
  Seconds window{60};
  /// The most jobs that wait, besides those that run.
  int queue = 1024;
  /// The jobs that run at once, each on a thread and a stream of its own.
  int streams = 4;
  /// A worker that shows no sign of life for this long is replaced. One that waits for a kernel
  /// does show it: only a job's `timeout` ends that.
  Seconds unresponsive{10};
};

struct JobOptions {
  /// How often the job is run again after DeviceLost, so it must be safe to repeat.
  int retries = 0;
  /// From the start of each attempt, leaving out kernel compilation. Past it, the future throws
  /// Timeout and the worker is replaced. A thread that is busy on the host cannot be stopped.
  std::optional<Seconds> timeout{};
  /// Whether a full queue makes `submit` wait rather than throw QueueFull, and for how long.
  bool block = false;
  Seconds block_limit = Seconds::max();
  /// For a pool: the index of the member that takes the job, however busy, while it is healthy and
  /// its queue has room.
  std::optional<int> prefer{};
};

/// Tells that a device is back after a loss.
struct Restart {
  Device device;
  /// The one that has begun.
  std::uint64_t generation = 0;
  /// Why the one before ended.
  std::string cause{};
};

struct Stats {
  /// False while restarting, and once the restarts are spent.
  bool healthy = false;
  std::int64_t queue_depth = 0;
  std::int64_t running = 0;
  // Jobs since the start. Those that timed out have also failed.
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t timeouts = 0;
  std::int64_t retries = 0;
  // From `submit` to the result, over the last 4096 jobs that ran.
  Seconds latency_p50{0};
  Seconds latency_p90{0};
  Seconds latency_p99{0};
  Seconds latency_max{0};
  std::int64_t restarts = 0;
  /// Of the last 64, the oldest first.
  std::vector<std::string> restart_causes{};

  // The rest is the device's, whoever used it.
  MemoryStats memory{};
  /// Launches whose kernel was loaded already.
  std::int64_t cache_hits = 0;
  /// Kernels that were read from the cache on disk, and those that had to be compiled.
  std::int64_t disk_cache_hits = 0;
  std::int64_t compilations = 0;
  /// Operations that ran on the CPU in its place.
  std::int64_t fallbacks = 0;
};

/// What becomes of the jobs that have not finished.
enum class Closing : std::uint8_t {
  /// They run.
  finish,
  /// Those that wait are cancelled, and a worker is stopped at once under those that run.
  cancel,
  /// As `cancel`, and those that run get Cancelled from their calls of the library. One that is
  /// busy elsewhere is left running after half a second, so it must own all that it uses.
  abandon,
};

}  // namespace tercet::runtime

namespace tercet::detail {

class Dispatcher;

struct Submission {
  std::shared_ptr<Outcome> outcome;
  std::function<void(const Device&)> work;
  runtime::JobOptions options;
};

template <class Job>
auto submit_to(Job&& job, const runtime::JobOptions& options, const auto& enqueue) {
  using T = std::decay_t<std::invoke_result_t<std::decay_t<Job>&, const Device&>>;
  const auto result = std::make_shared<Result<T>>();
  const auto work = [result, call = shared_copy(std::forward<Job>(job))](const Device& device) {
    result->store([&] { return (*call)(device); });
  };
  enqueue(Submission{result, work, options});
  return runtime::Future<T>(result);
}

}  // namespace tercet::detail

namespace tercet::runtime {

/// A queue of jobs for one device, which is restarted when it is lost. Copies share it, and the
/// last one closes it. Every function may be called from any thread.
class TERCET_API Supervisor {
 public:
  /// Takes a device's name; an isolated one loads no GPU driver in this process. Throws
  /// Unsupported, with the reason, if the device or its worker does not start.
  explicit Supervisor(std::string_view device, const SupervisorOptions& options = {});
  template <std::same_as<Device> D>
  explicit Supervisor(const D& device, const SupervisorOptions& options = {})
      : Supervisor(device.name(), options) {}

  /// Queues `job(device)`, which runs in this process under the caller's options. Its future is
  /// done once the device has finished what the job queued. Throws QueueFull.
  template <std::invocable<const Device&> Job>
  auto submit(Job&& job, const JobOptions& options = {}) const {
    return detail::submit_to(std::forward<Job>(job), options,
                             [this](detail::Submission given) { enqueue(std::move(given)); });
  }

  /// Takes a snapshot of the values, and uploads it.
  Resident<Array> resident(const Array& values) const;
  Resident<SparseMatrix> resident(const SparseMatrix& values) const;

  /// If isolated, a device of its own. It may be used outside jobs too, where nothing is retried.
  const Device& device() const;
  std::uint64_t generation() const { return device().generation(); }
  /// Waits for a restart that is under way. Unset if there is no worker.
  std::optional<int> worker_pid() const;
  Stats stats() const;

  /// Calls `callback` after each restart from now on, on a thread of the supervisor's. The
  /// residents are back by then, and jobs wait until it returns or submits one. What it throws is
  /// logged.
  void on_restart(std::function<void(const Restart&)> callback) const;

  /// Forgets the restarts so far and, if they were spent, starts the device again or throws
  /// DeviceLost.
  void reset() const;
  /// Waits for the jobs that were submitted before, but for those past their timeout. Gives up on
  /// a worker that shows no sign of life for five seconds. Not for one of its own jobs to call.
  void drain() const;
  /// Takes no more jobs, and does not wait. Those that run go on, and so do those that wait unless
  /// they are to be cancelled. The worker stays until `close`.
  void shutdown(bool cancel_waiting = false) const;
  /// Takes no more jobs, and waits until its threads and its worker are gone; arrays on an
  /// isolated device are then stale. From one of its own jobs, it does not wait.
  void close(Closing closing = Closing::finish) const;

 private:
  friend class Pool;
  void enqueue(detail::Submission submission) const;

  std::shared_ptr<detail::Dispatcher> dispatcher_;
};

}  // namespace tercet::runtime
