#pragma once

// The elementwise functions of complex numbers, for the CPU and for CUDA. Branch cuts, signed
// zeros and infinities are those of C99's annex G. The inverse functions follow Kahan, "Branch cuts
// for complex elementary functions" (1987).

#include "backend/math/real_functions.hpp"

namespace tercet::detail::math {

template <class R>
inline constexpr R right_angle = static_cast<R>(1.57079632679489661923);
/// Beyond this, exp(-x) is lost beside exp(x).
template <class R>
inline constexpr R one_sided = sizeof(R) == 4 ? 10 : 20;

template <class R>
TERCET_INLINE R largest_part(Complex<R> z) {
  return larger(magnitude(z.re), magnitude(z.im));
}

/// Whether 1 is lost beside z.
template <class R>
TERCET_INLINE bool is_far(Complex<R> z) {
  return magnitude(z.re) > 1 / machine_epsilon<R> || magnitude(z.im) > 1 / machine_epsilon<R>;
}

/// i conj(z), which turns an odd circular function into its hyperbolic one and back.
template <class R>
TERCET_INLINE Complex<R> swapped(Complex<R> z) {
  return {z.im, z.re};
}

/// An even power of two that takes z away from overflow and from the subnormal numbers.
template <class R>
TERCET_INLINE R safe_scale(Complex<R> z) {
  const R size = largest_part(z);
  return static_cast<R>(size > R{0x1p100} ? 0.25 : size < R{0x1p-100} ? 0x1p60 : 1);
}

/// factor exp(x), where exp(x) alone may overflow.
template <class R>
inline R times_exp(R factor, R x) {
  if (x < (sizeof(R) == 4 ? 88 : 709)) return factor * exp(x);
  const R root = exp(x / 2);
  return factor * root * root;
}

template <class R>
inline R log_magnitude(Complex<R> z) {
  const R large = largest_part(z);
  if (large > R{0.5} && large < 2 && !is_nan(z)) {
    const R small = lesser(magnitude(z.re), magnitude(z.im));
    return log1p((large - 1) * (large + 1) + small * small) / 2;
  }
  const R scale = safe_scale(z);
  return scale == 1 ? log(magnitude(z)) : log(magnitude(z * scale)) - log(scale);
}

template <class R>
inline Complex<R> sign(Complex<R> z) {
  if (is_nan(z)) return not_a_number<Complex<R>>();
  if (z == Complex<R>(0)) return {0, 0};
  z = z * safe_scale(z);
  return z / magnitude(z);
}

template <class R>
inline Complex<R> sqrt(Complex<R> z) {
  if (isinf(z.im)) return {magnitude(z.im), z.im};
  if (z == Complex<R>(0)) return {0, z.im};
  const R scale = safe_scale(z);
  const R large = sqrt((magnitude(z.re * scale) + magnitude(z * scale)) / 2) / sqrt(scale);
  const R small = magnitude(z.im) / (2 * large);
  if (z.re < 0) return {small, copysign(large, z.im)};
  return {large, copysign(small, z.im)};
}

template <class R>
inline Complex<R> exp(Complex<R> z) {
  if (z.im == 0) return {exp(z.re), z.im};
  if (isinf(z.re) && !is_finite(z.im)) {
    return z.re < 0 ? Complex<R>(0) : Complex<R>(z.re, not_a_number<R>());
  }
  return {times_exp(cos(z.im), z.re), times_exp(sin(z.im), z.re)};
}

template <class R>
inline Complex<R> exp2(Complex<R> z) {
  if (z.im == 0) return {exp2(z.re), z.im};
  // The whole part of the power is exact.
  const R whole = magnitude(z.re) < 4096 ? rint(z.re) : 0;
  const Complex<R> rest = exp(Complex<R>(z.re - whole, z.im) * log_of_two<R>);
  return {ldexp(rest.re, static_cast<int>(whole)), ldexp(rest.im, static_cast<int>(whole))};
}

template <class R>
inline Complex<R> rsqrt(Complex<R> z) {
  return isinf(z) ? Complex<R>(0) : reciprocal(sqrt(z));
}

template <class R>
inline Complex<R> expm1(Complex<R> z) {
  if (z.im == 0) return {z.re == 0 ? 0 : expm1(z.re), z.im};
  if (!(magnitude(z.re) < 1)) return exp(z) - Complex<R>(1);
  const R half_sine = sin(z.im / 2);
  return {expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z.re) * sin(z.im)};
}

template <class R>
inline Complex<R> log(Complex<R> z) {
  return {log_magnitude(z), atan2(z.im, z.re)};
}

template <class R>
inline Complex<R> log1p(Complex<R> z) {
  if (!(magnitude(z) < R{0.5})) return log(Complex<R>(1 + z.re, z.im));
  return {log1p(z.re * (2 + z.re) + z.im * z.im) / 2, atan2(z.im, 1 + z.re)};
}

template <class R>
inline Complex<R> log2(Complex<R> z) {
  return log(z) / log_of_two<R>;
}

template <class R>
inline Complex<R> log10(Complex<R> z) {
  return log(z) / static_cast<R>(2.30258509299404568402);
}

template <class R>
inline Complex<R> pow(Complex<R> a, Complex<R> b) {
  // Up to here, products lose less than the logarithm does.
  constexpr R most_factors = 100;
  if (b.im == 0 && b.re == rint(b.re) && magnitude(b.re) <= most_factors) {
    return repeated_product(b.re < 0 ? reciprocal(a) : a, static_cast<u64>(magnitude(b.re)));
  }
  if (a == Complex<R>(0)) return b.re > 0 ? Complex<R>(0) : not_a_number<Complex<R>>();
  return exp(b * log(a));
}

template <class R>
inline Complex<R> sinh(Complex<R> z) {
  if (z.im == 0) return {sinh(z.re), z.im};
  if (!is_finite(z.im) && (z.re == 0 || isinf(z.re))) return {z.re, not_a_number<R>()};
  const R size = magnitude(z.re);
  if (size < one_sided<R>) return {sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im)};
  return {times_exp(copysign(R{0.5}, z.re) * cos(z.im), size), times_exp(sin(z.im) / 2, size)};
}

template <class R>
inline Complex<R> cosh(Complex<R> z) {
  if (z.im == 0) return {cosh(z.re), copysign(R{0}, z.re) * z.im};
  const R size = magnitude(z.re);
  if (!is_finite(z.im) && size == 0) return {not_a_number<R>(), 0};
  if (!is_finite(z.im) && isinf(size)) return {size, not_a_number<R>()};
  if (size < one_sided<R>) return {cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im)};
  return {times_exp(cos(z.im) / 2, size), times_exp(copysign(R{0.5}, z.re) * sin(z.im), size)};
}

template <class R>
inline Complex<R> tanh(Complex<R> z) {
  if (z.im == 0) return {tanh(z.re), z.im};
  if (isinf(z.re)) return {copysign(R{1}, z.re), copysign(R{0}, z.im)};
  if (!is_finite(z.im)) return {z.re == 0 ? z.re : not_a_number<R>(), not_a_number<R>()};
  const R size = magnitude(z.re);
  if (size > one_sided<R>) {
    return {copysign(R{1}, z.re), 4 * sin(z.im) * cos(z.im) * exp(-2 * size)};
  }
  const R tangent = tan(z.im);
  const R sine = sinh(z.re);
  const R weighted = (1 + tangent * tangent) * sine;
  return Complex<R>(weighted * sqrt(1 + sine * sine), tangent) / (1 + weighted * sine);
}

template <class R>
inline Complex<R> sin(Complex<R> z) {
  return swapped(sinh(swapped(z)));
}

template <class R>
inline Complex<R> cos(Complex<R> z) {
  return cosh(Complex<R>(-z.im, z.re));
}

template <class R>
inline Complex<R> tan(Complex<R> z) {
  return swapped(tanh(swapped(z)));
}

template <class R>
inline Complex<R> asin(Complex<R> z) {
  if (z.re == 0) return {z.re, asinh(z.im)};
  if (is_far(z)) {
    return {atan2(z.re, magnitude(z.im)), copysign(log_magnitude(z) + log_of_two<R>, z.im)};
  }
  const Complex<R> below = sqrt(Complex<R>(1 - z.re, -z.im));
  const Complex<R> above = sqrt(Complex<R>(1 + z.re, z.im));
  return {atan2(z.re, (below * above).re), asinh((conjugate(below) * above).im)};
}

template <class R>
inline Complex<R> acos(Complex<R> z) {
  if (z.re == 0) return {right_angle<R>, -asinh(z.im)};
  if (is_far(z)) {
    return {atan2(magnitude(z.im), z.re), -copysign(log_magnitude(z) + log_of_two<R>, z.im)};
  }
  const Complex<R> below = sqrt(Complex<R>(1 - z.re, -z.im));
  const Complex<R> above = sqrt(Complex<R>(1 + z.re, z.im));
  return {2 * atan2(below.re, above.re), asinh((conjugate(above) * below).im)};
}

template <class R>
inline Complex<R> asinh(Complex<R> z) {
  return swapped(asin(swapped(z)));
}

template <class R>
inline Complex<R> acosh(Complex<R> z) {
  const Complex<R> angle = acos(z);
  return {magnitude(angle.im), copysign(angle.re, z.im)};
}

template <class R>
inline Complex<R> atanh(Complex<R> z) {
  if (z.re == 0) return {z.re, atan(z.im)};
  if (isinf(z)) return {copysign(R{0}, z.re), is_nan(z.im) ? z.im : copysign(right_angle<R>, z.im)};
  if (is_nan(z)) return not_a_number<Complex<R>>();
  if (is_far(z)) {
    return {copysign(reciprocal(z * R{0.25}).re / 4, z.re), copysign(right_angle<R>, z.im)};
  }
  const R x = magnitude(z.re);
  const R to_pole = hypot(1 - x, z.im);
  const R size = to_pole < R{0.25} ? (log(hypot(1 + x, z.im)) - log(to_pole)) / 2
                                   : log1p(4 * x / (to_pole * to_pole)) / 4;
  return {copysign(size, z.re), atan2(2 * z.im, (1 - x) * (1 + x) - z.im * z.im) / 2};
}

template <class R>
inline Complex<R> atan(Complex<R> z) {
  return swapped(atanh(swapped(z)));
}

}  // namespace tercet::detail::math
