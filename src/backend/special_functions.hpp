#pragma once

// The error, gamma and beta functions, for the CPU and for CUDA. Those that no C library has are
// computed in double precision. special.wgsl has the same methods in single precision.

#include "backend/real_functions.hpp"

#ifndef __CUDACC_RTC__
// Unlike `lgamma`, this writes no global.
extern "C" double lgamma_r(double, int*) noexcept;  // NOLINT(readability-redundant-declaration)
#endif

namespace tercet::detail::math {

inline constexpr double pi = 3.14159265358979323846;
inline constexpr double root_pi = 1.77245385090551602730;
inline constexpr double euler = 0.57721566490153286061;
/// Half of the machine's epsilon: a series ends at a term below this share of its sum.
inline constexpr double negligible = 0x1p-53;

TERCET_INLINE double unbounded() { return from_bits<double>(u64{0x7ff} << 52); }
TERCET_INLINE double undefined() { return not_a_number<double>(); }

/// c0 + x (c1 + x (...)).
template <class... Rest>
TERCET_INLINE double polynomial([[maybe_unused]] double x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return first + x * polynomial(x, rest...);
  }
}

/// Halley's iteration from Winitzki's approximation, which has three digits.
inline double erfinv(double y) {
  const double size = magnitude(y);
  if (!(size < 1)) return size == 1 ? y * unbounded() : undefined();
  if (size < 1e-9) return y * (root_pi / 2);
  const double w = log((1 - size) * (1 + size)) / 0.147;
  const double t = 2 / (pi * 0.147) + w * (0.147 / 2);
  double x = size < 0.25 ? size * (root_pi / 2) * (1 + pi / 12 * y * y) : sqrt(sqrt(t * t - w) - t);
  for (int i = 0; i < 3; ++i) {
    const double excess = size < 0.5 ? erf(x) - size : (1 - size) - erfc(x);
    const double step = excess * (root_pi / 2) * exp(x * x);
    x -= step / (1 + x * step);
  }
  return copysign(x, y);
}

template <class R>
TERCET_INLINE R gamma(R x) {
  return tgamma(x);
}

inline double gammaln(double x) {
#ifdef __CUDACC_RTC__
  return ::lgamma(x);
#else
  int sign = 0;
  return lgamma_r(x, &sign);
#endif
}

inline double digamma(double x) {
  if (x == 0) return -1 / x;
  double result = 0;
  if (x < 0) {
    const double fraction = x - rint(x);
    if (!(magnitude(fraction) > 0)) return undefined();
    result = -pi / tan(pi * fraction);
    x = 1 - x;
  }
  while (x < 10) {
    result -= 1 / x;
    x += 1;
  }
  const double z = 1 / (x * x);
  return result + log(x) - 0.5 / x -
         z * polynomial(z, 1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760,
                        1. / 12);
}

/// The logarithm of gamma(x) over Stirling's formula, for a positive x.
inline double stirling_error(double x) {
  if (x < 1e-10) return -0.5 * log(2 * pi * x) + x * (1 - euler - log(x));
  if (x < 10) return log(tgamma(x) * exp(x) * pow(x, -x) * sqrt(x / (2 * pi)));
  return polynomial(1 / (x * x), 1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188,
                    -691. / 360360, 1. / 156) /
         x;
}

/// a log(a / x) + x - a, which is not negative, given `gap` = x - a more exactly than x tells.
inline double deviance(double a, double x, double gap) {
  const double s = gap / (a + x);
  if (!(magnitude(s) < 0.34)) {
    const double ratio = x / a;
    return gap - a * (ratio > 1e-300 && is_finite(ratio) ? log(ratio) : log(x) - log(a));
  }
  double tail = 0;
  for (int k = 37; k >= 3; k -= 2) tail = (tail + 1. / k) * s * s;
  return s * (gap - 2 * a * tail);
}

/// The sign of gamma(x), away from its poles.
TERCET_INLINE double gamma_sign(double x) { return x < 0 && fmod(floor(x), 2.0) != 0 ? -1 : 1; }

inline double beta(double a, double b) {
  if (is_nan(a) || is_nan(b)) return undefined();
  const double small = lesser(a, b);
  const double large = larger(a, b);
  const double sum = a + b;
  if (small == 0) return 1 / small;
  if (small < 0) {
    if (small == floor(small) || (large < 0 && large == floor(large))) return undefined();
    if (large == 0) return gamma_sign(small) * gamma_sign(sum) / large;
    if (sum <= 0 && sum == floor(sum)) return 0;
    if (sum > 20 && is_finite(sum)) {  // the logarithms of gamma(large) and gamma(sum) would cancel
      return gamma_sign(small) *
             exp(gammaln(small) + (0.5 - large) * log1p(small / large) + small * (1 - log(sum)) +
                 stirling_error(large) - stirling_error(sum));
    }
    return gamma_sign(a) * gamma_sign(b) * gamma_sign(sum) *
           exp(gammaln(a) + gammaln(b) - gammaln(sum));
  }
  if (!is_finite(sum)) return 0;
  if (sum < 20) return tgamma(large) / tgamma(sum) * tgamma(small);
  return sqrt(2 * pi / small) * pow(small / sum, small) *
         exp((0.5 - large) * log1p(small / large) + stirling_error(small) + stirling_error(large) -
             stirling_error(sum));
}

/// Temme's uniform expansion, for an `a` so large that only a small eta matters.
inline double incomplete_gamma_of_large(double a, double x, bool upper) {
  const double exponent = deviance(a, x, x - a);
  const double side = upper ? 1 : -1;
  const double z = copysign(sqrt(exponent), x - a);
  if (!(exponent < 750)) return upper == (x < a) ? 1 : 0;
  const double eta = z * sqrt(2 / a);
  const double series =
      polynomial(1 / a,
                 polynomial(eta, -1. / 3, 1. / 12, -2. / 135, 1. / 864, 1. / 2835, -139. / 777600,
                            1. / 25515, -571. / 261273600, -281. / 151559100),
                 polynomial(eta, -1. / 540, -1. / 288, 1. / 378, -77. / 77760, 1. / 4860),
                 polynomial(eta, 25. / 6048, -139. / 51840));
  return 0.5 * erfc(side * z) + side * exp(-exponent) / sqrt(2 * pi * a) * series;
}

/// Q(a, x) for `a` and `x` below about 1, where 1 - P would cancel.
inline double upper_gamma_of_small(double a, double x) {
  // The quotient makes up for the rounding of 1 + a.
  const double rounded = (1 + a) - 1;
  const double power = a * log(x) - (rounded == 0 ? -euler * a : gammaln(1 + a) * (a / rounded));
  double term = 1;
  double sum = 0;
  for (int n = 1; n < 22; ++n) {
    term *= -x / n;
    sum += term / (a + n);
  }
  return -expm1(power) - exp(power) * a * sum;
}

inline double incomplete_gamma(double a, double x, bool upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || !is_finite(a)))) return undefined();
  if (a == 0 || !is_finite(x)) return upper ? 0 : 1;
  if (x == 0 || !is_finite(a)) return upper ? 1 : 0;
  if (a >= 1e5) return incomplete_gamma_of_large(a, x, upper);
  if (upper && a < 1 && x < 1.1) return upper_gamma_of_small(a, x);
  // x^a exp(-x) / gamma(a + 1)
  const double scale = a < 20 && x < 700
                           ? pow(x, a) * exp(-x) / tgamma(a + 1)
                           : exp(-deviance(a, x, x - a) - stirling_error(a)) / sqrt(2 * pi * a);
  if (x < larger(a, 1.1)) {
    double term = 1;
    double sum = 1;
    for (int n = 1; term > negligible * sum / n; ++n) {
      term *= x / (a + n);
      sum += term;
    }
    return upper ? 1 - scale * sum : lesser(scale * sum, 1.0);
  }
  // Legendre's continued fraction, from its far end.
  double tail = 0;
  for (int n = static_cast<int>(130 / x + 6 * sqrt(a)) + 8; n > 0; --n) {
    tail = n * (a - n) / (x - a + 2 * n + 1 + tail);
  }
  const double q = scale * a / (x - a + 1 + tail);
  return upper ? q : 1 - q;
}

TERCET_INLINE double gammainc(double a, double x) { return incomplete_gamma(a, x, false); }
TERCET_INLINE double gammaincc(double a, double x) { return incomplete_gamma(a, x, true); }

/// DiDonato and Morris's continued fraction, where y = 1 - x and lambda = a y - b x is above -1.
inline double lower_beta(double a, double b, double x, double y, double lambda) {
  // About the square root of the smaller parameter are needed.
  constexpr int most_terms = 100000;
  const double sum = a + b;
  const double exponent = deviance(a, sum * x, -lambda) + deviance(b, sum * y, lambda) +
                          stirling_error(a) + stirling_error(b) - stirling_error(sum);
  const double scale = sqrt(a / sum / (2 * pi)) * sqrt(b) * exp(-exponent);
  if (scale == 0) return 0;
  double value = a / (a + 1) * (lambda + 1);
  double c = value;
  double d = 0;
  for (int m = 1; m < most_terms; ++m) {
    const double span = a + (2 * m - 1);
    const double shared = m * ((b - m) * x) / span;
    const double top = shared * ((a + (m - 1)) / span) * ((sum + (m - 1)) * x);
    const double bottom = m + shared + (a + m) / (span + 2) * (lambda + 1 + m * (1 + y));
    d = 1 / (bottom + top * d);
    c = bottom + top / c;
    value *= c * d;
    if (magnitude(c * d - 1) <= 2 * negligible) return lesser(scale / value, 1.0);
  }
  return undefined();
}

inline double betainc(double a, double b, double x) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1) || !is_finite(a + b)) return undefined();
  if (x == 0 || x == 1) return x;
  const double y = 1 - x;
  const double lambda = x > 0.5 ? (a + b) * y - b : a - (a + b) * x;
  return lambda >= x - y ? lower_beta(a, b, x, y, lambda) : 1 - lower_beta(b, a, y, x, -lambda);
}

}  // namespace tercet::detail::math
