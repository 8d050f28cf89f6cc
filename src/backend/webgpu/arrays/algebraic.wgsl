// The algebraic rows of the elementwise table. backend/math/real_functions.hpp has the same in C++.

#if FLOAT
fn real_infinity() -> R { return R(bitcast<f32>(0x7f800000u | u32(args.zero))); }
fn real_is_inf(x: R) -> bool { return !real_is_finite(x) && !real_is_nan(x); }

#if DOUBLE
fn sign_bit(x: R) -> bool { return bitcast<u64>(x) >= F64_SIGN; }
fn with_sign(x: R, negative: bool) -> R {
  return bitcast<f64>((bitcast<u64>(x) & F64_SIZE) | select(0lu, F64_SIGN, negative));
}
#else
fn sign_bit(x: R) -> bool { return bitcast<i32>(x) < 0; }
fn with_sign(x: R, negative: bool) -> R {
  return bitcast<f32>((bitcast<u32>(x) & 0x7fffffff) | (u32(negative) << 31));
}
#end

fn real_root(x: R) -> R { return select(square_root(x), real_nan(), x < 0); }

fn real_hypot(a: R, b: R) -> R {
  if real_is_inf(a) || real_is_inf(b) { return real_infinity(); }
  if real_is_nan(a) || real_is_nan(b) { return real_nan(); }
  let scale = unit_scale(max(abs(a), abs(b)));
  let parts = vec2(a, b) * scale;
  return quotient(square_root(parts.x * parts.x + parts.y * parts.y), scale);
}

fn math_reciprocal(a: T) -> T { return divided(from_real(R(1)), a); }
fn math_round(a: T) -> T { return round(a); }

#if COMPLEX
fn math_isinf(a: T) -> bool { return real_is_inf(a.x) || real_is_inf(a.y); }

fn math_sign(a: T) -> T {
  if is_nan(a) { return not_a_number(); }
  if is_zero(a) { return T(); }
  let scaled = a * unit_scale(largest_part(a));
  return shrunk(scaled, magnitude(scaled));
}

fn math_sqrt(a: T) -> T {
  if real_is_inf(a.y) { return T(real_infinity(), a.y); }
  if is_zero(a) { return T(0, a.y); }
  // Scaled by a square, so that the sum neither overflows nor vanishes.
  let root = select(R(0.5), R(2), largest_part(a) < 1);
  let scaled = a * (root * root);
  let large = square_root((abs(scaled.x) + magnitude(scaled)) * 0.5) * (1 / root);
  let small = quotient(abs(a.y), 2 * large);
  let parts = select(T(large, small), T(small, large), a.x < 0);
  return T(parts.x, with_sign(parts.y, sign_bit(a.y)));
}
#else
fn math_isinf(a: T) -> bool { return real_is_inf(a); }
fn math_sign(a: T) -> T { return select(T(i32(a > 0) - i32(a < 0)), real_nan(), is_nan(a)); }
fn math_sqrt(a: T) -> T { return real_root(a); }
fn math_signbit(a: T) -> bool { return sign_bit(a); }
fn math_copysign(a: T, b: T) -> T { return with_sign(a, sign_bit(b)); }
fn math_hypot(a: T, b: T) -> T { return real_hypot(a, b); }
fn math_ceil(a: T) -> T { return ceil(a); }
fn math_floor(a: T) -> T { return floor(a); }
fn math_trunc(a: T) -> T { return trunc(a); }

// |a| modulo |b| by long division, in which every step is exact. WGSL's % rounds.
fn size_remainder(a: R, b: R) -> R {
  let leading = abs(b) * unit_scale(abs(b));
  var rest = abs(a);
  while rest >= abs(b) {
    var multiple = quotient(leading, unit_scale(rest));
    if multiple > rest { multiple *= 0.5; }
    rest -= max(multiple, abs(b));
  }
  return rest;
}

fn math_remainder(a: T, b: T) -> T {
  if !is_finite(a) || is_nan(b) || b == 0 { return real_nan(); }
  var rest = abs(a);
  if is_finite(b) { rest = size_remainder(a, b); }
  if rest != 0 && sign_bit(a) != sign_bit(b) { rest = abs(b) - rest; }
  return with_sign(rest, sign_bit(b));
}

fn math_floor_divide(a: T, b: T) -> T {
  if !is_finite(a) || !is_finite(b) || b == 0 { return quotient(a, b); }
  let rest = size_remainder(a, b);
  let negative = sign_bit(a) != sign_bit(b);
  let whole = round(quotient(abs(a) - rest, abs(b))) + T(i32(negative && rest != 0));
  return with_sign(whole, negative);
}
#end

#else
fn math_isinf(a: T) -> bool { return false; }
fn math_ceil(a: T) -> T { return a; }
fn math_floor(a: T) -> T { return a; }
fn math_trunc(a: T) -> T { return a; }
fn math_round(a: T) -> T { return a; }
fn is_negative(a: T) -> bool { return less(a, T()); }
fn math_sign(a: T) -> T { return select(select(ONE, negated(ONE), is_negative(a)), a, is_zero(a)); }

#if BOOL
fn math_invert(a: T) -> T { return a ^ 1; }
#else
fn math_invert(a: T) -> T { return ~a; }
#end

struct Division {
  whole: T,
  rest: T,
}

#if WIDE
const ONE = T(1, 0);

fn math_shift_up(a: T, b: T) -> T {
  if b.y != 0 || b.x >= 64 { return T(); }
  if b.x >= 32 { return T(0, a.x << (b.x - 32)); }
  return T(a.x << b.x, (a.y << b.x) | ((a.x >> 1) >> (31 - b.x)));
}

fn math_shift_down(a: T, b: T) -> T {
  let fill = select(0u, 0xffffffffu, is_negative(a));
  if b.y != 0 || b.x >= 64 { return T(fill); }
  let words = select(vec3(a, fill), vec3(a.y, fill, fill), b.x >= 32);
  return (words.xy >> vec2(b.x % 32)) | ((words.yz << vec2(1u)) << vec2(31 - b.x % 32));
}

// Of the magnitudes, read without a sign.
fn divide_sizes(a: T, b: T) -> Division {
  let top = magnitude(a);
  let bottom = magnitude(b);
  if top.y == 0 && bottom.y == 0 { return Division(T(top.x / bottom.x, 0), T(top.x % bottom.x, 0)); }
  var whole = top;
  var rest = T();
  for (var bit = 0; bit < 64; bit++) {
    let carried = rest.y >> 31 != 0;
    rest = plus(rest, rest) | T(whole.y >> 31, 0);
    whole = plus(whole, whole);
    if carried || rest.y > bottom.y || (rest.y == bottom.y && rest.x >= bottom.x) {
      rest = minus(rest, bottom);
      whole |= ONE;
    }
  }
  return Division(whole, rest);
}
#else
const ONE = T(1);

fn math_shift_up(a: T, b: T) -> T { return select(T(), a << (u32(b) % 32), u32(b) < $BITS); }

fn math_shift_down(a: T, b: T) -> T {
  return select(select(T(), ~T(), is_negative(a)), a >> (u32(b) % 32), u32(b) < $BITS);
}

fn divide_sizes(a: T, b: T) -> Division {
  let top = u32(magnitude(a));
  let bottom = u32(magnitude(b));
  return Division(T(top / bottom), T(top % bottom));
}
#end

fn floored_division(a: T, b: T) -> Division {
  if is_zero(b) { return Division(); }
  var result = divide_sizes(a, b);
  if is_negative(a) != is_negative(b) {
    if !is_zero(result.rest) {
      result = Division(plus(result.whole, ONE), minus(magnitude(b), result.rest));
    }
    result.whole = negated(result.whole);
  }
  if is_negative(b) { result.rest = negated(result.rest); }
  return result;
}

fn math_floor_divide(a: T, b: T) -> T { return floored_division(a, b).whole; }
fn math_remainder(a: T, b: T) -> T { return floored_division(a, b).rest; }

fn math_pow(a: T, b: T) -> T {
  if is_negative(b) {
    return select(T(), select(a, ONE, is_zero(b & ONE)), equal(magnitude(a), ONE));
  }
  var result = ONE;
  var base = a;
  for (var count = b; !is_zero(count); count = math_shift_down(count, ONE)) {
    if !is_zero(count & ONE) { result = times(result, base); }
    base = times(base, base);
  }
  return result;
}
#end
