#pragma once

// The elementwise functions of real numbers and integers, for the CPU and for CUDA.

#include "core/number.hpp"

namespace tercet::detail::math {

#define TERCET_FROM_LIBRARY_1(name)                                     \
  TERCET_INLINE float name(float x) { return TERCET_MATH(name##f)(x); } \
  TERCET_INLINE double name(double x) { return TERCET_MATH(name)(x); }
#define TERCET_FROM_LIBRARY_2(name)                                                 \
  TERCET_INLINE float name(float x, float y) { return TERCET_MATH(name##f)(x, y); } \
  TERCET_INLINE double name(double x, double y) { return TERCET_MATH(name)(x, y); }
TERCET_FROM_LIBRARY_1(sqrt)
TERCET_FROM_LIBRARY_1(ceil)
TERCET_FROM_LIBRARY_1(floor)
TERCET_FROM_LIBRARY_1(trunc)
TERCET_FROM_LIBRARY_1(rint)
TERCET_FROM_LIBRARY_1(exp)
TERCET_FROM_LIBRARY_1(exp2)
TERCET_FROM_LIBRARY_1(expm1)
TERCET_FROM_LIBRARY_1(log)
TERCET_FROM_LIBRARY_1(log1p)
TERCET_FROM_LIBRARY_1(sin)
TERCET_FROM_LIBRARY_1(cos)
TERCET_FROM_LIBRARY_1(tan)
TERCET_FROM_LIBRARY_1(sinh)
TERCET_FROM_LIBRARY_1(cosh)
TERCET_FROM_LIBRARY_1(tanh)
TERCET_FROM_LIBRARY_1(asin)
TERCET_FROM_LIBRARY_1(acos)
TERCET_FROM_LIBRARY_1(atan)
TERCET_FROM_LIBRARY_1(asinh)
TERCET_FROM_LIBRARY_1(acosh)
TERCET_FROM_LIBRARY_1(atanh)
TERCET_FROM_LIBRARY_1(erf)
TERCET_FROM_LIBRARY_1(erfc)
TERCET_FROM_LIBRARY_1(tgamma)
TERCET_FROM_LIBRARY_2(atan2)
TERCET_FROM_LIBRARY_2(copysign)
TERCET_FROM_LIBRARY_2(fmod)
TERCET_FROM_LIBRARY_2(nextafter)
namespace library {
TERCET_FROM_LIBRARY_1(cbrt)
TERCET_FROM_LIBRARY_1(log2)
TERCET_FROM_LIBRARY_1(log10)
TERCET_FROM_LIBRARY_2(hypot)
TERCET_FROM_LIBRARY_2(pow)
}  // namespace library
#undef TERCET_FROM_LIBRARY_1
#undef TERCET_FROM_LIBRARY_2
TERCET_INLINE float fma(float a, float b, float c) { return TERCET_MATH(fmaf)(a, b, c); }
TERCET_INLINE double fma(double a, double b, double c) { return TERCET_MATH(fma)(a, b, c); }
TERCET_INLINE float ldexp(float x, int power) { return TERCET_MATH(ldexpf)(x, power); }
TERCET_INLINE double ldexp(double x, int power) { return TERCET_MATH(ldexp)(x, power); }

template <class T>
concept Whole = !floating_type<T>;

template <class R>
inline constexpr R log_of_two = static_cast<R>(0.693147180559945309417);

template <class T>
TERCET_INLINE bool is_negative([[maybe_unused]] T x) {
  if constexpr (static_cast<T>(-1) > T{0}) {
    return false;
  } else {
    return x < T{0};
  }
}

template <class T>
TERCET_INLINE bool isinf(T x) {
  if constexpr (complex_type<T>) {
    return isinf(x.re) || isinf(x.im);
  } else {
    return !is_finite(x) && !is_nan(x);
  }
}

TERCET_INLINE bool signbit(float x) { return from_bits<u32>(x) >> 31 != 0; }
TERCET_INLINE bool signbit(double x) { return from_bits<u64>(x) >> 63 != 0; }

template <class T>
inline T repeated_product(T base, u64 count) {
  if (count == 0) return T(1);
  for (; count % 2 == 0; count /= 2) base = base * base;
  T result = base;
  while ((count /= 2) != 0) {
    base = base * base;
    if (count % 2 != 0) result = result * base;
  }
  return result;
}

// CUDA's library can be an ulp off where the result is exact, as in log2(8), pow(4, 3) and hypot.

/// `base` to a whole power, if its products are exact; else 0.
inline double exact_power(double base, double power) {
  if (!(magnitude(power) <= 1024) || power != rint(power)) return 0;
  const auto times = [](double a, double b) {
    const double product = a * b;
    // Near underflow, the fused remainder could vanish though it is not zero.
    return magnitude(product) >= 0x1p-960 && fma(a, b, -product) == 0 ? product : 0;
  };
  double result = 1;
  for (auto count = static_cast<u32>(magnitude(power)); count != 0; count /= 2) {
    if (base == 0) return 0;
    if (count % 2 != 0) result = times(result, base);
    base = times(base, base);
  }
  return power < 0 && result != 0 ? 1 / result : result;
}

TERCET_INLINE float pow(float a, float b) { return library::pow(a, b); }

TERCET_INLINE double pow(double a, double b) {
  if (b == 0.5 && a > 0) return sqrt(a);
  const double exact = exact_power(a, b);
  return exact != 0 ? exact : library::pow(a, b);
}

/// The whole number beside `logarithm`, if `is_right` says so of it.
template <class R, class Test>
TERCET_INLINE R whole_if(R logarithm, Test is_right) {
  const R whole = rint(logarithm);
  const bool near = whole != logarithm && magnitude(whole - logarithm) < R{0x1p-14};
  return near && is_right(whole) ? whole : logarithm;
}

template <class R>
TERCET_INLINE R log2(R x) {
  return whole_if(library::log2(x),
                  [x](R whole) { return ldexp(R{1}, static_cast<int>(whole)) == x; });
}

template <class R>
TERCET_INLINE R log10(R x) {
  return whole_if(library::log10(x), [x](R whole) {
    // Most powers of ten round, by too little to move their logarithm.
    const R power = repeated_product(R{10}, static_cast<u32>(magnitude(whole)));
    const R ratio = whole < 0 ? x * power : x / power;
    return magnitude(ratio - 1) <= magnitude(whole) * (machine_epsilon<R> / 4);
  });
}

template <class R>
TERCET_INLINE R hypot(R a, R b) {
  const R rough = library::hypot(a, b);
#ifdef __CUDACC_RTC__
  if (rough == 0 || !is_finite(rough)) return rough;
  // A step of Newton's method, from r² - x² - y² = d² + 2 d x - y², where d = r - x is exact.
  const R scale = unit_scale(rough);
  const R r = rough * scale;
  const R x = larger(magnitude(a), magnitude(b)) * scale;
  const R y = lesser(magnitude(a), magnitude(b)) * scale;
  const R d = r - x;
  const R excess = fma(d, d, fma(2 * d, x, -(y * y))) - fma(y, y, -(y * y));
  return rough - rough * (excess / (2 * r * r));
#else
  return rough;
#endif
}

/// A step of Newton's method makes the root of a cube exact, which the C library's may not be.
template <class R>
TERCET_INLINE R cbrt(R x) {
  const R rough = library::cbrt(x);
  if (rough == 0 || !is_finite(rough)) return rough;
  // The scale keeps the residual of a tiny or a huge number in range.
  const R scale = magnitude(x) < 1 ? R{0x1p20} : R{0.5};
  const R root = rough * scale;
  const R square = root * root;
  const R excess =
      fma(fma(root, root, -square), root, fma(square, root, -x * (scale * scale * scale)));
  return rough - excess / (3 * scale * square);
}

template <class R>
TERCET_INLINE R rsqrt(R x) {
  return 1 / sqrt(x);
}

template <class T>
TERCET_INLINE T sign(T x) {
  return is_nan(x) ? x : static_cast<T>(int{x > T{0}} - int{is_negative(x)});
}

template <class T>
TERCET_INLINE T reciprocal(T x) {
  return T(1) / x;
}

template <Whole T>
TERCET_INLINE T ceil(T x) {
  return x;
}
template <Whole T>
TERCET_INLINE T floor(T x) {
  return x;
}
template <Whole T>
TERCET_INLINE T trunc(T x) {
  return x;
}

template <class T>
TERCET_INLINE T round(T x) {
  if constexpr (complex_type<T>) {
    return {rint(x.re), rint(x.im)};
  } else if constexpr (floating_type<T>) {
    return rint(x);
  } else {
    return x;
  }
}

/// With the sign of `b`. An integer's is 0 if `b` is.
template <class T>
inline T remainder(T a, T b) {
  if constexpr (floating_type<T>) {
    const T rest = fmod(a, b);
    if (rest == 0) return copysign(T{0}, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
  } else {
    // The hardware traps on a zero, and on the lowest integer over -1.
    if (b == 0 || (is_negative(b) && b == static_cast<T>(-1))) return 0;
    const T rest = a % b;
    return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
  }
}

/// The quotient that goes with `remainder`.
template <class T>
inline T floor_divide(T a, T b) {
  if constexpr (floating_type<T>) {
    if (b == 0 || !is_finite(a) || !is_finite(b)) return a / b;
    const T rest = fmod(a, b);
    const T whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
    return whole == 0 ? copysign(T{0}, a / b) : whole;
  } else {
    if (b == 0) return 0;
    if (is_negative(b) && b == static_cast<T>(-1)) return static_cast<T>(0 - static_cast<u64>(a));
    return a / b - (a % b != 0 && is_negative(a) != is_negative(b) ? 1 : 0);
  }
}

template <class T>
TERCET_INLINE T invert(T x) {
  if constexpr (same_type<T, bool>) {
    return !x;
  } else {
    return ~x;
  }
}

// A count that is negative, or at least the width, shifts every bit out.

template <class T>
TERCET_INLINE T shift_up(T x, T count) {
  return static_cast<u64>(count) < 8 * sizeof(T) ? static_cast<T>(static_cast<u64>(x) << count) : 0;
}

template <class T>
TERCET_INLINE T shift_down(T x, T count) {
  if (static_cast<u64>(count) < 8 * sizeof(T)) return x >> count;
  return static_cast<T>(is_negative(x) ? -1 : 0);
}

/// Wraps. A negative power is rounded toward zero.
template <Whole T>
inline T pow(T a, T b) {
  if (is_negative(b) && magnitude(a) != 1) return 0;
  return static_cast<T>(repeated_product(static_cast<u64>(a), static_cast<u64>(b)));
}

template <class R>
inline R logaddexp(R a, R b) {
  if (a == b) return a + log_of_two<R>;
  return larger(a, b) + log1p(exp(-magnitude(a - b)));
}

template <int Fraction>
inline Float16<Fraction> nextafter(Float16<Fraction> from, Float16<Fraction> toward) {
  const auto a = static_cast<float>(from);
  const auto b = static_cast<float>(toward);
  if (is_nan(a)) return from;
  if (is_nan(b) || a == b) return toward;
  from.bits = a == 0 ? (toward.bits & 0x8000) + 1 : from.bits + ((a < b) == (a > 0) ? 1 : -1);
  return from;
}

}  // namespace tercet::detail::math
