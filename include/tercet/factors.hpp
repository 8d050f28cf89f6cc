#pragma once

// More factorizations and solves, under the conventions of tercet/linalg.hpp. The arrays that a
// factor object hands out are read-only.

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "tercet/linalg.hpp"

namespace tercet::linalg {

/// The side from which Q multiplies.
enum class Side : std::uint8_t { left, right };

struct ApplyOptions {
  /// Q c, or c Q.
  Side side = Side::left;
  /// Takes Qᴴ for Q.
  bool adjoint = false;
};

struct QrFactorOptions {
  /// Takes the longest remaining column at each step, so the diagonal of R falls in magnitude.
  bool pivoting = false;
};

/// A[:, P] = Q R, with the m x m matrix Q kept as Householder reflectors. Nothing here waits.
class TERCET_API QrFactors {
 public:
  /// All that the object holds, for storing it. Each array has the batch dimensions of A.
  struct Parts {
    /// The Householder vectors, in columns.
    Array reflectors;
    /// [..., block, min(m, n)]: the triangle T of each block of them.
    Array triangles;
    /// The upper triangular factor.
    Array R;
    /// The order of the columns, if they were pivoted.
    std::optional<Array> P{};
    /// [..., n, n]: if present, Q is the reflectors times diag(turn, I).
    std::optional<Array> turn{};
  };

  /// From what `parts` gave, which it shares. Throws ArgumentError if the arrays do not fit.
  explicit QrFactors(const Parts& parts);
  Parts parts() const;

  /// [..., min(m, n), n].
  const Array& R() const;
  /// int64 [..., n], if the columns were pivoted.
  const std::optional<Array>& P() const;
  /// Forms the columns of Q that `qr` gives in this mode.
  Array Q(QrMode mode = QrMode::reduced) const;
  /// Q c, for a vector [m] or matrices [..., m, k]; or c Q, for a vector or [..., k, m].
  Array apply(const Array& c, const ApplyOptions& options = {}) const;

 private:
  friend QrFactors qr_factor(const Array& a, const QrFactorOptions& options);
  struct State;
  explicit QrFactors(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Factors each matrix of `a` [..., m, n] without forming Q. Does not wait; values that are not
/// finite spread to the result.
TERCET_API QrFactors qr_factor(const Array& a, const QrFactorOptions& options = {});

struct PivotedQrResult {
  /// With orthonormal columns.
  Array Q;
  /// Upper triangular, with a diagonal that falls in magnitude.
  Array R;
  /// int64 [..., n]: A[:, P] = Q R.
  Array P;
};

/// As `qr`, with column pivoting.
TERCET_API PivotedQrResult pivoted_qr(const Array& a, const QrOptions& options = {});

struct TallQrOptions {
  /// Which factors are wanted, and their sizes.
  QrMode mode = QrMode::reduced;
  /// The rows of a leaf, at least 2 n. The device chooses if it is unset.
  std::optional<std::int64_t> leaf_rows{};
};

/// As `qr`, by a tree: blocks of rows are factored as a batch, and then their stacked R factors.
/// A row of R may have the opposite sign to LAPACK's. `qr` does this itself where it is faster.
TERCET_API QrResult tall_qr(const Array& a, const TallQrOptions& options = {});

struct LdlOptions {
  /// Whether complex matrices are Hermitian, or else symmetric, with ᵀ in place of ᴴ.
  bool hermitian = true;
};

/// A[P, P] = L D Lᴴ, where D has blocks of order 1 and 2 on its diagonal.
class TERCET_API LdlFactors {
 public:
  /// All that the object holds, for storing it.
  struct Parts {
    /// Lower triangular, with ones on its diagonal.
    Array L;
    /// [..., 2, n]: the diagonal of D, and the entries below it.
    Array bands;
    /// The order of the rows and columns.
    Array P;
    /// False for a complex symmetric matrix, which is L D Lᵀ.
    bool hermitian = true;
  };

  /// From what `parts` gave, which it copies. Waits, and throws ArgumentError if they do not fit.
  explicit LdlFactors(const Parts& parts);
  Parts parts() const;

  /// [..., n, n], lower triangular, with ones on the diagonal.
  const Array& L() const;
  /// Forms D, as [..., n, n].
  Array D() const;
  /// int64 [..., n].
  const Array& P() const;
  /// int32 [...]: 0; or k if pivot k, counted from 1, is zero; or -k if it is not finite.
  const Array& info() const;
  /// x with A x = b, for a vector [n] or matrices [..., n, k]. Waits, and throws as
  /// `linalg::solve` does.
  Array solve(const Array& b, const SolveOptions& options = {}) const;

 private:
  friend LdlFactors ldl_factor(const Array& a, const LdlOptions& options);
  struct State;
  explicit LdlFactors(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Factors each matrix of `a` [..., n, n], which may be indefinite, with Bunch and Kaufman's
/// pivoting, reading its lower triangle. Finishes on a singular matrix, and does not wait.
TERCET_API LdlFactors ldl_factor(const Array& a, const LdlOptions& options = {});

/// SciPy's form: A = lu d luᴴ, and rows `perm` of `lu` are triangular.
struct LdlResult {
  Array lu;
  /// Block diagonal, with blocks of order 1 and 2.
  Array d;
  Array perm;
};

/// As `ldl_factor`, with the factors written out. With `check_finite`, waits, and throws
/// LinAlgError if the lower triangle holds a value that is not finite; else such values
/// spread to the factors. Without `lower`, the upper triangle is read, and rows `perm` of `lu` are
/// upper triangular.
TERCET_API LdlResult ldl(const Array& a, const LdlOptions& options = {}, bool check_finite = false,
                         bool lower = true);

/// x with A x = b, where A has the diagonals `lower` [..., n - 1], `diagonal` [..., n] and `upper`
/// [..., n - 1], for a vector [n] or matrices [..., n, k]; batches broadcast. Pivots on rows.
/// Waits, and throws as `solve` does.
TERCET_API Array solve_tridiagonal(const Array& lower, const Array& diagonal, const Array& upper,
                                   const Array& b, const SolveOptions& options = {});

/// The result of iterative refinement.
struct RefinedSolution {
  /// The solution.
  Array x;
  /// The corrections that followed the first solution.
  int iterations = 0;
  /// If not, some matrix was too ill-conditioned for single precision, and `x` comes from factors
  /// in double precision.
  bool converged = true;
};

/// As `solve`, from factors in single precision and residuals in double precision. That gives a
/// float64 system its usual accuracy, and a float32 system that of float64, rounded. The device
/// must have float64. Waits at every step.
TERCET_API RefinedSolution solve_refined(const Array& a, const Array& b,
                                         const SolveOptions& options = {});

}  // namespace tercet::linalg
