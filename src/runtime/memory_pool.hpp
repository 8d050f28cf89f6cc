#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/number.hpp"
#include "runtime/queue.hpp"
#include "tercet/device.hpp"

namespace tercet::detail {

/// A device's own allocator.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  /// The address of new memory, or 0 if the device has none.
  virtual u64 reserve(i64 bytes) = 0;
  /// Frees it once the work queued on the device no longer needs it.
  virtual void release(u64 address, i64 bytes) noexcept = 0;
};

struct Block {
  u64 address = 0;
  i64 bytes = 0;
  Uses uses{};
};

/// Keeps freed blocks for reuse: a fresh one costs a driver call on a GPU, and a page fault per
/// page on the CPU.
class MemoryPool {
 public:
  struct Limits {
    /// The device's memory. The host would grant more, and then kill the process.
    i64 capacity = 0;
    /// The most bytes that are kept unused.
    i64 cache = 0;
  };

  MemoryPool(MemorySource& source, std::string device, Limits limits)
      : source_(source), device_(std::move(device)), limits_(limits) {}

  /// Throws OutOfMemory, after emptying the cache and trying again.
  Block take(i64 bytes);
  void give_back(Block block) noexcept;
  /// Accounts for a block that must not be reused, since its device was lost.
  void forget(const Block& block) noexcept;
  void empty_cache() noexcept;

  MemoryStats stats() const;
  void reset_peak();
  /// Held across a fork, so that the child finds the pool whole.
  std::mutex& mutex() const { return mutex_; }

 private:
  void trim_cache(i64 keep) noexcept;

  MemorySource& source_;
  std::string device_;
  Limits limits_;
  mutable std::mutex mutex_;
  std::multimap<i64, Block> cache_;
  MemoryStats stats_;
};

}  // namespace tercet::detail
