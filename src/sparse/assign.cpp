// Writing to a sparse matrix. Every form becomes a list of positions and their values. Positions
// that are not stored join the pattern first, and the values are then scattered.

#include "array/axes.hpp"
#include "array/checks.hpp"
#include "array/slice.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "sparse/select.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/grids.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet {

using namespace detail;

namespace {

using sparse::Index;

const Composite assign_op("sparse.assign", {.promoted = {0, 0}, .waits = true}, [](Samples& s) {
  SparseMatrix a = s.sparse().copy();
  sparse::assign(a, 1, Slice{}, s.vector(6));
  sparse::assign(a, Slice{3, 5}, Slice{}, s.sparse(2, 6));
});
const Composite setdiag_op("SparseMatrix.setdiag", {.promoted = {0, 0}, .waits = true},
                           [](Samples& s) {
                             SparseMatrix a = s.sparse().copy();
                             sparse::setdiag(a, s.vector(), 2);
                           });

/// The rows or the columns that an index names, checked.
class Line {
 public:
  Line(const char* what, const Index& index, const SparseMatrix& a, i64 size)
      : options_{a.index_dtype(), a.device()} {
    if (const auto* slice = std::get_if<Slice>(&index)) {
      slice_ = *slice;
      range_ = resolve(*slice, size);
      if (range_.count <= 1) range_.step = 1;
    } else if (const auto* given = std::get_if<Array>(&index)) {
      listed_ = checked(what, *given, a, size);
    } else {
      const i64 one = std::get<i64>(index);
      if (one < -size || one >= size) {
        fail<IndexError>("assign: {} index {} is out of range for {} {}s", what, one, size, what);
      }
      listed_ = full({}, one < 0 ? one + size : one, options_);
    }
  }

  bool is_slice() const { return !listed_; }
  Shape shape() const { return listed_ ? listed_->shape() : Shape{range_.count}; }
  i64 count() const { return listed_ ? listed_->size() : range_.count; }
  sparse::Selection selection() const {
    return listed_ ? sparse::Selection(raveled(*listed_)) : slice_;
  }
  Array all() const { return listed_ ? *listed_ : at(arange(0, count(), 1, options_)); }
  /// The positions with these numbers in the line.
  Array at(const Array& numbers) const {
    if (listed_) return gather_values(*listed_, numbers);
    return numbers.astype(*options_.dtype) * range_.step + range_.first;
  }

 private:
  static Array checked(const char* what, const Array& given, const SparseMatrix& a, i64 size) try {
    return checked_positions("assign", what, given, a, size);
  } catch (const ArgumentError& error) {
    throw IndexError(error.what());
  }

  ArrayOptions options_;
  Slice slice_{};
  Progression range_{};
  std::optional<Array> listed_;
};

/// What a subscript names: a block of whole rows and columns, or else pairs of them.
struct Target {
  Target(const SparseMatrix& a, const Index& row_index, const Index& col_index)
      : rows("row", row_index, a, a.rows()), cols("column", col_index, a, a.cols()) {
    const Shape i = rows.shape();
    const Shape j = cols.shape();
    const bool sliced = rows.is_slice() || cols.is_slice();
    if (sliced && std::max(i.size(), j.size()) > 1) {
      fail<IndexError>("assign: an index beside a slice must be an integer or a vector");
    }
    is_block = sliced || spans_block(i, j);
    const auto common = is_block ? Shape{rows.count(), cols.count()} : try_broadcast(i, j);
    if (!common) fail<IndexError>("assign: rows {} and columns {} do not broadcast", i, j);
    shape = *common;
  }

  Line rows;
  Line cols;
  bool is_block;
  Shape shape;
};

Shape without_ones(const Shape& shape) {
  Shape rest;
  for (const i64 size : shape) {
    if (size != 1) rest.push_back(size);
  }
  return rest;
}

/// As in SciPy, values fit if they broadcast, or if the shapes differ only by sizes of 1.
bool needs_reshape(const Shape& values, const Shape& target) {
  if (without_ones(values) == without_ones(target)) return true;
  if (try_broadcast(values, target) == target) return false;
  fail("assign: values of shape {} do not fit a subscript of shape {}", values, target);
}

void require_pair(const Shape& index) {
  if (index.size() != 2) fail<IndexError>("a sparse matrix takes two indices, not {}", index);
}

Array spread(const Array& x, const Shape& shape) {
  return contiguous(raveled(broadcast_to(x, shape)));
}

/// The values in the matrix's dtype.
Array cast_for(const SparseMatrix& a, Operand values) {
  if (values.array() != nullptr) return values.array()->astype(a.dtype());
  require_representable("assign", values.scalar(), a.dtype());
  return full({}, values.scalar(), {a.dtype(), a.device()});
}

/// Takes vectors of one length, with the positions in range.
void put(SparseMatrix& a, const Array& rows, const Array& cols, const Array& values) {
  if (rows.size() == 0) return;
  SparseMatrix target = a;
  target.sum_duplicates();
  Array places = places_in(target, rows, cols);
  const Array missing = find_marks(less(places, 0), a.index_dtype()).positions;
  if (missing.size() > 0) {
    const SparseMatrix added = sparse::coo_array(
        zeros(missing.shape(), {a.dtype(), a.device()}), gather_values(rows, missing),
        gather_values(cols, missing), a.shape(), {.index_dtype = a.index_dtype()});
    target = sparse::in_format_of(a, target + added);
    places = places_in(target, rows, cols);
  }
  scatter(raveled(target.data()), std::vector{places}, values);
  a = std::move(target);
}

void assign_dense(SparseMatrix& a, const Target& to, const Array& values) {
  const Array fitted = needs_reshape(values.shape(), to.shape) ? reshape(values, to.shape) : values;
  const Array rows = to.is_block ? reshape(to.rows.all(), {to.shape[0], 1}) : to.rows.all();
  put(a, spread(rows, to.shape), spread(to.cols.all(), to.shape), spread(fitted, to.shape));
}

/// `values` has the block's shape. The block's other stored entries become zero.
void assign_block(SparseMatrix& a, const Target& to, const SparseMatrix& values) {
  const SparseMatrix old = sparse::select(entry_form(a), to.rows.selection(), to.cols.selection());
  put(a, concat({to.rows.at(old.row()), to.rows.at(values.row())}),
      concat({to.cols.at(old.col()), to.cols.at(values.col())}),
      concat({zeros({old.nnz()}, {a.dtype(), a.device()}), cast_for(a, values.data())}));
}

}  // namespace

void sparse::assign(SparseMatrix& a, const Index& rows, const Index& cols, Operand values) {
  apply(assign_op, {SparseMatrix(a), values, rows, cols}, [&] {
    if (inferring()) return;
    const Target to(a, rows, cols);
    if (to.is_block && values.array() == nullptr && values.scalar().value() == 0.0) {
      const Array none = empty({0}, {DType::int32, a.device()});
      return assign_block(a, to, coo_array(none, none, none, to.shape));
    }
    assign_dense(a, to, cast_for(a, values));
  });
}

void sparse::assign(SparseMatrix& a, const Index& rows, const Index& cols,
                    const SparseMatrix& values) {
  apply(assign_op, {SparseMatrix(a), SparseMatrix(values), rows, cols}, [&] {
    if (inferring()) return;
    const Target to(a, rows, cols);
    const bool reshaped = needs_reshape(values.shape(), to.shape);
    if (!to.is_block) return assign_dense(a, to, cast_for(a, values.toarray()));
    assign_block(
        a, to,
        entries_of(reshaped ? reshape(values, to.shape) : stretched(entries_of(values), to.shape)));
  });
}

void sparse::setdiag(SparseMatrix& a, Operand values, i64 k) {
  apply(setdiag_op, {SparseMatrix(a), values}, [&] {
    if ((k > 0 && k >= a.cols()) || (k < 0 && k <= -a.rows())) {
      fail("setdiag: diagonal {} lies outside a matrix of shape {}", k, a.shape());
    }
    const Array given = cast_for(a, values);
    if (given.ndim() > 1) {
      fail("setdiag: the values must be a number or a vector, not of shape {}", given.shape());
    }
    if (inferring()) return;
    const i64 row = std::max<i64>(-k, 0);
    const i64 col = std::max<i64>(k, 0);
    i64 count = std::min(a.rows() - row, a.cols() - col);
    if (given.ndim() == 1) count = std::min(count, given.size());
    const auto from = [&](i64 first) {
      return arange(first, first + count, 1, {a.index_dtype(), a.device()});
    };
    put(a, from(row), from(col),
        given.ndim() == 1 ? given.slice(0, {0, count}) : broadcast_to(given, {count}));
  });
}

Array SparseMatrix::at(const Shape& index) const {
  require_pair(index);
  return std::get<Array>(sparse::subscript(*this, index[0], index[1]));
}

void SparseMatrix::set(const Shape& index, Scalar value) & {
  require_pair(index);
  sparse::assign(*this, index[0], index[1], value);
}

void SparseMatrix::set(const Shape& index, const Array& value) & {
  require_pair(index);
  sparse::assign(*this, index[0], index[1], value);
}

}  // namespace tercet
