// Small matrices are factored one in each lane. A panel is copied so that its columns are
// contiguous, and factored in Crout's order, which writes each entry once.

#include <algorithm>
#include <limits>
#include <utility>

#include "backend/cpu/dense/sizes.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/factor.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/factor/lu.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/factor/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// out[e * step] -= the sum over k of many[e * step + k * many_stride] one[k * one_stride], for
/// each e below `Count`.
template <class T, i64 Count>
HWY_INLINE void subtract_dots(Pack<T>* out, const Pack<T>* many, i64 step, i64 many_stride,
                              const Pack<T>* one, i64 one_stride, i64 depth) {
  Pack<T> sums[Count];
#pragma GCC unroll 8
  for (i64 e = 0; e < Count; ++e) sums[e] = out[e * step];
  for (i64 k = 0; k < depth; ++k, many += many_stride, one += one_stride) {
#pragma GCC unroll 8
    for (i64 e = 0; e < Count; ++e) sums[e] = minus_product(sums[e], many[e * step], *one);
  }
#pragma GCC unroll 8
  for (i64 e = 0; e < Count; ++e) out[e * step] = sums[e];
}

template <class T>
HWY_INLINE void subtract_dots(i64 count, Pack<T>* out, const Pack<T>* many, i64 step,
                              i64 many_stride, const Pack<T>* one, i64 one_stride, i64 depth) {
  i64 e = 0;
  for (; e + 4 <= count; e += 4) {
    subtract_dots<T, 4>(out + e * step, many + e * step, step, many_stride, one, one_stride, depth);
  }
  for (; e < count; ++e) {
    subtract_dots<T, 1>(out + e * step, many + e * step, step, many_stride, one, one_stride, depth);
  }
}

/// `pivots` takes `lanes` row numbers for each step.
template <class T>
HWY_NOINLINE void factor_lanes(Pack<T>* a, i64 m, i64 n, Real<T>* pivots) {
  const Tag<T> d;
  for (i64 k = 0; k < lesser(m, n); ++k, pivots += lanes<T>) {
    Pack<T>* row = a + k * n;
    subtract_dots(m - k, row + k, row, n, 1, a + k, n, k);
    Vec<T> best = pivot_sizes(row[k]);
    Vec<T> where = hn::Set(d, static_cast<Real<T>>(k));
    Vec<T> here = where;
    for (i64 i = k + 1; i < m; ++i) {
      const Vec<T> size = pivot_sizes(a[i * n + k]);
      const Mask<T> better = hn::Gt(size, best);
      here = hn::Add(here, hn::Set(d, 1));
      best = hn::IfThenElse(better, size, best);
      where = hn::IfThenElse(better, here, where);
    }
    hn::Store(where, d, pivots);

    // Whole vectors are blended, so that no load has to wait for a narrower store.
    for (i64 lane = 0; lane < lanes<T>; ++lane) {
      Pack<T>* other = a + static_cast<i64>(pivots[lane]) * n;
      if (other == row) continue;
      const Mask<T> mine = hn::Eq(hn::Iota(d, 0), hn::Set(d, static_cast<Real<T>>(lane)));
      for (i64 j = 0; j < n; ++j) {
        const Pack<T> top = row[j];
        row[j] = select(mine, other[j], top);
        other[j] = select(mine, top, other[j]);
      }
    }

    const Divisor<T> pivot(select(hn::Eq(best, hn::Zero(d)), splat(T(1)), row[k]));
    for (i64 i = k + 1; i < m; ++i) a[i * n + k] = pivot.divide(a[i * n + k]);
    subtract_dots(n - k - 1, row + k + 1, a + k + 1, 1, n, row, 1, k);
  }
}

template <class T>
void factor_batch(const Matrices& a, const Matrices& lu, const Matrices& pivots) {
  const i64 steps = pivots.cols;
  parallel_groups<T>(a.batch, a.rows * a.cols * (steps / 3 + 12), [&](i64 begin, i64 end) {
    const Scratch<Pack<T>> packs(a.rows * a.cols);
    const Scratch<Real<T>> rows(steps * lanes<T>);
    for (i64 g = begin; g < end; ++g) {
      const LaneGroup<T> group(g, a.batch);
      group.load(a, packs.data());
      factor_lanes(packs.data(), a.rows, a.cols, rows.data());
      group.store(packs.data(), lu);
      for (i64 lane = 0; lane < group.count(); ++lane) {
        i64* out = matrix<i64>(pivots, group.first() + lane).data;
        for (i64 k = 0; k < steps; ++k) out[k] = static_cast<i64>(rows[k * lanes<T> + lane]);
      }
    }
  });
}

/// The first row of the largest entry among `packs` packs, or -1 if NaN hides it.
template <class T>
HWY_INLINE i64 find_pivot(const Pack<T>* column, i64 packs) {
  const Tag<T> d;
  // Each maximum waits for the last, so four are taken side by side.
  Vec<T> most[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (i64 p = 0; p < packs; p += 4) {
#pragma GCC unroll 4
    for (i64 e = 0; e < 4; ++e) {
      most[e] = hn::Max(pivot_sizes(column[lesser(p + e, packs - 1)]), most[e]);
    }
  }
  const Vec<T> best =
      hn::MaxOfLanes(d, hn::Max(hn::Max(most[0], most[1]), hn::Max(most[2], most[3])));
  for (i64 p = 0; p < packs; ++p) {
    const i64 lane = hn::FindFirstTrue(d, hn::Eq(pivot_sizes(column[p]), best));
    if (lane >= 0) return p * lanes<T> + lane;
  }
  return -1;
}

/// A division takes as long as a dozen products. A product with the reciprocal, corrected by its
/// remainder, is as good (Markstein): it is exact if the quotient is, so a singular matrix shows.
template <class T>
HWY_INLINE void divide_by_pivot(Pack<T>* column, i64 packs, T pivot) {
  if constexpr (HWY_NATIVE_FMA && !complex_type<T>) {
    constexpr T least = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
    if (const T size = pivot < 0 ? -pivot : pivot; size >= least && size <= 1 / least) {
      const Pack<T> divisor = splat(pivot);
      const Pack<T> reciprocal = splat(1 / pivot);
      for (i64 p = 0; p < packs; ++p) {
        const Pack<T> guess = times(column[p], reciprocal);
        column[p] = plus_product(guess, minus_product(column[p], guess, divisor), reciprocal);
      }
      return;
    }
  }
  const Divisor<T> divisor(splat(pivot));
  for (i64 p = 0; p < packs; ++p) column[p] = divisor.divide(column[p]);
}

/// A finished row moves to `top` and leaves zeros, so the vector loops need no masks.
template <class T>
HWY_NOINLINE void factor_panel(Matrix<T> a, i64* pivots, i64 first) {
  constexpr i64 width = widest_lu_panel;
  const i64 n = a.cols;
  const i64 packs = ceil_div(a.rows, lanes<T>);
  const i64 stride = packs | 1;  // columns a power of two apart would share cache sets
  const Scratch<Pack<T>> storage(n * stride);
  const PackedRows<T> columns{storage.data(), stride};
  move_columns<true>(a, columns);
  HWY_ALIGN T top[width][width];

  for (i64 j = 0; j < n; ++j) {
    update_column(columns, j, n, packs, [&](i64 k, i64 c) { return top[k][c]; });
    const i64 skipped = j / lanes<T>;
    Pack<T>* column = columns.row(j) + skipped;
    i64 row = skipped * lanes<T> + find_pivot(column, packs - skipped);
    if (row < j || row >= a.rows || is_nan(columns.get(j, j))) row = j;
    pivots[j] = first + row;
    for (i64 c = 0; c < n; ++c) {
      top[j][c] = columns.get(c, row);
      columns.set(c, row, columns.get(c, j));
      columns.set(c, j, T(0));
    }
    std::fill(top[j] + n, top[j] + width, T(0));
    if (!(top[j][j] == T(0))) divide_by_pivot(column, packs - skipped, top[j][j]);

    // The rest of the row becomes one of U. The columns of this group have had their older terms.
    const i64 leader = j / column_group * column_group;
    const i64 beyond = leader + column_group <= n ? leader + column_group : j + 1;
    for (i64 c = j + 1; c < beyond; ++c) {
      for (i64 k = leader; k < j; ++k) top[j][c] = plus_product(top[j][c], -top[j][k], top[k][c]);
    }
    for (i64 c = beyond / lanes<T> * lanes<T>; c < n; c += lanes<T>) {
      const Pack<T> given = load_pack(&top[j][c]);
      Pack<T> sum = given;
      for (i64 k = 0; k < j; ++k) sum = minus_product(sum, splat(top[j][k]), load_pack(&top[k][c]));
      store_pack(select(hn::FirstN(Tag<T>(), larger<i64>(beyond - c, 0)), given, sum), &top[j][c]);
    }
  }
  move_columns<false>(a, columns);
  copy_block<T>({&top[0][0], n, n, width, 1}, a.block(0, 0, n, n));
}

template <class R>
HWY_INLINE void swap_lines(R* HWY_RESTRICT a, R* HWY_RESTRICT b, i64 count) {
  const Tag<R> d;
  i64 j = 0;
  for (; j + lanes<R> <= count; j += lanes<R>) {
    const Vec<R> held = hn::LoadU(d, a + j);
    hn::StoreU(hn::LoadU(d, b + j), d, a + j);
    hn::StoreU(held, d, b + j);
  }
  for (; j < count; ++j) std::swap(a[j], b[j]);
}

template <class T>
HWY_NOINLINE void swap_in_block(Matrix<T> a, const i64* pivots, i64 steps, i64 first) {
  constexpr i64 ahead = 4;  // pivot rows are far apart, so the hardware cannot foresee them
  const i64 fetched = lesser<i64>(a.cols, 512 / sizeof(T));
  for (i64 k = 0; k < steps; ++k) {
    for (i64 j = 0; k + ahead < steps && j < fetched; j += 64 / sizeof(T)) {
      __builtin_prefetch(&a(first + k + ahead, j), 1);
      __builtin_prefetch(&a(pivots[k + ahead], j), 1);
    }
    if (pivots[k] == first + k) continue;
    swap_lines(reinterpret_cast<Real<T>*>(&a(first + k, 0)),
               reinterpret_cast<Real<T>*>(&a(pivots[k], 0)), a.cols * parts<T>);
  }
}

}  // namespace

void run_lu_small(const Matrices& a, const Matrices& lu, const Matrices& pivots) {
  dispatch_float(a.dtype, [&]<class T>() { factor_batch<T>(a, lu, pivots); });
}

void run_lu_panel(const Matrices& a, const Matrices& pivots, i64 first) {
  dispatch_float(a.dtype, [&]<class T>() {
    for (i64 index = 0; index < a.batch; ++index) {
      factor_panel(matrix<T>(a, index), matrix<i64>(pivots, index).data, first);
    }
  });
}

void run_swap_rows(const Matrices& a, const Matrices& pivots, i64 first) {
  constexpr i64 strip = 256;
  const i64 strips = ceil_div(a.cols, strip);
  const auto cost = 0.5 * static_cast<double>(pivots.cols * (lesser(a.cols, strip) + 8));
  dispatch_float(a.dtype, [&]<class T>() {
    parallel_ranges(a.batch * strips, cost, [&](i64 begin, i64 end) {
      for (i64 task = begin; task < end; ++task) {
        const i64 j = task % strips * strip;
        swap_in_block(matrix<T>(a, task / strips).block(0, j, a.rows, lesser(strip, a.cols - j)),
                      matrix<i64>(pivots, task / strips).data, pivots.cols, first);
      }
    });
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_lu_small);
HWY_EXPORT(run_lu_panel);
HWY_EXPORT(run_swap_rows);

void SmallLu::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_lu_small)(a, lu, pivots); }

void LuPanel::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_lu_panel)(a, pivots, first); }

void SwapRows::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_swap_rows)(a, pivots, first); }

}  // namespace tercet::detail
#endif
