#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace tercet::detail {

/// What an `Event` refers to. The defaults suit a device whose work is done when a call returns.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool done() { return true; }
  virtual void synchronize() {}
};

/// What a `Stream` refers to. The defaults suit a device whose work is done when a call returns.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual std::uintptr_t handle() const { return 0; }
  virtual std::shared_ptr<Marker> record() { return std::make_shared<Marker>(); }
  /// Takes a marker of the same device.
  virtual void wait(Marker& /*marker*/) {}
  virtual void synchronize() {}
  /// Stops using a foreign handle; `record` then marks the work queued before this call.
  virtual void detach() noexcept {}
};

enum class Access : std::uint8_t { read, write };

/// The queues that have touched a block of memory since it was last written. It stays with the
/// block in the pool, so that the next owner's first write waits for the last owner's work.
class Uses {
 public:
  /// Makes `queue` wait for the uses on other queues that conflict with `access`, and notes it.
  void order(const std::shared_ptr<Queue>& queue, Access access);
  /// Markers after every use so far.
  std::vector<std::shared_ptr<Marker>> record() const;

 private:
  std::shared_ptr<Queue> writer_;
  std::vector<std::shared_ptr<Queue>> readers_;  // each has waited for the writer
};

}  // namespace tercet::detail
