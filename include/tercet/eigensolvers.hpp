#pragma once

// A few eigenvalues or singular values of a large operator. Python has these in `sparse.linalg`.
//
// The long vectors stay on the operator's device, and only the small projected problem is solved on
// the host, so these wait at every iteration. A pair counts as converged only once its residual has
// been computed anew from the operator. Values that are not finite are a LinAlgError.

#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tercet/error.hpp"
#include "tercet/operator.hpp"

namespace tercet::solvers {

/// Which end of the spectrum is wanted. For a real matrix, imaginary parts count by their size.
enum class Which : std::uint8_t {
  largest_magnitude,
  smallest_magnitude,
  largest_real,
  smallest_real,
  /// These two are only for `eigs`.
  largest_imaginary,
  smallest_imaginary,
  /// Only for `eigsh`: half from each end, and an odd one from the top.
  both_ends,
};

/// Reads SciPy's "LM", "SM", "LA" or "LR", "SA" or "SR", "LI", "SI" or "BE".
TERCET_API Which parse_which(std::string_view name);

/// How far an eigensolver has come.
struct EigenProgress {
  /// Restarts; for `lobpcg`, steps.
  std::int64_t iterations = 0;
  /// How many of the wanted pairs seem to have converged.
  std::int64_t converged = 0;
  /// The largest estimate of a wanted pair's residual.
  double residual_norm = 0;
};

/// An exception from either ends the iteration and reaches the caller.
struct EigenHooks {
  /// Is told of every iteration.
  std::function<void(const EigenProgress&)> progress{};
  /// Is asked before every product; true throws Cancelled.
  std::function<bool()> interrupt{};
};

/// The k eigenvalues and eigenvectors that an eigensolver found.
struct Eigenpairs {
  /// [k]
  Array eigenvalues;
  /// [n, k], a vector in each column.
  Array eigenvectors;
  /// ‖A x − λ M x‖ for each pair, computed from the result.
  std::vector<double> residual_norms{};
  /// Restarts; for `lobpcg`, steps.
  std::int64_t iterations = 0;
  /// How many vectors the iteration's operator was applied to.
  std::int64_t products = 0;
};

/// An iteration ended before all its pairs converged. `info` is the count of the others.
class TERCET_API NoConvergence : public LinAlgError {
 public:
  NoConvergence(const std::string& message, std::int64_t missing, Eigenpairs found)
      : LinAlgError(message, 0, missing), found_(std::make_shared<Eigenpairs>(std::move(found))) {}

  /// Those that did converge. For `svds`, singular values and the vectors of the shorter side.
  const Eigenpairs& found() const noexcept { return *found_; }

 private:
  std::shared_ptr<const Eigenpairs> found_;
};

/// What `eigsh`, `eigs` and `svds` share.
struct KrylovOptions {
  /// How many are wanted, from 1 to n.
  std::int64_t k = 6;
  /// The part of the spectrum that is wanted.
  Which which = Which::largest_magnitude;
  /// The start, [n]. The default is random, and depends on `seed` and n alone.
  std::optional<Array> v0{};
  std::uint64_t seed = 0;
  /// The size of the basis, which is raised to k + 8. Defaults to max(2 k + 1, k + 30).
  std::optional<std::int64_t> ncv{};
  /// The most restarts. Defaults to 10 n.
  std::optional<std::int64_t> maxiter{};
  /// The residual's size beside the eigenvalue; 0 asks for what rounding allows.
  double tol = 0;
  /// Functions that follow the iteration, and may stop it.
  EigenHooks hooks{};
};

/// What an eigenvalue λ becomes under a shift σ: 1 / (λ − σ), λ / (λ − σ) or (λ + σ) / (λ − σ).
enum class ShiftMode : std::uint8_t { normal, buckling, cayley };

/// Turns A x = λ x into A x = λ M x, or looks near a shift. Inverses that are not given are made by
/// `splu`, on the host, which needs matrices rather than functions.
struct Pencil {
  /// For `eigsh`, Hermitian and positive definite. Under a shift it may be semidefinite, and under
  /// `buckling` A is the one that must be so.
  std::optional<LinearOperator> m{};
  /// `which` then ranks the transformed eigenvalues, so by default those nearest to it are found.
  std::optional<std::complex<double>> sigma{};
  /// Any but `normal` is only for `eigsh`.
  ShiftMode mode = ShiftMode::normal;
  /// Applies the inverse of M; only without a shift.
  std::optional<LinearOperator> m_inverse{};
  /// Applies the inverse of A − σ M.
  std::optional<LinearOperator> shifted_inverse{};
};

/// Eigenpairs of a Hermitian operator by thick-restart Lanczos, in ascending order and with
/// Xᴴ M X = I. Throws NoConvergence, and ArgumentError if a probe shows that A or M is not
/// Hermitian.
TERCET_API Eigenpairs eigsh(const LinearOperator& a, const KrylovOptions& options = {},
                            const Pencil& pencil = {});

/// Eigenpairs of any square operator by the Krylov-Schur method. They are complex, the most wanted
/// comes first, and vectors have length 1. Throws NoConvergence.
TERCET_API Eigenpairs eigs(const LinearOperator& a, const KrylovOptions& options = {},
                           const Pencil& pencil = {});

/// The part of a complex shifted inverse that `eigs` iterates on.
enum class ShiftPart : std::uint8_t { real, imaginary };

/// The same for real operators under a complex shift, in real arithmetic. `which` ranks the
/// eigenvalues of that part of (A − σ M)⁻¹ M, so conjugates are found together. It has no
/// derivative.
TERCET_API Eigenpairs eigs(const LinearOperator& a, const KrylovOptions& options,
                           const Pencil& pencil, ShiftPart part);

/// The k singular values and vectors that `svds` found.
struct SingularTriplets {
  /// [rows, k]
  Array U;
  /// Real [k], ascending.
  Array S;
  /// [k, cols]
  Array Vh;
  /// The larger of ‖A v − s u‖ and ‖Aᴴ u − s v‖ for each, computed from the result.
  std::vector<double> residual_norms{};
  /// Restarts.
  std::int64_t iterations = 0;
  /// How many vectors the iteration's operator was applied to.
  std::int64_t products = 0;
};

/// The largest or smallest singular values of an operator that has an adjoint. Here n is the lesser
/// of its sizes. Throws NoConvergence.
TERCET_API SingularTriplets svds(const LinearOperator& a, const KrylovOptions& options = {});

struct LobpcgOptions {
  /// Solves A x = λ B x, for a positive definite B.
  std::optional<LinearOperator> b{};
  /// Approximates the inverse of A.
  std::optional<LinearOperator> preconditioner{};
  /// [n, c]: the vectors are kept B-orthogonal to these columns, along which residuals do not
  /// count.
  std::optional<Array> constraints{};
  /// The goal for each residual's norm. Defaults to √eps times the norms of A and of the vector.
  std::optional<double> tol{};
  /// The most steps.
  std::int64_t maxiter = 20;
  /// Finds the largest eigenvalues, or else the smallest.
  bool largest = true;
  /// Functions that follow the iteration, and may stop it.
  EigenHooks hooks{};
};

struct LobpcgResult : Eigenpairs {
  /// Whether every residual reached the tolerance.
  bool converged = false;
  /// For the start and after each step, k values.
  std::vector<std::vector<double>> eigenvalue_history{};
  /// The norms of the residuals, at the same times.
  std::vector<std::vector<double>> residual_history{};
};

/// The largest or smallest eigenpairs of a Hermitian operator, the outermost first, from the
/// independent columns of `x` [n, k]. As in SciPy, not converging is no error: the result is then
/// the last iterate, whose eigenvalues are the best so far.
TERCET_API LobpcgResult lobpcg(const LinearOperator& a, const Array& x,
                               const LobpcgOptions& options = {});

}  // namespace tercet::solvers
