// A solve with the factors of one square matrix, and the tests of its result.

#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "linalg/factorization.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "solvers/direct/square/square.hpp"
#include "solvers/solution_check.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail::direct {

using linalg::Transpose;
using solvers::FactorSolveOptions;

namespace {

// With an `rcond` of this many eps, a solution has leading digits, and any residual that it leaves
// comes of the scaling. The margin covers the growth that small pivots bring.
constexpr double safe_rcond = 1000;

[[noreturn]] void refuse_solution(const char* name, std::string_view cause, i64 info = -1) {
  throw LinAlgError(fmt::format("{}: {}", name, cause), 0, info);
}

bool overflows(const Accuracy& found, DType dtype) {
  return !found.finite || found.largest > unbounded_in(dtype);
}

bool underflows(const Accuracy& found, DType dtype) {
  return is_single(dtype) &&
         found.least < std::numeric_limits<float>::denorm_min() / unsolved_share;
}

/// Whether x is so large that the matrix may be singular to the precision of `dtype`.
bool is_huge(const Accuracy& found, DType dtype) {
  return found.amplification * safe_rcond * epsilon(dtype) > 1;
}

/// Whether the residual may be as large as b, in the 2-norm and once x is rounded to `dtype`.
bool may_be_unsolved(const Accuracy& found, DType dtype, i64 order) {
  const double share = found.residual_share + found.amplification * epsilon(dtype);
  return !(share * std::sqrt(static_cast<double>(order)) < unsolved_share);
}

/// Whether better factors may give a better solution.
bool is_poor(const Accuracy& found, DType working, bool refined) {
  if (!found.finite || (refined && !found.converged(working))) return true;
  return is_single(working) && (is_huge(found, working) || found.residual_share >= 1);
}

/// Throws if the matrix proves singular, or if x [order, columns] leaves a residual as large as b.
void require_solution(const SquareFactors::State& state, Transpose trans, const Array& b,
                      const Array& x, DType dtype) {
  const auto& [problem, judged] = state;
  const double enough = safe_rcond * epsilon(dtype);
  const double rcond = reciprocal_condition(problem, judged.numeric, enough);
  if (rcond >= enough) return;
  if (problem.options.check && !judged.estimated) require_conditioned(problem, rcond);
  SparseMatrix a = problem.pattern->on(x.device())
                       .matrix()
                       .with_values(judged.numeric.values[0].astype(x.dtype()));
  if (trans != Transpose::none) a = a.T();
  if (trans == Transpose::adjoint) a = sparse::conj(a);
  const Array sides = b.to_device(x.device()).astype(x.dtype());
  require_solved(problem.name, a, sides, sides - matmul(a, x.astype(dtype).astype(x.dtype())),
                 dtype);
}

}  // namespace

bool checks_solution(const Problem& problem, const FactorSolveOptions& options) {
  return options.check.value_or(problem.options.check) && !InnerSolves::active();
}

bool is_beyond_doubt(const Accuracy& found, const Solution& solution, DType dtype, bool refined) {
  return !is_poor(found, solution.x.dtype(), refined) && !overflows(found, dtype) &&
         !underflows(found, dtype) && !is_huge(found, dtype) &&
         !may_be_unsolved(found, dtype, solution.x.shape()[1]);
}

Array SquareFactors::solve_columns(const Array& b, const FactorSolveOptions& options) const {
  const bool check = checks_solution(state_->problem, options);
  if (Recording::active() != nullptr) {
    const auto& [problem, judged] = *state_;
    const Sides sides(problem, judged.numeric, b, options.trans);
    std::optional<Array> spoiled;
    if (captured_measures_) spoiled = spoiled_matrices(problem, *captured_measures_);
    return sides.restore(
        solve_blindly(problem, judged.numeric, sides, options.refine, check, spoiled));
  }

  const DType dtype = factor_dtype(this->dtype(), b.dtype());
  std::shared_ptr<const State> now = state();
  if (!takes_sides(now->judged.numeric, b.dtype())) now = careful(*now);
  Sides sides(now->problem, now->judged.numeric, b, options.trans);
  if (!options.refine && !check) {
    Array x =
        sides.restore(now->judged.numeric.solve(now->problem, sides.values(), sides.transposed()));
    if (all(isfinite(x.astype(dtype))).item<bool>()) return x;
  }
  Solution solution = solve_measured(now->problem, now->judged.numeric, sides, options.refine);
  if (!solution.accuracy[0].finite_sides)
    refuse_solution(name(), "the right-hand side is not finite");
  // Without scaling, a small normwise error may hide rows that have no digit right.
  const bool lopsided = options.refine && pivots_unscaled(now->problem) &&
                        solution.accuracy[0].componentwise > std::sqrt(epsilon(solution.x.dtype()));
  if ((lopsided || is_poor(solution.accuracy[0], solution.x.dtype(), options.refine)) &&
      can_improve(now->problem, now->judged)) {
    now = careful(*now);
    sides = Sides(now->problem, now->judged.numeric, b, options.trans);
    solution = solve_measured(now->problem, now->judged.numeric, sides, options.refine);
  }

  const Accuracy& found = solution.accuracy[0];
  const i64 order = shape()[0];
  if (overflows(found, dtype))
    refuse_solution(name(), fmt::format("the solution overflows {}", dtype));
  if (options.refine && !found.acceptable(solution.x.dtype(), order)) {
    const bool singular = now->judged.numeric.plan->has_nulls;
    refuse_solution(
        name(),
        fmt::format(
            "the solution has a backward error of {:.2g}, which refinement does not lower: {}",
            found.normwise,
            singular ? "the matrix is singular, and the system has no solution"
                     : "it underflowed, or the factors grew too much"),
        order + 1);
  }
  Array x = sides.restore(solution.x);
  if (!check) return x;
  if (underflows(found, dtype))
    refuse_solution(name(), fmt::format("the solution underflows {}", dtype));
  if (is_huge(found, dtype) || may_be_unsolved(found, dtype, order)) {
    require_solution(*now, options.trans, b[0], x[0], dtype);
  }
  return x;
}

Array SquareFactors::solve(const Array& b, const FactorSolveOptions& options) const {
  const DType result = factor_dtype(dtype(), b.dtype());
  if (b.size() == 0) return empty(b.shape(), {result, b.device()});
  const Array x = solve_columns(expand_dims(as_columns(b), 0), options);
  return reshape(x, b.shape()).astype(result).to_device(b.device());
}

}  // namespace tercet::detail::direct
