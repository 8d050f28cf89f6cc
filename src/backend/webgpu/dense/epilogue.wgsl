// How a sum becomes an entry of C, or a partial result.

// Exact for a real factor, even if `x` is infinite.
fn times_factor(x: T, factor: T) -> T {
#if COMPLEX
  if factor.y == 0 { return x * factor.x; }
#end
  return times(x, factor);
}

#if CURVED
// e to the minus x, for x >= 0. WGSL's own has no float64 form, and few digits in float32.
fn decay(x: T) -> T {
  var halvings = i32(min(x, T(800)) * T(1.4426950408889634));
  let r = T(halvings) * T(0.693359375) - min(x, T(800)) - T(halvings) * T(2.1219444005469058e-4);
  var sum = T(1);
  for (var k = 17; k > 0; k--) { sum = 1 + sum * r / T(k); }
  for (var factor = T(0.5); halvings > 0; halvings /= 2) {
    if halvings % 2 == 1 { sum *= factor; }
    factor *= factor;
  }
  return sum;
}

fn logistic(x: T) -> T {
  let e = decay(abs(x));
  return select(T(1), e, x < 0) / (1 + e);
}

fn curve(x: T) -> T {
#if GELU
  return max(x, T(-1000)) * logistic(T(1.5957691216057308) * (x + T(0.044715) * x * x * x));
#end
#if SILU
  return max(x, T(-1000)) * logistic(x);
#end
#if TANH
  // Near zero 1 - e cancels, so there it is Lambert's continued fraction.
  var tail = T(19);
  for (var k = 17; k > 0; k -= 2) { tail = T(k) + min(x * x, T(1)) / tail; }
  let e = decay(2 * abs(x));
  return select(sign(x) * (1 - e) / (1 + e), x / tail, abs(x) < 1);
#end
#if !GELU !SILU !TANH
  return logistic(x);
#end
}
#end

fn write_entry(matrix: i32, i: i32, j: i32, sum: T) {
  if j - i < args.first_diagonal || j - i > args.last_diagonal { return; }
  var value = times_factor(sum, args.alpha);
  if !is_zero(args.beta) { value = plus(value, times_factor(c_at(matrix, i, j), args.beta)); }
#if bias
  value = plus(value, bias_at(matrix, i, j));
#end
#if RELU
  if value < 0 && !is_nan(value) { value = T(); }
#end
#if CURVED
  if !is_nan(value) { value = curve(value); }
#end
  c_put(matrix, i, j, value);
}

fn finish(part: i32, i: i32, j: i32, sum: T) {
  if i >= args.c.rows || j >= args.c.cols { return; }
#if partials
  partials_set((part * args.c.rows + i) * args.c.cols + j, sum);
#else
  write_entry(part, i, j, sum);
#end
}
