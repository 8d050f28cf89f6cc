// From a caller's index arrays to a matrix.

#include <algorithm>
#include <limits>

#include "backend/interface/sparse.hpp"
#include "core/fail.hpp"
#include "sparse/formats/blocks.hpp"
#include "sparse/formats/derivative.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/formats/triplet_pattern.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"

namespace tercet {

using namespace detail;

namespace {

bool never_falls(const Array& x) {
  return all(greater_equal(all_but_first(x), all_but_last(x))).item<bool>();
}

/// The block size that the arrays of a constructor imply.
Shape implied_blocksize(std::string_view name, Format format, const Array& data,
                        const Array& indices) {
  if (format == Format::bsr) {
    if (data.ndim() == 3) return {data.shape()[1], data.shape()[2]};
    fail("{}: data has shape {}, not [blocks, height, width]", name, data.shape());
  }
  if (format == Format::blocked_ell) {
    if (data.ndim() == 2 && indices.ndim() == 2) {
      const int axis = indices.shape()[0] > 0 ? 0 : 1;
      const i64 side = indices.shape()[axis] > 0 ? data.shape()[axis] / indices.shape()[axis] : 1;
      if (data.shape() == Shape{indices.shape()[0] * side, indices.shape()[1] * side}) {
        return {side, side};
      }
    }
    fail(
        "{}: data {} and indices {} are not [rows, slots * b] and [rows / b, slots] for any "
        "block size b",
        name, data.shape(), indices.shape());
  }
  if (data.ndim() != 1) fail("{}: data has shape {}, not [nnz]", name, data.shape());
  return {1, 1};
}

class Builder {
 public:
  Builder(const OpContext& call, Format format, const Array& data, const Array& indices,
          const sparse::Options& options)
      : call_(call),
        name_(call.name()),
        format_(format),
        device_(options.device.value_or(data.device())),
        block_(implied_blocksize(name_, format, data, indices)) {
    const Shape& shape = call.shape();
    if (is_blocked(format)) require_blocksize(name_, format, block_, shape);
    if (format == Format::blocked_ell && data.shape()[0] != shape[0]) {
      fail("{}: data has {} rows, and the matrix {}", name_, data.shape()[0], shape[0]);
    }
    rows_ = shape[format == Format::csc ? 1 : 0] / block_[0];
    cols_ = shape[format == Format::csc ? 0 : 1] / block_[1];
    count_ = data.size() / block_[0] / block_[1];
    index_dtype_ =
        choose_index_dtype(name_, device_, options.index_dtype, shape[0], shape[1], data.size());
    values_ = private_copy(data, call.result_dtype());
  }

  SparseMatrix compressed(const Array& indices, const Array& indptr) const {
    if (const auto pattern = as_given(indices, indptr)) {
      return Internals::sparse(
          format_, format_ == Format::bsr ? std::make_shared<Blocks>(*pattern, block_) : pattern,
          values_);
    }
    const Array offsets = checked_offsets(indptr);
    const Array cols = checked_indices(indices, format_ == Format::csc ? "row" : "column", cols_);
    Entries entries{expand_offsets(offsets, count_), cols, values_};
    const bool canonical = entries.canonical();
    const auto given = std::make_shared<Pattern>(rows_, cols_, cols, offsets);
    if (format_ != Format::bsr) {
      return canonical ? Internals::sparse(format_, given, values_) : sorted(entries);
    }
    SparseMatrix a = Internals::sparse(format_, std::make_shared<Blocks>(*given, block_), values_);
    if (canonical) return a;
    return summed_into(std::make_shared<Blocks>(*entries.distinct(rows_, cols_), block_), a);
  }

  SparseMatrix coordinates(const Array& row, const Array& col) const {
    const Array rows = checked_indices(row, "row", rows_);
    const Array cols = checked_indices(col, "column", cols_);
    return Internals::sparse(std::make_shared<TripletPattern>(rows_, cols_, rows, cols), values_);
  }

  SparseMatrix slotted(const Array& indices) const {
    const i64 slots = indices.shape()[1];
    const Array cols = checked_indices(reshape(indices, {count_}), "column", cols_, -1);
    const Array used = find_marks(greater_equal(cols, 0), index_dtype_).positions;
    const Entries entries{map_indices(used, {.divisor = slots}), gather(cols, used), {}};
    const auto blocks = std::make_shared<Blocks>(*entries.distinct(rows_, cols_), block_, slots);
    if (all(equal(reshape(blocks->slot_columns(), {count_}), cols)).item<bool>()) {
      return Internals::sparse(format_, blocks, values_);
    }
    const Pattern every_slot(rows_, cols_, cols,
                             count_up(backend_of(cols), index_dtype_, rows_ + 1, {.scale = slots}));
    return summed_into(
        blocks,
        Internals::sparse(format_, std::make_shared<Blocks>(every_slot, block_, slots), values_));
  }

 private:
  Array private_copy(const Array& x, DType dtype) const {
    const Array moved = tercet::asarray(x, {dtype, device_});
    return Internals::buffer(moved) == Internals::buffer(x) ? moved.copy() : contiguous(moved);
  }

  /// The pattern, if one walk shows that it needs no sorting and has no fault to name; else null.
  std::shared_ptr<const Pattern> as_given(const Array& indices, const Array& indptr) const {
    Backend& on = backend_of(device_);
    // Wide indices are checked before they are narrowed.
    const DType dtype = indices.dtype() == DType::int32 && indptr.dtype() == DType::int32
                            ? index_dtype_
                            : DType::int64;
    const auto is_vector = [](const Array& x, i64 length) {
      return is_signed_integer(x.dtype()) && x.shape() == Shape{length};
    };
    if (count_ == 0 || !is_vector(indices, count_) || !is_vector(indptr, rows_ + 1) ||
        (on.capabilities().queues && (dtype != index_dtype_ || Recording::active() != nullptr))) {
      return nullptr;
    }
    const auto pattern = std::make_shared<const Pattern>(rows_, cols_, private_copy(indices, dtype),
                                                         private_copy(indptr, dtype));
    if (!on.run(IsCanonical{rows_of(*pattern)})) return nullptr;
    return dtype == index_dtype_ ? pattern : pattern->converted(index_dtype_, device_);
  }

  /// A copy, so that the caller cannot change it after the check, in a dtype that holds both
  /// its values and their bounds.
  Array index_vector(const Array& x, std::string_view what, i64 length) const {
    if (x.shape() != Shape{length}) {
      fail("{}: {} must have shape [{}], not {}", name_, what, length, x.shape());
    }
    if (length > 0 && !is_integer(x.dtype())) {
      fail("{}: {} must be integers, not {}", name_, what, x.dtype());
    }
    return private_copy(x, x.dtype() == DType::int32 ? index_dtype_ : DType::int64);
  }

  Array checked_indices(const Array& given, std::string_view axis, i64 bound,
                        i64 lowest = 0) const {
    const std::string what = fmt::format("{}{}", is_blocked(format_) ? "block " : "", axis);
    const Array x = index_vector(given, fmt::format("the {} indices", what), count_);
    require_in_range(name_, what, x, is_signed_integer(given.dtype()) ? lowest : 0, bound);
    return x.astype(index_dtype_);
  }

  Array checked_offsets(const Array& given) const {
    const Array x = index_vector(given, "indptr", rows_ + 1);
    if (!never_falls(x)) {
      const i64 at = first_true(less(all_but_first(x), all_but_last(x)));
      fail("{}: indptr goes backwards, from {} to {}, at position {}", name_, x[at].item<i64>(),
           x[at + 1].item<i64>(), at + 1);
    }
    if (x[0].item<i64>() != 0 || x[-1].item<i64>() != count_) {
      fail("{}: indptr must run from 0 to the {} {} given, not from {} to {}", name_, count_,
           is_blocked(format_) ? "blocks" : "entries", x[0].item<i64>(), x[-1].item<i64>());
    }
    return x.astype(index_dtype_);
  }

  SparseMatrix sorted(Entries entries) const {
    const Array rows = format_ == Format::csc ? entries.cols : entries.rows;
    const Array cols = format_ == Format::csc ? entries.rows : entries.cols;
    entries.sum_duplicates(rows_, cols_);
    SparseMatrix a = entries.matrix(format_, rows_, cols_);
    if (call_.is_observed()) call_.save(places_in(a, rows, cols));
    return a;
  }

  /// The entries of `given`, whose blocks may repeat, come in any order or be padding.
  SparseMatrix summed_into(const std::shared_ptr<const Blocks>& blocks,
                           const SparseMatrix& given) const {
    Entries entries = Entries::of(as_entries(given));
    entries.keep(greater_equal(entries.cols, 0));
    entries.sum_duplicates(given.rows(), given.cols());
    SparseMatrix a = fill_blocks(blocks, entries.matrix(Format::coo, given.rows(), given.cols()));
    if (call_.is_observed()) {
      // Padding has negative columns, which are found nowhere.
      const auto& [listed, order] = Blocks::of(given).expanded();
      call_.save(
          scatter(places_in(a, listed->entry_rows(), listed->indices()), order, order.size()));
    }
    return a;
  }

  const OpContext& call_;
  std::string_view name_;
  Format format_;
  Device device_;
  Shape block_;
  // In storage terms, and counted in blocks.
  i64 rows_ = 0;
  i64 cols_ = 0;
  i64 count_ = 0;
  DType index_dtype_ = DType::int32;
  Array values_;
};

/// `rows` is `indptr`, or the `row` of COO, whose `col` is then `indices`. Blocked-ELL has none.
void constructor_shape(OpContext& call, const Array& /*data*/, const Array& /*indices*/,
                       const std::optional<Array>& /*rows*/, const Shape& shape,
                       const sparse::Options& options) {
  require_matrix_shape(call.name(), shape);
  call.gives_sparse(shape, options.dtype.value_or(call.dtype()));
}

template <Format format>
SparseMatrix construct(const OpContext& call, const Array& data, const Array& indices,
                       const std::optional<Array>& rows, const Shape& /*shape*/,
                       const sparse::Options& options) {
  const Builder builder(call, format, data, indices, options);
  if (format == Format::blocked_ell) return builder.slotted(indices);
  return format == Format::coo ? builder.coordinates(*rows, indices)
                               : builder.compressed(indices, *rows);
}

template <Format format>
void sample_constructor(Samples& s) {
  const SparseMatrix a = s.sparse().asformat(format);
  if (format == Format::csr) sparse::csr_array(a.data(), a.indices(), a.indptr(), a.shape());
  if (format == Format::csc) sparse::csc_array(a.data(), a.indices(), a.indptr(), a.shape());
  if (format == Format::coo) sparse::coo_array(a.data(), a.col(), a.row(), a.shape());
  if (format == Format::bsr) sparse::bsr_array(a.data(), a.indices(), a.indptr(), a.shape());
  if (format == Format::blocked_ell) sparse::blocked_ell_array(a.data(), a.indices(), a.shape());
}

template <Format format>
auto constructor(const char* name) {
  return Primitive(name, {.promoted = {0, 0}, .any_device = true, .waits = true}, constructor_shape,
                   construct<format>, sample_constructor<format>, constructor_derivative);
}

const auto csr_op = constructor<Format::csr>("sparse.csr_array");
const auto csc_op = constructor<Format::csc>("sparse.csc_array");
const auto coo_op = constructor<Format::coo>("sparse.coo_array");
const auto bsr_op = constructor<Format::bsr>("sparse.bsr_array");
const auto blocked_ell_op = constructor<Format::blocked_ell>("sparse.blocked_ell_array");

}  // namespace

i64 detail::first_true(const Array& flags) {
  const auto values = flags.to_vector<u8>();
  return std::ranges::find(values, 1) - values.begin();
}

void detail::require_matrix_shape(std::string_view operation, const Shape& shape) {
  // One less than the largest count leaves room for the last offset.
  const auto bad = [](i64 size) { return size < 0 || size == std::numeric_limits<i64>::max(); };
  if (shape.size() == 2 && std::ranges::none_of(shape, bad)) return;
  fail("{}: {} is not the shape of a matrix", operation, shape);
}

void detail::require_in_range(std::string_view operation, std::string_view what, const Array& x,
                              i64 lowest, i64 bound) {
  if (x.size() == 0 || (min(x).item<i64>() >= lowest && max(x).item<i64>() < bound)) return;
  const i64 at = first_true(less(x, lowest) + greater_equal(x, bound));
  fail("{}: {} index {}, at position {}, is out of range for {} {}s", operation, what,
       x[at].item<i64>(), at, bound, what);
}

Entries Entries::of(const SparseMatrix& a) {
  const Pattern& pattern = *Internals::pattern(a);
  return {pattern.entry_rows(), pattern.indices(), a.data()};
}

bool Entries::canonical() const {
  const Array next_row = greater(all_but_first(rows), all_but_last(rows));
  const Array next_col = greater(all_but_first(cols), all_but_last(cols));
  return never_falls(rows) && all(next_row + next_col).item<bool>();
}

void Entries::take(const Array& positions) {
  rows = gather(rows, positions);
  cols = gather(cols, positions);
  if (values) values = gather(*values, positions);
}

void Entries::keep(const Array& flags) { take(find_marks(flags, rows.dtype()).positions); }

void Entries::sort(i64 row_count, i64 col_count) {
  const Array order = sort_positions(row_count, col_count);
  if (values) values = gather(*values, order);
}

Array Entries::sort_positions(i64 row_count, i64 col_count) {
  Array order;
  if (never_falls(cols)) {
    order = sort_order(rows, row_count);
  } else {
    const Array by_columns = sort_order(cols, col_count);
    order = gather(by_columns, sort_order(gather(rows, by_columns), row_count));
  }
  rows = gather(rows, order);
  cols = gather(cols, order);
  return order;
}

void Entries::sum_duplicates(i64 row_count, i64 col_count) {
  const Array order = sort_positions(row_count, col_count);
  const std::optional<Array> runs = merge_positions();
  if (values) values = merged_values(*values, order, runs);
}

std::optional<Array> Entries::merge_positions() {
  if (rows.size() == 0) return std::nullopt;
  const Runs runs = find_runs(not_equal(all_but_first(rows), all_but_last(rows)) +
                              not_equal(all_but_first(cols), all_but_last(cols)));
  if (runs.count == rows.size()) return std::nullopt;
  Array offsets = runs.offsets();
  rows = gather(rows, all_but_last(offsets));
  cols = gather(cols, all_but_last(offsets));
  return offsets;
}

Array detail::merged_values(const Array& values, const Array& order,
                            const std::optional<Array>& runs) {
  if (!runs) return gather(values, order);
  Backend& on = backend_of(values);
  Array sums = allocate(on, values.dtype(), {runs->size() - 1});
  on.run(SumRuns{span_of(values), span_of(order), span_of(*runs), span_of(sums)});
  return sums;
}

std::shared_ptr<const Pattern> Entries::distinct(i64 row_count, i64 col_count) const {
  Entries positions{rows, cols, {}};
  positions.sum_duplicates(row_count, col_count);
  return make_pattern(row_count, col_count, positions.rows, positions.cols);
}

SparseMatrix Entries::matrix(Format format, i64 row_count, i64 col_count) const {
  return Internals::sparse(
      format,
      format == Format::coo
          ? std::make_shared<Pattern>(row_count, col_count, cols, std::nullopt, rows)
          : make_pattern(row_count, col_count, rows, cols),
      *values);
}

namespace sparse {

SparseMatrix csr_array(const Array& data, const Array& indices, const Array& indptr,
                       const Shape& shape, const Options& options) {
  return apply(csr_op, data, indices, std::optional(indptr), shape, options);
}

SparseMatrix csc_array(const Array& data, const Array& indices, const Array& indptr,
                       const Shape& shape, const Options& options) {
  return apply(csc_op, data, indices, std::optional(indptr), shape, options);
}

SparseMatrix coo_array(const Array& data, const Array& row, const Array& col, const Shape& shape,
                       const Options& options) {
  return apply(coo_op, data, col, std::optional(row), shape, options);
}

SparseMatrix bsr_array(const Array& data, const Array& indices, const Array& indptr,
                       const Shape& shape, const Options& options) {
  return apply(bsr_op, data, indices, std::optional(indptr), shape, options);
}

SparseMatrix blocked_ell_array(const Array& data, const Array& indices, const Shape& shape,
                               const Options& options) {
  return apply(blocked_ell_op, data, indices, std::optional<Array>(), shape, options);
}

}  // namespace sparse
}  // namespace tercet
