#pragma once

// Arithmetic with about twice the digits of R.

#include "backend/math/special/dialect.hpp"

namespace tercet::detail::math {

/// The number high + low, where low is below the last digit of high.
template <class R>
struct Twofold {
  R high;
  R low;
};

template <class R>
TERCET_INLINE Twofold<R> twofold(R x) {
  return Twofold<R>{x, 0};
}

template <class R>
TERCET_INLINE Twofold<R> exact_sum(R a, R b) {
  return Twofold<R>{settled(settled(a) + settled(b)), lost_in_sum(a, b)};
}

template <class R>
TERCET_INLINE Twofold<R> exact_product(R a, R b) {
  return Twofold<R>{rounded_product(a, b), lost_in_product(a, b)};
}

/// The same as `exact_sum` in half the steps, if `small` is not the larger.
template <class R>
TERCET_INLINE Twofold<R> ordered_sum(R large, R small) {
  const R sum = settled(large + small);
  return Twofold<R>{sum, settled(settled(small) - settled(sum - large))};
}

template <class R>
TERCET_INLINE Twofold<R> twofold_sum(Twofold<R> a, Twofold<R> b) {
  const Twofold<R> sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, settled(sum.low + (a.low + b.low)));
}

template <class R>
TERCET_INLINE Twofold<R> twofold_difference(Twofold<R> a, Twofold<R> b) {
  return twofold_sum(a, Twofold<R>{-b.high, -b.low});
}

template <class R>
TERCET_INLINE Twofold<R> twofold_product(Twofold<R> a, Twofold<R> b) {
  const Twofold<R> product = exact_product(a.high, b.high);
  return ordered_sum(product.high, settled(product.low + (a.high * b.low + a.low * b.high)));
}

template <class R>
TERCET_INLINE Twofold<R> twofold_quotient(Twofold<R> a, Twofold<R> b) {
  const R high = settled(a.high / b.high);
  const Twofold<R> back = exact_product(high, b.high);
  const R rest = settled(a.high - back.high) - back.low + (a.low - high * b.low);
  return ordered_sum(high, settled(rest / b.high));
}

/// For a power of two.
template <class R>
TERCET_INLINE Twofold<R> twofold_scaled(Twofold<R> a, R scale) {
  return Twofold<R>{a.high * scale, a.low * scale};
}

/// a + k, with all its digits where the two cancel.
template <class R>
TERCET_INLINE R shifted_by(Twofold<R> a, R k) {
  return settled(a.high + k) + a.low;
}

template <class R>
TERCET_INLINE bool is_whole(Twofold<R> a) {
  return a.low == 0 && a.high == rint(a.high);
}

/// Whether it is 0, -1, -2 or the like, which as an upper parameter ends a hypergeometric series.
template <class R>
TERCET_INLINE bool ends_series(Twofold<R> a) {
  return a.high <= 0 && is_whole(a);
}

/// The cosine and sine of high + low, where low may be more than a small angle.
template <class R>
inline Point<R> twofold_cos_and_sin(Twofold<R> angle) {
  const Point<R> point = cos_and_sin(angle.high);
  Point<R> turn = Point<R>{1, angle.low};
  if (angle.low * angle.low > machine_epsilon<R>) turn = cos_and_sin(angle.low);
  return Point<R>{point.x * turn.x - point.y * turn.y, point.y * turn.x + point.x * turn.y};
}

}  // namespace tercet::detail::math
