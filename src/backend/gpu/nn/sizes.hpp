#pragma once

// Sizes on which the launches of neural-network kernels agree with their CUDA text.

#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

/// The runs that a thread of `activate` has in flight.
inline constexpr int activation_runs = 2;

/// What one launch of a normalization does: all of it, or for a set in several splits, the sums of
/// each split and then the values.
enum class NormStage : u8 { whole, measure, apply };

/// Four warps own a tile of a convolution or of attention.
inline constexpr int layer_threads = 128;

/// The side of the squares in which `channels_last` transposes.
inline constexpr int turned_side = 64;

/// The depth of a slice of a convolution's operands, and of those of its weight's gradient.
inline constexpr int forward_slice_bytes = 128;
inline constexpr int gradient_slice_bytes = 64;
inline constexpr int gradient_stages = 3;

/// A row in shared memory is this much longer than its values, so that lanes do not meet on a bank.
inline constexpr int row_padding_bytes = 16;

}  // namespace tercet::detail
