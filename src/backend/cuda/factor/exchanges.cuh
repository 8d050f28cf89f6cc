#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// A block exchanges rows `first + i` and `pivots[i]` of `a` for each i in turn, in the column of
/// each lane, if that is below `end`. Each 32 exchanges are first traced to 64 independent moves.
template <int Threads, class T>
TERCET_INLINE void exchange_rows(const Matrix<T>& a, const Matrix<i64>& pivots, i64 first,
                                 i64 column, i64 end) {
  constexpr int moves = 2 * warp_size * warp_size / Threads;  // of each warp
  const int lane = lane_id();
  for (i64 done = 0; done < pivots.cols; done += warp_size) {
    const auto count = static_cast<int>(lesser<i64>(warp_size, pivots.cols - done));
    const auto top = static_cast<u32>(first + done);
    const u32 pivot = lane < count ? static_cast<u32>(pivots(0, done + lane)) : top + lane;
    const int move = warp_id() * moves + lane % moves;
    const u32 far = from_lane(pivot, move % warp_size);
    const u32 target = move < warp_size ? top + move : far;
    u32 source = target;
#pragma unroll
    for (int k = warp_size - 1; k >= 0; --k) {
      const u32 other = from_lane(pivot, k);
      source = source == top + k ? other : source == other ? top + k : source;
    }
    const u32 moved = __ballot_sync(all_lanes, source != target);
    T held[moves];
#pragma unroll
    for (int e = 0; e < moves; ++e) {
      const u32 i = from_lane(source, e);
      if (column < end && (moved >> e & 1) != 0) held[e] = a(i, column);
    }
    __syncthreads();
#pragma unroll
    for (int e = 0; e < moves; ++e) {
      const u32 i = from_lane(target, e);
      if (column < end && (moved >> e & 1) != 0) a(i, column) = held[e];
    }
    __syncthreads();
  }
}

}  // namespace tercet::detail::cuda
