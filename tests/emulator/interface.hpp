#pragma once

// What a kernel, built by the host compiler, asks of the emulator. It includes nothing, so that a
// kernel builds in a fraction of a second.

namespace emulator {

struct Index {
  unsigned x;
};

struct Thread {
  Index thread;
  Index block;
  Index block_size;
  char* shared_memory;
};

struct Host {
  /// The thread that is running.
  const Thread* current;
  /// Waits for the lanes of the warp that have not returned, and gives the 32 values they passed.
  const unsigned* (*exchange)(unsigned value);
  /// Waits for the threads of the block that have not returned, and counts the true values.
  int (*barrier)(bool value);
  /// Lets the other threads run.
  void (*yield)();
  /// Waits for the threads of the cluster that have not returned.
  void (*cluster_barrier)();
  /// The shared memory of a block of the cluster.
  char* (*cluster_memory)(unsigned rank);
};

/// Matrices of 16-bit elements, in boxes with rows of 128 bytes.
struct TensorMap {
  const char* address;
  unsigned long cols;
  unsigned long rows;
  unsigned long batch;
  unsigned long row_bytes;
  unsigned long batch_bytes;
  unsigned box_rows;
};

/// Runs one thread of a kernel on its argument.
using Entry = void (*)(const Host* host, const void* argument);

/// What a module exports under a kernel's name with "_emulated" after it.
struct Kernel {
  Entry entry;
  unsigned long argument_bytes;
  /// For a kernel without exactly one parameter: copies them all into one argument.
  void (*pack)(void* const* parameters, char* argument) = nullptr;
};

}  // namespace emulator
