#pragma once

#include "op/derivative.hpp"

namespace tercet::detail {

/// For each of the eigenvalues `wanted` [..., n], the place of the nearest in `found` that no
/// earlier one has taken. Two decompositions of one matrix need not list them in the same order.
/// Waits.
Array places_of_nearest(const Array& wanted, const Array& found);

/// For an operation whose results are the eigenvalues and perhaps the eigenvectors.
extern const Derivative eig_derivative;
extern const Derivative hessenberg_derivative;
extern const Derivative schur_derivative;
extern const Derivative qz_derivative;

extern const Derivative sylvester_derivative;
extern const Derivative continuous_lyapunov_derivative;
extern const Derivative discrete_lyapunov_derivative;

}  // namespace tercet::detail
