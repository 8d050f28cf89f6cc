#pragma once

#include "backend/cuda/common/device.cuh"
#include "backend/math/schur_team.hpp"

namespace tercet::detail::cuda {

using namespace general;

/// The team of backend/math/schur_team.hpp: a block that has a thread for each row. Thread j always
/// takes index j, so it may use what it wrote there without a barrier.
template <class T>
struct BlockTeam {
  static constexpr i64 step = 1 << 20;

  static TERCET_INLINE i64 first(i64 begin) { return thread_id() >= begin ? thread_id() : step; }
  static TERCET_INLINE bool leads() { return thread_id() == 0; }
  static TERCET_INLINE void sync() { __syncthreads(); }
  static TERCET_INLINE bool takes(i64 begin, i64 end) { return first(begin) < end; }

  static TERCET_INLINE void mix_rows(Rowwise<T> rows, const Mix<T>& mix, i64 begin, i64 end) {
    if (takes(begin, end)) mix.apply(&rows(0, thread_id()), rows.pitch);
  }

  static TERCET_INLINE void mix_columns(Rowwise<T> columns, const Mix<T>& mix, i64 begin, i64 end) {
    if (takes(begin, end)) mix.apply(columns.row(thread_id()), 1);
  }

  static TERCET_INLINE void reflect_rows(Rowwise<T> rows, i64 count, const T* v, T tau, i64 begin,
                                         i64 end) {
    if (!takes(begin, end)) return;
    const Rowwise<T> own = rows.from(0, thread_id());
    T sum(0);
    for (int i = 0; i < count; ++i) sum = plus_product(sum, conjugate(v[i]), own(i, 0));
    sum = -(sum * tau);
    for (int i = 0; i < count; ++i) own(i, 0) = plus_product(own(i, 0), v[i], sum);
  }

  static TERCET_INLINE void reflect_columns(Rowwise<T> rows, i64 count, const T* v, T tau,
                                            i64 begin, i64 end) {
    if (!takes(0, count)) return;
    T* const own = rows.row(thread_id());
    T sum(0);
    for (i64 j = begin; j < end; ++j) sum = plus_product(sum, v[j], own[j]);
    sum = -(sum * tau);
    for (i64 j = begin; j < end; ++j) own[j] = plus_product(own[j], sum, conjugate(v[j]));
  }

  static TERCET_INLINE void combine(T* out, const T* weights, i64 stride, Rowwise<T> rows,
                                    i64 count, i64 begin, i64 end) {
    if (!takes(begin, end)) return;
    T sum(0);
    for (int i = 0; i < count; ++i)
      sum = plus_product(sum, weights[i * stride], rows(i, thread_id()));
    out[thread_id()] = sum;
  }

  static TERCET_INLINE void add_multiple(T* y, T factor, const T* x, i64 begin, i64 end) {
    if (takes(begin, end)) y[thread_id()] = plus_product(y[thread_id()], factor, x[thread_id()]);
  }
};

}  // namespace tercet::detail::cuda
