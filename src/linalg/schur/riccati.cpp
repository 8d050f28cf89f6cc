// The algebraic Riccati equations. X = V U⁻¹, where the columns of (U; V) span the stable subspace
// of a matrix of order 2 n, after Laub. Newton's method then removes what that left of the
// residual. Its steps are also what a derivative sees: k of them make 2^k - 1 derivatives exact.

#include <cmath>

#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "linalg/lu/lu.hpp"
#include "linalg/schur/problem.hpp"
#include "op/observer.hpp"
#include "tercet/error.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sorting.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

constexpr int most_refinements = 6;
constexpr int differentiated_steps = 2;
// In units of eps: a relative residual that needs no step, and the asymmetry that SciPy allows.
constexpr double small_residual = 2;
constexpr double most_asymmetry = 100;

constexpr std::string_view no_solution = "has no finite stabilizing solution";

Array run_stable_graph(const OpContext& call, const Array& m, bool balanced) {
  const i64 n = call.shape()[-1];
  const GeneralProblem problem(call, m);
  const Array input = problem.place(m);
  const Array scales = allocate_filled(problem.on(), real_dtype(m.dtype()), m.shape().first(-1), 1);
  const SchurForms form =
      problem.schur(input, balanced ? std::optional(Scaling{scales}) : std::nullopt);
  // Taking the n leftmost lets eigenvalues on the boundary go to either side.
  const Array parts = real(problem.eigenvalues_of(form));
  problem.sort(form, less_equal(parts, tercet::sort(parts).slice(-1, {n - 1, n})));
  const Array span = form.z.slice(-1, {0, n});
  const Array graph = divide_by_matrix(span.slice(-2, {0, n}).mT(), span.slice(-2, {n}).mT()).mT();
  return problem.send_home(graph * as_column(scales.slice(-1, {n})) /
                           as_row(scales.slice(-1, {0, n})));
}

/// V U⁻¹ for the stable subspace, which is not finite if U is singular.
const Primitive stable_graph_op(
    "linalg.stable_graph", labelled(general_facts, "the Riccati equation"),
    [](OpContext& call, const Array& m, bool /*balanced*/) {
      const i64 n = m.shape()[-1] / 2;
      call.gives(extend(m.shape().first(-2), {n, n}));
    },
    run_stable_graph);

/// An equation with E = I, whose operands have one batch.
struct Riccati {
  const char* name;
  bool discrete;
  Array a;
  Array b;
  Array q;
  Array r;
  Array s;

  struct Residual {
    Array value;
    /// A - B K, for the gain K.
    Array closed_loop;
    /// [..., 1, 1]: its size beside its terms.
    Array relative;
  };

  /// The Hamiltonian matrix; or the Cayley transform of the extended pencil, which needs neither A
  /// nor R to be regular, and takes the unit disc to the left half-plane.
  Array subspace_matrix() const {
    const auto blocks = [](std::initializer_list<std::vector<Array>> rows) {
      std::vector<Array> joined;
      for (const auto& row : rows) joined.push_back(concat(row, -1));
      return concat(joined, -2);
    };
    if (!discrete) {
      const Array from_s = divide_by_matrix(r, adjoint(s));
      const Array loop = a - matmul(b, from_s);
      return blocks({{loop, -matmul(b, divide_by_matrix(r, adjoint(b)))},
                     {matmul(s, from_s) - q, -adjoint(loop)}});
    }
    const Array identity = diagonal_mask(a.shape()[-1], a).astype(a.dtype());
    const Array zeros = allocate_filled(owner_of(a), a.dtype(), a.shape(), 0);
    const auto combined = [&](int sign) {
      return blocks({{a + identity * sign, zeros, b},
                     {-q, identity + adjoint(a) * sign, -s},
                     {adjoint(s), adjoint(b) * -sign, r}});
    };
    const Slice states{0, 2 * a.shape()[-1]};
    const Array sum = combined(1);
    const Array rows = unit_scales(sum, {-1});
    return divide_by_matrix(sum * rows, combined(-1).slice(-1, states) * rows).slice(-2, states);
  }

  Residual residual(const Array& x) const {
    const Array xa = matmul(x, a);
    const Array cross = matmul(discrete ? adjoint(xa) : x, b) + s;
    const Array gain =
        divide_by_matrix(discrete ? r + matmul(adjoint(b), matmul(x, b)) : r, adjoint(cross));
    const Array linear = discrete ? matmul(adjoint(a), xa) - x : xa + adjoint(xa);
    const Array value = hermitian_part(linear - matmul(cross, gain) + q);
    const Array loop = a - matmul(b, gain);
    const Unobserved unobserved;
    // A product of norms would hide the residual of a badly scaled equation.
    const Array reach = matmul(abs(x), abs(a));
    const Array terms = size_of((discrete ? matmul(abs(a).mT(), reach) + abs(x) : reach * 2) +
                                matmul(abs(cross), abs(gain)) + abs(q));
    return {value, loop, size_of(value) / (terms + equal(terms, 0))};
  }

  Array step(const Array& x, const Residual& at) const {
    const Array loop = adjoint(at.closed_loop);
    return hermitian_part(x + (discrete
                                   ? solve_discrete_lyapunov(loop, at.value, {.check = false})
                                   : solve_continuous_lyapunov(loop, -at.value, {.check = false})));
  }

  /// Where B cannot reach an unstable mode, rounding may leave U regular, and X then solves the
  /// equation without stabilizing. The margin lets a multiple eigenvalue lie on the boundary.
  Array is_stable(const Array& loop) const {
    const double margin = std::pow(epsilon(a.dtype()), 0.25);
    const Array poles = as_row(eigvals(loop));
    const Array past = discrete ? abs(poles) - 1 : real(poles);
    return less_equal(size_of(maximum(past, 0)), size_of(loop) * margin);
  }

  void require(const Array& holds) const {
    if (const auto failure = first_failure(reshape(~holds, a.shape().first(-2)))) {
      failure->raise(name, no_solution);
    }
  }

  /// Its result is a constant.
  Array solve(bool balanced) const {
    const Unobserved unobserved;
    const Array m = subspace_matrix();
    require(isfinite(size_of(m)));
    Array x = hermitian_part(apply(stable_graph_op, m, balanced));
    Residual at = residual(x);
    require(isfinite(at.relative));
    const double eps = epsilon(a.dtype());
    Array pending = greater(at.relative, small_residual * eps);
    for (int i = 0; i < most_refinements && any(pending).item<bool>(); ++i) {
      try {
        const Array next = step(x, at);
        const Array relative = residual(next).relative;
        x = where(pending & less(relative, at.relative), next, x);
        pending &= less(relative * 2, at.relative) & greater(relative, small_residual * eps);
      } catch (const LinAlgError&) {
        break;  // The loop has an eigenvalue on the boundary, so X stays as it is.
      }
      at = residual(x);
    }
    require(less_equal(at.relative, std::sqrt(eps)));
    require(is_stable(at.closed_loop));
    return x;
  }
};

void require_hermitian(const char* name, const char* which, const Array& x) {
  const Unobserved unobserved;
  const Array most = size_of(x) * (most_asymmetry * epsilon(x.dtype()));
  if (first_failure(greater(size_of(x - adjoint(x)), most))) {
    fail("{}: {} must be symmetric or Hermitian", name, which);
  }
}

void require_invertible(const char* name, const char* which, const Array& x) {
  const Unobserved unobserved;
  if (first_failure(lu_factor(x).info)) fail("{}: {} is singular", name, which);
}

Array solve_riccati(const Composite& op, bool discrete, const Array& a, const Array& b,
                    const Array& q, const Array& r, const RiccatiOptions& options) {
  return apply(op, {a, b, q, r, options.e, options.s}, [&] {
    const char* name = op.label;
    require_square(name, a);
    require_matrices(name, b);
    const i64 n = a.shape()[-1];
    const i64 m = b.shape()[-1];
    const Array& e = options.e ? *options.e : a;
    const Array& s = options.s ? *options.s : b;
    const Shape batch =
        common_batch_of(name, a, {{b, n, m}, {q, n, n}, {r, m, m}, {e, n, n}, {s, n, m}});
    DType dtype = factor_dtype(a.dtype());
    bool differentiated = false;
    for (const Array* x : {&a, &b, &q, &r, &e, &s}) {
      dtype = factor_dtype(dtype, x->dtype());
      differentiated = differentiated || is_differentiated(*x);
    }
    const auto take = [&](const Array& x) {
      Array full = broadcast_to(x.astype(dtype), extend(batch, {x.shape()[-2], x.shape()[-1]}));
      const Unobserved unobserved;
      require_finite(name, full, not_finite_cause);
      return full;
    };
    Riccati equation{name, discrete, take(a), take(b), take(q), take(r), take(s)};
    if (equation.a.size() == 0 || inferring()) return equation.a.copy();
    if (!options.s) equation.s = allocate_filled(owner_of(a), dtype, equation.b.shape(), 0);
    require_hermitian(name, "q", equation.q);
    require_hermitian(name, "r", equation.r);
    equation.r = hermitian_part(equation.r);
    if (!discrete) require_invertible(name, "r", equation.r);
    // Eᴴ X E solves the equation of E⁻¹ A and E⁻¹ B.
    const Array divisor = options.e ? take(e) : equation.a;
    if (options.e) {
      require_invertible(name, "e", divisor);
      equation.a = divide_by_matrix(divisor, equation.a);
      equation.b = divide_by_matrix(divisor, equation.b);
    }

    Array x = equation.solve(options.balanced);
    for (int i = 0; differentiated && i < differentiated_steps; ++i) {
      x = equation.step(x, equation.residual(x));
    }
    if (!options.e) return x;
    const Array half = divide_by_matrix(divisor, x, /*adjoint=*/true);
    return hermitian_part(divide_by_matrix(divisor, adjoint(half), /*adjoint=*/true));
  });
}

template <auto solve>
void sample_riccati(Samples& s) {
  const Array a = s.regular({2, 2}) / 8.0;
  const Array b = s.regular({2, 2});
  const Array q = hermitian_part(s.positive_definite({2, 2}) / 1.0);
  solve(a, b, q, hermitian_part(s.positive_definite({2, 2}) / 1.0), {});
}

const Composite continuous_are_op("linalg.solve_continuous_are", general_facts,
                                  sample_riccati<solve_continuous_are>);
const Composite discrete_are_op("linalg.solve_discrete_are", general_facts,
                                sample_riccati<solve_discrete_are>);

}  // namespace

Array solve_continuous_are(const Array& a, const Array& b, const Array& q, const Array& r,
                           const RiccatiOptions& options) {
  return solve_riccati(continuous_are_op, /*discrete=*/false, a, b, q, r, options);
}

Array solve_discrete_are(const Array& a, const Array& b, const Array& q, const Array& r,
                         const RiccatiOptions& options) {
  return solve_riccati(discrete_are_op, /*discrete=*/true, a, b, q, r, options);
}

}  // namespace tercet::linalg
