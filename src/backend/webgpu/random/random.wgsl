// A thread owns a substream, which gives one unit or a few. A unit is 16 bytes of output, or one
// element. The methods are those of distributions.hpp, which explains them.

#include random/engines

// A 64-bit member of the `DrawPlan`: its seed, position, count, low or span.
fn plan_words(member: i32) -> vec2u { return vec2u(vec2(plan_at(2 * member), plan_at(2 * member + 1))); }

#if FLOAT
// WGSL's own logarithm, exponential and sine may have few digits, so these are series.
const LN2 = R(0.6931471805599453);
const TWO_PI = R(6.283185307179586);

// (atanh(s) - s) / s, for |s| < 0.18.
fn atanh_excess(s: R) -> R {
  var series = R();
#for I 10
  series = (series + R(1.0 / (21.0 - 2.0 * $I.0))) * (s * s);
#end
  return series;
}

fn logarithm(x: R) -> R {
  var scale = unit_scale(x);
  if x * scale > 1.4142 { scale *= 0.5; }
  // The sixteenth root of any f64 is an f32.
  let exponent = R(round(-16 * log2(f32(sqrt(sqrt(sqrt(sqrt(scale))))))));
  let s = quotient(x * scale - 1, x * scale + 1);
  return exponent * LN2 + 2 * (s + s * atanh_excess(s));
}

// For x <= 0.
fn exponential(x: R) -> R {
  if x < -745 { return R(); }
  let halvings = u32(f32(0.5 - x / LN2));
  // ln 2 in two parts, of which the first multiplies exactly.
  let rest = fma(R(halvings), R(0.693359375), x) - R(halvings) * R(2.1219444005469058e-4);
  var y = R(1);
#for I 14
  y = 1 + y * rest * R(1.0 / (14.0 - $I.0));
#end
  var power = R(0.5);
#for I 11
  if (halvings >> $I) % 2 == 1 { y *= power; }
  power *= power;
#end
  return y;
}

// `factor` times exp(x), for any x. A result that is too large is infinite.
fn times_exp(factor: R, x: R) -> R {
  if x <= 0 || factor == 0 { return factor * exponential(min(x, R())); }
  let root = exponential(-x / 2);
  if root * LARGEST < 1 { return sign(factor) * R(bitcast<f32>(0x7f800000u | u32(args.zero))); }
  return quotient(quotient(factor, root), root);
}

// The choice keeps a compiler from fusing the product with the sum.
fn stretched(x: R) -> R { return select(R(), x * args.scale, args.zero == 0) + args.shift; }

// The cosine and sine of 2 pi (turn - 1/2).
fn on_circle(turn: R) -> vec2<R> {
  let quarters = u32(f32(4 * turn + 0.5));
  let x = TWO_PI * (turn - R(quarters) * 0.25);
  var y = vec2(R(1));
#for I 9
  y = 1 - y * (x * x) * vec2<R>(1.0 / (18.0 - 2.0 * $I.0) / vec2(17.0 - 2.0 * $I.0, 19.0 - 2.0 * $I.0));
#end
  y.y *= x;
  if quarters % 2 == 1 { y = vec2(-y.y, y.x); }
  return select(-y, y, quarters % 4 >= 2);
}

fn below_one(words: vec2u) -> R {
#if DOUBLE
  return R(words.x) * 0x1p-32lf + R(words.y >> 11) * 0x1p-53lf;
#else
  return R(words.x >> 8) * 0x1p-24f;
#end
}

fn positive(words: vec2u) -> R {
#if DOUBLE
  return (R(words.x) + (R(words.y) + 0.5) * 0x1p-32lf) * 0x1p-32lf;
#else
  return (R(words.x) + 0.5) * 0x1p-32f;
#end
}

fn normal_pair(tail: R, turn: R) -> vec2<R> {
  return on_circle(turn) * square_root(-2 * logarithm(tail));
}
#end

#if BLOCKS
fn words_of(block: vec4u, i: i32) -> vec2u {
  let step = 4 / $UNIT;
  return vec2u(block[i * step], block[i * step + step - 1]);
}

fn element_of(block: vec4u, i: i32) -> T {
#if RAW_BITS
  return block[i];
#else
  let words = words_of(block, i);
#if UNIFORM
  let x = below_one(words);
#end
#if EXPONENTIAL
  let x = abs(logarithm(positive(words)));
#end
#if LAPLACE
  let size = abs(logarithm(2 * positive(words & vec2u(0x7fffffffu, 0xffffffffu))));
  let x = select(size, -size, (words.x >> 31) != 0);
#end
#if !UNIFORM !EXPONENTIAL !LAPLACE
  let x = normal_pair(positive(words_of(block, i - i % 2)), below_one(words_of(block, i | 1)))[i % 2];
#end
#if LOGNORMAL
  return times_exp(R(1), stretched(x));
#else
  return stretched(x);
#end
#end
}

fn draw_unit(index: i32) {
  let block = next_block();
  let first = index * $UNIT;
#for I UNIT
  if $I < args.out.cols - first { out_set(first + $I, element_of(block, $I)); }
#end
}
#end

#if INTEGERS
fn draw_unit(index: i32) {
  let x = next_block();
  var sum = array(x.x, x.y, x.z, x.w, 0u, 0u);
  var carry = vec2u();
#for J 2
  carry = vec2u();
#for I 4
  carry = wide_plus(wide_plus(full_product(x[$I], plan_words(4)[$J]), vec2u(carry.y, 0)), vec2u(sum[$I + $J], 0));
  sum[$I + $J] = carry.x;
#end
  sum[4 + $J] = carry.y;
#end
  let value = wide_plus(plan_words(3), vec2u(sum[4], sum[5]));
#if WIDE
  out_set(index, value);
#else
  out_set(index, bitcast<i32>(value.x));
#end
}
#end

#if !BLOCKS !INTEGERS
const LEAST_REJECTING_MEAN = 10;

// In [0, 1) and in (0, 1].
fn next_pair() -> vec2<R> {
  let block = next_block();
  return vec2(below_one(block.xy), positive(block.zw));
}

fn log_excess(t: R) -> R {
  if abs(t) > 0.25 { return logarithm(1 + t) - t; }
  let s = quotient(t, 2 + t);
  return s * (2 * atanh_excess(s) - t);
}

// 1 - exp(-x), for x >= 0.
fn below_one_by(x: R) -> R {
  if x > 0.35 { return 1 - exponential(-x); }
  var y = R(1);
#for I 13
  y = 1 - y * x * R(1.0 / (14.0 - $I.0));
#end
  return x * y;
}

// A factor and an exponent.
fn gamma(k: R) -> vec2<R> {
  let d = select(k, k + 1, k < 1) - R(1.0 / 3.0);
  let c = quotient(R(1), 3 * square_root(d));
  var second = vec2<R>();
  var y = R();
  loop {
    let first = next_pair();
    second = next_pair();
    let x = normal_pair(first.y, first.x).x;
    y = c * x;
    let w = y * (3 + y * (3 + y));
    if min(y, w) > -1 && logarithm(second.y) < x * x / 2 + d * log_excess(w) { break; }
  }
  return vec2(d * (1 + y) * (1 + y) * (1 + y), select(R(), quotient(logarithm(1 - second.x), k), k < 1));
}

fn log_poisson(k: R, gap: R) -> R {
  if k < 16 {
    var factorial = R(1);
    for (var i = R(2); i <= k; i += 1) { factorial *= i; }
    return k * logarithm(k + gap) - (k + gap) - logarithm(factorial);
  }
  let r = 1 / (k * k);
  let series = R(1.0 / 12.0) - r * (R(1.0 / 360.0) - r * (R(1.0 / 1260.0) - r * (R(1.0 / 1680.0) - r / 1188)));
  return k * log_excess(quotient(gap, k)) - logarithm(TWO_PI * k) / 2 - series / k;
}

fn invert(first: R, top: R, step: R, most: R) -> R {
  var k = R();
  var rest = next_pair().x;
  var probability = first;
  while rest >= probability {
    rest -= probability;
    probability *= quotient(top - k * step, k + 1);
    k += 1;
    if k > min(most, R(100)) {
      k = R();
      rest = next_pair().x;
      probability = first;
    }
  }
  return k;
}

struct Hat { a: R, b: R, shift: R, height: R, squeeze: R }

fn weight(k: R, mean: R, most: R) -> R {
#if BINOMIAL
  return log_poisson(k, mean - k) + log_poisson(most - k, k - mean);
#else
  return log_poisson(k, mean - k);
#end
}

// The logarithmic probability of k is its weight less `top`.
fn reject(hat: Hat, mean: R, most: R, top: R) -> R {
  let whole = floor(mean);
  var k = R();
  loop {
    let pair = next_pair();
    let u = pair.x - 0.5;
    let edge = 0.5 - abs(u);
    if edge == 0 { continue; }
    k = whole + floor((quotient(2 * hat.a, edge) + hat.b) * u + (mean - whole + hat.shift));
    if k < 0 || k > most { continue; }
    if edge >= 0.07 && pair.y <= hat.squeeze { break; }
    if logarithm(pair.y * hat.height / (hat.a / (edge * edge) + hat.b)) <= weight(k, mean, most) - top { break; }
  }
  return k;
}

fn binomial(n: R, p: R) -> R {
  let mean = n * p;
  if mean < LEAST_REJECTING_MEAN {
    return invert(exponential(n * (log_excess(-p) - p)), quotient(mean, 1 - p), quotient(p, 1 - p), n);
  }
  let spread = square_root(mean * (1 - p));
  let b = 1.15 + 2.53 * spread;
  let hat = Hat(0.0248 * b + 0.01 * p - 0.0873, b, 0.5, (2.83 + 5.1 / b) * spread, 0.92 - 4.2 / b);
  return reject(hat, mean, n, weight(floor(mean + p), mean, n));
}

fn with_parameters(a: R, b: R) -> R {
#if BERNOULLI
  return select(R(), R(1), next_pair().x < a);
#end
#if GAMMA
  let x = gamma(a);
  return x.x * exponential(x.y);
#end
#if LOGGAMMA
  let x = gamma(a);
  return logarithm(x.x) + x.y;
#end
#if FISHER
  let first = gamma(a);
  let second = gamma(b);
  let top = quotient(first.x, a);
  let bottom = quotient(second.x, b);
  if first.y == second.y { return quotient(top, bottom); }
  return times_exp(R(1), logarithm(top) - logarithm(bottom) + (first.y - second.y));
#end
#if STUDENT
  let pair = next_pair();
  let x = quotient(abs(logarithm(pair.y)), a);
  return times_exp(on_circle(pair.x).x * square_root(a * below_one_by(2 * x)), x);
#end
#if BETA
  let first = gamma(a);
  let second = gamma(b);
  let top = max(first.y, second.y);
  let x = first.x * exponential(first.y - top);
  return quotient(x, x + second.x * exponential(second.y - top));
#end
#if POISSON
  let most = 2 * a + 1000;
  if a < LEAST_REJECTING_MEAN { return invert(exponential(-a), a, R(), most); }
  let width = 0.931 + 2.53 * square_root(a);
  let hat = Hat(0.02483 * width - 0.059, width, 0.43, 1.1239 + 1.1328 / (width - 3.4), 0.9277 - 3.6224 / (width - 2));
  return reject(hat, a, most, R());
#end
#if BINOMIAL
  let rarer = binomial(a, min(b, 1 - b));
  return select(rarer, a - rarer, b > 0.5);
#end
}

fn draw_unit(index: i32) {
  var rest = index;
  var at = vec2i();
  for (var d = plan_at(10) - 1; d >= 0; d--) {
    let size = plan_at(12 + 6 * d);
    at += rest % size * vec2(plan_at(14 + 6 * d), plan_at(16 + 6 * d));
    rest /= size;
  }
  out_set(index, stretched(with_parameters(a_get(at.x), b_get(at.y))));
}
#end

fn run() {
#if seed
  start_substream(seed_get(0), plan_words(1), grid_thread());
#else
  start_substream(plan_words(0), plan_words(1), grid_thread());
#end
  for (var i = 0; i < $RUN && grid_thread() * $RUN + i < args.units; i++) {
    draw_unit(grid_thread() * $RUN + i);
  }
}
