#pragma once

// Preconditioners: operators that approximate the inverse of a square sparse matrix. Python has
// these in `sparse.linalg`.
//
// The matrix may have any format. Integers are taken as float64, and half types as float32. The
// result is on the matrix's device, has an adjoint, and may be shared by threads. Later writes to
// the matrix do not reach it. Making one waits; applying it does not. A numerical failure is a
// LinAlgError whose `info` is the row, counted from 1, and negative if a value is not finite.

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tercet/direct.hpp"
#include "tercet/operator.hpp"
#include "tercet/solvers.hpp"

namespace tercet {

namespace detail {
class Hierarchy;
struct PackedFactors;
}  // namespace detail

namespace solvers {

/// The inverse of the diagonal, which must hold no zero.
TERCET_API LinearOperator jacobi(const SparseMatrix& a);

/// The inverses of the diagonal blocks of `block_size` rows. The last may be smaller.
TERCET_API LinearOperator block_jacobi(const SparseMatrix& a, std::int64_t block_size);

struct ChebyshevOptions {
  /// Steps of the iteration. Each but the first takes a product with the matrix.
  int degree = 4;
  /// The interval of eigenvalues of D⁻¹ A to aim at, where D is the diagonal. None may lie above
  /// it. By default its end is estimated, and its start is a fraction that falls with the degree.
  std::optional<std::pair<double, double>> bounds{};
};

/// Chebyshev's iteration from zero, on Jacobi's splitting. It is positive definite if `a` is.
TERCET_API LinearOperator chebyshev(const SparseMatrix& a, const ChebyshevOptions& options = {});

/// Pr A Pc ≈ L U, as the operator that solves with the factors.
class TERCET_API IncompleteFactors : public LinearOperator {
 public:
  /// A new CSR matrix. Its diagonal is 1, except after `ic0`, where U is Lᴴ.
  SparseMatrix L() const;
  SparseMatrix U() const;
  /// The entries of both, with the diagonal counted once.
  std::int64_t nnz() const;
  /// As in SciPy: where each row of A is in L U, and each column.
  Array perm_r() const;
  Array perm_c() const;

  /// Solves with the factors, their transpose or their adjoint, for `b` [n] or [n, k].
  Array solve(const Array& b, linalg::Transpose trans = linalg::Transpose::none) const {
    if (trans == linalg::Transpose::none) return apply(b);
    return (trans == linalg::Transpose::adjoint ? adjoint() : transpose()).apply(b);
  }

 private:
  friend struct detail::PackedFactors;
  explicit IncompleteFactors(std::shared_ptr<const detail::PackedFactors> factors);

  std::shared_ptr<const detail::PackedFactors> factors_;
};

struct ZeroFillOptions {
  /// Factors the matrix with its diagonal multiplied by 1 + shift, which can avoid a breakdown.
  double shift = 0;
};

/// LU without pivoting, kept to the pattern of `a`, which must hold the diagonal.
TERCET_API IncompleteFactors ilu0(const SparseMatrix& a, const ZeroFillOptions& options = {});

/// Cholesky, kept to the pattern of the lower triangle, which is all that is read; an upper
/// triangle alone is an ArgumentError. A pivot that is not positive is a LinAlgError, and even a
/// positive definite matrix can have one.
TERCET_API IncompleteFactors ic0(const SparseMatrix& a, const ZeroFillOptions& options = {});

/// As `ilu0`, with the fill up to `level`. An entry of `a` or of the diagonal has level 0, and the
/// fill from two entries has the sum of their levels plus 1.
TERCET_API IncompleteFactors iluk(const SparseMatrix& a, std::int64_t level = 1,
                                  const ZeroFillOptions& options = {});

/// The order in which the rows are relaxed. `symmetric` goes forward and then backward.
enum class Sweep : std::uint8_t { forward, backward, symmetric };

struct SorOptions {
  /// Between 0 and 2. With 1 it is the method of Gauss and Seidel.
  double omega = 1;
  /// Defaults to `symmetric` for a preconditioner, which is then definite if the matrix is, and to
  /// `forward` for a solve.
  std::optional<Sweep> sweep{};
};

/// One sweep of successive over-relaxation from zero. The diagonal must hold no zero.
TERCET_API IncompleteFactors sor(const SparseMatrix& a, const SorOptions& method = {});

/// Solves A x = b by such sweeps, as the functions of solvers.hpp do. It takes no preconditioner.
TERCET_API SolveResult sor(const SparseMatrix& a, const Array& b, const SolveOptions& options = {},
                           const SorOptions& method = {});

struct SpiluOptions {
  /// Drops an entry below this share of its column's largest, after the rows are equilibrated.
  double drop_tol = 1e-4;
  /// The factors have at most this many entries for each of the matrix's. At least 1.
  double fill_factor = 10;
  /// The diagonal entry is the pivot while it is at least this share of the largest candidate.
  double diag_pivot_thresh = 0.1;
  /// Of the columns. `auto_` is AMD for a symmetric pattern with no zero on the diagonal, else
  /// COLAMD.
  Ordering ordering = Ordering::auto_;
};

/// Threshold LU with row pivoting. It is applied on the matrix's device, but factored on the CPU,
/// as the option `fallback` allows.
TERCET_API IncompleteFactors spilu(const SparseMatrix& a, const SpiluOptions& options = {});

/// How often a level is visited for each visit of the one above: once, or twice. `auto_` takes
/// twice where that is cheap, which keeps the count of iterations from growing with the size.
enum class Cycle : std::uint8_t { auto_, v, w };

enum class MultigridMethod : std::uint8_t {
  /// `convection` for a matrix that is far from Hermitian and can take it, else `aggregation`.
  auto_,
  /// Smoothed aggregation. Only this takes `near_null` and `block_size`.
  aggregation,
  /// Some unknowns are kept, by PMIS, and the others are interpolated from up to two edges away.
  classical,
  /// The same, with an approximate ideal restriction on each level that is far from Hermitian.
  convection,
};

struct MultigridOptions {
  /// Vectors that the matrix nearly annihilates, as [n] or [n, k], such as the rigid motions of an
  /// elastic body. Defaults to a constant for each unknown of a node.
  std::optional<Array> near_null{};
  /// Two unknowns may share an aggregate if their coupling is at least this share of their
  /// strongest ones. From 0 to 1.
  double strength = 0.15;
  /// Chebyshev steps before and after each coarse correction.
  int degree = 2;
  Cycle cycle = Cycle::auto_;
  /// A level with at most this many rows is the last, and is solved directly.
  std::int64_t max_coarse = 500;
  /// A last level that is larger, for this limit or for want of couplings, is only smoothed.
  int max_levels = 20;
  /// The unknowns of each node, which are consecutive. Defaults to 1, or with several vectors in
  /// `near_null` to the side of the matrix's square blocks.
  std::optional<std::int64_t> block_size{};
  MultigridMethod method = MultigridMethod::auto_;
};

/// Across ranks, these are a rank's own rows, of which it may have none, with all the columns.
struct MultigridLevel {
  SparseMatrix matrix;
  /// P, with which the next level's matrix is Pᴴ A P, except for convection. The last has none.
  std::optional<SparseMatrix> prolongator;
};

/// One cycle of algebraic multigrid. For a Hermitian definite matrix it is definite too.
class TERCET_API Multigrid : public LinearOperator {
 public:
  /// All of the set-up runs on the matrix's device. The diagonal may be zero only in a row of
  /// zeros, such as a graph's isolated node has; the finest level holds a stand-in there.
  explicit Multigrid(const SparseMatrix& a, const MultigridOptions& options = {});
  /// One hierarchy over all ranks, as an operator on each rank's part of a vector.
  /// `near_null` has this rank's rows, and no node may lie on two ranks. Small levels are gathered
  /// onto fewer ranks. Every rank calls this and each product, and all get the same errors.
  explicit Multigrid(const dist::Matrix& a, const MultigridOptions& options = {});

  /// The same for other values in the same pattern, dtype and device. It keeps the aggregates or
  /// the coarse unknowns, and leaves this object as it is.
  Multigrid refreshed(const SparseMatrix& a) const;
  Multigrid refreshed(const dist::Matrix& a) const;

  /// From the finest.
  std::vector<MultigridLevel> levels() const;
  /// The entries of all levels' matrices, for each of the finest's.
  double operator_complexity() const;
  /// The one that was chosen; never `auto_`.
  MultigridMethod method() const;

 private:
  explicit Multigrid(std::shared_ptr<const detail::Hierarchy> hierarchy);

  std::shared_ptr<const detail::Hierarchy> hierarchy_;
};

inline Multigrid multigrid(const SparseMatrix& a, const MultigridOptions& options = {}) {
  return Multigrid(a, options);
}
inline Multigrid multigrid(const dist::Matrix& a, const MultigridOptions& options = {}) {
  return Multigrid(a, options);
}

}  // namespace solvers
}  // namespace tercet
