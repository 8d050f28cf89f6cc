#pragma once

#include <cstdint>
#include <memory>

#include "tercet/device.hpp"

namespace tercet {

namespace detail {
class Queue;
class Marker;
}  // namespace detail

class Event;

/// A queue of work that runs in order. Select one with `Options::stream`. Arrays may pass between
/// streams freely: the library orders their uses. On the CPU, work is done when a call returns.
class TERCET_API Stream {
 public:
  /// A new stream on the device.
  explicit Stream(const Device& device = {});
  /// Wraps another library's CUDA stream, which must outlive this object and its copies.
  Stream(const Device& device, std::uintptr_t handle);
  /// The stream that this thread's calls use on the device.
  static Stream current(const Device& device = {});

  const Device& device() const { return device_; }
  /// The CUDA stream (1 for the legacy default stream); 0 on other devices and isolated ones.
  std::uintptr_t handle() const;
  /// Marks the work queued so far.
  Event record() const;
  /// Makes later work on this stream wait for the event. The host waits only for an event from
  /// another device, unless both are CUDA devices of this process.
  void wait(const Event& event) const;
  /// Waits for the work queued so far; throws if it failed.
  void synchronize() const;

 private:
  friend struct detail::Internals;
  Stream(Device device, std::shared_ptr<detail::Queue> queue, std::shared_ptr<void> loan);

  Device device_;
  std::shared_ptr<detail::Queue> queue_;
  std::shared_ptr<void> loan_;  // ends the use of a foreign handle when the last copy goes
};

/// A point in a stream's work.
class TERCET_API Event {
 public:
  /// Marks the work queued so far on the stream.
  explicit Event(const Stream& stream);

  const Device& device() const { return device_; }
  /// Whether the marked work has finished. Does not wait.
  bool done() const;
  /// Waits for the marked work; throws if it failed.
  void synchronize() const;
  /// The milliseconds from this event to `end`, of the same device. Waits for both. CUDA's are
  /// timed by the GPU, and WebGPU's by the host, to some 0.2 ms.
  double elapsed_time(const Event& end) const;

 private:
  friend class Stream;

  Device device_;
  std::shared_ptr<detail::Marker> marker_;
};

}  // namespace tercet
