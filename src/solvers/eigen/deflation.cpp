#include "solvers/eigen/deflation.hpp"

#include <cmath>
#include <limits>

#include "linalg/svd/svd.hpp"
#include "solvers/eigen/basis.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail::eigen {

namespace {

// The most outliers, in sizes of the basis. This bounds their memory and their cost in each step.
constexpr i64 most_bases = 4;
// Eigenvalues that need more restarts than this do not stand out from the rest.
constexpr int most_restarts = 8;
// A projection is repeated while each pass removes less than this share of what the last one did.
constexpr double shrinking = 1e-3;
// Each pass of a correction gains a factor of eps.
constexpr int corrections = 3;

/// The Schur form of a full basis, with the `unwanted` eigenvalues first, by size.
Schur largest_first(const Basis& basis, const KrylovProblem& problem,
                    FunctionRef<bool(Number)> unwanted) {
  Small h = basis.projection();
  for (i64 i = 0; problem.hermitian && i < h.rows(); ++i) {
    for (i64 j = 0; j < i; ++j) h(j, i) = h(i, j);
  }
  Schur form = schur_form(h, problem.hermitian || !is_complex(problem.op.dtype()));
  form.sort([&](Number value) { return unwanted(value) ? std::abs(value) : 0; });
  return form;
}

/// Leaves in `basis` the vectors of some unwanted eigenvalues, and gives their count.
i64 converge(Basis& basis, const KrylovProblem& problem, FunctionRef<bool(Number)> unwanted,
             const solvers::EigenHooks& hooks) {
  basis.start(0, std::nullopt);
  for (int restarts = 0; restarts <= most_restarts && !basis.exhausted(); ++restarts) {
    basis.extend(problem.size, hooks);
    const Schur form = largest_first(basis, problem, unwanted);
    const std::vector<Number> values = form.eigenvalues();
    if (!unwanted(values[0])) break;
    const double norm = form.t.largest();
    const auto firm = [&](i64 j) {
      const double estimate = basis.residual() * std::abs(form.q(basis.size() - 1, j));
      return unwanted(values[j]) && std::abs(values[j]) >= least_locked_share * norm &&
             estimate <= epsilon(problem.op.dtype()) * norm;
    };
    i64 count = 0;
    while (count < basis.size() && firm(count)) ++count;
    if (form.whole(count) != count) --count;
    basis.truncate(form, 0, count > 0 ? count : form.whole(basis.size() / 2));
    if (count > 0) return count;
  }
  return 0;
}

}  // namespace

Outliers::Outliers(const KrylovProblem& problem)
    : problem_(problem),
      vectors_(empty({problem.op.rows(), 0}, {problem.op.dtype(), problem.op.device()})) {}

Array Outliers::times_inner(const Array& x) const {
  return problem_.inner ? problem_.inner->apply(x) : x;
}

bool Outliers::extend(FunctionRef<bool(Number)> unwanted, i64 capacity,
                      const solvers::KrylovOptions& options) {
  const Ranks& ranks = problem_.ranks;
  const i64 before = count();
  Basis basis(problem_, *this, capacity, probe_seed + options.seed + before);
  while (count() < most_bases * capacity) {
    const i64 found = converge(basis, problem_, unwanted, options.hooks);
    if (found == 0) break;
    // This makes the small entries accurate too, which count once the eigenvalue is 1 / eps²
    // larger.
    basis.purify(0);
    const Array fresh = basis.columns(found);
    const Array vectors = concat({vectors_, fresh}, 1);
    const Array duals = adjoint(times_inner(vectors));
    // The rounding of the outliers so far can pass for eigenvalues too.
    const Array image = problem_.op.apply(fresh);
    products_ += found;
    const Array along = ranks.sum(matmul(duals, image));
    const double size = ranks.length(matmul(fresh, along.slice(0, {count()})));
    if (!(ranks.length(image - matmul(vectors, along)) <= std::sqrt(problem_.eps) * size)) break;
    vectors_ = vectors;
    duals_ = duals;
  }
  products_ += basis.products();
  return count() > before;
}

void Outliers::remove_from(const Array& x) const {
  double last = std::numeric_limits<double>::infinity();
  while (count() > 0) {
    const Array along = problem_.ranks.sum(matmul(duals_, x));
    x -= matmul(vectors_, along);
    const double size = length(along);
    if (!(size > 0 && size < shrinking * last)) return;
    last = size;
  }
}

void Outliers::correct(const Array& x, const Array& schur_vectors,
                       const std::vector<Number>& values, double noise) {
  const Array known = concat({vectors_, schur_vectors}, 1).astype(x.dtype());
  const Array duals = times_inner(known);
  const DType wide = result_type(x.dtype(), DType::float64);
  const Array projected =
      problem_.ranks.inner(duals, problem_.op.apply(known)).to_device("cpu").astype(wide);
  products_ += known.shape()[1];

  for (i64 j = 0; j < x.shape()[1]; ++j) {
    std::vector<i64> large;
    for (i64 i = 0; i < known.shape()[1]; ++i) {
      if (i < count() ||
          std::abs(values[i - count()]) > dwarfing * larger(std::abs(values[j]), noise)) {
        large.push_back(i);
      }
    }
    if (large.empty()) continue;
    const Scalar value = scalar_of(values[j], wide);
    const Array shifted = take_columns(take_columns(projected, large).mT(), large).mT().copy();
    linalg::diagonal(shifted) -= value;
    const linalg::LuFactors factors = linalg::lu_factor(shifted);
    if (factors.info.item<int>() != 0) continue;

    const Array directions = take_columns(known, large);
    const Array measures = adjoint(take_columns(duals, large));
    const Array vector = x.mT()[j];
    for (int pass = 0; pass < corrections; ++pass) {
      const Array along =
          problem_.ranks.sum(matmul(measures, problem_.op.apply(vector) - vector * value));
      const Array step = factors.solve(along.to_device("cpu").astype(wide));
      vector -= matmul(directions, step.astype(x.dtype()).to_device(x.device()));
    }
    products_ += corrections;
  }
}

}  // namespace tercet::detail::eigen
