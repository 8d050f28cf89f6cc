#pragma once

// The other headers of this folder are compiled for the CPU and for CUDA, and translated to WGSL.
// They keep to the plain C++ that webgpu/translation.hpp describes. This header has what they need
// of each language, and webgpu/special/dialect.wgsl has the same names.

#include "backend/math/incomplete_functions.hpp"

namespace tercet::detail::math {

/// Only the one that applies is translated, so the other may be out of range.
template <class R>
TERCET_INLINE constexpr R by_precision(double in_single, double in_double) {
  return static_cast<R>(sizeof(R) == 4 ? in_single : in_double);
}

/// The most passes that the loops of one element may make. Only a software adapter has a limit.
template <class R>
inline constexpr R most_passes = R(1e9);

/// What underflow may take from a result.
template <class R>
inline constexpr R underflow_error = 4 * smallest_normal<R> * machine_epsilon<R>;

/// A value that the compiler must round before it goes on. Only WGSL's would not.
template <class R>
TERCET_INLINE R settled(R x) {
  return x;
}

/// a b, which no later sum may fuse with.
template <class R>
TERCET_INLINE R rounded_product(R a, R b) {
#ifdef __CUDACC_RTC__
  return fma(a, b, R{0});
#else
  return a * b;
#endif
}

/// What rounding takes from a b.
template <class R>
TERCET_INLINE R lost_in_product(R a, R b) {
  return fma(a, b, -rounded_product(a, b));
}

/// The exponent of a normal number.
TERCET_INLINE float exponent_of(float x) {
  return static_cast<float>(static_cast<i32>(from_bits<u32>(x) >> 23 & 0xff) - 127);
}
TERCET_INLINE double exponent_of(double x) {
  return static_cast<i32>(from_bits<u64>(x) >> 52 & 0x7ff) - 1023;
}

/// x 2^count, for a whole count of any size.
template <class R>
TERCET_INLINE R doubled(R x, R count) {
  if (magnitude(count) > 126) {
    return ldexp(x, static_cast<int>(lesser(larger(count, R{-4096}), R{4096})));
  }
  return x * static_cast<R>(from_bits<float>((static_cast<i32>(count) + 127) << 23));
}

template <class R>
struct Point {
  R x;
  R y;
};

template <class R>
TERCET_INLINE Point<R> cos_and_sin(R angle) {
  return {cos(angle), sin(angle)};
}

/// log(gamma(x) / Stirling's formula), from `stirling_start` on.
template <class R>
TERCET_INLINE R stirling_error(R x) {
  const R u = 1 / x;
  return u * stirling_series(u * u, u * u).value;
}

/// The slope of `stirling_error` between 1 / u and 1 / v.
template <class R>
TERCET_INLINE R stirling_slope(R u, R v) {
  const Secant<R> series = stirling_series(v * v, u * u);
  return -u * v * (series.value + u * (u + v) * series.slope);
}

}  // namespace tercet::detail::math
