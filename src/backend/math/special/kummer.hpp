#pragma once

// Kummer's confluent hypergeometric function M(a; b; x).

#include "backend/math/special/continuation.hpp"

namespace tercet::detail::math {

/// The sum of (a)_k (b)_k / (k! x^k), up to a term that is `share` of it. It diverges in the end.
template <class R>
inline Estimate<R> asymptotic_sum(Twofold<R> a, Twofold<R> b, R x, R share) {
  R term = 1;
  R sum = 1;
  R roundings = 1;
  for (R k = 0; k < 400; k += 1) {
    const R ratio = shifted_by(a, k) / x * (shifted_by(b, k) / (k + 1));
    term *= ratio;
    sum += term;
    roundings += 2 * (k + 1) * magnitude(term) + R(0.5) * magnitude(sum);
    if (magnitude(term) <= share * magnitude(sum) && magnitude(ratio) < R(0.9)) {
      return bounded(sum, machine_epsilon<R> * roundings + 10 * magnitude(term), R(0));
    }
    const bool past_least =
        magnitude(ratio) > 1 && k > -a.high && k > -b.high && k * k > magnitude(a.high * b.high);
    if (past_least || roundings > big_factor<R>) break;
  }
  return failure<R>();
}

/// M(a; c; x) exp(-x) for a large positive x, from the part that grows as exp(x). The other part
/// counts as an error.
template <class R>
inline Estimate<R> far_kummer(Parameters<R> p, R x) {
  const Twofold<R> one = twofold(R(1));
  const R logarithm = log(x);
  Twofold<R> own = twofold_difference(twofold(p.c), p.a);
  Twofold<R> other = p.a;
  Estimate<R> minor = failure<R>();
  Estimate<R> part = failure<R>();
  for (R side = -1; side < 2; side += 2) {
    minor = part;
    const R share = side < 0 ? R(0x1p-10) : machine_epsilon<R> / 8;
    part = asymptotic_sum(other, twofold_difference(one, own), side * x, share);
    if (part.error > 1) return part;
    const R power = -other.high * logarithm;
    part = with_gamma(grown(part, power, 2 * machine_epsilon<R> * magnitude(power)), own, true);
    other = own;
    own = p.a;
  }
  const R twos = minor.twos - part.twos + exponent_of(minor.value) - exponent_of(part.value) + 2;
  const R lead = minor.power - part.power - x + twos * log_of_two<R> + minor.slack + part.slack;
  if (minor.value != 0) part.error += exp(lesser(lead, R(1)));
  return with_gamma(part, twofold(p.c), false);
}

template <class R>
inline R hyp1f1(R a, R b, R x) {
  if (is_nan(a) || is_nan(b) || is_nan(x) || !is_finite(a)) return not_a_number<R>();
  if (!is_finite(b)) return b > 0 && is_finite(x) ? R(1) : not_a_number<R>();
  const Parameters<R> p = Parameters<R>{twofold(a), twofold(R(0)), b, false};
  if (meets_pole(p) || (a == 0 && b == 0)) return unbounded<R>();
  if (a == 0 || x == 0) return 1;
  if (!is_finite(x)) {
    if (a > 0 && x < 0) return 0;
    return a > 0 && b > 0 ? x : not_a_number<R>();
  }
  const Form<R> direct = Form<R>{p, twofold(x), 1, 0, 0, true};
  // Kummer's transformation, M(a; b; x) = exp(x) M(b - a; b; -x), does not hold at a pole.
  Form<R> mirrored = Form<R>{p, twofold(-x), 1, x, 0, !ends_series(twofold(b))};
  mirrored.p.a = exact_sum(b, -a);
  Form<R> rising = direct;
  Form<R> falling = mirrored;
  if (x < 0 && mirrored.usable) {
    rising = mirrored;
    falling = direct;
  }
  Estimate<R> known = failure<R>();
  if (magnitude(x) > by_precision<R>(20, 40) && mirrored.usable && !is_polynomial(rising.p)) {
    known = grown(far_kummer(rising.p, magnitude(x)), larger(x, R(0)), R(0));
  }
  Form<R> first = rising;
  Form<R> second = falling;
  // The terms of either are then of one sign, or fall from the start.
  if (x < 0 && (is_polynomial(p) || -x * larger(magnitude(a), R(1)) < b)) {
    first = direct;
    second = mirrored;
  }
  return finished(best_estimate(known, first, second, rising, small_error<R>));
}

}  // namespace tercet::detail::math
