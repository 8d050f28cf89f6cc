// A thread owns an element. The constants are those of math/curves.hpp.

#include arrays/functions

#if !RELU !LEAKY_RELU
// The logistic function and its slope, from an exponential that cannot overflow.
fn logistic_pair(u: T) -> vec2<T> {
  let small = math_exp(-abs(u));
  let share = quotient(1, 1 + small);
  return vec2(select(share, small * share, u < 0), small * share * share);
}
#end

// The curve and its slope.
fn curve_at(x: T) -> vec2<T> {
  let low = max(x, T(-1000));
  let near = min(low, T(1000));
#if RELU
  return select(vec2<T>(), vec2(x, 1), x > 0);
#end
#if LEAKY_RELU
  return select(args.parameter * vec2(x, 1), vec2(x, 1), x > 0);
#end
#if ELU
  return select(args.parameter * vec2(math_expm1(near), math_exp(near)), vec2(x, 1), x > 0);
#end
#if SIGMOID
  return logistic_pair(near);
#end
#if SILU
  let s = logistic_pair(near);
  return vec2(low * s.x, s.x + near * s.y);
#end
#if TANH
  return vec2(math_tanh(near), 4 * logistic_pair(near + near).y);
#end
#if GELU
  let a = near * -0.70710678118654752;
  let below = ($OP) / 2;
  return vec2(low * below, below + near * math_exp(near * near / -2) * 0.39894228040143268);
#end
#if GELU_TANH
  let cubic = near * near * (1.5957691216057308 * 0.044715);
  let s = logistic_pair(near * (1.5957691216057308 + cubic));
  return vec2(low * s.x, s.x + near * (1.5957691216057308 + 3 * cubic) * s.y);
#end
#if SOFTPLUS
  let u = x * args.parameter;
  if u > args.threshold { return vec2(x, 1); }
  return vec2(quotient(max(u, T()) + math_log1p(math_exp(-abs(u))), args.parameter), logistic_pair(u).x);
#end
}

fn run() {
  let e = grid_thread();
  if e >= args.x.rows * args.x.cols { return; }
  let i = e / args.x.cols;
  let j = e % args.x.cols;
  let x = x_at(0, i, j);
  var value = select(curve_at(x)[$SLOPE], x, is_nan(x));
#if RELU SLOPE
  if is_nan(x) { value = T(1); }
#end
#if factor
#if RELU SLOPE
  value = select(factor_at(0, i, j), value, value == 0);
#else
  value *= factor_at(0, i, j);
#end
#end
#if second
  value *= second_at(0, i, j);
#end
  out_put(0, i, j, value);
}
