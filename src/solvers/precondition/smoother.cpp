#include "solvers/precondition/smoother.hpp"

#include <cmath>
#include <utility>

#include "backend/interface/precondition.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

// From a random start these steps come well within the margin, and they magnify an eigenvalue that
// lies beyond it several thousand times.
constexpr int lanczos_steps = 12;
constexpr double margin = 1.1;
// Past this, rounding errors outweigh what a polynomial gains.
constexpr int most_degree = 1000;

/// Of the symmetric tridiagonal matrix, if it lies in [0, limit]; by bisection on Sturm's sequence.
double largest_eigenvalue(const std::vector<double>& diagonal, const std::vector<double>& beside,
                          double limit) {
  double low = 0;
  for (int halving = 0; halving < 30; ++halving) {
    const double middle = (low + limit) / 2;
    double pivot = middle - diagonal[0];
    for (std::size_t i = 1; i < diagonal.size() && pivot > 0; ++i) {
      pivot = middle - diagonal[i] - beside[i] * beside[i] / pivot;
    }
    (pivot > 0 ? limit : low) = middle;
  }
  return limit;
}

Array random_vector(Backend& on, DType dtype, i64 size, u64 seed) {
  constexpr i64 bound = 1024;
  const Array draws = allocate(on, DType::int64, {size});
  if (size > 0) on.run(DrawIntegers{seed, bound, span_of(draws)});
  return draws.astype(dtype) - (bound - 1) / 2.0;
}

}  // namespace

Splitting::Splitting(std::string_view operation, WindowRows rows, const Array& inverse_diagonal,
                     i64 block_side)
    : own(std::move(rows)),
      a(window().with_empty_ghosts(own.matrix)),
      scale(window().extended(inverse_diagonal)),
      roots(sqrt(abs(scale))),
      block_size(block_side) {
  Backend& on = backend_of(scale);
  strongest = allocate(on, roots.dtype(), roots.shape());
  row_sums = allocate(on, roots.dtype(), roots.shape());
  if (a.nnz() > 0) on.run(MeasureCouplings{couplings(0), span_of(row_sums)});
  window().fetch(strongest);
  const Array own_sums = window().own_part(row_sums);
  largest_row_sum = window().maxima(own_sums).item<double>();
  if (std::isfinite(largest_row_sum)) return;
  window().together([&] {
    refuse_rows(operation, "row {} overflows when it is divided by its diagonal entry",
                equal(isfinite(own_sums), false), false, window().extent().first);
  });
}

// D⁻¹ A is self-adjoint in the inner product with the weights |D|.
double Splitting::spectral_bound(const Array& diagonal) const {
  // The eigenvalues' mean is 1.
  if (largest_row_sum <= margin) return margin;
  Backend& on = backend_of(scale);
  const Array weights = abs(diagonal);
  const auto real_sum = [&](const Array& x) {
    return real(window().summed(sum(x))).item<double>();
  };
  const Array draws = random_vector(on, roots.dtype(), diagonal.size(), window().extent().first);
  Array v = (draws * window().own_part(roots)).astype(a.dtype());
  v /= std::sqrt(real_sum(conjugated(v) * weights * v));
  Array w = allocate_filled(on, a.dtype(), v.shape(), 0);
  std::vector<double> alphas;
  std::vector<double> betas{0};
  double estimate = 0;
  for (int step = 0; step < lanczos_steps; ++step) {
    const Array reach = window().extended(v);
    relax_into(w, {.a = rows_of(own.matrix),
                   .group = block_size,
                   .x = span_of(reach),
                   .scale = span_of(window().own_part(scale)),
                   .gain = -1,
                   .z = span_of(w),
                   .recall = -betas.back()});
    const Array weighted = conjugated(w) * weights;
    const double alpha = alphas.emplace_back(real_sum(weighted * v));
    estimate = largest_eigenvalue(alphas, betas, largest_row_sum);
    if (margin * estimate >= largest_row_sum) break;
    const double square = real_sum(weighted * w);
    const double beta = std::sqrt(square - alpha * alpha);
    if (!(beta * beta > std::sqrt(epsilon(a.dtype())) * square)) break;
    betas.push_back(beta);
    relax_into(w, {.y = span_of(v), .keep = -alpha / beta, .z = span_of(w), .recall = 1 / beta});
    std::swap(v, w);
  }
  return lesser(margin * larger(estimate, 1.0), largest_row_sum);
}

Smoother::Smoother(WindowRows a, const Array& scale, int degree, double low, double high,
                   i64 block_size)
    : a_(std::move(a)), block_size_(block_size) {
  const double centre = (high + low) / 2;
  const double radius = (high - low) / 2;
  steps_.push_back({1 / centre, 0, scale});
  for (double ratio = radius / centre; std::ssize(steps_) < degree;) {
    const double next = 1 / (2 * centre / radius - ratio);
    steps_.push_back({2 * next / radius, next * ratio, scale});
    ratio = next;
  }
}

Smoother::Smoother(WindowRows a, const std::vector<Array>& scales) : a_(std::move(a)) {
  for (const Array& scale : scales) steps_.push_back({1, 0, scale});
}

// The adjoint takes the scales in the opposite order. Those of Chebyshev's steps are all the same.
Smoother Smoother::adjoint() const {
  Smoother result = *this;
  const Window& window = *a_.columns;
  result.a_ =
      window.summed_at_owners({adjoint_rows(window.with_empty_ghosts(a_.matrix)), a_.columns});
  for (int k = 0; k < degree(); ++k) {
    result.steps_[k].scale = conjugated(steps_[degree() - 1 - k].scale);
  }
  return result;
}

void Smoother::smooth(const Array& b, Array& x, Array& spare, bool from_zero) const {
  const Window& window = *a_.columns;
  for (int k = 0; k < degree(); ++k) {
    const auto& [gain, momentum, scale] = steps_[k];
    Relaxation job{.group = block_size_, .b = span_of(b), .scale = span_of(scale), .gain = gain};
    if (k > 0 || !from_zero) {
      window.fetch(x);
      job.a = rows_of(a_.matrix);
      job.x = span_of(x);
      job.y = span_of(window.own_part(x));
      job.keep = 1 + momentum;
    }
    if (k > int{from_zero} && momentum != 0) {
      job.z = span_of(window.own_part(spare));
      job.recall = -momentum;
    }
    relax_into(window.own_part(spare), job);
    std::swap(x, spare);
  }
}

void Smoother::solve(const Array& b, const Array& x) const {
  const Window& window = *a_.columns;
  const auto vector = [&] { return allocate(backend_of(x), x.dtype(), {window.size()}); };
  Array current = window.size() == x.size() ? x : vector();
  Array spare = vector();
  if (degree() % 2 == 1) std::swap(current, spare);
  smooth(b, current, spare, true);
  if (!overlaps(current, x)) copy_into(window.own_part(current), x);
}

void require_degree(std::string_view operation, int degree) {
  if (degree >= 1 && degree <= most_degree) return;
  fail("{}: degree must be from 1 to {}, not {}", operation, most_degree, degree);
}

}  // namespace tercet::detail
