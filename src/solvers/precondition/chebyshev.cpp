#include <cmath>

#include "core/fail.hpp"
#include "solvers/precondition/smoother.hpp"
#include "tercet/preconditioners.hpp"

namespace tercet::solvers {

using namespace detail;

namespace {

constexpr const char* chebyshev_name = "chebyshev";

solvers::Product solving_with(Smoother smoother) {
  return [smoother = std::move(smoother)](const Array& b, const Array& x) { smoother.solve(b, x); };
}

std::pair<double, double> default_bounds(const SparseMatrix& a, const Array& scale, int degree) {
  const double high =
      a.rows() > 0 ? Splitting(chebyshev_name, a, scale).spectral_bound(a.diagonal()) : 1;
  // A polynomial resolves eigenvalues down to about the inverse square of its degree.
  return {high / (2.0 * degree * degree), high};
}

LinearOperator make_chebyshev(const OpContext& /*call*/, const SparseMatrix& a,
                              const ChebyshevOptions& options) {
  require_degree(chebyshev_name, options.degree);
  const auto& bounds = options.bounds;
  if (bounds &&
      !(bounds->first > 0 && bounds->first < bounds->second && std::isfinite(bounds->second))) {
    fail("{}: bounds must be finite with 0 < low < high, not ({}, {})", chebyshev_name,
         bounds->first, bounds->second);
  }
  const SparseMatrix rows = detached(finite_rows(chebyshev_name, a), a);
  const Array scale = inverse_diagonal(chebyshev_name, rows.diagonal());
  const auto [low, high] = bounds ? *bounds : default_bounds(rows, scale, options.degree);
  const Smoother smoother(rows, scale, options.degree, low, high);
  return operator_like(rows, {implicit::Origin(a.data()), solving_with(smoother),
                              [=] { return solving_with(smoother.adjoint()); }});
}

const Primitive chebyshev_op("sparse.linalg.chebyshev", preconditioner_facts, preconditioner_shape,
                             make_chebyshev,
                             [](Samples& s) { chebyshev(s.sparse_positive_definite()); });

}  // namespace

LinearOperator chebyshev(const SparseMatrix& a, const ChebyshevOptions& options) {
  return apply(chebyshev_op, a, options);
}

}  // namespace tercet::solvers
