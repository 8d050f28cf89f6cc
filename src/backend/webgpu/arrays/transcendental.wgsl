// The transcendental rows of the elementwise table. WGSL's own functions promise little:
// an absolute error of 2^-11 for sin, and that only up to pi. These reduce the argument exactly and
// sum a Taylor series.

#include arrays/float_bits

const PI = 3.141592653589793;
const LN_TWO = 0.6931471805599453;
const LOG2_E = 1.4426950408889634;
const LOG10_E = 0.4342944819032518;

#if DOUBLE
// The first part of log(2) is short enough for its products to be exact.
const LN_TWO_HIGH = 0.6931471803691238;
const LN_TWO_LOW = 1.9082149292705877e-10;
// Beyond this, exp(-x) is lost beside exp(x).
const ONE_SIDED = 20;
// Beyond this, 1 is lost beside x².
const FAR_FROM_ONE = 0x1p27;
#else
const LN_TWO_HIGH = 0.693359375;
const LN_TWO_LOW = -2.12194440e-4;
const ONE_SIDED = 10;
const FAR_FROM_ONE = 0x1p12;
#end

// For |r| up to log(2) / 2.
fn small_expm1(r: R) -> R {
  var last = R(1);
#if DOUBLE
#for I 6
  last = 1 + last * r * (1. / (13 - $I));
#end
#end
  let tail = 1. / 24 + r * (1. / 120 + r * (1. / 720 + r * (last * (1. / 5040))));
  return r + r * r * (0.5 + r * (1. / 6 + r * tail));
}

// exp(x) 2^shift.
fn shifted_exp(x: R, shift: i32) -> R {
  if real_is_nan(x) { return x; }
  let bounded = clamp(x, R(-2 * BIAS), R(2 * BIAS));
  let k = round(bounded * LOG2_E);
  let r = settled(settled(bounded - k * LN_TWO_HIGH) - k * LN_TWO_LOW);
  return scaled_by(1 + small_expm1(r), i32(k) + shift);
}

fn real_exp(x: R) -> R { return shifted_exp(x, 0); }

fn real_expm1(x: R) -> R {
  if real_is_nan(x) || x == 0 { return x; }
  if abs(x) < 0.34 { return small_expm1(x); }
  if abs(x) >= 0.68 { return shifted_exp(x, 0) - 1; }
  let of_half = small_expm1(0.5 * x);
  return of_half * (of_half + 2);
}

// For 1 + f between sqrt(1/2) and sqrt(2), from the series of 2 atanh(s).
fn small_log1p(f: R) -> R {
  let s = quotient(f, 2 + f);
  let z = s * s;
  var tail = R();
#if DOUBLE
#for I 7
  tail = z * (2. / (23 - 2 * $I) + tail);
#end
#end
  return f - s * (f - z * (2. / 3 + z * (2. / 5 + z * (2. / 7 + z * (2. / 9 + tail)))));
}

// (e, log(m)) for a positive finite x = 2^e m.
fn log_parts(x: R) -> vec2<R> {
  let parts = binary_of(x);
  let above = parts.fraction >= 1.4142135;
  let f = parts.fraction * select(R(1), R(0.5), above) - 1;
  return vec2(R(parts.exponent + i32(above)), small_log1p(settled(f)));
}

// The logarithm whose values at 2 and at e are given.
fn logarithm(x: R, of_two: R, of_e: R) -> R {
  if is_nought(x) { return -real_infinity(); }
  if sign_bit(x) { return real_nan(); }
  if !real_is_finite(x) { return x; }
  let parts = log_parts(x);
  return fma(parts.x, of_two, parts.y * of_e);
}

fn real_log(x: R) -> R { return logarithm(x, LN_TWO, 1); }

fn real_log1p(x: R) -> R {
  if real_is_nan(x) || abs(x) < 0.25 * EPSILON { return x; }
  if x > -0.29 && x < 0.41 { return small_log1p(x); }
  return real_log(1 + x);
}

#include arrays/right_angles

// (cos x, sin x).
fn cos_and_sin(x: R) -> vec2<R> {
  if !real_is_finite(x) { return vec2(real_nan()); }
  if x * x < 0.125 * EPSILON { return vec2(1, x); }
  var angle = RightAngles(0, abs(x));
  if abs(x) > PI / 4 { angle = right_angles_in(abs(x)); }
  let r = angle.rest;
  let z = r * r;
  var last = vec2<R>(1);
#if DOUBLE
#for I 4
  last = 1 - z * last * vec2<R>(1. / ((18 - 2 * $I) * (17 - 2 * $I)), 1. / ((17 - 2 * $I) * (16 - 2 * $I)));
#end
#end
  var point = vec2(
      1 + z * (-0.5 + z * (1. / 24 + z * (-1. / 720 + z * (1. / 40320 - z * (last.x * (1. / 3628800)))))),
      r + r * z * (-1. / 6 + z * (1. / 120 + z * (-1. / 5040 + z * (last.y * (1. / 362880))))));
  if (angle.count & 1) != 0 { point = vec2(-point.y, point.x); }
  if (angle.count & 2) != 0 { point = -point; }
  return vec2(point.x, select(point.y, -point.y, x < 0));
}

fn real_atan2(y: R, x: R) -> R {
  if real_is_nan(x) || real_is_nan(y) { return real_nan(); }
  let small = min(abs(x), abs(y));
  let large = max(abs(x), abs(y));
  var slope = select(quotient(small, large), 1, small == large);
  if small == 0 { slope = 0; }
  let steep = slope > 0.41421356;
  let t = select(slope, quotient(slope - 1, slope + 1), steep);
  var series = R(0);
#if DOUBLE
#for I 12
  series = 1. / (43 - 2 * $I) - t * t * series;
#end
#end
#for I 9
  series = 1. / (19 - 2 * $I) - t * t * series;
#end
  var angle = select(R(), R(PI / 4), steep) + (t - t * t * t * series);
  if abs(y) > abs(x) { angle = PI / 2 - angle; }
  if sign_bit(x) { angle = PI - angle; }
  return with_sign(angle, sign_bit(y));
}

fn real_cosh(x: R) -> R { return shifted_exp(x, -1) + shifted_exp(-x, -1); }

fn real_tan(x: R) -> R {
  let point = cos_and_sin(x);
  return quotient(point.y, point.x);
}

fn real_sinh(x: R) -> R {
  if abs(x) > ONE_SIDED { return with_sign(shifted_exp(abs(x), -1), sign_bit(x)); }
  let t = real_expm1(abs(x));
  return with_sign(0.5 * (t + quotient(t, t + 1)), sign_bit(x));
}

fn real_tanh(x: R) -> R {
  if real_is_nan(x) { return x; }
  let t = real_expm1(2 * min(abs(x), ONE_SIDED));
  return with_sign(quotient(t, t + 2), sign_bit(x));
}

fn real_asinh(x: R) -> R {
  if abs(x) > FAR_FROM_ONE { return with_sign(real_log(abs(x)) + LN_TWO, sign_bit(x)); }
  return with_sign(real_log1p(abs(x) + quotient(x * x, 1 + square_root(1 + x * x))), sign_bit(x));
}

fn real_exp2(x: R) -> R {
  if real_is_nan(x) { return x; }
  let bounded = clamp(x, R(-2 * BIAS), R(2 * BIAS));
  return scaled_by(1 + small_expm1(settled(bounded - round(bounded)) * LN_TWO), i32(round(bounded)));
}

#if COMPLEX
#include arrays/complex
#else
fn math_exp(a: T) -> T { return real_exp(a); }
fn math_exp2(a: T) -> T { return real_exp2(a); }
fn math_expm1(a: T) -> T { return real_expm1(a); }
fn math_log(a: T) -> T { return real_log(a); }
fn math_log1p(a: T) -> T { return real_log1p(a); }
fn math_log2(a: T) -> T { return logarithm(a, 1, LOG2_E); }
fn math_log10(a: T) -> T { return logarithm(a, LN_TWO * LOG10_E, LOG10_E); }
fn math_sin(a: T) -> T { return cos_and_sin(a).y; }
fn math_cos(a: T) -> T { return cos_and_sin(a).x; }
fn math_tan(a: T) -> T { return real_tan(a); }
fn math_asin(a: T) -> T { return real_atan2(a, real_root((1 - a) * (1 + a))); }
fn math_acos(a: T) -> T { return real_atan2(real_root((1 - a) * (1 + a)), a); }
fn math_atan(a: T) -> T { return real_atan2(a, 1); }
fn math_atan2(a: T, b: T) -> T { return real_atan2(a, b); }
fn math_sinh(a: T) -> T { return real_sinh(a); }
fn math_cosh(a: T) -> T { return real_cosh(a); }
fn math_tanh(a: T) -> T { return real_tanh(a); }
fn math_asinh(a: T) -> T { return real_asinh(a); }
fn math_rsqrt(a: T) -> T { return quotient(1, real_root(a)); }

// Newton's iteration. Its last step has an exact residual, so that the root of a cube is exact.
fn math_cbrt(a: T) -> T {
  if is_nought(a) || !is_finite(a) { return a; }
  let parts = binary_of(a);
  let third = (parts.exponent + 6 * BIAS) / 3 - 2 * BIAS;
  let cube = scaled_by(parts.fraction, parts.exponent - 3 * third);
  var root = R(pow(f32(cube), 1. / 3));
#for I 2
  root -= (root * root * root - cube) / (3 * root * root);
#end
  let square = settled(root * root);
  let lost = lost_in_product(square, root) + lost_in_product(root, root) * root;
  let excess = settled(settled(square * root) - cube) + lost;
  return with_sign(scaled_by(root - settled(excess / (3 * square)), third), sign_bit(a));
}

fn math_acosh(a: T) -> T {
  if is_nan(a) || a < 1 { return real_nan(); }
  if a > FAR_FROM_ONE { return real_log(a) + LN_TWO; }
  let t = settled(a - 1);
  return real_log1p(t + square_root(t * (a + 1)));
}

fn math_atanh(a: T) -> T {
  if is_nan(a) || abs(a) > 1 { return real_nan(); }
  if abs(a) == 1 { return a * real_infinity(); }
  return with_sign(0.5 * real_log1p(quotient(2 * abs(a), 1 - abs(a))), sign_bit(a));
}

fn math_logaddexp(a: T, b: T) -> T {
  if is_nan(a) || is_nan(b) { return real_nan(); }
  if a == b { return a + LN_TWO; }
  return max(a, b) + real_log1p(shifted_exp(-abs(a - b), 0));
}

fn is_odd(n: R) -> bool { return n != 2 * floor(0.5 * n); }

// For a positive finite x, and a finite y.
fn positive_power(x: R, y: R) -> R {
  // A small whole power is a product, and so exact if it can be.
  if y >= 1 && y <= 8 && y == round(y) {
    var result = x;
    for (var count = R(1); count < y; count += 1) { result *= x; }
    return result;
  }
  let parts = log_parts(x);
  let rough = y * fma(parts.y, LOG2_E, parts.x);
  if abs(rough) > R(BIAS + 80) { return select(0, real_infinity(), rough > 0); }
  // Each half of y has an exact product with the exponent of x.
  let halves = halves_of(y);
  let k = round(rough);
  let rest = settled(fma(halves.y, parts.x, settled(fma(halves.x, parts.x, -k))));
  return shifted_exp(fma(rest, LN_TWO, y * parts.y), i32(k));
}

fn math_pow(a: T, b: T) -> T {
  if equal(b, 0) || equal(a, 1) { return 1; }
  if is_nan(a) || is_nan(b) { return real_nan(); }
  let whole = b == round(b);
  if a < 0 && is_finite(a) && !whole { return real_nan(); }
  var size = select(0, real_infinity(), (abs(a) > 1) == (b > 0));
  if abs(a) == 1 {
    size = 1;
  } else if a != 0 && is_finite(a) && is_finite(b) {
    size = positive_power(abs(a), b);
  }
  return with_sign(size, sign_bit(a) && whole && is_odd(b));
}

fn math_nextafter(a: T, b: T) -> T {
  if is_nan(a) || is_nan(b) { return real_nan(); }
  if bitcast<Word>(a) == bitcast<Word>(b) || (is_nought(a) && is_nought(b)) { return b; }
  if is_nought(a) { return bitcast<R>((bitcast<Word>(b) & SIGN_BIT) | 1); }
  // The bits order subnormal numbers too.
  let outward = sign_bit(a) == sign_bit(b) && size_bits(b) > size_bits(a);
  return bitcast<R>(select(bitcast<Word>(a) - 1, bitcast<Word>(a) + 1, outward));
}
#end
