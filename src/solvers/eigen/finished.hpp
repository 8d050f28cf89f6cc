#pragma once

// What an observed call of an eigensolver keeps for its rules.

#include "solvers/eigen/perturbation.hpp"
#include "solvers/implicit/operators.hpp"

namespace tercet::detail::eigen {

struct Finished {
  implicit::Witness witness;
  const char* name;
  std::vector<double> residual_norms;
  double tol = 0;
  std::optional<Preconditioner> preconditioner{};
  bool hermitian = true;
  /// Whether the vectors are orthonormal under A, and not under M.
  bool buckling = false;
  /// Whether the last operand that was passed holds constraints.
  bool constrained = false;
  bool converged = true;
};

/// Nothing, unless the call is observed and `a` is whole on this process.
std::optional<implicit::Witness> witness_of(const OpContext& call, const LinearOperator& a,
                                            const std::optional<LinearOperator>& m = {});

/// Gives whether any of the call's values tie. If they do and there are `tangents`, it first turns
/// the vectors among the results to suit those.
using SettleTies = bool (*)(const ops::Invocation& call, const ops::Values* tangents);

/// Saves `finished` for a call that is about to give `results`.
void keep(const OpContext& call, const Finished& finished, const ops::Values& results,
          SettleTies settle);
const Finished& finished_of(const ops::Invocation& call);

}  // namespace tercet::detail::eigen
