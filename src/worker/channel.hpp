#pragma once

// All that a worker and its parent share: one piece of memory without a name. The parent writes
// requests to a ring. A request that has an answer keeps its body, bulk data included, in a slot,
// where the answer appears. Neither side trusts what the other has written.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "platform/descriptor.hpp"

namespace tercet::detail {

inline constexpr std::chrono::milliseconds heartbeat_period{50};

/// What stands in the ring before the body of a request, or in its place if that is in a slot.
struct Request {
  static constexpr std::uint16_t no_slot = 0xffff;

  std::uint16_t command = 0;
  std::uint16_t slot = no_slot;
  std::uint32_t bytes = 0;
};

/// A word that one side changes and the other may sleep on.
struct alignas(64) Signal {
  std::atomic<std::uint32_t> value;
  std::atomic<std::uint32_t> sleeping;

  /// Stores the value, and enters the kernel only if the other side sleeps.
  void set(std::uint32_t next);
  /// Spins and then sleeps while the value is `seen`, for no more than a heartbeat's period.
  void wait_for_change(std::uint32_t seen, bool spin);
};

struct Slot {
  enum State : std::uint32_t { asked, answered, abandoned };

  Signal state;
  std::atomic<std::uint32_t> answer_bytes;
  /// Room for a compiler's log.
  alignas(64) std::array<std::byte, 64 << 10> answer;
  /// Transfers go in pieces that stay in the cache between the two copies.
  alignas(64) std::array<std::byte, 4 << 20> request;
};

/// It starts as zeros, and a page takes memory only once it is used.
struct Channel {
  /// The longest body of a request without a slot; a kernel's arguments take up to 4 KiB.
  static constexpr std::uint32_t longest_post = 16 << 10;
  /// The most slots that one large transfer uses at once.
  static constexpr int busy_slots = 8;

  /// Bytes put into the ring and taken from it, modulo 2^32.
  Signal written;
  alignas(64) std::atomic<std::uint32_t> taken;
  alignas(64) std::atomic<std::uint32_t> heartbeats;
  /// Set once the worker has opened its device.
  std::atomic<std::uint32_t> ready;
  /// Why the worker ended, if it chose to.
  std::array<char, 4096> last_words;
  std::array<std::byte, 256 << 10> ring;
  /// As many threads can wait for an answer at once.
  std::array<Slot, 32> slots;

  void put(std::uint32_t position, std::span<const std::byte> bytes);
  void get(std::uint32_t position, std::span<std::byte> bytes) const;
};

struct UnmapChannel {
  void operator()(Channel* channel) const;
};
using MappedChannel = std::unique_ptr<Channel, UnmapChannel>;

/// Throws Unsupported unless the memory has a channel's size.
MappedChannel map_channel(const Descriptor& memory);

}  // namespace tercet::detail
