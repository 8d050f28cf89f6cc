// Each lane holds its own matrix, so the textbook loops are already vector code. With too few
// matrices for that, one is copied so that its columns are contiguous.

#include <cmath>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/factor.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/factor/cholesky.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/factor/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// Up to this order a matrix takes a lane even if the others stay empty.
constexpr i64 most_lone_order = 32;

/// Finishes column j of `Count` rows, which share the loads of row j.
template <class T, i64 Count>
HWY_INLINE void finish_rows(Pack<T>* rows, i64 n, const Pack<T>* row_j, i64 j, Vec<T> inverse) {
  Pack<T> sums[Count];
#pragma GCC unroll 8
  for (i64 r = 0; r < Count; ++r) sums[r] = rows[r * n + j];
  for (i64 k = 0; k < j; ++k) {
    const Pack<T> factor = conjugated(row_j[k]);
#pragma GCC unroll 8
    for (i64 r = 0; r < Count; ++r) sums[r] = minus_product(sums[r], rows[r * n + k], factor);
  }
#pragma GCC unroll 8
  for (i64 r = 0; r < Count; ++r) rows[r * n + j] = scaled(sums[r], inverse);
}

template <class T>
HWY_NOINLINE void factor_lanes(Pack<T>* a, i64 n) {
  const Tag<T> d;
  for (i64 j = 0; j < n; ++j) {
    Pack<T>* row = a + j * n;
    Vec<T> squares = hn::Zero(d);
    for (i64 k = 0; k < j; ++k) squares = plus_squares(squares, row[k]);
    const Vec<T> pivot = hn::Sub(row[j].re, squares);
    const Vec<T> root = hn::IfThenElse(hn::Gt(pivot, hn::Zero(d)), hn::Sqrt(pivot),
                                       hn::Set(d, not_a_number<Real<T>>()));
    const Vec<T> inverse = hn::Div(hn::Set(d, 1), root);
    row[j] = from_real<T>(root);
    for (i64 k = j + 1; k < n; ++k) row[k] = splat(T(0));
    i64 i = j + 1;
    for (; i + 4 <= n; i += 4) finish_rows<T, 4>(a + i * n, n, row, j, inverse);
    for (; i < n; ++i) finish_rows<T, 1>(a + i * n, n, row, j, inverse);
  }
}

template <class T>
HWY_NOINLINE void factor_columns(Matrix<T> a, Matrix<T> l) {
  using R = Real<T>;
  const i64 n = a.rows;
  const i64 packs = ceil_div(n, lanes<T>);
  const Scratch<Pack<T>> storage(n * packs);
  const PackedRows<T> columns{storage.data(), packs};
  move_columns<true>(a, columns);
  for (i64 j = 0; j < n; ++j) {
    update_column(columns, j, n, packs, [&](i64 k, i64 c) { return conjugate(columns.get(k, c)); });
    const R pivot = real_part(columns.get(j, j));
    const R root = pivot > 0 ? std::sqrt(pivot) : not_a_number<R>();
    const Vec<T> inverse = hn::Set(Tag<T>(), 1 / root);
    Pack<T>* column = columns.row(j);
    const i64 own = j / lanes<T>;
    for (i64 p = 0; p < packs; ++p) column[p] = p < own ? splat(T(0)) : scaled(column[p], inverse);
    const i64 lane = j % lanes<T>;
    column[own] = select(hn::FirstN(Tag<T>(), lane), splat(T(0)),
                         select(hn::FirstN(Tag<T>(), lane + 1), splat(T(root)), column[own]));
  }
  move_columns<false>(l, columns);
}

template <class T>
void factor_batch(const Matrices& a, const Matrices& l) {
  const i64 n = a.rows;
  if (n > most_lone_order && a.batch < lanes<T>) {
    return parallel_ranges(a.batch, static_cast<double>(n * n * parts<T>), [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) factor_columns(matrix<T>(a, i), matrix<T>(l, i));
    });
  }
  parallel_groups<T>(a.batch, n * n * (n / 6 + 8), [&](i64 begin, i64 end) {
    const Scratch<Pack<T>> packs(n * n);
    for (i64 g = begin; g < end; ++g) {
      const LaneGroup<T> group(g, a.batch);
      group.load(a, packs.data());
      factor_lanes(packs.data(), n);
      group.store(packs.data(), l);
    }
  });
}

}  // namespace

void run_cholesky_small(const Matrices& a, const Matrices& l) {
  dispatch_float(a.dtype, [&]<class T>() { factor_batch<T>(a, l); });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_cholesky_small);

void SmallCholesky::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_cholesky_small)(a, l); }

}  // namespace tercet::detail
#endif
