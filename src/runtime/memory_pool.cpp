#include "runtime/memory_pool.hpp"

#include <bit>
#include <limits>

#include "core/fail.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace {

constexpr i64 smallest_block = 256;

/// Sixteen sizes per doubling: at most 6% is wasted, and similar requests share blocks.
i64 size_class(i64 bytes) {
  const auto step = static_cast<i64>(std::bit_floor(static_cast<u64>(bytes)) / 16);
  return round_up(larger<i64>(bytes, 1), larger(step, smallest_block));
}

std::string text(i64 bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

Block MemoryPool::take(i64 bytes) {
  const std::optional<i64> limit = settings().memory_limit;
  Block block{.bytes = size_class(bytes)};
  const std::scoped_lock lock(mutex_);
  if (limit && stats_.in_use + block.bytes > *limit) {
    fail<OutOfMemory>("cannot allocate {} on {}: {} is in use and memory_limit is {}",
                      text(block.bytes), device_, text(stats_.in_use), text(*limit));
  }
  // The last of a size came back last, so it is the most likely to be in a cache still.
  if (const auto [first, last] = cache_.equal_range(block.bytes); first != last) {
    block = std::move(cache_.extract(std::prev(last)).mapped());
    stats_.cached -= block.bytes;
  } else if (const i64 spare = limits_.capacity - stats_.in_use - block.bytes; spare >= 0) {
    trim_cache(spare / 2);
    block.address = source_.reserve(block.bytes);
    if (block.address == 0) {
      trim_cache(0);
      block.address = source_.reserve(block.bytes);
    }
  }
  if (block.address == 0) {
    const bool known = limits_.capacity < std::numeric_limits<i64>::max();
    fail<OutOfMemory>("cannot allocate {} on {}: Tercet uses {} of its {}", text(bytes), device_,
                      text(stats_.in_use), known ? text(limits_.capacity) : "memory");
  }
  stats_.in_use += block.bytes;
  stats_.peak = larger(stats_.peak, stats_.in_use);
  return block;
}

void MemoryPool::give_back(Block block) noexcept {
  const std::scoped_lock lock(mutex_);
  stats_.in_use -= block.bytes;
  if (block.bytes > limits_.cache) return source_.release(block.address, block.bytes);
  trim_cache(limits_.cache - block.bytes);
  stats_.cached += block.bytes;
  const i64 bytes = block.bytes;
  cache_.emplace(bytes, std::move(block));
}

void MemoryPool::forget(const Block& block) noexcept {
  const std::scoped_lock lock(mutex_);
  stats_.in_use -= block.bytes;
}

void MemoryPool::empty_cache() noexcept {
  const std::scoped_lock lock(mutex_);
  trim_cache(0);
}

void MemoryPool::trim_cache(i64 keep) noexcept {
  while (stats_.cached > keep) {
    const auto largest = std::prev(cache_.end());
    source_.release(largest->second.address, largest->first);
    stats_.cached -= largest->first;
    cache_.erase(largest);
  }
}

MemoryStats MemoryPool::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void MemoryPool::reset_peak() {
  const std::scoped_lock lock(mutex_);
  stats_.peak = stats_.in_use;
}

}  // namespace tercet::detail
