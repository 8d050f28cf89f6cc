#include "runtime/queue.hpp"

#include <algorithm>
#include <limits>

namespace tercet::detail {

std::uint64_t Queue::round() const {
  if (owner_ == std::this_thread::get_id()) return finished_rounds_;
  return std::numeric_limits<std::uint64_t>::max();
}

void Queue::finish_round() {
  synchronize();
  ++finished_rounds_;
}

void Uses::order(const std::shared_ptr<Queue>& queue, Access access) {
  const auto follow = [&](const Use& use) {
    if (use.queue != queue && use.pending()) queue->wait(*use.queue->record());
  };
  const auto reader = std::ranges::find(readers_, queue, &Use::queue);
  const bool has_read = reader != readers_.end();
  if (!has_read) follow(writer_);
  const std::uint64_t round = queue->round();
  // Memory that is only ever read must not collect every stream that came and went.
  constexpr std::size_t most_readers = 64;
  if (access == Access::read && has_read) {
    reader->round = std::max(reader->round, round);
  } else if (access == Access::read && readers_.size() < most_readers) {
    readers_.push_back({queue, round});
  } else {
    for (const Use& use : readers_) follow(use);
    readers_.clear();
    if (writer_.queue != queue) writer_.queue = queue;
    writer_.round = round;
  }
}

bool Uses::free_for(const Queue* queue) const {
  const auto blocks = [&](const Use& use) { return use.queue.get() != queue && use.pending(); };
  return !blocks(writer_) && std::ranges::none_of(readers_, blocks);
}

std::vector<std::shared_ptr<Marker>> Uses::record() const {
  std::vector<std::shared_ptr<Marker>> markers;
  if (writer_.pending()) markers.push_back(writer_.queue->record());
  for (const Use& reader : readers_) {
    if (reader.pending()) markers.push_back(reader.queue->record());
  }
  return markers;
}

}  // namespace tercet::detail
