#pragma once

// Host memory that a GPU copies to and from by itself, while the host goes on.

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "core/function_ref.hpp"
#include "runtime/direct_memory.hpp"

namespace tercet::detail {

/// A copy that a GPU may not have finished.
struct QueuedCopy {
  std::shared_ptr<Runtime> device;
  std::shared_ptr<Marker> end;
  /// What it does to these bytes of the host's.
  Access access = Access::read;
  i64 offset = 0;
  i64 bytes = 0;
};

/// The guard of a pinned buffer: each use on the host waits for the copies that are queued.
class PinnedMemory final : public Deferred {
 public:
  /// A buffer of `host`. Throws OutOfMemory past the limit.
  static std::shared_ptr<Buffer> allocate(Runtime& host, i64 bytes);
  /// Null for any other buffer.
  static PinnedMemory* of(const Buffer& buffer) {
    return dynamic_cast<PinnedMemory*>(buffer.deferred());
  }

  explicit PinnedMemory(Block&& block) : block_(std::move(block)) {}
  ~PinnedMemory() override;
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;

  /// Calls `queue` with the address of those bytes, to queue a copy on a GPU of this process. The
  /// copy comes after the earlier ones that conflict with it.
  void add_copy(Runtime& gpu, Access access, i64 offset, i64 bytes, FunctionRef<void(void*)> queue);
  void compute(Buffer& buffer) override;

  /// Counts a view that another library has, until the result is released. That holds `buffer`.
  std::shared_ptr<void> lend(std::shared_ptr<Buffer> buffer);
  /// Counts a pointer whose use has no known end.
  void lend_for_good() { lent_for_good_ = true; }
  /// Whether code that does not wait for a copy can reach the memory.
  bool is_lent() const { return lent_for_good_ || views_ > 0; }

 private:
  Block block_;
  std::mutex mutex_;
  std::vector<QueuedCopy> copies_;
  std::atomic<bool> has_copies_{false};
  std::atomic<int> views_{0};
  std::atomic<bool> lent_for_good_{false};
};

/// Names the GPU that pins new memory. Until there is one, memory is pinned at its first copy.
void pin_with(DirectMemory& gpu);

MemoryStats pinned_stats();
void empty_pinned_cache();

}  // namespace tercet::detail
