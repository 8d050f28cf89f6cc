#pragma once

// Sizes on which the launches of the factorizations agree with their kernels.

#include "backend/math/gpu_sizes.hpp"

namespace tercet::detail {

/// The columns of a panel: one for each lane of a warp, or else WIDTH of panel.wgsl.
constexpr int panel_width(bool warps) { return warps ? warp_size : 16; }

// team.cuh

/// The threads that share a matrix of at most `order` rows and columns.
constexpr int team_size(int order) {
  return order <= warp_size ? order : static_cast<int>(round_up(order, warp_size));
}

/// The elements of shared memory for such a matrix: a padded square, and lines to broadcast.
constexpr int team_elements(int order) { return order * (order + 4) + 8 * (order + 8); }

// cholesky_tiles.cu

inline constexpr int cholesky_stages = 3;
/// The columns that are finished at once: the depth of one product of the tensor cores.
inline constexpr int cholesky_slab = 8;
/// What follows a column in shared memory, to keep the lanes of such a product on different banks.
inline constexpr int cholesky_padding = 4;

// lu_block_row.cu

inline constexpr int block_row_stages = 4;
inline constexpr int block_row_padding = 4;

// weigh.cu

inline constexpr int weigh_stages = 4;

// panel.cuh

inline constexpr int panel_threads = 512;
/// The elements that a block publishes for each column of a panel.
inline constexpr int panel_message = 2 * warp_size + 4;
/// The elements of shared memory before the rows of a panel.
inline constexpr int panel_overhead = 2 * panel_message + (warp_size + 20) * warp_size;

// lu_rows.cu

/// A row that is offered as the pivot, and its bid.
constexpr i64 lu_message_bytes(i64 item) { return warp_size * item + 16; }

/// Before the board: offers from each warp for two steps, and then a block's rows.
constexpr i64 lu_rows_bytes(int threads, i64 item) {
  return 2 * threads / warp_size * lu_message_bytes(item) + item * threads * (warp_size + 1);
}

// qr_rows.cu

/// Dot products, and the row on the diagonal.
constexpr i64 qr_message_bytes(i64 item) { return item * 2 * warp_size; }

/// Before the board: for each warp a column, and dot products for two steps; then the diagonal row
/// for two steps, and T.
constexpr i64 qr_rows_bytes(int threads, i64 item) {
  return item * (3 * threads + (2 + warp_size) * warp_size);
}

}  // namespace tercet::detail
