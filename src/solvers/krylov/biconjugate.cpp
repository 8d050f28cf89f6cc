// The short recurrences for general matrices: BiCG, BiCGSTAB, CGS, QMR and TFQMR.

#include <utility>

#include "solvers/krylov/derivative.hpp"
#include "solvers/krylov/system.hpp"

namespace tercet::detail::krylov {

namespace {

/// Halts at a divisor that is lost beside the vectors that it comes from.
class BreakdownTest {
 public:
  // An inner product below the precision is noise, and yet these methods often converge past one.
  explicit BreakdownTest(Engine& on)
      : on_(on), least_(on.constant(epsilon(on.dtype()) * epsilon(on.dtype()))) {}

  void operator()(const Value& divisor, const Value& scale) const {
    on_.require_positive(abs(divisor) - least_ * scale, Status::breakdown);
  }

 private:
  Engine& on_;
  Value least_;
};

void run_bicg(System& s, const Map& a_adjoint, const Map& m_adjoint, const Vector& first) {
  const Vector shadow = first[0];
  const Vector p = first[1];
  const Vector shadow_p = first[2];
  const Vector q = first[3];
  const Vector shadow_q = first[4];
  const BreakdownTest require_usable(s.engine);
  shadow.assign(s.r);
  p.assign(s.m(s.r, q));
  shadow_p.assign(m_adjoint(shadow, shadow_q));
  Value rho = dot(shadow, p);
  do {
    require_usable(rho, s.engine.zero());
    a_adjoint(shadow_p, shadow_q);
    const Value projection = dot(shadow_p, s.a(p, q));
    const Value q_square = squared_norm(q);
    require_usable(projection, norm(shadow_p) * sqrt(q_square));
    const Value alpha = rho / projection;
    const Value shadow_alpha = conj(alpha);
    s.x += alpha * p;
    shadow -= shadow_alpha * shadow_q;
    s.r -= alpha * q;

    const Vector z = s.m(s.r, q);
    const Vector shadow_z = m_adjoint(shadow, shadow_q);
    const Value next = dot(shadow, z);
    s.record(norm(s.r));
    const Value beta = next / std::exchange(rho, next);
    const Value shadow_beta = conj(beta);
    p.assign(z + beta * p);
    shadow_p.assign(shadow_z + shadow_beta * shadow_p);
  } while (s.proceeds());
}

void run_bicgstab(System& s, const Vector& first) {
  const Vector shadow = first[0];
  const Vector p = first[1];
  const Vector v = first[2];
  const Vector t = first[3];
  const BreakdownTest require_usable(s.engine);
  const Value shadow_norm = s.engine.constant(s.start_norm());
  shadow.assign(s.r);
  p.assign(s.r);
  Value rho = squared_norm(s.r);
  do {
    const Vector p_hat = s.m(p, first[4]);
    const Value projection = dot(shadow, s.a(p_hat, v));
    require_usable(projection, norm(v) * shadow_norm);
    const Value alpha = rho / projection;
    s.r -= alpha * v;

    const Vector r_hat = s.m(s.r, first[5]);
    s.a(r_hat, t);
    const Value t_square = squared_norm(t);
    const Value omega = conj(dot(s.r, t)) / t_square;
    s.engine.require_positive(s.engine.one() + abs(omega), Status::not_finite);
    s.x += alpha * p_hat + omega * r_hat;
    s.r -= omega * t;
    const Value next = dot(shadow, s.r);
    const Value r_norm = norm(s.r);
    s.record(r_norm);
    require_usable(omega, s.engine.zero());
    require_usable(next, r_norm * shadow_norm);
    const Value beta = next / std::exchange(rho, next) * (alpha / omega);
    p.assign(s.r + beta * p - (beta * omega) * v);
  } while (s.proceeds());
}

void run_cgs(System& s, const Vector& first) {
  const Vector shadow = first[0];
  const Vector p = first[1];
  const Vector q = first[2];
  const Vector u = first[3];
  const Vector v = first[4];
  const BreakdownTest require_usable(s.engine);
  const Value shadow_norm = s.engine.constant(s.start_norm());
  for (const Vector& copy : {shadow, p, u}) copy.assign(s.r);
  Value rho = squared_norm(s.r);
  do {
    const Value projection = dot(shadow, s.a(s.m(p, first[5]), v));
    require_usable(projection, norm(v) * shadow_norm);
    const Value alpha = rho / projection;
    q.assign(u - alpha * v);
    u += q;

    const Vector u_hat = s.m(u, first[5]);
    s.r -= alpha * s.a(u_hat, v);
    s.x += alpha * u_hat;
    const Value next = dot(shadow, s.r);
    const Value r_norm = norm(s.r);
    s.record(r_norm);
    require_usable(next, r_norm * shadow_norm);
    const Value beta = next / std::exchange(rho, next);
    const Value beta_squared = beta * beta;
    u.assign(s.r + beta * q);
    p.assign(u + beta * q + beta_squared * p);
  } while (s.proceeds());
}

/// Freund's method, preconditioned on the right. The residual has a recurrence of its own, since
/// the quasi-residual only bounds it.
void run_tfqmr(System& s, const Vector& first) {
  Engine& on = s.engine;
  const Vector shadow = first[0];
  const Vector d = first[1];
  const Vector a_d = first[2];
  const Vector u = first[3];
  const Vector a_u = first[4];
  const Vector v = first[5];
  const Vector w = first[6];
  const BreakdownTest require_usable(on);
  const Value shadow_norm = on.constant(s.start_norm());
  for (const Vector& zero : {d, a_d, v}) zero.clear();
  for (const Vector& copy : {shadow, u, w}) copy.assign(s.r);
  Value rho = squared_norm(s.r);
  Value tau = shadow_norm;
  Value alpha = on.zero();
  Value memory = on.zero();
  bool opens_pair = true;
  do {
    const Vector u_hat = s.m(u, first[7]);
    s.a(u_hat, a_u);
    if (opens_pair) {
      require_usable(rho, on.zero());
      v += a_u;
      const Value projection = dot(shadow, v);
      require_usable(projection, norm(v) * shadow_norm);
      alpha = rho / projection;
    }
    const Value kept = memory / alpha;
    d.assign(u_hat + kept * d);
    a_d.assign(a_u + kept * a_d);
    w -= alpha * a_u;
    const Value next = opens_pair ? rho : dot(shadow, w);
    const Value theta = norm(w) / tau;
    const Value cosine = on.one() / hypot(on.one(), theta);
    const Value sine = theta * cosine;
    const Value eta = cosine * cosine * alpha;
    tau = tau * sine;
    memory = sine * sine * alpha;
    const Value beta = next / std::exchange(rho, next);
    const Value beta_squared = beta * beta;
    s.x += eta * d;
    if (opens_pair) {
      u -= alpha * v;
    } else {
      u.assign(w + beta * u);
      v.assign(beta * a_u + beta_squared * v);
    }
    s.r -= eta * a_d;
    s.record(norm(s.r));
    opens_pair = !opens_pair;
  } while (s.proceeds());
}

/// The maps of QMR besides A and the right preconditioner.
struct QmrMaps {
  Map left;
  Map left_adjoint;
  Map right_adjoint;
  Map a_adjoint;
};

/// Freund and Nachtigal's coupled two-term recurrences, without look-ahead. v and y are stored
/// unnormalized, rho times too long, and w and z xi times.
void run_qmr(System& s, const QmrMaps& maps, const Vector& first) {
  Engine& on = s.engine;
  const Vector v = first[0];
  const Vector w = first[1];
  const Vector p = first[2];
  const Vector q = first[3];
  const Vector a_p = first[4];
  const Vector d = first[5];
  const Vector a_d = first[6];
  const Vector spare = first[7];
  const BreakdownTest require_usable(on);
  for (const Vector& zero : {p, q, d, a_d}) zero.clear();
  v.assign(s.r);
  w.assign(s.r);
  const Vector y = maps.left(v, first[8]);
  const Vector z = maps.right_adjoint(w, first[9]);
  Value rho = norm(y);
  Value xi = norm(z);
  Value overlap = dot(z, y);
  Value pivot = on.zero();
  Value gamma = on.one();
  Value theta = on.zero();
  Value eta = -on.one();
  do {
    const Value delta = overlap / rho / xi;
    require_usable(delta, on.one());
    const Value ratio = delta / pivot;
    const Value y_factor = on.one() / rho;
    const Value z_factor = on.one() / xi;
    const Value p_factor = xi * ratio;
    const Value q_factor = rho * conj(ratio);
    p.assign(y_factor * s.m(y, spare) - p_factor * p);
    q.assign(z_factor * maps.left_adjoint(z, spare) - q_factor * q);

    pivot = dot(q, s.a(p, a_p));
    const Value q_square = squared_norm(q);
    const Value a_p_norm = norm(a_p);
    require_usable(pivot, sqrt(q_square) * a_p_norm);
    const Value beta = pivot / delta;
    const Value v_factor = beta * y_factor;
    const Value w_factor = conj(beta) * z_factor;
    w.assign(maps.a_adjoint(q, spare) - w_factor * w);
    v.assign(a_p - v_factor * v);
    maps.left(v, y);
    maps.right_adjoint(w, z);
    const Value y_square = squared_norm(y);
    overlap = dot(z, y);
    xi = norm(z);

    const Value rho_before = std::exchange(rho, sqrt(y_square));
    const Value theta_before = std::exchange(theta, rho / (gamma * abs(beta)));
    const Value gamma_before = std::exchange(gamma, on.one() / hypot(on.one(), theta));
    on.require_positive(gamma, Status::breakdown);
    const Value change = gamma / gamma_before;
    eta = -(eta * (rho_before / beta) * change * change);
    const Value memory = theta_before * gamma * theta_before * gamma;
    d.assign(eta * p + memory * d);
    s.x += d;
    a_d.assign(eta * a_p + memory * a_d);
    s.r -= a_d;
    s.record(norm(s.r));
  } while (s.proceeds());
}

/// For a method whose last `optional` vectors are touched only with a preconditioner.
Method erratic(i64 vectors, i64 optional, bool preconditioned) {
  return {.vectors = vectors - (preconditioned ? 0 : optional), .kept_below = 1};
}

}  // namespace

}  // namespace tercet::detail::krylov

namespace tercet::solvers {

using namespace detail;
using namespace detail::krylov;

namespace {

SolveResult solve_by_bicgstab(const OpContext& call, const LinearOperator& a, const Array& b,
                              const SolveOptions& options) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System system(problem, options, erratic(6, 2, options.preconditioner.has_value()));
  const Vector first = system.vectors();
  system.direction = first[1];
  return memo.keep(system.solve_by_steps([&] { run_bicgstab(system, first); }), b, options,
                   {bicgstab});
}

SolveResult solve_by_cgs(const OpContext& call, const LinearOperator& a, const Array& b,
                         const SolveOptions& options) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System system(problem, options, erratic(6, 1, options.preconditioner.has_value()));
  const Vector first = system.vectors();
  system.direction = first[1];
  return memo.keep(system.solve_by_steps([&] { run_cgs(system, first); }), b, options, {cgs});
}

SolveResult solve_by_tfqmr(const OpContext& call, const LinearOperator& a, const Array& b,
                           const SolveOptions& options) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System system(problem, options, erratic(8, 1, options.preconditioner.has_value()));
  const Vector first = system.vectors();
  system.direction = first[1];
  return memo.keep(system.solve_by_steps([&] { run_tfqmr(system, first); }), b, options, {tfqmr});
}

/// The shape rule of a method that needs adjoints.
void two_sided_shape(OpContext& call, const LinearOperator& a, const Array& b,
                     const SolveOptions& options,
                     const std::optional<LinearOperator>& left_preconditioner) {
  gives_square_solution(call, a, b, options, left_preconditioner);
  require_adjoint(call.name(), "A", a);
  for (const auto& m : {options.preconditioner, left_preconditioner}) {
    if (m) require_adjoint(call.name(), "the preconditioner", *m);
  }
}

void bicg_shape(OpContext& call, const LinearOperator& a, const Array& b,
                const SolveOptions& options) {
  two_sided_shape(call, a, b, options, {});
}

SolveResult solve_by_bicg(const OpContext& call, const LinearOperator& a, const Array& b,
                          const SolveOptions& options) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System system(problem, options, erratic(5, 0, true));
  const Vector first = system.vectors();
  system.direction = first[1];
  std::optional<std::pair<Map, Map>> adjoints;
  SolveResult found = system.solve_by_steps([&] {
    if (!adjoints) adjoints = {system.a.adjoint(), system.m.adjoint()};
    run_bicg(system, adjoints->first, adjoints->second, first);
  });
  return memo.keep(std::move(found), b, options, {bicg});
}

SolveResult solve_by_qmr(const OpContext& call, const LinearOperator& a, const Array& b,
                         const SolveOptions& options,
                         const std::optional<LinearOperator>& left_preconditioner) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System system(problem, options, erratic(10, 2, options.preconditioner || left_preconditioner));
  const Vector first = system.vectors();
  system.direction = first[2];
  std::optional<QmrMaps> maps;
  SolveResult found = system.solve_by_steps([&] {
    if (!maps) {
      Map left = Map::preconditioner(system.engine, left_preconditioner);
      system.balance(left);
      maps = {left, left.adjoint(), system.m.adjoint(), system.a.adjoint()};
    }
    run_qmr(system, *maps, first);
  });
  Recipe recipe{[](const LinearOperator& other, const Array& side, const SolveOptions& how) {
    return qmr(other, side, how);
  }};
  // Together the two approximate the inverse.
  if (const auto& left = left_preconditioner) {
    recipe.preconditioner = options.preconditioner ? *options.preconditioner * *left : *left;
  }
  return memo.keep(std::move(found), b, options, std::move(recipe));
}

const Primitive bicg_op(
    "sparse.linalg.bicg", krylov_facts, bicg_shape, solve_by_bicg,
    [](Samples& s) { bicg(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);
const Primitive tfqmr_op(
    "sparse.linalg.tfqmr", krylov_facts, square_system_shape, solve_by_tfqmr,
    [](Samples& s) { tfqmr(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);
const Primitive bicgstab_op(
    "sparse.linalg.bicgstab", krylov_facts, square_system_shape, solve_by_bicgstab,
    [](Samples& s) { bicgstab(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);
const Primitive cgs_op(
    "sparse.linalg.cgs", krylov_facts, square_system_shape, solve_by_cgs,
    [](Samples& s) { cgs(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);
const Primitive qmr_op(
    "sparse.linalg.qmr", krylov_facts, two_sided_shape, solve_by_qmr,
    [](Samples& s) { qmr(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);

}  // namespace

SolveResult bicg(const LinearOperator& a, const Array& b, const SolveOptions& options) {
  return apply(bicg_op, a, b, options);
}

SolveResult tfqmr(const LinearOperator& a, const Array& b, const SolveOptions& options) {
  return apply(tfqmr_op, a, b, options);
}

SolveResult bicgstab(const LinearOperator& a, const Array& b, const SolveOptions& options) {
  return apply(bicgstab_op, a, b, options);
}

SolveResult cgs(const LinearOperator& a, const Array& b, const SolveOptions& options) {
  return apply(cgs_op, a, b, options);
}

SolveResult qmr(const LinearOperator& a, const Array& b, const SolveOptions& options,
                const std::optional<LinearOperator>& left_preconditioner) {
  return apply(qmr_op, a, b, options, left_preconditioner);
}

}  // namespace tercet::solvers
