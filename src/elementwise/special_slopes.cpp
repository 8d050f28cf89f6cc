#include "elementwise/special_slopes.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "core/fail.hpp"
#include "elementwise/map.hpp"
#include "elementwise/rules.hpp"
#include "op/observer.hpp"
#include "tercet/grids.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"
#include "tercet/special.hpp"

namespace tercet::detail {

namespace {

using special::digamma;
using special::gammaln;

constexpr double pi = std::numbers::pi;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The coefficients start with the constant one, and there are at least two.
Array polynomial(const std::vector<double>& coefficients, const Array& x) {
  Array value = x * coefficients.back();
  for (std::size_t k = coefficients.size() - 2; k > 0; --k) value = (value + coefficients[k]) * x;
  return value + coefficients[0];
}

Array whole_power(const Array& x, int exponent) {
  return exponent == 1 ? x : x * whole_power(x, exponent - 1);
}

/// The sum of (x + k)^-s over all k from 0, for positive x: the first terms, and then Euler and
/// Maclaurin's formula for the rest.
Array hurwitz_zeta(int s, const Array& x) {
  // B(2k) / (2k)!, from k = 1.
  constexpr std::array bernoulli{1.0 / 12,          -1.0 / 720,
                                 1.0 / 30240,       -1.0 / 1209600,
                                 1.0 / 47900160,    -691.0 / 1307674368000,
                                 1.0 / 74724249600, -3617.0 / 10670622842880000.0};
  const int direct = (x.dtype() == DType::float64 ? 9 : 2) + s;
  std::vector<double> coefficients{1.0 / (s - 1)};
  double rising = s;
  for (const double each : bernoulli) {
    const auto k = static_cast<double>(coefficients.size());
    coefficients.push_back(each * rising);
    rising *= (s + 2 * k - 1) * (s + 2 * k);
  }
  const Array step = reciprocal(x + direct);
  Array total = whole_power(step, s - 1) * (polynomial(coefficients, square(step)) + step * 0.5);
  for (int k = direct - 1; k >= 0; --k) total = total + whole_power(reciprocal(x + k), s);
  return total;
}

/// Derivative number `order` of the cotangent, as a polynomial in the cotangent.
std::vector<double> cotangent_derivative(int order) {
  std::vector<double> coefficients{0, 1};
  for (int n = 0; n < order; ++n) {
    std::vector<double> next(coefficients.size() + 1);
    for (std::size_t k = 1; k < coefficients.size(); ++k) {
      next[k - 1] -= static_cast<double>(k) * coefficients[k];
      next[k + 1] -= static_cast<double>(k) * coefficients[k];
    }
    coefficients = std::move(next);
  }
  return coefficients;
}

/// Negative arguments are reflected.
Array run_polygamma(const OpContext& /*call*/, const Array& x, int order) {
  return in_one_pass(x, [&] {
    const Array reflects = less(x, 0);
    const Array series =
        hurwitz_zeta(order + 1, where(reflects, 1 - x, x)) * std::tgamma(order + 1);
    const Array cotangent = reciprocal(tan((x - round(x)) * pi));
    const Array poles =
        polynomial(cotangent_derivative(order), cotangent) * std::pow(pi, order + 1);
    return where(reflects, -series - poles, order % 2 == 1 ? series : -series);
  });
}

ops::Values times_next_order(const ops::Invocation& call, const ops::Values& given) {
  return {*array_at(given, 0) * polygamma(option_of<int>(call) + 1, *array_at(call.operands, 0))};
}

constexpr Derivative polygamma_derivative{times_next_order, times_next_order, reads::operands};
const Primitive polygamma_op("polygamma", {.fusible = true}, like_first, run_polygamma, nullptr,
                             polygamma_derivative);

/// `factor log(x)`, but 0 where both are.
Array times_log(const Array& factor, const Array& x) {
  return factor * log(where(equal(factor, 0) & equal(x, 0), 1, x));
}

Array log_beta(const Array& a, const Array& b) { return gammaln(a) + gammaln(b) - gammaln(a + b); }

/// How many steps bring a series or a continued fraction with such parameters to rounding level.
int steps_for(const char* operation, const Array& parameters, double least, double per_root) {
  // The steps are separate calls, so a million terms would seem to hang.
  constexpr double largest_parameter = 1e8;
  const Unobserved unobserved;
  const double largest = parameters.size() > 0 ? max(parameters).item<double>() : 0;
  if (largest > largest_parameter) {
    fail<Unsupported>("{}: the derivative by a parameter needs parameters up to {:g}, not {:g}",
                      operation, largest_parameter, largest);
  }
  return static_cast<int>(least + per_root * std::sqrt(largest));
}

/// A value, and its derivative by one parameter.
struct Dual {
  Array value;
  Array slope;

  /// `start + numerator / *this`: one step of a continued fraction, from its tail.
  Dual under(const Dual& numerator, const Operand& start, const Operand& start_slope) const {
    const Array quotient = numerator.value / value;
    return {start + quotient, start_slope + (numerator.slope - quotient * slope) / value};
  }
};

/// From P = xᵃ e⁻ˣ / gamma(a + 1) (1 + x / (a + 1) (1 + x / (a + 2) (...))), for x < a + 1.
Array gamma_series_slope(const Array& a, const Array& x, int steps) {
  Dual sum{ones_like(x), zeros_like(x)};
  for (int k = steps; k > 0; --k) {
    const Array share = reciprocal(a + k);
    const Array ratio = x * share;
    sum = {1 + ratio * sum.value, ratio * (sum.slope - share * sum.value)};
  }
  return exp(a * log(x) - x - gammaln(a + 1)) * (sum.slope + sum.value * (log(x) - digamma(a + 1)));
}

/// From Legendre's fraction 1 - P = xᵃ e⁻ˣ / gamma(a) / f, for the other x.
Array gamma_fraction_slope(const Array& a, const Array& x, int steps) {
  const Array gap = x - a;
  const Array one = ones_like(a);
  Dual f{gap + (2 * steps + 1), -one};
  for (int k = steps; k > 0; --k) f = f.under({(a - k) * k, one * k}, gap + (2 * k - 1), -1);
  return exp(a * log(x) - x - gammaln(a)) / f.value * (f.slope / f.value + digamma(a) - log(x));
}

Array gammainc_by_parameter(const Array& given_a, const Array& given_x) {
  // Each formula gets harmless arguments where it does not apply.
  const Array is_flat = equal(given_x, 0) | isinf(given_x) | isinf(given_a);
  const Array is_valid = greater_equal(given_a, 0) & greater_equal(given_x, 0);
  const Array a = where(is_valid & ~is_flat, given_a, 1);
  const Array x = where(is_valid & ~is_flat, given_x, 1);
  const Array is_low = less(x, a + 1);
  const Array slope =
      where(is_low, gamma_series_slope(a, where(is_low, x, a), steps_for("gammainc", a, 25, 9)),
            gamma_fraction_slope(a, where(is_low, a + 1, x), steps_for("gammainc", a, 110, 2)));
  return where(is_valid, where(is_flat, 0, slope), not_a_number);
}

/// The derivative of I = xᵃ (1 - x)ᵇ / (a beta(a, b) f) along (da, db), where f is the usual
/// continued fraction. It converges for x below (a + 1) / (a + b + 2).
Array beta_fraction_slope(const Array& a, const Array& b, const Array& x, const Array& da,
                          const Array& db) {
  const Array both = a + b;
  Dual f{ones_like(x), zeros_like(x)};
  for (int m = steps_for("betainc", both, 110, 2); m >= 0; --m) {
    const Array low = a + 2 * m;
    const Array high = low + 1;
    const Array odd = -(a + m) / low * (both + m) / high * x;
    f = f.under({odd, odd * (1 / (both + m) + da * (m / (a + m) / low - 1 / high))}, 1, 0);
    if (m == 0) break;
    const Array factor = x * m / low / (low - 1);
    const Array even = factor * (b - m);
    f = f.under({even, db * factor - da * even * (1 / low + 1 / (low - 1))}, 1, 0);
  }
  const Array value = exp(a * log(x) + b * log1p(-x) - log_beta(a, b)) / a / f.value;
  return value * (da * (log(x) - digamma(a + 1)) + db * (log1p(-x) - digamma(b)) + digamma(both) -
                  f.slope / f.value);
}

Array betainc_by_parameter(bool by_a, const Array& given_a, const Array& given_b,
                           const Array& given_x) {
  const Array is_valid = greater(given_a, 0) & greater(given_b, 0) & isfinite(given_a + given_b) &
                         greater_equal(given_x, 0) & less_equal(given_x, 1);
  const Array is_inside = is_valid & greater(given_x, 0) & less(given_x, 1);
  const Array a = where(is_inside, given_a, 1);
  const Array b = where(is_inside, given_b, 1);
  const Array x = where(is_inside, given_x, 0.25);
  // I(a, b, x) = 1 - I(b, a, 1 - x).
  const Array swaps = greater(x * (a + b + 2), a + 1);
  const Array by_first = (by_a ? ~swaps : swaps).astype(x.dtype());
  const Array slope = beta_fraction_slope(where(swaps, b, a), where(swaps, a, b),
                                          where(swaps, 1 - x, x), by_first, 1 - by_first);
  return where(is_valid, where(is_inside, where(swaps, -slope, slope), 0), not_a_number);
}

}  // namespace

Array precise(const Array& x) {
  return supports("special.gammaln", DType::float64, x.device()) ? x.astype(DType::float64) : x;
}

Array polygamma(int order, const Array& x) { return apply(polygamma_op, x, order); }

Array log_beta_slope(const Array& a, const Array& b) {
  const Array own = precise(a);
  return (digamma(own) - digamma(own + b)).astype(a.dtype());
}

Array over_argument(MapOp bessel, const Array& x) {
  // Within 1 of 0, these terms of the series in x² reach rounding level.
  constexpr int terms = 10;
  std::vector<double> coefficients{0.5};
  for (int k = 1; k < terms; ++k) {
    coefficients.push_back(coefficients.back() / (bessel == MapOp::j1 ? -4 : 4) / (k * (k + 1)));
  }
  const Array is_near = less(abs(x), 1);
  const Array far = where(is_near, 1, x);
  return where(is_near, polynomial(coefficients, square(where(is_near, x, 0))),
               apply_map(bessel, far) / far);
}

Array gammainc_slope(bool by_a, const Array& a, const Array& x) {
  const Array shape = precise(a);
  if (by_a) return gammainc_by_parameter(shape, precise(x)).astype(a.dtype());
  const Array is_flat = isinf(x) | isinf(a);
  const Array point = where(is_flat, 1, precise(x));
  const Array density = exp(times_log(shape - 1, point) - point - gammaln(shape));
  return where(is_flat, 0, density).astype(a.dtype());
}

Array betainc_slope(int position, const Array& a, const Array& b, const Array& x) {
  const Array p = precise(a);
  const Array q = precise(b);
  const Array point = precise(x);
  if (position < 2) return betainc_by_parameter(position == 0, p, q, point).astype(a.dtype());
  const Array below = (q - 1) * log1p(where(equal(q, 1) & equal(point, 1), 0, -point));
  return exp(times_log(p - 1, point) + below - log_beta(p, q)).astype(a.dtype());
}

}  // namespace tercet::detail
