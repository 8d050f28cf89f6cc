#include "tercet/stream.hpp"

#include "core/fail.hpp"
#include "runtime/faults.hpp"
#include "runtime/internals.hpp"
#include "runtime/recording.hpp"
#include "runtime/runtime.hpp"
#include "runtime/settings.hpp"
#include "runtime/traced_call.hpp"

namespace tercet {

using namespace detail;

Stream::Stream(Device device, std::shared_ptr<Queue> queue, std::shared_ptr<void> loan)
    : device_(std::move(device)), queue_(std::move(queue)), loan_(std::move(loan)) {}

Stream::Stream(const Device& device) : Stream(device, Internals::runtime(device).new_queue(), {}) {}

Stream::Stream(const Device& device, std::uintptr_t handle)
    : Stream(device, Internals::runtime(device).foreign_queue(handle), {}) {
  loan_ = std::shared_ptr<void>(nullptr, [queue = queue_](void*) { queue->detach(); });
}

Stream Stream::current(const Device& device) {
  const std::optional<Stream>& chosen = settings().stream;
  if (chosen && chosen->device() == device) return *chosen;
  return {device, Internals::runtime(device).default_queue(), {}};
}

std::uintptr_t Stream::handle() const { return queue_->handle(); }

Event Stream::record() const { return Event(*this); }

void Stream::wait(const Event& event) const {
  const auto cuda_here = [](const Device& device) {
    return device.kind() == DeviceKind::cuda && !device.isolated();
  };
  if (event.device() == device_ || (cuda_here(event.device()) && cuda_here(device_))) {
    return queue_->wait(*event.marker_);
  }
  event.synchronize();
}

void Stream::synchronize() const {
  const TracedCall call("synchronize");
  refuse_capture();
  queue_->synchronize();
  raise_faults(Internals::runtime(device_));
}

Event::Event(const Stream& stream)
    : device_(stream.device()),
      marker_(
          Internals::queue(stream)->record_timed(Internals::runtime(device_).shared_from_this())) {}

bool Event::done() const { return marker_->done(); }

void Event::synchronize() const {
  const TracedCall call("synchronize");
  refuse_capture();
  marker_->synchronize();
  raise_faults(Internals::runtime(device_));
}

double Event::elapsed_time(const Event& end) const {
  const TracedCall call("elapsed_time");
  if (end.device_ != device_) {
    fail("elapsed_time: the events are of {} and {}", device_.name(), end.device_.name());
  }
  synchronize();
  end.synchronize();
  return 1e3 * end.marker_->seconds_since(*marker_);
}

}  // namespace tercet
