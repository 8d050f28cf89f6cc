#pragma once

// What every coarsening gives, and the products that it takes.

#include <optional>

#include "solvers/precondition/smoother.hpp"
#include "sparse/product/spgemm.hpp"

namespace tercet::detail {

inline constexpr const char* multigrid_name = "multigrid";

/// Over the spectral bound, the step of Jacobi's method that smooths a prolongator. The classical
/// 4/3 is for the eigenvalue, which the bound may overstate.
inline constexpr double prolongator_damping = 1.45;

/// A map from the own unknowns of one level to those of another. Its matrix reads the ghosts of one
/// window, and adds to those of the other.
struct LevelMap {
  SparseMatrix matrix;
  std::shared_ptr<const Window> rows;
  std::shared_ptr<const Window> columns;

  /// One that has only own rows.
  static LevelMap of(const WindowRows& a) {
    return {a.matrix, Window::whole(a.matrix.rows()), a.columns};
  }
  LevelMap adjoint() const { return {adjoint_rows(matrix), columns, rows}; }

  /// The product with `x`. The rows come in groups of this many that have the same columns.
  Array times(const Array& x, i64 group = 1) const;
  /// Adds that to `y`, which with `from_zero` is not read.
  void add_product(const Array& x, i64 group, const Array& y, bool from_zero) const;
};

struct LevelTransfer {
  LevelMap prolongator;
  LevelMap restrictor;
  WindowRows coarse;
  /// For a system: the next level's vectors, as many as it has unknowns at each node.
  std::optional<Array> near_null{};
};

/// The CSR matrix with stored zeros that fill each square block in which it has an entry. Waits.
SparseMatrix with_full_blocks(const SparseMatrix& a, i64 side);

/// A product of CSR matrices whose symbolic phase is kept from its first use.
class KeptProduct {
 public:
  /// After the first call the operands have the same patterns, and it does not wait.
  SparseMatrix operator()(const SparseMatrix& a, const SparseMatrix& b);
  /// For operands of full blocks, of which those of `b` have this `width`.
  SparseMatrix operator()(const SparseMatrix& a, FullBlocks a_blocks, const SparseMatrix& b,
                          i64 width);

 private:
  std::optional<Factors> factors_;
  ProductPattern known_;
};

/// |a| b, where `a` has full blocks and those of `b` have one column. Waits.
SparseMatrix magnitudes_times(const SparseMatrix& a, FullBlocks a_blocks, const SparseMatrix& b);

/// Makes the next level Pᴴ A P, and keeps the symbolic phases.
class GalerkinProduct {
 public:
  /// `p` has full blocks of this `width`, and `reach` is the same with its ghost rows.
  LevelTransfer operator()(const Splitting& fine, const WindowRows& p, const WindowRows& reach,
                           i64 width);

 private:
  KeptProduct inner_;
  KeptProduct outer_;
};

}  // namespace tercet::detail
