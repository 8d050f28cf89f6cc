#pragma once

// Stewart's Krylov-Schur iteration, which for a Hermitian operator is thick-restart Lanczos.

#include <functional>

#include "solvers/eigen/accuracy.hpp"
#include "solvers/eigen/schur.hpp"

namespace tercet::detail::eigen {

/// A pair is locked only if its eigenvalue has this share of the largest that is not. A vector's
/// error grows with the inverse of it.
constexpr double least_locked_share = 1e-4;

/// Approximate eigenpairs of the operator that is iterated on, the most wanted first.
struct RitzPairs {
  std::vector<Number> values;
  /// [n, k]; complex unless the operator is Hermitian.
  Array vectors;
  /// The rest of the Ritz values.
  std::vector<Number> others;
  /// Of the values, in the projected problem. Empty if the operator is Hermitian.
  std::vector<double> conditions;
  /// The largest eigenvalue's size, as far as it is known.
  double radius;
  Accuracy accuracy;
  /// The iteration's cost so far.
  i64 products;
  /// Whether they have converged and yet failed, so that work to improve them is well spent.
  bool thorough;
};

/// How the pairs fare in the problem that the caller set.
struct Verdict {
  std::vector<double> residuals;
  /// The largest that each may be, beside the operator's norm.
  std::vector<double> allowed;
  /// As `eigen::doubts` gives them.
  std::vector<double> doubts;

  /// Whether pair `j` needs no more than this share of either allowance.
  bool passes(i64 j, double share = 1) const {
    return residuals[j] <= share * allowed[j] && doubts[j] <= share;
  }
  /// How many pass before the first that does not.
  i64 leading() const {
    i64 count = 0;
    while (count < std::ssize(doubts) && passes(count)) ++count;
    return count;
  }
  bool all_pass() const { return leading() == std::ssize(doubts); }
};

struct KrylovProblem {
  const char* name;
  LinearOperator op;
  /// The precision of its products.
  double eps;
  bool hermitian = false;
  /// The matrix of the inner product, unless that is the identity.
  std::optional<LinearOperator> inner{};
  /// Whether it is the inverse of a shifted problem, whose `inner` may be semidefinite.
  bool inverted = false;
  /// The eigenvalue that such an inverse has for an infinite one of the problem.
  double at_infinity = 0;
  /// What the caller can do about eigenvalues that are small beside the operator's norm.
  const char* advice = "";
  /// Judges pairs by their true residuals. The iteration ends with the pairs of its last call.
  std::function<Verdict(const RitzPairs&)> judge{};

  Ranks ranks{op};
  /// Over all ranks.
  i64 size = ranks.total(op.rows());
};

struct KrylovOutcome {
  Verdict verdict;
  i64 iterations = 0;
  i64 products = 0;
  /// Why not all converged; empty if they did.
  std::string failure{};
};

/// Throws ArgumentError unless the options suit vectors on the device and ranks of `a`, of which
/// this rank has `rows`.
void require_options(const char* name, const solvers::KrylovOptions& options,
                     const LinearOperator& a, i64 rows);

KrylovOutcome krylov_schur(const KrylovProblem& problem, const solvers::KrylovOptions& options);

/// Of `pairs`, which were judged last, those that passed, in this `order`. Throws them in a
/// NoConvergence if the outcome is a failure.
solvers::Eigenpairs conclude(const KrylovOutcome& outcome, const solvers::Eigenpairs& pairs,
                             const std::vector<i64>& order);

}  // namespace tercet::detail::eigen
