// A candidate may be refused, so its column is brought up to date only when it is looked at. After
// each panel of pivots one product updates the other candidates, and after several panels another
// updates the border.

#include "solvers/direct/pivots/dense_front.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/interface/dense.hpp"
#include "backend/interface/registry.hpp"
#include "core/interrupt.hpp"
#include "runtime/runtime.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail::direct {

namespace {

// A wider panel makes its product quicker, and each look at a candidate slower.
constexpr i32 panel_width = 24;
// The depth at which a product reaches its full speed.
constexpr i32 border_depth = 192;
// Below this many multiplications, plain loops are done before a product has packed its operands.
constexpr i64 least_product = 3000;
// The entries up to which a front's memory is rounded to a power of two.
constexpr i64 largest_rounding = i64{1} << 21;
// About what clearing an entry takes, in nanoseconds.
constexpr double front_entry_cost = 1;

/// y -= a x, for `depth` columns of `a` and entries of x that both lie `stride` apart. Two rows a
/// step let the compiler use vectors.
template <class T>
void subtract_columns(T* __restrict y, i32 rows, const T* a, const T* x, i64 stride, i32 depth) {
  for (; depth >= 4; depth -= 4, a += 4 * stride, x += 4 * stride) {
    const T x0 = x[0];
    const T x1 = x[stride];
    const T x2 = x[2 * stride];
    const T x3 = x[3 * stride];
    const auto reduced = [&](i64 i) {
      return y[i] -
             ((a[i] * x0 + a[i + stride] * x1) + (a[i + 2 * stride] * x2 + a[i + 3 * stride] * x3));
    };
    i64 i = 0;
    for (; i + 1 < rows; i += 2) {
      const T upper = reduced(i);
      y[i + 1] = reduced(i + 1);
      y[i] = upper;
    }
    if (i < rows) y[i] = reduced(i);
  }
  for (; depth > 0; --depth, a += stride, x += stride) {
    const T factor = *x;
    for (i64 i = 0; i < rows; ++i) y[i] = y[i] - a[i] * factor;
  }
}

}  // namespace

template <class T>
void DenseFront<T>::reserve(i32 height, i32 candidates) {
  const i64 size = i64{height} * (height + lesser(candidates, border_depth + panel_width) + 2);
  if (size <= capacity_) return;
  memory_.reset();
  // Few sizes let the pool hand one block to many searches, and leave room for delayed pivots.
  capacity_ = size <= largest_rounding ? static_cast<i64>(std::bit_ceil(static_cast<u64>(size)))
                                       : size + size / 8;
  memory_ = cpu::open(0)->allocate(capacity_ * static_cast<i64>(sizeof(T)));
  entries_ = reinterpret_cast<T*>(memory_->address());
}

template <class T>
void DenseFront<T>::reset(i32 height, i32 candidates) {
  reserve(height, candidates);
  height_ = height;
  labels_.resize(candidates);
  taken_ = candidates_done_ = border_done_ = 0;
  rows_of_u_ = column(height);
  parallel_ranges(height, front_entry_cost * height, [&](i64 begin, i64 end) {
    for (auto j = static_cast<i32>(begin); j < end; ++j) {
      std::fill(column(j) + top(j), column(j) + height, T(0));
    }
  });
}

template <class T>
const T* DenseFront<T>::look_at(i32 candidate, int slot) {
  T* const found = row_of_u(taken_ + slot);
  const i32 stored = top(candidate, taken_);
  for (i32 i = taken_; i < stored; ++i) found[i] = mirrored(column(i)[candidate]);
  std::copy(column(candidate) + stored, column(candidate) + height_, found + stored);
  const i32 depth = taken_ - candidates_done_;
  subtract_columns(found + taken_, height_ - taken_, column(candidates_done_) + taken_,
                   row_of_u(candidates_done_) + candidate, height_, depth);
  if (symmetry_ == Symmetry::hermitian) found[candidate] = real_part(found[candidate]);
  poll_interrupt(front_entry_cost * (height_ - taken_) * (depth + 1));
  return found;
}

/// Exchanges two rows of the panel's L, and of the slots.
template <class T>
void DenseFront<T>::swap_rows(i32 i, i32 j, int slots) {
  std::swap(labels_[i].row, labels_[j].row);
  for (i32 k = candidates_done_; k < taken_; ++k) std::swap(column(k)[i], column(k)[j]);
  for (i32 k = taken_; k < taken_ + slots; ++k) std::swap(row_of_u(k)[i], row_of_u(k)[j]);
  if (symmetry_ != Symmetry::none) return;
  for (i32 k = taken_; k < height_; ++k) std::swap(column(k)[i], column(k)[j]);
}

/// Exchanges a candidate's row and column with earlier ones. Its column is in a slot, so the stored
/// one is dropped.
template <class T>
void DenseFront<T>::bring_forward(i32 candidate, i32 to, int slots) {
  if (candidate == to) return;
  std::swap(labels_[to].col, labels_[candidate].col);
  for (i32 k = candidates_done_; k < taken_; ++k) {
    std::swap(row_of_u(k)[to], row_of_u(k)[candidate]);
  }
  const T* const displaced = column(to);
  if (symmetry_ == Symmetry::none) {
    std::copy(displaced + to, displaced + height_, column(candidate) + to);
  } else {
    for (i32 k = to + 1; k < candidate; ++k) column(k)[candidate] = mirrored(displaced[k]);
    std::copy(displaced + candidate, displaced + height_, column(candidate) + candidate);
    column(candidate)[candidate] = displaced[to];
  }
  swap_rows(to, candidate, slots);
}

/// With symmetry, a pivot's column before it is divided is the mirror of its row of D Uᵀ.
template <class T>
void DenseFront<T>::mirror_into_u(i32 pivot) {
  if (symmetry_ != Symmetry::hermitian) return;
  T* const row = row_of_u(pivot);
  for (i32 i = pivot; i < height_; ++i) row[i] = conjugate(row[i]);
}

template <class T>
void DenseFront<T>::take_single(i32 candidate, i32 row) {
  const i32 k = taken_;
  bring_forward(candidate, k, 1);
  if (row != candidate) swap_rows(k, row == k ? candidate : row, 1);
  T* const found = row_of_u(k);
  T* const l = column(k);
  const T inverse = T(1) / found[k];
  if (is_finite(inverse)) {
    for (i32 i = k + 1; i < height_; ++i) l[i] = found[i] * inverse;
  } else {
    for (i32 i = k + 1; i < height_; ++i) l[i] = found[i] / found[k];
  }
  if (symmetry_ == Symmetry::none) {
    for (i32 j = k + 1; j < height_; ++j) found[j] = column(j)[k];
    subtract_columns(found + k + 1, height_ - k - 1, row_of_u(candidates_done_) + k + 1,
                     column(candidates_done_) + k, height_, k - candidates_done_);
  }
  mirror_into_u(k);
  advance(1);
}

template <class T>
void DenseFront<T>::take_pair(i32 candidate, i32 partner) {
  const i32 k = taken_;
  bring_forward(candidate, k, 2);
  bring_forward(partner == k ? candidate : partner, k + 1, 2);
  const T* const first = row_of_u(k);
  const T* const second = row_of_u(k + 1);
  const PairInverse<T> inverse(first[k], first[k + 1], mirrored(first[k + 1]), second[k + 1]);
  for (i32 i = k + 2; i < height_; ++i) {
    column(k)[i] = first[i] * inverse.a11 + second[i] * inverse.a21;
    column(k + 1)[i] = first[i] * inverse.a12 + second[i] * inverse.a22;
  }
  mirror_into_u(k);
  mirror_into_u(k + 1);
  advance(2);
}

template <class T>
void DenseFront<T>::take_null(i32 candidate) {
  bring_forward(candidate, taken_, 1);
  std::fill(column(taken_) + taken_, column(taken_) + height_, T(0));
  advance(1);
}

template <class T>
Matrices DenseFront<T>::view(const T* corner, i32 rows, i32 cols) const {
  return {.buffer = memory_.get(),
          .offset = corner - entries_,
          .dtype = complex_type<T> ? DType::complex128 : DType::float64,
          .batch = 1,
          .rows = rows,
          .cols = cols,
          .row_stride = 1,
          .col_stride = height_};
}

/// Applies the pivots from `first` on to a block. If `lower`, its corner is on the diagonal.
template <class T>
void DenseFront<T>::subtract_pivots(i32 first, i32 top, i32 bottom, i32 left, i32 right,
                                    bool lower) {
  const i32 depth = taken_ - first;
  if (i64{bottom - top} * (right - left) * depth < least_product) {
    for (i32 j = left; j < right; ++j) {
      const i32 i = lower ? j : top;
      subtract_columns(column(j) + i, bottom - i, column(first) + i, row_of_u(first) + j, height_,
                       depth);
    }
    return;
  }
  Gemm{.a = view(column(first) + top, bottom - top, depth),
       .b = view(row_of_u(first) + left, right - left, depth).transposed(),
       .c = view(column(left) + top, bottom - top, right - left),
       .alpha = -1,
       .beta = 1,
       .lower_only = lower}
      .on_cpu();
}

template <class T>
void DenseFront<T>::update_candidates() {
  const bool symmetric = symmetry_ != Symmetry::none;
  const i32 first = std::exchange(candidates_done_, taken_);
  if (taken_ == candidates()) return;
  subtract_pivots(first, taken_, height_, taken_, candidates(), symmetric);
  if (!symmetric) subtract_pivots(first, taken_, candidates(), candidates(), height_, false);
}

template <class T>
void DenseFront<T>::update_border() {
  subtract_pivots(border_done_, candidates(), height_, candidates(), height_,
                  symmetry_ != Symmetry::none);
  border_done_ = taken_;
}

template <class T>
void DenseFront<T>::advance(i32 pivots) {
  taken_ += pivots;
  if (taken_ - candidates_done_ < panel_width) return;
  update_candidates();
  if (taken_ - border_done_ >= border_depth) update_border();
}

template <class T>
void DenseFront<T>::finish() {
  update_candidates();
  update_border();
}

template class DenseFront<double>;
template class DenseFront<c128>;

}  // namespace tercet::detail::direct
