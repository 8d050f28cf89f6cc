// The error, gamma and beta functions, by the methods of backend/math/special_functions.hpp.

const ROOT_PI = 1.772453850905516;
const EULER = 0.5772156649015329;

#if DOUBLE
const STIRLING_START = 10;
// The ends of the range in which gamma neither overflows nor vanishes.
const GAMMA_RANGE = vec2(-185, 171.625);
#else
const STIRLING_START = 4;
const GAMMA_RANGE = vec2(-45, 35.0401);
#end

// exp(-x²), with the square taken in two parts so that it is exact.
fn gaussian(x: R) -> R {
  let high = halves_of(x).x;
  return shifted_exp(-high * high, 0) * shifted_exp(settled(high - x) * (high + x), 0);
}

// Its Taylor series, for |x| up to 1.
fn small_erf(x: R) -> R {
  var sum = R(0);
#if DOUBLE
#for I 8
  sum = 1. / (37 - 2 * $I) - sum * x * x * (1. / (19 - $I));
#end
#end
#for I 11
  sum = 1. / (21 - 2 * $I) - sum * x * x * (1. / (11 - $I));
#end
  return sum * x * (2 / ROOT_PI);
}

// The trapezoid rule with the residue of its pole, for x from 1/2.
fn large_erfc(x: R) -> R {
  const STEP = 0.7 - 0.2 * $DOUBLE;
  if x > 28 { return 0; }
  var sum = R(0);
#for I 13
  if $DOUBLE == 1 || $I >= 7 {
    sum += quotient(exp(-(13. - $I) * (13 - $I) * STEP * STEP), (13. - $I) * (13 - $I) * STEP * STEP + x * x);
  }
#end
  let rule = gaussian(x) * (2 * STEP / PI) * (x * sum + quotient(0.5, x));
  return rule - select(0, quotient(2, real_expm1(x * (2 * PI / STEP))), x < PI / STEP);
}

fn special_erf(x: R) -> R {
  if is_nan(x) { return x; }
  if abs(x) <= 1 { return small_erf(x); }
  return with_sign(1 - large_erfc(abs(x)), x < 0);
}

fn special_erfc(x: R) -> R {
  if is_nan(x) { return x; }
  if abs(x) < 0.5 { return 1 - small_erf(x); }
  let tail = large_erfc(abs(x));
  return select(tail, 2 - tail, x < 0);
}

fn special_erfinv(y: R) -> R {
  let size = abs(y);
  if is_nan(y) || size > 1 { return real_nan(); }
  if size == 1 { return y * real_infinity(); }
  let rest = settled(1 - size);
  let w = real_log(rest * (1 + size)) / 0.147;
  let t = 2 / (PI * 0.147) + w * (0.147 / 2);
  var x = size * (ROOT_PI / 2) * (1 + PI / 12 * y * y);
  if size >= 0.25 { x = sqrt(sqrt(t * t - w) - t); }
  for (var i = 0; i < 2 + $DOUBLE && y * y * y * y > EPSILON * 0x1p-16; i++) {
    let excess = select(rest - special_erfc(x), small_erf(x) - size, size < 0.5);
    let change = excess * (ROOT_PI / 2) * shifted_exp(x * x, 0);
    x -= change / (1 + x * change);
  }
  return with_sign(x, sign_bit(y));
}

// 1 / gamma(1 + z) - 1, by its Taylor series, for |z| up to 1/2.
fn reciprocal_gamma_excess(z: R) -> R {
  let coefficients = array<R, 21>(
      0.5772156649015329, -0.6558780715202539, -0.04200263503409524, 0.16653861138229148,
      -0.04219773455554433, -0.009621971527876973, 0.0072189432466631, -0.0011651675918590652,
      -0.00021524167411495098, 0.0001280502823881162, -2.013485478078824e-05, -1.2504934821426706e-06,
      1.133027231981696e-06, -2.056338416977607e-07, 6.116095104481416e-09, 5.002007644469223e-09,
      -1.18127457048702e-09, 1.0434267116911005e-10, 7.782263439905071e-12, -3.696805618642206e-12,
      5.100370287454476e-13);
  var sum = R();
#for I 21
  if $DOUBLE == 1 || $I >= 11 { sum = (sum + coefficients[20 - $I]) * z; }
#end
  return sum;
}

fn is_pole(x: R) -> bool { return x <= 0 && x == floor(x); }

fn special_gamma(x: R) -> R {
  if is_nan(x) { return x; }
  if x == 0 { return with_sign(real_infinity(), sign_bit(x)); }
  if is_pole(x) { return real_nan(); }
  if x > GAMMA_RANGE.y { return real_infinity(); }
  if x < GAMMA_RANGE.x { return with_sign(0, is_odd(floor(x))); }
  let whole = round(x);
  let z = settled(x - whole);
  var result = quotient(1, 1 + reciprocal_gamma_excess(z));
  for (var k = R(1); k < whole; k += 1) { result *= z + k; }
  for (var k = R(0); k >= whole; k -= 1) { result = quotient(result, z + k); }
  return result;
}

// The series in log(gamma(x) / Stirling's formula) = u series(u²), where u = 1 / x, as (its value at
// z, its slope between z and `other`).
fn stirling_series(z: R, other: R) -> vec2<R> {
  let coefficients = array<R, 6>(-691. / 360360, 1. / 1188, -1. / 1680, 1. / 1260, -1. / 360, 1. / 12);
  var sum = vec2<R>(1. / 156, 0);
#for I 6
  sum = vec2(coefficients[$I] + z * sum.x, sum.x + other * sum.y);
#end
  return sum;
}

// That logarithm, from STIRLING_START on.
fn stirling_error(x: R) -> R {
  let u = quotient(1, x);
  return u * stirling_series(u * u, 0).x;
}

// The slope of that between 1 / u and 1 / v.
fn stirling_slope(u: R, v: R) -> R {
  let series = stirling_series(v * v, u * u);
  return -u * v * (series.x + u * (u + v) * series.y);
}

fn positive_gammaln(x: R) -> R {
  if x >= 10 { return (x - 0.5) * (real_log(x) - 1) + 0.4189385332046727 + stirling_error(x); }
  if x >= 2.5 { return real_log(special_gamma(x)); }
  let z = settled(x - round(x));
  let near_one = -real_log1p(reciprocal_gamma_excess(z));
  if x <= 0.5 { return near_one - real_log(x); }
  return near_one + select(0, real_log1p(z), x >= 1.5);
}

fn special_gammaln(x: R) -> R {
  if is_nan(x) { return x; }
  if is_pole(x) || !is_finite(x) { return real_infinity(); }
  if x > 0 { return positive_gammaln(x); }
  if x > -0x1p-10 * EPSILON { return -real_log(-x); }
  if x > -20 { return real_log(abs(special_gamma(x))); }
  let sine = cos_and_sin(PI * settled(x - round(x))).y;
  return real_log(quotient(PI, abs(x * sine))) - positive_gammaln(-x);
}

// The series in digamma(x) = log(x) - u / 2 - series(u²), where u = 1 / x, as (its value at z, its
// slope between z and `other`).
fn digamma_series(z: R, other: R) -> vec2<R> {
  let coefficients = array<R, 7>(-691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12, 0);
  var sum = vec2<R>(1. / 12, 0);
#for I 7
  sum = vec2(coefficients[$I] + z * sum.x, sum.x + other * sum.y);
#end
  return sum;
}

// digamma(x) - digamma(its positive zero), term by term, so that nothing cancels near that zero.
fn digamma_from_zero(x: R) -> R {
#if DOUBLE
  const ZERO = 1.4616321449683622;
  const REST = 9.549995429965697e-17;
#else
  const ZERO = 1.4616321325302124;
  const REST = 1.243815e-8;
#end
  const V = 1 / (ZERO + REST + STIRLING_START);
  let u = quotient(1, x + STIRLING_START);
  let gap = settled(settled(x - ZERO) - REST);
  var slope = u * V * (0.5 + (u + V) * digamma_series(u * u, V * V).y);
  for (var k = R(STIRLING_START - 1); k > 0; k -= 1) { slope += quotient(1, (x + k) * (ZERO + REST + k)); }
  return real_log1p(gap * V) + gap * slope + quotient(gap * (1 / (ZERO + REST)), x);
}

fn special_digamma(given: R) -> R {
  if given == 0 { return with_sign(real_infinity(), !sign_bit(given)); }
  if is_nan(given) || is_pole(given) { return real_nan(); }
  if !is_finite(given) { return given; }
  var x = given;
  var result = R(0);
  if x < 0 {
    let point = cos_and_sin(PI * settled(x - round(x)));
    result = -PI * quotient(point.x, point.y);
    x = 1 - x;
  }
  if x < STIRLING_START { return result + digamma_from_zero(x); }
  let u = quotient(1, x);
  return result + real_log(x) - 0.5 * u - digamma_series(u * u, 0).x;
}

// log(1 + x) / x, for an x that may have underflowed.
fn log1p_ratio(x: R) -> R { return select(quotient(real_log1p(x), x), 1, x < 0.5 * EPSILON); }

// gamma(x + 1) / (x / e)^x.
fn scaled_factorial(x: R) -> R {
  if x < 0x1p-9 * EPSILON { return 1; }
  if x < STIRLING_START { return x * special_gamma(x) * shifted_exp(x, 0) * positive_power(x, -x); }
  return 2 * ROOT_PI * square_root(0.5 * x) * (1 + small_expm1(stirling_error(x)));
}

fn positive_beta(a: R, b: R) -> R {
  let small = min(a, b);
  let large = max(a, b);
  let sum = settled(a + b);
  if !is_finite(sum) { return 0; }
  if sum < 20 {
    // The last factor makes up for the rounding of the sum.
    return settled(quotient(special_gamma(large), special_gamma(sum))) * special_gamma(small) *
           (1 - lost_in_sum(a, b) * real_log(sum));
  }
  // (small / sum)^small, whose base could underflow.
  var power = math_pow(select(quotient(small, sum), small, small < 1), small);
  if small < 1 { power *= positive_power(sum, -small); }
  let exponent = (quotient(0.5, large) - 1) * small * log1p_ratio(quotient(small, large)) +
                 stirling_error(large) - stirling_error(sum);
  return quotient(power * shifted_exp(exponent, 0) * scaled_factorial(small), small);
}

// sin(pi (a + b)), with the digits that a rounded sum would lose near a zero.
fn sin_pi(a: R, b: R) -> R {
  let first = settled(a - round(a));
  let second = settled(b - round(b));
  let sum = settled(first + second);
  let sine = cos_and_sin(PI * settled(settled(sum - round(sum)) + lost_in_sum(first, second))).y;
  return select(sine, -sine, (is_odd(round(a)) != is_odd(round(b))) != is_odd(round(sum)));
}

fn special_beta(a: R, b: R) -> R {
  if is_nan(a) || is_nan(b) { return real_nan(); }
  let small = min(a, b);
  let large = max(a, b);
  if small == 0 { return with_sign(real_infinity(), sign_bit(small)); }
  if is_pole(small) || (large < 0 && is_pole(large)) { return real_nan(); }
  if large == 0 { return with_sign(real_infinity(), sign_bit(large)); }
  let sum = settled(a + b);
  if min(abs(a), abs(b)) < SMALLEST_SQUARE && is_finite(sum) {
    return quotient(1, a) + quotient(1, b);
  }
  // The reflection formula, for each gamma function of a negative number, leaves one beta function.
  var reflected = abs(vec2(small, large));
  if small < 0 && large > 0 { reflected = select(vec2(large, -sum), vec2(-small, sum), sum > 0); }
  let plain = positive_beta(reflected.x, reflected.y);
  if small > 0 { return plain; }
  let sine = sin_pi(small, 0);
  if sum > 0 { return quotient(quotient(PI, sine), settled(-small * plain)); }
  let ratio = settled(quotient(sin_pi(a, b), sine) * quotient(sum, small));
  if ratio == 0 { return 0; }
  if large > 0 { return ratio * plain; }
  return quotient(ratio * quotient(PI, sin_pi(large, 0)), settled(-large * plain));
}
