// Lanczos on Aᴴ A gives the right vectors, and the SVD of A times them gives the triplets. Squaring
// loses the small values beside a large one; the iteration regains them by locking the large.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "linalg/svd.hpp"
#include "ops/checks.hpp"
#include "runtime/call.hpp"
#include "solvers/eigen/krylov_schur.hpp"
#include "solvers/random_vectors.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/matmul.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::eigen;

namespace {

constexpr const char* name = "svds";

/// A square or tall operator, and its adjoint.
struct Tall {
  Tall(LinearOperator a, LinearOperator adjoint)
      : forward(std::move(a)), backward(std::move(adjoint)) {
    const Array probe = RandomVectors().next(forward.cols(), forward.dtype(), forward.device());
    const double size = length(forward.apply(probe / length(probe)));
    require_finite(name, size);
    unit = 1 / unit_scale(size);
  }

  /// Aᴴ A / unit
  LinearOperator gram() const {
    const Product product = [this](const Array& x, const Array& y) {
      const Array image = forward.apply(x);
      image *= 1 / unit;
      backward.apply(image, y);
    };
    const i64 n = forward.cols();
    return LinearOperator({{n, n}, forward.dtype(), forward.device(), product, product});
  }

  LinearOperator forward;
  LinearOperator backward;
  /// A power of two near the size of A, which keeps its square in range.
  double unit = 1;
};

/// The most wanted first.
struct Triplets {
  Array u;
  Array s;
  Array v;
};

Verdict judge(const Tall& a, const RitzPairs& ritz, const KrylovOptions& options, Triplets& t) {
  const Array image = a.forward.apply(ritz.vectors);
  const linalg::SvdResult small = linalg::svd(image, {.full_matrices = false});
  const bool largest = options.which == Which::largest_magnitude;
  const Slice order{.step = largest ? 1 : -1};
  const Array turn = adjoint_of(small.Vh).slice(1, order);
  t = {small.U.slice(1, order), small.S.slice(0, order), matmul(ritz.vectors, turn)};

  const std::vector<double> values = t.s.to_vector<double>();
  const std::vector<double> left = column_lengths(a.forward.apply(t.v) - t.u * t.s);
  Verdict verdict{column_lengths(a.backward.apply(t.u) - t.v * t.s), values};
  const double norm = std::sqrt(ritz.radius) * std::sqrt(a.unit);
  for (i64 j = 0; j < options.k; ++j) {
    verdict.residuals[j] = larger(left[j], verdict.residuals[j]);
    // With nothing larger to lock, u = A v / s has the error of v times ‖A‖ / s.
    const double growth =
        largest || norm == 0 ? 1 : lesser(norm / values[j], 1 / std::sqrt(ritz.rounding));
    verdict.allowed[j] = options.tol * values[j] + ritz.rounding * growth * norm;
  }
  return verdict;
}

}  // namespace

SingularTriplets svds(const LinearOperator& a, const KrylovOptions& options) {
  const Call call(name);
  if (options.which != Which::largest_magnitude && options.which != Which::smallest_magnitude) {
    fail("{}: which must be LM or SM", name);
  }
  require_provider(name);
  if (a.distributed()) fail<Unsupported>("{}: takes no distributed operator", name);
  require_options(name, options, lesser(a.rows(), a.cols()), a.device());
  const bool complex = options.v0 && is_complex(options.v0->dtype());
  const LinearOperator given =
      a.astype(complex ? result_type(a.dtype(), DType::complex64) : a.dtype());
  const bool wide = a.rows() < a.cols();
  const Tall tall = wide ? Tall(given.adjoint(), given) : Tall(given, given.adjoint());

  Triplets t;
  const KrylovProblem problem{
      .name = name, .op = tall.gram(), .hermitian = true, .judge = [&](const RitzPairs& ritz) {
        return judge(tall, ritz, options, t);
      }};
  require_hermitian(name, "rmatvec times matvec", problem.op, options.tol);
  const KrylovOutcome outcome = krylov_schur(problem, options);

  std::vector<i64> order(options.k);
  std::iota(order.begin(), order.end(), 0);
  if (options.which == Which::largest_magnitude) std::ranges::reverse(order);
  const Eigenpairs found = conclude(outcome, {t.s, t.v}, order);
  const Array u = take_columns(t.u, order);
  return {
      wide ? found.eigenvectors : u, found.eigenvalues, adjoint_of(wide ? u : found.eigenvectors),
      found.residual_norms,          found.iterations,  found.products};
}

}  // namespace tercet::solvers
