#pragma once

// Sharing memory with other libraries, without a copy.

#include <memory>
#include <optional>

#include "tercet/array.hpp"
#include "tercet/stream.hpp"

namespace tercet::interop {

/// Strided memory on the CPU or a CUDA device.
struct Memory {
  /// The first element, aligned to its type (for a complex number, to its parts on the CPU).
  void* data = nullptr;
  DType dtype = DType::float64;
  Shape shape{};
  /// In elements.
  Strides strides{};
  Device device{"cpu"};
  bool read_only = false;
};

/// An array over another library's memory, which must be ready for the current stream. `owner` is
/// released once the array and its views are gone and the work queued on them has finished.
TERCET_API Array wrap(const Memory& memory, std::shared_ptr<void> owner = {});

/// The memory of `x`, valid while `x` or a view of it lives. Work queued on `consumer` from now
/// on runs after the work queued on `x`; without a consumer, the call waits for that work. The
/// memory is not reused until the whole device has finished what was queued when `x` was freed.
TERCET_API Memory share(const Array& x, const std::optional<Stream>& consumer = {});

}  // namespace tercet::interop
