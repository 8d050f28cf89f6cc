#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// `Lanes` threads own one output: a block, a warp or a few for a line, and one for one of many
/// columns. `line(matrix, row, col)` gives a function of i, which reads the value i rows further
/// down.
template <class Op, int Lanes, class Reader>
TERCET_INLINE void reduce_chunks(i64 rows, i64 cols, i64 chunk, i64 outputs, Address out,
                                 Reader line) {
  const i64 output = grid_thread_id() / Lanes;
  if (output >= outputs) return;
  const i64 node = output / cols;
  const i64 chunks = ceil_div(rows, chunk);
  const i64 first = node % chunks * chunk;
  const auto value = line(node / chunks, first, output % cols);
  const auto count = static_cast<int>(lesser(chunk, rows - first));
  const int lane = thread_id() % Lanes;

  auto result = Op::Each::apply(value(lesser(lane, count - 1)));
#pragma unroll 8
  for (int i = lane + Lanes; i < count; i += Lanes) {
    result = Op::Join::apply(result, Op::Each::apply(value(i)));
  }
  if constexpr (Lanes > warp_size) {
    __shared__ Line<u8, Lanes * sizeof(result)> room;
    auto* const results = reinterpret_cast<decltype(result)*>(room.values);
    results[lane] = result;
    __syncthreads();
    if (lane >= warp_size) return;
#pragma unroll
    for (int other = warp_size; other < Lanes; other += warp_size) {
      if (lane + other < count) result = Op::Join::apply(result, results[lane + other]);
    }
  }
#pragma unroll
  for (int step = lesser(Lanes, warp_size) / 2; step > 0; step /= 2) {
    const auto other = from_lane<lesser(Lanes, warp_size)>(result, lane + step);
    if (lane + step < count) result = Op::Join::apply(result, other);
  }
  if (lane == 0) at<decltype(result)>(out)[output] = result;
}

}  // namespace tercet::detail::cuda
