#pragma once

// Shortcuts that only the CPU has. It walks a row at a time, where a GPU needs a thread for each
// entry and several passes over lists of positions. The index operands of a job have one dtype,
// unless it says otherwise, and every matrix that a job reads has an entry.

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// Whether the device has the jobs of this header.
struct WalksRows {
  bool on_cpu() const { return true; }
  bool on_gpu(Gpu& /*on*/) const { return false; }
};

/// Writes all of `c`, the transpose of `a`. If `a` has no values, those of `c` become the
/// positions of its entries in `a`.
struct TransposeRows {
  SparseRows a{};
  SparseRows c{};

  void on_cpu() const;
};

/// Row i's columns from `low + slope i` to before `high + slope i`.
struct Band {
  i64 low = 0;
  i64 high = 0;
  i64 slope = 0;
};

/// Finds the entries that each of the listed `rows` has in the band.
struct FindBand {
  SparseRows a{};
  Span rows{};
  Band band{};
  Span starts{};
  /// int64
  Span counts{};

  void on_cpu() const;
};

/// Fills each row of `c`, which has its offsets, with the entries of `a` from that row's start on.
/// It adds `shift` to their columns.
struct CopyRanges {
  SparseRows a{};
  Span starts{};
  i64 shift = 0;
  SparseRows c{};

  void on_cpu() const;
};

/// Writes each row of `a` to `indices` and `values` at its cursor, and moves the cursor past it.
/// It adds `shift` to the columns.
struct AppendRows {
  SparseRows a{};
  i64 shift = 0;
  Span cursors{};
  Span indices{};
  Span values{};

  void on_cpu() const;
};

/// Adds up each row of `a`, which has one of the four floating types and may have an `order`.
struct SumRows {
  SparseRows a{};
  Span sums{};

  void on_cpu() const;
};

/// Writes the int64 count of the columns that each row has in both matrices.
struct CountCommon {
  SparseRows a{};
  SparseRows b{};
  Span counts{};

  void on_cpu() const;
};

/// From the scan of those counts to the positions of the common entries in each matrix.
struct ListCommon {
  SparseRows a{};
  SparseRows b{};
  Span offsets{};
  Span in_a{};
  Span in_b{};

  void on_cpu() const;
};

/// Whether `ScatterProduct` in `dtype` is quicker than a product with the transposed pattern, which
/// would read a cache line for each value. The answer depends on the pattern alone.
struct PrefersScatter {
  SparseRows a{};
  DType dtype{};

  bool on_cpu() const;
};

/// y = aᵀ x, in one of the four floating types, for a matrix that prefers it.
struct ScatterProduct {
  SparseRows a{};
  Span x{};
  Span y{};

  void on_cpu() const;
};

}  // namespace tercet::detail
