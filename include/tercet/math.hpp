#pragma once

// The functions of the array API standard beyond arithmetic. The rules of elementwise.hpp hold.

#include <optional>

#include "tercet/elementwise.hpp"

namespace tercet {

// Of real and complex values; integers give float64. A real argument outside the domain gives NaN.
// Branch cuts and infinities are C99's. WebGPU throws Unsupported for float64 and complex128, and
// of complex64 has `exp` and `log` only.
/// e to the power x.
TERCET_API Array exp(const Array& x);
/// 2 to the power x.
TERCET_API Array exp2(const Array& x);
/// exp(x) - 1, accurate near 0.
TERCET_API Array expm1(const Array& x);
/// Natural logarithms.
TERCET_API Array log(const Array& x);
/// log(1 + x), accurate near 0.
TERCET_API Array log1p(const Array& x);
/// Logarithms to base 2.
TERCET_API Array log2(const Array& x);
/// Logarithms to base 10.
TERCET_API Array log10(const Array& x);
/// Sines.
TERCET_API Array sin(const Array& x);
/// Cosines.
TERCET_API Array cos(const Array& x);
/// Tangents.
TERCET_API Array tan(const Array& x);
/// Hyperbolic sines.
TERCET_API Array sinh(const Array& x);
/// Hyperbolic cosines.
TERCET_API Array cosh(const Array& x);
/// Hyperbolic tangents.
TERCET_API Array tanh(const Array& x);
/// Inverse sines.
TERCET_API Array asin(const Array& x);
/// Inverse cosines.
TERCET_API Array acos(const Array& x);
/// Inverse tangents.
TERCET_API Array atan(const Array& x);
/// Inverse hyperbolic sines.
TERCET_API Array asinh(const Array& x);
/// Inverse hyperbolic cosines.
TERCET_API Array acosh(const Array& x);
/// Inverse hyperbolic tangents.
TERCET_API Array atanh(const Array& x);
/// a to the power b. An integer power wraps. A negative one is refused as a number, and rounded
/// toward zero in an array. A square works on every device.
TERCET_API Array pow(Operand a, Operand b);

// As those, of real values only.
/// The angle of each point (b, a).
TERCET_API Array atan2(Operand a, Operand b);
/// log(exp(a) + exp(b)), without overflow in between.
TERCET_API Array logaddexp(Operand a, Operand b);
/// The number next to `a` toward `b`. WebGPU has it for float32 only.
TERCET_API Array nextafter(Operand a, Operand b);

/// x * x.
TERCET_API Array square(const Array& x);
/// 1 / x; integers give float64.
TERCET_API Array reciprocal(const Array& x);
/// -1, 0, 1 or NaN; x / |x| of a complex number.
TERCET_API Array sign(const Array& x);
/// Whether each sign bit is set.
TERCET_API Array signbit(const Array& x);
/// Whether each value is infinite.
TERCET_API Array isinf(const Array& x);
/// The magnitude of a with the sign of b.
TERCET_API Array copysign(Operand a, Operand b);
/// 1 / sqrt(x).
TERCET_API Array rsqrt(const Array& x);
/// Real cube roots, of negative numbers too.
TERCET_API Array cbrt(const Array& x);
/// The arguments of complex numbers, from -pi to pi or in degrees. That of a real one is 0 or pi.
TERCET_API Array angle(const Array& z, bool deg = false);
/// sqrt(a² + b²), without overflow in between.
TERCET_API Array hypot(Operand a, Operand b);

// These keep the dtype.
/// Rounded up.
TERCET_API Array ceil(const Array& x);
/// Rounded down.
TERCET_API Array floor(const Array& x);
/// Rounded toward zero.
TERCET_API Array trunc(const Array& x);
/// Rounded to the nearest integer; halves to the even one.
TERCET_API Array round(const Array& x);

// As Python's // and %. An integer over zero gives 0 for both.
/// a // b; an integer over zero gives 0.
TERCET_API Array floor_divide(Operand a, Operand b);
/// a % b, with the sign of b.
TERCET_API Array remainder(Operand a, Operand b);

// Of integers and bools.
/// a & b.
TERCET_API Array bitwise_and(Operand a, Operand b);
/// a | b.
TERCET_API Array bitwise_or(Operand a, Operand b);
/// a ^ b.
TERCET_API Array bitwise_xor(Operand a, Operand b);
/// ~x.
TERCET_API Array bitwise_invert(const Array& x);

// Of integers. A count that is negative, or at least the width, shifts every bit out.
/// a << b.
TERCET_API Array bitwise_left_shift(Operand a, Operand b);
/// a >> b.
TERCET_API Array bitwise_right_shift(Operand a, Operand b);

// Any nonzero value is true.
/// Whether both are nonzero.
TERCET_API Array logical_and(Operand a, Operand b);
/// Whether either is nonzero.
TERCET_API Array logical_or(Operand a, Operand b);
/// Whether exactly one is nonzero.
TERCET_API Array logical_xor(Operand a, Operand b);
/// Whether each value is zero.
TERCET_API Array logical_not(const Array& x);

/// `a` where `condition` is nonzero, else `b`. All three broadcast, and both may be numbers.
TERCET_API Array where(const Array& condition, Operand a, Operand b);
/// A new array, minimum(maximum(x, low), high); a bound that is unset does not apply.
TERCET_API Array clip(const Array& x, std::optional<Operand> low, std::optional<Operand> high);

inline Array operator%(Operand a, Operand b) { return remainder(a, b); }
inline Array operator&(Operand a, Operand b) { return bitwise_and(a, b); }
inline Array operator|(Operand a, Operand b) { return bitwise_or(a, b); }
inline Array operator^(Operand a, Operand b) { return bitwise_xor(a, b); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }

// In place, as `+=`.
TERCET_API void operator%=(const Array& a, Operand b);
TERCET_API void operator&=(const Array& a, Operand b);
TERCET_API void operator|=(const Array& a, Operand b);
TERCET_API void operator^=(const Array& a, Operand b);
TERCET_API void operator<<=(const Array& a, Operand b);
TERCET_API void operator>>=(const Array& a, Operand b);
TERCET_API void floor_divide_in_place(const Array& a, Operand b);
TERCET_API void pow_in_place(const Array& a, Operand b);

}  // namespace tercet
