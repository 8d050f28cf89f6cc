#pragma once

// The inverses of the incomplete gamma and beta functions. The unknown r is x for the gamma law,
// and the odds x / (1 - x) for the beta law. The logarithm of either tail is concave in log(r), so
// Halley's iteration on those two needs its bracket only where a tail underflows. It stops as
// soon as it is near, which the first guess most often is, and `short_step` does the rest.

#include "backend/math/special/estimate.hpp"

namespace tercet::detail::math {

/// `b` is 1 for a gamma law. `height` is the density of log(r) at its mode, which is a / b.
template <class R>
struct Law {
  R a;
  R b;
  R height;
  bool is_beta;
};

/// The logarithm of a first r, where the lower tail is y.
template <class R>
inline R quantile_guess(Law<R> law, R y) {
  const R a = law.a;
  const R b = law.b;
  const R middle = log((a + 1) / (law.is_beta ? b + 1 : R(1)));
  // Far out, a tail is a power of r.
  const R rise = law.is_beta ? log1p(b / a) : R(0);
  const R fall = law.is_beta ? log1p(a / b) : a;
  const R mode = log(a) - log(b);
  const R low = mode - rise + (log(y * a / law.height) - b * fall) / a;
  if (is_finite(low) && low < middle - 3) return low;
  if (law.is_beta) {
    const R high = mode + fall - (log((1 - y) * b / law.height) - a * rise) / b;
    if (is_finite(high) && high > middle + 3) return high;
  }
  // Else the cube root of a gamma variable is nearly normal (Wilson and Hilferty; Paulson).
  const R t = sqrt(-2 * log(lesser(y, 1 - y)));
  const R z = t - (R(2.30753) + R(0.27061) * t) / (1 + t * (R(0.99229) + R(0.04481) * t));
  const R p = 1 / (9 * a);
  const R q = law.is_beta ? 1 / (9 * b) : R(0);
  const R bottom = (1 - q) * (1 - q) - q * z * z;
  if (larger(p, q) > R(0.5) || bottom <= 0) return middle - 1;
  const R top =
      (1 - p) * (1 - q) + (y < R(0.5) ? -z : z) * sqrt((1 - p) * (1 - p) * q + p * bottom);
  if (top <= 0) return is_finite(low) ? low : middle;
  const R normal = mode + 3 * log(top / bottom);
  return is_finite(low) ? larger(normal, low) : normal;
}

/// The u at which the density of r (1 + u), over its value at r, has the integral `area` from 0.
/// Its Taylor series follows from a differential equation, so the tail need not be found again.
/// `x` is r / (1 + r) for a beta law and else 0, `pull` is b x or else r, and `gap` is minus the
/// slope of the density's logarithm by log(r).
template <class R>
inline R short_step(R area, R gap, R x, R pull) {
  R u = area / (1 - area * (1 + gap) / 2);
  for (R turn = 0; turn < 5; turn += 1) {
    R before = 0;
    R term = 1;
    R density = 0;
    R excess = 0;
    for (R k = 0;
         k < 40 && 4 * (magnitude(term) + magnitude(before)) * magnitude(u) > machine_epsilon<R>;
         k += 1) {
      const R share = u / (k + 1);
      density += term;
      excess += term * share;
      const R next = (-1 - gap - (1 + x) * k) * share * term - (pull + x * k) * u * share * before;
      before = term;
      term = next;
    }
    if (density == 0) break;
    const R newton = (settled(excess) - area) / density;
    const R bend = -(1 + gap + (pull + x) * u) / ((1 + u) * (1 + x * u));
    u -= newton / (1 - newton * bend / 2);
    const R size = newton * newton * (bend * bend + pull + 1);
    if (size * magnitude(newton) < machine_epsilon<R> / 2) break;
  }
  return u;
}

/// x, for a y strictly between 0 and 1.
template <class R>
inline R quantile(Law<R> law, R y) {
  const R a = law.a;
  const R b = law.b;
  const bool upper = y > R(0.5);
  const R wanted = upper ? 1 - y : y;
  const R least = 4 * smallest_normal<R>;
  const R most = law.is_beta ? 8 / machine_epsilon<R> : by_precision<R>(3.4e38, 1.797e308);
  R r = lesser(larger(exp(quantile_guess(law, y)), least), most);
  // Each is 0 until it is found.
  R low = 0;
  R high = 0;
  // That of the tail's logarithm by log(r).
  R slope = 0;
  bool found = false;
  for (R turn = 0; turn < 100 && !found; turn += 1) {
    R tail = 0;
    R x = 0;
    R gap = r - a;
    R density = law.height;
    if (law.is_beta) {
      const R rest = 1 / (1 + r);
      x = r * rest;
      gap = b * x - a * rest;
      tail = beta_tail(upper ? b : a, upper ? a : b, upper ? rest : x, upper ? x : rest);
      density *= exp_of_deviance(a, a + b, x, gap) * exp_of_deviance(b, a + b, rest, -gap);
    } else {
      tail = incomplete_gamma(a, r, upper);
      density *= exp_of_deviance(a, R(1), r, gap);
    }
    if (is_nan(tail)) return tail;
    const bool too_low = (tail < wanted) != upper;
    if (r == least && !too_low) {
      return least * exp((log(y) - (upper ? log1p(-tail) : log(tail))) / a);
    }
    if (r == most && too_low) return law.is_beta ? R(1) : not_a_number<R>();
    if (too_low) {
      low = r;
    } else {
      high = r;
    }
    R next = 0;
    slope = 0;
    if (tail > 0 && density > 0 && is_finite(density)) {
      slope = (upper ? -density : density) / tail;
      const R area = (wanted - tail) / (upper ? -density : density);
      const R pull = law.is_beta ? b * x : r;
      found = magnitude(area) * (1 + magnitude(slope) + magnitude(gap) + sqrt(pull)) < R(0.3);
      if (found) {
        next = r + r * short_step(area, gap, x, pull);
      } else {
        const R newton = (log(wanted) - log(tail)) / slope;
        const R bend = newton * (-gap - slope) / 2;
        next = r * exp(magnitude(bend) < R(0.5) ? newton / (1 + bend) : newton);
        next = lesser(larger(next, least), most);
      }
    }
    if (!found && (is_nan(next) || next <= low || (high > 0 && next >= high))) {
      next = low == 0 ? least : (high == 0 ? most : sqrt(low) * sqrt(high));
      if (high > 0 && high - low <= 4 * machine_epsilon<R> * low) {
        // The law may be narrower than the gap between two numbers.
        slope = larger(magnitude(slope), sqrt(law.is_beta ? lesser(a, b) : a));
        found = true;
      }
    }
    r = next;
  }
  // On a plateau between two poles of the density, the rounding of the tail hides x.
  const R noise = 4 * machine_epsilon<R> + underflow_error<R> / wanted;
  const R rest = law.is_beta ? 1 / (1 + r) : R(1);
  if (!found || noise * rest > most_error<R> * magnitude(slope)) return not_a_number<R>();
  return law.is_beta && r > 1 ? 1 - rest : r * rest;
}

template <class R>
inline R gammaincinv(R a, R y) {
  if (is_nan(a) || is_nan(y) || a < 0 || y < 0 || y > 1) return not_a_number<R>();
  if (y == 0 || y == 1) return y == 0 ? R(0) : unbounded<R>();
  if (a == 0 || !is_finite(a)) return not_a_number<R>();
  return quantile(Law<R>{a, 1, a / scaled_factorial(a), false}, y);
}

template <class R>
inline R betaincinv(R a, R b, R y) {
  if (is_nan(a) || is_nan(b) || is_nan(y) || lesser(a, b) <= 0 || y < 0 || y > 1) {
    return not_a_number<R>();
  }
  if (y == 0 || y == 1) return y;
  if (!is_finite(lesser(a, b))) return not_a_number<R>();
  if (!is_finite(a) || !is_finite(b)) return a > b ? R(1) : R(0);
  if (!is_finite(a + b)) return a / 2 / settled(a / 2 + b / 2);
  const R peak = scaled_factorial(a + b) / scaled_factorial(a) / scaled_factorial(b);
  return quantile(Law<R>{a, b, peak * lesser(a, b) * (larger(a, b) / (a + b)), true}, y);
}

}  // namespace tercet::detail::math
