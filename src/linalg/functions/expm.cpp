// exp(A) = r(A / 2^s)^(2^s), where r is a diagonal Padé approximant. Each matrix has its own s,
// from the norms of its powers as Al-Mohy and Higham (2009) propose: the norm of A alone can ask
// for so many squarings that no digit is left. A matrix that needs many all the same is stiff, and
// takes Taylor's series and the squarings of stiff_exponential.hpp. The series has no solve, whose
// pivoting would mix the rounding errors of fast rows into slow ones.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "linalg/functions/derivative.hpp"
#include "linalg/functions/stiff_exponential.hpp"
#include "linalg/lu/lu.hpp"
#include "tercet/algebra.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

struct Approximant {
  int degree;
  /// The norm up to which its backward error is below the unit roundoff.
  double reach;
};

constexpr Approximant single_approximants[] = {{3, 0.425}, {5, 1.88}, {7, 3.92}};
constexpr Approximant double_approximants[] = {{3, 0.0149}, {5, 0.253}, {7, 0.95}, {13, 4.25}};
// Each plain squaring may cost a slow rate one bit. A large dense matrix has no such rates, and
// takes a few more for its rounding errors alone.
constexpr int most_plain_by_powers = 5;
constexpr int most_plain_squarings = 10;
// Taylor's series reaches this many halvings less far than the approximant of its degree.
constexpr int taylor_halvings = 4;
// From this order on, a GPU takes longer over the solve than over seven more products.
constexpr i64 least_order_without_solve = 128;
// Up to this order a product of matrices costs little more than one with a vector.
constexpr i64 most_squared_order = 32;

/// The cheapest that reaches `norm`, or else the highest.
Approximant choose_approximant(DType dtype, double norm) {
  std::span<const Approximant> choices = double_approximants;
  if (real_dtype(dtype) == DType::float32) choices = single_approximants;
  return *std::find_if(choices.begin(), choices.end() - 1,
                       [&](const Approximant& choice) { return norm <= choice.reach; });
}

/// Waits.
std::vector<double> one_norms(const Array& a) {
  return matrix_norm(a, {.ord = 1}).to_vector<double>();
}

/// Real [batch, 1, 1], beside `a`: `value` of each matrix's count of squarings.
template <class Value>
Array per_matrix(const Array& a, const std::vector<int>& squarings, Value value) {
  std::vector<double> values(squarings.size());
  std::ranges::transform(squarings, values.begin(), value);
  return asarray(values, {std::ssize(values), 1, 1}, {real_dtype(a.dtype()), "cpu"})
      .to_device(a.device());
}

/// a², a⁴ and a⁶, as far as the degree needs them.
std::vector<Array> even_powers(const Array& a, int degree) {
  std::vector<Array> powers{matmul(a, a)};
  while (std::ssize(powers) < lesser(degree / 2, 3)) {
    powers.push_back(matmul(powers.back(), powers[0]));
  }
  return powers;
}

/// The 1-norm of a power of matrices without negative entries: the largest entry of 1ᵀ aᵏ.
std::vector<double> norms_of_power(Array a, int power) {
  Array sums = sum(a, {Axes{-2}, /*keepdims=*/true});
  for (int rest = power - 1; rest > 0;) {
    const bool squares = rest % 2 == 0 && rest > 2 && a.shape()[-1] <= most_squared_order;
    if (squares) {
      a = matmul(a, a);
    } else {
      sums = matmul(sums, a);
    }
    rest = squares ? rest / 2 : rest - 1;
  }
  return max(sums, {Axes{-2, -1}}).to_vector<double>();
}

// These two work on a number's exponent, since a large batch calls them often.

/// The halvings of a matrix that bring `ratio`, which grows as its `power`, down to 1; or `most` if
/// that is not finite.
int halvings(double ratio, int most, int power = 1) {
  if (!std::isfinite(ratio)) return most;
  if (ratio <= 1) return 0;
  const int bits = static_cast<int>((std::bit_cast<u64>(ratio) - 1) >> 52) - 1022;
  return lesser((bits + power - 1) / power, most);
}

/// 2^-s, for an s that leaves it a normal number.
double halved(int s) { return std::bit_cast<double>(static_cast<u64>(1023 - s) << 52); }

/// For each matrix.
struct Squarings {
  /// What the norms of its powers ask for.
  std::vector<int> by_powers;
  /// The same or more, for the rounding errors of those powers.
  std::vector<int> needed;
};

Squarings count_squarings(const Array& a, const std::vector<Array>& powers,
                          std::span<const double> norms, const Approximant& pade) {
  const std::vector<double> fourth = one_norms(powers[1]);
  const std::vector<double> sixth = one_norms(powers[2]);
  std::vector<int> enough(norms.size());
  std::vector<int> squarings(norms.size());
  const double reach_4 = std::pow(pade.reach, 4);
  const double reach_6 = std::pow(pade.reach, 6);
  for (std::size_t i = 0; i < norms.size(); ++i) {
    enough[i] = halvings(norms[i] / pade.reach, std::numeric_limits<int>::max());
    squarings[i] = larger(halvings(fourth[i] / reach_4, enough[i], 4),
                          halvings(sixth[i] / reach_6, enough[i], 6));
  }
  const std::vector<int> by_powers = squarings;
  if (squarings == enough) return {by_powers, squarings};

  // Powers that are small by cancellation still have rounding errors of the size of those of |A|.
  // So the first term of the approximant's error must be small for |A| too.
  const int m = pade.degree;
  const Array scale = per_matrix(a, squarings, halved);
  const std::vector<double> terms = norms_of_power(abs(a) * scale, 2 * m + 1);
  double coefficient = 1.0 / (2 * m + 1);  // m!² / ((2 m)! (2 m + 1)!)
  for (int k = m + 1; k <= 2 * m; ++k) coefficient /= k * k;
  coefficient /= epsilon(a.dtype()) / 2;
  for (std::size_t i = 0; i < norms.size(); ++i) {
    const double excess = coefficient * terms[i] / (norms[i] * halved(squarings[i]));
    squarings[i] += halvings(excess, enough[i] - squarings[i], 2 * m);
  }
  return {by_powers, squarings};
}

using Coefficients = std::array<double, 14>;

/// The terms of a polynomial in a matrix.
struct Terms {
  Array odd;
  Array even;
};

Terms evaluate(Array a, const std::vector<Array>& powers, const Coefficients& coefficients,
               int degree) {
  const auto combine = [&](int first) {
    Array total = powers[0] * coefficients[first];
    for (int k = 1; k < std::ssize(powers); ++k) total += powers[k] * coefficients[first + 2 * k];
    return total;
  };
  const auto in_squares = [&](int first) {
    Array total = combine(first + 2);
    diagonal(total) += coefficients[first];
    if (degree > 7) matmul(powers[2], combine(first + 8), {.out = total, .beta = 1});
    return total;
  };
  const Array odd = matmul(a, in_squares(1));
  a = Array();
  return {odd, in_squares(0)};
}

/// r(a) = (v - u)⁻¹ (v + u), where u has the odd terms of the numerator and v the even ones.
Array approximant(Array a, std::vector<Array> powers, int degree) {
  Coefficients coefficients{1};
  for (int k = 0; k < degree; ++k) {
    coefficients[k + 1] = coefficients[k] * (degree - k) / ((2 * degree - k) * (k + 1));
  }
  const auto [u, v] = evaluate(std::move(a), powers, coefficients, degree);
  powers.clear();
  const Array numerator = v + u;
  v -= u;
  std::vector<i64> ignored;
  if (std::optional<Array> x = solve_tiny(v, numerator, /*terms=*/0, ignored)) return *std::move(x);
  const RightHandSides x(v, numerator);
  substitute_lu(factor_lu(contiguous(v), /*may_overwrite=*/true), x);
  return x.result();
}

/// Taylor's series of exp(a) - I.
Array series(const Array& a, const std::vector<Array>& powers, int degree) {
  Coefficients coefficients{0, 1};
  for (int k = 2; k <= degree; ++k) coefficients[k] = coefficients[k - 1] / k;
  const auto [odd, even] = evaluate(a, powers, coefficients, degree);
  return odd + even;
}

/// A matrix that has had its squarings is multiplied by the identity, which is exact.
Array square_each(Array x, const std::vector<int>& squarings) {
  const auto [fewest, most] = std::ranges::minmax(squarings);
  for (int done = 0; done < fewest; ++done) x = matmul(x, x);
  if (fewest == most) return x;
  const Array counts = per_matrix(x, squarings, [](int s) { return s; });
  for (int done = fewest; done < most; ++done) {
    const Array active = greater(counts, done).astype(counts.dtype());
    const Array factor = x * active;
    diagonal(factor) += 1 - active.select(-1, 0);
    x = matmul(x, factor);
  }
  return x;
}

Array exponential_by_series(const Array& a, const Squarings& counts, int degree) {
  std::vector<int> squarings(counts.needed.size());
  std::ranges::transform(counts.by_powers, counts.needed, squarings.begin(),
                         [](int least, int s) { return larger(least + taylor_halvings, s); });
  // In two steps, since 2^-s may be subnormal.
  const Array scaled =
      a * per_matrix(a, squarings, [](int s) { return std::ldexp(1.0, taylor_halvings - s); });
  scaled *= std::ldexp(1.0, -taylor_halvings);
  return stiff_exponential(
      scaled, squarings, [&](const Array& x) { return series(x, even_powers(x, degree), degree); });
}

/// Of matrices that are not stiff, from the `taylor_halvings` further halved `a` and its even
/// powers. Those squarings leave out the identity, and so cost no digits.
Array exponential_by_products(const Array& a, const std::vector<Array>& powers, int degree) {
  const Array change = series(a, powers, degree);
  for (int done = 0; done < taylor_halvings; ++done)
    matmul(change, change, {.out = change, .beta = 2});
  diagonal(change) += 1;
  return change;
}

/// Of `x` [batch, n, n], whose 1-norms are given.
Array exponential(Array x, std::span<const double> norms, const Approximant& pade) {
  std::vector<Array> powers = even_powers(x, pade.degree);
  if (std::ranges::max(norms) <= pade.reach) {
    return approximant(std::move(x), std::move(powers), pade.degree);
  }
  const Squarings counts = count_squarings(x, powers, norms, pade);
  if (std::ranges::max(counts.by_powers) > most_plain_by_powers ||
      std::ranges::max(counts.needed) > most_plain_squarings) {
    powers.clear();
    return exponential_by_series(x, counts, pade.degree);
  }
  const bool by_products =
      x.shape()[-1] >= least_order_without_solve && backend_of(x).capabilities().queues;
  const Array scale = per_matrix(
      x, counts.needed, [&](int s) { return halved(by_products ? s + taylor_halvings : s); });
  x = x * scale;
  Array factor = scale * scale;
  for (const Array& power : powers) {
    power *= factor;
    factor = factor * scale * scale;
  }
  if (by_products)
    return square_each(exponential_by_products(x, powers, pade.degree), counts.needed);
  return square_each(approximant(std::move(x), std::move(powers), pade.degree), counts.needed);
}

Array run_expm(const OpContext& call, const Array& a) {
  if (a.size() == 0) return call.allocate();
  const Array x = factor_input(a);

  // The doubling keeps 2^-s a normal number.
  const Array sizes = matrix_norm(x, {.ord = 1});
  require_finite("expm", reshape(sizes * 2, extend(a.shape().first(-2), {1, 1})),
                 "is not finite, or its norm overflows");
  const std::vector<double> norms = sizes.to_vector<double>();
  const Approximant pade = choose_approximant(x.dtype(), std::ranges::max(norms));

  const std::vector<Slice> shares = batch_shares(x, 8);
  if (shares.size() == 1) return reshape(exponential(x, norms, pade), a.shape());
  const Array result = allocate(call.on(), x.dtype(), x.shape());
  for (const Slice& share : shares) {
    const Array part = x.slice(0, share);
    const std::span own = std::span(norms).subspan(share.start.value_or(0), part.shape()[0]);
    copy_into(exponential(part, own, pade), result.slice(0, share));
  }
  return reshape(result, a.shape());
}

const Primitive expm_op(
    "linalg.expm", {.dtypes = takes::full_floats, .vendor = DenseRoutine::lu, .waits = true},
    square_shape, run_expm, [](Samples& s) { expm(s.array({2, 3, 3})); }, expm_derivative);

}  // namespace

Array expm(const Array& a) { return apply(expm_op, a); }

}  // namespace tercet::linalg
