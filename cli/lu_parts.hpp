#pragma once

// The packed result of `lu_factor`, taken apart.

#include "tercet/linalg.hpp"

namespace tercet::cli {

/// [..., m, min(m, n)], with ones on the diagonal.
Array lower_factor(const linalg::LuFactors& factors);
/// [..., min(m, n), n].
Array upper_factor(const linalg::LuFactors& factors);
/// int64 [..., m], on the CPU: row i of L U is row `perm[i]` of A, counted from 0.
Array row_permutation(const linalg::LuFactors& factors);

}  // namespace tercet::cli
