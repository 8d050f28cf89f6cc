#pragma once

// Sparse direct solvers and orderings. Python has these in `sparse.linalg`.
//
// Orders and pivots are chosen on the host's threads. The factors are computed, kept and applied on
// the matrix's device. Matrices may have any format; integers give float64 results, and half types
// float32. A matrix that is not finite is a LinAlgError with an `info` of -1.
//
// Each call waits, to check its result. `refactor`, `refactor_batch` and `solve` of a square matrix
// can also be captured in a graph, where they do not wait, and a failure gives a solution of NaN.

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tercet/algebra.hpp"
#include "tercet/linalg.hpp"
#include "tercet/sparse.hpp"

namespace tercet::detail::direct {
class Factored;
class FactoredBatch;
}  // namespace tercet::detail::direct

namespace tercet::solvers {

// An ordering is an int64 vector on the matrix's device that lists the old positions in their new
// order, as `sparse::permute` takes it. It depends on the pattern alone.

/// Approximate minimum degree on the pattern of A + Aᵀ, for little fill in a Cholesky factor.
TERCET_API Array amd(const SparseMatrix& a);
/// Nested dissection of the pattern of A + Aᵀ, which gives less fill than `amd` on large meshes.
TERCET_API Array nested_dissection(const SparseMatrix& a);
/// An order of the columns, of a matrix of any shape, for little fill in LU and QR.
TERCET_API Array colamd(const SparseMatrix& a);
/// An order of the rows and columns that narrows the band of A + Aᵀ.
TERCET_API Array reverse_cuthill_mckee(const SparseMatrix& a);

/// `auto_` takes `amd` or `nested_dissection`, by the work that the second can save.
enum class Ordering : std::uint8_t {
  auto_,
  natural,
  amd,
  colamd,
  reverse_cuthill_mckee,
  metis,
  nested_dissection
};

/// The enumerator's name, such as "amd" or "auto".
TERCET_API std::string_view to_string(Ordering ordering);

struct FactorSolveOptions {
  /// Solves with A, its transpose or its adjoint.
  linalg::Transpose trans = linalg::Transpose::none;
  /// Measures the backward error of a square system, and solves again while that lowers it.
  bool refine = true;
  /// Refuses a solution that leaves a residual as large as b. Defaults to the factorization's
  /// `check`. A preconditioner's or a shifted inverse's solves are not tested.
  std::optional<bool> check{};
};

/// What the factor objects share. They never change, so copies and threads may share one.
class TERCET_API Factorization {
 public:
  Shape shape() const;
  /// Of the factors that it gives out, as is `device`.
  DType dtype() const;
  Device device() const;
  /// The entries of the triangular factors.
  std::int64_t nnz() const;
  /// The one that was used; never `auto_`.
  Ordering ordering() const;
  /// "cholesky", "ldl", "lu" or "qr".
  std::string_view method() const;

  /// x with A x = b, or with the transpose or adjoint of A, for `b` [rows] or [rows, k]. The result
  /// is on the device of `b`, in the type in which the two combine. Throws LinAlgError if `b` or x
  /// is not finite, or if x fails the check.
  Array solve(const Array& b, const FactorSolveOptions& options = {}) const;

 protected:
  explicit Factorization(std::shared_ptr<const detail::direct::Factored> factored);
  const detail::direct::Factored& factored() const { return *factored_; }

 private:
  std::shared_ptr<const detail::direct::Factored> factored_;
};

/// The factors of m matrices of one pattern. A matrix that cannot be factored spoils only itself.
class TERCET_API FactorBatch {
 public:
  explicit FactorBatch(std::shared_ptr<const detail::direct::FactoredBatch> factored);

  /// [m, n, n]
  Shape shape() const;
  DType dtype() const;
  Device device() const;
  /// [m], int32: 0, or the `info` of the LinAlgError that `refactor` would throw.
  Array info() const;

  /// For `b` [m, n] or [m, n, k]. A system whose `info` is not 0, or for which `solve` of one
  /// matrix would throw LinAlgError, gets a solution of NaN.
  Array solve(const Array& b, const FactorSolveOptions& options = {}) const;
  /// Both are [m], and NaN where `info` is not 0.
  linalg::SlogdetResult slogdet() const;

 private:
  std::shared_ptr<const detail::direct::FactoredBatch> factored_;
};

struct SpluOptions {
  /// How the unknowns are reordered to reduce fill.
  Ordering ordering = Ordering::auto_;
  /// The diagonal entry is the pivot if it is at least this fraction of the largest in its column.
  /// Without it, the pivots come from a matching, and are changed only if the factors grow too
  /// much.
  std::optional<double> diag_pivot_thresh{};
  /// Also refuses a matrix whose `rcond` is below 1.1e-16, and makes `solve` check its result.
  bool check = true;
  /// float32 or complex64 keeps the factors in single precision, and `solve` refines its result to
  /// the precision of the matrix. A matrix too ill-conditioned for that is factored again in full.
  std::optional<DType> factor_dtype{};
};

/// What the factors of a square matrix share.
class TERCET_API SquareFactorization : public Factorization {
 public:
  /// Takes Cholesky if `a` is Hermitian and proves positive definite, LDL if it is otherwise
  /// Hermitian or symmetric, and else LU, as it also does if `diag_pivot_thresh` is given.
  explicit SquareFactorization(const SparseMatrix& a, const SpluOptions& options = {});

  /// The factors of another matrix of the same pattern, with these options. They keep the pivots
  /// unless those no longer serve. Throws ArgumentError if the pattern differs.
  SquareFactorization refactor(const SparseMatrix& a) const;
  /// The same for each row of `values` [m, nnz], which stands for the matrix's `data`.
  FactorBatch refactor_batch(const Array& values) const;

  /// Whether these are the result of a `refactor` in a graph, and so change with each replay.
  bool is_captured() const;

  /// An estimate of 1 over the condition number, once rows and columns are scaled to size 1.
  double rcond() const;
  /// The sign of the determinant and the logarithm of its size, as arrays of no dimensions.
  linalg::SlogdetResult slogdet() const;
  /// The entries of A⁻¹ at the positions that A stores, in about twice the time of `refactor`.
  SparseMatrix inverse_entries() const;

 protected:
  using Factorization::Factorization;
};

/// Factors a square matrix by Cholesky, LDL or LU, whichever suits it.
inline SquareFactorization factorized(const SparseMatrix& a, const SpluOptions& options = {}) {
  return SquareFactorization(a, options);
}

/// `factorized(a, options).solve(b)`.
TERCET_API Array spsolve(const SparseMatrix& a, const Array& b, const SpluOptions& options = {});

/// The same for sparse right-hand sides, as the nonzeros of the solution in CSC.
inline SparseMatrix spsolve(const SparseMatrix& a, const SparseMatrix& b,
                            const SpluOptions& options = {}) {
  return sparse::from_dense(spsolve(a, b.toarray(), options), {.format = Format::csc});
}

/// Pr A Pc = L U.
class TERCET_API SparseLu : public SquareFactorization {
 public:
  /// Throws LinAlgError if `a` is singular. `info` is then the row or column that the message
  /// names, counted from 1, or n + 1 if it is singular only to working precision. Throws
  /// OutOfMemory, before computing them, if the factors do not fit.
  explicit SparseLu(const SparseMatrix& a, const SpluOptions& options = {});

  /// As `SquareFactorization::refactor`.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it only narrows the result.
  SparseLu refactor(const SparseMatrix& a) const;

  /// The lower factor, in CSC, with ones on its diagonal.
  SparseMatrix L() const;
  /// The upper factor, in CSC.
  SparseMatrix U() const;
  /// As in SciPy: entry (i, j) of A is entry (perm_r[i], perm_c[j]) of L U.
  Array perm_r() const;
  /// The column permutation; see `perm_r`.
  Array perm_c() const;

 private:
  explicit SparseLu(const SquareFactorization& factors) : SquareFactorization(factors) {}
};

/// The LU factorization of a square matrix.
inline SparseLu splu(const SparseMatrix& a, const SpluOptions& options = {}) {
  return SparseLu(a, options);
}

struct SpcholeskyOptions {
  // As in `SpluOptions`.
  Ordering ordering = Ordering::auto_;
  bool check = true;
  std::optional<DType> factor_dtype{};
};

/// How many eigenvalues of a Hermitian matrix are `positive`, `negative` and `zero`.
struct Inertia {
  std::int64_t positive = 0;
  std::int64_t negative = 0;
  std::int64_t zero = 0;

  bool operator==(const Inertia&) const = default;
};

/// A[perm, perm] = L Lᴴ for a Hermitian matrix, of which the lower triangle is read.
class TERCET_API SparseCholesky : public SquareFactorization {
 public:
  /// Throws LinAlgError, with `info` as for `SparseLu`, unless `a` is positive definite, and
  /// ArgumentError if off the diagonal only the upper triangle holds anything.
  explicit SparseCholesky(const SparseMatrix& a, const SpcholeskyOptions& options = {});

  /// As `SquareFactorization::refactor`.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it only narrows the result.
  SparseCholesky refactor(const SparseMatrix& a) const;

  /// In CSC.
  SparseMatrix L() const;
  /// The fill-reducing permutation, as int64 positions in A.
  Array perm() const;
  /// The natural logarithm of the determinant. While the matrix is being differentiated it throws
  /// Unsupported; use `slogdet`.
  double logdet() const;
  /// The signs of the eigenvalues, which are all positive.
  Inertia inertia() const { return {.positive = shape()[0]}; }

 private:
  explicit SparseCholesky(const SquareFactorization& factors) : SquareFactorization(factors) {}
};

/// The Cholesky factorization of a Hermitian positive definite matrix.
inline SparseCholesky spcholesky(const SparseMatrix& a, const SpcholeskyOptions& options = {}) {
  return SparseCholesky(a, options);
}

struct SpldlOptions {
  /// How the unknowns are reordered to reduce fill.
  Ordering ordering = Ordering::auto_;
  /// Whether a complex matrix is Hermitian, or else symmetric. Without it, the upper triangle and
  /// the diagonal tell, and the matrix is Hermitian unless they show it to be symmetric alone.
  std::optional<bool> hermitian{};
  /// As in `SpluOptions`. Without it a singular matrix is factored too, with zeros in D.
  bool check = true;
  /// As in `SpluOptions`.
  std::optional<DType> factor_dtype{};
};

/// A[perm, perm] = L D Lᴴ, or L D Lᵀ for a complex symmetric matrix. The lower triangle is read.
class TERCET_API SparseLdl : public SquareFactorization {
 public:
  /// Throws as `SparseLu` does, and ArgumentError for an upper triangle alone.
  explicit SparseLdl(const SparseMatrix& a, const SpldlOptions& options = {});

  /// As `SquareFactorization::refactor`.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it only narrows the result.
  SparseLdl refactor(const SparseMatrix& a) const;

  /// The lower factor, in CSC, with ones on its diagonal.
  SparseMatrix L() const;
  /// The block diagonal factor, in CSC, with blocks of order 1 and 2.
  SparseMatrix D() const;
  /// The fill-reducing permutation, as int64 positions in A.
  Array perm() const;
  /// Throws ArgumentError for a complex symmetric matrix, whose eigenvalues have no signs.
  Inertia inertia() const;

 private:
  explicit SparseLdl(const SquareFactorization& factors) : SquareFactorization(factors) {}
};

/// The LDL factorization of a Hermitian or symmetric matrix, which may be indefinite.
inline SparseLdl spldl(const SparseMatrix& a, const SpldlOptions& options = {}) {
  return SparseLdl(a, options);
}

/// A[keep, keep] - A[keep, rest] A[rest, rest]⁻¹ A[rest, keep], dense, for distinct indices `keep`.
/// Throws LinAlgError if A[rest, rest] is singular.
TERCET_API Array schur_complement(const SparseMatrix& a, const Array& keep);

struct SpqrOptions {
  /// An ordering other than COLAMD and the natural one is applied to the pattern of Aᴴ A.
  Ordering ordering = Ordering::auto_;
  /// Refuses a matrix that lacks full rank. Without it, the columns that depend on the others are
  /// moved to the end of `perm`, and a solution is zero there.
  bool check = true;
  /// A column depends on the others if less than this share of it is left. Defaults to
  /// 20 (m + n) eps in double precision; in single precision without `check`, to 20 √(m + n) eps.
  std::optional<double> tol{};
};

/// A[:, perm] = Q R by Householder reflections; for a matrix with more columns than rows, the same
/// of Aᴴ. `solve` gives the least-squares solution of a tall system, and the shortest of a wide
/// one.
class TERCET_API SparseQr : public Factorization {
 public:
  /// Under `check`, throws LinAlgError unless `a` has full rank. `info` is then a column (of a wide
  /// matrix, a row) that depends on the others, counted from 1.
  explicit SparseQr(const SparseMatrix& a, const SpqrOptions& options = {});

  /// The factors of another matrix of the same pattern, with this ordering and these options.
  SparseQr refactor(const SparseMatrix& a) const;

  /// Square, of the lesser size, in CSC. Its rows from `rank()` on are zero.
  SparseMatrix R() const;
  /// The order of the columns, as int64 positions in A.
  Array perm() const;
  /// The number of columns that do not depend on the others.
  std::int64_t rank() const;
  /// Q x or Qᴴ x, for the square Q of the larger size, whose leading columns go with R.
  Array apply_q(const Array& x, bool adjoint = false) const;

 private:
  using Factorization::Factorization;
};

/// The QR factorization of a matrix of any shape, for least squares.
inline SparseQr spqr(const SparseMatrix& a, const SpqrOptions& options = {}) {
  return SparseQr(a, options);
}

}  // namespace tercet::solvers
