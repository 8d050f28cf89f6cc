#pragma once

// Bessel functions of orders 0 and 1, for the CPU and for CUDA, in double precision. CUDA's own J
// and Y lose four digits past x = 8.

#include "backend/special_functions.hpp"

namespace tercet::detail::math {

struct BesselPair {
  double j;
  double y;
};

/// Hankel's expansion, whose least term is about exp(-2 x).
inline BesselPair far_bessel(int order, double x) {
  if (!is_finite(x)) return {0, 0};
  // P + i Q, whose terms turn by a right angle each.
  c128 term = 1;
  c128 sum = 1;
  for (int k = 1; pivot_size(term) > negligible; ++k) {
    term = c128(-term.im, term.re) * ((4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x));
    sum = sum + term;
  }
  const double plus = cos(x) + sin(x);
  const double minus = sin(x) - cos(x);
  const c128 both =
      sum * (order == 0 ? c128(plus, minus) : c128(minus, -plus)) / (root_pi * sqrt(x));
  return {both.re, both.im};
}

/// Miller's downward recurrence for J, and Neumann's series for Y.
inline BesselPair near_bessel(int order, double x) {
  // J of orders 2 k + 1 and 2 k, up to a common factor.
  double odd = 0;
  double even = 1e-200;
  double total = 0;
  double series = 0;
  for (int k = static_cast<int>(x / 2 + 2.7 * sqrt(x)) + 7; k > 0; --k) {
    total += 2 * even;
    series = (order == 0 ? 2 * even / k : (2 * k + 1) * odd / (k * (k + 1))) - series;
    odd = 4 * k * even / x - odd;
    even = (4 * k - 2) * odd / x - even;
  }
  total += even;
  const double j = (order == 0 ? even : odd) / total;
  const double weight = log(x) + (euler - log_of_two<double>)-order;
  return {j, 2 / pi * (weight * j + (series - order * even / x) / total)};
}

inline BesselPair bessel(int order, double x) {
  if (!(x >= 0)) return {undefined(), undefined()};
  if (x > 20) return far_bessel(order, x);
  if (x > 1e-10) return near_bessel(order, x);
  if (order == 1) return {x / 2, -2 / pi / magnitude(x)};
  return {1, 2 / pi * (log(x) + (euler - log_of_two<double>))};
}

/// I: its power series, whose terms are all positive, or the asymptotic one.
inline double bessel_i(int order, double signed_x) {
  const double x = magnitude(signed_x);
  double term = 1;
  double sum = 1;
  if (x <= 20) {
    for (int k = 1; term > negligible * sum; ++k) {
      term *= x * x / (4 * k * (k + order));
      sum += term;
    }
    return order == 0 ? sum : sum * (signed_x / 2);
  }
  for (int k = 1; magnitude(term) > negligible; ++k) {
    term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    sum += term;
  }
  const double half = exp(x / 2);
  const double size = is_finite(half) ? sum * half / sqrt(2 * pi * x) * half : half;
  return order == 0 ? size : copysign(size, signed_x);
}

/// K: its power series, or the trapezoid rule on the integral over all s of
/// exp(-x - s²) (1 + s² / x)^order / sqrt(2 x + s²).
inline double bessel_k(int order, double x) {
  if (!(x > 0)) return x == 0 ? unbounded() : undefined();
  double sum = 0;
  if (x > 1) {
    // The rule's error is below exp(2 - 2 pi sqrt(2) / step).
    constexpr double step = 7. / 32;
    for (int k = 29; k >= 0; --k) {
      const double square = k * k * (step * step);
      sum += (k == 0 ? 1 : 2) * exp(-square) * (1 + order * square / x) / sqrt(2 * x + square);
    }
    return sum * step * exp(-x);
  }
  double weight = log(x) - log_of_two<double> + euler;
  double term = 1;
  for (int k = 1; k < 12; ++k) {
    sum += term * (weight - 0.5 * order / k);
    term *= x * x / (4 * k * (k + order));
    weight -= 1. / k;
  }
  return order == 0 ? -sum : 1 / x + sum * (x / 2);
}

TERCET_INLINE double j0(double x) { return bessel(0, magnitude(x)).j; }
TERCET_INLINE double j1(double x) { return copysign(1.0, x) * bessel(1, magnitude(x)).j; }
TERCET_INLINE double y0(double x) { return bessel(0, x).y; }
TERCET_INLINE double y1(double x) { return bessel(1, x).y; }
TERCET_INLINE double i0(double x) { return bessel_i(0, x); }
TERCET_INLINE double i1(double x) { return bessel_i(1, x); }
TERCET_INLINE double k0(double x) { return bessel_k(0, x); }
TERCET_INLINE double k1(double x) { return bessel_k(1, x); }

}  // namespace tercet::detail::math
