// What translated formulas call and the other files lack; see backend/math/special/dialect.hpp.

#include arrays/algebraic
#include arrays/transcendental
#include arrays/special

alias Point = vec2<R>;

#if SOFTWARE
// See common/loop_check.wgsl.
const most_passes = R(65535);
#else
const most_passes = R(1e9);
#end

#if DOUBLE
const underflow_error = R(0x1p-1072);
#else
// A GPU may flush a subnormal factor of the result to zero.
const underflow_error = R(16 * SMALLEST_NORMAL);
#end

const pi = R(PI);
const log_of_two = R(LN_TWO);
const machine_epsilon = EPSILON;
const smallest_normal = R(SMALLEST_NORMAL);
const stirling_start = R(STIRLING_START);

fn unbounded() -> R { return real_infinity(); }
fn alternating(n: R) -> R { return select(R(1), R(-1), is_odd(n)); }
fn rounded_product(a: R, b: R) -> R { return settled(settled(a) * settled(b)); }
fn exponent_of(x: R) -> R { return R(exponent_field(x) - BIAS); }
fn doubled(x: R, count: R) -> R { return real_ldexp(x, i32(clamp(count, -4096, 4096))); }
