#include "backend/cpu/schur/team.hpp"

#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/schur/team.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// Sums that are under way at once, to hide the latency of each.
template <class T>
constexpr i64 together = 4 / parts<T>;

template <class T>
HWY_INLINE i64 round_down(i64 j) {
  return j & -lanes<T>;
}

template <int Size, class T>
HWY_INLINE void mix_rows_of(Rowwise<T> rows, const Mix<T>& mix, i64 begin, i64 end) {
  const Pack<T> v1 = splat(mix.v1);
  const Pack<T> v2 = splat(mix.v2);
  const Pack<T> t[3] = {splat(mix.t0), splat(mix.t1), splat(mix.t2)};
  for (i64 j = round_down<T>(begin); j < end; j += lanes<T>) {
    Pack<T> x[Size];
    for (int i = 0; i < Size; ++i) x[i] = load_pack(&rows(i, j));
    Pack<T> sum = plus_product(x[0], v1, x[1]);
    if constexpr (Size == 3) sum = plus_product(sum, v2, x[2]);
    for (int i = 0; i < Size; ++i) store_pack(minus_product(x[i], t[i], sum), &rows(i, j));
  }
}

template <class T>
void mix_rows(Rowwise<T> rows, const Mix<T>& mix, i64 begin, i64 end) {
  return mix.size == 3 ? mix_rows_of<3>(rows, mix, begin, end)
                       : mix_rows_of<2>(rows, mix, begin, end);
}

/// It goes upwards, since the next reflector waits only for the last rows.
template <int Size, class T>
HWY_INLINE void mix_columns_of(Rowwise<T> columns, const Mix<T>& mix, i64 begin, i64 end) {
  const T v1 = mix.v1;
  const T v2 = mix.v2;
  const T t[3] = {-mix.t0, -mix.t1, -mix.t2};
  for (i64 i = end - 1; i >= begin; --i) {
    T* const x = columns.row(i);
    T sum = plus_product(x[0], v1, x[1]);
    if constexpr (Size == 3) sum = plus_product(sum, v2, x[2]);
    for (int j = 0; j < Size; ++j) {
      x[j] = plus_product(x[j], t[j], sum);
      // The next step loads these one column further, which a wider store could not forward.
      asm volatile("" ::: "memory");
    }
  }
}

template <class T>
void mix_columns(Rowwise<T> columns, const Mix<T>& mix, i64 begin, i64 end) {
  return mix.size == 3 ? mix_columns_of<3>(columns, mix, begin, end)
                       : mix_columns_of<2>(columns, mix, begin, end);
}

template <i64 Packs, bool Conjugate, class T>
HWY_INLINE void sum_strip(const T* weights, i64 stride, Rowwise<T> strip, i64 count,
                          Pack<T> (&sums)[Packs]) {
  for (Pack<T>& sum : sums) sum = splat(T(0));
  for (i64 i = 0; i < count; ++i) {
    const Pack<T> weight = splat(Conjugate ? conjugate(weights[i * stride]) : weights[i * stride]);
    for (i64 p = 0; p < Packs; ++p) {
      sums[p] = plus_product(sums[p], weight, load_pack(&strip(i, p * lanes<T>)));
    }
  }
}

template <i64 Packs, class T>
HWY_INLINE void reflect_strip(Rowwise<T> strip, i64 count, const T* v, T tau) {
  Pack<T> sums[Packs];
  sum_strip<Packs, true>(v, 1, strip, count, sums);
  for (Pack<T>& sum : sums) sum = times(sum, splat(tau));
  for (i64 i = 0; i < count; ++i) {
    const Pack<T> weight = splat(v[i]);
    for (i64 p = 0; p < Packs; ++p) {
      T* const x = &strip(i, p * lanes<T>);
      store_pack(minus_product(load_pack(x), weight, sums[p]), x);
    }
  }
}

template <class T>
void reflect_rows(Rowwise<T> rows, i64 count, const T* v, T tau, i64 begin, i64 end) {
  i64 j = round_down<T>(begin);
  for (; j + (together<T> - 1) * lanes<T> < end; j += together<T> * lanes<T>) {
    reflect_strip<together<T>>(rows.from(0, j), count, v, tau);
  }
  for (; j < end; j += lanes<T>) reflect_strip<1>(rows.from(0, j), count, v, tau);
}

template <i64 Count, class T>
HWY_INLINE void reflect_band(Rowwise<T> band, const T* v, T tau, i64 begin, i64 end) {
  Pack<T> sums[Count];
  for (Pack<T>& sum : sums) sum = splat(T(0));
  for (i64 j = begin; j < end; j += lanes<T>) {
    const Pack<T> weights = load_pack(v + j);
    for (i64 i = 0; i < Count; ++i)
      sums[i] = plus_product(sums[i], weights, load_pack(&band(i, j)));
  }
  for (Pack<T>& sum : sums) sum = splat(sum_of_lanes(sum) * tau);
  for (i64 j = begin; j < end; j += lanes<T>) {
    const Pack<T> weights = conjugated(load_pack(v + j));
    for (i64 i = 0; i < Count; ++i) {
      store_pack(minus_product(load_pack(&band(i, j)), sums[i], weights), &band(i, j));
    }
  }
}

template <class T>
void reflect_columns(Rowwise<T> rows, i64 count, const T* v, T tau, i64 begin, i64 end) {
  i64 i = 0;
  for (; i + together<T> <= count; i += together<T>) {
    reflect_band<together<T>>(rows.from(i, 0), v, tau, round_down<T>(begin), end);
  }
  for (; i < count; ++i) reflect_band<1>(rows.from(i, 0), v, tau, round_down<T>(begin), end);
}

template <i64 Packs, class T>
HWY_INLINE void combine_strip(T* out, const T* weights, i64 stride, Rowwise<T> strip, i64 count) {
  Pack<T> sums[Packs];
  sum_strip<Packs, false>(weights, stride, strip, count, sums);
  for (i64 p = 0; p < Packs; ++p) store_pack(sums[p], out + p * lanes<T>);
}

template <class T>
void combine(T* out, const T* weights, i64 stride, Rowwise<T> rows, i64 count, i64 begin, i64 end) {
  i64 j = begin;
  for (; j + together<T> * lanes<T> <= end; j += together<T> * lanes<T>) {
    combine_strip<together<T>>(out + j, weights, stride, rows.from(0, j), count);
  }
  // The last vector overlaps the one before it.
  for (; j < end && end - begin >= lanes<T>; j += lanes<T>) {
    const i64 first = lesser(j, end - lanes<T>);
    combine_strip<1>(out + first, weights, stride, rows.from(0, first), count);
  }
  for (; j < end; ++j) {
    T sum(0);
    for (i64 i = 0; i < count; ++i) sum = plus_product(sum, weights[i * stride], rows(i, j));
    out[j] = sum;
  }
}

template <class T>
void add_multiple(T* y, T factor, const T* x, i64 begin, i64 end) {
  // Counting from the end keeps the vectors of one call where the last call stored them.
  i64 j = begin;
  for (; (end - j) % lanes<T> != 0; ++j) y[j] = plus_product(y[j], factor, x[j]);
  for (; j < end; j += lanes<T>) {
    store_pack(plus_product(load_pack(y + j), splat(factor), load_pack(x + j)), y + j);
  }
}

}  // namespace

void fill_team(DType dtype, void* team) {
  dispatch_float(dtype, [&]<class T>() {
    *static_cast<LoneTeam<T>*>(team) = {mix_rows<T>,        mix_columns<T>, reflect_rows<T>,
                                        reflect_columns<T>, combine<T>,     add_multiple<T>};
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(fill_team);

template <class T>
LoneTeam<T> LoneTeam<T>::fastest(DType dtype) {
  LoneTeam team{};
  HWY_DYNAMIC_DISPATCH(fill_team)(dtype, &team);
  return team;
}

template struct LoneTeam<float>;
template struct LoneTeam<double>;
template struct LoneTeam<c64>;
template struct LoneTeam<c128>;

}  // namespace tercet::detail::cpu
#endif
