#include "solvers/eigen/perturbation.hpp"

#include <algorithm>
#include <cmath>

#include "array/storage.hpp"
#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "linalg/random_vectors.hpp"
#include "op/observer.hpp"
#include "solvers/implicit/adjoint.hpp"
#include "solvers/krylov/derivative.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::eigen {

namespace {

// In units of eps, the least relative gap that tells two values apart.
constexpr double least_gap = 16;
// The solves aim at this power of eps, or at the caller's tolerance up to the bound below.
constexpr double tolerance_power = 2.0 / 3;
constexpr double loosest_tolerance = 1e-6;
// The deflated space is put at least this share of the spectrum's size away from zero.
constexpr double least_shift = 0.1;
// Restarts would stall on the indefinite systems of inner eigenvalues, if they came sooner.
constexpr i64 restart = 80;

/// The rows that take the coefficients of independent columns.
Array coefficients_of(const Array& columns) {
  const auto [q, r] = linalg::qr(columns);
  return linalg::solve(r, adjoint(q));
}

Array times(const std::optional<LinearOperator>& m, const Array& x) { return m ? m->apply(x) : x; }

solvers::SolveResult by_minres(const LinearOperator& a, const Array& b,
                               const solvers::SolveOptions& options) {
  return solvers::minres(a, b, options);
}

solvers::SolveResult by_gmres(const LinearOperator& a, const Array& b,
                              const solvers::SolveOptions& options) {
  return solvers::gmres(a, b, options, {.restart = restart, .flexible = true});
}

}  // namespace

Array Perturbation::Deflated::shifted(const Array& x, const Array& values) const {
  return a.apply(x) - times(m, x) * values;
}

Array Perturbation::Deflated::multiply(const Array& x, const Array& value, Scalar shift) const {
  const Array inside = matmul(right.rows, x);
  const Array y = shifted(x - matmul(right.columns, inside), value);
  return y + matmul(left.columns, inside * shift - matmul(left.rows, y));
}

Array Perturbation::Deflated::precondition(const Array& r, Scalar shift) const {
  const Array inside = matmul(left.rows, r);
  const Array x = inverse->apply(r - matmul(left.columns, inside));
  return x + matmul(right.columns, inside / shift - matmul(right.rows, x));
}

Perturbation::Perturbation(Spectrum spectrum) : s_(std::move(spectrum)), forward_(deflated()) {
  const bool nested = is_differentiated(s_.vectors);
  measure();
  if (nested && ties_.any()) {
    fail<Unsupported>("{} cannot be differentiated twice where a value is repeated", s_.name);
  }
  const Array gaps = s_.values - expand_dims(s_.values, 1);
  inverse_gaps_ = where(ties_.mask(), 0, 1 / where(ties_.mask(), 1, gaps));
}

Perturbation::Deflated Perturbation::deflated() const {
  Array x = s_.vectors.copy();  // the solves keep it, and the caller may write to the result
  Array mx = times(s_.m, x);
  std::optional<LinearOperator> inverse;
  if (s_.preconditioner) inverse = s_.preconditioner->inverse.astype(x.dtype());
  if (!s_.hermitian) {
    const Array rows = coefficients_of(x);
    return {s_.a, s_.m, {x, rows}, {mx, s_.m ? coefficients_of(mx) : rows}, inverse};
  }
  if (s_.constraints) {
    x = concat({x, s_.constraints->left}, 1);
    mx = concat({mx, s_.constraints->right}, 1);
  }
  return {s_.a, s_.m, {x, adjoint(mx)}, {mx, adjoint(x)}, inverse};
}

Perturbation::Deflated Perturbation::adjoint_deflated() const {
  if (s_.hermitian) return forward_;
  const DType dtype = s_.vectors.dtype();
  const auto flipped = [](const Projection& p) {
    return Projection{adjoint(p.rows), adjoint(p.columns)};
  };
  const auto adjoint_of = [&](const LinearOperator& a) {
    return implicit::adjoint_of(s_.name, a, dtype, s_.tol);
  };
  const krylov::Recipe recipe{.iterate = {}, .name = s_.name, .preconditioner = forward_.inverse};
  return {adjoint_of(s_.a), s_.m ? std::optional(adjoint_of(*s_.m)) : std::nullopt,
          flipped(forward_.left), flipped(forward_.right),
          krylov::for_adjoint(recipe, dtype).preconditioner};
}

// A computed value lies within its residual of a true one, so equal values are no further apart.
void Perturbation::measure() {
  const Unobserved unobserved;
  const auto& [x, rows] = forward_.right;
  Array probe = RandomVectors(probe_seed).next(x.shape()[0], x.dtype(), x.device());
  if (x.shape()[1] < x.shape()[0]) probe = probe - matmul(x, matmul(rows, probe));
  const Array mass = times(s_.m, probe);
  if (const double size = length(mass); size > 0) {
    const Array image = s_.a.apply(probe) / size;
    center_ = sum(conj(mass / size) * image).item<Number>();
    radius_ = length(image);
  }

  values_ = s_.values.to_vector<Number>();
  const i64 k = std::ssize(values_);
  const double eps = epsilon(x.dtype());
  double scale = radius_;
  for (const Number value : values_) scale = larger(scale, std::abs(value));
  std::vector<double> errors = Ranks().column_lengths(forward_.left.columns);
  for (i64 j = 0; j < k; ++j) {
    errors[j] = lesser(s_.residual_norms[j] / errors[j], std::sqrt(eps) * scale) +
                least_gap * eps * std::abs(values_[j]);
  }
  ties_ = Ties(values_, errors, x.device());
}

Number Perturbation::shift_for(i64 j) const {
  const double size = radius_ + std::abs(values_[j]);
  const Number shift = (s_.hermitian ? center_.real() : center_) - values_[j];
  if (std::abs(shift) > least_shift * size) return shift;
  return size > 0 ? size : 1;
}

Array Perturbation::solve(const Array& sides, bool adjoint) const {
  // Only a nested differentiation needs the adjoint of the system that is solved.
  const bool needs_both = adjoint || observed();
  Deflated own = forward_;
  Deflated other = needs_both ? adjoint_deflated() : forward_;
  if (adjoint) std::swap(own, other);
  const DType dtype = s_.vectors.dtype();
  const bool definite = s_.hermitian && (!s_.preconditioner || s_.preconditioner->definite);
  krylov::Recipe recipe{
      .iterate = definite ? by_minres : by_gmres,
      .hermitian = s_.hermitian,
      .name = s_.name,
      .rtol = larger(std::pow(epsilon(dtype), tolerance_power), lesser(s_.tol, loosest_tolerance)),
      .may_not_suit = true};
  using Product = std::function<Array(const Array&)>;
  const auto operator_of = [&](const Product& forward, const Product& backward) {
    return implicit::operator_beside(s_.a, s_.a.shape(), dtype, forward,
                                     needs_both ? backward : Product());
  };

  const Array outside =
      sides - matmul(own.left.columns, matmul(own.left.rows, sides.astype(dtype)));
  std::vector<Array> columns;
  for (i64 j = 0; j < std::ssize(values_); ++j) {
    const Array value = adjoint ? conj(s_.values[j]) : s_.values[j].copy();
    const Number shift = adjoint ? std::conj(shift_for(j)) : shift_for(j);
    const auto multiplying = [&](const Deflated& d, const Array& by, Number to) -> Product {
      return [d, by, to = scalar_of(to, dtype)](const Array& x) { return d.multiply(x, by, to); };
    };
    const auto preconditioning = [&](const Deflated& d, Number to) -> Product {
      return [d, to = scalar_of(definite ? std::abs(to) : to, dtype)](const Array& r) {
        return d.precondition(r, to);
      };
    };
    if (own.inverse) {
      recipe.preconditioner =
          operator_of(preconditioning(own, shift), preconditioning(other, std::conj(shift)));
    }
    const LinearOperator system = operator_of(multiplying(own, value, shift),
                                              multiplying(other, conj(value), std::conj(shift)));
    columns.push_back(krylov::solve_implied(system, outside.select(1, j), recipe));
  }
  return stack(columns, 1);
}

Array Perturbation::mixing(const Array& change, const Array& outside) const {
  return matmul(own_rows(), s_.hermitian ? change : change - forward_.shifted(outside, s_.values));
}

Array Perturbation::mixing(const Array& change) const {
  return mixing(change, s_.hermitian ? Array() : solve(change, false));
}

Array Perturbation::effective(const Array& vectors) const {
  return s_.hermitian ? vectors
                      : vectors - s_.vectors * Ranks().column_products(s_.vectors, vectors);
}

Perturbation::Tangents Perturbation::push(const Array& change,
                                          const std::optional<Array>& mass_change) const {
  const Array& x = s_.vectors;
  const Array outside = solve(change, false);
  const Array inside = mixing(change, outside);
  Array turns = inside * inverse_gaps_;
  if (s_.hermitian && mass_change) {
    turns = turns - where(ties_.mask(), matmul(own_rows(), *mass_change), 0) / 2;
  }
  const Array vectors = matmul(x, turns) - outside;
  if (s_.hermitian) return {real(linalg::diagonal(inside)), vectors};
  return {linalg::diagonal(inside), effective(vectors)};
}

Perturbation::Gradients Perturbation::pull(const Array* values, const Array* vectors,
                                           const std::optional<Array>& limits) const {
  const Array& x = s_.vectors;
  const Array columns = adjoint(own_rows());
  std::optional<Array> inside;
  std::optional<Array> outside;
  std::optional<Array> mass_change;
  if (values != nullptr) inside = columns * *values;
  if (vectors != nullptr) {
    outside = effective(*vectors);
    const Array turns = matmul(adjoint(x), *outside);
    add_to(inside, matmul(columns, turns * conj(inverse_gaps_)));
    if (s_.hermitian && s_.m) mass_change = matmul(columns, where(ties_.mask(), turns, 0)) / -2;
  }
  if (limits) add_to(inside, matmul(columns, *limits));
  if (!s_.hermitian) add_to(outside, adjoint_deflated().shifted(*inside, conj(s_.values)));
  return {outside ? *inside - solve(*outside, true) : *inside, mass_change};
}

}  // namespace tercet::detail::eigen
