// SciPy's forms of the LU factors.

#include "core/fail.hpp"
#include "linalg/lu/lu.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/solves.hpp"
#include "tercet/sorting.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

Array unit_lower(const Array& packed) {
  Array l = tril(packed);
  diagonal(l).fill(1);
  return l;
}

/// Aᵀ = Uᵀ Lᵀ P, and likewise for the adjoint.
Array solve_transposed(const Array& lu, const Array& pivots, const Array& b,
                       const LuSolveOptions& options) {
  require_square("lu_solve", lu);
  solution_shape("lu_solve", lu.shape(), b.shape());
  const i64 n = lu.shape()[-1];
  const Array order = [&] {
    const Unobserved unobserved;
    const Array rows = counting(owner_of(lu), n).astype(real_dtype(lu.dtype()));
    return real(LuFactors{lu, pivots, {}, {}}.permute(rows)).astype(DType::int64);
  }();
  const auto divide = [trans = options.trans](const Array& packed, const Array& y) {
    return divide_by_triangle(packed, divide_by_triangle(packed, y, {.trans = trans}),
                              {.trans = trans, .lower = true, .unit_diagonal = true});
  };
  const Array y = divide(lu, as_columns(b));
  if (!inferring()) {
    const Unobserved unobserved;
    const Array sides = broadcast_to(as_columns(b).astype(y.dtype()), y.shape());
    const auto equations = [&](const Pick& pick) {
      const Array some = pick(lu).astype(y.dtype());
      const Array mirrored = options.trans == Transpose::adjoint ? conjugated(some) : some;
      const Array sizes = expand_dims(diagonal(mirrored), -1);
      return Equations::of_factors((triu(mirrored) / sizes).mT(), unit_lower(mirrored).mT() * sizes,
                                   pick(y), pick(sides),
                                   [some, divide](const Array& v) { return divide(some, v); });
    };
    require_solved({"lu_solve", y, lu.dtype(), equations},
                   check_growth(contiguous(y), sides, growth_limit(n, lu.dtype()),
                                {diagonal(lu).astype(y.dtype())}),
                   options.check, [&] { require_regular_diagonal("lu_solve", lu); });
  }
  const Array x = permuted_rows(y, order, /*inverse=*/true);
  return b.ndim() == 1 ? x.select(-1, 0) : x;
}

const Composite lu_op("linalg.lu", {.dtypes = takes::full_floats, .vendor = DenseRoutine::lu},
                      [](Samples& s) { lu(flip(s.regular({2, 4, 3}), Axes{1})); });

const Composite lu_solve_op("linalg.lu_solve",
                            {.dtypes = takes::full_floats,
                             .promoted = {0, 1},
                             .vendor = DenseRoutine::solve_triangular,
                             .waits = true},
                            [](Samples& s) {
                              const LuFactors f = lu_factor(flip(s.regular(), Axes{1}));
                              lu_solve(f.lu, f.pivots, s.matrix(3, 2), {Transpose::adjoint});
                            });

}  // namespace

PluResult lu(const Array& a, const PluOptions& options) {
  return apply(lu_op, {a}, [&]() -> PluResult {
    require_matrices("lu", a);
    const auto [packed, pivots] = lu_factor(a);
    const i64 m = a.shape()[-2];
    const Slice steps{0, lesser(m, a.shape()[-1])};
    const Array l = unit_lower(packed.slice(-1, steps));
    const Array u = triu(packed.slice(-2, steps));
    const Array order = [&, &exchanges = pivots] {
      const Unobserved unobserved;
      return row_order(exchanges, m);
    }();
    if (options.permute_l) {
      return {order.slice(-1, {0, 0}), permuted_rows(l, order, /*inverse=*/true), u};
    }
    if (options.p_indices) return {argsort(order), l, u};
    const Array marks = equal(as_column(counting(owner_of(a), m)), as_row(order));
    return {marks.astype(real_dtype(u.dtype())), l, u};
  });
}

Array lu_solve(const Array& lu, const Array& pivots, const Array& b,
               const LuSolveOptions& options) {
  return apply(lu_solve_op, {lu, b, pivots}, [&] {
    if (pivots.size() > 0 && is_floating(pivots.dtype()))
      fail("lu_solve: the pivots are {}, not integers", pivots.dtype());
    const Array packed = lu.astype(factor_dtype(lu.dtype()));
    const Array rows = pivots.astype(DType::int64);
    if (options.trans != Transpose::none) return solve_transposed(packed, rows, b, options);
    return LuFactors{packed, rows, {}, {}}.solve(b, {options.check});
  });
}

}  // namespace tercet::linalg
