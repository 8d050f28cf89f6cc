// Successive over-relaxation. A sweep from zero solves with a triangle of the matrix, so it is kept
// as a pair of incomplete factors.

#include <cmath>

#include "core/fail.hpp"
#include "solvers/krylov/derivative.hpp"
#include "solvers/krylov/system.hpp"
#include "solvers/precondition/packed_factors.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::krylov;

namespace {

constexpr const char* sor_name = "sor";

/// With E = D / ω, the factors are I + L E⁻¹ and E + U. A forward sweep has no U, a backward one no
/// L, and a symmetric one divides the second factor by 2 - ω.
IncompleteFactors make_sweep(const OpContext& /*call*/, const SparseMatrix& a, double omega,
                             Sweep sweep) {
  if (!(omega > 0 && omega < 2))
    fail("{}: omega must lie between 0 and 2, not {}", sor_name, omega);
  SparseMatrix rows = finite_rows(sor_name, a);
  const Array inverse = inverse_diagonal(sor_name, rows.diagonal()) * omega;
  if (sweep == Sweep::forward) rows = sparse::tril(rows);
  if (sweep == Sweep::backward) rows = sparse::triu(rows);
  const Array row = rows.row();
  const Array column = rows.col();
  const Array& values = rows.data();
  const Array upper = where(equal(row, column), values / omega, values);
  const SparseMatrix packed =
      rows.with_values(where(greater(row, column), values * gather(inverse, column),
                             sweep == Sweep::symmetric ? upper / (2 - omega) : upper));
  require_finite_entries(sor_name, packed, "row {} overflows");
  return PackedFactors{packed,
                       {packed, {.lower = true, .unit_diagonal = true}},
                       {packed, {.lower = false}},
                       {},
                       false,
                       implicit::Origin(a.data())}
      .published();
}

const Primitive sweep_op("sparse.linalg.sor", preconditioner_facts, preconditioner_shape,
                         make_sweep, [](Samples& s) { sor(s.sparse()); });

SolveResult iterate(const LinearOperator& a, const Array& b, const SolveOptions& options);

/// x += M (b - A x), where M is the preconditioner.
SolveResult solve_by_sweeps(const OpContext& call, const LinearOperator& a, const Array& b,
                            const SolveOptions& options) {
  const Memo memo(call, a);
  const Problem problem = pose(call, a, b, options.x0);
  System s(problem, options, {.vectors = 2, .kept_below = 0.5});
  const Vector spare = s.vectors(2);
  SolveResult found = s.solve_by_steps([&] {
    // Unlike a Krylov method, this one must undo the system's scaling of A and of M.
    const Value step = s.engine.constant(std::ldexp(1.0, -s.a.exponent() - s.m.exponent()));
    do {
      const Vector change = s.m(s.r, spare);
      s.r -= step * s.a(change, spare[1]);
      s.x += step * change;
      s.record(norm(s.r));
    } while (s.proceeds());
  });
  return memo.keep(std::move(found), b, options, {iterate});
}

const Primitive iteration_op("sparse.linalg.sor_solve",
                             {.label = sor_name,
                              .dtypes = krylov_facts.dtypes,
                              .promoted = krylov_facts.promoted,
                              .waits = true,
                              .captures = true},
                             square_system_shape, solve_by_sweeps, nullptr, square_derivative);

SolveResult iterate(const LinearOperator& a, const Array& b, const SolveOptions& options) {
  return apply(iteration_op, a, b, options);
}

}  // namespace

IncompleteFactors sor(const SparseMatrix& a, const SorOptions& method) {
  return apply(sweep_op, a, method.omega, method.sweep.value_or(Sweep::symmetric));
}

SolveResult sor(const SparseMatrix& a, const Array& b, const SolveOptions& options,
                const SorOptions& method) {
  if (options.preconditioner) fail("{}: takes no preconditioner", sor_name);
  SolveOptions with_sweep = options;
  with_sweep.preconditioner =
      sor(a, SorOptions{method.omega, method.sweep.value_or(Sweep::forward)});
  return iterate(a, b, with_sweep);
}

}  // namespace tercet::solvers
