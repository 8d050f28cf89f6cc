#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "tercet/device.hpp"

namespace tercet::detail {
class Recording;
}

namespace tercet::runtime {

/// A sequence of operations that can be run again, on the present contents of the same arrays. It
/// keeps every array that they used, temporaries too. Shapes and scalars are fixed.
class TERCET_API Graph {
 public:
  /// Runs `work` once, and records what it queues on the device from this thread. An operation
  /// that waits for the device, moves data to or from the host, or runs on another device throws
  /// Unsupported with its name.
  Graph(const Device& device, const std::function<void()>& work);

  /// Queues the sequence on the current stream. Throws StaleBuffer after a loss of the device.
  void replay() const;
  /// The count of kernels.
  std::int64_t size() const;

 private:
  std::shared_ptr<detail::Recording> recording_;
};

}  // namespace tercet::runtime
