#pragma once

// SciPy's special functions, of real values. The rules of elementwise.hpp hold; integers give
// float64, and an argument outside the domain gives NaN. WebGPU throws Unsupported for float64.

#include "tercet/elementwise.hpp"

namespace tercet::special {

/// The error function.
TERCET_API Array erf(const Array& x);
/// 1 - erf(x), accurate where it is small.
TERCET_API Array erfc(const Array& x);
/// The inverse of `erf`.
TERCET_API Array erfinv(const Array& x);

/// The gamma function; NaN at the negative integers.
TERCET_API Array gamma(const Array& x);
/// log |gamma(x)|.
TERCET_API Array gammaln(const Array& x);
/// The derivative of `gammaln`.
TERCET_API Array digamma(const Array& x);
/// gamma(a) gamma(b) / gamma(a + b), without overflow in between. NaN if `a` or `b` is a negative
/// integer.
TERCET_API Array beta(Operand a, Operand b);

/// The regularized lower incomplete gamma function, P(a, x).
TERCET_API Array gammainc(Operand a, Operand x);
/// 1 - P(a, x), accurate where it is small.
TERCET_API Array gammaincc(Operand a, Operand x);
/// The regularized incomplete beta function, for positive `a` and `b`. NaN if both are so large
/// that its continued fraction does not converge.
TERCET_API Array betainc(Operand a, Operand b, Operand x);

/// The Bessel function of the first kind, of order 0.
TERCET_API Array j0(const Array& x);
/// The Bessel function of the first kind, of order 1.
TERCET_API Array j1(const Array& x);
/// The Bessel function of the second kind, of order 0.
TERCET_API Array y0(const Array& x);
/// The Bessel function of the second kind, of order 1.
TERCET_API Array y1(const Array& x);

/// The modified Bessel function of the first kind, of order 0.
TERCET_API Array i0(const Array& x);
/// The modified Bessel function of the first kind, of order 1.
TERCET_API Array i1(const Array& x);
/// The modified Bessel function of the second kind, of order 0.
TERCET_API Array k0(const Array& x);
/// The modified Bessel function of the second kind, of order 1.
TERCET_API Array k1(const Array& x);

}  // namespace tercet::special
