#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/clock.hpp"
#include "runtime/queue.hpp"

namespace tercet::detail {

/// Notices a queued transfer that never ends. The rank's own thread cannot: it would be waiting for
/// the GPU. Transfers end in order, so only the latest is watched.
class TransferWatch {
 public:
  /// `on_timeout` runs on the watch's thread.
  TransferWatch(double timeout, std::function<void()> on_timeout);
  ~TransferWatch();
  TransferWatch(const TransferWatch&) = delete;
  TransferWatch& operator=(const TransferWatch&) = delete;

  /// Comes before a transfer is queued, since that may wait for other ranks too.
  void begin();
  /// Takes a marker after the transfer, or null if none was queued.
  void end(std::shared_ptr<Marker> marker);

 private:
  void run();

  const Seconds timeout_;
  const std::function<void()> on_timeout_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  bool queuing_ = false;
  Clock::time_point begun_;
  std::shared_ptr<Marker> marker_;
  std::thread thread_;
};

}  // namespace tercet::detail
