// What inverts the singular values above a threshold, or counts them.

#include "core/fail.hpp"
#include "linalg/svd.hpp"
#include "ops/checks.hpp"
#include "ops/map.hpp"
#include "ops/reduce.hpp"
#include "runtime/call.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

void require_tolerance(std::string_view operation, std::string_view name,
                       std::optional<double> value) {
  if (value && !(*value >= 0))
    fail("{}: {} must not be negative or NaN: {}", operation, name, *value);
}

/// Whether each singular value of `a` is above `relative` times the largest.
Array significant(const Array& a, const Array& s, std::optional<double> relative) {
  const auto order = static_cast<double>(larger(a.shape()[-2], a.shape()[-1]));
  return greater(s, s.slice(-1, {0, 1}) * relative.value_or(order * epsilon(s.dtype())));
}

/// [..., k, 1]: the reciprocals of the values that are kept, and zeros.
Array reciprocals(const Array& s, const Array& kept) {
  const Array ones = kept.astype(s.dtype());
  return expand_dims(ones / (s + (1 - ones)), -1);
}

Array count_kept(const Array& kept) { return sum(kept, {Axes{-1}}); }

}  // namespace

Array pinv(const Array& a, const PinvOptions& options) {
  const Call call("pinv");
  require_tolerance("pinv", "rtol", options.rtol);
  const ScaledSvd f = checked_svd("pinv", a, SingularVectors::reduced);
  f.vh *= reciprocals(f.s, significant(a, f.s, options.rtol));
  Array inverse = matmul(adjoint_of(f.vh), adjoint_of(f.u));
  inverse *= expand_dims(f.scale, -1);
  return inverse;
}

LstsqResult lstsq(const Array& a, const Array& b, const LstsqOptions& options) {
  const Call call("lstsq");
  require_matrices("lstsq", a);
  std::optional<double> rcond = options.rcond;
  if (rcond && *rcond < 0) rcond = epsilon(factor_dtype(a.dtype()));
  require_tolerance("lstsq", "rcond", rcond);
  const Array given = RightHandSides("lstsq", a, b).result();
  const Array right = b.ndim() == 1 ? expand_dims(given, -1) : given;
  const ScaledSvd f = checked_svd("lstsq", a, SingularVectors::reduced);
  const Array kept = significant(a, f.s, rcond);

  // Each column is brought to about 1, as the matrix was, so that no step overflows on its own.
  const Array unit =
      apply_map(MapOp::scale_to_unit,
                apply_reduction(ReduceOp::max_abs, right, {Axes{-2}, /*keepdims=*/true}));
  right *= unit;
  const Array projected = matmul(adjoint_of(f.u), right);
  const Array x = matmul(adjoint_of(f.vh), projected * reciprocals(f.s, kept));
  x *= expand_dims(f.scale, -1) / unit;

  LstsqResult result{b.ndim() == 1 ? x.select(-1, 0) : x, allocate(backend_of(a), f.s.dtype(), {0}),
                     count_kept(kept), f.s / f.scale};
  if (a.shape()[-2] > a.shape()[-1] && all(kept).item<bool>()) {
    right -= matmul(f.u, projected);
    const Array lengths = vector_norm(right, {.axis = Axes{-2}}) / unit.select(-2, 0);
    result.residuals = lengths * lengths;
  }
  return result;
}

Array matrix_rank(const Array& a, const MatrixRankOptions& options) {
  const Call call("matrix_rank");
  if (options.tol && options.rtol) fail("matrix_rank: tol and rtol cannot both be set");
  require_tolerance("matrix_rank", "tol", options.tol);
  require_tolerance("matrix_rank", "rtol", options.rtol);
  const ScaledSvd f = checked_svd("matrix_rank", a, SingularVectors::none);
  return count_kept(options.tol ? greater(f.s / f.scale, *options.tol)
                                : significant(a, f.s, options.rtol));
}

}  // namespace tercet::linalg
