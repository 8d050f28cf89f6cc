// The rules of `lsqr` and `lsmr`. A damped problem is the plain one for [A; damp I] and
// [b; damp x0], whose matrix has no null space. The start has a gradient wherever it moves x: under
// damping, and along the null space.

#include <cmath>

#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "op/observer.hpp"
#include "solvers/implicit/adjoint.hpp"
#include "solvers/krylov/derivative.hpp"
#include "solvers/krylov/engine.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail::krylov {

using solvers::LeastSquaresOptions;
using solvers::LeastSquaresResult;

namespace {

// Without a limit from the caller, a rule's solve may take this many steps for each row and column.
constexpr double steps_per_line = 5;

struct FinishedFit {
  implicit::Witness witness;
  LeastSquaresMethod method;
  const char* name;
  bool solved;
  Status status;
  i64 iterations;
};

/// SciPy's reasons 4 and 5 say that a goal was met as far as the precision allows.
bool is_solved(const LeastSquaresResult& found) {
  return found.converged() || found.istop == 4 || found.istop == 5;
}

class FinishedSolve {
 public:
  explicit FinishedSolve(const ops::Invocation& call)
      : call_(call),
        finished_(saved_of<FinishedFit>(call)),
        options_(option_of<LeastSquaresOptions>(call)),
        operators_(call, finished_.witness),
        a_(operators_.a()),
        x_(*array_at(call.results, 0)),
        b_position_(operators_.next_operand()) {
    if (!finished_.solved) {
      refuse_unconverged(finished_.name, finished_.status, finished_.iterations);
    }
  }

  ops::Values pull_back(const ops::Values& cotangents) const {
    if (options_.calc_var && array_at(cotangents, 1) != nullptr) refuse_variance();
    const bool wants_start = wants(call_, b_position_ + 1);
    if (!wants(call_, b_position_) && !wants_start && !operators_.are_wanted()) return {};
    operators_.require_unchanged();
    implicit::Gradients found = implicit::pull_solution(solution(), *array_at(cotangents, 0),
                                                        operators_.are_wanted(), wants_start);
    for (implicit::Outer& term : found.matrix) term.left = upper(term.left);
    ops::Values gradients = operators_.pull(found.matrix);
    gradients[b_position_] = upper(found.b);
    if (wants_start) {
      gradients[b_position_ + 1] =
          damped() ? found.b.slice(0, {.start = a_.rows()}) * options_.damp : *found.start;
    }
    return gradients;
  }

  ops::Values push_forward(const ops::Values& given) const {
    if (options_.calc_var) refuse_variance();
    const Array* b = array_at(given, b_position_);
    const Array* start = array_at(given, b_position_ + 1);
    implicit::Tangents tangents{.start = optional_of(start)};
    if (b != nullptr || (damped() && start != nullptr)) tangents.b = side(b, start);
    if (const implicit::Map change = operators_.push(given)) {
      tangents.matrix = [this, change](const Array& v, bool adjoint) {
        if (adjoint) return change(upper(v), true);
        const Array product = change(v, false);
        return side(&product, nullptr);
      };
    }
    const std::optional<Array> found = implicit::push_solution(solution(), tangents);
    return found ? ops::Values{*found} : ops::Values();
  }

 private:
  [[noreturn]] static void refuse_variance() {
    fail<Unsupported>(
        "lsqr's variance cannot be differentiated: it is an estimate from the steps that the "
        "iteration took; leave out calc_var");
  }

  bool damped() const { return options_.damp != 0; }
  Array upper(const Array& y) const { return y.slice(0, {0, a_.rows()}); }

  /// The right-hand side of the plain problem. Null stands for zero.
  Array side(const Array* b, const Array* start) const {
    const auto cast = [&](const Array* v, i64 size) {
      return v != nullptr ? v->astype(x_.dtype()) : zeros({size}, {x_.dtype(), x_.device()});
    };
    if (!damped()) return cast(b, a_.rows());
    return concat({cast(b, a_.rows()), cast(start, a_.cols()) * options_.damp});
  }

  LinearOperator plain_operator() const {
    LinearOperator a = a_.astype(x_.dtype());
    if (!damped()) return a;
    const double damp = options_.damp;
    const auto backward = [adjoint = a.adjoint(), damp](const Array& y) {
      const i64 rows = adjoint.cols();
      return adjoint.apply(y.slice(0, {0, rows})) + y.slice(0, {.start = rows}) * damp;
    };
    return implicit::operator_beside(
        a, {a.rows() + a.cols(), a.cols()}, a.dtype(),
        [a, damp](const Array& v) { return concat({a.apply(v), v * damp}); }, backward);
  }

  Array solve(const LinearOperator& a, const Array& b) const {
    const double lines = total(a, static_cast<double>(a.rows() + a.cols()));
    const LeastSquaresResult found = finished_.method(
        a, b.astype(x_.dtype()),
        {.atol = options_.atol,
         .btol = options_.btol,
         .conlim = 0,
         .maxiter = options_.maxiter.value_or(std::llround(steps_per_line * lines))});
    if (!is_solved(found)) refuse_implied(finished_.name, found);
    return found.x;
  }

  Array unit_scale(const Array& v) const {
    const Unobserved unobserved;
    const Array length =
        full({1, 1}, implicit::length_over_ranks(a_, v), {real_dtype(x_.dtype()), x_.device()});
    return constant_scales(length)[0];
  }

  implicit::Solution solution() const {
    const LinearOperator forward = plain_operator();
    const LinearOperator backward = forward.adjoint();
    const Array* start = array_at(call_.operands, b_position_ + 1);
    return {.x = x_,
            .solve = [=, this](const Array& v,
                               bool adjoint) { return solve(adjoint ? backward : forward, v); },
            .multiply = [=](const Array& v,
                            bool adjoint) { return (adjoint ? backward : forward).apply(v); },
            .b = side(array_at(call_.operands, b_position_), start),
            .unit_scale = [this](const Array& v) { return unit_scale(v); },
            .may_have_null_space = !damped(),
            .start = optional_of(start)};
  }

  const ops::Invocation& call_;
  const FinishedFit& finished_;
  const LeastSquaresOptions& options_;
  implicit::CallOperators operators_;
  LinearOperator a_;
  Array x_;
  /// The start follows it.
  int b_position_;
};

}  // namespace

LeastSquaresResult Memo::keep(LeastSquaresResult found, LeastSquaresMethod method) const {
  if (witness_) {
    call_.save(FinishedFit{*witness_, method, call_.name(), is_solved(found), found.status,
                           found.iterations});
  }
  return found;
}

const Derivative least_squares_derivative{
    [](const ops::Invocation& call, const ops::Values& cotangents) {
      return FinishedSolve(call).pull_back(cotangents);
    },
    [](const ops::Invocation& call, const ops::Values& tangents) {
      return FinishedSolve(call).push_forward(tangents);
    }};

}  // namespace tercet::detail::krylov
