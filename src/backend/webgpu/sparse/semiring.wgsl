// The semirings of backend/math/semiring.hpp, on T: `joined` adds, and `accumulate` adds a product.

#if PLUS_TIMES
fn identity() -> T { return T(); }
fn joined(a: T, b: T) -> T { return plus(a, b); }
fn accumulate(sum: T, a: T, b: T) -> T { return plus_product(sum, a, b); }
#end

#if COMPARES
fn least(a: T, b: T) -> T { return select(a, b, less(b, a) || is_nan(b)); }
fn greatest(a: T, b: T) -> T { return select(a, b, less(a, b) || is_nan(b)); }

// Each of these is the identity of the operation that it is named for.
fn plus_identity() -> T { return T(); }
#if FLOAT
fn least_identity() -> T { return T(bitcast<f32>(0x7f800000u | u32(args.zero))); }
fn greatest_identity() -> T { return T(bitcast<f32>(0xff800000u | u32(args.zero))); }
fn saturating_sum(a: T, b: T) -> T { return a + b; }
#else
fn least_identity() -> T { return T(0xffffffff, 0x7fffffff); }
fn greatest_identity() -> T { return T(0, 0x80000000); }
fn saturating_sum(a: T, b: T) -> T {
  let wrapped = plus(a, b);
  let overflows = ((a.y ^ wrapped.y) & (b.y ^ wrapped.y)) >> 31 != 0;
  return select(wrapped, select(least_identity(), greatest_identity(), a.y >> 31 != 0), overflows);
}
#end

fn identity() -> T { return $RING_SUM_identity(); }
fn joined(a: T, b: T) -> T { return $RING_SUM(a, b); }
fn accumulate(sum: T, a: T, b: T) -> T { return joined(sum, $RING_TERM(a, b)); }
#end
