#pragma once

// Inverses, determinants, functions of a matrix, and products other than `matmul`. Leading
// dimensions are a batch, which broadcasts. Any strides and empty sizes are allowed.

#include <cstdint>
#include <vector>

#include "tercet/linalg.hpp"

namespace tercet::linalg {

// These take integers as float64 and half types as float32.

struct ChoSolveOptions {
  /// Whether the factor is L, with A = L Lᴴ, as `cholesky` gives it; else U, with A = Uᴴ U.
  bool lower = true;
  /// As that of `SolveOptions`.
  bool check = true;
  /// As that of `TriangularOptions`.
  bool check_finite = true;
};

/// x with A x = b, from one triangle of the Cholesky factors [..., n, n], for a vector [n] or
/// matrices [..., n, k]. Waits, and throws as `solve` does.
TERCET_API Array cho_solve(const Array& factor, const Array& b,
                           const ChoSolveOptions& options = {});

/// The inverse of each matrix of `a` [..., n, n]. Waits, and throws as `solve` does.
TERCET_API Array inv(const Array& a, const SolveOptions& options = {});

/// The determinant of each matrix. The product of the pivots overflows or underflows only if its
/// value does. NaN if a pivot is not finite. Does not wait.
TERCET_API Array det(const Array& a);

struct SlogdetResult {
  /// Of modulus 1, or 0 for a singular matrix.
  Array sign;
  /// Real; minus infinity for a singular matrix.
  Array logabsdet;
};

/// As `det`, as sign exp(logabsdet).
TERCET_API SlogdetResult slogdet(const Array& a);

/// The exponential of each matrix, by scaling and squaring. Waits; throws LinAlgError if a matrix
/// is not finite. A result that overflows holds infinities or NaN.
TERCET_API Array expm(const Array& a);

// These keep or promote dtypes as the elementwise operations do, and do not wait.

/// Each matrix to the power `n`, by repeated squaring. A negative power is that of `inv(a,
/// options)`, and so waits.
TERCET_API Array matrix_power(const Array& a, std::int64_t n, const SolveOptions& options = {});

/// The product of two or more matrices, in the order that takes the fewest multiplications. The
/// first and the last may be vectors.
TERCET_API Array multi_dot(const std::vector<Array>& arrays);

/// The Kronecker product [..., m p, n q] of [..., m, n] and [..., p, q]. A vector counts as a row,
/// and two vectors give a vector.
TERCET_API Array kron(const Array& a, const Array& b);

/// The Kronecker product of each pair of columns: [..., m p, n] from [..., m, n] and [..., p, n].
TERCET_API Array khatri_rao(const Array& a, const Array& b);

/// x[i] y[j] as [..., m, n], from [..., m] and [..., n]. Nothing is conjugated.
TERCET_API Array outer(const Array& x, const Array& y);

/// The cross products of the vectors of 3 along `axis`, which names a dimension of each operand
/// and of the result.
TERCET_API Array cross(const Array& x, const Array& y, int axis = -1);

/// The sum of diagonal `offset` of each matrix, in `dtype`, or else in that of `sum`.
TERCET_API Array trace(const Array& a, std::int64_t offset = 0, std::optional<DType> dtype = {});

}  // namespace tercet::linalg
