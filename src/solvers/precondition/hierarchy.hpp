#pragma once

// The levels of multigrid, and the cycle through them.

#include <variant>
#include <vector>

#include "solvers/precondition/coarsening.hpp"
#include "solvers/precondition/factored_level.hpp"
#include "tercet/preconditioners.hpp"

namespace tercet::detail {

class Hierarchy {
 public:
  /// The options have a method and a block size, and the `near_null` of a system is a matrix. With
  /// `earlier`, whose finest pattern is that of `a`, it keeps that one's coarsenings.
  Hierarchy(const SparseMatrix& a, solvers::MultigridOptions options, const Hierarchy* earlier,
            implicit::Origin origin);

  const solvers::MultigridOptions& options() const { return options_; }
  const implicit::Origin& origin() const { return origin_; }
  const SparseMatrix& matrix(std::size_t depth) const {
    return depth < levels_.size() ? levels_[depth].smoother.matrix() : coarsest_;
  }
  std::vector<solvers::MultigridLevel> describe() const;
  Hierarchy adjoint() const;

  /// Improves `x`, which with `from_zero` is not read. The last level always starts from zero.
  void cycle(std::size_t depth, const Array& b, const Array& x, bool from_zero) const;

 private:
  using Coarsening = std::variant<ScalarCoarsening, SystemCoarsening, ClassicalCoarsening>;

  struct Level {
    Coarsening coarsening;
    SparseMatrix prolongator;
    SparseMatrix restrictor;
    /// Of the prolongator: the unknowns of a node on this level, and on the next.
    FullBlocks blocks;
    Smoother smoother;
    /// Whether it smooths before the coarse correction, and after it.
    bool before = true;
    bool after = true;
  };

  /// Nothing if the level is the last.
  std::optional<Coarsening> coarsen(const Splitting& fine, bool directed,
                                    const Hierarchy* earlier) const;
  /// Whether convection rules the next level, whose matrix is `a`.
  bool is_directed(const SparseMatrix& a, const Hierarchy* earlier) const;
  bool visits_twice(std::size_t depth) const;

  solvers::MultigridOptions options_;
  implicit::Origin origin_;
  /// All but the last.
  std::vector<Level> levels_;
  SparseMatrix coarsest_;
  /// The last level has one of these.
  std::optional<Array> inverse_;
  std::optional<FactoredLevel> factors_;
  std::optional<Smoother> last_smoother_;
};

}  // namespace tercet::detail
