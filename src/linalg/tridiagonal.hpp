#pragma once

#include "linalg/common.hpp"

namespace tercet::detail {

/// Tridiagonal matrices, eliminated with partial pivoting. It refers to the diagonals given.
class TridiagonalFactors {
 public:
  /// The three have one batch shape, and a dtype that is factored. Does not wait.
  TridiagonalFactors(const Array& lower, const Array& diagonal, const Array& upper);

  /// As that of `LuFactors`.
  const Array& info() const { return info_; }
  /// Overwrites `values`, which has the shape of `x.matrices()`, with the solutions.
  void substitute(const RightHandSides& x, const Matrices& values) const;
  /// The matrices, written out.
  Array dense() const;

 private:
  // Each diagonal is a row, as in `Tridiagonal`.
  Array lower_;
  Array diagonal_;
  Array upper_;
  Array pending_;
  Array info_;
};

}  // namespace tercet::detail
