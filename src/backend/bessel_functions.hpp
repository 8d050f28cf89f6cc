#pragma once

// The modified Bessel functions of orders 0 and 1, for the CPU and for CUDA, in double precision.
// The C library has the plain ones.

#include "backend/special_functions.hpp"

namespace tercet::detail::math {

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

TERCET_INLINE double i0(double x) { return bessel_i(0, x); }
TERCET_INLINE double i1(double x) { return bessel_i(1, x); }
TERCET_INLINE double k0(double x) { return bessel_k(0, x); }
TERCET_INLINE double k1(double x) { return bessel_k(1, x); }

}  // namespace tercet::detail::math
