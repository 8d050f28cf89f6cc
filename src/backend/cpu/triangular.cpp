// A strip of right-hand sides is copied into vectors, one side in each lane, and substituted
// row by row.

#include "backend/cpu/dense_kernels.hpp"
#include "backend/cpu/host_views.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/triangular.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// Enough independent sums to hide the latency of a multiply-add.
template <class T>
constexpr i64 strip_packs = 8 / parts<T>;

template <class T, i64 Width>
HWY_NOINLINE void solve_strip(const TriangularSolve& solve, Matrix<T> a, Matrix<T> b) {
  Pack<T> x[tallest_leaf][Width];
  const PackedRows<T> rows{&x[0][0], Width};
  rows.load(b, Width);
  const auto entry = [&](i64 i, i64 j) {
    return solve.a.conjugated ? conjugate(a(i, j)) : a(i, j);
  };
  const i64 n = a.rows;
  for (i64 step = 0; step < n; ++step) {
    const i64 i = solve.lower ? step : n - 1 - step;
    Pack<T> sums[Width];
#pragma GCC unroll 8
    for (i64 v = 0; v < Width; ++v) sums[v] = x[i][v];
    for (i64 done = 0; done < step; ++done) {
      const i64 j = solve.lower ? done : n - 1 - done;
      const Pack<T> factor = splat(entry(i, j));
#pragma GCC unroll 8
      for (i64 v = 0; v < Width; ++v) sums[v] = minus_product(sums[v], factor, x[j][v]);
    }
    if (!solve.unit_diagonal) {
      const Divisor<T> pivot(splat(entry(i, i)));
#pragma GCC unroll 8
      for (i64 v = 0; v < Width; ++v) sums[v] = pivot.divide(sums[v]);
    }
#pragma GCC unroll 8
    for (i64 v = 0; v < Width; ++v) x[i][v] = sums[v];
  }
  rows.store(b);
}

template <class T>
void solve_as(const TriangularSolve& solve) {
  constexpr i64 strip = strip_packs<T> * lanes<T>;
  const Matrices& b = solve.b;
  const i64 strips = ceil_div(b.cols, strip);
  const auto cost = static_cast<double>(b.rows * (b.rows + 30) * parts<T>);
  parallel_ranges(b.batch * strips, cost, [&](i64 begin, i64 end) {
    for (i64 task = begin; task < end; ++task) {
      const i64 first = task % strips * strip;
      const i64 cols = lesser(strip, b.cols - first);
      const Matrix<T> a = matrix<T>(solve.a, task / strips);
      const Matrix<T> sides = matrix<T>(b, task / strips).block(0, first, b.rows, cols);
      if (cols <= lanes<T>) {
        solve_strip<T, 1>(solve, a, sides);
      } else if (cols <= strip / 2) {
        solve_strip<T, strip_packs<T> / 2>(solve, a, sides);
      } else {
        solve_strip<T, strip_packs<T>>(solve, a, sides);
      }
    }
  });
}

}  // namespace

void run_triangular(const TriangularSolve& solve) {
  dispatch_float(solve.b.dtype, [&]<class T>() { solve_as<T>(solve); });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(run_triangular);

void CpuDense::solve_triangular(const TriangularSolve& solve) {
  HWY_DYNAMIC_DISPATCH(run_triangular)(solve);
}

}  // namespace tercet::detail::cpu
#endif
