// The square root and the logarithm, after Higham, "Functions of Matrices".

#include <array>
#include <cmath>

#include "backend/interface/arrays.hpp"
#include "linalg/functions/derivative.hpp"
#include "linalg/functions/triangularized.hpp"
#include "linalg/solve/implicit.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// The Padé approximant of degree 7 to log(I + X) is Gauss-Legendre quadrature of
// X (I + t X)⁻¹ over [0, 1]. It is exact to rounding up to this 1-norm of X.
constexpr double pade_reach = 0.264;
constexpr std::array legendre_nodes = {
    -0.9491079123427585, -0.7415311855993945, -0.4058451513773972, 0.0,
    0.4058451513773972,  0.7415311855993945,  0.9491079123427585};
constexpr std::array legendre_weights = {
    0.1294849661688697, 0.27970539148927664, 0.3818300505051189, 0.4179591836734694,
    0.3818300505051189, 0.27970539148927664, 0.1294849661688697};
// Each root about halves X, and a larger power of two than this overflows.
constexpr int most_roots = 1023;

/// Whether the matrices are real, and none has an eigenvalue on the cut.
bool stays_real(const Triangularized& form) {
  const Array values = diagonal(form.t());
  return !is_complex(form.a().dtype()) &&
         !any(less(real(values), 0) & equal(imag(values), 0)).item<bool>();
}

Array run_sqrtm(const OpContext& call, const Array& a) {
  if (a.size() == 0) return call.allocate();
  const Triangularized form(call, a);
  const Array f = form.t().copy();
  const Array info = new_info(f);
  solve_recurrence(Recurrence::root, form.t(), f, info, matrices_of(form.noise()));
  form.problem().require_success(info,
                                 "has no principal square root: a zero eigenvalue is defective");
  const Array root = form.restore(f);
  Array result = form.give(root, stays_real(form));
  // The residual of the root X is about eps ‖X‖².
  const double eps = epsilon(call.dtype());
  const double most_growth = std::sqrt(std::sqrt(eps) / eps);
  form.warn_of(greater(matrix_norm(root), sqrt(matrix_norm(form.a())) * most_growth),
               "is close to one without a principal square root");
  return result;
}

/// Inverse scaling and squaring. Each matrix takes as many roots as it needs.
Array triangular_logarithm(const Array& t) {
  Backend& on = backend_of(t);
  const Array x = t.copy();
  const Array identity = diagonal_mask(t.shape()[-1], t).astype(t.dtype());
  // Subtracting 1 from a root would cancel, so this follows from r - 1 = (r² - 1) / (r + 1).
  Array offsets = diagonal(t) - 1;
  const Array powers =
      allocate_filled(on, real_dtype(t.dtype()), extend(t.shape().first(-2), {1}), 1);
  for (int roots = 0; roots <= most_roots; ++roots) {
    const Array far =
        greater(max(sum(abs(x - identity), {Axes{-2}}), {Axes{-1}, true}), pade_reach);
    if (!any(far).item<bool>()) break;
    solve_recurrence(Recurrence::root, t, x, (~far).astype(DType::int32));
    offsets = where(far, offsets / (diagonal(x) + 1), offsets);
    powers += powers * far;
  }
  diagonal(x).assign(offsets);

  Sum terms;
  for (std::size_t k = 0; k < legendre_nodes.size(); ++k) {
    const Array divisor = identity + x * ((1 + legendre_nodes[k]) / 2);
    terms.add(divide_by_triangle(divisor, x, {}) * (legendre_weights[k] / 2));
  }
  Array f = *terms.get() * as_column(powers);
  // The device's own logarithm rounds less. Adding zero lifts a negative value above the cut.
  if (on.run(HasMap{MapOp::log, t.dtype()})) {
    const Array values = diagonal(t).copy();
    imag(values) += 0.0;
    diagonal(f).assign(log(values));
  }
  return f;
}

Array run_logm(const OpContext& call, const Array& a) {
  if (a.size() == 0) return call.allocate();
  const Triangularized form(call, a);
  const i64 n = a.shape()[-1];
  const Array sizes = abs(diagonal(form.t()));
  const Array places = counting(form.problem().on(), n).astype(DType::int32) + 1;
  const Array first_zero = min(where(equal(sizes, 0), places, n + 1), {Axes{-1}});
  form.problem().require_success(where(greater(first_zero, n), 0, first_zero),
                                 "is singular, and has no logarithm");
  Array result = form.give(form.restore(triangular_logarithm(form.t())), stays_real(form));
  form.warn_of(less_equal(min(sizes, {Axes{-1}}), matrix_norm(form.a()) * epsilon(call.dtype())),
               "is singular to rounding");
  return result;
}

// The shape rule cannot see a negative eigenvalue, which makes the result of a real matrix complex.
const Primitive sqrtm_op(
    "linalg.sqrtm", general_facts, square_shape, run_sqrtm, [](Samples& s) { sqrtm(s.regular()); },
    sqrtm_derivative);
const Primitive logm_op(
    "linalg.logm", general_facts, square_shape, run_logm, [](Samples& s) { logm(s.regular()); },
    logm_derivative);
const Primitive power_logarithm_op("linalg.logarithm_for_power",
                                   labelled(general_facts, "fractional_matrix_power"), square_shape,
                                   run_logm, nullptr, logm_derivative);

}  // namespace

Array sqrtm(const Array& a) { return apply(sqrtm_op, a); }

Array logm(const Array& a) { return apply(logm_op, a); }

}  // namespace tercet::linalg

tercet::Array tercet::detail::logarithm_for_power(const Array& a) {
  return apply(linalg::power_logarithm_op, a);
}
