#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "core/function_ref.hpp"
#include "worker/process.hpp"
#include "worker/wire.hpp"

namespace tercet::detail {

/// The parent's end of the channel. Commands may come from any thread. Once the worker has ended,
/// each throws DeviceLost, and so do those that are waiting.
class Worker {
 public:
  /// See `Process`.
  Worker(const std::string& device, Seconds patience);

  Process& process() { return process_; }
  /// `listener` gets the cause, at once if the worker has ended already.
  void on_end(std::function<void(const std::string&)> listener);

  void post(u16 command, FunctionRef<void(Writer&)> write);
  /// Waits for the answer, and throws what the worker's driver threw.
  void call(u16 command, FunctionRef<void(Writer&)> write, FunctionRef<void(Reader&)> read);

 private:
  class HeldSlot;

  void send(const Request& request, std::span<const std::byte> body);
  void await(Slot& slot);
  void end(const std::string& cause);
  [[noreturn]] void reject(std::string_view flaw);
  void require_alive();

  std::mutex mutex_;
  std::condition_variable slot_freed_;
  u32 slots_in_use_ = 0;
  std::atomic<bool> ended_{false};
  std::string cause_;
  std::function<void(const std::string&)> listener_;
  Channel* channel_ = nullptr;

  std::mutex ring_mutex_;
  u32 written_ = 0;

  Process process_;  // last, so that its thread has ended before the rest goes
};

}  // namespace tercet::detail
