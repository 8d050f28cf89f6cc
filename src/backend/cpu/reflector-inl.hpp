// A Householder reflector in each lane.

#if defined(TERCET_REFLECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_REFLECTOR_INL
#undef TERCET_REFLECTOR_INL
#else
#define TERCET_REFLECTOR_INL
#endif

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// `Reflector::of` in each lane. Writes tau and the tail of v to `v`, and [beta, 0] in place.
template <class T>
HWY_INLINE void make_reflector(Pack<T>* column, i64 stride, i64 length, Pack<T>* v) {
  const Tag<T> d;
  const Pack<T> head = column[0];
  Vec<T> rest = hn::Zero(d);
  if constexpr (complex_type<T>) rest = hn::Mul(head.im, head.im);
  for (i64 i = 1; i < length; ++i) rest = plus_squares(rest, column[i * stride]);
  const Mask<T> skip = hn::Lt(rest, hn::Set(d, smallest_square<Real<T>>));
  const Vec<T> norm = hn::Sqrt(hn::MulAdd(head.re, head.re, rest));
  const Pack<T> beta =
      from_real<T>(hn::IfThenElse(hn::Lt(head.re, hn::Zero(d)), norm, hn::Neg(norm)));
  const Pack<T> zero = splat(T(0));
  const Pack<T> scale = select(skip, zero, Divisor<T>(minus(head, beta)).divide(splat(T(1))));
  v[0] = select(skip, zero, shrunk(minus(beta, head), beta.re));
  column[0] = select(skip, head, beta);
  for (i64 i = 1; i < length; ++i) {
    v[i] = times(column[i * stride], scale);
    column[i * stride] = zero;
  }
}

/// Applies I - tau v vᴴ to `Count` columns of `c`. v is 1 followed by `tail`.
template <class T, i64 Count>
HWY_INLINE void reflect(Pack<T>* c, i64 stride, const Pack<T>* tail, i64 length, Pack<T> tau) {
  Pack<T> w[Count];
#pragma GCC unroll 8
  for (i64 e = 0; e < Count; ++e) w[e] = c[e];
  for (i64 i = 0; i < length; ++i) {
    const Pack<T> v = conjugated(tail[i]);
#pragma GCC unroll 8
    for (i64 e = 0; e < Count; ++e) w[e] = plus_product(w[e], v, c[(i + 1) * stride + e]);
  }
#pragma GCC unroll 8
  for (i64 e = 0; e < Count; ++e) {
    w[e] = times(w[e], tau);
    c[e] = minus(c[e], w[e]);
  }
  for (i64 i = 0; i < length; ++i) {
    const Pack<T> v = tail[i];
    Pack<T>* row = c + (i + 1) * stride;
#pragma GCC unroll 8
    for (i64 e = 0; e < Count; ++e) row[e] = minus_product(row[e], v, w[e]);
  }
}

template <class T>
HWY_INLINE void reflect(Pack<T>* c, i64 cols, i64 stride, const Pack<T>* tail, i64 length,
                        Pack<T> tau) {
  i64 j = 0;
  for (; j + 4 <= cols; j += 4) reflect<T, 4>(c + j, stride, tail, length, tau);
  for (; j < cols; ++j) reflect<T, 1>(c + j, stride, tail, length, tau);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
