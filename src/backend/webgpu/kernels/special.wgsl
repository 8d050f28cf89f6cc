// The error, gamma and beta functions in f32, by the methods of backend/special_functions.hpp.

const ROOT_PI = 1.77245385090552;
const EULER = 0.577215664901533;

// exp(-x²), with the square taken in two parts so that it is exact.
fn gaussian(x: f32) -> f32 {
  let high = bitcast<f32>(bitcast<u32>(x) & 0xfffff000);
  return shifted_exp(-high * high, 0) * shifted_exp(settled(high - x) * (high + x), 0);
}

// Its Taylor series, for |x| up to 1.
fn small_erf(x: f32) -> f32 {
  var sum = 0f;
#for I 11
  sum = 1. / (21 - 2 * $I) - sum * x * x * (1. / (11 - $I));
#end
  return sum * x * (2 / ROOT_PI);
}

// The trapezoid rule with the residue of its pole, for x from 1/2.
fn large_erfc(x: f32) -> f32 {
  const STEP = 0.7;
  if x > 11 { return 0; }
  var sum = 0f;
#for I 6
  sum += quotient(exp(-(6. - $I) * (6 - $I) * STEP * STEP), (6. - $I) * (6 - $I) * STEP * STEP + x * x);
#end
  let rule = gaussian(x) * (2 * STEP / PI) * (x * sum + quotient(0.5, x));
  return rule - select(0, quotient(2, real_expm1(x * (2 * PI / STEP))), x < PI / STEP);
}

fn special_erf(x: f32) -> f32 {
  if is_nan(x) { return x; }
  if abs(x) <= 1 { return small_erf(x); }
  return with_sign(1 - large_erfc(abs(x)), x < 0);
}

fn special_erfc(x: f32) -> f32 {
  if is_nan(x) { return x; }
  if abs(x) < 0.5 { return 1 - small_erf(x); }
  let tail = large_erfc(abs(x));
  return select(tail, 2 - tail, x < 0);
}

fn special_erfinv(y: f32) -> f32 {
  let size = abs(y);
  if is_nan(y) || size > 1 { return real_nan(); }
  if size == 1 { return y * real_infinity(); }
  let rest = settled(1 - size);
  let w = real_log(rest * (1 + size)) / 0.147;
  let t = 2 / (PI * 0.147) + w * (0.147 / 2);
  var x = size * (ROOT_PI / 2) * (1 + PI / 12 * y * y);
  if size >= 0.25 { x = sqrt(sqrt(t * t - w) - t); }
  for (var i = 0; i < 2 && size > 1e-3; i++) {
    let excess = select(rest - special_erfc(x), small_erf(x) - size, size < 0.5);
    let change = excess * (ROOT_PI / 2) * shifted_exp(x * x, 0);
    x -= change / (1 + x * change);
  }
  return with_sign(x, sign_bit(y));
}

// 1 / gamma(1 + z) - 1, by its Taylor series, for |z| up to 1/2.
fn reciprocal_gamma_excess(z: f32) -> f32 {
  let tail = -0.009621971528 + z * (0.007218943247 + z * (-0.001165167592 +
             z * (-0.0002152416741 + z * 0.0001280502824)));
  return z * (EULER + z * (-0.6558780715 + z * (-0.04200263503 + z * (0.1665386114 +
         z * (-0.04219773456 + z * tail)))));
}

fn is_pole(x: f32) -> bool { return x <= 0 && x == floor(x); }
fn gamma_is_negative(x: f32) -> bool { return x < 0 && floor(x) != 2 * floor(x / 2); }

fn special_gamma(x: f32) -> f32 {
  if is_nan(x) { return x; }
  if x == 0 { return with_sign(real_infinity(), sign_bit(x)); }
  if is_pole(x) { return real_nan(); }
  if x > 35.0401 { return real_infinity(); }
  if x < -45 { return with_sign(0, gamma_is_negative(x)); }
  let whole = round(x);
  let z = settled(x - whole);
  var result = quotient(1, 1 + reciprocal_gamma_excess(z));
  for (var k = 1f; k < whole; k += 1) { result *= z + k; }
  for (var k = 0f; k >= whole; k -= 1) { result = quotient(result, z + k); }
  return result;
}

fn stirling_series(x: f32) -> f32 {
  let z = quotient(1, x);
  return z * (1. / 12 + z * z * (-1. / 360 + z * z * (1. / 1260 - z * z * (1. / 1680))));
}

fn positive_gammaln(x: f32) -> f32 {
  if x >= 8 { return (x - 0.5) * (real_log(x) - 1) + 0.418938533204673 + stirling_series(x); }
  if x >= 2.5 { return real_log(special_gamma(x)); }
  let z = settled(x - round(x));
  let near_one = -real_log1p(reciprocal_gamma_excess(z));
  if x <= 0.5 { return near_one - real_log(x); }
  return near_one + select(0, real_log1p(z), x >= 1.5);
}

fn special_gammaln(x: f32) -> f32 {
  if is_nan(x) { return x; }
  if is_pole(x) || !is_finite(x) { return real_infinity(); }
  if x > 0 { return positive_gammaln(x); }
  if x > -1e-10 { return -real_log(-x); }
  if x > -20 { return real_log(abs(special_gamma(x))); }
  let sine = cos_and_sin(PI * settled(x - round(x))).y;
  return real_log(quotient(PI, abs(x * sine))) - positive_gammaln(-x);
}

fn special_digamma(given: f32) -> f32 {
  if given == 0 { return with_sign(real_infinity(), !sign_bit(given)); }
  if is_nan(given) || is_pole(given) { return real_nan(); }
  if !is_finite(given) { return given; }
  var x = given;
  var result = 0f;
  if x < 0 {
    let point = cos_and_sin(PI * settled(x - round(x)));
    result = -PI * quotient(point.x, point.y);
    x = 1 - x;
  }
  for (; x < 5; x += 1) { result -= quotient(1, x); }
  let z = quotient(1, x);
  return result + real_log(x) -
         z * (0.5 + z * (1. / 12 + z * z * (-1. / 120 + z * z * (1. / 252 - z * z * (1. / 240)))));
}

fn stirling_error(x: f32) -> f32 {
  if x >= 4 { return stirling_series(x); }
  return positive_gammaln(x) - (x - 0.5) * real_log(x) + x - 0.918938533204673;
}

// a log(a / x) + x - a, given `gap` = x - a.
fn deviance(a: f32, x: f32, gap: f32) -> f32 {
  let s = quotient(gap, a + x);
  if abs(s) >= 0.34 {
    let ratio = quotient(x, a);
    return gap - a * select(real_log(x) - real_log(a), real_log(ratio), ratio > 1e-37 && ratio < 1e37);
  }
  var tail = 0f;
#for I 8
  tail = (tail + 1. / (17 - 2 * $I)) * s * s;
#end
  return s * (gap - 2 * a * tail);
}

fn special_beta(a: f32, b: f32) -> f32 {
  if is_nan(a) || is_nan(b) { return real_nan(); }
  let small = min(a, b);
  let large = max(a, b);
  let sum = a + b;
  if small == 0 { return with_sign(real_infinity(), sign_bit(small)); }
  if small < 0 {
    if is_pole(small) || (large < 0 && is_pole(large)) { return real_nan(); }
    if large == 0 { return with_sign(real_infinity(), sign_bit(large)); }
    if is_pole(sum) { return 0; }
    if sum > 20 && is_finite(sum) {
      let power = special_gammaln(small) + (0.5 - large) * real_log1p(quotient(small, large)) +
                  small * (1 - real_log(sum)) + stirling_error(large) - stirling_error(sum);
      return with_sign(shifted_exp(power, 0), gamma_is_negative(small));
    }
    let size = shifted_exp(special_gammaln(a) + special_gammaln(b) - special_gammaln(sum), 0);
    return with_sign(size, (gamma_is_negative(a) != gamma_is_negative(b)) != gamma_is_negative(sum));
  }
  if !is_finite(sum) { return 0; }
  if sum < 20 { return quotient(special_gamma(large), special_gamma(sum)) * special_gamma(small); }
  let exponent = (0.5 - large) * real_log1p(quotient(small, large)) + stirling_error(small) +
                 stirling_error(large) - stirling_error(sum);
  return square_root(quotient(2 * PI, small)) * math_pow(quotient(small, sum), small) *
         shifted_exp(exponent, 0);
}

fn incomplete_gamma_of_large(a: f32, x: f32, upper: bool) -> f32 {
  let exponent = deviance(a, x, x - a);
  if !is_finite(exponent) || exponent > 104 { return f32(upper == (x < a)); }
  let side = select(-1f, 1f, upper);
  let z = with_sign(square_root(exponent), x < a);
  let eta = z * square_root(quotient(2, a));
  let first = -1. / 3 + eta * (1. / 12 + eta * (-2. / 135 + eta * (1. / 864 + eta * (1. / 2835 +
              eta * (-139. / 777600 + eta * (1. / 25515 + eta * (-571. / 261273600 -
              eta * (281. / 151559100))))))));
  let second = -1. / 540 + eta * (-1. / 288 + eta * (1. / 378 + eta * (-77. / 77760 + eta / 4860)));
  let series = first + (second + 25. / 6048 / a) / a;
  return 0.5 * special_erfc(side * z) +
         side * shifted_exp(-exponent, 0) * quotient(series, square_root(2 * PI * a));
}

fn upper_gamma_of_small(a: f32, x: f32) -> f32 {
  let power = a * real_log(x) +
              select(-positive_gammaln(1 + a), real_log1p(reciprocal_gamma_excess(a)), a <= 0.5);
  var term = 1f;
  var sum = 0f;
  for (var n = 1f; n < 13; n += 1) {
    term *= quotient(-x, n);
    sum += quotient(term, a + n);
  }
  return -real_expm1(power) - shifted_exp(power, 0) * a * sum;
}

fn incomplete_gamma(a: f32, x: f32, upper: bool) -> f32 {
  if is_nan(a) || is_nan(x) || a < 0 || x < 0 || (a == x && (a == 0 || !is_finite(a))) {
    return real_nan();
  }
  if a == 0 || !is_finite(x) { return f32(!upper); }
  if x == 0 || !is_finite(a) { return f32(upper); }
  if a >= 200 { return incomplete_gamma_of_large(a, x, upper); }
  if upper && a < 1 && x < 1.1 { return upper_gamma_of_small(a, x); }
  var scale = 0f;
  if a < 10 && x < 80 {
    scale = quotient(math_pow(x, a) * shifted_exp(-x, 0), special_gamma(a + 1));
  } else {
    scale = quotient(shifted_exp(-deviance(a, x, x - a) - stirling_error(a), 0), square_root(2 * PI * a));
  }
  if x < max(a, 1.1) {
    var term = 1f;
    var sum = 1f;
    for (var n = 1f; term * n > 0x1p-24 * sum; n += 1) {
      term *= quotient(x, a + n);
      sum += term;
    }
    return select(min(scale * sum, 1), 1 - scale * sum, upper);
  }
  var tail = 0f;
  for (var n = floor(30 / x + 4 * sqrt(a)) + 5; n > 0; n -= 1) {
    tail = quotient(n * (a - n), x - a + 2 * n + 1 + tail);
  }
  let q = quotient(scale * a, x - a + 1 + tail);
  return select(1 - q, q, upper);
}

fn special_gammainc(a: f32, x: f32) -> f32 { return incomplete_gamma(a, x, false); }
fn special_gammaincc(a: f32, x: f32) -> f32 { return incomplete_gamma(a, x, true); }

fn lower_beta(a: f32, b: f32, x: f32, y: f32, lambda: f32) -> f32 {
  let sum = a + b;
  let exponent = deviance(a, sum * x, -lambda) + deviance(b, sum * y, lambda) + stirling_error(a) +
                 stirling_error(b) - stirling_error(sum);
  let scale = square_root(quotient(a, sum) * b * (0.5 / PI)) * shifted_exp(-exponent, 0);
  if scale == 0 { return 0; }
  var value = quotient(a, a + 1) * (lambda + 1);
  var c = value;
  var d = 0f;
  for (var m = 1f; m < 3000; m += 1) {
    let span = a + settled(2 * m - 1);
    let both = quotient(m * ((b - m) * x), span);
    let top = both * quotient(a + settled(m - 1), span) * ((sum + settled(m - 1)) * x);
    let bottom = m + both + quotient(a + m, span + 2) * (lambda + 1 + m * (1 + y));
    d = quotient(1, bottom + top * d);
    c = bottom + quotient(top, c);
    value *= c * d;
    if abs(c * d - 1) <= 0x1p-23 { return min(quotient(scale, value), 1); }
  }
  return real_nan();
}

fn special_betainc(a: f32, b: f32, x: f32) -> f32 {
  if !is_finite(a + b) || is_nan(x) || a <= 0 || b <= 0 || x < 0 || x > 1 { return real_nan(); }
  if x == 0 || x == 1 { return x; }
  let y = settled(1 - x);
  let lambda = select(a - (a + b) * x, (a + b) * y - b, x > 0.5);
  let direct = lambda >= x - y;
  let part = lower_beta(select(b, a, direct), select(a, b, direct), select(y, x, direct),
                        select(x, y, direct), select(-lambda, lambda, direct));
  return select(1 - part, part, direct);
}
