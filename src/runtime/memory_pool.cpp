#include "runtime/memory_pool.hpp"

#include <bit>
#include <limits>

#include "core/fail.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace {

constexpr i64 smallest_block = 256;
// The blocks of a size that are looked through for one that no other stream is using.
constexpr int most_looks = 16;

/// Sixteen sizes per doubling: at most 6% is wasted, and similar requests share blocks.
i64 size_class(i64 bytes) {
  const auto step = static_cast<i64>(std::bit_floor(static_cast<u64>(bytes)) / 16);
  return round_up(larger<i64>(bytes, 1), larger(step, smallest_block));
}

/// Numbers those sizes in ascending order.
std::size_t shelf_of(i64 size) {
  const int shift = larger(static_cast<int>(std::bit_width(static_cast<u64>(size))) - 5, 8);
  return static_cast<std::size_t>((shift - 8) * 16 + (size >> shift));
}

std::string text(i64 bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

std::unique_lock<std::mutex> MemoryPool::enter() {
  std::unique_lock lock(mutex_);
  if (const u64 now = connection_.generation(); now != generation_) {
    generation_ = now;
    for (Shelf& shelf : shelves_) shelf.clear();
    stats_.in_use = stats_.cached = 0;
  }
  return lock;
}

MemoryPool::Shelf::iterator MemoryPool::choose(Shelf& shelf, const Queue* queue) const {
  const auto last = shelf.end();
  if (shelf.empty()) return last;
  // The last of a size came back last, so it is the most likely to be in a cache still.
  if (queue == nullptr) return std::prev(last);
  int looked = 0;
  auto long_unused = last;
  for (auto at = last; at != shelf.begin() && looked < most_looks; ++looked) {
    if ((--at)->uses.free_for(queue)) return at;
    if (!queue->has_rounds() && !at->uses.holds_up(queue)) long_unused = at;
  }
  if (long_unused != last) return long_unused;
  // A job that took another's block would wait for that job, and a stage of a pipeline for the
  // next. While memory is ample, the pool grows instead, which it does only until each has its own.
  const bool ample = stats_.in_use + stats_.cached + shelf.back().bytes <= limits_.capacity / 4;
  return ample && looked < most_looks ? last : std::prev(last);
}

Block MemoryPool::take(i64 bytes, u64 generation, const Queue* queue) {
  const std::optional<i64> limit = settings().memory_limit;
  Block block{.bytes = size_class(bytes), .generation = generation};
  const auto lock = enter();
  if (generation != generation_) connection_.require(generation);
  if (limit && stats_.in_use + block.bytes > *limit) {
    fail<OutOfMemory>("cannot allocate {} on {}: {} is in use and memory_limit is {}",
                      text(block.bytes), device_, text(stats_.in_use), text(*limit));
  }
  const std::size_t place = shelf_of(block.bytes);
  if (place >= shelves_.size()) shelves_.resize(place + 1);
  Shelf& shelf = shelves_[place];
  if (const auto chosen = choose(shelf, queue); chosen != shelf.end()) {
    block = std::move(*chosen);
    shelf.erase(chosen);
    stats_.cached -= block.bytes;
  } else if (const i64 spare = limits_.capacity - stats_.in_use - block.bytes; spare >= 0) {
    trim_cache(spare / 2);
    block.address = source_.reserve(block.bytes, generation);
    if (block.address == 0) {
      trim_cache(0);
      block.address = source_.reserve(block.bytes, generation);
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

void MemoryPool::give_back(Block&& block) noexcept {
  const auto lock = enter();
  if (block.generation != generation_) return;
  stats_.in_use -= block.bytes;
  if (block.bytes > limits_.cache) return source_.release(block);
  trim_cache(limits_.cache - block.bytes);
  stats_.cached += block.bytes;
  shelves_[shelf_of(block.bytes)].push_back(std::move(block));
}

void MemoryPool::empty_cache() noexcept {
  const auto lock = enter();
  trim_cache(0);
}

void MemoryPool::trim_cache(i64 keep) noexcept {
  for (auto largest = shelves_.rbegin(); stats_.cached > keep; ++largest) {
    for (; !largest->empty() && stats_.cached > keep; largest->pop_back()) {
      source_.release(largest->back());
      stats_.cached -= largest->back().bytes;
    }
  }
}

MemoryStats MemoryPool::stats() {
  const auto lock = enter();
  return stats_;
}

void MemoryPool::reset_peak() {
  const auto lock = enter();
  stats_.peak = stats_.in_use;
}

}  // namespace tercet::detail
