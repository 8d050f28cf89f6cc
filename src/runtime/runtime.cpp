#include "runtime/runtime.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "runtime/faults.hpp"
#include "runtime/foreign_capture.hpp"
#include "runtime/internals.hpp"
#include "runtime/loans.hpp"
#include "runtime/program.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"
#include "runtime/waiting.hpp"

namespace tercet::detail {

namespace {

/// The generation of a buffer without memory, which no device reaches.
constexpr u64 no_generation = ~u64{0};

thread_local int foreign_captures = 0;

}  // namespace

ForeignCapture::ForeignCapture() { ++foreign_captures; }

ForeignCapture::~ForeignCapture() { --foreign_captures; }

Block Runtime::take_block(i64 bytes) {
  require_possible(bytes);
  collect_loans(/*promptly=*/false);
  const Queue* queue = kind_ == DeviceKind::cuda ? current_queue().get() : nullptr;
  return pool_.take(bytes, live_generation(), queue);
}

std::shared_ptr<Buffer> Runtime::allocate(i64 bytes) {
  auto buffer = std::make_shared<Buffer>(shared_from_this(), take_block(bytes), bytes);
  if (Recording* recording = Recording::active()) recording->use(*buffer, Access::write);
  return buffer;
}

void Runtime::upload(Buffer& to, i64 offset, const void* from, i64 bytes) {
  refuse_capture();
  if (kind_ == DeviceKind::cuda) await_long_work(*current_queue());
  copy_from_host(to, offset, from, bytes);
}

void Runtime::download(Buffer& from, i64 offset, void* to, i64 bytes) {
  refuse_capture();
  if (kind_ == DeviceKind::cuda) await_long_work(*current_queue());
  copy_to_host(from, offset, to, bytes);
  raise_faults(*this);
}

void Runtime::fail_stale(const char* what, u64 made_in) const {
  if (Attempt::outlived(connection_, made_in)) connection_.require(made_in);
  fail<StaleBuffer>("this {} was made in generation {} of {}, which has been lost since", what,
                    made_in, name_);
}

std::unique_ptr<Program> Runtime::compile(const std::string& /*source*/,
                                          const std::string& /*name*/) {
  fail<Unsupported>("{} runs no kernels from text; use a CUDA or WebGPU device", name_);
}

const std::shared_ptr<Queue>& Runtime::current_queue() {
  const std::optional<Stream>& stream = settings().stream;
  if (!stream || &Internals::runtime(stream->device()) != this) return default_queue();
  const bool unrecorded = foreign_captures > 0 && Recording::active() == nullptr;
  return unrecorded ? default_queue() : Internals::queue(*stream);
}

std::shared_ptr<Queue> Runtime::foreign_queue(std::uintptr_t /*handle*/) {
  fail<Unsupported>("{} has no stream handles; only a CUDA stream of this process can be wrapped",
                    name_);
}

void Runtime::order(Buffer& buffer, Access access, const std::shared_ptr<Queue>& queue) {
  buffer.require_fresh();
  if (Recording* recording = Recording::active_on(*this)) recording->use(buffer, access);
  if (kind_ != DeviceKind::cuda) return;  // the others have one queue
  if (foreign_captures > 0) return;
  const std::scoped_lock lock(uses_mutex_);
  const std::shared_ptr<Stretch> stretch = Stretch::current(this, queue);
  // Another library's work on the memory may follow on this queue at any time.
  buffer.block_.uses.order(queue, access, buffer.is_exposed() ? nullptr : stretch);
}

void Runtime::leave_open(Buffer& buffer) {
  if (kind_ != DeviceKind::cuda || foreign_captures > 0) return;
  const std::scoped_lock lock(uses_mutex_);
  buffer.block_.uses.order(current_queue(), Access::write, nullptr);
}

void Runtime::finish(Buffer& buffer) {
  buffer.require_fresh();
  if (kind_ == DeviceKind::cpu) return;
  std::unique_lock lock(uses_mutex_);
  const auto markers = buffer.block_.uses.record();
  lock.unlock();
  for (const auto& marker : markers) marker->synchronize();
}

Buffer::Buffer(std::shared_ptr<Runtime> runtime, Block&& block, i64 bytes)
    : runtime_(std::move(runtime)), block_(std::move(block)), bytes_(bytes) {}

Buffer::Buffer(std::shared_ptr<Runtime> runtime, u64 address, i64 bytes,
               std::shared_ptr<void> owner)
    : runtime_(std::move(runtime)),
      block_{.address = address, .bytes = bytes, .generation = runtime_->generation()},
      bytes_(bytes),
      foreign_(true),
      owner_(std::move(owner)) {}

Buffer::Buffer(std::shared_ptr<Runtime> runtime, std::shared_ptr<Deferred> contents, i64 bytes)
    : runtime_(std::move(runtime)),
      block_{.generation = no_generation},
      bytes_(bytes),
      deferred_(std::move(contents)) {}

Buffer::Buffer(std::shared_ptr<Runtime> runtime, std::shared_ptr<Deferred> guard, u64 address,
               i64 bytes, bool foreign)
    : runtime_(std::move(runtime)),
      block_{.address = address, .generation = no_generation},
      bytes_(bytes),
      foreign_(foreign),
      deferred_(std::move(guard)) {}

void Buffer::compute_or_fail() {
  if (const std::shared_ptr<Deferred> contents = deferred_) return contents->compute(*this);
  runtime_->require_fresh("array", block_.generation);
}

void Buffer::fill(FunctionRef<void()> write) {
  block_ = runtime_->take_block(bytes_);
  std::shared_ptr<Deferred> contents = std::move(deferred_);
  try {
    write();
  } catch (...) {
    const Buffer unused(runtime_, std::exchange(block_, {.generation = no_generation}), bytes_);
    deferred_ = std::move(contents);
    throw;
  }
}

Buffer::~Buffer() {
  if (block_.generation != runtime_->generation()) return;
  if (shared_ || foreign_) {
    const Uninterrupted waiting;
    try {
      // Without pointers, only a loan can have shared it, and that waits for its own borrowers.
      if (shared_ && runtime_->capabilities().pointers) runtime_->synchronize();
      if (foreign_) runtime_->finish(*this);
    } catch (const Error&) {
      return;  // the device is gone, and says so again at its next use
    }
  }
  // Borrowed memory is a block of no bytes.
  if (block_.bytes == 0 || foreign_) return;
  if (owner_) {
    static_cast<Loan*>(owner_.get())->hand_back(std::move(block_));
  } else {
    runtime_->pool().give_back(std::move(block_));
  }
}

}  // namespace tercet::detail
