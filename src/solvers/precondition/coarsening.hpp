#pragma once

// The ways from one level of multigrid to the next. Each holds what stays when the values change,
// and copies share that. Making one waits.

#include <memory>

#include "solvers/precondition/aggregates.hpp"
#include "solvers/precondition/transfer.hpp"

namespace tercet::detail {

/// Smoothed aggregation with one near-null vector.
class ScalarCoarsening {
 public:
  ScalarCoarsening(const Splitting& fine, double strength);

  /// The next level's nodes for each of this one's.
  double share() const { return aggregates_.share; }

  /// The prolongator spreads the near-null vector's parts, one for each aggregate, and takes a
  /// step of Jacobi's method on them. They are not normalized, so the next level's vector is ones.
  /// If that step would fill the next level, the first call leaves it out, for all later ones too.
  LevelTransfer transfer(const Splitting& fine, double spectral_bound,
                         const std::optional<Array>& near_null);

 private:
  WindowRows prolongator(const Splitting& fine, double spectral_bound,
                         const std::optional<Array>& near_null);

  /// What smooths the prolongator: the diagonal, and the strong couplings of all rows but hubs.
  std::shared_ptr<const Pattern> graph_;
  Aggregates aggregates_;
  bool settled_ = false;
  KeptProduct smoothing_;
  GalerkinProduct galerkin_;
};

/// Smoothed aggregation of a system's nodes, with an unknown of the next level for each near-null
/// vector on each aggregate.
class SystemCoarsening {
 public:
  /// A node's first `components` unknowns stand for those of the finest level's nodes.
  SystemCoarsening(const Splitting& fine, double strength, i64 components);

  double share() const { return share_; }
  /// `near_null` is [rows, k].
  LevelTransfer transfer(const Splitting& fine, double spectral_bound, const Array& near_null);

 private:
  /// A row for each unknown, with its node's aggregate as the column.
  std::shared_ptr<const Pattern> membership_;
  double share_;
  KeptProduct smoothing_;
  GalerkinProduct galerkin_;
};

/// Some of the unknowns make up the next level, and the others are interpolated from them.
class ClassicalCoarsening {
 public:
  /// With `directed`, the restrictor is not the prolongator's adjoint, but follows the flow.
  ClassicalCoarsening(const Splitting& fine, double strength, bool directed);

  /// With the same coarse unknowns, for a level whose values and perhaps pattern have changed.
  ClassicalCoarsening refreshed(const Splitting& fine, double strength) const;

  double share() const { return share_; }
  /// A bool for each own unknown.
  const Array& is_coarse() const { return is_coarse_; }
  LevelTransfer transfer(const Splitting& fine) const;

 private:
  /// `scaled` is D⁻¹ A, and `is_coarse` has the ghosts. Both results have the fine level's columns.
  WindowRows interpolation(const Splitting& fine, const SparseMatrix& scaled,
                           const Array& is_coarse) const;
  WindowRows ideal_restriction(const Splitting& fine, const SparseMatrix& scaled,
                               const Array& is_coarse) const;

  bool directed_;
  /// A bool for each entry: whether its row depends strongly on its column.
  Array is_strong_;
  Array is_coarse_;
  Marks coarse_;
  double share_;
};

/// How far the couplings of a CSR matrix differ in size from their opposites, from 0 for a
/// Hermitian one to 1 for a triangle. Rows that only fix an unknown are left out. Waits.
double skewness(const WindowRows& rows);

}  // namespace tercet::detail
