// Bessel functions of orders 0 and 1, by the methods of backend/math/bessel_functions.hpp.

#if DOUBLE
// From BESSEL_FAR on, this many terms of an asymptotic series reach rounding level.
const BESSEL_FAR = 20;
const HANKEL_TERMS = 31;
// Below this, two terms of the power series do.
const BESSEL_NEAR = 1e-5;
#else
const BESSEL_FAR = 10;
const HANKEL_TERMS = 11;
const BESSEL_NEAR = 0.01;
#end

// (J, Y) from Hankel's expansion.
fn far_bessel(order: R, x: R) -> vec2<R> {
  if !is_finite(x) { return vec2<R>(); }
  // P + i Q, whose terms turn by a right angle each.
  var term = vec2(R(1), R(0));
  var sum = term;
  for (var k = R(1); k < HANKEL_TERMS; k += 1) {
    term = vec2(-term.y, term.x) * quotient(quotient(4 * order - (2 * k - 1) * (2 * k - 1), 8 * k), x);
    sum += term;
  }
  let point = cos_and_sin(x);
  var wave = vec2(point.x + point.y, point.y - point.x);
  if order == 1 { wave = vec2(wave.y, -wave.x); }
  return vec2(sum.x * wave.x - sum.y * wave.y, sum.x * wave.y + sum.y * wave.x) *
         quotient(1 / ROOT_PI, square_root(x));
}

// (J0, Y0, J1, Y1) from Miller's downward recurrence and Neumann's series, for a positive x.
fn near_bessel(x: R) -> vec4<R> {
  let weight = real_log(x) + (EULER - LN_TWO);
  if x < BESSEL_NEAR {
    let j = vec2(1 - 0.25 * x * x, 0.5 * x * (1 - 0.125 * x * x));
    return vec4(j.x, (2 / PI) * (weight * j.x + 0.25 * x * x), j.y,
                (2 / PI) * (weight * j.y - 0.25 * x - quotient(1, x)));
  }
  // Orders 2 k + 1 and 2 k, up to a common factor.
  var odd = R(0);
  var even = R(1e-20);
  var total = R(0);
  var series = vec2<R>();
  for (var k = ceil(0.7 * x) + (4 + 7 * $DOUBLE) + R(x > 0.5); k > 0; k -= 1) {
    let turn = select(R(-1), R(1), (i32(k) & 1) == 0);
    total += 2 * even;
    series += turn * vec2(quotient(2 * even, k), quotient((2 * k + 1) * odd, k * (k + 1)));
    odd = quotient(4 * k * even, x) - odd;
    even = quotient((4 * k - 2) * odd, x) - even;
  }
  total += even;
  let j = vec2(quotient(even, total), quotient(odd, total));
  return vec4(j.x, (2 / PI) * (weight * j.x - quotient(series.x, total)), j.y,
              (2 / PI) * ((weight - 1) * j.y - quotient(j.x, x) - quotient(series.y, total)));
}

fn bessel(order: R, x: R) -> vec2<R> {
  if is_nan(x) || x < 0 { return vec2(real_nan()); }
  if x == 0 { return vec2(1 - order, -real_infinity()); }
  if x >= BESSEL_FAR { return far_bessel(order, x); }
  let both = near_bessel(x);
  return select(both.xy, both.zw, order == 1);
}

fn special_j0(x: R) -> R { return bessel(0, abs(x)).x; }
fn special_j1(x: R) -> R { return bessel(1, abs(x)).x * select(R(1), R(-1), sign_bit(x)); }
fn special_y0(x: R) -> R { return bessel(0, x).y; }
fn special_y1(x: R) -> R { return bessel(1, x).y; }

// For an x that is not negative.
fn bessel_i(order: R, x: R) -> R {
  if is_nan(x) { return x; }
  if x > R(BIAS) * LN_TWO + 6 { return real_infinity(); }
  var term = R(1);
  var sum = R(1);
  if x <= BESSEL_FAR {
    for (var k = R(1); term > 0.5 * EPSILON * sum; k += 1) {
      term *= quotient(x * x, 4 * k * (k + order));
      sum += term;
    }
    return select(sum, sum * 0.5 * x, order == 1);
  }
  for (var k = R(1); k < HANKEL_TERMS; k += 1) {
    term *= quotient((2 * k - 1) * (2 * k - 1) - 4 * order, 8 * k * x);
    sum += term;
  }
  return shifted_exp(x, -8) * quotient(256 * sum, square_root(2 * PI * x));
}

fn bessel_k(order: R, x: R) -> R {
  if is_nan(x) || x < 0 { return real_nan(); }
  if x == 0 { return real_infinity(); }
  if x > 750 { return 0; }
  var sum = R(0);
  if x > 1 {
    const STEP = 7. / (16 + 16 * $DOUBLE);
#for I 30
    if $DOUBLE == 1 || $I >= 19 {
      const SQUARE = (29. - $I) * (29 - $I) * STEP * STEP;
      sum += select(R(2), R(1), $I == 29) * exp(-SQUARE) *
             quotient(1 + quotient(order * SQUARE, x), square_root(2 * x + SQUARE));
    }
#end
    return sum * STEP * shifted_exp(-x, 0);
  }
  var weight = real_log(x) + (EULER - LN_TWO);
  var term = R(1);
  for (var k = R(1); k < 8 + 4 * $DOUBLE; k += 1) {
    sum += term * (weight - quotient(0.5 * order, k));
    term *= quotient(x * x, 4 * k * (k + order));
    weight -= quotient(1, k);
  }
  return select(-sum, quotient(1, x) + sum * 0.5 * x, order == 1);
}

fn special_i0(x: R) -> R { return bessel_i(0, abs(x)); }
fn special_i1(x: R) -> R { return with_sign(bessel_i(1, abs(x)), sign_bit(x)); }
fn special_k0(x: R) -> R { return bessel_k(0, x); }
fn special_k1(x: R) -> R { return bessel_k(1, x); }
