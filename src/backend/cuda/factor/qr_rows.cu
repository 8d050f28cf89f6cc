// A QR panel in registers: a warp owns 32 rows, and a lane one column of those. Each step takes the
// dot products of its column with all, which give its norm, its effect on the later columns and its
// column of T. A finished column is scaled into a reflector only at the end.

#include "backend/cuda/common/block_sum.cuh"
#include "backend/cuda/common/board.cuh"
#include "backend/cuda/factor/compact_wy.cuh"
#include "backend/math/reflector.hpp"

namespace tercet::detail::cuda {

template <class T, int Threads, bool Clustered>
TERCET_INLINE void qr_rows(const auto& args) {
  constexpr int warps = Threads / warp_size;
  using Lanes = Line<T, warp_size>;
  auto* const lines = reinterpret_cast<Lanes*>(shared_memory());
  Lanes& column = lines[warp_id()];
  Lanes* const diagonal_rows = lines + 3 * warps;
  Lanes* const t_columns = diagonal_rows + 2;

  const i64 index = block_id() / args.blocks;
  const int block = static_cast<int>(block_id() % args.blocks);
  const Matrix<T> a(args.a, index);
  const int lane = lane_id();
  const int top = block * Threads + warp_id() * warp_size;
  const bool inside = lane < a.cols;
  const bool reports = block == 0 && warp_id() == warps - 1;
  T x[warp_size];
#pragma unroll
  for (int i = 0; i < warp_size; ++i) x[i] = inside && top + i < a.rows ? a(top + i, lane) : T(0);

  // A block's dot product with a column, and that column's entry in the diagonal row.
  using Note = Line<T, 2>;
  const Board<Note, Clustered> board(args, index, t_columns + warp_size, args.blocks * warp_size);

  T own_scale(1);
#pragma unroll 1
  for (int j = 0; j < a.cols; ++j) {
    __syncwarp();
    if (lane == j) {
#pragma unroll
      for (int i = 0; i < warp_size; ++i) column[i] = x[i];
    }
    if (top == 0) {
      T entry(0);
#pragma unroll
      for (int i = 0; i < warp_size; ++i) entry = i == j ? x[i] : entry;
      diagonal_rows[j % 2][lane] = entry;
      __syncwarp();
      if (lane <= j) column[lane] = T(0);
    }
    __syncwarp();
    T sums[4] = {};
#pragma unroll
    for (int i = 0; i < warp_size; ++i)
      sums[i % 4] = plus_product(sums[i % 4], conjugate(column[i]), x[i]);
    Lanes* const of_warps = lines + (1 + j % 2) * warps;
    of_warps[warp_id()][lane] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    __syncthreads();

    T dot = sum_of_few<T>(warps, [&](int warp) { return of_warps[warp][lane]; });
    T row = diagonal_rows[j % 2][lane];
    if (Clustered || args.blocks > 1) {
      if (board.posts()) board.post(j, block * warp_size + lane, {dot, row});
      const Note* const all = board.template collect<Threads>(j) + lane;
      dot = sum_of_few<T>(args.blocks, [&](int other) { return all[other * warp_size][0]; });
      row = all[0][1];
    }

    const auto h = Reflector<T>::of(from_lane(row, j), real_part(from_lane(dot, j)));
    const T w =
        conjugate(h.tau) * plus_product(row * own_scale, conjugate(h.scale), dot * own_scale);
    if (reports) {
      t_columns[j][lane] = lane == j ? h.tau : conjugate(w);
      const T entry = lane == j ? h.beta : row - w;
      if (inside) Matrix<T>(args.r, index)(j, lane) = lane < j ? T(0) : entry;
    }
    if (lane == j) own_scale = h.scale;
    if (lane > j) {
      const T factor = -w * h.scale;
#pragma unroll
      for (int i = 0; i < warp_size; ++i) x[i] = plus_product(x[i], column[i], factor);
    }
  }

#pragma unroll
  for (int i = 0; i < warp_size; ++i) {
    if (!inside || top + i >= a.rows) break;
    a(top + i, lane) = top + i > lane ? x[i] * own_scale : T(top + i == lane ? 1 : 0);
  }
  if (reports) write_t(t_columns, Matrix<T>(args.t, index));
}

}  // namespace tercet::detail::cuda
