#pragma once

// SciPy's special functions, of real values. The rules of elementwise.hpp hold; integers give
// float64, and an argument outside the domain gives NaN. So does one at which the value cannot be
// had accurately; docs/special.md has the ranges.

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
/// The x for which `gammainc(a, x)` is y.
TERCET_API Array gammaincinv(Operand a, Operand y);
/// The x for which `betainc(a, b, x)` is y.
TERCET_API Array betaincinv(Operand a, Operand b, Operand y);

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

/// The complete elliptic integral of the first kind, of the parameter m = k², which is at most 1.
TERCET_API Array ellipk(const Array& m);
/// The complete elliptic integral of the second kind, likewise.
TERCET_API Array ellipe(const Array& m);

/// Kummer's confluent hypergeometric function. Infinite if `b` is a pole.
TERCET_API Array hyp1f1(Operand a, Operand b, Operand x);
/// Gauss's hypergeometric function. Infinite if `c` is a pole, and past x = 1 unless it is
/// rational.
TERCET_API Array hyp2f1(Operand a, Operand b, Operand c, Operand x);

/// The Airy functions `ai` and `bi`, and their derivatives `aip` and `bip`.
struct AiryResult {
  Array ai;
  Array aip;
  Array bi;
  Array bip;
};
/// The Airy functions, each followed by its derivative.
TERCET_API AiryResult airy(const Array& x);

/// The integrals `s` of the sine and `c` of the cosine.
struct FresnelResult {
  Array s;
  Array c;
};
/// The integrals of sin(pi t² / 2) and cos(pi t² / 2) from 0 to x.
TERCET_API FresnelResult fresnel(const Array& x);

// For these three, an array of integers as the degree or the order does not decide the precision.

/// The Legendre polynomial of degree `n`, or the Legendre function if `n` is not whole.
TERCET_API Array eval_legendre(Operand n, Operand x);
/// The associated Legendre function of whole order `m` and any degree `v`, for x from -1 to 1, with
/// the Condon-Shortley phase.
TERCET_API Array lpmv(Operand m, Operand v, Operand x);
/// The spherical harmonic of degree `n` and order `m`, at the polar angle `theta` and the azimuth
/// `phi`. It is complex, and 0 if |m| is above n.
TERCET_API Array sph_harm_y(Operand n, Operand m, Operand theta, Operand phi);

}  // namespace tercet::special
