#pragma once

// The power series of Kummer's and Gauss's functions, with a running bound on its error.

#include "backend/math/special/estimate.hpp"

namespace tercet::detail::math {

/// It bounds the time of an element, which may sum a dozen series.
template <class R>
TERCET_INLINE R most_terms() {
  return lesser(R(3000), most_passes<R> / 40);
}

/// Of F(a, b; c; x), or of M(a; c; x) if not `gauss`. Transformations make the upper ones inexact.
template <class R>
struct Parameters {
  Twofold<R> a;
  Twofold<R> b;
  R c;
  bool gauss;
};

template <class R>
TERCET_INLINE bool is_polynomial(Parameters<R> p) {
  return ends_series(p.a) || (p.gauss && ends_series(p.b));
}

/// Whether the series meets a pole before it ends.
template <class R>
TERCET_INLINE bool meets_pole(Parameters<R> p) {
  return ends_series(twofold(p.c)) && !(ends_series(p.a) && p.a.high >= p.c) &&
         !(p.gauss && ends_series(p.b) && p.b.high >= p.c);
}

/// The function, x times its derivative, and the absolute error of the first, all over 2^twos.
template <class R>
struct PowerSum {
  R value;
  R slope;
  R bound;
  R twos;
  bool converged;
};

/// A bound on the ratio of each term after number k to the one before it, or 1 if there is none.
template <class R>
inline R later_ratio(Parameters<R> p, R x, R k) {
  const R lower = p.c + k;
  const R a = magnitude(p.a.high + k);
  const R b = magnitude(p.b.high + k);
  if (lower <= 0) {
    // The terms grow again near k = -c, unless they have too far to go.
    const R reach =
        magnitude(x) * (1 + magnitude(p.a.high)) * (p.gauss ? 1 + magnitude(p.b.high) : -1 / p.c);
    return p.c < -1000 && 16 * reach < 1 && 2 * lower < p.c ? R(0.25) : R(1);
  }
  const R u = 1 / (k + 1);
  const R v = 1 / lower;
  const R one = larger(a * u, R(1)) * (p.gauss ? larger(b * v, R(1)) : v);
  const R other = larger(a * v, R(1)) * (p.gauss ? larger(b * u, R(1)) : u);
  return lesser(magnitude(x) * lesser(one, other), R(1));
}

/// With `wide`, in twofold arithmetic. Without it, the slope is left out.
template <class R>
inline PowerSum<R> power_sum(Parameters<R> p, Twofold<R> x, bool wide) {
  Twofold<R> term = twofold(R(1));
  Twofold<R> sum = term;
  Twofold<R> slope = twofold(R(0));
  // A term has gathered a few roundings for each one before it.
  R roundings = 1;
  R twos = 0;
  // A negligible term may grow again, so it is kept in range by this many big factors.
  R hidden = 0;
  bool converged = false;
  for (R k = 0; k < most_terms<R>() && !converged; k += 1) {
    const R next = k + 1;
    const R upper = shifted_by(p.a, k);
    const R other = p.gauss ? shifted_by(p.b, k) : R(1);
    converged = upper == 0 || other == 0;
    if (converged) break;
    if (wide) {
      Twofold<R> top = twofold_product(twofold_sum(p.a, twofold(k)), x);
      if (p.gauss) top = twofold_product(top, twofold_sum(p.b, twofold(k)));
      const Twofold<R> bottom = twofold_product(exact_sum(p.c, k), twofold(next));
      term = twofold_product(term, twofold_quotient(top, bottom));
    } else {
      term.high *= settled(upper * x.high * other / (settled(p.c + k) * next));
    }
    if (hidden > 0 && magnitude(term.high) > 1) {
      term = twofold_scaled(term, 1 / big_factor<R>);
      hidden -= 1;
    }
    const R size = magnitude(term.high);
    if (hidden == 0) {
      if (wide) {
        sum = twofold_sum(sum, term);
        slope = twofold_sum(slope, twofold_product(term, twofold(next)));
      } else {
        sum.high += term.high;
      }
      roundings += 2 * next * size + R(0.5) * magnitude(sum.high);
    }
    const R negligible_size = R(0.25) * machine_epsilon<R> * magnitude(sum.high);
    if (hidden > 0 || size <= negligible_size) {
      const R ratio = later_ratio(p, x.high, next);
      converged = ratio < 1 && (hidden > 0 || size * ratio <= negligible_size * (1 - ratio));
      if (size * big_factor<R> < 1) {
        term = twofold_scaled(term, big_factor<R>);
        hidden += 1;
      }
    } else if (size > big_factor<R>) {
      if (!is_finite(size)) break;
      const R count = exponent_of(size);
      const R scale = doubled(R(1), -count);
      term = twofold_scaled(term, scale);
      sum = twofold_scaled(sum, scale);
      slope = twofold_scaled(slope, scale);
      roundings *= scale;
      twos += count;
    }
  }
  const R unit = wide ? 4 * machine_epsilon<R> * machine_epsilon<R> : machine_epsilon<R>;
  return PowerSum<R>{sum.high, slope.high, unit * roundings, twos,
                     converged && is_finite(roundings)};
}

template <class R>
TERCET_INLINE Estimate<R> estimate_of(PowerSum<R> sum) {
  if (!sum.converged) return failure<R>();
  // At a zero of the function, what counts is the change from x to the next number. The bound
  // must also be small beside the first term, or huge terms that cancel would pass for a zero.
  const R change = machine_epsilon<R> * magnitude(sum.slope);
  if (magnitude(sum.value) <= sum.bound && sum.bound < most_error<R> * change &&
      doubled(sum.bound, sum.twos) < most_error<R>) {
    return exactly(R(0));
  }
  return bounded(sum.value, sum.bound, sum.twos);
}

}  // namespace tercet::detail::math
