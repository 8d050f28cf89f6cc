#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "backend/cuda/backend.hpp"

namespace tercet::detail::cuda {

/// What keeps one of NVIDIA's libraries from loading. It is tried once.
class Obstacle {
 public:
  /// The reason, or nothing if the driver's command `load` succeeded.
  std::string find(CudaBackend& on, auto load, auto... arguments) {
    const std::scoped_lock lock(mutex_);
    if (reason_) return *reason_;
    const Stopwatch::Lap lap(on.counters().compiling);
    try {
      on.session()->command(load, arguments...);
      return reason_.emplace();
    } catch (const Unsupported& error) {
      return reason_.emplace(error.what());
    }
  }

 private:
  std::mutex mutex_;
  std::optional<std::string> reason_;
};

}  // namespace tercet::detail::cuda
