#pragma once

// Where every series cancels, the differential equation carries the function from a smaller x in
// steps of Taylor's series. It is x (1 - g x) y'' + (c - q x) y' = r y, where g is 1 for Gauss's
// function and 0 for Kummer's.

#include "backend/math/special/series.hpp"

namespace tercet::detail::math {

template <class R>
TERCET_INLINE R most_steps() {
  return lesser(R(1000), most_passes<R> / 150);
}

/// A solution at the end of a step: its value and its derivative times the step, and the sums of
/// the magnitudes of their terms.
template <class R>
struct Stepped {
  R value;
  R slope;
  R value_size;
  R slope_size;
};

template <class R>
TERCET_INLINE R damping(Parameters<R> p) {
  return p.gauss ? p.a.high + p.b.high + 1 : R(1);
}

template <class R>
struct Basis {
  Stepped<R> u;
  Stepped<R> v;
};

template <class R>
TERCET_INLINE Stepped<R> with_term(Stepped<R> sum, R term, R k) {
  const R size = magnitude(term);
  return Stepped<R>{sum.value + term, sum.slope + k * term, sum.value_size + size,
                    sum.slope_size + k * size};
}

/// Takes two solutions from x to x + h: u, which starts as 1, and v, which starts as (t - x) / h.
template <class R>
inline Basis<R> taylor_step(Parameters<R> p, R x, R h) {
  const R g = p.gauss ? R(1) : R(0);
  const R reach = h / x / (1 - g * x);
  const R drift = p.c - damping(p) * x;
  Point<R> before = Point<R>{1, 0};
  Point<R> term = Point<R>{0, 1};
  Stepped<R> u = Stepped<R>{1, 0, 1, 0};
  Stepped<R> v = Stepped<R>{1, 1, 1, 1};
  for (R k = 0; k < 64; k += 1) {
    const R share = reach / ((k + 1) * (k + 2));
    const R far = shifted_by(p.a, k) * (p.gauss ? shifted_by(p.b, k) : R(1)) * (h * share);
    const R near = (k + 1) * ((1 - 2 * g * x) * k + drift) * share;
    const Point<R> next = Point<R>{far * before.x - near * term.x, far * before.y - near * term.y};
    before = term;
    term = next;
    u = with_term(u, term.x, k + 2);
    v = with_term(v, term.y, k + 2);
    const R share_left = machine_epsilon<R> / (k + 2);
    if (magnitude(before.x) + magnitude(term.x) <= share_left * u.slope_size &&
        magnitude(before.y) + magnitude(term.y) <= share_left * v.slope_size) {
      break;
    }
  }
  return Basis<R>{u, v};
}

/// The longest step from x over which Taylor's series converges quickly and hardly cancels.
template <class R>
inline R step_length(Parameters<R> p, R x) {
  const R to_one = p.gauss ? 1 - x : R(1);
  const R lead = 1 / magnitude(x) / to_one;
  const R q = damping(p);
  const R r = magnitude(p.a.high * (p.gauss ? p.b.high : R(1)));
  const R rate = magnitude(p.c - q * x) * lead + sqrt((r + magnitude(q)) * lead);
  return lesser((p.gauss ? lesser(magnitude(x), to_one) : magnitude(x)) / 3, 3 / rate);
}

/// The covariance of the errors goes along with the solution, and so shows when another solution
/// outgrows it. The errors of y and of w = x y' are counted in units of eps.
template <class R>
inline Estimate<R> continued(Parameters<R> p, Twofold<R> goal) {
  R x = 8 * copysign(lesser(magnitude(goal.high) / 2, p.gauss ? R(0.5) : R(512)), goal.high);
  PowerSum<R> start = PowerSum<R>{0, 0, 0, 0, false};
  bool started = false;
  for (R tries = 0; tries < 5 && !started; tries += 1) {
    x /= 8;
    start = power_sum(p, twofold(x), true);
    const R size = magnitude(start.value) + magnitude(start.slope);
    started = start.converged && start.bound < R(0x1p-10) * machine_epsilon<R> * size;
  }
  if (!started) return failure<R>();
  R y = start.value;
  R w = start.slope;
  R twos = start.twos;
  R yy = 0;
  R yw = 0;
  R ww = 0;
  R steps = 0;
  for (; x != goal.high; steps += 1) {
    const R count = exponent_of(magnitude(y) + magnitude(w));
    const R scale = doubled(R(1), -count);
    y *= scale;
    w *= scale;
    twos += count;
    if (steps == 0) {
      // The series stops at the last digit of its value, and its slope's terms weigh more.
      yy = y * y + R(0x1p-20);
      ww = w * w + 1024 * y * y;
    } else {
      yy *= scale * scale;
      yw *= scale * scale;
      ww *= scale * scale;
    }
    const R spread = (yy + ww) * machine_epsilon<R> * machine_epsilon<R>;
    if (steps >= most_steps<R>() || !is_finite(spread) || spread > 1) return failure<R>();
    const R next = copysign(lesser(magnitude(x) + step_length(p, x), magnitude(goal.high)), x);
    const R h = settled(next - x);
    if (h == 0 || !is_finite(h)) return failure<R>();
    const Basis<R> basis = taylor_step(p, x, h);
    const Stepped<R> u = basis.u;
    const Stepped<R> v = basis.v;
    const R y_by_w = v.value * h / x;
    const R w_by_y = u.slope * next / h;
    const R w_by_w = v.slope * next / x;
    const R y_error = magnitude(y) * u.value_size + magnitude(w * h / x) * v.value_size;
    const R w_error =
        magnitude(y * next / h) * u.slope_size + magnitude(w * next / x) * v.slope_size;
    const R first = u.value * yy + y_by_w * yw;
    const R second = u.value * yw + y_by_w * ww;
    ww = w_by_y * (w_by_y * yy + 2 * w_by_w * yw) + w_by_w * w_by_w * ww + w_error * w_error;
    yy = first * u.value + second * y_by_w + y_error * y_error;
    yw = first * w_by_y + second * w_by_w;
    const R moved = u.value * y + y_by_w * w;
    w = w_by_y * y + w_by_w * w;
    y = moved;
    x = next;
  }
  // The factor `steps` allows for errors that all have one sign.
  const R bound = 2 * machine_epsilon<R> * sqrt(magnitude(yy) * steps);
  return bounded(y, bound + magnitude(w * goal.low / x), twos);
}

/// One of the series that a function can be transformed to, with its factor sign exp(power).
template <class R>
struct Form {
  Parameters<R> p;
  Twofold<R> x;
  R sign;
  R power;
  R slack;
  bool usable;
};

template <class R>
TERCET_INLINE Estimate<R> in_form(Estimate<R> given, Form<R> form) {
  Estimate<R> result = grown(given, form.power, form.slack);
  result.value *= form.sign;
  return result;
}

/// A bound on the error that no slower method is asked to improve on. The error itself is most
/// often a thirtieth of its bound.
template <class R>
inline constexpr R small_error = by_precision<R>(0x1p-16, 0x1p-41);

/// Improves on `known` by ever slower methods, until one's error is `enough`: both series, those
/// again in twofold arithmetic, and the continuation of `last`.
template <class R>
inline Estimate<R> best_estimate(Estimate<R> known, Form<R> first, Form<R> second, Form<R> last,
                                 R enough) {
  Estimate<R> best = known;
  R least = doubt(known);
  // Where there is another method, the series are long.
  if (least < lesser(8 * enough, most_error<R>)) return known;
  Form<R> form = first;
  Form<R> other = second;
  for (R attempt = 0; attempt < 4 && least > enough; attempt += 1) {
    Form<R> tried = form;
    if (form.usable) {
      const PowerSum<R> sum = power_sum(form.p, form.x, attempt >= 2);
      const Estimate<R> found = in_form(estimate_of(sum), form);
      if (doubt(found) < least) best = found;
      least = doubt(best);
      // More digits help only against cancellation.
      tried.usable = sum.converged && found.error > 4 * found.slack;
    }
    form = other;
    other = tried;
  }
  if (!last.usable || least < most_error<R> / 8) return best;
  const Estimate<R> found = in_form(continued(last.p, last.x), last);
  if (doubt(found) < least) return found;
  return best;
}

}  // namespace tercet::detail::math
