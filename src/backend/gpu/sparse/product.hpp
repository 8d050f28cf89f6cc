#pragma once

// What the launches of the sparse products share.

#include <array>
#include <bit>

#include "backend/gpu/launcher.hpp"
#include "backend/interface/sparse.hpp"

namespace tercet::detail {

/// Makes the semiring's struct the next parameter on CUDA, and selects it in semiring.wgsl.
inline Launcher& add_ring(Launcher& launcher, Ring ring) {
  struct Names {
    std::string_view type;
    std::string_view sum;
    std::string_view term;
  };
  constexpr std::array<Names, 7> rings = {{{"PlusTimes", "plus", "times"},
                                           {"MinPlus", "least", "saturating_sum"},
                                           {"MaxTimes", "greatest", "times"},
                                           {"MaxPlus", "greatest", "saturating_sum"},
                                           {"MaxMin", "greatest", "least"},
                                           {"MinMax", "least", "greatest"},
                                           {"PlusMax", "plus", "greatest"}}};
  const Names& names = rings[static_cast<int>(ring)];
  return launcher.parameter("RING", names.type)
      .define(ring == Ring::plus_times ? "PLUS_TIMES" : "COMPARES")
      .define("RING_SUM", names.sum)
      .define("RING_TERM", names.term);
}

/// A kernel that sums in a semiring. Its first parameters are the types of the values and of the
/// indices, and the semiring.
inline Launcher product_kernel(Gpu& on, std::string_view file, std::string_view kernel, DType dtype,
                               DType index, Ring ring) {
  Launcher launcher(on, file, kernel, dtype);
  add_ring(launcher.parameter("INDEX", index), ring);
  return launcher;
}

/// Whether a launch cannot have every array of three sparse matrices.
inline bool has_few_buffers(const Gpu& on) { return on.traits().most_buffers < 12; }

inline SparseRows without_values(const SparseRows& a) {
  return {a.rows, a.cols, a.offsets, a.indices};
}

inline SparseRows without_offsets(SparseRows a) {
  a.offsets = {};
  return a;
}

/// `a` without an `order`, for a kernel that has no buffer left for one.
inline SparseRows in_order(Gpu& on, Workspace& workspace, const SparseRows& a) {
  if (!a.order.present()) return a;
  const Span values = workspace.take(a.values.dtype, a.nnz());
  on.run(Gather{a.values, a.order, values});
  return {a.rows, a.cols, a.offsets, a.indices, values};
}

/// The elements of a row of `x` that a thread takes at once. That fixes the order of each sum, so
/// it follows the sizes and not the alignment.
inline int run_length(const Matrices& x) {
  const i64 item = itemsize(x.dtype);
  return static_cast<int>(x.cols * item % 16 == 0 ? 16 / item : 1);
}

/// The threads that share the entries of a row of `a`, beside `across` that share the columns of a
/// dense factor. In a row of mean length, each gets at least `share` entries.
inline int entry_lanes(const SparseRows& a, int across, int share = 4) {
  const auto lanes = static_cast<u64>((a.nnz() + a.rows / 2) / a.rows / share);
  return across > 4 ? 1
                    : power_of_two(static_cast<i64>(std::bit_floor(lanes)), 1, warp_size / across);
}

/// Whether the rows of both matrices start on 16 bytes.
inline bool both_aligned(const Matrices& x, const Matrices& y) {
  const auto row_bytes = static_cast<u64>((x.row_stride | y.row_stride) * itemsize(x.dtype));
  return (first_address(x) | first_address(y) | row_bytes) % 16 == 0;
}

}  // namespace tercet::detail
