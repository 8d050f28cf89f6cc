#include "worker/channel.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/clock.hpp"

namespace tercet::detail {

void Signal::set(std::uint32_t next) {
  value = next;
  if (sleeping != 0) syscall(SYS_futex, &value, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void Signal::wait_for_change(std::uint32_t seen, bool spin) {
  if (spin && spin_until([&] { return value.load(std::memory_order_acquire) != seen; })) return;
  const timespec limit{0, std::chrono::nanoseconds(heartbeat_period).count()};
  sleeping = 1;
  if (value == seen) syscall(SYS_futex, &value, FUTEX_WAIT, seen, &limit, nullptr, 0);
  sleeping = 0;
}

void Channel::put(std::uint32_t position, std::span<const std::byte> bytes) {
  const std::size_t start = position % ring.size();
  const std::size_t first = std::min(bytes.size(), ring.size() - start);
  std::ranges::copy(bytes.first(first), &ring[start]);
  std::ranges::copy(bytes.subspan(first), ring.data());
}

void Channel::get(std::uint32_t position, std::span<std::byte> bytes) const {
  const std::size_t start = position % ring.size();
  const std::size_t first = std::min(bytes.size(), ring.size() - start);
  std::copy_n(&ring[start], first, bytes.data());
  std::copy_n(ring.data(), bytes.size() - first, bytes.data() + first);
}

Channel* map_channel(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return nullptr;
  errno = EINVAL;
  if (status.st_size != sizeof(Channel)) return nullptr;
  void* memory = mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, sizeof(Channel), MADV_DONTFORK);
  madvise(memory, sizeof(Channel), MADV_DONTDUMP);
  return static_cast<Channel*>(memory);
}

void unmap_channel(Channel* channel) { munmap(channel, sizeof(Channel)); }

}  // namespace tercet::detail
