#pragma once

// The error, gamma and beta functions, for the CPU and for CUDA. Each computes in the precision of
// its argument, since most GPUs are slow in double precision. special.wgsl has the same methods.

#include "backend/math/real_functions.hpp"

// Unlike `lgamma`, this writes no global. Windows lacks it.
#if defined(__APPLE__)
extern "C" double lgamma_r(double, int*);
#elif !defined(__CUDACC_RTC__) && !defined(_WIN32)
extern "C" double lgamma_r(double, int*) noexcept;  // NOLINT(readability-redundant-declaration)
#endif

namespace tercet::detail::math {

template <class R>
inline constexpr R pi = static_cast<R>(3.14159265358979323846);
template <class R>
inline constexpr R root_pi = static_cast<R>(1.77245385090551602730);
template <class R>
inline constexpr R euler = static_cast<R>(0.57721566490153286061);
/// A series ends at a term below this share of its sum.
template <class R>
inline constexpr R negligible = machine_epsilon<R> / 2;
template <class R>
inline constexpr R smallest_normal = static_cast<R>(sizeof(R) == 4 ? 0x1p-126 : 0x1p-1022);
/// From here on, seven terms of Stirling's series, or of its derivative, are exact to rounding.
template <class R>
inline constexpr R stirling_start = sizeof(R) == 4 ? 4 : 10;

template <class R>
TERCET_INLINE R unbounded() {
  return from_bits<float>(0x7f800000U);
}

/// A polynomial p at x, and (p(x) - p(y)) / (x - y), which loses nothing where x is near y.
template <class R>
struct Secant {
  R value;
  R slope;
};

/// For p(x) = c0 + x (c1 + x (...)).
template <class R, class First, class... Rest>
TERCET_INLINE Secant<R> secant([[maybe_unused]] R x, [[maybe_unused]] R y, First first,
                               Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return {static_cast<R>(first), 0};
  } else {
    const Secant<R> inner = secant(x, y, rest...);
    return {static_cast<R>(first) + x * inner.value, inner.value + y * inner.slope};
  }
}

template <class R, class... Coefficients>
TERCET_INLINE R polynomial(R x, Coefficients... coefficients) {
  return secant(x, x, coefficients...).value;
}

/// What rounding takes from a + b.
template <class R>
TERCET_INLINE R lost_in_sum(R a, R b) {
  const R sum = a + b;
  const R part = sum - a;
  return (a - (sum - part)) + (b - part);
}

/// log(1 + x) / x, for an x that may have underflowed.
template <class R>
TERCET_INLINE R log1p_ratio(R x) {
  return x < negligible<R> ? 1 : log1p(x) / x;
}

/// Halley's iteration from Winitzki's approximation, which has three digits.
template <class R>
inline R erfinv(R y) {
  constexpr R slope = root_pi<R> / 2;
  constexpr R fit = static_cast<R>(0.147);
  const R size = magnitude(y);
  if (!(size < 1)) return size == 1 ? y * unbounded<R>() : not_a_number<R>();
  if (size * size < negligible<R>) return y * slope;
  const R w = log((1 - size) * (1 + size));
  const R t = 2 / (pi<R> * fit) + w / 2;
  R x = size < R{0.25} ? size * slope * (1 + pi<R> / 12 * y * y) : sqrt(sqrt(t * t - w / fit) - t);
  for (int i = 0; i < (sizeof(R) == 4 ? 2 : 3); ++i) {
    const R excess = size < R{0.5} ? erf(x) - size : (1 - size) - erfc(x);
    const R step = excess * slope * exp(x * x);
    x -= step / (1 + x * step);
  }
  return copysign(x, y);
}

template <class R>
TERCET_INLINE R gamma(R x) {
  return tgamma(x);
}

template <class R>
inline R gammaln(R x) {
#ifdef __CUDACC_RTC__
  if constexpr (sizeof(R) == 4) {
    return ::lgammaf(x);
  } else {
    return ::lgamma(x);
  }
#elif defined(_WIN32)
  return static_cast<R>(std::lgamma(double{x}));
#else
  int sign = 0;
  return static_cast<R>(lgamma_r(x, &sign));
#endif
}

/// The series in digamma(x) = log(x) - u / 2 - series(u²), where u = 1 / x.
template <class R>
TERCET_INLINE Secant<R> digamma_series(R z, R other) {
  return secant(z, other, 0, 1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760,
                1. / 12);
}

/// digamma(x) - digamma(its positive zero), term by term, so that nothing cancels near that zero.
template <class R>
inline R digamma_from_zero(R x) {
  constexpr double nearest = 1.4616321449683623412626595;
  constexpr R zero = static_cast<R>(nearest);
  constexpr R rest = static_cast<R>(nearest - zero + 9.549995429965697e-17);
  constexpr R shift = stirling_start<R>;
  constexpr R v = 1 / (zero + shift);
  const R u = 1 / (x + shift);
  const R gap = (x - zero) - rest;
  R slope = u * v * (R{0.5} + (u + v) * digamma_series(u * u, v * v).slope);
  for (int k = static_cast<int>(shift) - 1; k > 0; --k) slope += 1 / ((x + k) * (zero + k));
  return log1p(gap * v) + gap * slope + gap / zero / x;
}

template <class R>
inline R digamma(R x) {
  if (x == 0) return -1 / x;
  R result = 0;
  if (x < 0) {
    const R fraction = x - rint(x);
    if (!(magnitude(fraction) > 0)) return not_a_number<R>();
    result = -pi<R> / tan(pi<R> * fraction);
    x = 1 - x;
  }
  if (x < 3) return result + digamma_from_zero(x);
  while (x < stirling_start<R>) {
    result -= 1 / x;
    x += 1;
  }
  const R u = 1 / x;
  return result + log(x) - u / 2 - digamma_series(u * u, u * u).value;
}

/// The series in log(gamma(x) / Stirling's formula) = u series(u²), where u = 1 / x.
template <class R>
TERCET_INLINE Secant<R> stirling_series(R z, R other) {
  return secant(z, other, 1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360,
                1. / 156);
}

/// gamma(x + 1) / (x / e)^x, which grows slowly from 1 at 0 to sqrt(2 pi x).
template <class R>
inline R scaled_factorial(R x) {
  if (x < stirling_start<R>) {
    return (x < 1 ? tgamma(1 + x) : x * tgamma(x)) * exp(x) * library::pow(x, -x);
  }
  const R u = 1 / x;
  return 2 * root_pi<R> * sqrt(x / 2) * exp(u * stirling_series(u * u, u * u).value);
}

/// Of positive numbers whose reciprocals are finite.
template <class R>
inline R positive_beta(R a, R b) {
  const R small = lesser(a, b);
  const R large = larger(a, b);
  const R sum = a + b;
  if (!is_finite(sum)) return 0;
  if (sum < 20) {
    // The last factor makes up for the rounding of the sum.
    return tgamma(large) / tgamma(sum) * tgamma(small) * (1 - lost_in_sum(a, b) * log(sum));
  }
  // (small / sum)^small, whose base could underflow.
  const R power = small < 1 ? library::pow(small, small) * library::pow(sum, -small)
                            : library::pow(small / sum, small);
  const R u = 1 / large;
  const R v = 1 / sum;
  const R exponent = (R{0.5} * u - 1) * small * log1p_ratio(small / large) +
                     u * stirling_series(u * u, u * u).value -
                     v * stirling_series(v * v, v * v).value;
  return power * exp(exponent) * scaled_factorial(small) / small;
}

/// (-1)^n, for a whole n.
template <class R>
TERCET_INLINE R alternating(R n) {
  return n == 2 * floor(n / 2) ? 1 : -1;
}

/// sin(pi (a + b)), with the digits that a rounded sum would lose near a zero.
template <class R>
inline R sin_pi(R a, R b = 0) {
  const R first = a - rint(a);
  const R second = b - rint(b);
  const R carry = rint(first + second);
  return alternating(rint(a)) * alternating(rint(b)) * alternating(carry) *
         sin(pi<R> * ((first + second - carry) + lost_in_sum(first, second)));
}

template <class R>
inline R beta(R a, R b) {
  if (is_nan(a) || is_nan(b)) return not_a_number<R>();
  const R small = lesser(a, b);
  const R large = larger(a, b);
  if (small == 0) return 1 / small;
  if ((a < 0 && a == floor(a)) || (b < 0 && b == floor(b))) return not_a_number<R>();
  if (large == 0) return 1 / large;
  const R sum = a + b;
  if (lesser(magnitude(a), magnitude(b)) < smallest_square<R> && is_finite(sum)) {
    // 1 / a + 1 / b, whose terms could overflow.
    return magnitude(a) < magnitude(b) ? sum / b / a : sum / a / b;
  }
  if (small > 0) return positive_beta(a, b);
  // The reflection formula, for each gamma function of a negative number.
  const R pole = pi<R> / sin_pi(small);
  if (sum > 0) return pole / (-small * positive_beta(-small, sum));
  const R zero = sin_pi(a, b) / pi<R>;
  if (zero == 0) return 0;
  if (large > 0) return zero * pole * (sum / small) * positive_beta(large, -sum);
  return zero * pole * (sum / small) * pi<R> / sin_pi(large) / (-large * positive_beta(-a, -b));
}

}  // namespace tercet::detail::math
