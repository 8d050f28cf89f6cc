// Each function states only its partial derivatives, from which both rules follow.

#include "elementwise/special/derivative.hpp"

#include <array>
#include <limits>
#include <numbers>

#include "array/storage.hpp"
#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "elementwise/special_slopes.hpp"
#include "tercet/grids.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/special.hpp"

namespace tercet::detail {

namespace {

using special::hyp1f1;
using special::hyp2f1;

constexpr double pi = std::numbers::pi;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Which derivative is asked for, and where. It gives the half types as float32.
struct Slope {
  const ops::Invocation& call;
  /// The position of the result, and that of the operand.
  int of;
  int by;

  Array operand(int i) const { return input_of(call, i, real_dtype(result().dtype())); }
  Array result(int i = 0) const { return widened(*array_at(call.results, i)); }
};

using Partial = Array (*)(const Slope& slope);

template <Partial partial>
ops::Values pull_back(const ops::Invocation& call, const ops::Values& cotangents) {
  ops::Values gradients(call.operands.size());
  for (int by = 0; by < std::ssize(gradients); ++by) {
    if (!wants(call, by) || !is_floating(array_at(call.operands, by)->dtype())) continue;
    Sum terms;
    for (int of = 0; of < std::ssize(cotangents); ++of) {
      if (const Array* g = array_at(cotangents, of)) {
        terms.add(real(*g * conjugated(partial({call, of, by}))));
      }
    }
    gradients[by] = terms.value();
  }
  return gradients;
}

template <Partial partial>
ops::Values push_forward(const ops::Invocation& call, const ops::Values& tangents) {
  ops::Values results(call.results.size());
  for (int of = 0; of < std::ssize(results); ++of) {
    Sum terms;
    for (int by = 0; by < std::ssize(tangents); ++by) {
      if (const Array* t = array_at(tangents, by)) terms.add(*t * partial({call, of, by}));
    }
    results[of] = terms.value();
  }
  return results;
}

template <Partial partial>
constexpr Derivative rules_from{pull_back<partial>, push_forward<partial>};

/// `factor * value`, but 0 where the factor is 0 and the value is not finite.
Array times_unless_zero(const Array& factor, const Array& value) {
  return factor * where(equal(factor, 0) & ~isfinite(value), 0, value);
}

/// The derivative by a parameter, which has no closed form, from central differences of order 8.
/// It is NaN where those of order 6 disagree. A `lower` parameter has poles at 0, -1 and so on.
Array parameter_slope(const Array& given, bool lower, FunctionRef<Array(const Array&)> function) {
  constexpr std::array eighth{4. / 5, -1. / 5, 4. / 105, -1. / 280};
  constexpr std::array sixth{3. / 4, -3. / 20, 1. / 60, 0.};
  const Array p = precise(given);
  const bool doubles = p.dtype() == DType::float64;
  const Array to_pole = lower ? clip(abs(p - minimum(round(p), 0)), {}, 1) : ones_like(p);
  const Array step = exp2(floor(log2(to_pole)) - (doubles ? 7 : 4));
  Sum slope;
  Sum doubt;
  Array size;
  for (int k = 3; k >= 0; --k) {
    const Array above = function(p + step * (k + 1));
    const Array rise = above - function(p - step * (k + 1));
    slope.add(rise * eighth.at(k));
    doubt.add(rise * (eighth.at(k) - sixth.at(k)));
    size = abs(above) * step;
  }
  const Array trusted = (abs(*slope.get()) + size / 64) * (doubles ? 1e-7 : 1e-3);
  return (*slope.get() / step *
          where(greater(abs(*doubt.get()), trusted), not_a_number, ones_like(p)))
      .astype(given.dtype());
}

Array gammaincinv_slope(const Slope& s) {
  const Array density = gammainc_slope(false, s.operand(0), s.result());
  if (s.by == 1) return reciprocal(density);
  const Array by_shape = gammainc_slope(true, s.operand(0), s.result());
  return -by_shape / where(equal(by_shape, 0), 1, density);
}

Array betaincinv_slope(const Slope& s) {
  const auto by = [&](int i) { return betainc_slope(i, s.operand(0), s.operand(1), s.result()); };
  if (s.by == 2) return reciprocal(by(2));
  const Array by_shape = by(s.by);
  return -by_shape / where(equal(by_shape, 0), 1, by(2));
}

// The usual formulas, in K and E, cancel at m = 0. Past 1 there is no derivative, as no value.

Array within_one(const Array& m) { return where(greater(m, 1), not_a_number, m); }

Array ellipk_slope(const Slope& s) {
  return hyp2f1(1.5, 1.5, 2, within_one(s.operand(0))) * (pi / 8);
}
Array ellipe_slope(const Slope& s) {
  return hyp2f1(0.5, 1.5, 2, within_one(s.operand(0))) * (-pi / 8);
}

Array hyp1f1_slope(const Slope& s) {
  const Array a = s.operand(0);
  const Array b = s.operand(1);
  const Array x = s.operand(2);
  if (s.by == 2) return times_unless_zero(a / b, hyp1f1(a + 1, b + 1, x));
  return parameter_slope(s.operand(s.by), s.by == 1, [&](const Array& p) {
    return s.by == 0 ? hyp1f1(p, b, x) : hyp1f1(a, p, x);
  });
}

Array hyp2f1_slope(const Slope& s) {
  std::array v{s.operand(0), s.operand(1), s.operand(2), s.operand(3)};
  const auto& [a, b, c, x] = v;
  if (s.by == 3) return times_unless_zero(a * b / c, hyp2f1(a + 1, b + 1, c + 1, x));
  return parameter_slope(s.operand(s.by), s.by == 2, [&](const Array& p) {
    return hyp2f1(s.by == 0 ? p : v[0], s.by == 1 ? p : v[1], s.by == 2 ? p : v[2], v[3]);
  });
}

Array airy_slope(const Slope& s) {
  return s.of % 2 == 0 ? s.result(s.of + 1) : s.operand(0) * s.result(s.of - 1);
}

Array fresnel_slope(const Slope& s) {
  const Array x = s.operand(0);
  // With x = n + f, the phase x² is (n mod 2) + f (2 n + f) right angles, less whole turns.
  const Array n = round(x);
  const Array f = x - n;
  const Array phase = (remainder(n, 2) + f * (2 * n + f)) * (pi / 2);
  return s.of == 0 ? sin(phase) : cos(phase);
}

[[noreturn]] void refuse_count(std::string_view operation, std::string_view what) {
  fail<Unsupported>("{}: {} is whole, and so has no derivative", operation, what);
}

Array legendre_slope(const Slope& s) {
  if (s.by == 0) refuse_count("lpmv", "the order");
  const auto [slopes, drops, whole] = option_of<LegendreVariant>(s.call);
  const Operand m = operand_at(s.call.operands, 0);
  const Operand v = operand_at(s.call.operands, 1);
  const Array x = s.operand(2);
  if (s.by == 1) {
    const LegendreVariant any_degree{slopes, drops};
    return parameter_slope(s.operand(1), false,
                           [&](const Array& p) { return legendre(m, p, x, any_degree); });
  }
  Array smooth = legendre(m, v, x, {slopes + 1, drops, whole});
  if (m.array() == nullptr && m.scalar().value() == 0.0) return smooth;
  const Array sines = abs(s.operand(0)) - 2 * drops;
  return smooth - sines * x * legendre(m, v, x, {slopes, drops + 1, whole});
}

/// By theta, from the harmonics of the two neighbouring orders, which holds at the poles too.
Array harmonic_slope(const Slope& s) {
  if (s.by < 2) refuse_count("sph_harm_y", s.by == 0 ? "the degree" : "the order");
  const std::complex<double> i(0, 1);
  const Array n = s.operand(0);
  const Array m = s.operand(1);
  if (s.by == 3) return s.result() * (m * i);
  const Array theta = s.operand(2);
  const Array phi = s.operand(3);
  const auto neighbour = [&](int side) {
    const Array ladder = sqrt(maximum((n - side * m) * (n + side * m + 1), 0));
    return special::sph_harm_y(n, m + side, theta, phi) * exp(phi * (i * (-1.0 * side))) * ladder;
  };
  return (neighbour(1) - neighbour(-1)) * copysign(0.5, sin(theta));
}

}  // namespace

const Derivative gammaincinv_derivative = rules_from<gammaincinv_slope>;
const Derivative betaincinv_derivative = rules_from<betaincinv_slope>;
const Derivative ellipk_derivative = rules_from<ellipk_slope>;
const Derivative ellipe_derivative = rules_from<ellipe_slope>;
const Derivative hyp1f1_derivative = rules_from<hyp1f1_slope>;
const Derivative hyp2f1_derivative = rules_from<hyp2f1_slope>;
const Derivative airy_derivative = rules_from<airy_slope>;
const Derivative fresnel_derivative = rules_from<fresnel_slope>;
const Derivative legendre_derivative = rules_from<legendre_slope>;
const Derivative harmonic_derivative = rules_from<harmonic_slope>;

}  // namespace tercet::detail
