#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backend/webgpu/driver.hpp"
#include "core/function_ref.hpp"
#include "runtime/clock.hpp"
#include "runtime/runtime.hpp"

namespace tercet::detail::webgpu {

/// A buffer's address is its handle, shifted so that no two buffers seem to overlap.
inline constexpr int handle_shift = 32;

/// A driver, and what has been compiled for it.
class WebgpuSession final : public DriverSession<Driver> {
 public:
  WebgpuSession(Runtime& runtime, std::unique_ptr<Driver> driver)
      : DriverSession(runtime.connection(), std::move(driver)), runtime_(runtime) {}

  /// Throws StaleBuffer, or notes the use for the graph that is being captured.
  Handle use(Buffer& buffer, Access access);

  /// The pipeline stored under `key`, or else the result of `compile`.
  Handle pipeline(const std::string& key, FunctionRef<Handle()> compile);
  /// Queues the command, adds it to the graph that is being captured, and times it for a trace.
  void dispatch(std::string_view name, const Command& command);

  /// The adapter's steps a second: the best result of `measure`. Other users of the GPU make that
  /// too low, so a speed below `enough` is measured again, at ever longer intervals.
  double speed(double enough, FunctionRef<double()> measure);

  /// On a software adapter, the buffer in which a kernel reports a loop cut short.
  Handle loop_report();
  /// Throws if a kernel that has run could not finish.
  void check_loops();
  /// Waits for a submission, and checks its loops.
  void finish(u64 submission);

 private:
  Runtime& runtime_;
  std::mutex mutex_;
  std::unordered_map<std::string, Handle> pipelines_;
  std::atomic<double> speed_{0};
  std::atomic<Clock::time_point> next_measure_{};
  std::atomic<int> measures_{0};
  std::atomic<Handle> loop_report_{0};
};

}  // namespace tercet::detail::webgpu
