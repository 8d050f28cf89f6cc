#pragma once

#include "linalg/common.hpp"
#include "tercet/linalg.hpp"

namespace tercet::detail {

/// Overwrites `x` with the solutions, for square factors as `lu_factor` gave them. Checks nothing
/// and does not wait.
void substitute_lu(const linalg::LuFactors& factors, const RightHandSides& x);

/// Overwrites `x` with the solutions for square `a`, and gives the `info` of its LU. Does not wait.
Array solve_by_lu(std::string_view operation, const Array& a, const RightHandSides& x);

/// Overwrites square factors that are not empty, as `lu_factor` gave them, with the inverses.
/// Waits, but does not check that they are regular.
void invert_lu(const linalg::LuFactors& factors);

/// `lu_factor` of a contiguous `a` in its `factor_dtype`, which it may overwrite.
linalg::LuFactors consume_lu(std::string_view operation, const Array& a);

/// `solve` for square `a`, in one allocation and one kernel. Gives nothing unless the operands are
/// plain and tiny, on the CPU, and every matrix is regular.
std::optional<Array> solve_tiny(const Array& a, const Array& b);

}  // namespace tercet::detail
