#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/memory_pool.hpp"
#include "runtime/queue.hpp"
#include "tercet/device.hpp"

namespace tercet::detail {

class Buffer;

/// What a device can hold.
struct Capabilities {
  /// Whether it has float64 and complex128.
  bool doubles = true;
  /// Whether a sparse pattern can have int64 indices.
  bool wide_indices = true;
  /// Whether its memory has addresses that other libraries can use.
  bool pointers = true;
};

/// A device without its kernels: memory, transfers, queues and the generation.
class Runtime : public std::enable_shared_from_this<Runtime>, private MemorySource {
 public:
  DeviceKind kind() const { return kind_; }
  int index() const { return index_; }
  const std::string& name() const { return name_; }
  u64 generation() const { return generation_.load(std::memory_order_acquire); }

  const Capabilities& capabilities() const { return capabilities_; }
  bool holds(DType dtype) const {
    return capabilities_.doubles || real_dtype(dtype) != DType::float64;
  }

  MemoryPool& pool() { return pool_; }
  std::shared_ptr<Buffer> allocate(i64 bytes);

  // Both take a byte offset into the buffer, run on the current queue and wait.
  virtual void upload(Buffer& to, i64 offset, const void* from, i64 bytes) = 0;
  virtual void download(Buffer& from, i64 offset, void* to, i64 bytes) = 0;

  /// The queue of this thread's `stream` option if it is this device's, else the default one.
  const std::shared_ptr<Queue>& current_queue();
  virtual const std::shared_ptr<Queue>& default_queue() = 0;
  virtual std::shared_ptr<Queue> new_queue() = 0;
  /// Throws Unsupported unless the device has streams that other libraries share.
  virtual std::shared_ptr<Queue> foreign_queue(std::uintptr_t handle);
  /// Waits for all work on the device.
  virtual void synchronize() = 0;
  /// Throws unless the device can take work, and a buffer of this size.
  virtual void require_usable(i64 /*bytes*/) {}

  /// Orders work that is about to go on `queue` after the conflicting uses of the buffer.
  void order(Buffer& buffer, Access access, const std::shared_ptr<Queue>& queue);
  /// Waits for the work queued on the buffer.
  void finish(Buffer& buffer);

 protected:
  Runtime(DeviceKind kind, int index, const std::string& name, MemoryPool::Limits limits,
          Capabilities capabilities = {})
      : kind_(kind),
        index_(index),
        name_(name),
        capabilities_(capabilities),
        pool_(*this, name, limits) {}

  /// Makes every existing buffer stale.
  void raise_generation() { ++generation_; }

 private:
  DeviceKind kind_;
  int index_;
  std::string name_;
  Capabilities capabilities_;
  std::atomic<u64> generation_{0};
  MemoryPool pool_;
  std::mutex uses_mutex_;
};

/// The storage behind arrays: a block of the pool, or another library's memory.
class Buffer {
 public:
  Buffer(std::shared_ptr<Runtime> runtime, i64 bytes);
  Buffer(std::shared_ptr<Runtime> runtime, u64 address, i64 bytes, std::shared_ptr<void> owner);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }
  /// In the device's address space.
  u64 address() const { return block_.address; }
  i64 bytes() const { return block_.bytes; }

  /// Throws StaleBuffer if the device was lost since the buffer was made.
  void require_fresh() const {
    if (generation_ != runtime_->generation()) fail_stale();
  }
  /// Notes that another library may queue work on the memory.
  void mark_shared() { shared_ = true; }

 private:
  friend class Runtime;
  [[noreturn]] void fail_stale() const;

  std::shared_ptr<Runtime> runtime_;
  u64 generation_;
  Block block_;
  bool foreign_ = false;
  std::atomic<bool> shared_{false};
  std::shared_ptr<void> owner_;
};

}  // namespace tercet::detail
