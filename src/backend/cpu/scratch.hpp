#pragma once

#include <memory>

#include "runtime/runtime.hpp"

namespace tercet::detail::cpu {

/// From the CPU's pool. Throws OutOfMemory.
std::shared_ptr<Buffer> allocate_on_host(i64 bytes);

/// Uninitialized working memory, aligned for any vector. Each thread keeps a few small blocks,
/// so taking one costs no lock; a large one comes from the pool, and counts against its limits.
class ScratchBlock {
 public:
  /// Throws OutOfMemory.
  explicit ScratchBlock(i64 bytes);
  ~ScratchBlock();
  ScratchBlock(const ScratchBlock&) = delete;
  ScratchBlock& operator=(const ScratchBlock&) = delete;

  void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  i64 bytes_ = 0;
  std::shared_ptr<Buffer> pooled_;
};

template <class T>
class Scratch {
 public:
  explicit Scratch(i64 count) : block_(count * static_cast<i64>(sizeof(T))) {}

  TERCET_INLINE T* data() const { return static_cast<T*>(block_.data()); }
  TERCET_INLINE T& operator[](i64 i) const { return data()[i]; }

 private:
  ScratchBlock block_;
};

}  // namespace tercet::detail::cpu
