#pragma once

#include <bit>
#include <limits>
#include <memory>
#include <vector>
#include "backend/gpu/boxes.hpp"
#include "backend/interface/backend.hpp"
#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

class Launcher;

/// What a launch may ask about its GPU, to choose an algorithm or a tile.
struct GpuTraits {
  /// Whether the threads of a warp exchange registers, and a thread moves 16 bytes at once.
  bool warps = false;
  /// Whether the groups of a launch can wait for each other.
  bool groups_wait = false;
  /// Whether kernels have the transcendental functions of float64 and of complex numbers.
  bool all_functions = false;
  /// Whether the tensor cores multiply float64 as quickly as the other cores do float32.
  bool quick_doubles = false;
  /// Whether a copy engine brings `Boxes` into shared memory, for four warps to multiply.
  bool boxes = false;
  /// Whether a CPU stands in for the GPU.
  bool software = false;
  /// 0 if the API does not tell.
  int multiprocessors = 0;
  /// The most shared memory that one group can have.
  int shared_bytes = 0;
  /// The most buffers that the operands of one launch can lie in.
  int most_buffers = 0;
  /// The most bytes of arguments that one launch can have.
  i64 argument_bytes = 0;
  /// The most groups of a cluster, which run together and write to each other's shared memory.
  int cluster_groups = 1;

  /// The groups that keep every multiprocessor busy; no bound if their count is unknown.
  i64 busy_groups() const {
    return multiprocessors > 0 ? i64{4} * multiprocessors : std::numeric_limits<i64>::max();
  }
};

/// A device that runs kernels from text: CUDA or WebGPU.
class Gpu : public Backend {
 public:
  const GpuTraits& traits() const { return traits_; }

  /// A dtype of the same size, for kernels that only move elements and so share their instances.
  virtual DType bits_dtype(DType dtype) const = 0;
  /// The same memory under that dtype.
  template <class View>
  View as_bits(View x) const {
    x.dtype = bits_dtype(x.dtype);
    return x;
  }

  /// `x` in boxes of so many rows. It `has_aligned_rows`, and no stride is negative. Only for a
  /// device with `GpuTraits::boxes`.
  virtual Boxes boxes_of(const Matrices& x, int rows);

  /// Compiles the kernel on first use, and queues it.
  virtual void launch(const Launcher& launcher, i64 groups, i64 threads) = 0;

  void split_batch(i64 batch, FunctionRef<void(i64, i64)> work) final {
    if (batch > 0) work(0, batch);
  }

 protected:
  Gpu(DeviceKind kind, int index, const std::string& name, MemoryPool::Limits limits,
      Capabilities capabilities, GpuTraits traits)
      : Backend(kind, index, name, limits, capabilities), traits_(traits) {
    gpu_ = this;
  }

 private:
  GpuTraits traits_;
};

/// Device memory that lasts as long as this object. The pool orders its next use after the work
/// queued on it, so that is long enough.
class Workspace {
 public:
  explicit Workspace(Backend& on) : on_(on) {}

  Span take(DType dtype, i64 size);
  Span take_zeroed(DType dtype, i64 size);

 private:
  Backend& on_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

/// The least power of two that is at least `x`, within bounds.
inline int power_of_two(i64 x, int least, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<u64>(larger<i64>(least, lesser<i64>(x, most)))));
}

/// The address of a view's first element, which tells its alignment; 0 for an absent view.
template <class View>
u64 first_address(const View& x) {
  if (x.buffer == nullptr) return 0;
  x.buffer->require_fresh();
  return x.buffer->address() + x.offset * itemsize(x.dtype);
}

/// Whether the rows are contiguous, and each starts on 16 bytes.
bool has_aligned_rows(const Matrices& x);

}  // namespace tercet::detail
