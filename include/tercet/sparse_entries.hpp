#pragma once

// Functions of a sparse matrix's entries, searches among them, assignment and changes of shape,
// under SciPy's names. The rules of sparse_operations.hpp hold.

#include <cstdint>
#include <functional>
#include <optional>

#include "tercet/sparse_operations.hpp"

namespace tercet::sparse {

// These keep the pattern. Triplets are summed first.

/// `a` with `function` of its values, which is the function of the matrix if it maps 0 to 0.
TERCET_API SparseMatrix map_values(const SparseMatrix& a,
                                   const std::function<Array(const Array&)>& function);
/// The square root of each stored entry.
TERCET_API SparseMatrix sqrt(const SparseMatrix& a);
/// The real parts, on the same pattern.
TERCET_API SparseMatrix real(const SparseMatrix& a);
/// The imaginary parts, on the same pattern.
TERCET_API SparseMatrix imag(const SparseMatrix& a);
/// Each stored entry to a power, which is a number. Throws Unsupported for 0, which would fill the
/// matrix.
TERCET_API SparseMatrix power(const SparseMatrix& a, Operand exponent);

// The rest may wait for a count of entries. In extremes of pairs and in comparisons, complex
// numbers are in the order of their real and then their imaginary parts, as in SciPy.

/// The larger of each pair of entries, over the union of the patterns.
TERCET_API SparseMatrix maximum(const SparseMatrix& a, const SparseMatrix& b);
/// The smaller of each pair of entries, under the same rules as `maximum`.
TERCET_API SparseMatrix minimum(const SparseMatrix& a, const SparseMatrix& b);
/// With a number or a dense array. The result has the pattern of `a` if `b` is a number that
/// leaves zeros as they are, and else it is computed as a dense matrix.
TERCET_API SparseMatrix maximum(const SparseMatrix& a, Operand b);
TERCET_API SparseMatrix minimum(const SparseMatrix& a, Operand b);

/// The dense quotient, which as in SciPy is NaN where neither matrix has an entry.
TERCET_API Array divide(const SparseMatrix& a, const SparseMatrix& b);

/// The relation that `compare` tests.
enum class Comparison : std::uint8_t { equal, not_equal, less, less_equal, greater, greater_equal };

/// A matrix of bools that stores only its true entries. A comparison that holds for the zeros that
/// are not stored, such as `a >= 0`, is computed as a dense matrix.
TERCET_API SparseMatrix compare(const SparseMatrix& a, Comparison how, const SparseMatrix& b);
TERCET_API SparseMatrix compare(const SparseMatrix& a, Comparison how, Operand b);

/// The `row`, the column `col` and the value `data` of each entry that `find` gives.
struct FindResult {
  Array row;
  Array col;
  Array data;
};

/// The entries that are not zero, in row-major order, as new vectors.
TERCET_API FindResult find(const SparseMatrix& a);
/// How many entries are not zero.
TERCET_API Array count_nonzero(const SparseMatrix& a, const ReduceOptions& options = {});

struct ExtremeOptions {
  /// If unset, over the whole matrix.
  std::optional<int> axis{};
  /// Leaves out the zeros that are not stored. A row or column without entries then gives 0.
  bool stored_only = false;
};

/// The largest value that is not NaN, or NaN if there is none.
TERCET_API Array nanmax(const SparseMatrix& a, const ExtremeOptions& options = {});
/// The smallest value that is not NaN, or NaN if there is none.
TERCET_API Array nanmin(const SparseMatrix& a, const ExtremeOptions& options = {});
/// `max` of the stored entries alone. A row or column without entries gives 0.
TERCET_API Array stored_max(const SparseMatrix& a, std::optional<int> axis = {});
/// The same for `min`.
TERCET_API Array stored_min(const SparseMatrix& a, std::optional<int> axis = {});
/// The int64 index of the first largest value or the first NaN; in row-major order without an axis.
TERCET_API Array argmax(const SparseMatrix& a, const ExtremeOptions& options = {});
/// The same for the first smallest value.
TERCET_API Array argmin(const SparseMatrix& a, const ExtremeOptions& options = {});

/// Python's `a[rows, cols] = values`, at the positions that `subscript` reads. The values are cast
/// and broadcast, and where a position repeats the last one stays.
///
/// If every position is stored, they are written in place, and so reach each matrix that shares
/// them. Otherwise the variable gets another pattern and values of its own, at a cost in proportion
/// to the whole matrix. The number zero adds no entry to a block of rows and columns.
TERCET_API void assign(SparseMatrix& a, const Index& rows, const Index& cols, Operand values);
/// The same from a sparse matrix, whose missing entries add none to a block.
TERCET_API void assign(SparseMatrix& a, const Index& rows, const Index& cols,
                       const SparseMatrix& values);
/// Assigns a number to all of diagonal `k`, or a vector to as much of it as that reaches.
TERCET_API void setdiag(SparseMatrix& a, Operand values, std::int64_t k = 0);

/// `a` in the format of `like`, with its block size if it has blocks.
inline SparseMatrix in_format_of(const SparseMatrix& like, const SparseMatrix& a) {
  const auto blocks = is_blocked(like.format()) ? std::optional(like.blocksize()) : std::nullopt;
  return a.asformat(like.format(), {blocks});
}

/// The same entries under another shape, of which one size may be -1, in COO. The same shape gives
/// `a` itself.
TERCET_API SparseMatrix reshape(const SparseMatrix& a, const Shape& shape, Order order = Order::c);
/// Cut, or padded with zeros, at the bottom and the right. Blocks must divide the shape.
TERCET_API SparseMatrix resize(const SparseMatrix& a, const Shape& shape);
/// kron(I, a) + kron(b, I), for square matrices.
TERCET_API SparseMatrix kronsum(const SparseMatrix& a, const SparseMatrix& b,
                                const StackOptions& options = {});

struct EquilibrateResult {
  /// diag(row_scales) a diag(col_scales)
  SparseMatrix matrix;
  /// The factor of each row.
  Array row_scales;
  /// The factor of each column.
  Array col_scales;
};

/// Scales the rows and then the columns, so that the largest absolute value in each is 1, as
/// LAPACK's `geequ` does. One that holds only zeros gets the scale 1. Does not wait.
TERCET_API EquilibrateResult equilibrate(const SparseMatrix& a);

}  // namespace tercet::sparse
