#pragma once

// Legendre functions and spherical harmonics. That of order m and degree v is a constant, times
// (1 - x²)^(m / 2), times G = F(m - v, m + v + 1; m + 1; (1 - x) / 2). For a whole degree, G is
// Gegenbauer's polynomial, scaled to be 1 at 1.

#include "backend/math/special/gauss.hpp"

namespace tercet::detail::math {

/// The recurrences have a step for each degree, which costs both time and digits.
template <class R>
TERCET_INLINE R most_degree() {
  return lesser(by_precision<R>(1e4, 1e6), most_passes<R> / 4);
}

/// G, of degree `count` in x. `gap` is |x| - 1.
template <class R>
inline Estimate<R> gegenbauer(R order, R count, R x, R gap) {
  // Near 1 the recurrence is on the differences, which loses far fewer digits (Reinsch).
  const bool by_differences = gap > R(-0.5);
  const R lever = by_differences ? gap : magnitude(x);
  R value = 1;
  // The last difference, or else minus the last value.
  R other = 0;
  R twos = 0;
  for (R j = 0; j < count; j += 1) {
    const R ratio = j / (j + 2 * order + 1);
    const R next = settled((1 + ratio) * lever) * value + ratio * other;
    if (by_differences) {
      other = settled(next);
      value += other;
    } else {
      other = -value;
      value = next;
    }
    if (magnitude(value) + magnitude(other) < 1 / big_factor<R>) {
      value *= big_factor<R>;
      other *= big_factor<R>;
      twos -= big_twos<R>;
    }
  }
  return Estimate<R>{x < 0 ? alternating(count) * value : value, 0, twos, 0, 0};
}

/// The same as `multiplied`, and quicker for a moderate factor.
template <class R>
TERCET_INLINE Estimate<R> stepped(Estimate<R> given, R factor) {
  Estimate<R> result = given;
  result.value *= factor;
  const R size = magnitude(result.value);
  if (size < big_factor<R> && size > 1 / big_factor<R>) return result;
  if (!is_finite(given.value)) return result;
  return multiplied(given, factor);
}

/// Derivative number `slopes` of the function without its power of sqrt(1 - x²), times that power
/// lowered by twice `drops`. Every derivative of the function is made of these. A caller that knows
/// the degree to be whole says so, and then no code is compiled for the others.
template <class R>
inline R legendre(R order, R degree, R x, R slopes, R drops, bool known_whole) {
  if (!is_finite(order) || !is_finite(degree) || is_nan(x)) return not_a_number<R>();
  const R m = magnitude(order);
  const R v = degree < R(-0.5) ? -1 - degree : degree;
  const bool whole = known_whole || v == rint(v);
  if (m != rint(m) || larger(m, v) > most_degree<R>()) return not_a_number<R>();
  if ((m > 0 && magnitude(x) > 1) || (whole && -order > v)) return not_a_number<R>();
  // There it is complex.
  if (!whole && x < -1) return not_a_number<R>();
  const R raised = m + slopes;
  const R sines = m - 2 * drops;
  if ((whole && raised > v) || (sines < 0 && alternating(m) > 0)) return 0;
  Estimate<R> result = failure<R>();
  if (whole) {
    result = gegenbauer(raised, v - raised, x, magnitude(x) - 1);
  } else if (x == -1) {
    // The sign is that of a gamma function.
    const R z = larger(-order, R(0)) - v;
    return unbounded<R>() * alternating(lesser(floor(z), R(0))) * alternating(slopes);
  } else if (is_finite(x)) {
    const Parameters<R> p =
        Parameters<R>{exact_sum(raised, -degree), exact_sum(raised + 1, degree), raised + 1, true};
    // Its series alternates, but beside its zeros only the amplitude sets the scale of an error.
    result = gauss(p, twofold_scaled(exact_sum(R(1), -x), R(0.5)), 16 * small_error<R>);
  }
  const R sine = m > 0 ? sqrt(settled(1 - x) * settled(1 + x)) : R(1);
  for (R k = 1; k <= raised; k += 1) {
    const R top = k <= -order ? R(1) : (degree + k) * (degree - settled(k - 1));
    result = stepped(result, (k <= order ? -top : top) / (2 * k) * (k <= sines ? sine : R(1)));
  }
  R value = finished(result);
  for (R k = sines; k < 0; k += 1) value /= sine;
  return value;
}

/// The real and the imaginary part.
template <class R>
inline Results<R> spherical_harmonic(R n, R order, R theta, R phi) {
  const R m = magnitude(order);
  if (!is_finite(n + m) || !is_finite(theta) || !is_finite(m * phi) || n != rint(n) ||
      m != rint(m) || n > most_degree<R>()) {
    return Results<R>{not_a_number<R>(), not_a_number<R>(), 0, 0};
  }
  if (m > n) return only(R(0));
  const Point<R> polar = cos_and_sin(theta);
  const R gap = -polar.y * polar.y / (1 + magnitude(polar.x));
  Estimate<R> result = gegenbauer(m, n - m, polar.x, gap);
  const R sine = order > 0 ? -magnitude(polar.y) : magnitude(polar.y);
  for (R k = 1; k <= m; k += 1) {
    result = stepped(result, sqrt((n + k) * (n - k + 1)) / (2 * k) * sine);
  }
  const R size = doubled(result.value * sqrt((2 * n + 1) / (4 * pi<R>)), result.twos);
  const Point<R> turn = twofold_cos_and_sin(exact_product(order, phi));
  return Results<R>{size * turn.x, size * turn.y, 0, 0};
}

}  // namespace tercet::detail::math
