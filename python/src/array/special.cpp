// `tercet.special`.

#include "tercet/special.hpp"
#include "binding/function.hpp"
#include "modules.hpp"
#include "tercet/creation.hpp"

namespace tercet::python {

namespace {

/// Where all operands are numbers, one becomes an array on the default device.
template <class... Rest>
void def_of_operands(nb::handle m, std::string_view signature, Array (*function)(Operand, Rest...),
                     const char* doc) {
  def(
      m, signature,
      [function](Operand first, Rest... rest) {
        if (first.array() != nullptr || (... || (rest.array() != nullptr))) {
          return function(first, rest...);
        }
        return function(full({}, first.scalar()), rest...);
      },
      doc);
}

}  // namespace

void bind_special(nb::handle m) {
  def(m, "erf(x, /)", special::erf, "The error function.");
  def(m, "erfc(x, /)", special::erfc, "1 - erf(x), accurate where it is small.");
  def(m, "erfinv(x, /)", special::erfinv, "The inverse of `erf`.");
  def(m, "gamma(x, /)", special::gamma, "The gamma function; NaN at the negative integers.");
  def(m, "gammaln(x, /)", special::gammaln, "log |gamma(x)|.");
  def(m, "digamma(x, /)", special::digamma, "The derivative of `gammaln`.");
  def_of_operands(
      m, "beta(a, b, /)", special::beta,
      "gamma(a) gamma(b) / gamma(a + b), without overflow in between. NaN if `a` or `b` is "
      "a negative integer.");
  def_of_operands(m, "gammainc(a, x, /)", special::gammainc,
                  "The regularized lower incomplete gamma function, P(a, x).");
  def_of_operands(m, "gammaincc(a, x, /)", special::gammaincc,
                  "1 - P(a, x), accurate where it is small.");
  def(m, "j0(x, /)", special::j0, "The Bessel function of the first kind, of order 0.");
  def(m, "j1(x, /)", special::j1, "The Bessel function of the first kind, of order 1.");
  def(m, "y0(x, /)", special::y0, "The Bessel function of the second kind, of order 0.");
  def(m, "y1(x, /)", special::y1, "The Bessel function of the second kind, of order 1.");
  def(m, "i0(x, /)", special::i0, "The modified Bessel function of the first kind, of order 0.");
  def(m, "i1(x, /)", special::i1, "The modified Bessel function of the first kind, of order 1.");
  def(m, "k0(x, /)", special::k0, "The modified Bessel function of the second kind, of order 0.");
  def(m, "k1(x, /)", special::k1, "The modified Bessel function of the second kind, of order 1.");
  def_of_operands(m, "betainc(a, b, x, /)", special::betainc,
                  "The regularized incomplete beta function of (a, b, x).");
  def_of_operands(m, "gammaincinv(a, y, /)", special::gammaincinv,
                  "The x for which `gammainc(a, x)` is y.");
  def_of_operands(m, "betaincinv(a, b, y, /)", special::betaincinv,
                  "The x for which `betainc(a, b, x)` is y.");
  def(m, "ellipk(m, /)", special::ellipk,
      "The complete elliptic integral of the first kind, of the parameter m = k².");
  def(m, "ellipe(m, /)", special::ellipe,
      "The complete elliptic integral of the second kind, of the parameter m = k².");
  def_of_operands(m, "hyp1f1(a, b, x, /)", special::hyp1f1,
                  "Kummer's confluent hypergeometric function; NaN where it would be inaccurate.");
  def_of_operands(m, "hyp2f1(a, b, c, x, /)", special::hyp2f1,
                  "Gauss's hypergeometric function; NaN where it would be inaccurate.");
  def(
      m, "airy(x, /)",
      [](const Array& x) {
        const auto [ai, aip, bi, bip] = special::airy(x);
        return std::tuple(ai, aip, bi, bip);
      },
      "The Airy functions and their derivatives, as (Ai, Ai', Bi, Bi').");
  def(
      m, "fresnel(x, /)",
      [](const Array& x) {
        const auto [s, c] = special::fresnel(x);
        return std::tuple(s, c);
      },
      "The integrals (S, C) of sin(pi t² / 2) and cos(pi t² / 2) from 0 to x.");
  def_of_operands(m, "eval_legendre(n, x, /)", special::eval_legendre,
                  "The Legendre polynomial of degree n, or the function if n is not whole.");
  def_of_operands(m, "lpmv(m, v, x, /)", special::lpmv,
                  "The associated Legendre function of whole order m and degree v, with the "
                  "Condon-Shortley phase.");
  def_of_operands(m, "sph_harm_y(n, m, theta, phi, /)", special::sph_harm_y,
                  "The spherical harmonic of degree n and order m, at the polar angle theta and "
                  "the azimuth phi.");
}

}  // namespace tercet::python
