// What follows from a finished LU or Cholesky factorization.

#include "backend/factor_kernels.hpp"
#include "linalg/lu.hpp"
#include "linalg/triangular.hpp"
#include "ops/checks.hpp"
#include "ops/vendor.hpp"
#include "runtime/call.hpp"
#include "tercet/algebra.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// Below this order the extra calls cost more than the zeros of the identity save.
constexpr i64 least_order_in_place = 256;

/// A vendor's triangular solve is faster whole, so it gets the identity.
bool inverts_in_place(const Array& a) {
  if (a.size() == 0 || a.shape()[-1] < least_order_in_place) return false;
  require_provider("inv");
  const i64 n = a.shape()[-1];
  return !vendor_takes(backend_of(a), {DenseRoutine::solve_triangular, factor_dtype(a.dtype()),
                                       a.size() / (n * n), n});
}

/// The determinants; or, if `logarithm` is given, their signs, and it gets the rest.
Array multiply_pivots(std::string_view operation, const Array& a, Array* logarithm) {
  require_square(operation, a);
  const Array input = factor_input(operation, a);
  Backend& on = backend_of(a);
  Array value = allocate(on, input.dtype(), a.shape().first(-2));
  if (logarithm != nullptr) *logarithm = allocate(on, real_dtype(value.dtype()), value.shape());
  if (a.size() == 0) {
    fill_with(value, 1);
    if (logarithm != nullptr) fill_with(*logarithm, 0);
    return value;
  }
  for (const Slice& share : batch_shares(input, 1)) {
    const auto part = [&](const Array& x) { return span_of(reshape(x, {-1}).slice(0, share)); };
    const LuFactors factors = lu_factor(input.slice(0, share));
    on.factor().determinant({matrices_of(factors.lu), span_of(factors.swaps), part(value),
                             logarithm != nullptr ? part(*logarithm) : Span{}});
  }
  return value;
}

}  // namespace

Array cho_solve(const Array& factor, const Array& b, const ChoSolveOptions& options) {
  const Call call("cho_solve");
  require_square("cho_solve", factor);
  require_provider("cho_solve");
  const RightHandSides x("cho_solve", factor, b);
  if (factor.size() == 0) return x.result();
  Backend& on = backend_of(factor);
  const Array triangles = factor.astype(factor_dtype(factor.dtype()));
  const Array info = allocate(on, DType::int32, factor.shape().first(-2));
  on.dense().check_diagonal({matrices_of(flatten_batch(triangles)), span_of(info)});
  require_regular("cho_solve", info);

  const Array repeated = x.repeated(triangles);
  const Matrices lower = options.lower ? matrices_of(repeated) : matrices_of(repeated).adjoint();
  if (vendor_takes(on, DenseRoutine::solve_triangular, lower)) {
    vendor_solve(on, {.a = lower, .b = x.matrices(), .lower = true});
    vendor_solve(on, {.a = lower.adjoint(), .b = x.matrices(), .lower = false});
    return x.result();
  }
  solve_batch(on, {.a = lower, .b = x.matrices(), .lower = true});
  solve_batch(on, {.a = lower.adjoint(), .b = x.matrices(), .lower = false});
  return x.result();
}

Array inv(const Array& a) {
  const Call call("inv");
  require_square("inv", a);
  if (inverts_in_place(a)) {
    const LuFactors factors = lu_factor(a);
    invert_lu(factors);
    require_regular("inv", factors.info);
    return factors.lu;
  }
  const i64 n = a.shape()[-1];
  // Each row is a window on one line with a single 1.
  const Array line = zeros({2 * n + 1}, {factor_dtype(a.dtype()), a.device()});
  line[n].fill(1);
  const Array identity = view_of(line, {n, n}, {-1, 1}, n);
  if (std::optional<Array> x = solve_tiny(a, broadcast_to(identity, a.shape()))) {
    return *std::move(x);
  }
  const RightHandSides x("inv", a, identity);
  require_regular("inv", solve_by_lu("inv", a, x));
  return x.result();
}

Array det(const Array& a) {
  const Call call("det");
  return multiply_pivots("det", a, nullptr);
}

SlogdetResult slogdet(const Array& a) {
  const Call call("slogdet");
  Array logarithm;
  const Array sign = multiply_pivots("slogdet", a, &logarithm);
  return {sign, logarithm};
}

}  // namespace tercet::linalg
