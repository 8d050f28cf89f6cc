// A block owns 32 columns on either side of those that were just factored, and exchanges their
// rows. On the right it goes on to solve for U, 32 rows at a time: it subtracts the product with
// the rows above, and then a lane substitutes in one column.

#include "backend/cuda/dense/tile_product.cuh"
#include "backend/cuda/factor/exchanges.cuh"
#include "backend/gpu/factor/sizes.hpp"

namespace tercet::detail::cuda {

template <class T, bool Deep>
TERCET_INLINE void lu_block_row(const auto& args) {
  constexpr int side = warp_size;
  constexpr int threads = tile_threads(side);
  const i64 steps = args.pivots.cols;
  const i64 right = args.first_column + steps;
  const i64 left_strips = ceil_div(args.first_column, side);
  const i64 strips = left_strips + ceil_div(args.a.cols - right, side);
  const i64 strip = block_id() % strips - left_strips;
  const Matrix<T> a(args.a, block_id() / strips);
  const i64 left = strip < 0 ? (strip + left_strips) * side : right + strip * side;
  const int lane = lane_id();
  exchange_rows<threads>(a, Matrix<i64>(args.pivots, block_id() / strips), args.first_row,
                         left + lane, strip < 0 ? args.first_column : a.cols);
  if (strip < 0) return;

  using Lanes = Line<T, side + block_row_padding>;
  auto* const rows = reinterpret_cast<Lanes*>(shared_memory());
  Lanes* const columns = rows + side;
  const bool inside = left + lane < a.cols;
  for (i64 done = 0; done < steps; done += side) {
    const i64 top = args.first_row + done;
    const auto height = static_cast<int>(lesser<i64>(side, steps - done));
    constexpr int loads = side * side / threads;
    T given[loads];
    T lower[loads];
#pragma unroll
    for (int e = 0; e < loads; ++e) {
      const int i = warp_id() * loads + e;
      given[e] = i < height && inside ? a(top + i, left + lane) : T(0);
      lower[e] = i < height && lane < i ? a(top + i, args.first_column + done + lane) : T(0);
    }
    if (Deep && done > 0) {
      TileProduct<T, side, block_row_stages> product;
      product.add({&a(top, args.first_column), a.row_stride, 1, height, false},
                  {&a(args.first_row, left), 1, a.row_stride, a.cols - left, false}, done);
      __syncthreads();
      product.each([&](int i, int j, T& sum) { rows[i][j] = sum; });
      __syncthreads();
#pragma unroll
      for (int e = 0; e < loads; ++e) given[e] = given[e] - rows[warp_id() * loads + e][lane];
    }
#pragma unroll
    for (int e = 0; e < loads; ++e) {
      rows[warp_id() * loads + e][lane] = given[e];
      columns[lane][warp_id() * loads + e] = lower[e];
    }
    __syncthreads();
    if (warp_id() == 0 && inside) {
      T x[side];
#pragma unroll
      for (int i = 0; i < side; ++i) x[i] = rows[i][lane];
#pragma unroll
      for (int j = 0; j < side; ++j) {
        if (j < height) a(top + j, left + lane) = x[j];
#pragma unroll
        for (int i = j + 1; i < side; ++i) x[i] = plus_product(x[i], -x[j], columns[j][i]);
      }
    }
    __syncthreads();
  }
}

}  // namespace tercet::detail::cuda
