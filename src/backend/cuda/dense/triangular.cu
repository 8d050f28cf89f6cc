// Solves with a lower triangle. The host turns an upper one into that by reversing the strides.

#include "backend/cuda/common/device.cuh"
#include "backend/gpu/dense/sizes.hpp"

namespace tercet::detail::cuda {

/// x / divisor, from a product with its inverse and one correction. A division would take several
/// times as long, and each row of a solve waits for the one before.
template <class T>
TERCET_INLINE T quotient(T x, T divisor, T inverse) {
  const T guess = plus_product(T(0), x, inverse);
  const T result = plus_product(guess, plus_product(x, -guess, divisor), inverse);
  return is_finite(result) ? result : x / divisor;
}

/// A thread owns one right-hand side, in registers, and a team shares the triangle. A block has
/// several teams only if each can take all the sides of its matrix.
template <class T, int Order, int Teams>
TERCET_INLINE void solve_lower(const auto& args) {
  constexpr int team = triangular_threads / Teams;
  const int own = Teams > 1 ? thread_id() / team : 0;
  const int rank = Teams > 1 ? thread_id() % team : thread_id();
  // The padding puts the teams of a warp on different banks.
  struct Triangle {
    Line<T, Order> columns[Order];
    Line<T, Order> inverses;
    Line<u32, 4> padding;
  };
  __shared__ Triangle triangles[Teams];
  auto& columns = triangles[own].columns;
  const i64 strips = Teams > 1 ? 1 : ceil_div(args.b.cols, triangular_threads);
  const i64 index = block_id() / strips * Teams + own;
  const Matrix<T> a(args.a, lesser(index, args.b.batch - 1));
  const Matrix<T> b(args.b, lesser(index, args.b.batch - 1));
  const i64 side = index < args.b.batch ? block_id() % strips * team + rank : b.cols;
  const auto n = static_cast<int>(a.rows);
  T x[Order];
#pragma unroll
  for (int i = 0; i < Order; ++i) x[i] = i < n && side < b.cols ? b(i, side) : T(0);
#pragma unroll
  for (int e = rank; e < Order * Order; e += team) {
    const int i = e % Order;
    const int j = e / Order;
    const T entry = i < n && j + int{args.unit_diagonal} <= i ? a(i, j) : T(0);
    columns[j][i] = args.a.conjugated ? conjugate(entry) : entry;
  }
  auto& inverses = triangles[own].inverses;
  for (int j = rank; j < n && !args.unit_diagonal; j += team) {
    inverses[j] = T(1) / (args.a.conjugated ? conjugate(a(j, j)) : a(j, j));
  }
  __syncthreads();
  if (side >= b.cols) return;
#pragma unroll
  for (int j = 0; j < Order; ++j) {
    if (j >= n) break;
    if (!args.unit_diagonal) x[j] = quotient(x[j], columns[j][j], inverses[j]);
    b(j, side) = x[j];
#pragma unroll
    for (int i = j + 1; i < Order; ++i) x[i] = plus_product(x[i], -x[j], columns[j][i]);
  }
}

/// A warp owns one right-hand side, and a lane one row of each band. The block brings the tiles of
/// a band through shared memory, from the left to the diagonal, with the next one in flight.
template <class T, int Order>
TERCET_INLINE void solve_few(const auto& args) {
  __shared__ Line<T, warp_size*(warp_size + 1)> tile;
  __shared__ Line<T, Order> solutions[few_sides];
  const Matrix<T> a(args.a, block_id());
  const Matrix<T> b(args.b, block_id());
  const auto n = static_cast<int>(a.rows);
  const int lane = lane_id();
  const bool solves = warp_id() < b.cols;
  const auto entry = [&](int i, int j) -> T& { return tile[i * (warp_size + 1) + j]; };

  // Neighbouring threads read along whichever direction is contiguous.
  constexpr int loads = warp_size / block_warps;
  const bool along = magnitude(a.col_stride) <= magnitude(a.row_stride);
  const auto row_of = [&](int e) { return along ? e * block_warps + warp_id() : lane; };
  const auto col_of = [&](int e) { return along ? lane : e * block_warps + warp_id(); };
  T held[loads];
  const auto fetch = [&](int top, int left) {
#pragma unroll
    for (int e = 0; e < loads; ++e) {
      const int i = top + row_of(e);
      const int j = left + col_of(e);
      held[e] = i < n && j + int{args.unit_diagonal} <= i ? a(i, j) : T(0);
    }
  };

  fetch(0, 0);
  for (int top = 0; top < n; top += warp_size) {
    const bool owns = solves && top + lane < n;
    T x = owns ? b(top + lane, warp_id()) : T(0);
    for (int left = 0; left <= top; left += warp_size) {
      __syncthreads();  // the last tile may still be being read
#pragma unroll
      for (int e = 0; e < loads; ++e) {
        entry(row_of(e), col_of(e)) = args.a.conjugated ? conjugate(held[e]) : held[e];
      }
      __syncthreads();
      fetch(left < top ? top : top + warp_size, left < top ? left + warp_size : 0);
      if (!solves || left == top) continue;
#pragma unroll
      for (int j = 0; j < warp_size; ++j) {
        x = plus_product(x, -solutions[warp_id()][left + j], entry(lane, j));
      }
    }
    if (!solves) continue;
    const T inverse = args.unit_diagonal || top + lane >= n ? T(1) : T(1) / entry(lane, lane);
#pragma unroll 4
    for (int j = 0; j < lesser(warp_size, n - top); ++j) {
      const T factor = entry(lane, j);
      T solved = from_lane(x, j);
      if (!args.unit_diagonal) solved = quotient(solved, entry(j, j), from_lane(inverse, j));
      if (lane == j) x = solved;
      if (lane > j) x = plus_product(x, -solved, factor);
    }
    solutions[warp_id()][top + lane] = x;
    if (owns) b(top + lane, warp_id()) = x;
  }
}

}  // namespace tercet::detail::cuda
