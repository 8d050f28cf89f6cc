#include "runtime/recording.hpp"

#include <utility>

#include "core/fail.hpp"
#include "platform/fork.hpp"
#include "runtime/faults.hpp"
#include "runtime/runtime.hpp"
#include "runtime/traced_call.hpp"

namespace tercet::detail {

namespace {

thread_local Recording* recording = nullptr;

}  // namespace

Recording::Recording(Runtime& runtime)
    : runtime_(runtime.shared_from_this()),
      generation_(runtime.live_generation()),
      steps_(std::make_shared<std::vector<Step>>()) {}

Recording* Recording::active() { return recording; }

Recording* Recording::active_on(const Runtime& runtime) {
  if (recording == nullptr || recording->runtime_.get() == &runtime) return recording;
  fail<Unsupported>("{} cannot be captured: it runs on {}, and the graph is of {}",
                    TracedCall::outermost(), runtime.name(), recording->runtime_->name());
}

Recording* Recording::enclosing() const {
  Recording* outer = active_on(*runtime_);
  if (outer != nullptr && !defers_checks()) {
    fail<Unsupported>("a graph cannot be captured or replayed inside another library's capture");
  }
  return outer;
}

void Recording::conclude(Recording* outer) {
  if (outer == nullptr) {
    return watch_checks(*runtime_, [&](Buffer& buffer) { return buffers_.contains(&buffer); });
  }
  for (const auto& [buffer, held] : buffers_) outer->use(*buffer, held.access);
  outer->append(*this);
  outer->steps_->push_back({.operation = "graph", .inner = steps_});
}

void Recording::note(std::string_view kernel) {
  steps_->push_back({TracedCall::outermost(), std::string(kernel)});
}

void Recording::set_argument(i64 /*command*/, i64 /*offset*/,
                             std::span<const std::byte> /*bytes*/) {
  fail<Error>("{} runs no kernels of the user's", runtime_->name());
}

void Recording::capture(FunctionRef<void()> work) {
  Recording* outer = enclosing();
  {
    const Unrecorded afterwards;
    recording = this;
    work();
  }
  finish();
  conclude(outer);
}

void Recording::use(Buffer& buffer, Access access) {
  if (buffer.runtime() != runtime_) return;
  Held& held = buffers_[&buffer];
  if (!held.buffer) held.buffer = buffer.shared_from_this();
  if (access == Access::write) held.access = access;
}

void Recording::replay() {
  Recording* outer = enclosing();
  runtime_->require_fresh("graph", generation_);
  runtime_->live_generation();  // a job that replays has used the device
  const LongLock lock(replay_mutex_);
  const std::shared_ptr<Queue>& queue = runtime_->current_queue();
  for (const auto& [buffer, held] : buffers_) {
    if (buffer->is_tracked()) {
      fail<Unsupported>(
          "replay: the graph uses an array that is being differentiated, whose derivative would be "
          "lost; capture the whole differentiation instead");
    }
    if (held.access == Access::write) buffer->count_write();
    runtime_->order(*buffer, held.access, queue);
  }
  {
    const Unrecorded as_a_whole;
    run(*queue);
  }
  conclude(outer);
}

Unrecorded::Unrecorded() : paused_(std::exchange(recording, nullptr)) {}

Unrecorded::~Unrecorded() { recording = paused_; }

void refuse_capture(const char* reason) {
  if (recording == nullptr) return;
  fail<Unsupported>("{} cannot be captured, because {}", TracedCall::outermost(), reason);
}

}  // namespace tercet::detail
