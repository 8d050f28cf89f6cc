// The shape of a sample: its skewness, its kurtosis and its mode.

#include <cmath>
#include <limits>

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

/// The third or fourth central moment, over that power of the standard deviation, in the dtype of a
/// sum. `count` becomes that of the values in each.
Array standard_moment(const char* operation, const Array& x, const ShapeOptions& options, int order,
                      double& count) {
  const Axes axes = reduced_axes(operation, options.axis, x.ndim());
  const Shape shape = reduced_shape(x.shape(), axes, options.keepdims);
  const Array values = as_fractions(x);
  if (x.size() == 0) return allocate_filled(owner_of(x), values.dtype(), shape, no_value);
  count = static_cast<double>(x.size()) / static_cast<double>(element_count(shape));

  // The second pass takes out the mean's own error. It leaves equal values no deviation at all, and
  // their moments are then NaN.
  const ReduceOptions kept{axes, /*keepdims=*/true};
  const Array rough = values - mean(values, kept);
  const Array deviations = rough - mean(rough, kept);
  // The result does not depend on the scale, which keeps the powers in range.
  const Array scale = [&] {
    const Unobserved unobserved;
    const Array largest = max(values, kept);
    return where(equal(largest, min(values, kept)), no_value,
                 apply_reduction(ReduceOp::max_abs, deviations, kept));
  }();
  const Array z = deviations / scale;
  const Array squares = z * z;
  const Array variance = mean(squares, kept);
  const Array moment =
      in_one_pass(z, [&] { return mean(squares * (order == 3 ? z : squares), kept); });
  return reshape(moment / (variance * (order == 3 ? sqrt(variance) : variance)), shape);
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
    double n = 0;
    Array g = standard_moment("skew", x, options, 3, n);
    if (!options.bias && n > 2) g = g * (std::sqrt(n * (n - 1)) / (n - 2));
    return g.astype(fraction_dtype(x.dtype()));
  });
}

Array kurtosis(const Array& x, const ShapeOptions& options, bool fisher) {
  return apply(kurtosis_op, {x}, [&] {
    double n = 0;
    Array excess = standard_moment("kurtosis", x, options, 4, n) - 3;
    if (!options.bias && n > 3) excess = (excess * (n + 1) + 6) * ((n - 1) / ((n - 2) * (n - 3)));
    return (fisher ? excess : excess + 3).astype(fraction_dtype(x.dtype()));
  });
}

ModeResult mode(const Array& x, const ReduceOptions& options) {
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
    const Array left =
        reshape(searchsorted(runs, runs, {.right = true}) - counting(on, x.size()), sorted.shape());
    const Array best = argmax(left, {1, /*keepdims=*/true});
    return {reshape(take_along_trusted(sorted, best, 1), shape),
            reshape(take_along_trusted(left, best, 1), shape)};
  });
}

}  // namespace tercet
