#pragma once

// Sizes on which the launches of neural-network kernels agree with their CUDA text.

#include "backend/gpu/boxes.hpp"
#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

/// The runs that a thread of `activate` has in flight.
inline constexpr int activation_runs = 2;

/// What one launch of a normalization does: all of it, or for a set in several splits, the sums of
/// each split and then the values.
enum class NormStage : u8 { whole, measure, apply };

/// How the warps of a convolution or of attention multiply.
enum class Multiplier : u8 {
  /// Each by itself: the half types on the tensor cores, and the others by multiply-adds.
  warps,
  /// Each by itself, on the tensor cores of float64.
  doubles,
  /// Four together, for the half types on sm_90. Each owns 16 rows.
  warpgroups,
};

/// The threads that own a tile of a convolution.
constexpr int convolution_threads(Multiplier way) {
  return way == Multiplier::warpgroups ? 256 : 128;
}

/// The side of the squares in which `channels_last` transposes.
inline constexpr int turned_side = 64;

/// The depth of a slice of a convolution's operands, and of those of its weight's gradient.
inline constexpr int forward_slice_bytes = 128;
inline constexpr int gradient_slice_bytes = 64;

/// The shared memory for a row of a `Sheet`.
constexpr i64 sheet_row_bytes(i64 length, i64 item) {
  return item == 2 ? round_up(length * item, box_row_bytes) : length * item + 16;
}

}  // namespace tercet::detail
