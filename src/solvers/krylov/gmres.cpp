// GMRES, flexible GMRES, LGMRES and GCROT. The device builds the basis by classical Gram-Schmidt,
// which reads it twice in a step, and the host solves the small problem from a few columns at a
// time.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "solvers/krylov/derivative.hpp"
#include "solvers/krylov/hessenberg.hpp"
#include "solvers/krylov/recycled.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail::krylov {

namespace {

// The columns that may wait on the device for the host.
constexpr i64 most_waiting = 10;
// Past this many steps of a cycle, every vector is orthogonalized twice.
constexpr i64 longest_single_pass = 32;
// A cycle that leaves more of the residual than this would need thousands like it.
constexpr double stalled_at = 0.995;

struct Plan {
  /// The Krylov steps of a cycle.
  i64 inner;
  /// The most corrections that are kept.
  i64 outer = 0;
  bool outer_first = false;
  bool flexible = false;
  /// Whether `maxiter` counts steps rather than cycles.
  bool counts_steps = false;
  /// For GCROT: the most directions that it keeps. A cycle takes a step more for each that it
  /// lacks.
  i64 recycled = 0;
  solvers::Truncation truncation{};

  i64 width() const { return inner + outer + recycled; }
};

Method method_for(const Plan& plan, i64 maxiter) {
  const i64 width = plan.width();
  return {.vectors = width + 2 + plan.outer + (plan.flexible ? width : 0) + 2 * plan.recycled,
          .reserved_scalars = (most_waiting + 3) * (width + 2) + (most_waiting + 1) * plan.recycled,
          .limit = plan.counts_steps || maxiter == 0 ? maxiter : std::numeric_limits<i64>::max()};
}

/// The basis starts with the system's residual, and its vectors are not normalized: that would be
/// a pass of its own.
class Gmres {
 public:
  Gmres(const Problem& problem, const solvers::SolveOptions& options, const Plan& plan)
      : plan_(plan),
        size_(problem.size),
        most_cycles_(options.maxiter.value_or(10 * problem.size)),
        system_(problem, options, method_for(plan, most_cycles_)),
        on_(system_.engine),
        epsilon_(epsilon(on_.dtype())),
        basis_(system_.vectors(plan.width())[-1]),
        spare_(system_.vectors(2)),
        outer_(system_.vectors(plan.outer)),
        preconditioned_(system_.vectors(plan.flexible ? plan.width() : 0)),
        squares_(on_.reserve(plan.width() + 1)),
        waiting_(on_.reserve(most_waiting * (plan.width() + 1))),
        factors_(on_.reserve(2 * (plan.width() + 1))),
        recycled_(system_, plan.recycled, spare_),
        leanings_(on_.reserve(most_waiting * plan.recycled)),
        always_twice_(!system_.m.is_identity()) {}

  /// Starts with these corrections, the oldest first.
  void recall(const std::vector<Array>& corrections) {
    for (const Array& correction : corrections) {
      load(correction, 0, spare_);
      remember(spare_);
    }
  }

  std::vector<Array> corrections() const {
    std::vector<Array> copies;
    for (i64 i = remembered_ - outer_count(); i < remembered_; ++i) {
      copies.push_back(outer_[i % plan_.outer].array().copy());
    }
    return copies;
  }

  Recycled& recycled() { return recycled_; }

  solvers::SolveResult solve() {
    solvers::SolveResult result = system_.solve([&] {
      const Status end = cycle();
      system_.monitor.call_back([&] { return system_.iterate(); });
      const bool spent = !plan_.counts_steps && ++cycles_ >= most_cycles_;
      return spent && allows_another_run(end) ? Status::max_iterations : end;
    });
    if (result.info > 0 && !plan_.counts_steps) result.info = std::max<i64>(cycles_, 1);
    return result;
  }

 private:
  /// What a step multiplies: a vector of the basis, or a correction.
  struct Source {
    i64 index;
    bool outer;
  };

  i64 outer_count() const { return std::min(remembered_, plan_.outer); }

  void remember(const Vector& correction) {
    const double size = plan_.outer > 0 ? on_.measure(correction) : 0;
    if (!std::isnormal(size)) return;
    load(correction.array() / size, 0, outer_[remembered_++ % plan_.outer]);
  }

  Source source_of(i64 j) const {
    if (plan_.outer == 0) return {j, false};
    if (!plan_.outer_first)
      return j < plan_.inner ? Source{j, false} : Source{j - plan_.inner, true};
    return j < outer_count() ? Source{j, true} : Source{j == outer_count() ? 0 : j, false};
  }

  /// The multiples of the first basis vectors that make up `w`.
  void project(const Vector& w, const Value& multiples) {
    for (i64 first = 0; first < multiples.count; first += most_sums) {
      const i64 count = std::min<i64>(most_sums, multiples.count - first);
      on_.compute(ScalarOp::divide, multiples.part(first, count), on_.dots(basis_[first], count, w),
                  squares_.part(first, count));
    }
  }

  /// Makes basis vector j + 1, and writes j + 1 multiples and its squared norm to `column`.
  /// `leaning` gets its multiples of the recycled images.
  void step(i64 j, const Value& column, const Value& leaning, bool twice) {
    const Source source = source_of(j);
    const Vector operand = (source.outer ? outer_ : basis_)[source.index];
    const Vector w = basis_[j + 1];
    if (on_left_) {
      system_.m(system_.a(operand, spare_), w);
    } else if (source.outer) {
      system_.a(operand, w);
    } else {
      system_.a(system_.m(operand, plan_.flexible ? preconditioned_[j] : spare_), w);
    }
    recycled_.deflate(w, leaning);
    Value multiples = column.part(0, j + 1);
    project(w, multiples);
    if (twice) {
      w -= multiples * basis_;
      const Value rest = factors_.part(0, j + 1);
      project(w, rest);
      on_.compute(ScalarOp::add, multiples, multiples, rest);
      multiples = rest;
    }
    const Value scale = source.outer ? on_.one() : on_.one() / sqrt(squares_.part(source.index));
    w.assign(w - multiples * basis_, scale);
    on_.copy(squared_norm(w), squares_.part(j + 1));
    on_.copy(squares_.part(j + 1), column.part(j + 1));
  }

  /// What brings the operand of step j to norm 1.
  double scale_of(i64 j) const {
    const Source source = source_of(j);
    return source.outer ? 1 : 1 / norms_[source.index];
  }

  /// Adds what a step wrote to `h`, and tells why the cycle ends there, if it does.
  std::optional<Status> absorb(Hessenberg& h, const Number* written) {
    const i64 j = h.columns();
    Hessenberg::Column column(j + 2);
    for (i64 i = 0; i <= j; ++i) column[i] = written[i] * (norms_[i] * scale_of(j));
    const double rest = norms_.emplace_back(std::sqrt(written[j + 1].real()));
    column[j + 1] = rest;
    const double whole = length(column);
    if (!std::isfinite(whole)) return Status::not_finite;
    const bool independent = h.add(std::move(column));
    system_.monitor.note(h.residual());
    if (!independent && source_of(j).outer) return Status::stagnation;
    if (!independent) return plan_.flexible ? Status::breakdown : Status::singular;
    if (h.residual() <= system_.goal() || rest <= epsilon_ * whole) return Status::converged;
    // One pass loses orthogonality as the square of either ratio.
    const double cancelled = std::min(rest / whole, h.residual() / norms_[0]);
    twice_ = twice_ || cancelled < std::pow(epsilon_, 0.2);
    return {};
  }

  Status extend(Hessenberg& h) {
    const i64 kept = recycled_.count();
    const bool weighs = plan_.truncation == solvers::Truncation::smallest && recycled_.is_full();
    const i64 width = std::min(plan_.inner + outer_count() + plan_.recycled - kept, size_ - kept);
    while (h.columns() < width) {
      const i64 first = h.columns();
      const i64 count = system_.monitor.batch(std::min(most_waiting, width - first));
      const i64 pitch = first + count + 1;
      for (i64 i = 0; i < count; ++i) {
        step(first + i, waiting_.part(i * pitch), leanings_.part(i * kept, kept),
             twice_ || first + i >= longest_single_pass);
      }
      const std::vector<Number> written = on_.read(waiting_.part(0, count * pitch));
      if (weighs) recycled_.note_leanings(on_.read(leanings_.part(0, count * kept)));
      for (i64 i = 0; i < count; ++i) {
        if (const auto end = absorb(h, &written[i * pitch])) return *end;
      }
      if (const auto end = system_.monitor.must_end()) return *end;
    }
    return Status::stagnation;
  }

  /// Has later cycles orthogonalize twice if this one's last vector leans on its first.
  void check_orthogonality(i64 last) {
    if (always_twice_ || last < 2) return;
    const double overlap = std::abs(on_.read(dot(basis_, basis_[last]))[0]);
    always_twice_ = overlap > std::sqrt(epsilon_) * norms_[0] * norms_[last];
  }

  /// Moves x by the combination `y` of the steps' operands.
  void update(const Hessenberg::Column& y) {
    const double weight = on_left_ ? left_norm_ / system_.start_norm() : 1;
    // Those of the basis, or of the stored vectors, and then those of the corrections.
    const i64 count = std::ssize(y);
    std::vector<Number> factors(count + outer_count());
    for (i64 j = 0; j < count; ++j) {
      const Source source = source_of(j);
      factors[source.outer ? count + source.index : source.index] = y[j] * (scale_of(j) * weight);
    }
    on_.write(factors_, factors);
    Combination change = factors_.part(0, count) * (plan_.flexible ? preconditioned_ : basis_);
    if (!plan_.flexible && !on_left_ && !system_.m.is_identity()) {
      spare_.assign(change);
      change = system_.m(spare_, spare_[1]);
    }
    if (plan_.recycled > 0) {
      spare_.assign(change);
      return recycled_.add_and_advance();
    }
    if (plan_.outer == 0) return system_.x += change;
    spare_.assign(change + factors_.part(count, outer_count()) * outer_);
    system_.x += spare_;
    remember(spare_);
  }

  /// Replaces the residual with its product with the preconditioner, brought to the same norm.
  bool precondition_residual() {
    const double before = std::exchange(left_norm_, on_.measure(system_.m(basis_, spare_)));
    if (!std::isnormal(left_norm_)) return false;
    basis_.assign(spare_, on_.constant(system_.start_norm() / left_norm_));
    if (left_norm_ < (1 - 100 * epsilon_) * before) system_.vouch();
    return true;
  }

  Status cycle() {
    if (on_left_ && !precondition_residual()) return Status::stagnation;
    return build_and_update();
  }

  Status build_and_update() {
    norms_ = {recycled_.begin_cycle()};
    if (norms_[0] <= system_.goal() && recycled_.count() > 0) return Status::converged;
    Hessenberg h(norms_[0], epsilon_);
    twice_ = always_twice_;
    on_.array(squares_.part(0)).fill(norms_[0] * norms_[0]);
    const Status end = extend(h);
    if (end == Status::stagnation && plan_.outer_first && h.columns() < outer_count()) {
      remembered_ = 0;  // the corrections depend on each other, and left no room for the rest
      return build_and_update();
    }
    if (end == Status::stagnation) check_orthogonality(h.columns());
    recycled_.drop_least_used(h, norms_);
    if (const auto y = h.solve(system_.goal()); !y.empty()) update(y);
    // If the rows differ much in scale, restarts may stall in the plain norm and not in the other.
    if (!on_left_ && !plan_.flexible && !system_.m.is_identity() && end == Status::stagnation &&
        h.residual() > stalled_at * system_.start_norm()) {
      on_left_ = true;
      system_.vouch();
    }
    return end;
  }

  Plan plan_;
  i64 size_;
  i64 most_cycles_;
  System system_;
  Engine& on_;
  double epsilon_;
  Vector basis_;
  /// Two.
  Vector spare_;
  /// A ring of corrections, each of norm 1.
  Vector outer_;
  Vector preconditioned_;
  /// The squared norms of the basis, and on the host the norms.
  Value squares_;
  std::vector<double> norms_;
  Value waiting_;
  Value factors_;
  Recycled recycled_;
  Value leanings_;
  /// A preconditioner makes the residual fall fast, which one pass does not survive.
  bool always_twice_;
  bool twice_ = false;
  /// The preconditioner's side, and there the norm of its product with the residual.
  bool on_left_ = false;
  double left_norm_ = std::numeric_limits<double>::infinity();
  i64 remembered_ = 0;
  i64 cycles_ = 0;
};

}  // namespace

}  // namespace tercet::detail::krylov

namespace tercet::solvers {

using namespace detail;
using namespace detail::krylov;

namespace {

void gmres_shape(OpContext& call, const LinearOperator& a, const Array& b,
                 const SolveOptions& options, const GmresOptions& method) {
  require_at_least("gmres", "restart", method.restart, 1);
  gives_square_solution(call, a, b, options);
}

SolveResult solve_by_gmres(const OpContext& call, const LinearOperator& a, const Array& b,
                           const SolveOptions& options, const GmresOptions& method) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  const Plan plan{.inner = std::min(method.restart, problem.size),
                  .flexible = method.flexible && options.preconditioner,
                  .counts_steps = method.maxiter_counts_steps};
  const auto again = [method](const LinearOperator& other, const Array& side,
                              const SolveOptions& how) { return gmres(other, side, how, method); };
  return memo.keep(Gmres(problem, options, plan).solve(), b, options, {again});
}

void lgmres_shape(OpContext& call, const LinearOperator& a, const Array& b,
                  const SolveOptions& options, const LgmresOptions& method) {
  require_at_least("lgmres", "inner_m", method.inner_m, 1);
  require_at_least("lgmres", "outer_k", method.outer_k, 0);
  gives_square_solution(call, a, b, options);
}

SolveResult solve_by_lgmres(const OpContext& call, const LinearOperator& a, const Array& b,
                            const SolveOptions& options, const LgmresOptions& method) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  const std::vector<Array> given =
      method.outer_v != nullptr ? *method.outer_v : std::vector<Array>{};
  for (const Array& v : given) require_vector("lgmres", "each of outer_v", v, a.cols(), a);
  const i64 inner = std::min(method.inner_m, problem.size);
  Gmres solver(problem, options,
               {inner, std::min(method.outer_k, problem.size / 2), method.prepend_outer_v});
  solver.recall(given);
  SolveResult result = solver.solve();
  if (method.outer_v != nullptr) *method.outer_v = solver.corrections();
  const LgmresOptions afresh{method.inner_m, method.outer_k, method.prepend_outer_v};
  const auto again = [afresh](const LinearOperator& other, const Array& side,
                              const SolveOptions& how) { return lgmres(other, side, how, afresh); };
  return memo.keep(std::move(result), b, options, {again});
}

void gcrotmk_shape(OpContext& call, const LinearOperator& a, const Array& b,
                   const SolveOptions& options, const GcrotmkOptions& method) {
  require_at_least("gcrotmk", "m", method.m, 1);
  require_at_least("gcrotmk", "k", method.k.value_or(0), 0);
  gives_square_solution(call, a, b, options);
}

SolveResult solve_by_gcrotmk(const OpContext& call, const LinearOperator& a, const Array& b,
                             const SolveOptions& options, const GcrotmkOptions& method) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  std::vector<Array> given;
  for (const KeptDirection& kept :
       method.directions != nullptr ? *method.directions : std::vector<KeptDirection>{}) {
    require_vector("gcrotmk", "each kept direction", given.emplace_back(kept.u), a.cols(), a);
  }
  const i64 room = std::max({method.k.value_or(method.m), std::ssize(given), i64{1}});
  Gmres solver(problem, options,
               {.inner = std::min(method.m, problem.size),
                .flexible = options.preconditioner.has_value(),
                .recycled = std::min(room, problem.size),
                .truncation = method.truncate});
  solver.recycled().recall(std::move(given));
  SolveResult result = solver.solve();
  if (method.directions != nullptr) {
    solver.recycled().give(*method.directions, std::max<i64>(method.k.value_or(method.m), 1));
  }
  const GcrotmkOptions afresh{method.m, method.k, method.truncate};
  const auto again = [afresh](const LinearOperator& other, const Array& side,
                              const SolveOptions& how) {
    return gcrotmk(other, side, how, afresh);
  };
  return memo.keep(std::move(result), b, options, {again});
}

const Primitive gcrotmk_op(
    "sparse.linalg.gcrotmk", krylov_facts, gcrotmk_shape, solve_by_gcrotmk,
    [](Samples& s) { gcrotmk(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);
const Primitive gmres_op(
    "sparse.linalg.gmres", krylov_facts, gmres_shape, solve_by_gmres,
    [](Samples& s) { gmres(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);
const Primitive lgmres_op(
    "sparse.linalg.lgmres", krylov_facts, lgmres_shape, solve_by_lgmres,
    [](Samples& s) { lgmres(s.sparse(), s.vector(6), {.rtol = sample_tolerance(s)}); },
    square_derivative);

}  // namespace

SolveResult gmres(const LinearOperator& a, const Array& b, const SolveOptions& options,
                  const GmresOptions& method) {
  return apply(gmres_op, a, b, options, method);
}

SolveResult gcrotmk(const LinearOperator& a, const Array& b, const SolveOptions& options,
                    const GcrotmkOptions& method) {
  return apply(gcrotmk_op, a, b, options, method);
}

SolveResult lgmres(const LinearOperator& a, const Array& b, const SolveOptions& options,
                   const LgmresOptions& method) {
  return apply(lgmres_op, a, b, options, method);
}

}  // namespace tercet::solvers
