#pragma once

// Gauss's hypergeometric function F(a, b; c; x).

#include "backend/math/special/continuation.hpp"

namespace tercet::detail::math {

/// A factor 1 + e rate, for an e that may vanish, and a bound on the error of the rate over eps.
template <class R>
struct Excess {
  R rate;
  R error;
};

template <class R>
TERCET_INLINE Excess<R> excess_product(Excess<R> p, Excess<R> q, R e) {
  const R both = e * p.rate * q.rate;
  const R carried = p.error * magnitude(1 + e * q.rate) + q.error * magnitude(1 + e * p.rate);
  return Excess<R>{p.rate + q.rate + both,
                   carried + magnitude(p.rate) + magnitude(q.rate) + magnitude(both)};
}

/// exp(e rate).
template <class R>
inline Excess<R> exponential_excess(R rate, R e) {
  const R power = e * rate;
  const R grows = expm1(power);
  const R found = magnitude(power) < machine_epsilon<R> ? rate : grows / e;
  return Excess<R>{found, magnitude(found) + (2 * magnitude(rate) + 1) * (1 + grows)};
}

/// gamma(z + e) / gamma(z), by the recurrence and then Stirling's series.
template <class R>
inline Excess<R> gamma_excess(Twofold<R> z, R e) {
  Excess<R> steps = Excess<R>{0, 0};
  R k = 0;
  for (; z.high + k < stirling_start<R>; k += 1) {
    const R w = shifted_by(z, k);
    const R inverse = 1 / settled(w + e);
    const R carried = steps.rate * w;
    steps.rate = (carried - 1) * inverse;
    const R rounded = magnitude(carried) + magnitude(steps.rate) * (magnitude(w) + magnitude(e));
    steps.error = (steps.error * magnitude(w) + rounded) * magnitude(inverse);
  }
  const R w = shifted_by(z, k);
  const R u = 1 / w;
  const R share = e * u;
  const R ratio = magnitude(share) < machine_epsilon<R> ? R(1) : log1p(share) / share;
  const R rate = ((1 - u / 2) * ratio - 1) + log(w + e) + stirling_slope(u, 1 / (w + e));
  return excess_product(steps, exponential_excess(rate, e), e);
}

/// The connection formula at 1 has two series in y = 1 - x, with poles where c - a - b = m + e is
/// whole. Those cancel between term m + k of the first, u, and term k of the second, v. This sums
/// the first m terms, and then (u - v) / e by a recurrence of its own, which holds at e = 0 too.
template <class R>
inline Estimate<R> connection_sum(Parameters<R> p, R m, R e, R y) {
  if (m - lesser(lesser(p.a.high, p.b.high), R(0)) > most_terms<R>() / 2) return failure<R>();
  R sum = 0;
  R roundings = 0;
  R u = 1;
  for (R k = 0; k < m; k += 1) {
    sum += u;
    roundings += (2 * k + 1) * magnitude(u);
    const R lower = k + 1 == m ? R(-1) : settled(k + 1 - m) - e;
    u *= shifted_by(p.a, k) * y * shifted_by(p.b, k) / ((k + 1) * lower);
  }
  // The first v over the first u is y^e, times four ratios of gamma functions.
  Excess<R> ratio = exponential_excess(log(y), e);
  for (R i = 0; i < 4; i += 1) {
    Twofold<R> z = twofold(i == 2 ? R(1) : 1 + m + e);
    if (i == 0) z = twofold_sum(p.a, twofold(m));
    if (i == 1) z = twofold_sum(p.b, twofold(m));
    const R side = i < 2 ? R(1) : R(-1);
    Excess<R> factor = gamma_excess(z, side * e);
    factor.rate *= side;
    ratio = excess_product(ratio, factor, e);
  }
  R gap = -ratio.rate * u;
  R error = ratio.error * magnitude(u) + 2 * m * magnitude(gap);
  for (R k = 1; k < most_terms<R>() && is_finite(gap); k += 1) {
    sum += gap;
    roundings += error + R(0.5) * magnitude(sum);
    const R n = m + k;
    const R a = shifted_by(p.a, n - 1);
    const R b = shifted_by(p.b, n - 1);
    const R first = y / ((k - e) * n);
    const R second = 1 / ((n + e) * k);
    const R u_ratio = a * b * first;
    const R v_ratio = settled(a + e) * settled(b + e) * y * second;
    const R plus = a * b * (k + n) * first * second * u;
    const R minus = (a + b + e) * y * second * u;
    const R v_size = (magnitude(a) + magnitude(e)) * (magnitude(b) + magnitude(e)) * y * second;
    error = error * magnitude(v_ratio) + 2 * v_size * magnitude(gap) +
            2 * (n + 1) * (magnitude(plus) + magnitude(minus));
    gap = gap * v_ratio + (plus - minus);
    u *= u_ratio;
    if (16 * (magnitude(gap) + magnitude(u)) <= machine_epsilon<R> * magnitude(sum)) {
      const R later = larger((lesser(magnitude(a), magnitude(b)) + 1) / k, R(1)) *
                      larger((larger(magnitude(a), magnitude(b)) + 1) / n, R(1));
      if (later * y < R(0.8)) return bounded(sum, machine_epsilon<R> * (roundings + error), R(0));
    }
  }
  return failure<R>();
}

/// F(a, b; c; 1 - y), where c - a - b is not negative. At y = 0 it is Gauss's sum.
template <class R>
inline Estimate<R> gauss_near_one(Parameters<R> p, R y) {
  const Twofold<R> rest = twofold_difference(twofold(p.c), p.a);
  const Twofold<R> s = twofold_difference(rest, p.b);
  const R m = rint(s.high);
  Estimate<R> result = exactly(R(1));
  if (y > 0) result = connection_sum(p, m, shifted_by(s, -m), y);
  for (R i = 0; i < 4 && result.error < 1 && result.value != 0; i += 1) {
    Twofold<R> z = twofold(p.c);
    if (i == 1) z = twofold_sum(s, twofold(m == 0 && y > 0 ? R(1) : R(0)));
    if (i == 2) z = rest;
    if (i == 3) z = twofold_difference(twofold(p.c), p.b);
    result = with_gamma(result, z, i >= 2);
  }
  return result;
}

/// Euler's transformation replaces both upper parameters, and Pfaff's one, by c less it.
/// `logarithm` is that of |1 - x|.
template <class R>
TERCET_INLINE Form<R> transformed(Form<R> direct, bool flips_a, bool flips_b, R logarithm) {
  Form<R> form = direct;
  const Parameters<R> p = direct.p;
  if (flips_a) form.p.a = twofold_difference(twofold(p.c), p.a);
  if (flips_b) form.p.b = twofold_difference(twofold(p.c), p.b);
  R exponent = flips_a ? -p.b.high : -p.a.high;
  if (flips_a && flips_b) {
    const Twofold<R> s = twofold_difference(form.p.a, p.b);
    exponent = s.high;
    if (direct.x.high > 1) {
      form.sign = alternating(exponent);
      form.usable = is_whole(s) && is_polynomial(form.p);
    }
  } else {
    // A GPU may take the reciprocal of a huge divisor as 0.
    const R scale = direct.x.high < -1 ? R(0x1p-8) : R(1);
    const Twofold<R> top = twofold_scaled(direct.x, scale);
    form.x = twofold_quotient(top, twofold_sum(top, twofold(-scale)));
  }
  form.power = exponent * logarithm;
  form.slack = 2 * machine_epsilon<R> * magnitude(form.power);
  return form;
}

/// Lower for a series that ends, or that has fewer changes of sign, or whose terms fall sooner.
template <class R>
TERCET_INLINE R burden(Form<R> form) {
  if (!form.usable) return hopeless<R>;
  if (is_polynomial(form.p)) return -hopeless<R>;
  const R a = form.p.a.high;
  const R b = form.p.b.high;
  return a + b - 4 * (lesser(a, R(0)) + lesser(b, R(0)));
}

/// For finite arguments.
template <class R>
inline Estimate<R> gauss(Parameters<R> p, Twofold<R> x, R enough) {
  if (x.high == 0) return exactly(R(1));
  if (meets_pole(p)) return exactly(unbounded<R>());
  const R y = -shifted_by(x, R(-1));
  const bool terminates = is_polynomial(p);
  const bool at_pole = ends_series(twofold(p.c));
  const R logarithm =
      magnitude(x.high) < R(0.5) ? log1p(-x.high) : (y == 0 ? y : log(magnitude(y)));
  const Form<R> direct = Form<R>{p, x, 1, 0, 0, true};
  // The argument of these two is not negative. They have opposite signs of c - a - b.
  Form<R> first = direct;
  if (x.high < 0 && !at_pole) first = transformed(direct, false, true, logarithm);
  Form<R> second = transformed(direct, true, x.high > 0, logarithm);
  second.usable = second.usable && !at_pole && y != 0;
  const R s = twofold_difference(twofold_difference(twofold(p.c), first.p.a), first.p.b).high;
  if (!terminates && y < 0 && !second.usable) return exactly(unbounded<R>());
  if (!terminates && y == 0 && s <= 0) {
    // The late terms all have the sign of Γ(c) / (Γ(a) Γ(b)).
    const R flips =
        floor(lesser(p.a.high, R(0))) + floor(lesser(p.b.high, R(0))) + floor(lesser(p.c, R(0)));
    return exactly(alternating(flips) * unbounded<R>());
  }
  if (y < 0) first.usable = terminates;

  Estimate<R> known = failure<R>();
  const bool ends = is_polynomial(first.p) || is_polynomial(second.p);
  if (y == 0 ? s > 0 && !at_pole : !ends && first.x.high > R(0.8)) {
    Form<R> form = first;
    if (s < 0) form = second;
    const R to_one = x.high < 0 ? 1 / y : y;
    if (to_one > 0 || y == 0) known = in_form(gauss_near_one(form.p, to_one), form);
  }
  if (burden(second) < burden(first)) {
    const Form<R> better = second;
    second = first;
    first = better;
  }
  if (terminates && x.high < 0 && larger(p.a.high, p.b.high) > 0) first = direct;
  Form<R> last = direct;
  last.usable = x.high < 1;
  return best_estimate(known, first, second, last, enough);
}

template <class R>
inline R hyp2f1(R a, R b, R c, R x) {
  if (!is_finite(a) || !is_finite(b) || !is_finite(c) || !is_finite(x)) return not_a_number<R>();
  return finished(
      gauss(Parameters<R>{twofold(a), twofold(b), c, true}, twofold(x), small_error<R>));
}

}  // namespace tercet::detail::math
