#pragma once

// Decisions about single entries, which every back end must make alike.

#include "core/number.hpp"

namespace tercet::detail {

/// Whether dense-to-sparse keeps `x`. NaN passes both tests.
template <class T>
TERCET_INLINE bool keeps_entry(T x, double drop_below) {
  const auto value = convert<Compute<T>>(x);
  if (value == Compute<T>(0)) return false;
  if (drop_below == 0 || is_nan(value)) return true;
  if constexpr (floating_type<T>) {
    return !(magnitude(value) < static_cast<Real<Compute<T>>>(drop_below));
  } else {
    return !(magnitude(static_cast<double>(value)) < drop_below);
  }
}

/// The `info` that entry `i` of a diagonal gives; see `DiagonalCheck`.
template <class T>
TERCET_INLINE i32 diagonal_info(T x, i64 i, bool poison) {
  if (is_finite(x) && !(x == T(0))) return 0;
  return static_cast<i32>(poison || x == T(0) ? i + 1 : -(i + 1));
}

}  // namespace tercet::detail
