#pragma once

#include "solvers/precondition/transfer.hpp"

namespace tercet::detail {

/// A level's diagonal. An entry vanishes where the near-null vector does, or where an aggregate is
/// a whole component of a singular matrix. Rounding then leaves noise of either sign, whose inverse
/// would swamp the cycle, so such an unknown is kept out of it.
class LevelDiagonal {
 public:
  /// `near_null` is the one vector of a matrix that is no system.
  LevelDiagonal(const WindowRows& finest, const std::optional<Array>& near_null);

  const Array& values() const { return values_; }
  /// What rounding may have added to each entry, or -1 for a negligible one.
  Array noise() const;
  Array inverse_or_zero() const;

  void coarsen(const LevelTransfer& transfer);
  /// Follows the level to the ranks of that window; see `Window::gathered`.
  void move_to(const Window& fewer);

  /// Added to the diagonal, it makes a semidefinite matrix regular. The inverse then magnifies the
  /// rounding errors along the null space to about the cube root of eps.
  Array regularization() const;
  /// Whether constant null vectors need more than that, because the noise could disturb the
  /// inverse. Waits.
  bool needs_anchors() const;

  /// Of the level's matrix, as a dense one. Waits.
  Array inverse_of(const SparseMatrix& a) const;

 private:
  /// For each negligible entry, one of the size that it would have without cancellation.
  Array stand_ins() const;
  Array regularized_inverse(const Array& a) const;
  /// For the level's dense matrix `a`: a term of rank one for each component whose entries sum to
  /// zero, which moves the eigenvalue of its constant vector from there to 1, relative to the
  /// diagonal. `inverse` is zero between components. Nothing if none is such. Waits.
  std::optional<Array> anchors(const Array& a, const Array& inverse) const;

  Array values_;
  /// What rounding may have added to each entry.
  Array noise_;
  Array negligible_;
  /// Whether the unknowns are those of orthonormal vectors, and not parts of one.
  bool normalized_ = false;
};

}  // namespace tercet::detail
