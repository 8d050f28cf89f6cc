#include "tensor/fitting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "array/axes.hpp"
#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "op/observer.hpp"
#include "runtime/settings.hpp"
#include "selection/unchecked.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/random.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sorting.hpp"
#include "tercet/spectral.hpp"

namespace tercet::tensor {

using namespace detail;

namespace {

// Within this factor of 1, a norm's square and those of its small parts are normal in float32.
constexpr double safe_norm = 1e7;
// A Gram matrix has errors of eps times its largest eigenvalue. They cost the residual no more than
// a hundred roundings if the last eigenvalue that is kept is this share of the largest,
constexpr double least_kept_share = 1e-4;
// and a ten-thousandth of its square if those that are dropped add up to this many such errors.
constexpr double least_dropped_errors = 1e4;
// The roundings by which the squared norm of a projection may be off.
constexpr double explained_roundings = 8;

// Singular values this many roundings of the largest apart count as equal.
constexpr double tie_roundings = 16;

double norm_of(const Array& x) {
  const Unobserved unobserved;
  return inferring() ? 1 : linalg::vector_norm(x).item<double>();
}

/// The `count` leading eigenvectors of a aᴴ, unless rounding in that product would spoil them.
std::optional<Array> vectors_by_gram(const Array& a, i64 count) {
  const auto [values, vectors] = linalg::eigh(matmul(a, adjoint(a)));
  Array leading = flip(vectors, Axes{1}).slice(1, {0, count});
  // All the vectors together lose nothing, whichever they are.
  if (inferring() || count == values.size()) return leading;
  const Unobserved unobserved;
  const std::vector<double> w = values.to_vector<double>();
  const double dropped = std::accumulate(w.begin(), w.end() - count, 0.0);
  if (*(w.end() - count) >= least_kept_share * w.back() ||
      dropped >= least_dropped_errors * epsilon(a.dtype()) * w.back()) {
    return leading;
  }
  return {};
}

/// For a matrix that is no taller than wide.
Array vectors_of_wide(const Array& a, i64 count) {
  if (std::optional<Array> quick = vectors_by_gram(a, count)) return *std::move(quick);
  const Array triangle = linalg::qr(a.mT(), {linalg::QrMode::r}).R.mT();
  return linalg::svd(triangle).U.slice(1, {0, count});
}

/// The image of the right singular vectors, made orthonormal. Columns of zeros become further
/// orthonormal ones.
Array vectors_of_tall(const Array& a, i64 count) {
  const i64 found = lesser(count, a.shape()[1]);
  const Array transposed = adjoint(a);
  Array image = matmul(a, vectors_of_wide(transposed, found));
  if (found < count) {
    image = concat({image, zeros({a.shape()[0], count - found}, {a.dtype(), a.device()})}, 1);
  }
  return linalg::qr(image).Q;
}

/// The leading vectors have no derivative if rounding decides which of them are kept.
void require_gap(const Array& a, i64 count) {
  if (inferring() || count == a.shape()[0] || !is_differentiated(a)) return;
  const Unobserved unobserved;
  std::vector<double> values = linalg::svdvals(a).to_vector<double>();
  values.resize(a.shape()[0]);
  if (values[count - 1] - values[count] > tie_roundings * epsilon(a.dtype()) * values[0]) return;
  fail<Unsupported>(
      "{}: has no derivative here, since singular values {} and {} of an unfolding are equal; "
      "choose a rank that keeps both or neither",
      TracedCall::outermost(), count, count + 1);
}

}  // namespace

Target::Target(const char* operation, const Array& x, int least_modes,
               const std::optional<Array>& mask) {
  if (x.ndim() < least_modes || x.size() == 0) {
    fail("{}: needs a tensor with values and at least {} modes, not shape {}", operation,
         least_modes, x.shape());
  }
  values = contiguous(x.astype(promote(Promotion::to_full_floats, x.dtype())));
  if (mask) {
    if (try_broadcast(mask->shape(), x.shape()) != x.shape()) {
      fail("{}: a mask of shape {} does not broadcast to {}", operation, mask->shape(), x.shape());
    }
    known = broadcast_to(not_equal(*mask, 0), x.shape());
    if (!inferring() && any(*known & not_equal(*mask, 1)).item<bool>()) {
      fail("{}: a mask holds only zeros and ones", operation);
    }
    values = where(*known, values, 0);
  }
  norm = norm_of(values);
  if (!std::isfinite(norm)) {
    throw LinAlgError(fmt::format("{}: the tensor or its norm is not finite", operation), 0, -1);
  }
  if (norm != 0 && (norm < 1 / safe_norm || norm > safe_norm)) {
    // Both it and its inverse must be normal numbers.
    const int limit = real_dtype(values.dtype()) == DType::float32 ? 126 : 1022;
    scale = std::ldexp(1.0, std::clamp(-std::ilogb(norm), -limit, limit));
    values = values * scale;
    norm = norm_of(values);
  }
  if (known) fill(sum(values) / maximum(sum(*known), 1).astype(values.dtype()));
}

// NOLINTNEXTLINE(bugprone-unchecked-optional-access): the caller has a mask
void Target::fill(const Array& approximation) { values = where(*known, values, approximation); }

double Target::error_of(const Array& approximation) const {
  const Unobserved unobserved;
  const Array residual = approximation - values;
  return norm_of(known ? where(*known, residual, 0) : residual) / norm;
}

Array Target::unscaled(const Array& x) const { return scale == 1 ? x : x * (1 / scale); }

Array leading_vectors(const Array& a, i64 count) {
  require_gap(a, count);
  const Array u = (a.shape()[0] <= a.shape()[1] ? vectors_of_wide : vectors_of_tall)(a, count);
  const Array largest = take_along_trusted(u, argmax(abs(u), {0, /*keepdims=*/true}), 0);
  return contiguous(u * conjugated(sign(largest)));
}

Array random_factor(const Array& like, const Shape& shape, u64 seed, int mode) {
  const OptionScope native({.provider = Provider::native});
  random::Generator generator(seed, {like.device(), static_cast<u64>(mode)});
  return generator.random({shape, real_dtype(like.dtype())}).astype(like.dtype());
}

std::vector<Array> given_factors(const char* operation, const Target& target, const Shape& rank,
                                 const IterationOptions& options) {
  const Array& x = target.values;
  std::vector<Array> factors;
  if (options.factors.empty() && options.init == Start::svd) return factors;
  if (!options.factors.empty() && std::ssize(options.factors) != x.ndim()) {
    fail("{}: init has {} factors, for {} modes", operation, options.factors.size(), x.ndim());
  }
  for (int d = 0; d < x.ndim(); ++d) {
    const Shape shape{x.shape()[d], rank[d]};
    if (options.factors.empty()) {
      factors.push_back(random_factor(x, shape, options.seed, d));
      continue;
    }
    const Array& given = options.factors[d];
    if (given.shape() != shape) {
      fail("{}: factor {} of init has shape {}, not {}", operation, d, given.shape(), shape);
    }
    factors.push_back(given.astype(x.dtype()));
  }
  return factors;
}

std::vector<bool> fixed_modes_of(const char* operation, int modes,
                                 const IterationOptions& options) {
  std::vector<bool> fixed(modes);
  for (const i64 mode : options.fixed_modes) fixed[normalize_axis(operation, mode, modes)] = true;
  if (!options.fixed_modes.empty() && options.factors.empty()) {
    fail("{}: fixed modes need the factors of an init", operation);
  }
  return fixed;
}

Monitor::Monitor(const char* operation, Target& target, const IterationOptions& options,
                 double default_tol)
    : operation_(operation),
      target_(target),
      options_(options),
      tol_(options.tol.value_or(default_tol)) {
  if (options.max_iterations < 1) {
    fail("{}: needs at least one iteration, not {}", operation, options.max_iterations);
  }
  if (!(tol_ >= 0)) fail("{}: tol is {}; it cannot be negative", operation, tol_);
}

bool Monitor::goes_on() const { return !progress_.converged && sweeps() < options_.max_iterations; }

void Monitor::note(FunctionRef<Array()> explained, FunctionRef<Array()> approximation) {
  std::vector<double>& errors = progress_.errors;
  if (inferring() || target_.norm == 0) {
    progress_ = {true, {0}};
    return;
  }
  const std::optional<Array> filling =
      target_.known ? std::optional(approximation()) : std::nullopt;
  if (filling) target_.fill(*filling);
  const Unobserved unobserved;
  const double eps = epsilon(target_.values.dtype());
  const double before = errors.empty() ? std::numeric_limits<double>::infinity() : errors.back();
  // How far the two errors whose difference is judged may be off.
  double doubt = 0;
  double error = 0;
  if (!subtracts_ && !filling) {
    const double share = explained().item<double>() / (target_.norm * target_.norm);
    error = std::sqrt(larger(1 - share, eps));
    doubt = explained_roundings * eps / error;
    const bool hides_change = tol_ > 0 && doubt > tol_ / 4 && std::abs(before - error) < 4 * doubt;
    subtracts_ = hides_change || doubt > error / 100;
  }
  if (subtracts_ || filling) error = target_.error_of(filling ? *filling : approximation());
  errors.push_back(error);
  const double change = options_.stops_on_rise ? before - error : std::abs(before - error);
  progress_.converged = tol_ > 0 && (error <= 8 * eps || change + doubt < larger(tol_, 2 * eps));
}

bool Monitor::improves(const Array& approximation) {
  const double error = target_.error_of(approximation);
  if (!(error < progress_.errors.back())) return false;
  progress_.errors.back() = error;
  if (target_.known) target_.fill(approximation);
  return true;
}

const Progress& Monitor::finish(const Array& result) const {
  // The derivative starts from zero even if the factors start from the answer, so it needs the
  // sweeps that such a start spares them.
  if (progress_.converged && !options_.factors.empty() && !inferring() &&
      is_differentiated(result)) {
    fail<Unsupported>(
        "{}: from given factors it stops before its derivative has converged; pass tol=0 and the "
        "count of sweeps to differentiate, or start from 'svd'",
        operation_);
  }
  return progress_;
}

}  // namespace tercet::tensor
