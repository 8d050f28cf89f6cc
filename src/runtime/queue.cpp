#include "runtime/queue.hpp"

#include <algorithm>
#include <limits>

namespace tercet::detail {

namespace {

// Two turns of a pipeline that uploads, computes and downloads.
constexpr std::uint64_t recent_stretches = 6;

std::atomic<std::uint64_t> stretches_begun{0};

/// Only the blocks that it has used keep a stretch, and so its queue.
thread_local struct {
  const void* device = nullptr;
  std::weak_ptr<Stretch> stretch;
} last;

}  // namespace

std::uint64_t Queue::round() const {
  if (owner_ == std::this_thread::get_id()) return finished_rounds_;
  return std::numeric_limits<std::uint64_t>::max();
}

void Queue::finish_round() {
  synchronize();
  ++finished_rounds_;
}

std::shared_ptr<Stretch> Stretch::current(const void* device, const std::shared_ptr<Queue>& queue) {
  if (queue->is_foreign()) return nullptr;
  std::shared_ptr<Stretch> stretch = last.stretch.lock();
  if (stretch && stretch->queue == queue) return stretch;
  // A use on another device may not have been launched yet, so its stretch is left without an end.
  if (stretch && last.device == device) stretch->end = stretch->queue->record();
  stretch = std::make_shared<Stretch>(Stretch{queue, ++stretches_begun});
  last = {device, stretch};
  return stretch;
}

void Uses::Use::move_to(const std::shared_ptr<Queue>& on, const std::shared_ptr<Stretch>& next) {
  if (next) {
    if (stretch != next) stretch = next;
  } else if (queue() != on.get() || stretch->number != 0) {
    stretch = std::make_shared<Stretch>(Stretch{on});
  }
}

void Uses::order(const std::shared_ptr<Queue>& queue, Access access,
                 const std::shared_ptr<Stretch>& stretch) {
  const auto follow = [&](const Use& use) {
    if (use.blocks(queue.get())) queue->wait(*use.end());
  };
  const auto reader = std::ranges::find(readers_, queue.get(), &Use::queue);
  const bool has_read = reader != readers_.end();
  if (!has_read) follow(writer_);
  const std::uint64_t round = queue->round();
  // Memory that is only ever read must not collect every stream that came and went.
  constexpr std::size_t most_readers = 64;
  if (access == Access::read && has_read) {
    // Another thread's read may be launched after this stretch has ended.
    const bool covers = reader->stretch == stretch || reader->stretch->end;
    reader->move_to(queue, covers ? stretch : nullptr);
    reader->round = std::max(reader->round, round);
  } else if (access == Access::read && readers_.size() < most_readers) {
    readers_.push_back({nullptr, round});
    readers_.back().move_to(queue, stretch);
  } else {
    for (const Use& use : readers_) follow(use);
    readers_.clear();
    writer_.move_to(queue, stretch);
    writer_.round = round;
  }
}

bool Uses::free_for(const Queue* queue) const {
  const auto blocks = [&](const Use& use) { return use.blocks(queue); };
  return !blocks(writer_) && std::ranges::none_of(readers_, blocks);
}

bool Uses::holds_up(const Queue* queue) const {
  const auto is_recent = [&](const Use& use) {
    return use.blocks(queue) && use.stretch->number != 0 &&
           use.stretch->number + recent_stretches > stretches_begun;
  };
  return is_recent(writer_) || std::ranges::any_of(readers_, is_recent);
}

std::vector<std::shared_ptr<Marker>> Uses::record() const {
  std::vector<std::shared_ptr<Marker>> markers;
  if (writer_.pending()) markers.push_back(writer_.end());
  for (const Use& reader : readers_) {
    if (reader.pending()) markers.push_back(reader.end());
  }
  return markers;
}

}  // namespace tercet::detail
