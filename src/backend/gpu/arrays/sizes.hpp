#pragma once

// What the launches of array kernels and their text agree on.

#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

/// Divides numbers below 2³¹ by a product and a shift, which is ten times quicker.
struct Divisor {
  u32 value;
  u32 factor;
  u32 shift;

  static constexpr Divisor of(u64 value) {
    u32 shift = 0;
    while (u64{1} << shift < value) ++shift;
    const u64 factor = (((u64{1} << shift) - value) << 32) / value + 1;
    return {static_cast<u32>(value), static_cast<u32>(factor), shift};
  }

  TERCET_INLINE constexpr u32 divide(u32 x) const {
    return (static_cast<u32>(u64{x} * factor >> 32) + x) >> shift;
  }
};

/// A loop nest whose count and offsets all fit 32 bits, from its last dimension to its first.
struct NarrowLoops {
  static constexpr int most_rank = 4;

  /// 0 for a nest that does not fit.
  int rank;
  Divisor sizes[most_rank];
  /// Of the result, the two inputs and the condition.
  int strides[most_rank][4];
};

/// A group's tile of distances. Each thread owns 4 x 4 of them, and a warp whole rows.
inline constexpr int distance_rows = 4 * group_threads / warp_size;
inline constexpr int distance_cols = 4 * warp_size;

}  // namespace tercet::detail
