#include "dist/transfer_watch.hpp"

#include "tercet/error.hpp"

namespace tercet::detail {

namespace {

bool has_ended(Marker& marker) {
  try {
    return spin_until([&] { return marker.done(); });
  } catch (const Error&) {
    return true;  // the GPU is lost, which the rank learns at its next call
  }
}

}  // namespace

TransferWatch::TransferWatch(double timeout, std::function<void()> on_timeout)
    : timeout_(timeout), on_timeout_(std::move(on_timeout)), thread_([this] { run(); }) {}

TransferWatch::~TransferWatch() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

void TransferWatch::begin() {
  const std::scoped_lock lock(mutex_);
  queuing_ = true;
  begun_ = Clock::now();
}

void TransferWatch::end(std::shared_ptr<Marker> marker) {
  const std::scoped_lock lock(mutex_);
  queuing_ = false;
  if (marker) marker_.swap(marker);
}

// The GPU is asked only once the time is up, since a query can spoil another library's capture.
void TransferWatch::run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point due = after(queuing_ || marker_ ? begun_ : now, timeout_);
    if (now < due) {
      stopped_.wait_until(lock, due);
    } else if (queuing_ || !has_ended(*marker_)) {
      lock.unlock();
      return on_timeout_();
    } else {
      marker_.reset();
    }
  }
}

}  // namespace tercet::detail
