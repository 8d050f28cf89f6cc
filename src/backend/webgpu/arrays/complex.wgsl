// The transcendental functions of complex numbers, by the methods of
// backend/math/complex_functions.hpp.

fn signed_as(x: R, like: R) -> R { return with_sign(x, sign_bit(like)); }
fn flipped(x: R) -> R { return with_sign(x, !sign_bit(x)); }
fn is_below(x: R, bound: R) -> bool { return x < bound && !real_is_nan(x); }

// Whether 1 is lost beside it.
fn is_far(a: T) -> bool {
  return is_below(-abs(a.x), -1 / EPSILON) || is_below(-abs(a.y), -1 / EPSILON);
}

// `point` exp(x), where exp(x) alone may overflow.
fn times_exp(point: T, x: R) -> T {
  if !is_below(R(BIAS / 2), x) || real_is_nan(x) { return point * real_exp(x); }
  let root = real_exp(0.5 * x);
  return T(settled(point.x * root), settled(point.y * root)) * root;
}

fn log_magnitude(a: T) -> R {
  if math_isinf(a) { return real_infinity(); }
  if is_nan(a) { return real_nan(); }
  let large = largest_part(a);
  let small = min(abs(a.x), abs(a.y));
  if large > 0.5 && large < 2 {
    return 0.5 * real_log1p(settled(large - 1) * (large + 1) + small * small);
  }
  // The scale takes it away from overflow and from the subnormal numbers.
  let shift = select(select(0, -2, large > 0x1p100), 60, large < 0x1p-100);
  return real_log(magnitude(a * scaled_by(1, shift))) - R(shift) * LN_TWO;
}

fn math_exp(a: T) -> T {
  if is_nought(a.y) { return T(real_exp(a.x), a.y); }
  if real_is_inf(a.x) && !real_is_finite(a.y) { return select(T(a.x, real_nan()), T(), a.x < 0); }
  return times_exp(cos_and_sin(a.y), a.x);
}

fn math_exp2(a: T) -> T {
  if is_nought(a.y) { return T(real_exp2(a.x), a.y); }
  let whole = select(R(), round(a.x), is_below(abs(a.x), 4096));
  let rest = math_exp(T(settled(a.x - whole), a.y) * LN_TWO);
  return T(real_ldexp(rest.x, i32(whole)), real_ldexp(rest.y, i32(whole)));
}

fn math_expm1(a: T) -> T {
  if is_nought(a.y) { return T(select(real_expm1(a.x), R(), is_nought(a.x)), a.y); }
  if !is_below(abs(a.x), 1) {
    let power = math_exp(a);
    return T(power.x - 1, power.y);
  }
  let point = cos_and_sin(a.y);
  let versine = select(1 - point.x, quotient(point.y * point.y, 1 + point.x), point.x > 0);
  return T(real_expm1(a.x) * point.x - versine, real_exp(a.x) * point.y);
}

fn math_rsqrt(a: T) -> T { return select(math_reciprocal(math_sqrt(a)), T(), math_isinf(a)); }
fn math_log(a: T) -> T { return T(log_magnitude(a), real_atan2(a.y, a.x)); }
fn math_log2(a: T) -> T { return math_log(a) * LOG2_E; }
fn math_log10(a: T) -> T { return math_log(a) * LOG10_E; }

fn math_log1p(a: T) -> T {
  let whole = math_log(T(settled(1 + a.x), a.y));
  if !is_below(squared_magnitude(a), 0.25) { return whole; }
  return T(0.5 * real_log1p(a.x * (2 + a.x) + a.y * a.y), whole.y);
}

fn math_pow(a: T, b: T) -> T {
  if is_nought(b.y) && is_below(abs(b.x), 101) && b.x == round(b.x) {
    if is_nought(b.x) { return T(1, 0); }
    var base = select(a, math_reciprocal(a), b.x < 0);
    var count = u32(abs(b.x));
    for (; count % 2 == 0; count /= 2) { base = times(base, base); }
    var result = base;
    for (count /= 2; count != 0; count /= 2) {
      base = times(base, base);
      if count % 2 != 0 { result = times(result, base); }
    }
    return result;
  }
  if is_zero(a) { return select(not_a_number(), T(), is_below(-b.x, 0)); }
  return math_exp(times(b, math_log(a)));
}

// `point` times (sinh x, cosh x), or (cosh x, sinh x) if `even`.
fn times_hyperbolas(point: T, x: R, even: bool) -> T {
  let far = !is_below(abs(x), ONE_SIDED);
  let pair = select(T(real_sinh(x), real_cosh(x)), T(signed_as(0.5, x), 0.5), far);
  let product = point * select(pair, pair.yx, even);
  return select(product, times_exp(product, abs(x)), far);
}

fn math_sinh(a: T) -> T {
  if is_nought(a.y) { return T(real_sinh(a.x), a.y); }
  if !real_is_finite(a.y) && (is_nought(a.x) || real_is_inf(a.x)) { return T(a.x, real_nan()); }
  return times_hyperbolas(cos_and_sin(a.y), a.x, false);
}

fn math_cosh(a: T) -> T {
  if is_nought(a.y) { return T(real_cosh(a.x), with_sign(a.y, sign_bit(a.x) != sign_bit(a.y))); }
  if !real_is_finite(a.y) && is_nought(a.x) { return T(real_nan(), 0); }
  if !real_is_finite(a.y) && real_is_inf(a.x) { return T(abs(a.x), real_nan()); }
  return times_hyperbolas(cos_and_sin(a.y), a.x, true);
}

fn math_tanh(a: T) -> T {
  if is_nought(a.y) { return T(real_tanh(a.x), a.y); }
  if real_is_inf(a.x) { return T(signed_as(1, a.x), signed_as(0, a.y)); }
  if !real_is_finite(a.y) { return T(select(real_nan(), a.x, is_nought(a.x)), real_nan()); }
  if real_is_nan(a.x) { return not_a_number(); }
  let point = cos_and_sin(a.y);
  if abs(a.x) > ONE_SIDED {
    return T(signed_as(1, a.x), point.x * point.y * shifted_exp(-2 * abs(a.x), 2));
  }
  let sine = real_sinh(a.x);
  let top = T(sine * square_root(1 + sine * sine), point.x * point.y);
  return shrunk(top, point.x * point.x + sine * sine);
}

fn math_sin(a: T) -> T { return math_sinh(a.yx).yx; }
fn math_cos(a: T) -> T { return math_cosh(T(flipped(a.y), a.x)); }
fn math_tan(a: T) -> T { return math_tanh(a.yx).yx; }

// asin(a), or else the real part of acos(a) beside the imaginary part of asin(a).
fn inverse_sine(a: T, complement: bool) -> T {
  if is_nought(a.x) { return T(select(a.x, R(PI / 2), complement), real_asinh(a.y)); }
  var sides = T(a.x, abs(a.y));
  var height = R();
  if is_far(a) {
    height = log_magnitude(a) + LN_TWO;
    if complement { sides = sides.yx; }
  } else {
    if is_nan(a) { return not_a_number(); }
    let below = math_sqrt(T(settled(1 - a.x), abs(a.y)));
    let above = math_sqrt(T(settled(1 + a.x), abs(a.y)));
    height = real_asinh(below.x * above.y + below.y * above.x);
    sides = select(T(a.x, below.x * above.x + below.y * above.y), T(below.x, above.x), complement);
  }
  let halved = complement && !is_far(a);
  return T(real_atan2(sides.x, sides.y) * select(R(1), R(2), halved), signed_as(height, a.y));
}

fn math_asin(a: T) -> T { return inverse_sine(a, false); }
fn math_asinh(a: T) -> T { return math_asin(a.yx).yx; }

fn math_acos(a: T) -> T {
  let found = inverse_sine(a, true);
  return T(found.x, flipped(found.y));
}

fn math_acosh(a: T) -> T {
  let found = inverse_sine(a, true);
  return T(abs(found.y), signed_as(found.x, a.y));
}

fn math_atanh(a: T) -> T {
  if is_nought(a.x) { return T(a.x, real_atan2(a.y, 1)); }
  let right_angle = signed_as(PI / 2, a.y);
  if math_isinf(a) { return T(signed_as(0, a.x), select(right_angle, a.y, real_is_nan(a.y))); }
  if is_nan(a) { return not_a_number(); }
  if is_far(a) { return T(signed_as(0.25 * math_reciprocal(0.25 * a).x, a.x), right_angle); }
  let x = abs(a.x);
  let rest = settled(1 - x);
  let to_pole = real_hypot(rest, a.y);
  var size = 0.25 * real_log1p(quotient(4 * x, to_pole * to_pole));
  if to_pole < 0.25 { size = 0.5 * (0.5 * real_log((1 + x) * (1 + x) + a.y * a.y) - real_log(to_pole)); }
  let angle = 0.5 * real_atan2(2 * abs(a.y), rest * (1 + x) - a.y * a.y);
  return T(signed_as(size, a.x), signed_as(angle, a.y));
}

fn math_atan(a: T) -> T { return math_atanh(a.yx).yx; }
