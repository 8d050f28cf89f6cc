// The Sylvester and Lyapunov equations, after Bartels and Stewart: in the bases of their triangular
// Schur forms, they are solved by substitution.

#include "backend/interface/schur.hpp"
#include "backend/math/schur_recurrence.hpp"
#include "elementwise/map.hpp"
#include "linalg/schur/derivative.hpp"
#include "linalg/schur/problem.hpp"
#include "linalg/solve/growth_check.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

/// The form of Aᴴ. Reversing the order keeps its triangle upper.
SchurForms adjoint_form(const SchurForms& a) {
  return {flip(adjoint(a.t), Axes{-2, -1}), flip(a.z, Axes{-1})};
}

/// X with A X + X B = q, or if it is `discrete` X - A X B = q, from the forms of A and B.
Array substitute(const GeneralProblem& problem, const SchurForms& a, const SchurForms& b,
                 bool discrete, const Array& q) {
  const Array x = contiguous(matmul(matmul(adjoint(a.z), q), b.z));
  if (x.size() == 0) return real(x).astype(q.dtype());
  const auto repeated = [&](const Array& t) {
    return broadcast_to(t, extend(x.shape().first(-2), {t.shape()[-1], t.shape()[-1]})).copy();
  };
  const Array left = repeated(a.t);
  const Array right = repeated(b.t);
  if (!discrete) {
    // A pivot is then judged against 1 in both equations.
    const Array scale = apply_map(
        MapOp::scale_to_unit, maximum(largest_along(a.t, {-2, -1}), largest_along(b.t, {-2, -1})));
    for (const Array& part : {left, right, x}) part *= scale;
  }
  const Array info = new_info(x);
  const double roundings = discrete ? 4.0 * static_cast<double>(x.shape()[-1]) : 1;
  problem.on().run(TriangularEquation{.form = discrete ? Recurrence::stein : Recurrence::sylvester,
                                      .a = matrices_of(left),
                                      .b = matrices_of(right),
                                      .x = matrices_of(x),
                                      .least = roundings * epsilon(x.dtype()),
                                      .info = span_of(info)});
  problem.require_success(
      info, discrete ? "has no unique solution: an eigenvalue is the reciprocal of one's conjugate"
                     : "has no unique solution: two eigenvalues sum to zero");
  const Array solution = matmul(matmul(a.z, x), adjoint(b.z));
  return (is_complex(q.dtype()) ? solution : real(solution)).astype(q.dtype());
}

/// A X + X B = q, or if it is `discrete`, X - A X B = q.
struct MatrixEquation {
  Array a;
  Array b;
  bool discrete = false;

  /// The left side, or with a `sign` of 1 the sum of its terms.
  Array apply(const Array& x, int sign) const {
    return discrete ? x + matmul(matmul(a, x), b) * sign : matmul(a, x) + matmul(x, b);
  }
};

/// Solves for right-hand sides [..., m, n], given what to make of the Schur forms' batches.
using Substitution = FunctionRef<Array(const Array& q, const Equations::Map& choose)>;

/// The same equations, with the entries of each X as one column.
Equations vectorized(const MatrixEquation& equation, Substitution substitution, const Array& x,
                     const Array& q, const Pick& pick) {
  const i64 m = q.shape()[-2];
  const i64 n = q.shape()[-1];
  const auto by_column = [m, n](const auto& function) {
    return [=](const Array& y) {
      const Array values = function(reshape(permute_dims(y, {2, 0, 1}), {y.shape()[2], -1, m, n}));
      return permute_dims(reshape(values, {y.shape()[2], -1, m * n}), {1, 2, 0});
    };
  };
  const MatrixEquation some{pick(equation.a), pick(equation.b), equation.discrete};
  const MatrixEquation sizes{abs(some.a), abs(some.b), equation.discrete};
  return {reshape(pick(x), {-1, m * n, 1}), reshape(pick(q), {-1, m * n, 1}),
          by_column([some](const Array& y) { return some.apply(y, -1); }),
          by_column([sizes](const Array& y) { return sizes.apply(y, 1); }),
          by_column([substitution, pick](const Array& y) { return substitution(y, pick); })};
}

Array solve_equation(const GeneralProblem& problem, const MatrixEquation& equation,
                     const SchurForms& a, const SchurForms& b, const Array& q,
                     const SolveOptions& options) {
  const auto substitution = [&](const Array& sides, const Equations::Map& choose) {
    return substitute(problem, {choose(a.t), choose(a.z)}, {choose(b.t), choose(b.z)},
                      equation.discrete, sides);
  };
  const Array x = contiguous(substitution(q, std::identity()));
  Array result = problem.give(x);
  if (x.size() == 0) return result;

  // The growth check takes the size of the operator for that of the pivots.
  const Array left = largest_along(equation.a, {-2, -1});
  const Array right = largest_along(equation.b, {-2, -1});
  const Array size = equation.discrete ? left * right + 1 : left + right;
  const i64 m = x.shape()[-2];
  const i64 n = x.shape()[-1];
  const Shape flat = extend(x.shape().first(-2), {m * n, 1});
  const Array columns = reshape(x, flat);
  const GrowthFindings findings =
      check_growth(columns, reshape(broadcast_to(q, x.shape()), flat),
                   growth_limit(equation.discrete ? m * n : m + n, x.dtype()),
                   {.values = broadcast_to(size.select(-1, 0).astype(x.dtype()), flat.first(-1)),
                    .info = new_info(x)});
  const auto equations = [&](const Pick& pick) {
    return vectorized(equation, substitution, x, q, pick);
  };
  require_solved({problem.name(), columns, x.dtype(), equations, /*compact=*/true}, findings,
                 options.check, [] {});
  return result;
}

void sylvester_shape(OpContext& call, const Array& a, const Array& b, const Array& q,
                     const SolveOptions& /*options*/) {
  require_square(call.name(), a);
  require_square(call.name(), b);
  const i64 m = a.shape()[-1];
  const i64 n = b.shape()[-1];
  call.gives(extend(common_batch_of(call.name(), a, {{b, n, n}, {q, m, n}}), {m, n}));
}

Array run_sylvester(const OpContext& call, const Array& a, const Array& b, const Array& q,
                    const SolveOptions& options) {
  const GeneralProblem problem(call, a, b.shape()[-1]);
  const Array right = problem.take(q);
  const MatrixEquation equation{problem.place(a), problem.place(b)};
  const SchurForms first = problem.triangular_schur(equation.a);
  return solve_equation(problem, equation, first, problem.triangular_schur(equation.b), right,
                        options);
}

const Primitive sylvester_op(
    "linalg.solve_sylvester", general_facts, sylvester_shape, run_sylvester,
    [](Samples& s) {
      const Array a = s.regular();
      const Array b = s.regular({2, 2});
      solve_sylvester(a, b, s.matrix(3, 2));
    },
    sylvester_derivative);

void lyapunov_shape(OpContext& call, const Array& a, const Array& q, const SolveOptions& options) {
  sylvester_shape(call, a, a, q, options);
}

template <bool discrete>
Array run_lyapunov(const OpContext& call, const Array& a, const Array& q,
                   const SolveOptions& options) {
  const GeneralProblem problem(call, a);
  const Array right = problem.take(q);
  const Array left = problem.place(a);
  const SchurForms form = problem.triangular_schur(discrete ? in_double_precision(left) : left);
  return solve_equation(problem, {left, adjoint(left), discrete}, form, adjoint_form(form), right,
                        options);
}

const Primitive continuous_op(
    "linalg.solve_continuous_lyapunov", general_facts, lyapunov_shape, run_lyapunov<false>,
    [](Samples& s) {
      const Array a = s.regular();
      solve_continuous_lyapunov(a, s.matrix(3, 3));
    },
    continuous_lyapunov_derivative);
const Primitive discrete_op(
    "linalg.solve_discrete_lyapunov", general_facts, lyapunov_shape, run_lyapunov<true>,
    [](Samples& s) {
      const Array nilpotent = triu(s.array({2, 3, 3}), 1);
      solve_discrete_lyapunov(nilpotent, s.matrix(3, 3));
    },
    discrete_lyapunov_derivative);

}  // namespace

Array solve_sylvester(const Array& a, const Array& b, const Array& q, const SolveOptions& options) {
  return apply(sylvester_op, a, b, q, options);
}

Array solve_continuous_lyapunov(const Array& a, const Array& q, const SolveOptions& options) {
  return apply(continuous_op, a, q, options);
}

Array solve_discrete_lyapunov(const Array& a, const Array& q, const SolveOptions& options) {
  return apply(discrete_op, a, q, options);
}

}  // namespace tercet::linalg
