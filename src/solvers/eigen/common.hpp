#pragma once

// What all the eigensolvers share.

#include <vector>

#include "core/number.hpp"
#include "tercet/eigensolvers.hpp"

namespace tercet::detail::eigen {

using solvers::LinearOperator;

/// Checks the provider, and that `a` is square and whole on this process.
void require_square_operator(const char* name, const LinearOperator& a);
/// Throws ArgumentError unless `other`, if given, has the shape and device of `a`. Gives the type
/// in which it combines with `dtype`.
DType join(const char* name, std::string_view what, const std::optional<LinearOperator>& other,
           const LinearOperator& a, DType dtype);

/// Throws Cancelled if the hook says so.
void check_interrupt(const char* name, const solvers::EigenHooks& hooks);
/// Throws LinAlgError unless `value`, which comes from a product, is finite.
void require_finite(const char* name, double value);

double length(const Array& x);
std::vector<double> column_lengths(const Array& x);
/// Those columns, or elements of a vector.
Array take_columns(const Array& x, const std::vector<i64>& columns);

/// A lower bound on the 2-norm of a square operator, usually within a small factor.
double estimate_norm(const char* name, const LinearOperator& a);
/// Throws ArgumentError if two random vectors show that `a` is not Hermitian to about `tol`.
void require_hermitian(const char* name, std::string_view what, const LinearOperator& a,
                       double tol);

}  // namespace tercet::detail::eigen
