#pragma once

// Pinned and managed memory, and copies between devices that do not wait.

#include <optional>

#include "tercet/creation.hpp"

namespace tercet {

/// An array on the CPU, with unset values, that a CUDA GPU copies at the full speed of the bus.
///
/// `to_device` and `assign` between it and a GPU of this process do not wait: the array's next use
/// on the host does. They wait while a result of `interop::share` lives, and for good after `data`
/// or `span`, since nothing can order the uses of a pointer.
///
/// Throws OutOfMemory past TERCET_PINNED_LIMIT bytes, by default a quarter of the host's memory.
TERCET_API Array empty_pinned(const Shape& shape, DType dtype = DType::float64);
/// Whether its memory is from `empty_pinned`.
TERCET_API bool is_pinned(const Array& x);
/// Of the pool behind `empty_pinned`. `empty_cache` of the CPU empties that too.
TERCET_API MemoryStats pinned_memory_stats();

/// As `x.to_device(device)`, but a copy to, from or between CUDA GPUs of this process is only
/// queued. A result on the host is pinned, and ordinary host memory is read before the call
/// returns. A pointer to a pinned array must not be used until the stream has finished the copy.
TERCET_API Array start_transfer(const Array& x, const Device& device);
/// The same for `target.assign(source)`. It waits if the target is ordinary host memory.
TERCET_API void start_assign(const Array& target, const Array& source);

/// An array with unset values whose pages move between a CUDA GPU and the host as either uses them.
/// On the CPU it is an ordinary array, and WebGPU throws Unsupported. Throws OutOfMemory for more
/// than the card has free.
TERCET_API Array empty_managed(const Shape& shape, const ArrayOptions& options = {});
/// Whether it is on a GPU, in memory from `empty_managed`.
TERCET_API bool is_managed(const Array& x);
/// Queues the move of a managed array's pages to the CPU, or by default to its own GPU. The array
/// keeps its device and its values. Does nothing for an array on the CPU that is to stay there.
TERCET_API void prefetch(const Array& x, const std::optional<Device>& device = {});
/// An array on the CPU over the memory of a managed one. Each use waits for the work queued on `x`.
/// An array on the CPU gives itself.
TERCET_API Array host_view(const Array& x);

}  // namespace tercet
