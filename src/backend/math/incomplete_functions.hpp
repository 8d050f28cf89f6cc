#pragma once

// The incomplete gamma and beta functions, for the CPU and for CUDA. A small value is never taken
// as 1 minus a large one. incomplete.wgsl has the same methods.

#include "backend/math/special_functions.hpp"

namespace tercet::detail::math {

/// The parameter from which `uniform_expansion` is exact to rounding, as far as values are in
/// range.
template <class R>
inline constexpr R uniform_start = sizeof(R) == 4 ? 200 : 100000;

/// a log(a / x) + x - a, which is not negative, where x = scale t. That product may round or
/// underflow, and `gap` is x - a without those errors.
template <class R>
inline R deviance(R a, R scale, R t, R gap) {
  const R s = gap / 4 / (a / 2 + gap / 4);
  if (!(magnitude(s) < static_cast<R>(0.34))) {
    const R ratio = scale * t / a;
    const bool in_range = lesser(scale * t, ratio) >= smallest_normal<R> && is_finite(ratio);
    return gap - a * (in_range ? log(ratio) : log(t) + (log(scale) - log(a)));
  }
  R tail = 0;
  for (int k = sizeof(R) == 4 ? 17 : 37; k >= 3; k -= 2) {
    tail = (tail + 1 / static_cast<R>(k)) * s * s;
  }
  return s * (gap - 2 * tail * a);
}

/// exp(-deviance). Far below `a` it is a power, which has no large logarithm to round.
template <class R>
inline R exp_of_deviance(R a, R scale, R t, R gap) {
  const R ratio = scale * t / a;
  if (ratio < R{0.125} && lesser(scale * t, ratio) >= smallest_normal<R>) {
    return library::pow(ratio * exp(1 - ratio), a);
  }
  return exp(-deviance(a, scale, t, gap));
}

/// Temme's expansion of the lower tail of a beta distribution, for a large `size` = a b / (a + b).
/// `skew` is (b - a) / (a + b): 1 for a gamma distribution, and -1 for its mirror image. `exponent`
/// is the deviance.
template <class R>
inline R uniform_expansion(R size, R skew, R exponent, bool below_mean) {
  if (!(exponent < 750)) return below_mean ? 0 : 1;
  const R z = below_mean ? -sqrt(exponent) : sqrt(exponent);
  const R eta = z * sqrt(2 / size);
  // The Taylor coefficients of the density over a normal one, in eta, from the first on.
  const R s = skew * skew;
  R c[] = {
      skew * static_cast<R>(-1. / 3),
      polynomial(s, 3, 1) * static_cast<R>(1. / 48),
      polynomial(s, -9, 1) * skew * static_cast<R>(1. / 540),
      polynomial(s, 9, 6, 1) * static_cast<R>(1. / 13824),
      polynomial(s, 27, 6, -1) * skew * static_cast<R>(1. / 90720),
      polynomial(s, -2025, -7209, 477, -139) * static_cast<R>(1. / 49766400),
      polynomial(s, 81, 45, 3, -1) * skew * static_cast<R>(1. / 3265920),
      polynomial(s, -25515, -96228, -23922, 60, -571) * static_cast<R>(1. / 66886041600),
      polynomial(s, -54675, -89424, 1458, -1512, 281) * skew * static_cast<R>(1. / 77598259200)};
  // Each integration by parts carries a coefficient two places down.
  const R inverse = 1 / size;
  R series = c[7] + eta * c[8];
  for (int k = 6; k >= 0; --k) {
    c[k] += static_cast<R>(k + 2) * inverse * c[k + 2];
    series = c[k] + eta * series;
  }
  const R normalizer = 2 * root_pi<R> * sqrt(size / 2) * (1 + c[1] * inverse);
  return erfc(-z) / 2 - exp(-exponent) * (series / normalizer);
}

/// log(gamma(1 + a)) / a, for an `a` from 0 to 1.
template <class R>
inline R log_factorial_ratio(R a) {
  const R rounded = (1 + a) - 1;
  return rounded == 0 ? -euler<R> : gammaln(1 + a) / rounded;
}

/// 1 - exp(power) (1 + a sum), where the sum over n > 0 is of step(1) ... step(n) / (a + n). This
/// is an upper tail from the power series of the lower one, and keeps its digits as `a` vanishes.
template <class R, class Step>
inline R complement_of_series(R a, R power, Step step) {
  R term = 1;
  R sum = 0;
  for (R n = 1; magnitude(term) > negligible<R> / 8; ++n) {
    term *= step(n);
    sum += term / (a + n);
  }
  return lesser(-expm1(power) - exp(power) * sum * a, R{1});
}

template <class R>
inline R incomplete_gamma(R a, R x, bool upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || !is_finite(a)))) return not_a_number<R>();
  if (a == 0 || !is_finite(x)) return upper ? 0 : 1;
  if (x == 0 || !is_finite(a)) return upper ? 1 : 0;
  if (a >= uniform_start<R>) {
    return uniform_expansion<R>(a, upper ? -1 : 1, deviance<R>(a, 1, x, x - a), upper != (x < a));
  }
  constexpr R series_end = static_cast<R>(1.1);
  if (upper && a < 1 && x < series_end) {
    const R power = a * (log(x) - log_factorial_ratio(a));
    return complement_of_series(a, power, [x](R n) { return -x / n; });
  }
  // x^a exp(-x) / gamma(a + 1), as it stands if no part can leave the range.
  const bool moderate = sizeof(R) == 4 ? a < 15 && x < 80 : a < 20 && x < 700;
  const R scale = moderate ? library::pow(x, a) * exp(-x) / (a < 1 ? tgamma(1 + a) : a * tgamma(a))
                           : exp_of_deviance<R>(a, 1, x, x - a) / scaled_factorial(a);
  if (x < larger(a, series_end)) {
    R term = 1;
    R sum = 1;
    for (int n = 1; term * n > negligible<R> * sum; ++n) {
      term *= x / (a + n);
      sum += term;
    }
    return upper ? 1 - scale * sum : lesser(scale * sum, R{1});
  }
  // Legendre's continued fraction, from its far end.
  const R terms = sizeof(R) == 4 ? 30 / x + 4 * sqrt(a) + 5 : 130 / x + 6 * sqrt(a) + 8;
  R tail = 0;
  for (int n = static_cast<int>(terms); n > 0; --n) tail = n * (a - n) / (x - a + 2 * n + 1 + tail);
  const R q = scale * a / (x - a + 1 + tail);
  return upper ? q : 1 - q;
}

template <class R>
TERCET_INLINE R gammainc(R a, R x) {
  return incomplete_gamma(a, x, false);
}
template <class R>
TERCET_INLINE R gammaincc(R a, R x) {
  return incomplete_gamma(a, x, true);
}

/// DiDonato and Morris's continued fraction, where y = 1 - x and lambda = a y - b x is above -1.
template <class R>
inline R lower_beta(R a, R b, R x, R y, R lambda) {
  const R sum = a + b;
  // x^a y^b (a + 1) / (a B(a, b)), from factors that are in range whenever it is.
  const R peak = scaled_factorial(sum) / scaled_factorial(a) / scaled_factorial(b);
  const R decay = exp_of_deviance(a, sum, x, -lambda) * exp_of_deviance(b, sum, y, lambda);
  if (decay == 0) return 0;
  // Steed's method, which adds up the changes from one convergent to the next.
  R value = lambda + 1;
  R change = 1;
  R d = 0;
  for (int m = 1; m == 1 || magnitude(change) > negligible<R> / 4 * value; ++m) {
    const R span = a + (2 * m - 1);
    const R inverse = 1 / span;
    const R shared = m * ((b - m) * x);
    const R top = shared * ((sum + (m - 1)) * x * inverse);
    const R bottom = m + shared * inverse + (a + m) / (span + 2) * (lambda + 1 + m * (1 + y));
    const R carried = top * ((a + (m - 1)) * inverse) * d;
    d = 1 / (bottom + carried);
    change *= (m == 1 ? top : -carried) * d;
    value += change;
  }
  return lesser((b / sum + b * (a / sum)) * peak / value * decay, R{1});
}

/// I(a, b, 1 - y) for `b` below 1 and `a y` below 2, where it may be as small as `b`.
template <class R>
inline R beta_of_small(R a, R b, R y) {
  // log(gamma(a + b) / gamma(a)): by the recurrence up to `shifted`, then by Stirling's series.
  R shifted = a;
  R growth = 0;
  while (shifted < stirling_start<R>) {
    growth += b / shifted * (1 + growth);
    shifted += 1;
  }
  const R u = 1 / shifted;
  const R v = 1 / (shifted + b);
  const Secant<R> series = stirling_series(v * v, u * u);
  const R rate = log(y * shifted) + ((1 + (b - R{0.5}) * u) * log1p_ratio(b * u) - 1) -
                 u * v * (series.value + u * (u + v) * series.slope);
  const R power = b * (rate - log_factorial_ratio(b)) - log1p(growth);
  return complement_of_series(b, power, [=](R n) { return (n - a) * y / n; });
}

/// I(a, b, x) strictly inside the domain, where y is 1 - x. The smaller of the two is taken as
/// exact.
template <class R>
inline R beta_tail(R a, R b, R x, R y) {
  if (!is_finite(larger(a, b))) return a < b ? 1 : 0;
  if (!is_finite(a + b)) {  // the distribution is then a point, which halving does not move
    a /= 2;
    b /= 2;
  }
  const R sum = a + b;
  // a y - b x, exactly enough to tell its size beside the distribution's spread, however narrow
  // that is.
  const R lost = lost_in_sum(a, b);
  const R lambda = x > R{0.5} ? fma(sum, y, -b) + lost * y : fma(-sum, x, a) - lost * x;
  if (const R size = lesser(a, b) * (larger(a, b) / sum); size >= uniform_start<R>) {
    const R exponent = deviance(a, sum, x, -lambda) + deviance(b, sum, y, lambda);
    return uniform_expansion(size, (b - a) / sum, exponent, lambda > 0);
  }
  if (lambda >= x - y) return lower_beta(a, b, x, y, lambda);
  return b < 1 ? beta_of_small(a, b, y) : 1 - lower_beta(b, a, y, x, -lambda);
}

template <class R>
inline R betainc(R a, R b, R x) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1) || !is_finite(lesser(a, b))) return not_a_number<R>();
  return x == 0 || x == 1 ? x : beta_tail(a, b, x, 1 - x);
}

}  // namespace tercet::detail::math
