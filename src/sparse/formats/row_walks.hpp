#pragma once

// Matrices from the rows of others, on a device that walks rows. All are in storage terms: for CSC,
// a row is a column of the matrix.

#include <span>

#include "backend/interface/row_walks.hpp"
#include "sparse/formats/pattern.hpp"

namespace tercet::detail {

/// A pattern, and a value for each of its entries.
struct StoredRows {
  std::shared_ptr<const Pattern> pattern;
  Array values;

  /// Of a canonical matrix that is not blocked.
  static StoredRows of(const SparseMatrix& a) { return {Internals::pattern(a), a.data()}; }
  SparseMatrix matrix(Format format) const { return Internals::sparse(format, pattern, values); }
};

/// Whether that many rows are few beside the entries.
inline bool affords_offsets(i64 rows, i64 nnz) {
  // Counting through this many empty rows for each entry costs less than sorting the entries.
  constexpr i64 rows_per_entry = 8;
  return rows <= rows_per_entry * nnz;
}

/// Whether the device walks rows, and this pattern has entries and affords its offsets.
bool walks_rows(const Pattern& pattern);
/// Whether that holds for its transpose too.
bool walks_both_ways(const Pattern& pattern);

/// For a pattern that `walks_rows`; the result has an offset for each of its columns. Without
/// `values`, those of the result are the positions of its entries in the pattern.
StoredRows transpose_rows(const Pattern& pattern, const std::optional<Array>& values = {});

/// The listed rows, cut to the band. The result has `cols` columns, from `left` on. Waits.
StoredRows take_rows(std::string_view operation, const StoredRows& a, const Array& rows,
                     const Band& band, i64 left, i64 cols);

/// The entrywise product of two matrices of one shape and index dtype. Waits.
StoredRows multiply_rows(const StoredRows& a, const StoredRows& b);

/// The entries whose flags are true. If those are all, the result shares the pattern. Waits.
StoredRows flagged_rows(const StoredRows& a, const Array& flags);

// These take two matrices of one shape, index dtype and real floating dtype, whose entries together
// fit that index dtype. They wait.
/// The larger of each pair of entries, or the smaller.
StoredRows extreme_rows(const StoredRows& a, const StoredRows& b, bool largest);
/// True wherever a > b, or else wherever a != b.
StoredRows compare_rows(const StoredRows& a, const StoredRows& b, bool greater);

struct PlacedRows {
  StoredRows part;
  i64 top = 0;
  i64 left = 0;
};
/// Whether the device can join the parts. Any can, if each lies below the one before it.
bool stacks_rows(std::span<const PlacedRows> parts);
/// Joins one or more parts, which have entries and the dtypes of the result. Those that share a row
/// come from left to right.
StoredRows stack_rows(std::span<const PlacedRows> parts, i64 rows, i64 cols);

}  // namespace tercet::detail
