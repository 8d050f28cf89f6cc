#pragma once

// The comparison operators. They compare element by element and give bools, as in NumPy, so
// `if (a == b)` does not compile: see `array_equal` and `allclose`.

#include "tercet/sparse_entries.hpp"

namespace tercet {

inline Array operator==(const Array& a, Operand b) { return equal(a, b); }
inline Array operator!=(const Array& a, Operand b) { return not_equal(a, b); }
inline Array operator<(const Array& a, Operand b) { return less(a, b); }
inline Array operator<=(const Array& a, Operand b) { return less_equal(a, b); }
inline Array operator>(const Array& a, Operand b) { return greater(a, b); }
inline Array operator>=(const Array& a, Operand b) { return greater_equal(a, b); }

Array operator==(Element auto a, const Array& b) { return equal(a, b); }
Array operator!=(Element auto a, const Array& b) { return not_equal(a, b); }
Array operator<(Element auto a, const Array& b) { return less(a, b); }
Array operator<=(Element auto a, const Array& b) { return less_equal(a, b); }
Array operator>(Element auto a, const Array& b) { return greater(a, b); }
Array operator>=(Element auto a, const Array& b) { return greater_equal(a, b); }

/// What a sparse matrix is compared with: another, a dense array or a number.
template <class T>
concept SparseComparand = std::same_as<T, SparseMatrix> || std::same_as<T, Array> || Element<T>;

SparseMatrix operator==(const SparseMatrix& a, const SparseComparand auto& b) {
  return sparse::compare(a, sparse::Comparison::equal, b);
}
SparseMatrix operator!=(const SparseMatrix& a, const SparseComparand auto& b) {
  return sparse::compare(a, sparse::Comparison::not_equal, b);
}
SparseMatrix operator<(const SparseMatrix& a, const SparseComparand auto& b) {
  return sparse::compare(a, sparse::Comparison::less, b);
}
SparseMatrix operator<=(const SparseMatrix& a, const SparseComparand auto& b) {
  return sparse::compare(a, sparse::Comparison::less_equal, b);
}
SparseMatrix operator>(const SparseMatrix& a, const SparseComparand auto& b) {
  return sparse::compare(a, sparse::Comparison::greater, b);
}
SparseMatrix operator>=(const SparseMatrix& a, const SparseComparand auto& b) {
  return sparse::compare(a, sparse::Comparison::greater_equal, b);
}

SparseMatrix operator==(Element auto a, const SparseMatrix& b) {
  return sparse::compare(b, sparse::Comparison::equal, a);
}
SparseMatrix operator!=(Element auto a, const SparseMatrix& b) {
  return sparse::compare(b, sparse::Comparison::not_equal, a);
}
SparseMatrix operator<(Element auto a, const SparseMatrix& b) {
  return sparse::compare(b, sparse::Comparison::greater, a);
}
SparseMatrix operator<=(Element auto a, const SparseMatrix& b) {
  return sparse::compare(b, sparse::Comparison::greater_equal, a);
}
SparseMatrix operator>(Element auto a, const SparseMatrix& b) {
  return sparse::compare(b, sparse::Comparison::less, a);
}
SparseMatrix operator>=(Element auto a, const SparseMatrix& b) {
  return sparse::compare(b, sparse::Comparison::less_equal, a);
}

}  // namespace tercet
