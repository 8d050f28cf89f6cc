// Arithmetic on a vector's worth of real or complex numbers, so that one kernel serves both.
// Highway compiles this header once for each instruction set, hence the toggling guard.

#if defined(TERCET_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_PACK_INL
#undef TERCET_PACK_INL
#else
#define TERCET_PACK_INL
#endif

#include <hwy/highway.h>

#include "core/number.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<Real<T>>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using Mask = hn::Mask<Tag<T>>;
template <class T>
inline constexpr i64 lanes = static_cast<i64>(hn::MaxLanes(Tag<T>()));
/// The real numbers in one T.
template <class T>
inline constexpr i64 parts = complex_type<T> ? 2 : 1;

template <class T>
struct Pack {
  Vec<T> re;
};

template <class R>
struct Pack<Complex<R>> {
  Vec<R> re;
  Vec<R> im;
};

template <class T>
HWY_INLINE Pack<T> from_real(Vec<T> re) {
  if constexpr (complex_type<T>) {
    return {re, hn::Zero(Tag<T>())};
  } else {
    return {re};
  }
}

template <class T>
HWY_INLINE Pack<T> splat(T x) {
  Pack<T> pack = from_real<T>(hn::Set(Tag<T>(), real_part(x)));
  if constexpr (complex_type<T>) pack.im = hn::Set(Tag<T>(), x.im);
  return pack;
}

template <class T>
HWY_INLINE Pack<T> load_pack(const T* from) {
  Pack<T> pack;
  if constexpr (complex_type<T>) {
    hn::LoadInterleaved2(Tag<T>(), &from->re, pack.re, pack.im);
  } else {
    pack.re = hn::LoadU(Tag<T>(), from);
  }
  return pack;
}

template <class T>
HWY_INLINE void store_pack(Pack<T> pack, T* to) {
  if constexpr (complex_type<T>) {
    hn::StoreInterleaved2(pack.re, pack.im, Tag<T>(), &to->re);
  } else {
    hn::StoreU(pack.re, Tag<T>(), to);
  }
}

template <class T>
HWY_INLINE T get_lane(const Pack<T>& pack, i64 lane) {
  const auto* numbers = reinterpret_cast<const Real<T>*>(&pack);
  if constexpr (complex_type<T>) {
    return {numbers[lane], numbers[lanes<T> + lane]};
  } else {
    return numbers[lane];
  }
}

template <class T>
HWY_INLINE void set_lane(Pack<T>& pack, i64 lane, T x) {
  auto* numbers = reinterpret_cast<Real<T>*>(&pack);
  numbers[lane] = real_part(x);
  if constexpr (complex_type<T>) numbers[lanes<T> + lane] = x.im;
}

template <class T>
HWY_INLINE T sum_of_lanes(Pack<T> a) {
  const Real<T> re = hn::GetLane(hn::SumOfLanes(Tag<T>(), a.re));
  if constexpr (complex_type<T>) {
    return {re, hn::GetLane(hn::SumOfLanes(Tag<T>(), a.im))};
  } else {
    return re;
  }
}

template <class T>
HWY_INLINE Pack<T> plus(Pack<T> a, Pack<T> b) {
  a.re = hn::Add(a.re, b.re);
  if constexpr (complex_type<T>) a.im = hn::Add(a.im, b.im);
  return a;
}

template <class T>
HWY_INLINE Pack<T> minus(Pack<T> a, Pack<T> b) {
  a.re = hn::Sub(a.re, b.re);
  if constexpr (complex_type<T>) a.im = hn::Sub(a.im, b.im);
  return a;
}

template <class T>
HWY_INLINE Pack<T> conjugated(Pack<T> a) {
  if constexpr (complex_type<T>) a.im = hn::Neg(a.im);
  return a;
}

template <class T>
HWY_INLINE Pack<T> scaled(Pack<T> a, Vec<T> factor) {
  a.re = hn::Mul(a.re, factor);
  if constexpr (complex_type<T>) a.im = hn::Mul(a.im, factor);
  return a;
}

template <class T>
HWY_INLINE Pack<T> shrunk(Pack<T> a, Vec<T> divisor) {
  a.re = hn::Div(a.re, divisor);
  if constexpr (complex_type<T>) a.im = hn::Div(a.im, divisor);
  return a;
}

template <class T>
HWY_INLINE Pack<T> times(Pack<T> a, Pack<T> b) {
  if constexpr (complex_type<T>) {
    return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
            hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
  } else {
    return {hn::Mul(a.re, b.re)};
  }
}

/// c + a b.
template <class T>
HWY_INLINE Pack<T> plus_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::MulAdd(a.re, b.re, c.re);
  if constexpr (complex_type<T>) {
    c.re = hn::NegMulAdd(a.im, b.im, c.re);
    c.im = hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c - a b.
template <class T>
HWY_INLINE Pack<T> minus_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::NegMulAdd(a.re, b.re, c.re);
  if constexpr (complex_type<T>) {
    c.re = hn::MulAdd(a.im, b.im, c.re);
    c.im = hn::NegMulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c + a b on scalars, fused where the instruction set can.
template <class T>
HWY_INLINE T plus_product(T c, T a, T b) {
  if constexpr (HWY_NATIVE_FMA && same_type<T, double>) {
    return __builtin_fma(a, b, c);
  } else if constexpr (HWY_NATIVE_FMA && same_type<T, float>) {
    return __builtin_fmaf(a, b, c);
  } else if constexpr (complex_type<T>) {
    // Spelled out, since GCC fuses a complex product in some loops even when told not to.
    return {plus_product(plus_product(c.re, a.re, b.re), -a.im, b.im),
            plus_product(plus_product(c.im, a.re, b.im), a.im, b.re)};
  } else {
    return c + a * b;
  }
}

template <class T>
HWY_INLINE Pack<T> select(Mask<T> mask, Pack<T> yes, Pack<T> no) {
  yes.re = hn::IfThenElse(mask, yes.re, no.re);
  if constexpr (complex_type<T>) yes.im = hn::IfThenElse(mask, yes.im, no.im);
  return yes;
}

template <class T>
HWY_INLINE Vec<T> pivot_sizes(Pack<T> a) {
  if constexpr (complex_type<T>) {
    return hn::Add(hn::Abs(a.re), hn::Abs(a.im));
  } else {
    return hn::Abs(a.re);
  }
}

template <class T>
HWY_INLINE Vec<T> largest_parts(Pack<T> a) {
  if constexpr (complex_type<T>) {
    return hn::Max(hn::Abs(a.re), hn::Abs(a.im));
  } else {
    return hn::Abs(a.re);
  }
}

/// sum + |a|². The parts are taken in their order in memory: with the other order, GCC 12's loop
/// vectorizer gives a wrong sum in the scalar build.
template <class T>
HWY_INLINE Vec<T> plus_squares(Vec<T> sum, Pack<T> a) {
  sum = hn::MulAdd(a.re, a.re, sum);
  if constexpr (complex_type<T>) sum = hn::MulAdd(a.im, a.im, sum);
  return sum;
}

/// Divides by one value many times. It truly divides: a reciprocal overflows for a tiny value,
/// and x * (1 / x) is not always 1, which would hide an exactly singular matrix.
template <class T>
class Divisor {
 public:
  HWY_INLINE explicit Divisor(Pack<T> value) : size_(value.re), turn_(value) {
    if constexpr (complex_type<T>) {
      size_ = largest_parts(value);
      const Pack<T> unit = shrunk(value, size_);
      turn_ = shrunk(conjugated(unit), plus_squares(hn::Zero(Tag<T>()), unit));
    }
  }

  HWY_INLINE Pack<T> divide(Pack<T> a) const {
    if constexpr (complex_type<T>) a = times(a, turn_);
    return shrunk(a, size_);
  }

 private:
  Vec<T> size_;
  Pack<T> turn_;
};

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
