#pragma once

// The complete elliptic integrals and Fresnel's, from fitted polynomials.

#include "backend/math/special/coefficients.hpp"
#include "backend/math/special/estimate.hpp"

namespace tercet::detail::math {

/// For y = 1 - m up to 1, each integral is a polynomial, less another times log(y).
template <class R>
TERCET_INLINE R elliptic_fit(R y, R logarithm, bool second_kind) {
  if (second_kind) return 1 + y * (ellipe_plain(y) - logarithm * ellipe_singular(y));
  return ellipk_plain(y) - logarithm * ellipk_singular(y);
}

/// The imaginary-modulus transformation turns a y above 1 into its reciprocal.
template <class R>
TERCET_INLINE R elliptic(R m, bool second_kind) {
  if (is_nan(m) || m > 1) return not_a_number<R>();
  if (m == 1) return second_kind ? R(1) : unbounded<R>();
  if (!is_finite(m)) return second_kind ? unbounded<R>() : R(0);
  const R given = 1 - m;
  R y = given;
  R logarithm = log(given);
  R factor = 1;
  if (m < 0) {
    y = 1 / given;
    logarithm = -logarithm;
    factor = sqrt(given);
  }
  const R value = elliptic_fit(y, logarithm, second_kind);
  return second_kind ? value * factor : value / factor;
}

template <class R>
inline constexpr R fresnel_near_end = R(1.25);

template <class R>
TERCET_INLINE Results<R> near_fresnel(R x) {
  const R fourth = x * x * (x * x);
  return Results<R>{x * x * x * fresnel_sine(fourth), x * fresnel_cosine(fourth), 0, 0};
}

/// S and C: power series near 0, and else 1/2 less waves, whose amplitudes f and g are smooth.
template <class R>
inline Results<R> fresnel(R x) {
  if (is_nan(x)) return Results<R>{x, x, 0, 0};
  const R size = magnitude(x);
  if (size <= fresnel_near_end<R>) return near_fresnel(x);
  Point<R> rest = Point<R>{0, 0};
  if (size * machine_epsilon<R> < 4) {
    const R u = 1 / size;
    Point<R> wave = Point<R>{0, 0};
    if (size < 3) {
      const R t = u - R(0.5625);
      wave = Point<R>{fresnel_near_f(t), fresnel_near_g(t)};
    } else {
      const R t = u * u * (u * u);
      wave = Point<R>{fresnel_far_f(t), fresnel_far_g(t)};
    }
    const R f = wave.x * u;
    const R g = wave.y * u * u * u;
    // The phase counts right angles, so its whole turns can be dropped exactly.
    const Twofold<R> square = exact_product(size, size);
    const R angles = settled(square.high - 4 * rint(square.high / 4)) +
                     settled(square.low - 4 * rint(square.low / 4));
    const Point<R> phase = cos_and_sin(angles * (pi<R> / 2));
    rest = Point<R>{f * phase.x + g * phase.y, g * phase.x - f * phase.y};
  }
  return Results<R>{copysign(R(0.5) - rest.x, x), copysign(R(0.5) - rest.y, x), 0, 0};
}

}  // namespace tercet::detail::math
