#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// Calls `store(i, load(i))` for this thread's few of `count` items, which are a block apart. All
/// the loads come first, so that they are in flight together.
template <class Load, class Store>
TERCET_INLINE void each_item(i64 count, const Load& load, const Store& store) {
  const i64 first = block_id() * (block_threads * items_per_thread) + thread_id();
  decltype(load(first)) held[items_per_thread];
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    held[item] = load(lesser(first + item * block_threads, count - 1));
  }
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    if (first + item * block_threads < count) store(first + item * block_threads, held[item]);
  }
}

}  // namespace tercet::detail::cuda
