#pragma once

// Functions of a square matrix or operator that need only its products. Python has these in
// `sparse.linalg`. An operator that is made of functions needs an adjoint. Every call waits.

#include <complex>
#include <cstdint>
#include <optional>

#include "tercet/operator.hpp"

namespace tercet::solvers {

struct OnenormestOptions {
  /// The vectors that are tried together. More give a better estimate.
  std::int64_t t = 2;
  /// The most rounds, each of a product with A and one with its adjoint. At least 2.
  std::int64_t itmax = 5;
};

/// A lower bound on the 1-norm of A, and the column that attains it.
struct OnenormEstimate {
  /// The 1-norm of `w`, without dimensions.
  Array norm;
  /// A column of the identity.
  Array v;
  /// A v.
  Array w;
};

/// A lower bound on the 1-norm, which is seldom off by more than a factor of 3. It is exact for a
/// matrix, and the same on every run.
TERCET_API OnenormEstimate onenormest(const LinearOperator& a,
                                      const OnenormestOptions& options = {});

/// `num` evenly spaced times from `start` to `stop`, which is among them if `endpoint` is set.
struct Times {
  double start = 0;
  double stop = 1;
  std::int64_t num = 50;
  bool endpoint = true;
};

struct ExpmMultiplyOptions {
  /// Asks for exp(t A) b at each of these, along a new first axis.
  std::optional<Times> times{};
  /// That of A, which only saves work. It is estimated for an operator that is made of functions.
  std::optional<std::complex<double>> trace{};
};

/// exp(A) b for `b` [n] or [n, k], to the precision of the type in which the two combine. The count
/// of products grows with the norm of A. Throws LinAlgError unless A is finite.
TERCET_API Array expm_multiply(const LinearOperator& a, const Array& b,
                               const ExpmMultiplyOptions& options = {});

}  // namespace tercet::solvers
