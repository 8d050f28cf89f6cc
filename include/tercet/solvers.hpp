#pragma once

// Krylov methods. Python has these in `sparse.linalg`.
//
// `b` is a vector on the operator's device, and the work is done in the type in which the two
// combine. Every method waits, though only every few iterations. Misuse throws; a numerical
// failure is a status. With a distributed operator every rank makes the same call on its part.

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "tercet/operator.hpp"

namespace tercet::solvers {

/// Why an iteration ended.
enum class Status : std::uint8_t {
  /// The residual, computed anew from the result, meets the tolerance.
  converged,
  /// `maxiter` was reached.
  max_iterations,
  /// The residual stopped falling: restarts gain nothing, or rounding errors bound it.
  stagnation,
  /// A recurrence had to divide by zero, and starting again did not help.
  breakdown,
  /// An operand holds NaN or infinity, or the iteration overflowed.
  not_finite,
  /// The matrix is not positive definite.
  indefinite,
  indefinite_preconditioner,
  /// The matrix is singular to working precision, or past `conlim`, and `b` is outside its range.
  singular,
  /// `interrupt` returned true.
  interrupted,
};

/// The enumerator's name, such as "max_iterations".
TERCET_API std::string_view to_string(Status status);

/// How far an iterative solve has come.
struct Progress {
  /// The steps so far.
  std::int64_t iterations = 0;
  /// The method's estimate of ‖b − A x‖.
  double residual_norm = 0;
  /// The estimate at which it will stop.
  double target = 0;
};

/// An exception from any of these ends the solve and reaches the caller. If one rank has an
/// `interrupt`, all must.
struct Hooks {
  /// Gets each iterate; that of each restart, for `gmres` and `lgmres`. It makes the method wait at
  /// every iteration.
  std::function<void(const Array& x)> callback{};
  /// Is told of every iteration, a few at a time, when the method waits anyway.
  std::function<void(const Progress&)> progress{};
  /// Is asked whenever the method waits; true ends it.
  std::function<bool()> interrupt{};
};

struct SolveOptions {
  /// The start; zero by default. It is not changed.
  std::optional<Array> x0{};
  /// The goal is ‖b − A x‖ ≤ max(rtol ‖b‖, atol).
  double rtol = 1e-5;
  /// The absolute tolerance in that goal.
  double atol = 0;
  /// Defaults to 10 n. For `gmres` and `lgmres` it counts restarts, as in SciPy.
  std::optional<std::int64_t> maxiter{};
  /// Approximates the inverse of A.
  std::optional<LinearOperator> preconditioner{};
  /// Functions that follow the iteration, and may stop it.
  Hooks hooks{};
};

struct SolveResult {
  /// The solution; after a failure, the iterate with the least residual of those that were kept.
  /// When `cg` is cut short it gives its last iterate, which has the least error.
  Array x;
  /// Why the iteration ended.
  Status status = Status::converged;
  /// Steps of the method; for `gmres` and `lgmres`, inner ones.
  std::int64_t iterations = 0;
  /// ‖b − A x‖, computed from `x`.
  double residual_norm = 0;
  /// The method's estimate of that norm at the start and after each iteration.
  std::vector<double> history{};
  /// SciPy's: 0 if converged, the count that `maxiter` bounds if the goal was not reached, and
  /// negative for any other failure.
  std::int64_t info = 0;

  /// Whether `x` meets the goal.
  bool converged() const { return status == Status::converged; }
};

/// Conjugate gradients. A and the preconditioner are Hermitian and positive definite.
TERCET_API SolveResult cg(const LinearOperator& a, const Array& b,
                          const SolveOptions& options = {});

/// Solves (A − shift I) x = b for a Hermitian A, with a positive definite preconditioner. `check`
/// throws ArgumentError unless both act as Hermitian matrices on `b`.
TERCET_API SolveResult minres(const LinearOperator& a, const Array& b,
                              const SolveOptions& options = {}, double shift = 0,
                              bool check = false);

/// The stabilized biconjugate gradient method, for any square operator. It needs no adjoint.
TERCET_API SolveResult bicgstab(const LinearOperator& a, const Array& b,
                                const SolveOptions& options = {});

/// Biconjugate gradients. Needs the adjoints of A and of the preconditioner.
TERCET_API SolveResult bicg(const LinearOperator& a, const Array& b,
                            const SolveOptions& options = {});

/// Transpose-free quasi-minimal residuals. As in SciPy, an iteration takes one product with A.
TERCET_API SolveResult tfqmr(const LinearOperator& a, const Array& b,
                             const SolveOptions& options = {});

/// Conjugate gradients squared.
TERCET_API SolveResult cgs(const LinearOperator& a, const Array& b,
                           const SolveOptions& options = {});

/// Quasi-minimal residuals. Needs the adjoints of A and of the preconditioners, of which that in
/// `options` is applied on the right.
TERCET_API SolveResult qmr(const LinearOperator& a, const Array& b,
                           const SolveOptions& options = {},
                           const std::optional<LinearOperator>& left_preconditioner = {});

struct GmresOptions {
  /// Iterations between restarts.
  std::int64_t restart = 20;
  /// Lets the preconditioner differ from one use to the next, for twice the memory.
  bool flexible = false;
  /// Makes `maxiter` count iterations instead of restarts.
  bool maxiter_counts_steps = false;
};

/// Restarted GMRES. The preconditioner is applied on the right, so it minimizes ‖b − A x‖ itself.
/// If that stalls, and it is not flexible, it goes on with the preconditioner on the left.
TERCET_API SolveResult gmres(const LinearOperator& a, const Array& b,
                             const SolveOptions& options = {}, const GmresOptions& method = {});

struct LgmresOptions {
  /// Iterations between restarts, besides those on kept corrections.
  std::int64_t inner_m = 30;
  /// How many of the last corrections join each restart's space.
  std::int64_t outer_k = 3;
  /// Takes them before the Krylov vectors.
  bool prepend_outer_v = false;
  /// If not null, the corrections to start with, and afterwards those to pass to a similar solve.
  std::vector<Array>* outer_v = nullptr;
};

/// GMRES whose restarts remember their last corrections.
TERCET_API SolveResult lgmres(const LinearOperator& a, const Array& b,
                              const SolveOptions& options = {}, const LgmresOptions& method = {});

/// Which of the kept directions makes room for a new one: the oldest, or the combination that the
/// last cycle leaned on least.
enum class Truncation : std::uint8_t { oldest, smallest };

/// A direction `u`, and `c` = A u. The images c of a set of them are orthonormal.
struct KeptDirection {
  Array c;
  Array u;
};

struct GcrotmkOptions {
  /// Iterations between restarts, and as many more as there is room for further directions.
  std::int64_t m = 20;
  /// How many directions are kept. Defaults to `m`.
  std::optional<std::int64_t> k{};
  /// Which directions are dropped once there are too many.
  Truncation truncate = Truncation::oldest;
  /// If not null, the directions to start with, and afterwards those to pass to a similar solve.
  /// Each c is computed anew, so A may change.
  std::vector<KeptDirection>* directions = nullptr;
};

/// Flexible GMRES whose cycles stay orthogonal to the images of earlier corrections. `maxiter` and
/// the callback count restarts.
TERCET_API SolveResult gcrotmk(const LinearOperator& a, const Array& b,
                               const SolveOptions& options = {}, const GcrotmkOptions& method = {});

struct LeastSquaresOptions {
  /// The start; zero by default.
  std::optional<Array> x0{};
  /// Minimizes ‖b − A x‖² + damp² ‖x − x0‖².
  double damp = 0;
  /// With r the residual, the goal is ‖r‖ ≤ btol ‖b‖ + atol ‖A‖ ‖x‖ or ‖Aᴴ r‖ ≤ atol ‖A‖ ‖r‖.
  /// The first also needs r to be well below b, and the second, r to be nearly orthogonal to every
  /// column, however small.
  double atol = 1e-6;
  /// The tolerance on ‖r‖ / ‖b‖ in the first of those goals.
  double btol = 1e-6;
  /// Gives up when the estimate of A's condition passes this; 0 never does.
  double conlim = 1e8;
  /// Defaults to twice the columns for `lsqr`, and to the lesser of rows and columns for `lsmr`.
  std::optional<std::int64_t> maxiter{};
  /// Makes `lsqr` estimate the diagonal of (Aᴴ A + damp² I)⁻¹.
  bool calc_var = false;
  /// Functions that follow the iteration, and may stop it.
  Hooks hooks{};
};

struct LeastSquaresResult : SolveResult {
  /// SciPy's reason: 0 for an exact start, 1 or 2 for the two goals, 3 for `conlim`, 4 to 6 for the
  /// same at the machine's precision, and 7 for any other end.
  int istop = 0;
  /// The root of what is minimized. This and the next two are computed from `x`.
  double damped_residual_norm = 0;
  /// ‖Aᴴ r − damp² (x − x0)‖.
  double normal_residual_norm = 0;
  /// ‖x‖.
  double solution_norm = 0;
  /// An estimate of the Frobenius norm of A with `damp` times the identity below it.
  double matrix_norm = 0;
  /// An estimate of that matrix's condition number, in the same norm.
  double condition = 0;
  /// With `calc_var`.
  std::optional<Array> variance{};
};

/// Least squares by Paige and Saunders's method, for any shape. Needs the adjoint.
TERCET_API LeastSquaresResult lsqr(const LinearOperator& a, const Array& b,
                                   const LeastSquaresOptions& options = {});

/// Likewise by Fong and Saunders's, in which ‖Aᴴ r‖ falls at every step.
TERCET_API LeastSquaresResult lsmr(const LinearOperator& a, const Array& b,
                                   const LeastSquaresOptions& options = {});

}  // namespace tercet::solvers
