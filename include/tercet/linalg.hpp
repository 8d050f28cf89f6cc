#pragma once

// Leading dimensions are a batch, and any strides and empty sizes are allowed. Integers are
// factored in float64 and half types in float32, and operands of different dtypes then promote.
// Operands are never changed.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

#include "tercet/array.hpp"

namespace tercet::linalg {

struct SolveOptions {
  /// Throws LinAlgError, with an `info` of n + 1, if x leaves a residual as large as b, as it does
  /// for a matrix that is singular to working precision. Pivots are checked in any case.
  bool check = true;
};

/// P A = L U. A structured binding gives `[lu, pivots]`.
struct TERCET_API LuFactors {
  /// [..., m, n]: U on and above the diagonal, and L, whose diagonal is 1, below it.
  Array lu;
  /// int64 [..., min(m, n)]: step i exchanged rows i and `pivots[i]`, counted from 0.
  Array pivots;
  /// int64 [...]: how many steps exchanged two different rows.
  Array swaps;
  /// int32 [...]: 0; or k if pivot k, counted from 1, is zero; or -k if it is not finite.
  Array info;

  /// bool [...]: whether a pivot is zero.
  Array singular() const;
  /// P b, for a vector [m] or matrices [..., m, k]. Waits, to check the pivots.
  Array permute(const Array& b) const;
  /// x with A x = b, for a vector [n] or matrices [..., n, k]. Waits, and throws as
  /// `linalg::solve` does.
  Array solve(const Array& b, const SolveOptions& options = {}) const;

  template <std::size_t I>
  const Array& get() const {
    return I == 0 ? lu : pivots;
  }
};

struct LuOptions {
  /// Waits for `info`, and throws LinAlgError unless it is 0.
  bool check = false;
};

/// Factors each matrix of `a` [..., m, n] with partial pivoting. Finishes on a singular matrix.
TERCET_API LuFactors lu_factor(const Array& a, const LuOptions& options = {});

/// x with a x = b, for `a` [..., n, n] and a vector [n] or matrices [..., n, k]; batches
/// broadcast. Waits; throws LinAlgError if a matrix is singular or not finite, or if x
/// overflows. Values of b that are not finite spread to their columns of x.
TERCET_API Array solve(const Array& a, const Array& b, const SolveOptions& options = {});

/// How a matrix enters a solve: as it is, transposed, or conjugate-transposed.
enum class Transpose : std::uint8_t { none, transpose, adjoint };

struct TriangularOptions {
  /// Solves with A, its transpose or its adjoint.
  Transpose trans = Transpose::none;
  /// Which triangle of `a` is read.
  bool lower = false;
  /// Takes the diagonal to be 1 without reading it.
  bool unit_diagonal = false;
  /// Throws LinAlgError if that triangle, b or x holds a value that is not finite.
  bool check_finite = true;
};

/// x with a x = b by substitution, with the shapes of `solve`. Throws LinAlgError if the diagonal
/// holds a zero or a value that is not finite. Waits, unless it is unit and `check_finite` is off.
TERCET_API Array solve_triangular(const Array& a, const Array& b,
                                  const TriangularOptions& options = {});

struct CholeskyOptions {
  /// Reads the upper triangle instead, and gives U with A = Uᴴ U.
  bool upper = false;
};

/// Factors each matrix of `a` [..., n, n] as L Lᴴ, reading its lower triangle.
/// Waits for the status; throws LinAlgError if a matrix is not positive definite.
TERCET_API Array cholesky(const Array& a, const CholeskyOptions& options = {});

struct CholeskyResult {
  /// NaN throughout for a matrix that failed.
  Array L;
  /// int32 [...]: 0, or the first pivot, counted from 1, that is not positive and finite.
  Array info;
};

/// As `cholesky`, but reports failures per matrix and does not wait.
TERCET_API CholeskyResult cholesky_ex(const Array& a, const CholeskyOptions& options = {});

/// With k = min(m, n): Q is m x k and R is k x n; or Q is m x m and R is m x n; or R alone.
enum class QrMode : std::uint8_t { reduced, complete, r };

struct QrOptions {
  /// Which factors are wanted, and their sizes.
  QrMode mode = QrMode::reduced;
};

struct QrResult {
  /// Has no columns under `QrMode::r`.
  Array Q;
  /// Upper triangular.
  Array R;
};

/// Factors each matrix of `a` [..., m, n] as Q R by Householder reflections. Does not wait;
/// values that are not finite spread to the result.
TERCET_API QrResult qr(const Array& a, const QrOptions& options = {});

/// Jacobi's method keeps the small eigenvalues of a graded positive definite matrix accurate.
enum class EighMethod : std::uint8_t { auto_, jacobi };
/// Ascending values, or descending absolute values.
enum class EighOrder : std::uint8_t { ascending, magnitude };

struct EighOptions {
  /// The algorithm.
  EighMethod method = EighMethod::auto_;
  /// How the eigenvalues are sorted.
  EighOrder order = EighOrder::ascending;
  /// A matrix that still needs rotations in this Jacobi sweep has not converged. Any other value
  /// than the default also selects Jacobi's method.
  int max_sweeps = 60;
  /// Solves A v = w B v instead, for positive definite matrices that broadcast to the shape of
  /// `a`. Their lower triangles are read, and Vᴴ B V = I.
  std::optional<Array> b{};
  /// Keeps only the positions from the first to the second, both included, of the sorted spectrum.
  std::optional<std::pair<std::int64_t, std::int64_t>> subset_by_index{};
  /// Reads the upper triangles of `a` and `b` instead.
  bool upper = false;
};

struct EighResult {
  /// Real [..., k], where k is n or the size of the subset.
  Array eigenvalues;
  /// [..., n, k], a vector in each column.
  Array eigenvectors;
};

/// The spectrum of each Hermitian matrix of `a` [..., n, n], reading its lower triangle. Waits
/// for the status; throws LinAlgError if a matrix is not finite or did not converge, if an
/// eigenvalue is too large for its type, or if `b` is not positive definite.
TERCET_API EighResult eigh(const Array& a, const EighOptions& options = {});

struct EighStatusResult {
  /// Both are NaN throughout for a matrix that failed.
  Array eigenvalues;
  /// One in each column.
  Array eigenvectors;
  /// int32 [...]: 0; or positive if not converged (for Jacobi's method, the count of entries
  /// rotated in the last sweep); -1 if not finite; -2 if an eigenvalue overflows; or n + i if pivot
  /// i of `b`, counted from 1, is not positive.
  Array info;
};

/// As `eigh`, but reports failures per matrix and does not wait.
TERCET_API EighStatusResult eigh_ex(const Array& a, const EighOptions& options = {});

/// A view of diagonal `offset` of each matrix; a positive offset is above the main one.
TERCET_API Array diagonal(const Array& a, std::int64_t offset = 0);

struct NormOptions {
  /// Vectors take any order, and default to 2. Matrices take the orders ±1, ±2 and ±infinity, and
  /// default to the Frobenius norm.
  std::optional<double> ord{};
  std::optional<Axes> axis{};
  bool keepdims = false;
};

// Norms neither overflow nor underflow unless their value does. They do not wait.

/// The norm of the values along `axis` (all of them if unset), taken as one vector.
TERCET_API Array vector_norm(const Array& x, const NormOptions& options = {});
/// The norm of the matrices along two axes (the last two if unset).
TERCET_API Array matrix_norm(const Array& x, const NormOptions& options = {});
/// NumPy's `norm`: a matrix norm if `ord` is set and two axes are reduced, else a vector norm.
TERCET_API Array norm(const Array& x, const NormOptions& options = {});

}  // namespace tercet::linalg

template <>
struct std::tuple_size<tercet::linalg::LuFactors> : std::integral_constant<std::size_t, 2> {};

template <std::size_t I>
struct std::tuple_element<I, tercet::linalg::LuFactors> {
  using type = const tercet::Array;
};
