#pragma once

// Stewart's Krylov-Schur iteration, which for a Hermitian operator is thick-restart Lanczos.

#include <functional>

#include "solvers/eigen/common.hpp"
#include "solvers/eigen/schur.hpp"

namespace tercet::detail::eigen {

/// Approximate eigenpairs of the operator that is iterated on, the most wanted first.
struct RitzPairs {
  std::vector<Number> values;
  /// [n, k]; complex unless the operator is Hermitian.
  Array vectors;
  /// The largest eigenvalue's size, as far as it is known.
  double radius = 0;
  /// The relative error that rounding may have gathered by now.
  double rounding = 0;
};

/// How the pairs fare in the problem that the caller set.
struct Verdict {
  std::vector<double> residuals;
  /// The largest that each may be.
  std::vector<double> allowed;

  bool passes(i64 j) const { return residuals[j] <= allowed[j]; }
};

struct KrylovProblem {
  const char* name;
  LinearOperator op;
  bool hermitian = false;
  /// The matrix of the inner product, unless that is the identity.
  std::optional<LinearOperator> inner{};
  /// Whether it is the inverse of a shifted problem, whose `inner` may be semidefinite.
  bool inverted = false;
  /// Judges pairs by their true residuals. The iteration ends with the pairs of its last call.
  std::function<Verdict(const RitzPairs&)> judge{};
};

struct KrylovOutcome {
  Verdict verdict;
  i64 iterations = 0;
  i64 products = 0;
  /// Why not all converged; empty if they did.
  std::string failure{};
};

/// Throws ArgumentError unless the options suit an operator of size `n`.
void require_options(const char* name, const solvers::KrylovOptions& options, i64 n,
                     const Device& device);

KrylovOutcome krylov_schur(const KrylovProblem& problem, const solvers::KrylovOptions& options);

/// Of `pairs`, which were judged last, those that passed, in this `order`. Throws them in a
/// NoConvergence if the outcome is a failure.
solvers::Eigenpairs conclude(const KrylovOutcome& outcome, const solvers::Eigenpairs& pairs,
                             const std::vector<i64>& order);

}  // namespace tercet::detail::eigen
