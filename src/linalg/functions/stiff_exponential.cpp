// Each squaring doubles the relative error of a diagonal entry, and beside a fast rate a slow one
// starts as 1 plus less than a rounding error. So the diagonal is kept apart, with its distance
// from one. The other entries are then sums of products that keep their own digits, in any order of
// the indices and under any diagonal scaling.
//
// Where fast rates form a cycle, the slow one is a difference of them, and no entry holds it. For a
// Markov generator it is kept all the same, by restoring each row's sum to 1 after every squaring.

#include "linalg/functions/stiff_exponential.hpp"

#include <algorithm>
#include <vector>

#include "tercet/creation.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

// In units of eps times its entries' sizes, what rounding leaves of a sum that is meant to be zero.
constexpr double rounding_of_sum = 2;

/// A view [batch, n, 1].
Array diagonal_column(const Array& a) { return expand_dims(linalg::diagonal(a), -1); }

Array row_sums(const Array& a) { return sum(a, {Axes{-1}, /*keepdims=*/true}); }

/// How matrices stand as generators, whose rows hold the rates from one state to the others.
struct Generators {
  /// bool [batch, 1, 1]: no such rate is negative, and no row's sum is positive.
  Array found;
  /// [batch, n, 1]: the rate at which each state is left for none of the others.
  Array losses;

  explicit Generators(const Array& a) {
    const Array sums = row_sums(a);
    const Array sizes = row_sums(abs(a));
    const Array rounding = sizes * (rounding_of_sum * epsilon(a.dtype()));
    const Array signs_fit = less_equal(abs(sizes + diagonal_column(a) * 2 - sums), rounding * 2);
    found = all(signs_fit & less_equal(real(sums), rounding), {Axes{-2}, /*keepdims=*/true});
    losses = where(found & greater(abs(sums), rounding), -sums, 0);
  }
};

/// exp(t a), for a t that doubles.
class Exponential {
 public:
  Exponential(const Array& a, const Array& minus_identity)
      : rest_(minus_identity),
        change_(diagonal_column(rest_).copy()),
        diagonal_(change_ + 1),
        exponents_(diagonal_column(a)),
        acyclic_(allocate_filled(backend_of(a), DType::bool_, change_.shape(), 1)) {
    fill_with(linalg::diagonal(rest_), 0);
  }

  void square() {
    const Array product = matmul(rest_, rest_);
    const Array returns = diagonal_column(product);
    change_ = change_ * (change_ + 2) + returns;
    exponents_ = exponents_ * 2;
    acyclic_ = acyclic_ & equal(returns, 0);
    const Array squares =
        where(less(abs(change_), 0.5), change_ + 1, diagonal_ * diagonal_ + returns);
    product += rest_ * (diagonal_ + diagonal_.mT());
    fill_with(linalg::diagonal(product), 0);
    rest_ = product;
    diagonal_ = where(acyclic_, exp(exponents_), squares);
  }

  /// Gives each row of the `chosen` matrices the sum 1.
  void normalize(const Array& chosen) {
    const Array sums = where(chosen, row_sums(rest_) + diagonal_, 1);
    rest_ /= sums;
    diagonal_ /= sums;
    change_ = where(chosen, -row_sums(rest_), change_);
  }

  Array whole() const {
    Array result = rest_.copy();
    copy_into(diagonal_, diagonal_column(result));
    return result;
  }

 private:
  /// With zeros on the diagonal.
  Array rest_;
  /// The diagonal less 1, which has the digits while it is small.
  Array change_;
  Array diagonal_;
  /// The diagonal of t a.
  Array exponents_;
  /// Whether no path has led back to an index, so that its entry is the exponential of a number.
  Array acyclic_;
};

Array square_each(const Array& a, const Array& minus_identity, std::span<const int> squarings,
                  const std::optional<Array>& stochastic) {
  const Array counts = asarray(std::vector(squarings.begin(), squarings.end()),
                               {std::ssize(squarings), 1, 1}, {DType::int32, a.device()});
  const auto [fewest, most] = std::ranges::minmax(squarings);
  Exponential power(a, minus_identity);
  Array result;
  for (int done = 1; done <= most; ++done) {
    power.square();
    if (stochastic) power.normalize(*stochastic);
    if (std::ranges::find(squarings, done) == squarings.end()) continue;
    result = done == fewest ? power.whole() : where(equal(counts, done), power.whole(), result);
  }
  return result;
}

}  // namespace

Array stiff_exponential(const Array& a, std::span<const int> squarings,
                        FunctionRef<Array(const Array&)> minus_identity) {
  const Generators by_rows(a);
  const Generators by_columns(a.mT());
  const Array found = by_rows.found | by_columns.found;
  if (!any(found).item<bool>()) return square_each(a, minus_identity(a), squarings, std::nullopt);

  // A last state takes what is lost, so that every row of a generator sums to zero.
  const Array flipped = found & ~by_rows.found;
  const i64 n = a.shape()[-1];
  const auto states = [n](const Array& x) { return x.slice(1, {0, n}).slice(2, {0, n}); };
  const Array closed = allocate_filled(backend_of(a), a.dtype(), {a.shape()[0], n + 1, n + 1}, 0);
  copy_into(where(flipped, a.mT(), a), states(closed));
  copy_into(where(flipped, by_columns.losses, by_rows.losses),
            closed.slice(1, {0, n}).slice(2, {n, n + 1}));
  const Array result = states(square_each(closed, minus_identity(closed), squarings, found));
  return contiguous(where(flipped, result.mT(), result));
}

}  // namespace tercet::detail
