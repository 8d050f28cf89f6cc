// From a caller's index arrays to a canonical matrix.

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "sparse/pattern.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/reduction.hpp"

namespace tercet::sparse {

using namespace detail;

namespace {

bool never_falls(const Array& x) {
  return all(greater_equal(all_but_first(x), all_but_last(x))).item<bool>();
}

/// The position of the first true value, for an error message.
i64 first_true(const Array& flags) {
  const auto values = flags.to_vector<u8>();
  return std::ranges::find(values, 1) - values.begin();
}

/// Entries in storage terms: for CSC, `rows` holds the matrix's columns.
struct Entries {
  Array rows;
  Array cols;
  Array values;

  bool canonical() const {
    const Array next_row = greater(all_but_first(rows), all_but_last(rows));
    const Array next_col = greater(all_but_first(cols), all_but_last(cols));
    return never_falls(rows) && all(next_row + next_col).item<bool>();
  }

  void sort(i64 row_count, i64 col_count) {
    if (!never_falls(cols)) reorder(sort_order(cols, col_count));
    reorder(sort_order(rows, row_count));
  }

  void sum_duplicates() {
    const Runs runs = find_runs(not_equal(all_but_first(rows), all_but_last(rows)) +
                                not_equal(all_but_first(cols), all_but_last(cols)));
    if (runs.count == values.size()) return;
    Backend& on = backend_of(values);
    const Array offsets = runs.offsets();
    const Array sums = allocate(on, values.dtype(), {runs.count});
    on.sum_runs(span_of(values), span_of(offsets), span_of(sums));
    *this = {gather(rows, all_but_last(offsets)), gather(cols, all_but_last(offsets)), sums};
  }

 private:
  void reorder(const Array& order) {
    rows = gather(rows, order);
    cols = gather(cols, order);
    values = gather(values, order);
  }
};

class Builder {
 public:
  Builder(Format format, const Array& data, const Shape& shape, const Options& options)
      : format_(format),
        name_(fmt::format("{}_array", to_string(format))),
        device_(options.device.value_or(data.device())) {
    // One less than the largest count leaves room for the last offset.
    const auto bad_size = [](i64 size) {
      return size < 0 || size == std::numeric_limits<i64>::max();
    };
    if (shape.size() != 2 || std::ranges::any_of(shape, bad_size)) {
      fail("{}: {} is not the shape of a matrix", name_, to_string(shape));
    }
    if (data.ndim() != 1) fail("{}: data has shape {}, not [nnz]", name_, to_string(data.shape()));
    rows_ = shape[format == Format::csc ? 1 : 0];
    cols_ = shape[format == Format::csc ? 0 : 1];
    index_dtype_ =
        choose_index_dtype(name_, device_, options.index_dtype, rows_, cols_, data.size());
    values_ = private_copy(data, options.dtype.value_or(data.dtype()));
  }

  SparseMatrix compressed(const Array& indices, const Array& indptr) const {
    const Array offsets = checked_offsets(indptr);
    const Array cols = checked_indices(indices, format_ == Format::csr ? "column" : "row", cols_);
    return build({expand_offsets(offsets, values_.size()), cols, values_}, offsets);
  }

  SparseMatrix coordinates(const Array& row, const Array& col) const {
    return build(
        {checked_indices(row, "row", rows_), checked_indices(col, "column", cols_), values_},
        std::nullopt);
  }

 private:
  Array private_copy(const Array& x, DType dtype) const {
    const Array moved = tercet::asarray(x, {dtype, device_});
    return Internals::buffer(moved) == Internals::buffer(x) ? moved.copy() : contiguous(moved);
  }

  /// A copy, so that the caller cannot change it after the check, in a dtype that holds both
  /// its values and their bounds.
  Array index_vector(const Array& x, std::string_view what, i64 length) const {
    if (x.shape() != Shape{length}) {
      fail("{}: {} must have shape [{}], not {}", name_, what, length, to_string(x.shape()));
    }
    if (length > 0 && !is_integer(x.dtype())) {
      fail("{}: {} must be integers, not {}", name_, what, to_string(x.dtype()));
    }
    return private_copy(x, x.dtype() == DType::int32 ? index_dtype_ : DType::int64);
  }

  Array checked_indices(const Array& given, std::string_view what, i64 bound) const {
    const Array x = index_vector(given, fmt::format("the {} indices", what), values_.size());
    if (x.size() > 0 && (min(x).item<i64>() < 0 || max(x).item<i64>() >= bound)) {
      const i64 at = first_true(less(x, 0) + greater_equal(x, bound));
      fail("{}: {} index {}, at position {}, is out of range for {} {}s", name_, what,
           x[at].item<i64>(), at, bound, what);
    }
    return x.astype(index_dtype_);
  }

  Array checked_offsets(const Array& given) const {
    const Array x = index_vector(given, "indptr", rows_ + 1);
    if (!never_falls(x)) {
      const i64 at = first_true(less(all_but_first(x), all_but_last(x)));
      fail("{}: indptr goes backwards, from {} to {}, at position {}", name_, x[at].item<i64>(),
           x[at + 1].item<i64>(), at + 1);
    }
    if (x[0].item<i64>() != 0 || x[-1].item<i64>() != values_.size()) {
      fail("{}: indptr must run from 0 to the {} entries given, not from {} to {}", name_,
           values_.size(), x[0].item<i64>(), x[-1].item<i64>());
    }
    return x.astype(index_dtype_);
  }

  SparseMatrix build(Entries entries, std::optional<Array> offsets) const {
    if (!entries.canonical()) {
      entries.sort(rows_, cols_);
      entries.sum_duplicates();
      if (offsets) offsets = compress_rows(entries.rows, rows_);
    }
    const auto pattern = std::make_shared<Pattern>(
        rows_, cols_, entries.cols, offsets, offsets ? std::nullopt : std::optional(entries.rows));
    return Internals::sparse(format_, pattern, entries.values);
  }

  Format format_;
  std::string name_;
  Device device_;
  i64 rows_ = 0;
  i64 cols_ = 0;
  DType index_dtype_ = DType::int32;
  Array values_;
};

}  // namespace

SparseMatrix csr_array(const Array& data, const Array& indices, const Array& indptr,
                       const Shape& shape, const Options& options) {
  return Builder(Format::csr, data, shape, options).compressed(indices, indptr);
}

SparseMatrix csc_array(const Array& data, const Array& indices, const Array& indptr,
                       const Shape& shape, const Options& options) {
  return Builder(Format::csc, data, shape, options).compressed(indices, indptr);
}

SparseMatrix coo_array(const Array& data, const Array& row, const Array& col, const Shape& shape,
                       const Options& options) {
  return Builder(Format::coo, data, shape, options).coordinates(row, col);
}

}  // namespace tercet::sparse
