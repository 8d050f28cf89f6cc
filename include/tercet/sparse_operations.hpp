#pragma once

// Arithmetic, reductions, selection and assembly of sparse matrices, under SciPy's names.
//
// Operands may have any format and must be on one device; dtypes promote as in NumPy. A result's
// pattern depends on the operands' patterns alone, so an entry that cancels stays stored. A result
// has values of its own and, unless it says otherwise, the format of the first operand; a blocked
// operand gives CSR, unless it meets only a number or a matrix with the same block size.
// Results are canonical, except that `negative`, `conj` and scaling by a finite number keep the
// triplets of a floating matrix from `coo_array`.

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "tercet/elementwise.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse.hpp"

namespace tercet {
namespace sparse {

/// Over the union of two patterns of one shape. Waits for its size, unless they are shared.
TERCET_API SparseMatrix add(const SparseMatrix& a, const SparseMatrix& b);
/// As `add`.
TERCET_API SparseMatrix subtract(const SparseMatrix& a, const SparseMatrix& b);
/// Entry by entry, over the intersection of the patterns, which broadcast. Waits as `add` does.
TERCET_API SparseMatrix multiply(const SparseMatrix& a, const SparseMatrix& b);
/// The stored entries times a number or a dense array. Waits only if `a` has to be broadcast.
TERCET_API SparseMatrix multiply(const SparseMatrix& a, Operand b);
/// The stored entries over a number or a dense array, likewise.
TERCET_API SparseMatrix divide(const SparseMatrix& a, Operand b);

// None of these waits.

TERCET_API SparseMatrix negative(const SparseMatrix& a);
TERCET_API SparseMatrix conj(const SparseMatrix& a);
TERCET_API SparseMatrix abs(const SparseMatrix& a);
/// diag(factors) a
TERCET_API SparseMatrix scale_rows(const SparseMatrix& a, const Array& factors);
/// a diag(factors)
TERCET_API SparseMatrix scale_columns(const SparseMatrix& a, const Array& factors);

// Reductions count the zeros that are not stored, and give what they give for the dense matrix.
// They do not wait.

TERCET_API Array sum(const SparseMatrix& a, const ReduceOptions& options = {});
/// Integers and bools give float64.
TERCET_API Array mean(const SparseMatrix& a, const ReduceOptions& options = {});
/// Complex values are in the order of their real parts, and then of their imaginary parts.
TERCET_API Array max(const SparseMatrix& a, const ReduceOptions& options = {});
TERCET_API Array min(const SparseMatrix& a, const ReduceOptions& options = {});
/// The sum of diagonal `offset`.
TERCET_API Array trace(const SparseMatrix& a, std::int64_t offset = 0);

// These wait for the count of entries kept.

/// The entries on and below diagonal `k`.
TERCET_API SparseMatrix tril(const SparseMatrix& a, std::int64_t k = 0);
/// The entries on and above diagonal `k`.
TERCET_API SparseMatrix triu(const SparseMatrix& a, std::int64_t k = 0);
/// Without the entries whose absolute value is `tol` or less. NaN is kept.
TERCET_API SparseMatrix prune(const SparseMatrix& a, double tol = 0);
inline SparseMatrix eliminate_zeros(const SparseMatrix& a) { return prune(a); }

/// Some rows or columns: a slice, a vector of integers, or a vector with a bool for each. Integers
/// may repeat and come in any order, and negative ones count from the end.
using Selection = std::variant<Slice, Array>;

/// The matrix of these rows and columns. Throws ArgumentError for an index out of range.
TERCET_API SparseMatrix select(const SparseMatrix& a, const Selection& rows,
                               const Selection& cols = Slice{});
/// As `select`, and throws ArgumentError unless each vector given is a permutation.
TERCET_API SparseMatrix permute(const SparseMatrix& a, const std::optional<Array>& rows,
                                const std::optional<Array>& cols = {});
/// The values at (rows[i], cols[i]), for integer arrays that broadcast; a vector of bools stands
/// for the positions of its true values. Waits for the check of their range.
TERCET_API Array take(const SparseMatrix& a, const Array& rows, const Array& cols);
/// The value at one position, as an array without dimensions. Does not wait.
TERCET_API Array take(const SparseMatrix& a, std::int64_t row, std::int64_t col);

/// What stands for the rows or the columns in a subscript.
using Index = std::variant<std::int64_t, Slice, Array>;

/// Python's `a[rows, cols]`. Without a slice it is `take`, except that a column of rows [m, 1]
/// beside a row of columns [n] or [1, n] selects that block. With one it is `select`, in which an
/// integer keeps its dimension. Throws IndexError for an index that does not fit.
TERCET_API std::variant<SparseMatrix, Array> subscript(const SparseMatrix& a, const Index& rows,
                                                       const Index& cols = Slice{});

struct StackOptions {
  /// Defaults to the operands' if they share one without blocks, else to CSR.
  std::optional<Format> format{};
  /// Defaults to the type in which the operands combine.
  std::optional<DType> dtype{};
};

// These wait only for a blocked format.

/// A matrix from rows of blocks. An absent block is zero, and takes its size from its neighbours.
TERCET_API SparseMatrix
block_array(const std::vector<std::vector<std::optional<SparseMatrix>>>& blocks,
            const StackOptions& options = {});
TERCET_API SparseMatrix hstack(const std::vector<SparseMatrix>& blocks,
                               const StackOptions& options = {});
TERCET_API SparseMatrix vstack(const std::vector<SparseMatrix>& blocks,
                               const StackOptions& options = {});
TERCET_API SparseMatrix block_diag(const std::vector<SparseMatrix>& blocks,
                                   const StackOptions& options = {});
/// The Kronecker product.
TERCET_API SparseMatrix kron(const SparseMatrix& a, const SparseMatrix& b,
                             const StackOptions& options = {});

struct CreateOptions {
  Format format = Format::csr;
  /// Defaults to the type of the values given, else float64.
  std::optional<DType> dtype{};
  /// Defaults to the device of the values given, else the default device.
  std::optional<Device> device{};
  std::optional<DType> index_dtype{};
};

/// Ones on diagonal `k`, which may lie outside the matrix.
TERCET_API SparseMatrix eye_array(std::int64_t rows, std::int64_t cols, std::int64_t k = 0,
                                  const CreateOptions& options = {});
/// A matrix with each of `diagonals` at its offset, zeros and all. A single value fills its
/// diagonal, and values past the end of one are left out.
TERCET_API SparseMatrix diags_array(const std::vector<Array>& diagonals,
                                    const std::vector<std::int64_t>& offsets, const Shape& shape,
                                    const CreateOptions& options = {});
/// The same in the square matrix that the first diagonal fills.
TERCET_API SparseMatrix diags_array(const std::vector<Array>& diagonals,
                                    const std::vector<std::int64_t>& offsets,
                                    const CreateOptions& options = {});
/// `density` of the positions, rounded, each set of them as likely as any other. Values and their
/// imaginary parts are uniform in [0, 1), integers over their type, and bools true. A seed gives
/// the same matrix on every device. Waits.
TERCET_API SparseMatrix random_array(const Shape& shape, double density, std::uint64_t seed,
                                     const CreateOptions& options = {});

}  // namespace sparse

inline SparseMatrix operator+(const SparseMatrix& a, const SparseMatrix& b) {
  return sparse::add(a, b);
}
inline SparseMatrix operator-(const SparseMatrix& a, const SparseMatrix& b) {
  return sparse::subtract(a, b);
}
inline SparseMatrix operator*(const SparseMatrix& a, const SparseMatrix& b) {
  return sparse::multiply(a, b);
}
inline SparseMatrix operator*(const SparseMatrix& a, Operand b) { return sparse::multiply(a, b); }
inline SparseMatrix operator*(Operand a, const SparseMatrix& b) { return sparse::multiply(b, a); }
inline SparseMatrix operator/(const SparseMatrix& a, Operand b) { return sparse::divide(a, b); }
inline SparseMatrix operator-(const SparseMatrix& a) { return sparse::negative(a); }

// A sum with a dense array is dense.
inline Array operator+(const SparseMatrix& a, const Array& b) { return a.toarray() + b; }
inline Array operator+(const Array& a, const SparseMatrix& b) { return a + b.toarray(); }
inline Array operator-(const SparseMatrix& a, const Array& b) { return a.toarray() - b; }
inline Array operator-(const Array& a, const SparseMatrix& b) { return a - b.toarray(); }

// In place, and so for every matrix that shares the values.
inline void operator*=(const SparseMatrix& a, Scalar b) { a.data() *= b; }
inline void operator/=(const SparseMatrix& a, Scalar b) { a.data() /= b; }

}  // namespace tercet
