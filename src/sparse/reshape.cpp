// A matrix's entries at other positions, or under other scales.

#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet {

using namespace detail;

namespace detail {

inline void list_arrays(Operands& list, const sparse::EquilibrateResult& x) {
  list.add(x.matrix, x.row_scales, x.col_scales);
}

}  // namespace detail

namespace {

using Matrix = const SparseMatrix&;

const Composite reshape_op("SparseMatrix.reshape", {.waits = true},
                           [](Samples& s) { sparse::reshape(s.sparse(), {4, -1}); });
const Composite resize_op("SparseMatrix.resize", {.waits = true},
                          [](Samples& s) { sparse::resize(s.sparse(), {4, 8}); });
const Composite kronsum_op("sparse.kronsum", {.waits = true},
                           [](Samples& s) { sparse::kronsum(s.sparse(3, 3), s.sparse(2, 2)); });
const Composite equilibrate_op("sparse.equilibrate", {.dtypes = takes::full_floats},
                               [](Samples& s) { sparse::equilibrate(s.sparse(5, 6)); });

/// `shape` with a number in place of a -1.
Shape completed(Matrix a, Shape shape) {
  if (a.cols() > 0 && a.rows() > std::numeric_limits<i64>::max() / a.cols()) {
    fail<Unsupported>("reshape: the positions in shape {} pass 64 bits", a.shape());
  }
  const i64 size = a.rows() * a.cols();
  const Shape given = shape;
  if (shape.size() == 2) {
    for (const int axis : {0, 1}) {
      if (shape[axis] == -1 && shape[1 - axis] > 0) shape[axis] = size / shape[1 - axis];
    }
    const bool fits = shape[1] > 0 ? size % shape[1] == 0 && size / shape[1] == shape[0]
                                   : size == 0 && shape[1] == 0 && shape[0] >= 0;
    if (fits) return shape;
  }
  fail("reshape: a sparse matrix of shape {} cannot take the shape {}", a.shape(), given);
}

/// 1 over the largest of the `sizes` in each row or column.
Array inverse_extremes(Matrix sizes, int axis) {
  if (sizes.nnz() == 0) return ones({sizes.shape()[1 - axis]}, {sizes.dtype(), sizes.device()});
  const Array largest = sparse::max(sizes, {Axes{axis}});
  // Within these bounds the inverse is a normal number.
  const double least = sizes.dtype() == DType::float64 ? std::numeric_limits<double>::min()
                                                       : std::numeric_limits<float>::min();
  return 1 / where(equal(largest, 0), 1, clip(largest, least, 1 / least));
}

}  // namespace

SparseMatrix sparse::reshape(Matrix a, const Shape& shape, Order order) {
  return apply(reshape_op, {a}, [&] {
    if (shape == a.shape()) return a;
    const Shape to = completed(a, shape);
    if (to == a.shape()) return a;
    const SparseMatrix entries = is_blocked(a.format()) ? entries_of(a) : a;
    const bool by_rows = order == Order::c;
    const Array flat = (by_rows ? entries.row() : entries.col()).astype(DType::int64) *
                           (by_rows ? a.cols() : a.rows()) +
                       (by_rows ? entries.col() : entries.row());
    const i64 length = to[by_rows ? 1 : 0];
    const Array major = floor_divide(flat, length);
    const Array minor = flat - major * length;
    return coo_array(entries.data(), by_rows ? major : minor, by_rows ? minor : major, to);
  });
}

SparseMatrix sparse::resize(Matrix a, const Shape& shape) {
  return apply(resize_op, {a}, [&] {
    require_matrix_shape("resize", shape);
    const SparseMatrix kept = select(a, Slice{0, shape[0]}, Slice{0, shape[1]});
    SparseMatrix result = coo_array(kept.data(), kept.row(), kept.col(), shape);
    result.sum_duplicates();
    return in_format_of(a, result);
  });
}

SparseMatrix sparse::kronsum(Matrix a, Matrix b, const StackOptions& options) {
  return apply(kronsum_op, {a, b}, [&] {
    require_square("kronsum", a.shape());
    require_square("kronsum", b.shape());
    const CreateOptions like{.dtype = options.dtype.value_or(result_type(a.dtype(), b.dtype())),
                             .device = a.device()};
    const StackOptions rows{Format::csr, like.dtype};
    const SparseMatrix total = kron(eye_array(b.rows(), b.rows(), 0, like), a, rows) +
                               kron(b, eye_array(a.rows(), a.rows(), 0, like), rows);
    return total.asformat(options.format.value_or(Format::csr));
  });
}

sparse::EquilibrateResult sparse::equilibrate(Matrix a) {
  return apply(equilibrate_op, {a}, [&] {
    const SparseMatrix wide = a.astype(promote(Promotion::to_full_floats, a.dtype()));
    const Array row_scales = inverse_extremes(abs(wide), 1);
    const SparseMatrix by_rows = scale_rows(wide, row_scales);
    const Array col_scales = inverse_extremes(abs(by_rows), 0);
    return EquilibrateResult{scale_columns(by_rows, col_scales), row_scales, col_scales};
  });
}

}  // namespace tercet
