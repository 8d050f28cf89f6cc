#pragma once

// Whether an eigenvalue has its leading digits. A residual that is small beside the matrix's norm
// does not show that, so it is held against the eigenvalue, and against the rounding that this very
// vector meets in a product: eps |A| |x|.

#include <optional>
#include <vector>

#include "solvers/eigen/problem.hpp"

namespace tercet::detail::eigen {

/// In units of eps, the error that a product or a restart may add to a residual.
constexpr double rounding_margin = 40;
/// A pair this far inside its allowance needs no closer look, and can pass its error on to others.
constexpr double clear_pass = 0.25;

struct Accuracy {
  /// After this many steps and restarts.
  Accuracy(double eps, double tol, i64 updates);

  double eps;
  /// The relative error that the caller accepts; 0 leaves it to `share`.
  double tol;
  /// The relative error that rounding may have gathered in a residual.
  double rounding;

  /// The largest error that an eigenvalue may have, beside its own size.
  double share() const;
};

/// Approximate eigenpairs of A x = λ M x.
struct Candidates {
  std::vector<Number> values{};
  /// [n, k] each: x, M x and A x − λ M x.
  Array x;
  Array mx;
  Array residuals{};
  /// Estimates of further eigenvalues.
  std::vector<Number> others{};
  /// The condition number of each value. Empty for a Hermitian problem.
  std::vector<double> conditions{};
};

/// For each pair, its likely error over the most that is accepted, so that it passes with 1 or
/// less. A value passes with its leading digits, or as one that rounding cannot tell from 0.
std::vector<double> doubts(const LinearOperator& a, const std::optional<LinearOperator>& m,
                           const Candidates& pairs, const Accuracy& accuracy);

/// The typical size of the terms that each entry of A x sums: |A| |x| with its sums taken in
/// squares. It is found from products, so `a` need not be a matrix.
Array term_sizes(const LinearOperator& a, const Array& x);

/// [rows, 1]: the inverse of each row's size, or 0 for an empty row.
Array row_weights(const LinearOperator& a);

/// `x` without the entries that are noise beside the largest of their column. Where a vector should
/// be 0, as it is off a graph's isolated node, noise is all the terms that a product has.
Array without_noise(const Ranks& ranks, const Array& x);

}  // namespace tercet::detail::eigen
