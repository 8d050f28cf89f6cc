#pragma once

// The kinds of matrix on which LAPACK tests its factorizations, as one batch.

#include "support.hpp"

namespace tercet::test {

/// Clustered, geometric and repeated singular values, with condition numbers up to 1 / eps; half
/// rank; zero rows and columns; graded columns and rows; scales near underflow and overflow; zero.
/// The first is well conditioned.
Host hard_matrices(i64 m, i64 n, DType dtype);

/// The same kinds, Hermitian, with eigenvalues of both signs unless `semidefinite`.
Host hard_hermitian(i64 n, DType dtype, bool semidefinite);

/// Expects that NaN in matrix 1 of the batch changes no bit of the other matrices' result.
void expect_isolated_failure(const Host& batch, DType dtype,
                             const std::function<Array(const Array&)>& result_of);

}  // namespace tercet::test
