// Which of `take` and `select` a subscript stands for.

#include "op/apply.hpp"
#include "sparse/select.hpp"
#include "tercet/creation.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::sparse {

namespace {

/// An integer becomes an array without dimensions.
Selection as_selection(const Index& index, const Device& device) {
  if (const auto* slice = std::get_if<Slice>(&index)) return *slice;
  if (const auto* array = std::get_if<Array>(&index)) return *array;
  return full({}, std::get<std::int64_t>(index), {DType::int64, device});
}

std::variant<SparseMatrix, Array> by_arrays(const SparseMatrix& a, Selection rows, Selection cols) {
  Array* i = std::get_if<Array>(&rows);
  Array* j = std::get_if<Array>(&cols);
  const bool both = i != nullptr && j != nullptr;
  if (both && !detail::spans_block(i->shape(), j->shape())) return take(a, *i, *j);
  for (Array* x : {i, j}) {
    if (x != nullptr && (both || x->ndim() == 0)) *x = reshape(*x, {x->size()});
  }
  return select(a, rows, cols);
}

const detail::Composite subscript_op("sparse.subscript", {.waits = true}, [](detail::Samples& s) {
  subscript(s.sparse(), 1, 2);
  subscript(s.sparse(), s.indices({2, 1}, 6), s.indices({3}, 6));
});

}  // namespace

std::variant<SparseMatrix, Array> subscript(const SparseMatrix& a, const Index& rows,
                                            const Index& cols) try {
  return detail::apply(subscript_op, {a, rows, cols}, [&]() -> std::variant<SparseMatrix, Array> {
    const auto* row = std::get_if<std::int64_t>(&rows);
    const auto* col = std::get_if<std::int64_t>(&cols);
    if (row != nullptr && col != nullptr) return take(a, *row, *col);
    return by_arrays(a, as_selection(rows, a.device()), as_selection(cols, a.device()));
  });
} catch (const ArgumentError& error) {
  throw IndexError(error.what());
}

}  // namespace tercet::sparse

namespace tercet {

bool detail::spans_block(const Shape& rows, const Shape& cols) {
  const bool column = rows.size() == 2 && rows[1] == 1;
  return column && (cols.size() == 1 || (cols.size() == 2 && cols[0] == 1));
}

SparseMatrix detail::stretched(const SparseMatrix& a, const Shape& shape) {
  if (a.shape() == shape) return as_entries(a);
  const auto along = [&](int axis) -> sparse::Selection {
    if (a.shape()[axis] == shape[axis]) return Slice{};
    return allocate_filled(backend_of(a.data()), DType::int32, {shape[axis]}, 0);
  };
  return sparse::select(a, along(0), along(1));
}

}  // namespace tercet
