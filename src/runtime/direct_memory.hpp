#pragma once

#include <array>
#include <memory>

#include "runtime/runtime.hpp"

namespace tercet::detail {

/// What another process needs to map a block of a GPU's memory.
struct MemoryKey {
  std::array<u8, 16> gpu{};
  std::array<u8, 64> block{};
};

/// What a GPU can do whose memory has addresses. Work goes on the device's current queue.
class DirectMemory {
 public:
  /// Null for a device that has none of this.
  static DirectMemory* of(Runtime& device) { return dynamic_cast<DirectMemory*>(&device); }
  /// The same, if the device also sees this process's addresses, as a worker's does not.
  static DirectMemory* in_process(Runtime& device) {
    return device.capabilities().isolated ? nullptr : of(device);
  }

  // These four are for a device in this process.

  /// Pins whole pages for every GPU, until the result is released. Throws OutOfMemory.
  virtual std::shared_ptr<void> pin(void* pages, i64 bytes) = 0;
  // The host's side is pinned, and neither waits.
  virtual void queue_upload(Buffer& to, i64 offset, const void* from, i64 bytes) = 0;
  virtual void queue_download(Buffer& from, i64 offset, void* to, i64 bytes) = 0;
  /// Copies from another such GPU, after the work on its current queue. Does not wait.
  virtual void queue_peer_copy(Buffer& to, i64 to_offset, Buffer& from, i64 from_offset,
                               i64 bytes) = 0;

  /// Throws OutOfMemory for more than the card has free.
  virtual std::shared_ptr<Buffer> allocate_managed(i64 bytes) = 0;
  virtual bool is_managed(Buffer& buffer) = 0;
  virtual void prefetch(Buffer& managed, i64 offset, i64 bytes, bool to_host) = 0;

  /// What tells the GPU from the machine's others, in every process.
  virtual std::array<u8, 16> identity() = 0;
  /// For a block of the pool.
  virtual MemoryKey key_of(Buffer& buffer) = 0;
  /// The address of another process's block, which is unmapped when the result is released and the
  /// device has finished its work.
  virtual std::shared_ptr<void> map(const MemoryKey& key) = 0;

 protected:
  DirectMemory() = default;
  ~DirectMemory() = default;
};

}  // namespace tercet::detail
