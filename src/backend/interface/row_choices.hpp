#pragma once

// Choosing among the entries of rows by walks along them, on a device that `HasAddRows`. No graph
// records these. Where there are two matrices, they have one real floating dtype.

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// Writes the indices and values of `c`, which has the offsets of the union: the larger of each
/// pair of entries, or the smaller.
struct ExtremeRows {
  SparseRows a{};
  SparseRows b{};
  bool largest = true;
  SparseRows c{};

  void on_cpu() const;
};

/// Lists the columns in which a > b, or else a != b. Those of row i go to `columns`, from the sum
/// of the two offsets of that row on, and their count to the int64 `counts`.
struct CompareRows {
  SparseRows a{};
  SparseRows b{};
  bool greater = true;
  Span columns{};
  Span counts{};

  void on_cpu() const;
};

/// Moves the `columns` of `CompareRows` together into the indices of `c`, which has its offsets.
struct PackCompared {
  SparseRows a{};
  SparseRows b{};
  Span columns{};
  SparseRows c{};

  void on_cpu() const;
};

/// Writes all of `c`: the entries, of any dtype, whose bools are true. There is at least one.
struct KeepFlagged {
  SparseRows a{};
  Span flags{};
  SparseRows c{};

  void on_cpu() const;
};

}  // namespace tercet::detail
