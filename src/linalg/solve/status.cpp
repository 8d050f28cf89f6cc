// Solves that give a status for each matrix.

#include <limits>

#include "linalg/lu/lu.hpp"
#include "tercet/algebra.hpp"
#include "tercet/error.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"
#include "tercet/solves.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// A column fails if its residual, with the rounding error of that, is this part of b.
constexpr double large_defect = 0.25;

/// bool [...]: whether some finite column of `b` is not solved. Each row counts by its own size.
Array is_unsolved(const Array& a, const RightHandSides& x) {
  const Array rows = unit_scales(a, {-1});
  const Array scaled = a * rows;
  const Array b = x.given() * rows;
  const Array defect = abs(b - matmul(scaled, x.columns())) +
                       matmul(abs(scaled), abs(x.columns()), {.alpha = epsilon(a.dtype())});
  const Array sound =
      less_equal(largest_along(defect, {-2}), largest_along(b, {-2}) * large_defect);
  return any(isfinite(largest_along(x.given(), {-2})) & ~sound, {Axes{-2, -1}});
}

/// `checked` gives the result, or throws if any matrix fails.
SolveStatusResult solve_each(const OpContext& call, const Array& a, FunctionRef<Array()> checked,
                             FunctionRef<Array()> sides) {
  if (is_free_to_read(a)) {
    try {
      return {checked(), allocate_filled(call.on(), DType::int32, call.shape(1), 0)};
    } catch (const LinAlgError&) {  // NOLINT(bugprone-empty-catch): the rest finds out which.
    }
  }
  const RightHandSides x(a, sides());
  const Array matrices = a.astype(x.dtype());
  const LuFactors factors = factor_lu(matrices);
  Array info = broadcast_to(factors.info, call.shape(1)).copy();
  if (x.columns().size() == 0) return {x.result(), info};
  substitute_lu(factors, x);
  info = where(equal(info, 0) & is_unsolved(matrices, x), a.shape()[-1] + 1, info);
  const Array failed = not_equal(as_column(as_column(info)), 0);
  x.columns().assign(where(failed, std::numeric_limits<double>::quiet_NaN(), x.columns()));
  return {x.result(), info};
}

constexpr Facts status_facts{.dtypes = takes::full_floats, .vendor = DenseRoutine::lu};

const Primitive solve_ex_op(
    "linalg.solve_ex", status_facts,
    [](OpContext& call, const Array& a, const Array& b) {
      solve_shape(call, a, b);
      call.gives(call.shape().first(b.ndim() == 1 ? -1 : -2), DType::int32);
    },
    [](const OpContext& call, const Array& a, const Array& b) {
      return solve_each(call, a, [&] { return solve(a, b); }, [&] { return b; });
    },
    [](Samples& s) {
      const Array a = s.regular();
      solve_ex(a, s.matrix(3, 2));
    },
    solve_derivative);

const Primitive inv_ex_op(
    "linalg.inv_ex", status_facts,
    [](OpContext& call, const Array& a) {
      square_shape(call, a);
      call.gives(a.shape().first(-2), DType::int32);
    },
    [](const OpContext& call, const Array& a) {
      return solve_each(
          call, a, [&] { return inv(a); },
          [&] { return diagonal_mask(a.shape()[-1], a).astype(call.dtype()); });
    },
    [](Samples& s) { inv_ex(s.regular()); }, inv_derivative);

}  // namespace

SolveStatusResult solve_ex(const Array& a, const Array& b) { return apply(solve_ex_op, a, b); }

SolveStatusResult inv_ex(const Array& a) { return apply(inv_ex_op, a); }

}  // namespace tercet::linalg
