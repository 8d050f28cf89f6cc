#pragma once

// Sizes on which the launches of the structure family agree with their CUDA kernels.

namespace tercet::detail {

/// The entries of a thread that must find their rows, which share most of the search.
inline constexpr int entry_run = 4;

/// The threads of a block that goes through levels by itself. More would pay for wider barriers.
inline constexpr int level_threads = 512;

/// The rows and columns of a 2:4 product that a block owns.
inline constexpr int two_four_tile = 128;

}  // namespace tercet::detail
