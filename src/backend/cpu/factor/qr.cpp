// Small matrices are factored one in each lane, Q included. A panel is copied so that its
// columns are contiguous; one pass of dot products per column then gives its norm, its effect on
// the later columns and its column of T.

#include <limits>

#include "backend/cpu/dense/sizes.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/factor.hpp"
#include "backend/math/reflector.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/factor/qr.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/factor/panel-inl.hpp"
#include "backend/cpu/reflector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// `unit_scale` in each lane, but for infinity and NaN, which spoil their column at any scale.
template <class R>
HWY_INLINE Vec<R> unit_scales(Vec<R> x) {
  const Tag<R> d;
  const hn::RebindToUnsigned<Tag<R>> bits;
  const R smallest = std::numeric_limits<R>::min();
  const Vec<R> bounded = hn::Min(hn::Max(x, hn::Set(d, smallest)), hn::Set(d, 1 / smallest));
  const Vec<R> binade = hn::And(bounded, hn::Set(d, std::numeric_limits<R>::infinity()));
  return hn::BitCast(
      d, hn::Sub(hn::BitCast(bits, hn::Set(d, 2 / smallest)), hn::BitCast(bits, binade)));
}

/// The working memory for one lane group.
template <class T>
class LaneQr {
 public:
  LaneQr(i64 m, i64 n, i64 q_cols)
      : m_(m),
        n_(n),
        q_cols_(q_cols),
        steps_(lesser(m, n)),
        storage_(m * (n + q_cols + steps_) + n),
        a_(storage_.data()),
        q_(a_ + m * n),
        reflectors_(q_ + m * q_cols),
        scales_(reflectors_ + m * steps_) {}

  Pack<T>* a() const { return a_; }
  Pack<T>* q() const { return q_; }

  /// Leaves R in `a`.
  HWY_NOINLINE void factor() const {
    for (i64 j = 0; j < n_; ++j) {
      Vec<T> largest = hn::Zero(Tag<T>());
      for (i64 i = 0; i < m_; ++i) largest = hn::Max(largest, largest_parts(a_[i * n_ + j]));
      const Vec<T> scale = unit_scales<Real<T>>(largest);
      for (i64 i = 0; i < m_; ++i) a_[i * n_ + j] = scaled(a_[i * n_ + j], scale);
      scales_[j].re = hn::Div(hn::Set(Tag<T>(), 1), scale);
    }
    for (i64 k = 0; k < steps_; ++k) {
      Pack<T>* corner = a_ + k * n_ + k;
      Pack<T>* v = reflectors_ + k * m_;
      make_reflector(corner, n_, m_ - k, v);
      reflect(corner + 1, n_ - k - 1, n_, v + 1, m_ - k - 1, conjugated(v[0]));
      for (i64 j = k; j < n_; ++j) corner[j - k] = scaled(corner[j - k], scales_[j].re);
    }
  }

  HWY_NOINLINE void form_q() const {
    for (i64 e = 0; e < m_ * q_cols_; ++e) q_[e] = splat(T(0));
    for (i64 k = 0; k < q_cols_; ++k) q_[k * q_cols_ + k] = splat(T(1));
    for (i64 k = lesser(steps_, q_cols_) - 1; k >= 0; --k) {
      const Pack<T>* v = reflectors_ + k * m_;
      reflect(q_ + k * q_cols_ + k, q_cols_ - k, q_cols_, v + 1, m_ - k - 1, v[0]);
    }
  }

 private:
  i64 m_;
  i64 n_;
  i64 q_cols_;
  i64 steps_;
  Scratch<Pack<T>> storage_;
  Pack<T>* a_;
  Pack<T>* q_;
  Pack<T>* reflectors_;
  Pack<T>* scales_;
};

template <class T>
void factor_batch(const Matrices& a, const Matrices& q, const Matrices& r) {
  const i64 operations = a.rows * (a.cols + q.cols) * (lesser(a.rows, a.cols) + 10);
  parallel_groups<T>(a.batch, operations, [&](i64 begin, i64 end) {
    const LaneQr<T> qr(a.rows, a.cols, q.cols);
    for (i64 g = begin; g < end; ++g) {
      const LaneGroup<T> group(g, a.batch);
      group.load(a, qr.a());
      qr.factor();
      qr.form_q();
      group.store(qr.a(), r);
      group.store(qr.q(), q);
    }
  });
}

/// xᴴ times each of `Count` columns.
template <class T, i64 Count>
HWY_INLINE void dot_columns(const Pack<T>* x, const Pack<T>* columns, i64 stride, i64 packs,
                            T* dots) {
  Pack<T> sums[Count];
#pragma GCC unroll 8
  for (i64 e = 0; e < Count; ++e) sums[e] = splat(T(0));
  for (i64 p = 0; p < packs; ++p) {
    const Pack<T> factor = conjugated(x[p]);
#pragma GCC unroll 8
    for (i64 e = 0; e < Count; ++e)
      sums[e] = plus_product(sums[e], factor, columns[e * stride + p]);
  }
#pragma GCC unroll 8
  for (i64 e = 0; e < Count; ++e) dots[e] = sum_of_lanes(sums[e]);
}

/// A panel by columns. A finished row of R leaves zeros, so the vector loops need no masks.
template <class T>
class PanelQr {
 public:
  explicit PanelQr(Matrix<T> a)
      : n_(a.cols),
        packs_(ceil_div(a.rows, lanes<T>)),
        chunks_(ceil_div(packs_, chunk)),
        storage_(n_ * (packs_ | 2)),  // columns a power of two apart would share cache sets
        columns_{storage_.data(), packs_ | 2},
        dots_(chunks_ * widest_panel),
        a_(a) {}

  void factor(Matrix<T> r, Matrix<T> t) const {
    each_chunk([&](i64 c) { move_columns<true>(part_of(c), rows_of(c)); });
    T row[widest_panel];
    T w[widest_panel];
    T scale(0);
    for (i64 j = 0; j <= n_; ++j) {
      // One pass over each chunk applies the last reflector and takes the next dot products.
      each_chunk([&](i64 c) {
        if (j > 0) update(c, j - 1, scale, w);
        if (j == n_) return move_columns<false>(part_of(c), rows_of(c));
        if (c == 0) take_row(j, row);
        take_dots(c, j);
      });
      if (j < n_) scale = make_reflector(j, row, w, r, t);
    }
  }

 private:
  /// The packs of each column that a task takes: a chunk stays in the second-level cache.
  static constexpr i64 chunk = 8192 / sizeof(Pack<T>);

  void each_chunk(FunctionRef<void(i64)> task) const {
    parallel_ranges(chunks_, 400.0 * static_cast<double>(n_), [&](i64 begin, i64 end) {
      for (i64 c = begin; c < end; ++c) task(c);
    });
  }
  i64 packs_in(i64 c) const { return lesser(chunk, packs_ - c * chunk); }
  PackedRows<T> rows_of(i64 c) const { return {columns_.packs + c * chunk, columns_.stride}; }
  Matrix<T> part_of(i64 c) const {
    const i64 first = c * chunk * lanes<T>;
    return a_.block(first, 0, lesser(chunk * lanes<T>, a_.rows - first), n_);
  }

  void take_row(i64 j, T* row) const {
    for (i64 c = 0; c < n_; ++c) row[c] = columns_.get(c, j);
    for (i64 c = j; c < n_; ++c) columns_.set(c, j, T(0));
  }

  HWY_NOINLINE void take_dots(i64 c, i64 j) const {
    const PackedRows<T> part = rows_of(c);
    T* dots = &dots_[c * widest_panel];
    constexpr i64 wide = 8 / parts<T>;
    i64 k = 0;
    for (; k + wide <= n_; k += wide) {
      dot_columns<T, wide>(part.row(j), part.row(k), part.stride, packs_in(c), dots + k);
    }
    for (; k < n_; ++k) dot_columns<T, 1>(part.row(j), part.row(k), 0, packs_in(c), dots + k);
  }

  /// Writes row j of R and column j of T, and to `w` the multiple of v that each column loses.
  T make_reflector(i64 j, const T* row, T* w, Matrix<T> r, Matrix<T> t) const {
    for (i64 k = 0; k < n_; ++k) w[k] = dots_[k];
    for (i64 c = 1; c < chunks_; ++c) {
      for (i64 k = 0; k < n_; ++k) w[k] = w[k] + dots_[c * widest_panel + k];
    }
    const auto h = Reflector<T>::of(row[j], real_part(w[j]));
    for (i64 k = 0; k < n_; ++k) w[k] = conjugate(h.tau) * (row[k] + conjugate(h.scale) * w[k]);
    for (i64 i = 0; i < n_; ++i) {
      T sum(0);
      for (i64 k = i; k < j; ++k) sum = sum - t(i, k) * conjugate(w[k]);
      t(i, j) = sum;
      r(j, i) = i > j ? row[i] - w[i] : T(0);
    }
    t(j, j) = h.tau;
    r(j, j) = h.beta;
    return h.scale;
  }

  HWY_NOINLINE void update(i64 c, i64 j, T scale, const T* w) const {
    const PackedRows<T> part = rows_of(c);
    const i64 packs = packs_in(c);
    Pack<T>* v = part.row(j);
    for (i64 p = 0; p < packs; ++p) v[p] = times(v[p], splat(scale));
    for (i64 k = j + 1; k < n_; ++k) {
      const Pack<T> factor = splat(w[k]);
      Pack<T>* column = part.row(k);
#pragma GCC unroll 4
      for (i64 p = 0; p < packs; ++p) column[p] = minus_product(column[p], v[p], factor);
    }
    if (c == 0) columns_.set(j, j, T(1));
  }

  i64 n_;
  i64 packs_;
  i64 chunks_;
  Scratch<Pack<T>> storage_;
  PackedRows<T> columns_;
  Scratch<T> dots_;
  Matrix<T> a_;
};

}  // namespace

void run_qr_small(const Matrices& a, const Matrices& q, const Matrices& r) {
  dispatch_float(a.dtype, [&]<class T>() { factor_batch<T>(a, q, r); });
}

void run_qr_panel(const Matrices& a, const Matrices& r, const Matrices& t) {
  dispatch_float(a.dtype, [&]<class T>() {
    for (i64 index = 0; index < a.batch; ++index) {
      PanelQr<T>(matrix<T>(a, index)).factor(matrix<T>(r, index), matrix<T>(t, index));
    }
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_qr_small);
HWY_EXPORT(run_qr_panel);

void SmallQr::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_qr_small)(a, q, r); }

void QrPanel::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_qr_panel)(a, r, t); }

}  // namespace tercet::detail
#endif
