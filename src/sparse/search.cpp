// Where a matrix's nonzero and extreme entries are.

#include <limits>

#include "core/fail.hpp"
#include "core/layout.hpp"
#include "op/apply.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/grids.hpp"
#include "tercet/indexing.hpp"
#include "tercet/math.hpp"
#include "tercet/sorting.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet {

using namespace detail;

namespace {

using Matrix = const SparseMatrix&;
using sparse::ExtremeOptions;

const ReduceOptions along_rows{.axis = Axes{1}};

/// What tells the largest from the smallest.
struct Direction {
  Array (*dense)(const Array&, const ReduceOptions&);
  Array (*sparse)(Matrix, const ReduceOptions&);
  Array (*segments)(const Array&, const Array&, std::optional<i64>);
  Array (*position)(const Array&, const ArgOptions&);
  Array (*beyond)(Operand, Operand);
  /// The value that every other is beyond.
  double worst;
};

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Direction up{max, sparse::max, segment_max, argmax, greater, -infinity};
constexpr Direction down{min, sparse::min, segment_min, argmin, less, infinity};

template <Array (*function)(Matrix, const ExtremeOptions&)>
void sample_extreme(Samples& s) {
  function(s.sparse(5, 6), {.axis = 0});
  function(s.sparse(5, 6), {.axis = 1, .stored_only = true});
}

constexpr Facts ordered{.dtypes = takes::ordered, .waits = true};

const Composite find_op("sparse.find", {.waits = true},
                        [](Samples& s) { sparse::find(s.sparse()); });
const Composite count_op("SparseMatrix.count_nonzero",
                         [](Samples& s) { sparse::count_nonzero(s.sparse(), along_rows); });
const Composite nanmax_op("SparseMatrix.nanmax", ordered, sample_extreme<sparse::nanmax>);
const Composite nanmin_op("SparseMatrix.nanmin", ordered, sample_extreme<sparse::nanmin>);
const Composite stored_max_op("SparseMatrix.max", ordered);
const Composite stored_min_op("SparseMatrix.min", ordered);
const Composite argmax_op("SparseMatrix.argmax", ordered, sample_extreme<sparse::argmax>);
const Composite argmin_op("SparseMatrix.argmin", ordered, sample_extreme<sparse::argmin>);

/// `a` in CSR, turned so that `axis` runs along its rows.
SparseMatrix as_rows(const char* operation, Matrix a, std::optional<int> axis) {
  const int along = axis ? normalize_axis(operation, *axis, 2) : 1;
  if (a.shape()[along] == 0 || (!axis && a.rows() == 0)) {
    fail("{}: a matrix of shape {} has no values to choose from", operation, a.shape());
  }
  return (along == 0 ? a.T() : a).asformat(Format::csr);
}

/// For each entry of a CSR matrix, how many of its row come before it.
Array ranks_in_rows(Matrix a) {
  return arange(0, a.nnz(), 1, {a.index_dtype(), a.device()}) - gather_values(a.indptr(), a.row());
}

/// The extreme of the stored values of a CSR matrix: of each row, or else of all.
Array stored_extreme(const Direction& to, Matrix a, bool by_rows) {
  if (a.nnz() == 0) return zeros(by_rows ? Shape{a.rows()} : Shape{}, {a.dtype(), a.device()});
  if (!by_rows) return to.dense(a.data(), {});
  return to.segments(a.data(), a.row(), a.rows());
}

Array extreme(const Direction& to, Matrix a, bool by_rows, bool stored_only) {
  if (!stored_only) return to.sparse(a, by_rows ? along_rows : ReduceOptions{});
  Array found = stored_extreme(to, a, by_rows);
  if (!by_rows) return found;
  const Array starts = a.indptr();
  return where(equal(all_but_first(starts), all_but_last(starts)), false, found);
}

Array extreme_number(const Composite& op, const Direction& to, Matrix given,
                     const ExtremeOptions& options) {
  return apply(op, {given}, [&] {
    const SparseMatrix a = as_rows(op.label, given, options.axis);
    const bool by_rows = options.axis.has_value();
    if (!is_floating(a.dtype())) return extreme(to, a, by_rows, options.stored_only);
    const Array missing = isnan(a.data());
    const Array found = extreme(to, a.with_values(where(missing, to.worst, a.data())), by_rows,
                                options.stored_only);
    const Array only_nan = extreme(down, a.with_values(missing), by_rows, options.stored_only);
    return where(only_nan, std::numeric_limits<double>::quiet_NaN(), found);
  });
}

Array position_in_rows(const Direction& to, Matrix a, bool stored_only) {
  const Array best = extreme(to, a, true, stored_only);
  const Array hits = equal(a.data(), gather_values(best, a.row())) | isnan(a.data());
  // Counted from the end, the first hit is the largest, and a row without any gives 0.
  const Array from_end = sparse::max(a.with_values(where(hits, a.cols() - a.col(), 0)), along_rows);
  const Array first = a.cols() - from_end.astype(DType::int64);
  if (stored_only) return where(equal(from_end, 0), 0, first);
  // The entries before a row's first gap are those whose column is their rank.
  const Array gap = sparse::sum(a.with_values(equal(a.col(), ranks_in_rows(a))), along_rows);
  return where(equal(best, false), minimum(first, gap), first);
}

Array position_in_all(const char* operation, const Direction& to, Matrix a, bool stored_only) {
  if (a.rows() > std::numeric_limits<i64>::max() / a.cols()) {
    fail<Unsupported>("{}: the positions in shape {} pass 64 bits; give an axis", operation,
                      a.shape());
  }
  if (a.nnz() == 0) {
    if (stored_only) fail("{}: the matrix stores no values to choose from", operation);
    return zeros({}, {DType::int64, a.device()});
  }
  const auto flat = [&](const Array& row, const Array& col) {
    return row.astype(DType::int64) * a.cols() + col;
  };
  const i64 k = to.position(a.data(), {}).item<i64>();
  const Array value = a.data()[k];
  Array first = flat(a.row()[k], a.col()[k]);
  if (stored_only || a.nnz() == a.rows() * a.cols() ||
      (to.beyond(value, false) | isnan(value)).item<bool>()) {
    return first;
  }
  const Array ranks = arange(0, a.nnz(), 1, {DType::int64, a.device()});
  const Array gap = count_nonzero(equal(flat(a.row(), a.col()), ranks));
  return where(equal(value, false), minimum(first, gap), gap);
}

Array extreme_position(const Composite& op, const Direction& to, Matrix given,
                       const ExtremeOptions& options) {
  return apply(op, {given}, [&] {
    const SparseMatrix a = as_rows(op.label, given, options.axis);
    return options.axis ? position_in_rows(to, a, options.stored_only)
                        : position_in_all(op.label, to, a, options.stored_only);
  });
}

Array stored(const Composite& op, const Direction& to, Matrix a, std::optional<int> axis) {
  return apply(op, {a},
               [&] { return extreme(to, as_rows(op.label, a, axis), axis.has_value(), true); });
}

}  // namespace

sparse::FindResult sparse::find(Matrix a) {
  return apply(find_op, {a}, [&] {
    const SparseMatrix kept = prune(a.format() == Format::csc ? a.asformat(Format::csr) : a);
    return FindResult{kept.row().copy(), kept.col().copy(), kept.data()};
  });
}

Array sparse::count_nonzero(Matrix a, const ReduceOptions& options) {
  return apply(count_op, {a}, [&] {
    if (options.axis || options.keepdims) return sum(a.astype(DType::bool_), options);
    return tercet::count_nonzero(entries_of(a).data());
  });
}

Array sparse::nanmax(Matrix a, const ExtremeOptions& options) {
  return extreme_number(nanmax_op, up, a, options);
}

Array sparse::nanmin(Matrix a, const ExtremeOptions& options) {
  return extreme_number(nanmin_op, down, a, options);
}

Array sparse::stored_max(Matrix a, std::optional<int> axis) {
  return stored(stored_max_op, up, a, axis);
}

Array sparse::stored_min(Matrix a, std::optional<int> axis) {
  return stored(stored_min_op, down, a, axis);
}

Array sparse::argmax(Matrix a, const ExtremeOptions& options) {
  return extreme_position(argmax_op, up, a, options);
}

Array sparse::argmin(Matrix a, const ExtremeOptions& options) {
  return extreme_position(argmin_op, down, a, options);
}

}  // namespace tercet
