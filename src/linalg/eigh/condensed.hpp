#pragma once

// Eigenvalues and singular values of square matrices through their condensed forms. Matrices are
// contiguous [batch, n, n], with largest entries of about 1, and are overwritten. Nothing waits.

#include "backend/math/spectrum.hpp"
#include "linalg/factorization.hpp"

namespace tercet::detail {

/// Gives the eigenvalues from position `first` on in `values` [batch, count] and, unless it is
/// empty, their vectors in `vectors` [batch, n, count]. Sets `info` to 1 for a failure.
void eigh_condensed(const Array& a, SpectrumOrder order, i64 first, const Array& values,
                    const Array& vectors, const Array& info);

/// The same, ascending, for tridiagonal matrices of order 3 or more. `lines` is real
/// [batch, 2, n]: the diagonal, and the entries beside it followed by a zero.
void eigh_of_lines(const Array& lines, i64 first, const Array& values, const Array& vectors,
                   const Array& info);

/// As `eigh_condensed`, for all the singular values; `u` and `vh` may both be empty, and `u` may be
/// `a`.
void svd_condensed(const Array& a, const Array& u, const Array& values, const Array& vh,
                   const Array& info);

}  // namespace tercet::detail
