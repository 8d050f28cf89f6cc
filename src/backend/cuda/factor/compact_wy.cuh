#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// For a warp. Column j holds tau on its diagonal and tau Vᴴ v above it; a lane turns one row of
/// that into T.
template <class T>
TERCET_INLINE void write_t(const Line<T, warp_size>* columns, const Matrix<T>& t) {
  const int lane = lane_id();
  __syncwarp();
  T row[warp_size];
#pragma unroll
  for (int j = 0; j < warp_size; ++j) {
    T sums[2] = {};
#pragma unroll
    for (int k = 0; k < warp_size; ++k) {
      if (k < j) sums[k % 2] = plus_product(sums[k % 2], -row[k], columns[j][k]);
    }
    row[j] = lane < j ? sums[0] + sums[1] : lane == j ? columns[j][j] : T(0);
    if (larger(lane, j) < t.cols) t(lane, j) = row[j];
  }
}

}  // namespace tercet::detail::cuda
