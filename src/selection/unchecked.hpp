#pragma once

// What indexing, sorting and statistics share. Nothing here checks its arguments, unless that is
// its job.

#include <optional>
#include <string_view>
#include <utility>

#include "array/axes.hpp"
#include "array/storage.hpp"
#include "backend/math/elementwise_table.hpp"

namespace tercet::detail {

/// The int64 positions of the true values in the flattened bool `marks`. Waits.
Array marked_positions(const Array& marks);
/// Where each run of equal values starts in a vector that is not empty, and then its size. Waits.
Array run_offsets(const Array& sorted);

/// `take` for int64 indices that are known to be in range.
Array take_trusted(const Array& x, const Array& indices, int axis = 0);
/// `take_along_axis` likewise, for indices that differ from `x` in shape only along `axis`.
Array take_along_trusted(const Array& x, const Array& indices, int axis);
/// `x[indices] = values` for vectors, with distinct int64 indices that are in range.
void put_trusted(const Array& x, const Array& indices, const Array& values);

/// The least and greatest of integers, which saturate to int64; 0 and -1 if there are none. Throws
/// IndexError for another dtype. Waits, unless shapes are being inferred: then there are none.
std::pair<i64, i64> index_bounds(std::string_view operation, const Array& indices);

struct Groups {
  /// int64: the stable order of the ids, unless that is theirs.
  std::optional<Array> order;
  /// int64: where each id starts in that order, and the count of them all.
  Array offsets;
};
/// Of a vector of integers in [0, count), which may be known to be `ascending`. Does not wait.
Groups group_by(const Array& ids, i64 count, bool ascending = false);

/// See `RunReduction::tree`. No run is longer than `longest`.
Array partial_results(ReduceOp op, const Array& values, i64 longest);
/// Joins the runs of rows of `x` [batch, rows, cols] that the int64 `offsets` bound, from 0 to
/// `rows`. An empty run gives 0.
Array reduce_segments(ReduceOp op, const Array& x, const Array& offsets);

/// Throws ArgumentError for complex values.
void require_ordered(std::string_view operation, const Array& x);

}  // namespace tercet::detail
