#include "core/fail.hpp"
#include "linalg/common.hpp"
#include "ops/checks.hpp"
#include "ops/map.hpp"
#include "ops/reduce.hpp"
#include "runtime/call.hpp"
#include "tercet/linalg.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// Every sweep is queued before any has run, so their number has to be modest.
constexpr int most_sweeps = 1000;

/// Whether to look at the counts after this many sweeps. Nearly every matrix is done by the first
/// look, which spares queueing sweeps that would do nothing.
bool looks_after(int sweeps) { return sweeps >= 12 && sweeps % 6 == 0; }

/// Runs Jacobi sweeps on `a` [batch, n, n], and gives each matrix's count of rotations in the
/// last. The kernels skip a matrix once a sweep has left it alone, so the host need not wait.
Array diagonalize(const Array& a, const Array& vectors, Array pending, int max_sweeps,
                  bool may_wait) {
  Backend& on = backend_of(a);
  const i64 batch = a.shape()[0];
  const i64 n = a.shape()[1];
  const i64 size = on.blocking(matrices_of(a)).jacobi_pair;
  const i64 pairs = ceil_div(n, size);
  Array rotated = allocate_filled(on, DType::int32, {batch}, 0);
  const Array touched = allocate(on, DType::int32, {batch * pairs});
  JacobiStep step{.a = matrices_of(a),
                  .rotations = matrices_of(vectors),
                  .vectors = matrices_of(vectors),
                  .pairs = pairs,
                  .sweeps = max_sweeps,
                  .pending = span_of(pending),
                  .rotated = span_of(rotated),
                  .touched = span_of(touched)};
  if (pairs == 1) {
    on.jacobi_rotate(step);
    return rotated;
  }

  fill_with(vectors, 0);
  fill_with(diagonal(vectors), 1);
  const Array rotations = allocate(on, a.dtype(), {batch * pairs, size, size});
  step.rotations = matrices_of(rotations);
  step.sweeps = 1;
  for (int sweep = 0; sweep < max_sweeps; ++sweep) {
    step.pending = span_of(pending);
    step.rotated = span_of(rotated);
    for (step.step = 0; step.step < 2 * pairs - 1; ++step.step) {
      on.jacobi_rotate(step);
      on.jacobi_update(step);
    }
    std::swap(pending, rotated);
    fill_with(rotated, 0);
    if (may_wait && looks_after(sweep + 1) && !first_failure(pending)) break;
  }
  return pending;
}

EighStatusResult decompose(const Array& a, const EighOptions& options, bool may_wait) {
  require_square("eigh", a);
  if (options.max_sweeps < 1 || options.max_sweeps > most_sweeps) {
    fail("eigh: max_sweeps must be between 1 and {}, not {}", most_sweeps, options.max_sweeps);
  }
  const Array input = factor_input("eigh", a);
  Backend& on = backend_of(a);
  const EighStatusResult result{allocate(on, real_dtype(input.dtype()), a.shape().first(-1)),
                                allocate(on, input.dtype(), a.shape()),
                                allocate(on, DType::int32, a.shape().first(-2))};
  if (a.size() == 0) {
    fill_with(result.info, 0);
    return result;
  }

  const Array work = allocate(on, input.dtype(), input.shape());
  on.copy_triangle(matrices_of(input), matrices_of(work), Triangle::hermitian, 0);
  const Array largest = apply_reduction(ReduceOp::max_abs, work, {Axes{1, 2}, /*keepdims=*/true});
  work *= apply_map(MapOp::scale_to_unit, largest);

  const Array vectors = allocate(on, input.dtype(), input.shape());
  const Array pending = diagonalize(work, vectors, isfinite(largest).astype(DType::int32),
                                    options.max_sweeps, may_wait);
  on.eigh_finish({.a = matrices_of(work),
                  .vectors = matrices_of(vectors),
                  .largest = span_of(largest),
                  .pending = span_of(pending),
                  .by_magnitude = options.order == EighOrder::magnitude,
                  .values = span_of(result.eigenvalues),
                  .sorted_vectors = matrices_of(result.eigenvectors),
                  .info = span_of(result.info)});
  return result;
}

}  // namespace

EighStatusResult eigh_ex(const Array& a, const EighOptions& options) {
  const Call call("eigh_ex");
  return decompose(a, options, /*may_wait=*/false);
}

EighResult eigh(const Array& a, const EighOptions& options) {
  const Call call("eigh");
  const EighStatusResult result = decompose(a, options, /*may_wait=*/true);
  if (const auto failure = first_failure(result.info)) {
    if (failure->info < 0) failure->raise("eigh", "is not finite: it holds NaN or infinity");
    failure->raise("eigh", fmt::format("did not converge: sweep {} still rotated {} entries",
                                       options.max_sweeps, failure->info));
  }
  return {result.eigenvalues, result.eigenvectors};
}

}  // namespace tercet::linalg
