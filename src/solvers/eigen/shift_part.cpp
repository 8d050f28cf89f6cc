// `eigs` near a complex shift and its conjugate, in real arithmetic (Parlett and Saad, 1987). A
// part of the shifted inverse has the eigenvectors of the problem, but its eigenvalues do not tell
// the problem's, which are therefore found from the vectors.

#include <cmath>

#include "core/fail.hpp"
#include "solvers/eigen/shift_invert.hpp"
#include "solvers/implicit/origin.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::eigen;

namespace {

constexpr const char* name = "eigs";

void require_real_constant(const LinearOperator& a) {
  if (is_complex(a.dtype())) fail("{}: a part of the inverse (OPpart) needs real operators", name);
  const Array* values = a.sparse() != nullptr ? &a.sparse()->data() : a.dense();
  if (values != nullptr) implicit::require_constant(name, "OPpart has no rule", *values);
}

/// Replaces the eigenvalues with the Rayleigh quotients of A and M.
Eigenpairs with_quotients(Eigenpairs pairs, const LinearOperator& a,
                          const std::optional<LinearOperator>& m, double tol) {
  const Array& x = pairs.eigenvectors;
  if (x.shape()[1] == 0) return pairs;
  const Ranks ranks(a);
  const Array ax = a.apply(x);
  const Array mx = m ? m->apply(x) : x;
  pairs.eigenvalues = ranks.column_products(mx, ax) / ranks.column_products(mx, mx);
  pairs.residual_norms = ranks.column_lengths(ax - mx * pairs.eigenvalues);
  const double allowed = std::sqrt(larger(tol, epsilon(x.dtype()))) * estimate_norm(name, ranks, a);
  for (const double residual : pairs.residual_norms) {
    if (residual <= allowed) continue;
    throw LinAlgError(fmt::format("{}: this part of the inverse does not tell two eigenvalues "
                                  "apart; move sigma, or leave out OPpart",
                                  name),
                      0, 1);
  }
  return pairs;
}

}  // namespace

Eigenpairs eigs(const LinearOperator& a, const KrylovOptions& options, const Pencil& pencil,
                ShiftPart part) {
  require_square_operator(name, a);
  require_real_constant(a);
  if (pencil.m) require_real_constant(*pencil.m);
  const Number sigma = pencil.sigma.value_or(0);
  if (!pencil.sigma || (part == ShiftPart::imaginary && sigma.imag() == 0)) {
    fail("{}: OPpart needs sigma, and the imaginary part a complex one", name);
  }
  if (sigma.imag() == 0) return eigs(a, options, pencil);
  if (!std::isfinite(std::abs(sigma)) || pencil.m_inverse || pencil.mode != ShiftMode::normal) {
    fail("{}: OPpart needs a finite sigma, and takes no Minv or mode", name);
  }

  const DType dtype = join(name, "M", pencil.m, a, a.dtype());
  const DType wide = result_type(dtype, DType::complex64);
  join(name, "OPinv", pencil.shifted_inverse, a, wide);
  const LinearOperator inverse = [&] {
    if (pencil.shifted_inverse) return prepared(*pencil.shifted_inverse, wide);
    const auto m = pencil.m ? std::optional(prepared(*pencil.m, wide)) : std::nullopt;
    const Ranks ranks(a);
    const double radius = estimate_norm(name, ranks, a) / (m ? estimate_norm(name, ranks, *m) : 1);
    return invert_shifted(name, prepared(a, wide), m, sigma, radius).inverse;
  }();
  const LinearOperator op = from_product(prepared(a, dtype), [&](const Array& x, const Array& y) {
    const Array whole = inverse.apply(pencil.m ? pencil.m->apply(x) : x);
    y.assign(part == ShiftPart::real ? real(whole) : imag(whole));
  });
  try {
    return with_quotients(eigs(op, options), a, pencil.m, options.tol);
  } catch (const NoConvergence& error) {
    throw NoConvergence(error.what(), error.info(),
                        with_quotients(error.found(), a, pencil.m, options.tol));
  }
}

}  // namespace tercet::solvers
