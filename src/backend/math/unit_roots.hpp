#pragma once

// Roots of unity, and the layout of their tables. The host and the CUDA kernels both compile this.

#include "core/number.hpp"

namespace tercet::detail {

/// The largest prime with a butterfly, whose work grows as its square.
inline constexpr int largest_butterfly = 13;

/// The table for a length n has w^k for k < `fine_roots`, and then for each multiple of that below
/// n, where w = exp(-2 pi i / n). Any power is the product of two entries.
inline constexpr int fine_roots = 4096;

/// The radix of the next stage of a pass, when `rest` is left of the pass's own. The table of the
/// stages has, for a stage of radix p after those whose product is `done`,
/// exp(-2 pi i k r / (done p)) at `done r + k - 1`, for 0 < r < p and k < done.
constexpr int stage_radix(int rest) {
  int radix = 16;
  while (rest % radix != 0) --radix;
  return radix;
}

/// exp(-2 pi i k / n), for k >= 0. Quarter turns are taken out exactly, and the rest is a series.
constexpr c128 unit_root(i64 k, i64 n) {
  const i64 quarters = (8 * k + n) / (2 * n);
  const double x =
      1.5707963267948966 * (static_cast<double>(4 * k - quarters * n) / static_cast<double>(n));
  double cosine = 1;
  double sine = 1;
  for (int term = 18; term > 0; term -= 2) {
    cosine = 1 - cosine * (x * x / (term * (term - 1)));
    sine = 1 - sine * (x * x / (term * (term + 1)));
  }
  sine *= x;
  switch (quarters % 4) {
    case 0: return {cosine, -sine};
    case 1: return {-sine, -cosine};
    case 2: return {-cosine, sine};
    default: return {sine, cosine};
  }
}

}  // namespace tercet::detail
