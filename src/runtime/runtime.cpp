#include "runtime/runtime.hpp"

#include "core/fail.hpp"
#include "runtime/internals.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

std::shared_ptr<Buffer> Runtime::allocate(i64 bytes) {
  require_usable(bytes);
  return std::make_shared<Buffer>(shared_from_this(), bytes);
}

const std::shared_ptr<Queue>& Runtime::current_queue() {
  const std::optional<Stream>& stream = settings().stream;
  if (stream && &Internals::runtime(stream->device()) == this) return Internals::queue(*stream);
  return default_queue();
}

std::shared_ptr<Queue> Runtime::foreign_queue(std::uintptr_t /*handle*/) {
  fail<Unsupported>("{} has no stream handles; only a CUDA stream can be wrapped", name_);
}

void Runtime::order(Buffer& buffer, Access access, const std::shared_ptr<Queue>& queue) {
  buffer.require_fresh();
  if (kind_ != DeviceKind::cuda) return;  // the others have one queue
  const std::scoped_lock lock(uses_mutex_);
  buffer.block_.uses.order(queue, access);
}

void Runtime::finish(Buffer& buffer) {
  buffer.require_fresh();
  if (kind_ == DeviceKind::cpu) return;
  std::unique_lock lock(uses_mutex_);
  const auto markers = buffer.block_.uses.record();
  lock.unlock();
  for (const auto& marker : markers) marker->synchronize();
}

Buffer::Buffer(std::shared_ptr<Runtime> runtime, i64 bytes)
    : runtime_(std::move(runtime)),
      generation_(runtime_->generation()),
      block_(runtime_->pool().take(bytes)) {}

Buffer::Buffer(std::shared_ptr<Runtime> runtime, u64 address, i64 bytes,
               std::shared_ptr<void> owner)
    : runtime_(std::move(runtime)),
      generation_(runtime_->generation()),
      block_{.address = address, .bytes = bytes},
      foreign_(true),
      owner_(std::move(owner)) {}

Buffer::~Buffer() {
  bool reusable = generation_ == runtime_->generation();
  try {
    if (reusable && shared_) runtime_->synchronize();
    if (reusable && foreign_) runtime_->finish(*this);
  } catch (const Error&) {
    reusable = false;  // the device is gone, and says so again at its next use
  }
  if (foreign_) return;
  if (reusable) {
    runtime_->pool().give_back(std::move(block_));
  } else {
    runtime_->pool().forget(block_);
  }
}

void Buffer::fail_stale() const {
  fail<StaleBuffer>("this array was made in generation {} of {}, which has been lost since",
                    generation_, runtime_->name());
}

}  // namespace tercet::detail
