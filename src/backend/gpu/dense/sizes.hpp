#pragma once

// Sizes on which the launches of dense products and solves agree with their CUDA kernels.

#include "backend/gpu/boxes.hpp"
#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

/// The depth of one slice of `gemm`'s operands. Each thread loads at least one element of both.
constexpr int slice_depth(int height, int width, i64 item) {
  return height == width && height * item >= 512 ? 8 : 16;
}

/// The entries of C that a thread of `gemm_small` owns.
inline constexpr int small_rows = 4;
inline constexpr int small_cols = 2;

/// The rows of C that a warp of `gemm_direct` owns: those of one fragment.
inline constexpr int direct_height = 16;

/// How a `TileProduct` copies an operand: element by element, or 16 aligned bytes at a time along
/// the depth or across it.
enum class RunAxis : u8 { none, along, across };

/// The depth of one slice of a `TileProduct`'s operands.
inline constexpr int slice_bytes = 128;

constexpr int tile_threads(int tile) { return tile >= 128 ? 256 : 128; }

/// The shared memory for one slice of both operands.
constexpr int stage_bytes(int tile) { return 2 * tile * (slice_bytes + 32); }

/// The tile of `gemm_boxes`, the depth of its slices, and the shared memory for one of both
/// operands.
inline constexpr int boxed_height = 128;
inline constexpr int boxed_width = 256;
inline constexpr int boxed_depth = box_row_bytes / 2;
inline constexpr int boxed_stage_bytes = (boxed_height + boxed_width) * box_row_bytes;

/// The right-hand sides that share a triangle, with a thread each.
inline constexpr int triangular_threads = 64;
/// `solve_few` has a warp for each right-hand side, and square tiles with a row for each lane.
inline constexpr int few_sides = group_threads / warp_size;

}  // namespace tercet::detail
