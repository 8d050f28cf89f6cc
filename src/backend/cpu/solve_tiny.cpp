// Systems of a few unknowns, solved on the stack. The operations and their order are those of
// `lu_small` and the triangular solves, so the bits are too.

#include <atomic>
#include <utility>

#include "backend/cpu/factor_kernels.hpp"
#include "backend/cpu/host_views.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/solve_tiny.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// x / by, rounded as the vector kernels round it.
template <class T>
HWY_INLINE T quotient(T x, T by) {
  if constexpr (complex_type<T>) {
    const Pack<T> pack = Divisor<T>(splat(by)).divide(splat(x));
    return {hn::GetLane(pack.re), hn::GetLane(pack.im)};
  } else {
    return x / by;
  }
}

/// `n` is a constant where this is inlined for the commonest orders.
template <class T>
HWY_INLINE bool solve_one(int n, Matrix<T> a, Matrix<T> b, Matrix<T> x) {
  T lu[tiny_order][tiny_order];
  int order[tiny_order];
  for (int i = 0; i < n; ++i) {
    order[i] = i;
    for (int j = 0; j < n; ++j) lu[i][j] = a(i, j);
  }
  for (int k = 0; k < n; ++k) {
    int p = k;
    for (int i = k; i < n; ++i) {
      for (int t = 0; t < k; ++t) lu[i][k] = plus_product(lu[i][k], -lu[i][t], lu[t][k]);
      p = pivot_size(lu[i][k]) > pivot_size(lu[p][k]) ? i : p;
    }
    std::swap(order[k], order[p]);
    for (int j = 0; j < n; ++j) std::swap(lu[k][j], lu[p][j]);
    if (lu[k][k] == T(0) || !is_finite(lu[k][k])) return false;
    for (int i = k + 1; i < n; ++i) {
      lu[i][k] = quotient(lu[i][k], lu[k][k]);
      for (int t = 0; t < k; ++t) lu[k][i] = plus_product(lu[k][i], -lu[t][i], lu[k][t]);
    }
  }
  for (i64 c = 0; c < x.cols; ++c) {
    T y[tiny_order];
    for (int i = 0; i < n; ++i) {
      y[i] = b(order[i], c);
      for (int j = 0; j < i; ++j) y[i] = plus_product(y[i], -lu[i][j], y[j]);
    }
    for (int i = n - 1; i >= 0; --i) {
      for (int j = n - 1; j > i; --j) y[i] = plus_product(y[i], -lu[i][j], y[j]);
      x(i, c) = y[i] = quotient(y[i], lu[i][i]);
    }
  }
  return true;
}

template <class T>
HWY_NOINLINE bool solve_range(const Matrices& a, const Matrices& b, const Matrices& x, i64 begin,
                              i64 end) {
  for (i64 i = begin; i < end; ++i) {
    const Matrix<T> m = matrix<T>(a, i);
    const Matrix<T> sides = matrix<T>(b, i);
    const Matrix<T> out = matrix<T>(x, i);
    const bool solved = complex_type<T> || a.rows < 3 || a.rows > 4
                            ? solve_one(static_cast<int>(a.rows), m, sides, out)
                        : a.rows == 3 ? solve_one(3, m, sides, out)
                                      : solve_one(4, m, sides, out);
    if (!solved) return false;
  }
  return true;
}

}  // namespace

bool run_solve_tiny(const Matrices& a, const Matrices& b, const Matrices& x) {
  const auto solve = dispatch_float(a.dtype, []<class T>() { return &solve_range<T>; });
  std::atomic<bool> solved = true;
  const auto cost = static_cast<double>(a.rows * a.rows * (a.rows + x.cols));
  parallel_ranges(a.batch, cost, [&](i64 begin, i64 end) {
    if (!solve(a, b, x, begin, end)) solved = false;
  });
  return solved;
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(run_solve_tiny);

bool CpuFactor::takes_tiny(const Matrices& a, i64 sides) {
  if (!is_floating(a.dtype) || itemsize(a.dtype) < 4) return false;
  // With more arithmetic than this, a batch is better factored across the lanes.
  constexpr i64 most_batched_entries = 32;
  const bool light = !is_complex(a.dtype) && a.rows * sides <= most_batched_entries;
  return a.rows <= tiny_order && sides <= tiny_order && (a.batch == 1 || light);
}

bool CpuFactor::solve_tiny(const Matrices& a, const Matrices& b, const Matrices& x) {
  return HWY_DYNAMIC_DISPATCH(run_solve_tiny)(a, b, x);
}

}  // namespace tercet::detail::cpu
#endif
