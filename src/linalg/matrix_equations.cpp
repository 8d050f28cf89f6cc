// The Sylvester and Lyapunov equations, after Bartels and Stewart: in the bases of their Schur
// forms, they are solved by substitution.

#include "backend/schur_routines.hpp"
#include "linalg/host_problem.hpp"
#include "linalg/svd.hpp"
#include "ops/checks.hpp"
#include "ops/map.hpp"
#include "runtime/call.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

/// Uᴴ q V, by columns.
Array into_bases(const Array& u, const Array& q, const Array& v) {
  return copy_by_columns(matmul(matmul(adjoint_of(u), q), v), q.dtype());
}

Array out_of_bases(const Array& u, const Array& x, const Array& v) {
  return matmul(matmul(u, x), adjoint_of(v));
}

/// X with A X + X B = q, or with Bᴴ, from the Schur forms of A and B.
Array substitute(const HostProblem& problem, const SchurResult& a, const SchurResult& b,
                 bool adjoint_b, const Array& q) {
  // LAPACK takes tiny eigenvalues for zero, so the whole equation is scaled.
  const Array scale =
      apply_map(MapOp::scale_to_unit, maximum(largest_entries(a.T), largest_entries(b.T)));
  const Array x = into_bases(a.Z, q * scale, b.Z);
  if (x.size() == 0) return problem.give(x);
  const Shape batch = x.shape().first(-2);
  const Array left = copy_by_columns(a.T * scale, x.dtype(), batch);
  const Array right = copy_by_columns(b.T * scale, x.dtype(), batch);
  const Array info = HostProblem::new_info(x);
  host::sylvester(matrices_of(left), matrices_of(right), adjoint_b, matrices_of(x), span_of(info));
  problem.require_success(info, "has no unique solution: two eigenvalues sum to zero");
  return problem.give(out_of_bases(a.Z, x, b.Z));
}

Shape check_lyapunov(std::string_view name, const Array& a, const Array& q) {
  require_square(name, a);
  return common_batch_of(name, a, {{q, a.shape()[-1], a.shape()[-1]}});
}

}  // namespace

Array solve_sylvester(const Array& a, const Array& b, const Array& q) {
  const Call call("solve_sylvester");
  constexpr std::string_view name = "solve_sylvester";
  require_square(name, a);
  require_square(name, b);
  const i64 n = b.shape()[-1];
  common_batch_of(name, a, {{b, n, n}, {q, a.shape()[-1], n}});
  const HostProblem problem(name, a);
  const Array right = problem.take(q);
  const SchurResult first = problem.schur(problem.take(a), right.dtype());
  const SchurResult second = problem.schur(problem.take(b), right.dtype());
  return substitute(problem, first, second, /*adjoint_b=*/false, right);
}

Array solve_continuous_lyapunov(const Array& a, const Array& q) {
  const Call call("solve_continuous_lyapunov");
  constexpr std::string_view name = "solve_continuous_lyapunov";
  check_lyapunov(name, a, q);
  const HostProblem problem(name, a);
  const Array right = problem.take(q);
  const SchurResult form = problem.schur(problem.take(a), right.dtype());
  return substitute(problem, form, form, /*adjoint_b=*/true, right);
}

Array solve_discrete_lyapunov(const Array& a, const Array& q) {
  const Call call("solve_discrete_lyapunov");
  constexpr std::string_view name = "solve_discrete_lyapunov";
  const Shape batch = check_lyapunov(name, a, q);
  const HostProblem problem(name, a);
  const Array right = problem.take(q);
  const auto [t, z, unused] = problem.triangular_schur(problem.take(a));
  const Array x = into_bases(z, right.astype(t.dtype()), z);
  if (x.size() > 0) {
    const Array info = HostProblem::new_info(x);
    const Array triangles = copy_by_columns(t, t.dtype(), batch);
    host::triangular_stein(matrices_of(triangles), matrices_of(x), span_of(info));
    problem.require_success(
        info, "has no unique solution: an eigenvalue is the reciprocal of one's conjugate");
  }
  const Array solution = out_of_bases(z, x, z);
  return problem.give(
      (is_complex(right.dtype()) ? solution : real(solution)).astype(right.dtype()));
}

}  // namespace tercet::linalg
