#pragma once

// The arithmetic that the factorization and the solves share.

#include "backend/cuda/common/complex_fragments.cuh"
#include "backend/math/front_records.hpp"

namespace tercet::detail::cuda {

/// The entry across the diagonal.
template <bool Hermitian, class T>
TERCET_INLINE T mirrored(T x) {
  return Hermitian ? conjugate(x) : x;
}

/// A column of D or of its inverse. In a pair it has a second entry, `partner` rows further down.
template <class T>
struct PivotColumn {
  T own;
  T other;
  int partner;

  /// Entry k of a row times the matrix, where `row(k)` gives the row's entries.
  template <bool Pairs>
  TERCET_INLINE T times(const auto& row, int k) const {
    return Pairs ? plus_product(row(k) * own, row(k + partner), other) : row(k) * own;
  }
};

/// The inverse's column for a pivot whose block of D starts with `first`. A single one has no more.
template <class T, bool Hermitian>
TERCET_INLINE PivotColumn<T> inverse_column(Pivot kind, T first, T lower, T second) {
  if (kind == Pivot::single) return {T(1) / first, T(0), 0};
  if (kind == Pivot::null) return {T(0), T(0), 0};
  const PairInverse<T> pair(first, lower, mirrored<Hermitian>(lower), second);
  if (kind == Pivot::pair_first) return {pair.a11, pair.a21, 1};
  return {pair.a22, pair.a12, -1};
}

/// The same for the pivot whose entry of the stored D is at `d`.
template <class T, bool Hermitian>
TERCET_INLINE PivotColumn<T> stored_inverse(Pivot kind, const T* d) {
  if (kind == Pivot::pair_second) d -= 2;
  const bool paired = kind == Pivot::pair_first || kind == Pivot::pair_second;
  return inverse_column<T, Hermitian>(kind, d[0], paired ? d[1] : T(0), paired ? d[2] : T(0));
}

template <class T>
inline constexpr bool on_tensor_cores = has_tensor_cores && same_type<Real<T>, double>;

/// c += a b for any T, with the operands spread over a warp as for `multiply_fragments`.
template <class T>
TERCET_INLINE void multiply_in_warp(const T (&a)[4], const T (&b)[2], T (&c)[4]) {
  if constexpr (!on_tensor_cores<T>) {
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const int row_lane = lane_id() / 4 * 4 + k % 4;
      const int column_lane = lane_id() % 4 * 8 + k % 4;
      const T x[2] = {from_lane(a[k / 4 * 2], row_lane), from_lane(a[k / 4 * 2 + 1], row_lane)};
      const T y[2] = {from_lane(b[k / 4], column_lane), from_lane(b[k / 4], column_lane + 4)};
#pragma unroll
      for (int r = 0; r < 4; ++r) c[r] = plus_product(c[r], x[r / 2], y[r % 2]);
    }
  } else if constexpr (complex_type<T>) {
    multiply_complex_fragments(a, b, c);
  } else {
    multiply_fragments<double>(a, b, c);
  }
}

// Where this lane's entry r of each of those operands is.
TERCET_INLINE int a_row(int r) { return lane_id() / 4 + r % 2 * 8; }
TERCET_INLINE int a_depth(int r) { return lane_id() % 4 + r / 2 * 4; }
TERCET_INLINE int b_depth(int r) { return lane_id() % 4 + r * 4; }
TERCET_INLINE int b_column() { return lane_id() / 4; }
TERCET_INLINE int c_row(int r) { return lane_id() / 4 + r / 2 * 8; }
TERCET_INLINE int c_column(int r) { return lane_id() % 4 * 2 + r % 2; }

struct TrianglePlace {
  int row;
  int col;
};

/// The entry that is stored at `index` in a small packed triangle.
TERCET_INLINE TrianglePlace unpack(int order, int index) {
  const int from_end = triangle_size(order) - 1 - index;
  const auto later = static_cast<int>(square_root(static_cast<float>(8 * from_end + 2)) - 1) / 2;
  return {order - 1 - (from_end - triangle_size(later)), order - 1 - later};
}

}  // namespace tercet::detail::cuda
