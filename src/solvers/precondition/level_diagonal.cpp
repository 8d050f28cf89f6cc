#include "solvers/precondition/level_diagonal.hpp"

#include <cmath>

#include "linalg/factorization.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "tercet/creation.hpp"
#include "tercet/grids.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

// In units of eps, for the sums of a Galerkin product.
constexpr double rounding_errors = 8;

}  // namespace

LevelDiagonal::LevelDiagonal(const WindowRows& finest, const std::optional<Array>& near_null)
    : values_(finest.diagonal()),
      noise_(abs(values_) * (rounding_errors * epsilon(values_.dtype()))),
      negligible_(equal(values_, 0)) {
  if (near_null) noise_ = noise_ * *near_null;
}

Array LevelDiagonal::noise() const { return where(negligible_, -1, abs(noise_)); }

Array LevelDiagonal::inverse_or_zero() const {
  return equal(negligible_, false) / (values_ + stand_ins());
}

void LevelDiagonal::coarsen(const LevelTransfer& transfer) {
  values_ = transfer.coarse.diagonal();
  normalized_ = transfer.near_null.has_value();
  if (normalized_) {
    // Without cancellation each entry would be about 1.
    noise_ = full_like(abs(values_), rounding_errors * epsilon(values_.dtype()));
  } else {
    noise_ = abs(transfer.restrictor.times(noise_.astype(values_.dtype())));
  }
  negligible_ = less_equal(abs(values_), noise_);
}

void LevelDiagonal::move_to(const Window& fewer) {
  values_ = fewer.at_owners(values_);
  noise_ = fewer.at_owners(noise_);
  negligible_ = not_equal(fewer.at_owners(negligible_.astype(DType::float32)), 0);
}

Array LevelDiagonal::regularization() const {
  return values_ * std::pow(epsilon(values_.dtype()), 2.0 / 3) + stand_ins();
}

bool LevelDiagonal::needs_anchors() const {
  constexpr double margin = 100;
  return !normalized_ && !all(less_equal(abs(noise_) * margin, abs(regularization()))).item<bool>();
}

Array LevelDiagonal::stand_ins() const {
  return negligible_ * (abs(noise_) / epsilon(values_.dtype()) + equal(noise_, 0));
}

std::optional<Array> LevelDiagonal::anchors(const Array& a, const Array& inverse) const {
  const Array joined = not_equal(inverse, 0);
  const auto over_component = [&](const Array& x) { return sum(joined * x, {.axis = Axes{1}}); };
  const Array total = over_component(sum(a, {.axis = Axes{1}}));
  const Array floats =
      less_equal(abs(total), over_component(abs(noise_))) * equal(negligible_, false);
  if (!any(floats).item<bool>()) return std::nullopt;
  const Array weights = values_ * floats;
  const Array shares = weights / (over_component(weights) + equal(floats, false));
  return joined * expand_dims(shares, 1) * weights;
}

Array LevelDiagonal::regularized_inverse(const Array& a) const {
  const Array dense = a.copy();
  linalg::diagonal(dense) += regularization();
  const linalg::LuFactors factors = linalg::lu_factor(dense);
  if (const auto failure = first_failure(factors.info)) {
    const bool zero = failure->info > 0;
    fail_at_row(multigrid_name,
                zero ? "the coarsest matrix is singular: the pivot of its row {} is zero"
                     : "the coarsest matrix overflows in its row {}",
                magnitude(failure->info) - 1, zero);
  }
  const i64 n = a.shape()[0];
  return factors.solve(eye(n, n, {a.dtype(), a.device()}));
}

Array LevelDiagonal::inverse_of(const SparseMatrix& a) const {
  const InnerSolves inner;
  const Array dense = a.toarray();
  Array inverse = regularized_inverse(dense);
  if (!needs_anchors()) return inverse;
  const std::optional<Array> terms = anchors(dense, inverse);
  return terms ? regularized_inverse(dense + *terms) : inverse;
}

}  // namespace tercet::detail
