#pragma once

// The Airy functions, as Ai, Ai', Bi and Bi'.

#include "backend/math/special/coefficients.hpp"
#include "backend/math/special/estimate.hpp"

namespace tercet::detail::math {

/// Taylor's series from the nearest multiple of 1/2, where the four are tabulated. The equation
/// y'' = x y gives each term from two before it.
template <class R>
inline Results<R> near_airy(R x) {
  const R place = rint(2 * x);
  const R h = settled(x - place / 2);
  const R near = place / 2 * h * h;
  const R far = h * h * h;
  // The solutions 1 + h² (...) and h + h³ (...), and their derivatives. The terms that are kept are
  // those of the first over h², and of the second over h.
  Point<R> earlier = Point<R>{0, 1};
  Point<R> before = Point<R>{place / 4, 0};
  Point<R> term = Point<R>{h / 6, near / 6};
  Point<R> value = Point<R>{before.x + term.x, term.y};
  Point<R> slope = Point<R>{2 * before.x + 3 * term.x, 3 * term.y};
  for (R k = 4; k < by_precision<R>(11, 18); k += 1) {
    const R share = 1 / (k * (k - 1));
    const Point<R> next = Point<R>{(near * before.x + far * earlier.x) * share,
                                   (near * before.y + far * earlier.y) * share};
    earlier = before;
    before = term;
    term = next;
    value = Point<R>{value.x + term.x, value.y + term.y};
    slope = Point<R>{slope.x + k * term.x, slope.y + k * term.y};
  }
  const Point<R> first = Point<R>{h * h * value.x, h * slope.x};
  const Point<R> second = Point<R>{h + h * value.y, slope.y};
  const Results<R> at = airy_at_half(place);
  return Results<R>{at.first + (at.first * first.x + at.second * second.x),
                    at.second + (at.first * first.y + at.second * second.y),
                    at.third + (at.third * first.x + at.fourth * second.x),
                    at.fourth + (at.third * first.y + at.fourth * second.y)};
}

/// The asymptotic series in z = 2 |x|^(3/2) / 3. Its error would be that of an exponent or a phase,
/// so z is twofold.
template <class R>
inline Results<R> far_airy(R x) {
  const R size = magnitude(x);
  const R root = sqrt(size);
  const Twofold<R> square = exact_product(root, root);
  const Twofold<R> fine = Twofold<R>{root, (settled(size - square.high) - square.low) / (2 * root)};
  const Twofold<R> z = twofold_quotient(twofold_product(fine, twofold(size)), twofold(R(1.5)));
  // The even and the odd terms, of the series for the functions and for their derivatives.
  Point<R> u = Point<R>{1, 0};
  Point<R> v = u;
  R term = 1;
  for (R k = 1; k < 40 && 8 * magnitude(term) > machine_epsilon<R>; k += 2) {
    term *= (6 * k - 5) * (6 * k - 1) / (72 * k * z.high);
    u.y += term;
    v.y -= term * ((6 * k + 1) / (6 * k - 1));
    term *= (6 * k + 1) * (6 * k + 5) / copysign(72 * (k + 1) * z.high, x);
    u.x += term;
    v.x -= term * ((6 * k + 7) / (6 * k + 5));
  }
  const R quarter = sqrt(root);
  const R low = R(0.5641895835477563) / quarter;
  const R high = R(0.5641895835477563) * quarter;
  if (x > 0) {
    // In two factors, since a result may be in range though exp(z) is not.
    const R rising = exp(z.high / 2) * (1 + z.low / 2);
    const R falling = 1 / rising;
    return Results<R>{settled(low * (u.x - u.y) / 2 * falling) * falling,
                      settled(high * (v.y - v.x) / 2 * falling) * falling,
                      settled(low * (u.x + u.y) * rising) * rising,
                      settled(high * (v.x + v.y) * rising) * rising};
  }
  // The phase is z - pi / 4.
  const Point<R> wave = twofold_cos_and_sin(z);
  const R c = (wave.x + wave.y) * R(0.7071067811865476);
  const R s = (wave.y - wave.x) * R(0.7071067811865476);
  return Results<R>{low * (c * u.x + s * u.y), high * (s * v.x - c * v.y),
                    low * (c * u.y - s * u.x), high * (c * v.x + s * v.y)};
}

template <class R>
inline Results<R> airy(R x) {
  // Below this, the error of the phase would pass `most_error`.
  if (is_nan(x) || x < by_precision<R>(-4e6, -1e14)) {
    return Results<R>{not_a_number<R>(), not_a_number<R>(), not_a_number<R>(), not_a_number<R>()};
  }
  if (x > by_precision<R>(32, 120)) return Results<R>{0, 0, unbounded<R>(), unbounded<R>()};
  if (magnitude(x) < R(9.25)) return near_airy(x);
  return far_airy(x);
}

}  // namespace tercet::detail::math
