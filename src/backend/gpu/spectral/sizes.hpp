#pragma once

// Sizes on which the launches of the spectral family agree with their kernels.

#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

/// The order of a pair of Jacobi's blocks, in a matrix that has several pairs.
inline constexpr int jacobi_tile = 32;
/// The lanes that share a pair of columns in one-sided Jacobi.
inline constexpr int column_lanes = 4;

/// An eigenvalue takes fewer than two QL steps on average.
inline constexpr int most_ql_steps = 30;
/// The elements of shared memory for a matrix of eigh_small.cu: three lines, and a square with odd
/// rows. They are twice an odd number, which spreads the teams of a warp over the banks.
constexpr int small_eigh_elements(int n) { return (3 * n + 1 + n * (n | 1) + 1) / 2 * 2 | 2; }

/// The rows that a thread of tridiagonalize.cu has in flight.
inline constexpr int resident_flight = 8;

/// The shared memory of a block there, before its board.
struct ResidentLayout {
  int order;
  int blocks;
  int warps;

  constexpr int pitch() const { return (order + warp_size - 1) / warp_size * warp_size; }
  /// Rows of zeros fill the last flight.
  constexpr int rows() const {
    return ((order - 1) / (blocks * resident_flight) + 1) * resident_flight;
  }
  constexpr int elements() const { return 2 * warp_size + 4 + (2 + warps + pitch()) * rows(); }
};

inline constexpr int bidiagonal_threads = 512;
/// The shared memory of a block of bidiagonalize.cu.
inline constexpr int bidiagonal_elements = 2 * bidiagonal_threads;

/// The side of the square of a Hermitian matrix that a block of tridiagonal_panel.cu multiplies.
inline constexpr int triangle_tile = 128;

/// The launches of one merge, in their order.
enum class MergePhase : u8 { deflate, roots, weights, vectors };

}  // namespace tercet::detail
