#include "runtime/queue.hpp"

#include <algorithm>

namespace tercet::detail {

void Uses::order(const std::shared_ptr<Queue>& queue, Access access) {
  const bool has_waited = writer_ == queue || std::ranges::find(readers_, queue) != readers_.end();
  if (!has_waited && writer_) queue->wait(*writer_->record());
  // Memory that is only ever read must not collect every stream that came and went.
  constexpr std::size_t most_readers = 64;
  if (access == Access::read && (has_waited || readers_.size() < most_readers)) {
    if (!has_waited) readers_.push_back(queue);
    return;
  }
  for (const auto& reader : readers_) {
    if (reader != queue) queue->wait(*reader->record());
  }
  readers_.clear();
  if (writer_ != queue) writer_ = queue;
}

std::vector<std::shared_ptr<Marker>> Uses::record() const {
  std::vector<std::shared_ptr<Marker>> markers;
  if (writer_) markers.push_back(writer_->record());
  for (const auto& reader : readers_) markers.push_back(reader->record());
  return markers;
}

}  // namespace tercet::detail
