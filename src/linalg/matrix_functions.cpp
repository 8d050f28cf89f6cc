// The square root and the logarithm: f(Z T Zᴴ) = Z f(T) Zᴴ.

#include <cmath>

#include "backend/schur_routines.hpp"
#include "core/fail.hpp"
#include "linalg/host_problem.hpp"
#include "linalg/svd.hpp"
#include "ops/checks.hpp"
#include "runtime/call.hpp"
#include "runtime/settings.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

struct MatrixFunction {
  std::string_view name;
  void (*of_triangles)(const Matrices&, const Span&);
  std::string_view failure;
  /// bool [...], from T, f(T) and the precision of the operand.
  Array (*is_doubtful)(const Array& t, const Array& f, double eps);
  std::string_view doubt;
};

Array evaluate(const MatrixFunction& function, const Array& a) {
  require_square(function.name, a);
  const HostProblem problem(function.name, a);
  const Array input = problem.take(a);
  if (a.size() == 0) return problem.give(input.copy());
  const auto [t, z, unused] = problem.triangular_schur(input);
  const Array f = copy_by_columns(t, t.dtype());
  const Array info = HostProblem::new_info(t);
  function.of_triangles(matrices_of(f), span_of(info));
  problem.require_success(info, function.failure);

  const Array values = diagonal(t);
  const bool stays_real = !is_complex(input.dtype()) &&
                          !any(less(real(values), 0) * equal(imag(values), 0)).item<bool>();
  const Array whole = matmul(matmul(z, f), adjoint_of(z));
  Array result = problem.give(stays_real ? real(whole).astype(input.dtype())
                                         : whole.astype(complex_dtype(input.dtype())));
  if (const auto doubtful = first_failure(function.is_doubtful(t, f, epsilon(input.dtype())))) {
    warn(fmt::format("{}: {} {}, so the result may be inaccurate", function.name, doubtful->matrix,
                     function.doubt));
  }
  return result;
}

/// The residual of the root X is about eps ‖X‖².
Array has_huge_root(const Array& t, const Array& root, double eps) {
  const double most_growth = std::sqrt(std::sqrt(eps) / eps);
  return greater(matrix_norm(root), sqrt(matrix_norm(t)) * most_growth);
}

Array is_nearly_singular(const Array& t, const Array& /*logarithm*/, double eps) {
  return less_equal(min(abs(diagonal(t)), {Axes{-1}}), matrix_norm(t) * eps);
}

}  // namespace

Array sqrtm(const Array& a) {
  const Call call("sqrtm");
  return evaluate({"sqrtm", host::triangular_sqrt,
                   "has no principal square root: a zero eigenvalue is defective", has_huge_root,
                   "is close to one without a principal square root"},
                  a);
}

Array logm(const Array& a) {
  const Call call("logm");
  return evaluate({"logm", host::triangular_log, "is singular, and has no logarithm",
                   is_nearly_singular, "is singular to rounding"},
                  a);
}

}  // namespace tercet::linalg
