#include "special.hpp"

#include <algorithm>
#include <array>

#include "arguments.hpp"
#include "calls.hpp"
#include "tercet/special.hpp"

namespace tercet::python {

namespace {

/// Numbers stay numbers, unless all are; anything else goes to the device of the first Array.
template <class... Objects>
Array apply(auto function, Objects... objects) {
  const std::array<nb::handle, sizeof...(objects)> all{objects...};
  const auto found = std::ranges::find_if(all, get_if<Array>);
  const nb::handle beside = found != all.end() ? *found : nb::none();
  const bool only_numbers = (python_number(objects) && ...);
  std::array<std::optional<Array>, all.size()> held;
  std::size_t next = 0;
  const auto operand = [&](nb::handle object) -> Operand {
    if (const auto number = python_number(object); number && !only_numbers) return *number;
    return held[next++].emplace(to_array(object, beside));
  };
  const std::array operands{operand(objects)...};
  return without_gil([&] { return std::apply(function, operands); });
}

void def(nb::module_& m, const char* name, Array (*function)(const Array&), const char* doc) {
  const auto call = [function](nb::handle object) {
    const Array x = to_array(object);
    return without_gil([&] { return function(x); });
  };
  m.def(name, call, positional(), doc);
}

void def(nb::module_& m, const char* name, Array (*function)(Operand, Operand), const char* doc) {
  const auto call = [function](nb::handle a, nb::handle b) { return apply(function, a, b); };
  m.def(name, call, positional(), positional(), doc);
}

}  // namespace

void bind_special(nb::module_ m) {
  def(m, "erf", special::erf, "The error function.");
  def(m, "erfc", special::erfc, "1 - erf(x), accurate where it is small.");
  def(m, "erfinv", special::erfinv, "The inverse of `erf`.");
  def(m, "gamma", special::gamma, "The gamma function; NaN at the negative integers.");
  def(m, "gammaln", special::gammaln, "log |gamma(x)|.");
  def(m, "digamma", special::digamma, "The derivative of `gammaln`.");
  def(m, "j0", special::j0, "The Bessel function of the first kind, of order 0.");
  def(m, "j1", special::j1, "The Bessel function of the first kind, of order 1.");
  def(m, "y0", special::y0, "The Bessel function of the second kind, of order 0.");
  def(m, "y1", special::y1, "The Bessel function of the second kind, of order 1.");
  def(m, "i0", special::i0, "The modified Bessel function of the first kind, of order 0.");
  def(m, "i1", special::i1, "The modified Bessel function of the first kind, of order 1.");
  def(m, "k0", special::k0, "The modified Bessel function of the second kind, of order 0.");
  def(m, "k1", special::k1, "The modified Bessel function of the second kind, of order 1.");
  def(m, "beta", special::beta, "gamma(a) gamma(b) / gamma(a + b), without overflow in between.");
  def(m, "gammainc", special::gammainc,
      "The regularized lower incomplete gamma function, P(a, x).");
  def(m, "gammaincc", special::gammaincc, "1 - P(a, x), accurate where it is small.");
  m.def(
      "betainc",
      [](nb::handle a, nb::handle b, nb::handle x) { return apply(special::betainc, a, b, x); },
      positional(), positional(), positional(),
      "The regularized incomplete beta function of (a, b, x).");
}

}  // namespace tercet::python
