#pragma once

// Both operands must have one dtype and one device. Half types are summed in float32.

#include <optional>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet {

/// Makes a product compute `out = alpha a b + beta out`.
struct MatmulOptions {
  /// Of the result's shape, dtype and device, with any strides; it may overlap an operand.
  std::optional<Array> out{};
  Scalar alpha = 1;
  /// Needs `out`. With 0, `out` is not read.
  Scalar beta = 0;
};

/// NumPy's `a @ b`: leading dimensions are a batch and broadcast, and a vector operand's
/// dimension is dropped from the result. Does not wait.
TERCET_API Array matmul(const Array& a, const Array& b, const MatmulOptions& options = {});

/// Sparse times a vector, a matrix or a batch of matrices. Does not wait.
TERCET_API Array matmul(const SparseMatrix& a, const Array& b, const MatmulOptions& options = {});

/// A vector, a matrix or a batch of matrices times sparse. As in SciPy, a new result is stored by
/// columns. Does not wait.
TERCET_API Array matmul(const Array& a, const SparseMatrix& b, const MatmulOptions& options = {});

/// Sparse times sparse, in CSC if `a` is CSC and in CSR otherwise. The pattern depends on the
/// operands' patterns alone. Waits for the count of entries.
TERCET_API SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b);

}  // namespace tercet
