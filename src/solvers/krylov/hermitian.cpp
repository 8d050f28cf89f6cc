// The methods for Hermitian matrices: CG and MINRES.

#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "solvers/krylov/derivative.hpp"
#include "solvers/krylov/system.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::krylov {

namespace {

/// Halts unless `value` has the sign of the one before it, so that either definite kind passes.
void require_same_sign(const Value& value, const std::optional<Value>& before, Status cause) {
  value.engine->require_positive(before ? value / *before : abs(value), cause);
}

void run_cg(System& s, const Vector& p, const Vector& q) {
  const bool plain = s.m.is_identity();
  p.assign(s.m(s.r, p));
  Value rho = real(dot(s.r, p));
  require_same_sign(rho, {}, Status::indefinite_preconditioner);
  std::optional<Value> last_curvature;
  do {
    const Value curvature = real(dot(p, s.a(p, q)));
    require_same_sign(curvature, std::exchange(last_curvature, curvature), Status::indefinite);
    const Value alpha = rho / curvature;
    s.r -= alpha * q;
    Value next = squared_norm(s.r);
    if (!plain) s.x += alpha * p;
    s.record(sqrt(next));

    // A preconditioner may cost most of an iteration, so the last one leaves it out.
    if (!plain && !s.proceeds()) return;
    const Vector z = s.m(s.r, q);
    if (!plain) {
      next = real(dot(s.r, z));
      require_same_sign(next, rho, Status::indefinite_preconditioner);
    }
    const Value beta = next / std::exchange(rho, next);
    if (plain) s.x += alpha * p;  // here it shares a read of p
    p.assign(z + beta * p);
  } while (!plain || s.proceeds());
}

/// Compares yᴴ (A x) with (A y)ᴴ x, for unit vectors x along `b` and y along A x.
bool acts_hermitian(const LinearOperator& a, const Array& b) {
  const auto length = [&](const Array& x) {
    const auto part = linalg::vector_norm(x).item<double>();
    return a.distributed() ? std::sqrt(total(a, part * part)) : part;
  };
  const auto unit = [&](const Array& x) {
    const double size = length(x);
    return x / (size == 0 ? 1 : size);
  };
  const Array x = unit(b);
  const Array ax = a.apply(x);
  const Array y = unit(ax);
  const Array ay = a.apply(y);
  const Array gap = tercet::sum(tercet::conj(y) * ax - tercet::conj(ay) * x, {.keepdims = true});
  a.sum_over_ranks(gap);
  const double allowed = (length(ax) + length(ay)) * std::cbrt(epsilon(ax.dtype()));
  return !(tercet::abs(gap).item<double>() > allowed);
}

/// Paige and Saunders's recurrences. The Lanczos vectors are stored unnormalized, with norm beta.
void run_minres(System& s, const Vector& first) {
  Engine& on = s.engine;
  const bool plain = s.m.is_identity();
  Vector before = first[0];
  Vector current = first[1];
  Vector next = first[2];
  Vector w_before = first[3];
  Vector w = first[4];
  Vector z = plain ? current : first[5];
  Vector z_next = plain ? next : first[6];
  for (const Vector& v : {before, w_before, w}) v.clear();
  current.assign(s.r);
  const Value noise = on.constant(10 * epsilon(on.dtype()));

  Value beta = real(dot(current, s.m(current, z)));
  on.require_positive(beta, Status::indefinite_preconditioner);
  beta = sqrt(beta);
  Value beta_before = on.zero();
  Value phi_bar = beta;
  Value cosine = -on.one();
  Value sine = on.zero();
  Value delta_bar = on.zero();
  Value epsilon_next = on.zero();
  Value size = on.zero();
  do {
    const Value inverse = on.one() / beta;
    const Value back = beta / beta_before;
    next.assign(inverse * s.a(z, next) - back * before);
    const Value alpha = real(dot(z, next)) * inverse;
    next -= (alpha * inverse) * current;
    const Value square = real(dot(next, s.m(next, z_next)));
    beta_before = std::exchange(beta, sqrt(abs(square)));
    size = max(size, hypot(alpha, beta));
    const Value floor = noise * size;
    on.require_positive(size, Status::singular);
    // At the end of the Krylov space the square is 0, or rounding error of either sign.
    if (!plain) on.require_positive(square + floor * floor, Status::indefinite_preconditioner);

    const Value epsilon_now = std::exchange(epsilon_next, sine * beta);
    const Value delta = cosine * delta_bar + sine * alpha;
    const Value gamma_bar = sine * delta_bar - cosine * alpha;
    delta_bar = -(cosine * beta);
    // This is ‖A r‖ / ‖r‖.
    on.require_positive(hypot(gamma_bar, delta_bar) - floor, Status::singular);
    const Value gamma = hypot(gamma_bar, beta);
    cosine = gamma_bar / gamma;
    sine = beta / gamma;
    const Value phi = cosine * phi_bar;
    phi_bar = sine * phi_bar;

    // With a preconditioner phi_bar is in another norm, so the residual itself is followed.
    const Value kept = sine * sine;
    const Value gained = phi / gamma;
    if (plain) s.record(phi_bar);
    w_before.assign(inverse * z - epsilon_now * w_before - delta * w, on.one() / gamma);
    std::swap(w_before, w);
    s.x += phi * w;
    if (!plain) {
      s.r.assign(kept * s.r - gained * next);
      s.record(norm(s.r));
    }

    before = std::exchange(current, std::exchange(next, before));
    std::swap(z, z_next);
    if (plain) z = current;
  } while (s.proceeds());
}

}  // namespace

}  // namespace tercet::detail::krylov

namespace tercet::solvers {

using namespace detail;
using namespace detail::krylov;

namespace {

SolveResult solve_by_cg(const OpContext& call, const LinearOperator& a, const Array& b,
                        const SolveOptions& options) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System system(problem, options, {.vectors = 2, .kept_below = 0.5, .minimizes_error = true});
  const Vector first = system.vectors(2);
  system.direction = first;
  return memo.keep(system.solve_by_steps([&] { run_cg(system, first, first[1]); }), b, options,
                   {.iterate = cg, .hermitian = true});
}

void minres_shape(OpContext& call, const LinearOperator& a, const Array& b,
                  const SolveOptions& options, double shift, bool /*check*/) {
  if (!std::isfinite(shift)) fail("minres: the shift must be finite, not {}", shift);
  gives_square_solution(call, a, b, options);
}

SolveResult solve_by_minres(const OpContext& call, const LinearOperator& a, const Array& b,
                            const SolveOptions& options, double shift, bool check) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  if (check && !acts_hermitian(a, b)) fail("minres: A is not Hermitian");
  if (check && options.preconditioner && !acts_hermitian(*options.preconditioner, b)) {
    fail("minres: M is not Hermitian");
  }
  const i64 count = options.preconditioner ? 7 : 5;
  System system(problem, options, {.vectors = count, .shift = shift});
  const Vector first = system.vectors(count);
  system.direction = first[4];
  const auto again = [shift](const LinearOperator& other, const Array& side,
                             const SolveOptions& how) { return minres(other, side, how, shift); };
  return memo.keep(system.solve_by_steps([&] { run_minres(system, first); }), b, options,
                   {.iterate = again, .hermitian = true});
}

const Primitive cg_op(
    "sparse.linalg.cg", krylov_facts, square_system_shape, solve_by_cg,
    [](Samples& s) {
      cg(s.sparse_positive_definite(), s.vector(6), {.rtol = sample_tolerance(s)});
    },
    square_derivative);
const Primitive minres_op(
    "sparse.linalg.minres", krylov_facts, minres_shape, solve_by_minres,
    [](Samples& s) {
      minres(s.sparse_positive_definite(), s.vector(6), {.rtol = sample_tolerance(s)});
    },
    square_derivative);

}  // namespace

SolveResult cg(const LinearOperator& a, const Array& b, const SolveOptions& options) {
  return apply(cg_op, a, b, options);
}

SolveResult minres(const LinearOperator& a, const Array& b, const SolveOptions& options,
                   double shift, bool check) {
  return apply(minres_op, a, b, options, shift, check);
}

}  // namespace tercet::solvers
