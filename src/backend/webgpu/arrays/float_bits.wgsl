// The bits of an R, and arithmetic that must be exact whatever the compiler fuses or regroups.

#if DOUBLE
alias Word = u64;
const WIDTH = 64u;
const FRACTION = 52u;
const BIAS = 1023;
const SIGN_BIT = F64_SIGN;
const LEADING_BIT = F64_LEADING;
const SMALLEST_NORMAL = 0x1p-1022;
// 2^-WIDTH.
const WORD_SHARE = 0x1p-64;
#else
alias Word = u32;
const WIDTH = 32u;
const FRACTION = 23u;
const BIAS = 127;
const SIGN_BIT = 0x80000000u;
const LEADING_BIT = 0x800000u;
const SMALLEST_NORMAL = 0x1p-126;
const WORD_SHARE = 0x1p-32;
#end

// Hides a value from the compiler, which would else regroup a sum whose order matters.
fn settled(x: R) -> R { return bitcast<R>(bitcast<Word>(x) ^ Word(u32(args.zero))); }

fn size_bits(x: R) -> Word { return bitcast<Word>(x) & (SIGN_BIT - 1); }
fn exponent_field(x: R) -> i32 { return i32(size_bits(x) >> FRACTION); }
// Unlike `x == 0`, it is sure to be false of NaN and of a subnormal number.
fn is_nought(x: R) -> bool { return size_bits(x) == 0; }

// A magnitude is `fraction` 2^`exponent`, where the fraction is from 1 to 2.
struct Binary {
  fraction: R,
  exponent: i32,
}

// Of a finite number other than zero.
fn binary_of(x: R) -> Binary {
  let subnormal = size_bits(x) < LEADING_BIT;
  let normal = select(x, R(size_bits(x)), subnormal);
  let fraction = (bitcast<Word>(normal) & (LEADING_BIT - 1)) | (Word(BIAS) << FRACTION);
  let bias = BIAS + select(0, BIAS - 1 + i32(FRACTION), subnormal);
  return Binary(bitcast<R>(fraction), exponent_field(normal) - bias);
}

// x 2^k, for a positive normal x.
fn scaled_by(x: R, k: i32) -> R {
  let exponent = exponent_field(x) + k;
  if exponent > 2 * BIAS { return real_infinity(); }
  let fraction = bitcast<Word>(x) & (LEADING_BIT - 1);
  if exponent > 0 { return bitcast<R>(fraction | (Word(u32(exponent)) << FRACTION)); }
  let count = min(u32(1 - exponent), FRACTION + 2);
  let digits = fraction | LEADING_BIT;
  return bitcast<R>((digits + (Word(1) << (count - 1)) - 1 + ((digits >> count) & 1)) >> count);
}

// The same for any x.
fn real_ldexp(x: R, k: i32) -> R {
  if is_nought(x) || exponent_field(x) > 2 * BIAS { return x; }
  let parts = binary_of(x);
  return with_sign(scaled_by(parts.fraction, parts.exponent + k), sign_bit(x));
}

// A number as two of half the digits each, whose products are exact.
fn halves_of(x: R) -> vec2<R> {
  let unit = Word(1) << (FRACTION / 2 + 1);
  let size = min(size_bits(x) + unit / 2, (Word(2 * BIAS + 1) << FRACTION) - 1) & ~(unit - 1);
  let high = bitcast<R>(size | (bitcast<Word>(x) & SIGN_BIT));
  return vec2(high, settled(x - high));
}

// What rounding takes from a + b.
fn lost_in_sum(given_a: R, given_b: R) -> R {
  let a = settled(given_a);
  let b = settled(given_b);
  let sum = settled(a + b);
  let part = settled(sum - a);
  return settled(settled(a - settled(sum - part)) + settled(b - part));
}

// What rounding takes from a b. WGSL's `fma` need not be fused.
fn lost_in_product(a: R, b: R) -> R {
  let p = halves_of(settled(a));
  let q = halves_of(settled(b));
  let first = settled(p.x * q.x - settled(settled(a) * settled(b)));
  return settled(settled(settled(first + p.x * q.y) + p.y * q.x) + p.y * q.y);
}
