// A block owns a square tile of the result, and stages slabs of both factors in shared memory. A
// thread owns every `Side`-th row and column of the tile, and takes their terms in order.

#include "backend/cuda/common/device.cuh"
#include "backend/math/semiring.hpp"

namespace tercet::detail::cuda {

template <class T, class Ring, int Side, int Own, int Depth>
TERCET_INLINE void multiply_in_ring(const auto& args) {
  constexpr int tile = Side * Own;
  __shared__ T lefts[Depth][tile + 1];
  __shared__ T rights[Depth][tile];
  const i64 across = ceil_div(args.c.cols, tile);
  const i64 down = ceil_div(args.c.rows, tile);
  const i64 index = block_id() / across / down;
  const i64 top = block_id() / across % down * tile;
  const i64 left = block_id() % across * tile;
  const Matrix<T> a(args.a, index);
  const Matrix<T> b(args.b, index);
  const Matrix<T> c(args.c, index);
  const int row = thread_id() / Side;
  const int col = thread_id() % Side;

  T sums[Own * Own];
#pragma unroll
  for (int e = 0; e < Own * Own; ++e) sums[e] = Ring::template identity<T>();
  for (i64 first = 0; first < a.cols; first += Depth) {
    const auto depth = static_cast<int>(lesser<i64>(Depth, a.cols - first));
    // Past an edge the last entry stands in, and what it gives is not used.
    for (int e = thread_id(); e < Depth * tile; e += Side * Side) {
      lefts[e % Depth][e / Depth] =
          a(lesser(top + e / Depth, a.rows - 1), first + lesser(e % Depth, depth - 1));
      rights[e / tile][e % tile] =
          b(first + lesser(e / tile, depth - 1), lesser(left + e % tile, b.cols - 1));
    }
    __syncthreads();
    for (int k = 0; k < depth; ++k) {
#pragma unroll
      for (int e = 0; e < Own * Own; ++e) {
        sums[e] = Ring::add(sums[e], Ring::multiply(lefts[k][row + e / Own * Side],
                                                    rights[k][col + e % Own * Side]));
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int e = 0; e < Own * Own; ++e) {
    const i64 i = top + row + e / Own * Side;
    const i64 j = left + col + e % Own * Side;
    if (i < c.rows && j < c.cols) c(i, j) = sums[e];
  }
}

}  // namespace tercet::detail::cuda
