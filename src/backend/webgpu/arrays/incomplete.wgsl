// The incomplete gamma and beta functions, by the methods of
// backend/math/incomplete_functions.hpp, which says what each function here is.

#if DOUBLE
const UNIFORM_START = 100000;
const MODERATE = vec2(20, 700);
// The factors of 1 / x and of sqrt(a), and a constant, in the length of Legendre's fraction.
const FRACTION_TERMS = vec3(130, 6, 8);
#else
const UNIFORM_START = 200;
const MODERATE = vec2(15, 80);
const FRACTION_TERMS = vec3(30, 4, 5);
#end

fn deviance(a: R, scale: R, t: R, gap: R) -> R {
  let s = quotient(0.25 * gap, settled(0.5 * a) + settled(0.25 * gap));
  if is_nan(s) || abs(s) >= 0.34 {
    let x = settled(scale * t);
    let ratio = quotient(x, a);
    if min(x, ratio) >= SMALLEST_NORMAL && is_finite(ratio) { return gap - a * real_log(ratio); }
    return gap - a * (real_log(t) + settled(real_log(scale) - real_log(a)));
  }
  var tail = R(0);
#if DOUBLE
#for I 10
  tail = (tail + 1. / (37 - 2 * $I)) * s * s;
#end
#end
#for I 8
  tail = (tail + 1. / (17 - 2 * $I)) * s * s;
#end
  return s * (gap - settled(2 * tail) * a);
}

fn exp_of_deviance(a: R, scale: R, t: R, gap: R) -> R {
  let x = settled(scale * t);
  let ratio = quotient(x, a);
  if ratio < 0.125 && min(x, ratio) >= SMALLEST_NORMAL {
    return positive_power(ratio * shifted_exp(1 - ratio, 0), a);
  }
  return shifted_exp(-deviance(a, scale, t, gap), 0);
}

fn uniform_expansion(size: R, skew: R, exponent: R, below_mean: bool) -> R {
  if !is_finite(exponent) || exponent > 750 { return R(!below_mean); }
  let z = with_sign(square_root(exponent), below_mean);
  let root = square_root(0.5 * size);
  let eta = quotient(z, root);
  let s = skew * skew;
  var c = array(
      skew * (-1. / 3),
      (3 + s) * (1. / 48),
      (s - 9) * skew * (1. / 540),
      (9 + s * (6 + s)) * (1. / 13824),
      (27 + s * (6 - s)) * skew * (1. / 90720),
      (-2025 + s * (-7209 + s * (477 - s * 139))) * (1. / 49766400),
      (81 + s * (45 + s * (3 - s))) * skew * (1. / 3265920),
      (-25515 + s * (-96228 + s * (-23922 + s * (60 - s * 571)))) * (1. / 66886041600.),
      (-54675 + s * (-89424 + s * (1458 + s * (-1512 + s * 281)))) * skew * (1. / 77598259200.));
  let inverse = quotient(1, size);
  var series = c[7] + eta * c[8];
#for I 7
  c[6 - $I] += (8 - $I) * inverse * c[8 - $I];
  series = c[6 - $I] + eta * series;
#end
  return 0.5 * special_erfc(-z) -
         shifted_exp(-exponent, 0) * quotient(series, 2 * ROOT_PI * root * (1 + c[1] * inverse));
}

fn log_factorial_ratio(a: R) -> R {
  if a < 0.5 * EPSILON { return -EULER; }
  let z = settled(a - round(a));
  return quotient(select(0, real_log1p(z), a > 0.5) - real_log1p(reciprocal_gamma_excess(z)), a);
}

// The power is `a rate`, and step n of the series is `y - x / n`.
fn complement_of_series(a: R, rate: R, y: R, x: R) -> R {
  var term = R(1);
  var sum = R(0);
  for (var n = R(1); abs(term) > 0.0625 * EPSILON; n += 1) {
    term *= y - quotient(x, n);
    sum += quotient(term, a + n);
  }
  let power = a * rate;
  // The factor `a` comes last, since a subnormal part would be flushed.
  if abs(power) < 0.5 * EPSILON { return a * settled(-rate - sum); }
  return min(-real_expm1(power) - shifted_exp(power, 0) * sum * a, 1);
}

fn incomplete_gamma(a: R, x: R, upper: bool) -> R {
  if is_nan(a) || is_nan(x) || a < 0 || x < 0 || (a == x && (a == 0 || !is_finite(a))) {
    return real_nan();
  }
  if a == 0 || !is_finite(x) { return R(!upper); }
  if x == 0 || !is_finite(a) { return R(upper); }
  let gap = settled(x - a);
  if a >= UNIFORM_START {
    return uniform_expansion(a, select(R(1), R(-1), upper), deviance(a, 1, x, gap), upper != (x < a));
  }
  if upper && a < 1 && x < 1.1 {
    return complement_of_series(a, real_log(x) - log_factorial_ratio(a), 0, x);
  }
  var scale = R(0);
  if a < MODERATE.x && x < MODERATE.y {
    scale = quotient(positive_power(x, a) * shifted_exp(-x, 0), settled(a * special_gamma(a)));
  } else {
    scale = quotient(exp_of_deviance(a, 1, x, gap), scaled_factorial(a));
  }
  if x < max(a, 1.1) {
    var term = R(1);
    var sum = R(1);
    for (var n = R(1); term * n > 0.5 * EPSILON * sum; n += 1) {
      term *= quotient(x, a + n);
      sum += term;
    }
    return select(min(scale * sum, 1), 1 - scale * sum, upper);
  }
  var tail = R(0);
  for (var n = floor(FRACTION_TERMS.x / x + FRACTION_TERMS.y * square_root(a)) + FRACTION_TERMS.z; n > 0; n -= 1) {
    tail = quotient(n * (a - n), gap + 2 * n + 1 + tail);
  }
  let q = quotient(scale * a, gap + 1 + tail);
  return select(1 - q, q, upper);
}

fn special_gammainc(a: R, x: R) -> R { return incomplete_gamma(a, x, false); }
fn special_gammaincc(a: R, x: R) -> R { return incomplete_gamma(a, x, true); }

fn lower_beta(a: R, b: R, x: R, y: R, lambda: R) -> R {
  let sum = settled(a + b);
  let peak = quotient(quotient(scaled_factorial(sum), scaled_factorial(a)), scaled_factorial(b));
  let decay = exp_of_deviance(a, sum, x, -lambda) * exp_of_deviance(b, sum, y, lambda);
  if decay == 0 { return 0; }
  let first = settled(lambda + 1);
  var value = first;
  var change = R(1);
  var d = R(0);
  for (var m = R(1); m == 1 || abs(change) > 0.125 * EPSILON * value; m += 1) {
    let span = a + settled(2 * m - 1);
    let both = m * settled((b - m) * x);
    let top = both * quotient((sum + settled(m - 1)) * x, span);
    let bottom = m + quotient(both, span) + quotient(a + m, span + 2) * (first + m * (1 + y));
    let carried = top * quotient(a + settled(m - 1), span) * d;
    d = quotient(1, bottom + carried);
    change *= select(-carried, top, m == 1) * d;
    value += change;
  }
  return min(settled(quotient((quotient(b, sum) + b * quotient(a, sum)) * peak, value)) * decay, 1);
}

fn beta_of_small(a: R, b: R, y: R) -> R {
  // `growth` is over b here, so that it is never subnormal.
  var shifted = a;
  var growth = R(0);
  for (; shifted < STIRLING_START; shifted += 1) { growth += quotient(1 + b * growth, shifted); }
  let u = quotient(1, shifted);
  let v = quotient(1, shifted + b);
  let rate = real_log(y * shifted) + settled((1 + (b - 0.5) * u) * log1p_ratio(b * u) - 1) +
             stirling_slope(u, v) - growth * log1p_ratio(b * growth);
  return complement_of_series(b, rate - log_factorial_ratio(b), y, a * y);
}

// a - (a + b) x, with the digits that cancel. WGSL's `fma` need not be fused.
fn distance_below_mean(a: R, b: R, x: R) -> R {
  let p = halves_of(settled(a + b));
  let q = halves_of(x);
  let rest = settled(settled(settled(a - p.x * q.x) - p.x * q.y) - p.y * q.x);
  return settled(settled(rest - p.y * q.y) - lost_in_sum(a, b) * x);
}

fn beta_tail(given_a: R, given_b: R, x: R, y: R) -> R {
  if !is_finite(given_a) || !is_finite(given_b) { return R(is_finite(given_a)); }
  // A huge sum could overflow. The distribution is then a point, which scaling does not move.
  let shrink = select(R(1), R(0.25), min(given_a, given_b) > 0x1p-28 * LARGEST);
  let a = settled(given_a * shrink);
  let b = settled(given_b * shrink);
  let sum = settled(a + b);
  let near_end = select(vec3(a, b, x), vec3(b, a, y), x > 0.5);
  let lambda = distance_below_mean(near_end.x, near_end.y, near_end.z) * select(R(1), R(-1), x > 0.5);
  let size = min(a, b) * quotient(max(a, b), sum);
  if size >= UNIFORM_START {
    let exponent = deviance(a, sum, x, -lambda) + deviance(b, sum, y, lambda);
    return uniform_expansion(size, quotient(b - a, sum), exponent, lambda > 0);
  }
  let direct = lambda >= x - y;
  if !direct && b < 1 { return beta_of_small(a, b, y); }
  let side = select(vec4(b, a, y, x), vec4(a, b, x, y), direct);
  let part = lower_beta(side.x, side.y, side.z, side.w, select(-lambda, lambda, direct));
  return select(1 - part, part, direct);
}

fn special_betainc(a: R, b: R, x: R) -> R {
  if is_nan(a) || is_nan(b) || is_nan(x) { return real_nan(); }
  if min(a, b) <= 0 || !is_finite(min(a, b)) || x < 0 || x > 1 { return real_nan(); }
  if x == 0 || x == 1 { return x; }
  return beta_tail(a, b, x, settled(1 - x));
}
