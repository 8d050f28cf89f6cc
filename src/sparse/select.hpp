#pragma once

// What the other operations borrow from selection. The matrices here are not blocked.

#include "op/operands.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

/// For a selection or an index, and for the result of a subscript.
template <class... Kinds>
void list_arrays(Operands& list, const std::variant<Kinds...>& index) {
  std::visit([&](const auto& held) { list.add(held); }, index);
}

/// A caller's integers or bools as positions in [0, size), of the same shape for integers. Waits.
Array checked_positions(std::string_view operation, std::string_view what, const Array& given,
                        const SparseMatrix& a, i64 size);

/// Whether indices of these shapes are a column and a row, as `numpy.ix_` makes them.
bool spans_block(const Shape& rows, const Shape& cols);

/// `a` without blocks, with its one row or column repeated to fill `shape`.
SparseMatrix stretched(const SparseMatrix& a, const Shape& shape);

/// The entries of `a` that are marked, with `values` for them.
SparseMatrix marked_entries(const SparseMatrix& a, const Marks& marks, const Array& values);

/// The exact search in `a` for each (rows[i], cols[i]), which are in range.
Array locate(const SparseMatrix& a, const Array& rows, const Array& cols);

/// Absolute values that compare as they should: float32, float64, or uint64 for integers.
Array comparable_sizes(const Array& x);

}  // namespace tercet::detail
