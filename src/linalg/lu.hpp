#pragma once

#include "linalg/common.hpp"
#include "tercet/linalg.hpp"

namespace tercet::detail {

/// Overwrites `x` with the solutions, for square factors as `lu_factor` gave them. Checks nothing
/// and does not wait.
void substitute_lu(const linalg::LuFactors& factors, const RightHandSides& x);

}  // namespace tercet::detail
