#pragma once

#include "backend/dense_kernels.hpp"

namespace tercet::detail::cpu {

/// The most columns of an LU or QR panel, and the most rows of a triangular leaf.
inline constexpr i64 widest_panel = 16;
inline constexpr i64 tallest_leaf = 32;
/// The order of a pair of Jacobi blocks in a large matrix; half of it is whole vectors.
inline constexpr int jacobi_tile = 32;

struct CpuDense final : DenseKernels {
  TERCET_OVERRIDE_DENSE_KERNELS;
};

}  // namespace tercet::detail::cpu
