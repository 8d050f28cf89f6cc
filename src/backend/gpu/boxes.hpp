#pragma once

// What the host tells a GPU's copy engine. The host and the kernels both compile this text.

#include "core/number.hpp"

namespace tercet::detail {

/// The length of a row of a box.
inline constexpr int box_row_bytes = 128;
/// In shared memory, the parts of a box's rows are permuted in a pattern of this period.
inline constexpr int swizzle_bytes = 8 * box_row_bytes;

/// A batch of matrices of a half type, cut into boxes. Only the driver knows the layout.
struct alignas(64) Boxes {
  u64 words[16];
};

}  // namespace tercet::detail
