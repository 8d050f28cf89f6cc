#include "backend/webgpu/native/batches.hpp"

namespace tercet::detail::webgpu {

namespace {

// The longest loop that is recognised, in submissions.
constexpr std::size_t remembered_batches = 16;
// A wrong guess costs as much as several right ones gain.
constexpr int least_right_guesses = 3;
// A GPU starts and ends this many idle groups in about a tenth of a millisecond.
constexpr double most_idle_groups = 1 << 17;

}  // namespace

bool Batch::can_idle() const {
  double groups = 0;
  for (const Dispatch& next : dispatches) {
    if (!next.can_idle) return false;
    groups += static_cast<double>(next.groups[0]) * next.groups[1] * next.groups[2];
  }
  return read.buffer == nullptr && !dispatches.empty() && groups <= most_idle_groups;
}

void BatchHistory::add(Batch batch) {
  const Batch* guessed = guess();
  const bool was_right = guessed != nullptr && *guessed == batch;
  right_guesses_ = was_right ? lesser(right_guesses_ + 1, least_right_guesses) : 0;
  if (batches_.size() > remembered_batches) batches_.pop_front();
  batches_.push_back(std::move(batch));
}

const Batch* BatchHistory::likely_next() const {
  return right_guesses_ == least_right_guesses ? guess() : nullptr;
}

const Batch* BatchHistory::guess() const {
  for (i64 next = std::ssize(batches_) - 1; next > 0; --next) {
    if (batches_[next - 1] == batches_.back()) return &batches_[next];
  }
  return nullptr;
}

std::optional<u32> ArgumentPlaces::place(std::span<const u32> arguments) {
  key_.assign(reinterpret_cast<const char*>(arguments.data()), arguments.size_bytes());
  if (const auto found = places_.find(key_); found != places_.end()) return found->second;
  // A binding spans the most arguments, however few the kernel has.
  const i64 next = sent_ + std::ssize(unsent_);
  if (next + most_argument_bytes > buffer_bytes) return std::nullopt;
  unsent_.append(key_).resize(round_up(std::ssize(unsent_), binding_step));
  return places_.emplace(key_, static_cast<u32>(next)).first->second;
}

void ArgumentPlaces::mark_sent() {
  sent_ += std::ssize(unsent_);
  unsent_.clear();
}

void ArgumentPlaces::clear() {
  places_.clear();
  unsent_.clear();
  sent_ = 0;
}

}  // namespace tercet::detail::webgpu
