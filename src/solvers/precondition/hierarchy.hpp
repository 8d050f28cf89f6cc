#pragma once

// The levels of multigrid, and the cycle through them.

#include <variant>
#include <vector>

#include "solvers/precondition/coarsening.hpp"
#include "solvers/precondition/factored_level.hpp"
#include "solvers/precondition/level_diagonal.hpp"
#include "tercet/preconditioners.hpp"

namespace tercet::detail {

/// Across ranks, each has its own rows of every level. The levels end up on one rank, which goes on
/// alone; for the others the first of those is the last, and is empty.
class Hierarchy {
 public:
  /// The options have a method and a block size, and the `near_null` of a system is a matrix. With
  /// `earlier`, whose finest pattern is that of `a`, it keeps that one's coarsenings.
  Hierarchy(const WindowRows& a, solvers::MultigridOptions options, const Hierarchy* earlier,
            implicit::Origin origin);

  const solvers::MultigridOptions& options() const { return options_; }
  const implicit::Origin& origin() const { return origin_; }
  /// The finest level's.
  const Window& window() const { return *window_; }
  const WindowRows& matrix(std::size_t depth) const {
    return depth < levels_.size() ? levels_[depth].smoother.matrix() : coarsest_;
  }
  std::vector<solvers::MultigridLevel> describe() const;
  double operator_complexity() const;
  Hierarchy adjoint() const;

  /// Improves `x`, which with `from_zero` is not read. The last level always starts from zero.
  void cycle(std::size_t depth, const Array& b, const Array& x, bool from_zero) const;

 private:
  /// The next level is the same matrix on fewer ranks.
  struct Gathering {};
  using Coarsening =
      std::variant<ScalarCoarsening, SystemCoarsening, ClassicalCoarsening, Gathering>;

  struct Level {
    Coarsening coarsening;
    LevelMap prolongator;
    LevelMap restrictor;
    /// Of the prolongator: the unknowns of a node on this level, and on the next.
    FullBlocks blocks;
    Smoother smoother;
    /// Whether it smooths before the coarse correction, and after it.
    bool before = true;
    bool after = true;
  };

  /// Of a level, over all ranks.
  struct Size {
    i64 rows = 0;
    i64 entries = 0;
  };

  /// What is known of `coarsest_` during the set-up.
  struct Front {
    std::optional<Array> near_null;
    i64 block_size;
    LevelDiagonal diagonal;
    Array scale;
    const Hierarchy* earlier;
    /// Whether convection dominates the level before it.
    bool directed = false;
  };

  /// False if `coarsest_` stays the last.
  bool add_level(Front& front);
  void add_gathering(Front& front);
  void set_coarsest(const WindowRows& a);
  void invert_coarsest(const Front& front);
  /// Tells every rank the sizes of the levels from `first` on, which only one has.
  void share_sizes(std::size_t first);

  /// Nothing if the level is the last.
  std::optional<Coarsening> coarsen(const Splitting& fine, bool directed,
                                    const Hierarchy* earlier) const;
  /// Whether convection dominates `coarsest_`.
  bool is_directed(const Front& front) const;
  bool gathers(std::size_t depth) const;
  bool visits_twice(std::size_t depth) const;

  solvers::MultigridOptions options_;
  implicit::Origin origin_;
  std::shared_ptr<const Window> window_;
  /// All but the last.
  std::vector<Level> levels_;
  WindowRows coarsest_;
  std::vector<Size> sizes_;
  /// The last level has one of these.
  std::optional<Array> inverse_;
  std::optional<FactoredLevel> factors_;
  std::optional<Smoother> last_smoother_;
};

/// Checks the options and the values of a square matrix, for the nodes of `block_size` that its
/// window holds whole.
std::shared_ptr<const Hierarchy> set_up_hierarchy(const WindowRows& a, i64 block_size,
                                                  const solvers::MultigridOptions& options);
std::shared_ptr<const Hierarchy> refresh_hierarchy(const char* operation, const WindowRows& a,
                                                   const Hierarchy& earlier);

inline void list_arrays(Operands& /*list*/, const std::shared_ptr<const Hierarchy>& /*levels*/) {}
inline void list_arrays(Operands& list, const solvers::MultigridOptions& x) {
  list.add(x.near_null);
}

}  // namespace tercet::detail
