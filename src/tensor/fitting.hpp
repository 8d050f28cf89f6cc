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
  /// What `mask` hides starts as the mean of the rest.
  Target(const char* operation, const Array& x, int least_modes,
         const std::optional<Array>& mask = {});

  /// Takes the missing values from an approximation of `values`. There must be a mask.
  void fill(const Array& approximation);
  /// The norm of the residual of such an approximation over `norm`, without the missing values.
  double error_of(const Array& approximation) const;

  /// Gives something of the size of `values` that of the tensor.
  Array unscaled(const Array& x) const;

  Array values;
  /// Bool, and absent if all are known.
  std::optional<Array> known;
  /// Of the known `values`.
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
/// Whether each mode is among the `fixed_modes`.
std::vector<bool> fixed_modes_of(const char* operation, int modes, const IterationOptions& options);
/// Uniform in [0, 1), and the same on every device.
Array random_factor(const Array& like, const Shape& shape, std::uint64_t seed, int mode);

/// Follows the error of an iteration, and says when to stop.
class Monitor {
 public:
  Monitor(const char* operation, Target& target, const IterationOptions& options,
          double default_tol);

  bool goes_on() const;
  /// Comes after a sweep, and fills the missing values. `explained` is the squared norm of the
  /// tensor less that of the residual, which tells the error cheaply but only to half the digits.
  /// Where more are needed, it takes the difference from what `approximation` gives.
  void note(detail::FunctionRef<Array()> explained, detail::FunctionRef<Array()> approximation);
  /// The same for a guess that may take the place of the last sweep's result. Gives whether it
  /// does.
  bool improves(const Array& approximation);
  std::int64_t sweeps() const { return std::ssize(progress_.errors); }
  /// Throws if `result` is being differentiated, and the sweeps cannot give its derivative.
  const Progress& finish(const Array& result) const;

 private:
  const char* operation_;
  Target& target_;
  const IterationOptions& options_;
  double tol_;
  bool subtracts_ = false;
  Progress progress_{};
};

}  // namespace tercet::tensor
