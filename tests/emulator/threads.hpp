#pragma once

#include <cstddef>

#include "interface.hpp"

namespace emulator {

/// Memory that holds NaN in every floating type, and ends at a page that cannot be touched.
class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t bytes);
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  /// Aligned to 16 bytes, or more if the size is.
  char* data() const { return data_; }
  void poison() const;

 private:
  std::size_t bytes_;
  std::size_t mapped_bytes_;
  char* mapping_;
  char* data_;
};

struct Shape {
  unsigned blocks;
  unsigned threads;
  unsigned shared_bytes;
  /// Whether the blocks run at once, rather than one after another.
  bool together;
  /// Otherwise this many do, and reach each other's shared memory.
  unsigned cluster = 1;
};

/// Runs every thread of a launch as a fiber. False if they deadlock. One launch at a time.
bool run_kernel(Entry entry, const void* argument, const Shape& shape);

}  // namespace emulator
