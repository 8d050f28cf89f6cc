#pragma once

// Singular triplets from approximate right vectors, and the test of them.

#include "solvers/eigen/krylov_schur.hpp"

namespace tercet::detail::eigen {

/// A square or tall operator, and its adjoint.
struct Tall {
  LinearOperator forward;
  LinearOperator backward;
  /// A power of two near the size of A. Lanczos iterates on Aᴴ A / unit, which stays in range.
  double unit = 1;

  Ranks ranks{forward};
};

/// The most wanted first.
struct Triplets {
  Array u;
  Array s;
  Array v;
};

/// Sets `t` to the triplets that the eigenpairs of Aᴴ A / unit lead to.
Verdict judge_triplets(const Tall& a, const RitzPairs& ritz, const solvers::KrylovOptions& options,
                       Triplets& t);

}  // namespace tercet::detail::eigen
