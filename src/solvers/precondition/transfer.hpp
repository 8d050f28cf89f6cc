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

struct LevelTransfer {
  SparseMatrix prolongator;
  SparseMatrix restrictor;
  SparseMatrix coarse;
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

}  // namespace tercet::detail
