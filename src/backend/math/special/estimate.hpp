#pragma once

// Results that carry a bound on their error, and whose factors may lie outside the range of R.

#include "backend/math/special/twofold.hpp"

namespace tercet::detail::math {

/// A result whose relative error may be above this is given as NaN.
template <class R>
inline constexpr R most_error = by_precision<R>(0x1p-12, 0x1p-33);
/// The error of a method that has failed.
template <class R>
inline constexpr R hopeless = R(1e30);
/// A long product is brought back by this factor, which is more than twofold numbers resolve.
template <class R>
inline constexpr R big_factor = by_precision<R>(0x1p50, 0x1p120);
template <class R>
inline constexpr R big_twos = by_precision<R>(50, 120);

/// The results of one element, of which most functions have only the first.
template <class R>
struct Results {
  R first;
  R second;
  R third;
  R fourth;
};

template <class R>
TERCET_INLINE Results<R> only(R value) {
  return Results<R>{value, 0, 0, 0};
}

/// The number value 2^twos exp(power). `error` bounds the relative error of the value, and `slack`
/// the absolute error of the power.
template <class R>
struct Estimate {
  R value;
  R error;
  R twos;
  R power;
  R slack;
};

template <class R>
TERCET_INLINE Estimate<R> exactly(R value) {
  return Estimate<R>{value, 0, 0, 0, 0};
}

template <class R>
TERCET_INLINE Estimate<R> failure() {
  return Estimate<R>{1, hopeless<R>, 0, 0, 0};
}

/// From a bound on the absolute error.
template <class R>
TERCET_INLINE Estimate<R> bounded(R value, R bound, R twos) {
  if (!is_finite(value) || !is_finite(bound) || bound >= magnitude(value)) return failure<R>();
  return Estimate<R>{value, bound / magnitude(value), twos, 0, 0};
}

/// `given` times a finite factor. Its value stays near 1.
template <class R>
TERCET_INLINE Estimate<R> multiplied(Estimate<R> given, R factor) {
  Estimate<R> result = given;
  const R own = exponent_of(given.value);
  const R other = exponent_of(factor);
  result.value = doubled(given.value, -own) * doubled(factor, -other);
  result.twos += own + other;
  return result;
}

/// `given` times exp(power).
template <class R>
TERCET_INLINE Estimate<R> grown(Estimate<R> given, R power, R slack) {
  Estimate<R> result = given;
  const Twofold<R> sum = exact_sum(given.power, settled(power));
  if (!is_finite(sum.high)) return failure<R>();
  result.power = sum.high;
  result.slack += slack;
  if (sum.low * sum.low < machine_epsilon<R>) {
    result.value += result.value * sum.low;
  } else {
    result.slack += magnitude(sum.low);
  }
  return result;
}

/// The relative error of what `finished` would give. There is none if that overflows or vanishes.
template <class R>
TERCET_INLINE R doubt(Estimate<R> x) {
  const R size = x.power + (x.twos + exponent_of(x.value)) * log_of_two<R>;
  const R slack = x.slack + 4 * machine_epsilon<R> * magnitude(x.power);
  const bool beyond = magnitude(size) - slack > by_precision<R>(106, 748);
  return beyond && x.error < R(0.5) ? R(0) : x.error + x.slack;
}

template <class R>
inline R finished(Estimate<R> x) {
  if (doubt(x) > most_error<R>) return not_a_number<R>();
  if (x.power == 0) return doubled(x.value, x.twos);
  const R count = rint(x.power * R(1.4426950408889634));
  const Twofold<R> whole = exact_product(count, log_of_two<R>);
  const R rest_of_log = by_precision<R>(-1.904654323148236e-9, 2.3190468138462996e-17);
  R rest = settled(x.power - whole.high) - (whole.low + count * rest_of_log);
  if (magnitude(count) * machine_epsilon<R> > R(0.25)) rest = 0;
  const Estimate<R> product = multiplied(x, exp(rest));
  return doubled(product.value, product.twos + count);
}

/// `given` times gamma(z), or over it.
template <class R>
inline Estimate<R> with_gamma(Estimate<R> given, Twofold<R> z, bool divides) {
  const bool reflects = z.high <= 0;
  R shifted = reflects ? 1 - z.high : z.high;
  R product = R(0.3989422804014327);
  for (; shifted < stirling_start<R>; shifted += 1) product *= shifted;
  const R lever = (shifted - R(0.5)) * log(shifted);
  const R power = lever - shifted + stirling_error(shifted);
  if (reflects) {
    const R whole = rint(z.high);
    product *= alternating(whole) * pi<R>;
    const R sine = cos_and_sin(pi<R> * shifted_by(z, -whole)).y;
    if (sine == 0 && divides) return exactly(R(0));
    product /= sine;
  }
  const bool inverts = reflects != divides;
  const R factor = inverts ? product : 1 / product;
  if (factor == 0 || !is_finite(factor) || !is_finite(product)) return failure<R>();
  return grown(multiplied(given, factor), inverts ? -power : power, 2 * machine_epsilon<R> * lever);
}

}  // namespace tercet::detail::math
