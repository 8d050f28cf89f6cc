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

// chase.cu and sweeps.cu

/// A lane holds a row of a bulge.
inline constexpr int band_width = warp_size;

/// The shared memory of a warp of chase.cu, in doubles: a padded square, and five lines.
inline constexpr int chase_elements = (band_width + 6) * band_width;
/// The numbers that such a warp is sent in a sweep: a reflector, a row, and that row's first entry.
inline constexpr int chase_notes = 3 * band_width;

/// The reflectors of this many sweeps, at one place in each, are applied as one I - V T Vᵀ.
inline constexpr int wedge_sweeps = 8;
/// Between its reflectors, which keeps the lanes of both products on different banks.
inline constexpr int wedge_pitch = band_width + wedge_sweeps + 4;
/// The rows of Vᵀ, and then T.
inline constexpr int wedge_elements = wedge_sweeps * (wedge_pitch + wedge_sweeps);
/// The columns that a warp of sweeps.cu reflects, and the warps of a block.
inline constexpr int swept_columns = 16;
inline constexpr int sweeping_warps = 4;

/// The sweeps are applied in passes of `wedges` wedges, the last first. A pass moves down the rows
/// in steps of the band's width.
struct SweepPasses {
  int order;
  int wedges;

  constexpr int sweeps() const { return wedges * wedge_sweeps; }
  constexpr int count() const { return (order - 2) / sweeps() + 1; }
  constexpr int steps(int pass) const { return (order - 2 - pass * sweeps()) / band_width + 1; }
  /// The steps of all the later passes, which are taken before it.
  constexpr int steps_before(int pass) const {
    const int later = count() - 1 - pass;
    return later * steps(count() - 1) + sweeps() / band_width * (later * (later - 1) / 2);
  }
};

/// The launches of one merge, in their order.
enum class MergePhase : u8 { deflate, roots, weights, vectors };

}  // namespace tercet::detail
