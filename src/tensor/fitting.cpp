#include "tensor/fitting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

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

}  // namespace

Target::Target(const char* operation, const Array& x, int least_modes) {
  if (x.ndim() < least_modes || x.size() == 0) {
    fail("{}: needs a tensor with values and at least {} modes, not shape {}", operation,
         least_modes, x.shape());
  }
  values = contiguous(x.astype(promote(Promotion::to_full_floats, x.dtype())));
  norm = norm_of(values);
  if (norm == 0 || (norm >= 1 / safe_norm && norm <= safe_norm)) return;
  if (!std::isfinite(norm)) {
    throw LinAlgError(fmt::format("{}: the tensor or its norm is not finite", operation), 0, -1);
  }
  // Both it and its inverse must be normal numbers.
  const int limit = real_dtype(values.dtype()) == DType::float32 ? 126 : 1022;
  scale = std::ldexp(1.0, std::clamp(-std::ilogb(norm), -limit, limit));
  values = values * scale;
  norm = norm_of(values);
}

Array Target::unscaled(const Array& x) const { return scale == 1 ? x : x * (1 / scale); }

Array leading_vectors(const Array& a, i64 count) {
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

Monitor::Monitor(const char* operation, const Target& target, const IterationOptions& options,
                 double default_tol)
    : target_(target), most_(options.max_iterations), tol_(options.tol.value_or(default_tol)) {
  if (most_ < 1) fail("{}: needs at least one iteration, not {}", operation, most_);
  if (!(tol_ >= 0)) fail("{}: tol is {}; it cannot be negative", operation, tol_);
}

bool Monitor::goes_on() const {
  return !progress_.converged && std::ssize(progress_.errors) < most_;
}

void Monitor::note(FunctionRef<Array()> explained, FunctionRef<Array()> approximation) {
  std::vector<double>& errors = progress_.errors;
  if (inferring() || target_.norm == 0) {
    progress_ = {true, {0}};
    return;
  }
  const Unobserved unobserved;
  const double eps = epsilon(target_.values.dtype());
  const double before = errors.empty() ? std::numeric_limits<double>::infinity() : errors.back();
  // How far the two errors whose difference is judged may be off.
  double doubt = 0;
  double error = 0;
  if (!subtracts_) {
    const double share = explained().item<double>() / (target_.norm * target_.norm);
    error = std::sqrt(larger(1 - share, eps));
    doubt = explained_roundings * eps / error;
    const bool hides_change = tol_ > 0 && doubt > tol_ / 4 && std::abs(before - error) < 4 * doubt;
    subtracts_ = hides_change || doubt > error / 100;
  }
  if (subtracts_) {
    const Array residual = approximation();
    residual -= target_.values;
    error = norm_of(residual) / target_.norm;
  }
  errors.push_back(error);
  const double least = larger(tol_, 2 * eps);
  progress_.converged = tol_ > 0 && (error <= 8 * eps || std::abs(before - error) + doubt < least);
}

}  // namespace tercet::tensor
