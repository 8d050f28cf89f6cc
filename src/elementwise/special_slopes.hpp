#pragma once

// Derivatives of special functions that the elementwise table has no row for. All take float32 or
// float64 arrays of one dtype, and can be differentiated in turn.

#include "backend/math/elementwise_table.hpp"
#include "tercet/array.hpp"

namespace tercet::detail {

/// `x` in double precision if its device has that, for sums that cancel.
Array precise(const Array& x);

/// Derivative number `order` of the digamma function, from 1 on.
Array polygamma(int order, const Array& x);

/// The derivative of log beta(a, b) by `a`.
Array log_beta_slope(const Array& a, const Array& b);

/// `bessel(x) / x` for `j1` or `i1`, which is smooth at 0.
Array over_argument(MapOp bessel, const Array& x);

/// The derivative of `gammainc` by `a` or else by `x`. The first waits, to learn its count of
/// terms.
Array gammainc_slope(bool by_a, const Array& a, const Array& x);

/// The derivative of `betainc` by the operand at `position`. Those by `a` and `b` wait likewise.
Array betainc_slope(int position, const Array& a, const Array& b, const Array& x);

}  // namespace tercet::detail
