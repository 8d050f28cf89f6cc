#pragma once

#include "backend/math/schur_team.hpp"
#include "tercet/dtype.hpp"

namespace tercet::detail::cpu {

using general::Mix;
using general::Rowwise;

/// The team of backend/math/schur_team.hpp: one thread, with the vector loops of its instruction
/// set. The first four need rows of `padded_pitch`, aligned and zero beyond the matrix.
template <class T>
struct LoneTeam {
  static constexpr i64 step = 1;
  static i64 first(i64 begin) { return begin; }
  static bool leads() { return true; }
  static void sync() {}

  void (*mix_rows)(Rowwise<T> rows, const Mix<T>& mix, i64 begin, i64 end);
  void (*mix_columns)(Rowwise<T> columns, const Mix<T>& mix, i64 begin, i64 end);
  /// Multiplies `count` rows by I - tau v vᴴ from the left.
  void (*reflect_rows)(Rowwise<T> rows, i64 count, const T* v, T tau, i64 begin, i64 end);
  /// The same from the right, where `v` is a row that is zero outside the range.
  void (*reflect_columns)(Rowwise<T> rows, i64 count, const T* v, T tau, i64 begin, i64 end);
  void (*combine)(T* out, const T* weights, i64 stride, Rowwise<T> rows, i64 count, i64 begin,
                  i64 end);
  void (*add_multiple)(T* y, T factor, const T* x, i64 begin, i64 end);

  /// `dtype` is that of T.
  static LoneTeam fastest(DType dtype);
};

/// Whole vectors, and an odd count of them, so that a column spreads over the cache's sets.
template <class T>
constexpr i64 padded_pitch(i64 n) {
  constexpr i64 widest = 64 / sizeof(Real<T>);
  return (ceil_div(n, widest) | i64{n > 4 * widest}) * widest;
}

}  // namespace tercet::detail::cpu
