#pragma once

#include "core/number.hpp"

namespace tercet::detail::cpu {

/// The most columns of a panel of QR, and of LU.
inline constexpr i64 widest_panel = 16;
inline constexpr i64 widest_lu_panel = 32;
/// A strip of right-hand sides this tall fills the first-level cache.
inline constexpr i64 tallest_triangle = 128;
/// The order of a pair of Jacobi blocks in a large matrix; half of it is whole vectors.
inline constexpr int jacobi_tile = 32;

}  // namespace tercet::detail::cpu
