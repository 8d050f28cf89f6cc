// The shape of a sample: its skewness, its kurtosis and its mode.

#include <cmath>
#include <limits>

#include "core/function_ref.hpp"
#include "elementwise/rules.hpp"
#include "op/apply.hpp"
#include "op/observer.hpp"
#include "selection/unchecked.hpp"
#include "statistics/fractions.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/moments.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"
#include "tercet/statistics.hpp"

namespace tercet {

using namespace detail;

namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

/// The values along some axes, perhaps without the NaNs, in the dtype of a sum. There is at least
/// one, NaN or not.
class Sample {
 public:
  Sample(const Array& x, const Axes& axes, bool omit_nan)
      : kept_{axes, /*keepdims=*/true},
        values_(as_fractions(x)),
        length_(x.size() / element_count(reduced_shape(x.shape(), axes, false))) {
    if (omit_nan) {
      missing_ = isnan(values_);
      count_ = sum(~*missing_, kept_).astype(values_.dtype());
    }
  }

  /// Of the values in each line.
  Array count() const {
    return missing_ ? count_ : allocate_filled(owner_of(values_), values_.dtype(), {}, length_);
  }

  /// The third or fourth central moment, over that power of the standard deviation.
  Array standard_moment(int order) const {
    // The second pass takes out the mean's own error. It leaves equal values no deviation at all,
    // and their moments are then NaN.
    const Array rough = centered(filled(values_, 0));
    const Array deviations = centered(rough);
    // The result does not depend on the scale, which keeps the powers in range.
    const Array scale = [&] {
      const Unobserved unobserved;
      constexpr double infinity = std::numeric_limits<double>::infinity();
      const Array largest = max(filled(values_, -infinity), kept_);
      return where(equal(largest, min(filled(values_, infinity), kept_)), no_value,
                   apply_reduction(ReduceOp::max_abs, deviations, kept_));
    }();
    const Array z = deviations / scale;
    const Array squares = z * z;
    const Array variance = average(squares);
    const Array moment =
        in_one_pass(z, [&] { return average(squares * (order == 3 ? z : squares)); });
    return moment / (variance * (order == 3 ? sqrt(variance) : variance));
  }

 private:
  Array filled(const Array& x, double value) const {
    return missing_ ? where(*missing_, value, x) : x;
  }
  /// Of an array with zeros where values are missing.
  Array average(const Array& x) const { return missing_ ? sum(x, kept_) / count_ : mean(x, kept_); }
  Array centered(const Array& x) const { return filled(x - average(x), 0); }

  ReduceOptions kept_;
  Array values_;
  i64 length_;
  std::optional<Array> missing_;
  Array count_;
};

/// What `statistic` gives for the sample of `x`, or NaN over no values.
Array describe(const char* operation, const Array& x, const ShapeOptions& options,
               FunctionRef<Array(const Sample&)> statistic) {
  const Axes axes = reduced_axes(operation, options.axis, x.ndim());
  const Shape shape = reduced_shape(x.shape(), axes, options.keepdims);
  const DType dtype = fraction_dtype(x.dtype());
  if (x.size() == 0) return allocate_filled(owner_of(x), dtype, shape, no_value);
  return reshape(statistic(Sample(x, axes, options.omit_nan)), shape).astype(dtype);
}

const Composite skew_op("skew", {.dtypes = ordered_fractions},
                        [](Samples& s) { skew(s.regular({3, 4}), {.axis = Axes{1}}); });
const Composite kurtosis_op("kurtosis", {.dtypes = ordered_fractions}, [](Samples& s) {
  kurtosis(s.regular({3, 5}), {.axis = Axes{1}, .bias = false});
});
const Composite mode_op("mode", {.dtypes = takes::ordered},
                        [](Samples& s) { mode(s.matrix(), {Axes{1}}); });

}  // namespace

Array skew(const Array& x, const ShapeOptions& options) {
  return apply(skew_op, {x}, [&] {
    return describe("skew", x, options, [&](const Sample& sample) {
      Array g = sample.standard_moment(3);
      if (options.bias) return g;
      const Array n = sample.count();
      return g * where(greater(n, 2), sqrt(n * (n - 1)) / (n - 2), 1);
    });
  });
}

Array kurtosis(const Array& x, const ShapeOptions& options, bool fisher) {
  return apply(kurtosis_op, {x}, [&] {
    return describe("kurtosis", x, options, [&](const Sample& sample) {
      Array excess = sample.standard_moment(4) - 3;
      if (!options.bias) {
        // Fewer than four values take no correction, and must not divide by zero either.
        const Array count = sample.count();
        const Array n = maximum(count, 4);
        const Array corrected = (excess * (n + 1) + 6) * ((n - 1) / (n - 2) / (n - 3));
        excess = where(greater(count, 3), corrected, excess);
      }
      return fisher ? excess : excess + 3;
    });
  });
}

ModeResult mode(const Array& x, const ReduceOptions& options, bool omit_nan) {
  return apply(mode_op, {x}, [&]() -> ModeResult {
    Backend& on = owner_of(x);
    const Axes axes = reduced_axes("mode", options.axis, x.ndim());
    const Shape shape = reduced_shape(x.shape(), axes, options.keepdims);
    if (x.size() == 0) {
      const bool has_gaps = element_count(shape) > 0;
      return {has_gaps ? allocate_filled(on, fraction_dtype(x.dtype()), shape, no_value)
                       : allocate(on, x.dtype(), shape),
              allocate_filled(on, DType::int64, shape, 0)};
    }
    const Array sorted = sort(lines_along(x, axes));
    // Runs of equal values are numbered through all the lines. The NaNs of a line are one run.
    const Array earlier = sorted.slice(1, {0, -1});
    const Array starts = concat({allocate_filled(on, DType::bool_, {sorted.shape()[0], 1}, true),
                                 not_equal(sorted.slice(1, {1}), earlier) & ~isnan(earlier)},
                                1);
    const Array runs = cumulative_sum(raveled(starts));
    // What is left of a run is most at its start, and the first of the longest has the least value.
    Array left =
        reshape(searchsorted(runs, runs, {.right = true}) - counting(on, x.size()), sorted.shape());
    if (omit_nan) left = where(isnan(sorted), 0, left);
    const Array best = argmax(left, {1, /*keepdims=*/true});
    return {reshape(take_along_trusted(sorted, best, 1), shape),
            reshape(take_along_trusted(left, best, 1), shape)};
  });
}

}  // namespace tercet
