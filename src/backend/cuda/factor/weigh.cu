// The weights T Vᴴ C of a panel of reflectors. A cluster owns 32 columns of C, and each of its
// blocks some of the rows. A block sends every other block its share of the sums for a few columns;
// that one adds the shares in the order of the blocks, and multiplies by T.

#include "backend/cuda/common/block_sum.cuh"
#include "backend/cuda/common/cluster.cuh"
#include "backend/cuda/dense/tile_product.cuh"
#include "backend/gpu/factor/sizes.hpp"

namespace tercet::detail::cuda {

template <class T, bool Aligned>
TERCET_INLINE void weigh_reflectors(const auto& args) {
  constexpr int side = warp_size;
  constexpr int threads = tile_threads(side);
  using Pair = Line<T, 2>;
  using Pairs = Line<Pair, side>;
  // After the stages: for each block and each pair of this block's columns, the sums of each row.
  auto* const shares = reinterpret_cast<Pairs*>(shared_memory() + weigh_stages * stage_bytes(side));
  auto* const arrivals = reinterpret_cast<Arrivals*>(shares + side / 2);
  if (thread_id() == 0) arrivals->open();
  Arrivals::sync_cluster();

  const int block = static_cast<int>(block_id() % args.blocks);
  const int pairs = side / 2 / args.blocks;
  const i64 strips = ceil_div(args.c.cols, side);
  const i64 index = block_id() / args.blocks / strips;
  const i64 left = block_id() / args.blocks % strips * side;
  const Matrix<T> v(args.v, index);
  const Matrix<T> c(args.c, index);
  const Matrix<T> t(args.t, index);
  const int lane = lane_id();
  T factors[side * side / threads];
#pragma unroll
  for (int e = 0; e < side * side / threads; ++e) {
    const int k = e * threads / side + warp_id();
    factors[e] = larger(lane, k) < t.rows ? t(lane, k) : T(0);
  }

  constexpr RunAxis runs = Aligned ? RunAxis::across : RunAxis::none;
  TileProduct<T, side, weigh_stages, runs, runs> product;
  const i64 top = block * args.block_rows;
  product.add({&v(top, 0), v.col_stride, v.row_stride, v.cols, !args.v.conjugated},
              {&c(top, left), c.col_stride, c.row_stride, c.cols - left, args.c.conjugated},
              lesser(args.block_rows, c.rows - top));
  product.each_pair([&](int i, int j, T* sums) {
    arrivals->send(j / 2 / pairs, &shares[block * pairs + j / 2 % pairs][i],
                   Pair{sums[0], sums[1]});
  });

  auto* const columns_of_t = reinterpret_cast<Line<T, side>*>(shared_memory());
  auto* const totals = columns_of_t + side;
  __syncthreads();
#pragma unroll
  for (int e = 0; e < side * side / threads; ++e) {
    columns_of_t[e * threads / side + warp_id()][lane] =
        args.t.conjugated ? conjugate(factors[e]) : factors[e];
  }
  if (thread_id() == 0) arrivals->expect(side * side * int{sizeof(T)});
  arrivals->wait(0);
  for (int j = warp_id(); j < 2 * pairs; j += threads / side) {
    totals[j][lane] = sum_of_few<T>(
        args.blocks, [&](int other) { return shares[other * pairs + j / 2][lane][j % 2]; });
  }
  __syncthreads();
  for (int j = warp_id(); j < 2 * pairs; j += threads / side) {
    T sums[2] = {};
#pragma unroll
    for (int k = 0; k < side; ++k) {
      sums[k % 2] = plus_product(sums[k % 2], columns_of_t[k][lane], totals[j][k]);
    }
    const i64 column = left + 2 * block * pairs + j;
    if (lane < t.rows && column < c.cols)
      Matrix<T>(args.out, index)(lane, column) = sums[0] + sums[1];
  }
}

}  // namespace tercet::detail::cuda
