#pragma once

// Singular values and what follows from them. As in linalg.hpp, leading dimensions are a batch,
// any strides and empty sizes are allowed, and operands are never changed. Below, k = min(m, n).
// Unless it says otherwise, each function waits for the status, and throws LinAlgError if a matrix
// is not finite or did not converge.

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "tercet/linalg.hpp"

namespace tercet::linalg {

/// The eigenvalues that `eigh` gives, at less cost.
TERCET_API Array eigvalsh(const Array& a, const EighOptions& options = {});

struct SvdOptions {
  /// Whether U and Vh are square, or have k columns and rows.
  bool full_matrices = true;
  /// Takes the matrices to be Hermitian, and reads only their lower triangles.
  bool hermitian = false;
};

/// A = U diag(S) Vh.
struct SvdResult {
  /// [..., m, m or k].
  Array U;
  /// Real [..., k], descending.
  Array S;
  /// [..., n or k, n].
  Array Vh;
};

/// The singular value decomposition of each matrix of `a` [..., m, n]. Also throws LinAlgError if
/// a singular value is too large for its type.
TERCET_API SvdResult svd(const Array& a, const SvdOptions& options = {});

struct SvdStatusResult {
  /// `U`, `S` and `Vh` are as from `svd`, but NaN throughout for a matrix that failed.
  Array U;
  Array S;
  Array Vh;
  /// int32 [...]: 0; or positive if not converged; -1 if not finite; -2 if a value overflows.
  Array info;
};

/// As `svd`, but reports failures per matrix and does not wait.
TERCET_API SvdStatusResult svd_ex(const Array& a, const SvdOptions& options = {});

/// The S of `svd`, at less cost.
TERCET_API Array svdvals(const Array& a, const SvdOptions& options = {});

struct RandomizedSvdOptions {
  /// How many more directions than `rank` are sampled.
  std::int64_t oversamples = 10;
  /// Each multiplies by the matrix and its adjoint once more, which sharpens a flat spectrum.
  int iterations = 4;
  /// The sample depends on this and on the sizes alone.
  std::uint64_t seed = 0;
};

/// An approximation to the `rank` largest singular values and their vectors, from a random sample
/// of the range. It is exact, to rounding, if the matrix has no larger rank than the sample.
TERCET_API SvdResult randomized_svd(const Array& a, std::int64_t rank,
                                    const RandomizedSvdOptions& options = {});

/// One number for every matrix, or a real array that broadcasts to the batch. None may be negative.
struct Tolerance {
  Tolerance(double number) : value(number) {}
  Tolerance(Array each) : value(std::move(each)) {}

  /// The number or the array.
  std::variant<double, Array> value;
};

struct PinvOptions {
  /// Singular values up to this times the largest count as zero; max(m, n) eps if unset.
  std::optional<Tolerance> rtol{};
  /// As that of `SvdOptions`.
  bool hermitian = false;
};

/// The pseudoinverse [..., n, m] of each matrix.
TERCET_API Array pinv(const Array& a, const PinvOptions& options = {});

struct LstsqOptions {
  /// Singular values up to this times the largest count as zero; max(m, n) eps if unset, and eps
  /// if negative.
  std::optional<double> rcond{};
};

struct LstsqResult {
  /// [..., n] or [..., n, columns].
  Array x;
  /// Real [..., columns]: each squared norm of b - a x. As in NumPy, it is [0] unless m > n and
  /// every matrix has rank n.
  Array residuals;
  /// int64, with the batch dimensions of `a`.
  Array rank;
  /// The singular values of `a`.
  Array s;
};

/// The shortest x that minimizes the norm of b - a x, for `a` [..., m, n] and a vector [m] or
/// matrices [..., m, columns]; batches broadcast.
TERCET_API LstsqResult lstsq(const Array& a, const Array& b, const LstsqOptions& options = {});

/// At most one of the two tolerances may be set.
struct MatrixRankOptions {
  /// Singular values up to this times the largest count as zero; max(m, n) eps if both are unset.
  std::optional<Tolerance> rtol{};
  /// Singular values up to this count as zero.
  std::optional<Tolerance> tol{};
  /// As that of `SvdOptions`.
  bool hermitian = false;
};

/// int64 [...]: the numerical rank of each matrix. A vector or a number counts as one row.
TERCET_API Array matrix_rank(const Array& a, const MatrixRankOptions& options = {});

/// A matrix norm: NumPy's orders 2, -2, 1, -1, inf, -inf, "fro" and "nuc".
enum class MatrixNorm : std::uint8_t {
  two,
  minus_two,
  one,
  minus_one,
  infinity,
  minus_infinity,
  frobenius,
  nuclear,
};

struct CondOptions {
  /// Any but `two` and `minus_two` needs square matrices.
  MatrixNorm p = MatrixNorm::two;
};

/// Real [...]: the norm of each matrix times that of its inverse. For a singular matrix it is
/// infinite, or 0 under `minus_two` unless the matrix is zero. Empty matrices are refused.
TERCET_API Array cond(const Array& a, const CondOptions& options = {});

/// A = U P, or A = P U.
enum class PolarSide : std::uint8_t { right, left };

struct PolarOptions {
  /// The side on which the positive semidefinite factor stands.
  PolarSide side = PolarSide::right;
};

struct PolarResult {
  /// [..., m, n], with orthonormal columns, or rows if m < n.
  Array U;
  /// Hermitian and positive semidefinite: [..., n, n] on the right, [..., m, m] on the left.
  Array P;
};

/// The polar decomposition of each matrix of `a` [..., m, n].
TERCET_API PolarResult polar(const Array& a, const PolarOptions& options = {});

struct NuclearNormOptions {
  /// The two axes of the matrices; the last two if unset.
  std::optional<Axes> axis{};
  bool keepdims = false;
};

/// The sum of each matrix's singular values. Does not wait; NaN for a matrix that is not finite.
TERCET_API Array nuclear_norm(const Array& x, const NuclearNormOptions& options = {});

}  // namespace tercet::linalg
