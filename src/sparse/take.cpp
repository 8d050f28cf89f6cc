// The values of a sparse matrix at given positions, as a dense array.

#include <algorithm>

#include "array/checks.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/moves.hpp"
#include "sparse/select.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

Array values_at(const SparseMatrix& a, const Array& rows, const Array& cols) {
  const SparseMatrix entries = as_entries(a);
  return gather(entries.data(), locate(entries, rows, cols));
}

Shape common_shape(const Array& rows, const Array& cols) {
  if (const auto shape = try_broadcast(rows.shape(), cols.shape())) return *shape;
  fail("take: rows {} and columns {} do not broadcast", rows.shape(), cols.shape());
}

void take_shape(OpContext& call, const SparseMatrix& /*a*/, const Array& rows, const Array& cols) {
  if (rows.dtype() != DType::bool_ && cols.dtype() != DType::bool_) {
    return call.gives(common_shape(rows, cols));
  }
  // A mask stands for a vector whose length depends on its values.
  Shape shape = rows.ndim() > cols.ndim() ? rows.shape() : cols.shape();
  if (!shape.empty()) shape[-1] = OpContext::unknown;
  call.gives(shape);
}

Array run_take(const OpContext& call, const SparseMatrix& a, const Array& rows, const Array& cols) {
  const Array i = checked_positions(call.name(), "row", rows, a, a.rows());
  const Array j = checked_positions(call.name(), "column", cols, a, a.cols());
  const Shape shape = common_shape(i, j);
  return reshape(
      values_at(a, contiguous(broadcast_to(i, shape)), contiguous(broadcast_to(j, shape))), shape);
}

ops::Value repeat_take(const ops::Invocation& /*call*/, const ops::Values& operands) {
  return sparse::take(*sparse_at(operands, 0), *array_at(operands, 1), *array_at(operands, 2));
}

const Primitive take_op(
    "sparse.take", {.promoted = {0, 0}, .waits = true}, take_shape, run_take,
    [](Samples& s) { sparse::take(s.sparse(), s.indices({4}, 6), s.indices({2, 1}, 6)); },
    moves_values<repeat_take, 0b110>);

void take_one_shape(OpContext& call, const SparseMatrix& a, i64 row, i64 col) {
  const auto require_within = [](const char* what, i64 index, i64 size) {
    if (index >= -size && index < size) return;
    fail("take: {} index {} is out of range for {} {}s", what, index, size, what);
  };
  require_within("row", row, a.rows());
  require_within("column", col, a.cols());
  call.gives({});
}

Array run_take_one(const OpContext& call, const SparseMatrix& a, i64 row, i64 col) {
  const auto position = [&](i64 index, i64 size) {
    return allocate_filled(call.on(), a.index_dtype(), {1}, index < 0 ? index + size : index);
  };
  return values_at(a, position(row, a.rows()), position(col, a.cols()))[0];
}

ops::Value repeat_take_one(const ops::Invocation& call, const ops::Values& operands) {
  return sparse::take(*sparse_at(operands, 0), option_of<i64>(call), option_of<i64>(call, 1));
}

const Primitive take_one_op("sparse.take", {}, take_one_shape, run_take_one, nullptr,
                            moves_values<repeat_take_one>);

/// `k` lies between -rows and cols.
void diagonal_shape(OpContext& call, const SparseMatrix& a, i64 k) {
  call.gives({lesser(a.rows() - larger<i64>(-k, 0), a.cols() - larger<i64>(k, 0))});
}

Array run_diagonal(const OpContext& call, const SparseMatrix& a, i64 k) {
  const SparseMatrix entries = as_entries(a);
  if (call.shape()[0] > 0 && entries.nnz() > 0 && Internals::pattern(entries)->affords_offsets()) {
    Array out = allocate(call.on(), a.dtype(), call.shape());
    call.on().run(TakeDiagonal{rows_of(entries), a.format() == Format::csc ? -k : k, span_of(out)});
    return out;
  }
  const auto from = [&](i64 first) {
    return count_up(call.on(), a.index_dtype(), call.shape()[0], {.shift = larger<i64>(first, 0)});
  };
  return values_at(entries, from(-k), from(k));
}

ops::Value repeat_diagonal(const ops::Invocation& call, const ops::Values& operands) {
  return sparse_at(operands, 0)->diagonal(option_of<i64>(call));
}

const Primitive diagonal_op(
    "SparseMatrix.diagonal", {}, diagonal_shape, run_diagonal,
    [](Samples& s) { s.sparse().diagonal(1); }, moves_values<repeat_diagonal>);

}  // namespace

Array sparse::take(const SparseMatrix& a, const Array& rows, const Array& cols) {
  return apply(take_op, a, rows, cols);
}

Array sparse::take(const SparseMatrix& a, i64 row, i64 col) {
  return apply(take_one_op, a, row, col);
}

Array SparseMatrix::diagonal(i64 k) const {
  return apply(diagonal_op, *this, std::clamp(k, -rows(), cols()));
}

}  // namespace tercet
