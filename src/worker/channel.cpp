#include "worker/channel.hpp"

#include <algorithm>

#include "platform/shared_memory.hpp"
#include "runtime/clock.hpp"

namespace tercet::detail {

void Signal::set(std::uint32_t next) {
  value = next;
  if (sleeping != 0) wake_sleeper(value);
}

void Signal::wait_for_change(std::uint32_t seen, bool spin) {
  if (spin && spin_until([&] { return value.load(std::memory_order_acquire) != seen; })) return;
  sleeping = 1;
  if (value == seen) sleep_on(value, seen, heartbeat_period);
  sleeping = 0;
}

void Channel::put(std::uint32_t position, std::span<const std::byte> bytes) {
  const std::size_t start = position % ring.size();
  const std::size_t first = std::min(bytes.size(), ring.size() - start);
  std::copy_n(bytes.data(), first, &ring[start]);
  std::copy_n(bytes.data() + first, bytes.size() - first, ring.data());
}

void Channel::get(std::uint32_t position, std::span<std::byte> bytes) const {
  const std::size_t start = position % ring.size();
  const std::size_t first = std::min(bytes.size(), ring.size() - start);
  std::copy_n(&ring[start], first, bytes.data());
  std::copy_n(ring.data(), bytes.size() - first, bytes.data() + first);
}

void UnmapChannel::operator()(Channel* channel) const {
  unmap_shared_memory(channel, sizeof(Channel));
}

MappedChannel map_channel(const Descriptor& memory) {
  return MappedChannel(static_cast<Channel*>(map_shared_memory(memory, sizeof(Channel))));
}

}  // namespace tercet::detail
