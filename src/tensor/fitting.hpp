#pragma once

// What the decompositions share.

#include <span>

#include "array/storage.hpp"
#include "core/function_ref.hpp"
#include "op/apply.hpp"
#include "tercet/tensor.hpp"

namespace tercet::tensor {

inline void list_arrays(detail::Operands& list, const TuckerTensor& x) {
  list.add(x.core, x.factors);
}
inline void list_arrays(detail::Operands& list, const CpTensor& x) {
  list.add(x.weights, x.factors);
}

inline constexpr detail::Facts decomposing{.dtypes = detail::takes::full_floats, .waits = true};

/// The Khatri-Rao product of transposed factors [rank, size]: row r is the flattened outer product
/// of their rows r.
Array outer_rows(std::span<const Array> factors);
/// How many of two or more such factors go into the first of two halves of about one size.
int balanced_cut(std::span<const Array> factors);

/// A tensor in its working dtype, contiguous, and scaled so that squares of it are safe.
struct Target {
  /// Throws unless it is finite, and has values and at least `least_modes`.
  Target(const char* operation, const Array& x, int least_modes);

  /// Gives something of the size of `values` that of the tensor.
  Array unscaled(const Array& x) const;

  Array values;
  /// Of `values`.
  double norm = 1;
  /// The power of 2 by which the tensor was multiplied.
  double scale = 1;
};

/// The `count` leading left singular vectors of a matrix, which has at least as many rows. The
/// largest entry of each is positive.
Array leading_vectors(const Array& a, std::int64_t count);

/// The factors that `options` give, or random ones for `Start::random`; else none.
std::vector<Array> given_factors(const char* operation, const Target& target, const Shape& rank,
                                 const IterationOptions& options);
/// Uniform in [0, 1), and the same on every device.
Array random_factor(const Array& like, const Shape& shape, std::uint64_t seed, int mode);

/// Follows the error of an iteration, and says when to stop.
class Monitor {
 public:
  Monitor(const char* operation, const Target& target, const IterationOptions& options,
          double default_tol);

  bool goes_on() const;
  /// Comes after a sweep, which left an orthogonal projection of the tensor. `explained` is the
  /// squared norm of that, which tells the error cheaply but only to half the digits. Where more
  /// are needed, it takes the difference from what `approximation` gives.
  void note(detail::FunctionRef<Array()> explained, detail::FunctionRef<Array()> approximation);
  const Progress& progress() const { return progress_; }

 private:
  const Target& target_;
  std::int64_t most_;
  double tol_;
  bool subtracts_ = false;
  Progress progress_{};
};

}  // namespace tercet::tensor
