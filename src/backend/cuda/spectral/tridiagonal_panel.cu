// Steps of a tridiagonal reduction of a matrix too large for shared memory. Only its upper triangle
// is read, once a step, and the updates of a panel of steps are left to one GEMM. Until then the
// matrix stands for A - Σ z[q] z[q ^ 1]ᴴ, where z[2 p] is step p's w and z[2 p + 1] its conj(v);
// tridiagonalize.cu defines those. A step is two launches: one multiplies by u = conj(v), and the
// other adds up the pieces into w, and brings the next leading row up to date. Only the GEMM
// writes the matrix, so a launch may start to read it while the one before still runs.

#include "backend/cuda/common/cluster.cuh"
#include "backend/cuda/spectral/tridiagonal.cuh"

namespace tercet::detail::cuda {

template <class T>
TERCET_INLINE T sum_of(const T* values, int begin, int end, int step) {
  T sum(0);
#pragma unroll 8
  for (int i = begin; i < end; i += step) sum = sum + values[i];
  return sum;
}

/// The reflector of the leading row, which each warp finds for itself.
template <class T>
struct Leading {
  const T* row;
  int first;
  int n;
  Reflector<T> h{};

  TERCET_INLINE explicit Leading(const auto& args)
      : row(row_of(args)), first(args.head + 1), n(static_cast<int>(args.a.rows)) {
    const int strips = (n + warp_size - 1) / warp_size;
    const Real<T>* squares = at<Real<T>>(args.squares) + (args.head & 1) * strips;
    const T entry = row[first];
    h = Reflector<T>::of(
        entry, sum_lanes(sum_of(squares, args.head / warp_size + lane_id(), strips, warp_size)));
  }

  static TERCET_INLINE const T* row_of(const auto& args) {
    return at<T>(args.leading) + (args.head & 1) * args.a.rows;
  }
  /// Entry k of u, from that of the row.
  TERCET_INLINE T u(int k, T entry) const {
    return k > first && k < n ? conjugate(entry * h.scale) : T(k == first ? 1 : 0);
  }
};

/// The first blocks each take z[q]ᴴ u. Each other owns a tile, and takes its products with u from
/// both sides, and its share of uᴴ A u.
template <class T>
TERCET_INLINE void multiply_triangle(const auto& args) {
  constexpr int side = triangle_tile;
  constexpr int own_rows = side / block_warps;
  constexpr int own_cols = side / warp_size;
  constexpr int flight = sizeof(T) <= 8 ? 8 : 4;
  __shared__ T sums[block_warps + 1][side];
  __shared__ T room[block_warps];
  const auto n = static_cast<int>(args.a.rows);
  const int first = args.head + 1;
  allow_next_launch();
  if (block_id() < args.pending) {
    wait_for_last_launch();
    const Leading<T> leading(args);
    const T* z = at<T>(args.z) + block_id() * n;
    T sum(0);
#pragma unroll 8
    for (int k = first + thread_id(); k < n; k += block_threads) {
      sum = plus_product(sum, conjugate(z[k]), leading.u(k, leading.row[k]));
    }
    sum = sum_threads(sum, room);
    if (thread_id() == 0) at<T>(args.dots)[block_id()] = sum;
    return;
  }

  // Steps sweep in opposite directions, so that each starts with what the cache still holds.
  int tile = static_cast<int>(block_id()) - args.pending;
  if (args.head % 2 == 1) tile = args.tiles - 1 - tile;
  int across = static_cast<int>((square_root(8.0F * static_cast<float>(tile) + 1) - 1) / 2);
  while (across * (across + 1) / 2 > tile) --across;
  while ((across + 1) * (across + 2) / 2 <= tile) ++across;
  const int top = (first / side + tile - across * (across + 1) / 2) * side;
  const int left = (first / side + across) * side;

  const int warp_top = warp_id() * own_rows;
  const T* corner = at<T>(args.a.data) + i64{top + warp_top} * n + left + lane_id();
  T entries[flight][own_cols];
  const auto fetch = [&](int start) {
#pragma unroll
    for (int e = 0; e < flight * own_cols; ++e) {
      const int r = start + e / own_cols;
      const int i = top + warp_top + r;
      const int k = left + e % own_cols * warp_size + lane_id();
      const bool inside = i >= first && k >= i && k < n;
      entries[e / own_cols][e % own_cols] =
          inside ? corner[r * n + e % own_cols * warp_size] : T(0);
    }
  };
  fetch(0);
  wait_for_last_launch();

  // These loads are in flight while the reflector is found.
  const T* const row = Leading<T>::row_of(args);
  const int own_row = top + warp_top + lane_id() % own_rows;
  T row_u = row[lesser(own_row, n - 1)];
  T column_u[own_cols];
  T column_sums[own_cols];
#pragma unroll
  for (int c = 0; c < own_cols; ++c)
    column_u[c] = row[lesser(left + c * warp_size + lane_id(), n - 1)];
  const Leading<T> leading(args);
  row_u = leading.u(own_row, row_u);
#pragma unroll
  for (int c = 0; c < own_cols; ++c) {
    column_u[c] = leading.u(left + c * warp_size + lane_id(), column_u[c]);
    column_sums[c] = T(0);
  }
#pragma unroll 1
  for (int start = 0; start < own_rows; start += flight) {
    T row_sums[flight];
#pragma unroll
    for (int r = 0; r < flight; ++r) {
      const T u = from_lane(row_u, start + r);
      const int diagonal = top + warp_top + start + r - left - lane_id();
      T sum(0);
#pragma unroll
      for (int c = 0; c < own_cols; ++c) {
        const bool on_diagonal = diagonal == c * warp_size;
        const T entry = on_diagonal ? T(real_part(entries[r][c]) / 2) : entries[r][c];
        sum = plus_product(sum, entry, column_u[c]);
        column_sums[c] = plus_product(column_sums[c], conjugate(entry), u);
      }
      row_sums[r] = sum;
    }
    if (start + flight < own_rows) fetch(start + flight);
    sums[block_warps][warp_top + start + lane_id() / (warp_size / flight)] = sum_each(row_sums);
  }
  Real<T> form = 0;
#pragma unroll
  for (int c = 0; c < own_cols; ++c) {
    sums[warp_id()][c * warp_size + lane_id()] = column_sums[c];
    form += 2 * real_part(conjugate(column_u[c]) * column_sums[c]);
  }
  form = real_part(sum_threads(T(form), room));
  if (thread_id() == 0) at<Real<T>>(args.forms)[tile] = form;
  const int k = thread_id();
  if (k >= side) return;
  T* const pieces = at<T>(args.pieces);
  const T by_rows = sums[block_warps][k];
  if (top != left) pieces[i64{left / side} * n + top + k] = by_rows;
  T by_columns = top == left ? by_rows : T(0);
#pragma unroll
  for (int warp = 0; warp < block_warps; ++warp) by_columns = by_columns + sums[warp][k];
  if (left + k < n) pieces[i64{top / side} * n + left + k] = by_columns;
}

/// Stores a strip of the next leading row, from its diagonal on, and the squares of its tail.
template <class T>
TERCET_INLINE void set_leading(const auto& args, int head, int k, T entry) {
  const int n = static_cast<int>(args.a.rows);
  const bool inside = k >= head && k < n;
  if (inside) at<T>(args.leading)[head % 2 * n + k] = entry;
  if (k == head) TridiagonalForm<T>(args, 0).set_diagonal(head, entry);
  const Real<T> squares = sum_lanes(inside && k > head + 1 ? squared_magnitude(entry) : 0);
  if (lane_id() == 0 && k < n) {
    at<Real<T>>(args.squares)[head % 2 * ceil_div(n, warp_size) + k / warp_size] = squares;
  }
}

template <class T>
TERCET_INLINE void start_panels(const auto& args) {
  const auto k = static_cast<int>(grid_thread_id());
  set_leading(args, 0, k, k < args.a.rows ? at<T>(args.a.data)[k] : T(0));
}

/// A block owns a strip of 32 indices, and its warps share the terms of each sum.
template <class T>
TERCET_INLINE void finish_step(const auto& args) {
  __shared__ T shares[2][block_warps][warp_size];
  __shared__ T room[2][block_warps];
  const int n = static_cast<int>(args.a.rows);
  const int first = args.head + 1;
  const int k = (first / warp_size + static_cast<int>(block_id())) * warp_size + lane_id();
  const int safe = lesser(larger(k, first), n - 1);
  const T* const pieces = at<T>(args.pieces);
  const T* const dots = at<T>(args.dots);
  T* const z = at<T>(args.z);
  const int bands = (n + triangle_tile - 1) / triangle_tile;

  allow_next_launch();
  wait_for_last_launch();
  const T given = Leading<T>::row_of(args)[safe];

  // y = A u at k and at `first`, the next leading row at k, and uᴴ y.
  T y(0);
  T entry = warp_id() == 0 ? at<T>(args.a.data)[i64{first} * n + safe] : T(0);
#pragma unroll 8
  for (int band = first / triangle_tile + warp_id(); band < bands; band += block_warps) {
    y = y + pieces[i64{band} * n + safe];
  }
#pragma unroll 8
  for (int q = warp_id(); q < args.pending; q += block_warps) {
    const T own = z[q * n + safe];
    y = plus_product(y, -own, dots[q ^ 1]);
    entry = plus_product(entry, -z[(q ^ 1) * n + first], conjugate(own));
  }
  T top_y(0);
  Real<T> form = sum_of(at<Real<T>>(args.forms), thread_id(), args.tiles, block_threads);
  for (int band = first / triangle_tile + thread_id(); band < bands; band += block_threads) {
    top_y = top_y + pieces[i64{band} * n + first];
  }
  if (const int q = thread_id(); q < args.pending) {
    top_y = plus_product(top_y, -z[q * n + first], dots[q ^ 1]);
    form -= real_part(conjugate(dots[q]) * dots[q ^ 1]);
  }
  const Leading<T> leading(args);
  const T u = leading.u(k, given);
  shares[0][warp_id()][lane_id()] = y;
  shares[1][warp_id()][lane_id()] = entry;
  top_y = sum_threads(top_y, room[0]);
  form = real_part(sum_threads(T(form), room[1]));
  if (warp_id() > 0) return;

#pragma unroll
  for (int warp = 1; warp < block_warps; ++warp) {
    y = y + shares[0][warp][lane_id()];
    entry = entry + shares[1][warp][lane_id()];
  }
  const T factor = conjugate(leading.h.tau);
  const Real<T> alpha = squared_magnitude(factor) * form / 2;
  const T w = factor * y - u * alpha;
  const TridiagonalForm<T> results(args, 0);
  if (k == first) results.set_reflector(args.head, leading.h);
  if (k >= first && k < n) {
    T* const swapped = at<T>(args.swapped);
    z[args.pending * n + k] = swapped[(args.pending + 1) * n + k] = w;
    z[(args.pending + 1) * n + k] = swapped[args.pending * n + k] = u;
    if (k > first) results.set_entry(args.head, k, conjugate(u));
  }
  set_leading(args, first, k, updated(entry, T(1), factor * top_y - T(alpha), conjugate(u), w));
}

}  // namespace tercet::detail::cuda
