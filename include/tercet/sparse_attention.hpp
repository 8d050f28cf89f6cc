#pragma once

// With `sddmm` and `matmul`, these make attention along the edges of a graph. Neither waits.

#include <vector>

#include "tercet/sparse.hpp"

namespace tercet::sparse {

/// The softmax of the entries that each row stores, or each column for `axis` 0, on the pattern of
/// `a`. Entries that are not stored take no part. The format is that of `a`, or CSR if it is
/// blocked.
TERCET_API SparseMatrix softmax(const SparseMatrix& a, int axis = -1);

/// `sddmm` of each pair of matrices of `a` [..., m, k] and `b` [..., k, n], whose batches
/// broadcast, in row-major order. The results share one pattern.
TERCET_API std::vector<SparseMatrix> sddmm_batch(const Array& a, const Array& b,
                                                 const SparseMatrix& mask, Scalar alpha = 1);

}  // namespace tercet::sparse
