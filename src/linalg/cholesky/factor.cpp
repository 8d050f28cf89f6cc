#include "backend/interface/factor.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "linalg/cholesky/cholesky.hpp"
#include "linalg/column_blocks.hpp"
#include "linalg/solve/triangular.hpp"
#include "linalg/vendor.hpp"
#include "runtime/column_tasks.hpp"

namespace tercet::detail {

namespace {

/// L21 L11ᴴ = A21, transposed: conj(L11) L21ᵀ = A21ᵀ.
void solve_below(Backend& on, const Matrices& l11, const Matrices& a21, const Blocking& blocking) {
  solve_blocked(on, {l11.adjoint().transposed(), a21.transposed()}, blocking.triangular_leaf);
}

/// Factors the leading square of `a`, and solves for the rows below it.
void factor_lower(Backend& on, const Matrices& a, const Blocking& blocking) {
  if (a.cols <= blocking.cholesky_leaf) {
    const Matrices a11 = a.row_range(0, a.cols);
    on.run(SmallCholesky{a11, a11});
    return solve_below(on, a11, a.from(a.cols, 0), blocking);
  }
  const i64 n1 = split_point(a.cols, blocking.cholesky_leaf);
  const Matrices below = a.block(n1, 0, a.rows - n1, n1);
  const Matrices rest = a.from(n1, n1);
  factor_lower(on, a.col_range(0, n1), blocking);
  on.run(Gemm{below, below.row_range(0, rest.cols).adjoint(), rest, -1, 1, /*lower_only=*/true});
  factor_lower(on, rest, blocking);
}

/// The head of a step is its work on the square of a block, and its parts are the rows below.
void share_out(Backend& on, const Matrices& a, i64 width, const Blocking& blocking) {
  const ColumnBlocks cut{a.rows, a.cols, width};
  const auto take_step = [&](i64 step, i64 block, ColumnBlocks::Range rows) {
    const auto [left, depth] = cut.columns(step);
    const auto [first, count] = cut.columns(block);
    const Matrices c = a.block(rows.first, first, rows.count, count);
    const Matrices level = a.block(first, left, count, depth);
    const bool square = rows.first == first;
    if (step < block) {
      return on.run(Gemm{a.block(rows.first, left, rows.count, depth), level.adjoint(), c, -1, 1,
                         /*lower_only=*/square});
    }
    return square ? factor_lower(on, c, blocking) : solve_below(on, level, c, blocking);
  };
  const auto head = [&](i64 step, i64 block) {
    take_step(step, block, cut.columns(block));
    return cut.parts(step, block, cut.columns(block).end());
  };
  const auto part = [&](i64 step, i64 block, i64 number) {
    take_step(step, block, cut.part(step, block, cut.columns(block).end(), number));
  };
  ColumnTasks{cut.blocks(), cut.panels(), head, part}.run();
}

}  // namespace

void factor_cholesky(const Array& a, const linalg::CholeskyResult& result) {
  if (a.size() == 0) return fill_with(result.info, 0);
  Backend& on = backend_of(a);
  const Array input = factor_input(a);
  const Matrices from = matrices_of(input);
  const Matrices to = matrices_of(result.L);
  const Blocking blocking = on.run(ChooseBlocking{from});
  if (vendor_takes(on, DenseRoutine::cholesky, from)) {
    vendor_cholesky(input, flatten_batch(result.L));
  } else if (from.rows <= blocking.cholesky_leaf) {
    on.run(SmallCholesky{from, to});
  } else {
    on.split_batch(from.batch, [&](i64 first, i64 count) {
      const Matrices l = to.batch_range(first, count);
      on.run(CopyTriangle{from.batch_range(first, count), l, Triangle::lower, 0});
      const i64 width = on.run(ChooseTaskWidth{l});
      return width > 0 ? share_out(on, l, width, blocking) : factor_lower(on, l, blocking);
    });
  }
  on.run(DiagonalCheck{.a = to, .info = span_of(result.info), .poison = true});
}

}  // namespace tercet::detail
