#pragma once

// Where a result is a fraction, integers and bools count as float64. Only the calls that say so
// wait.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tercet/array.hpp"
#include "tercet/reduction.hpp"

namespace tercet {

struct BincountOptions {
  /// Summed in place of ones, in 64-bit floats where the device has them.
  std::optional<Array> weights{};
  std::int64_t minlength = 0;
};

/// How often each of 0, 1, 2, ... is in a vector of integers, none of them negative. Waits.
TERCET_API Array bincount(const Array& x, const BincountOptions& options = {});

struct HistogramOptions {
  /// That many bins of equal width over `range`, which defaults to that of the values.
  std::int64_t bins = 10;
  std::optional<std::pair<double, double>> range{};
  /// Ascending edges, in place of those two.
  std::optional<Array> edges{};
  /// In the shape of the values. The result has the dtype of their `sum`.
  std::optional<Array> weights{};
  /// Scales the result so that its integral is 1.
  bool density = false;
};

struct HistogramResult {
  Array counts;
  Array edges;
};

/// A bin holds its lower edge, and the last one its upper edge too. Waits.
TERCET_API HistogramResult histogram(const Array& x, const HistogramOptions& options = {});

/// What a quantile between two values is, by NumPy's names.
enum class QuantileMethod : std::uint8_t {
  linear,
  lower,
  higher,
  nearest,
  midpoint,
  inverted_cdf,
  averaged_inverted_cdf,
  closest_observation,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
};

struct QuantileOptions {
  std::optional<Axes> axis{};
  bool keepdims = false;
  QuantileMethod method = QuantileMethod::linear;
};

/// The quantiles `q`, each in [0, 1], along a new first axis. NaN if any value is NaN. Throws
/// ArgumentError over no values.
TERCET_API Array quantile(const Array& x, const std::vector<double>& q,
                          const QuantileOptions& options = {});
/// As `quantile`, for `q` in [0, 100].
TERCET_API Array percentile(const Array& x, const std::vector<double>& q,
                            const QuantileOptions& options = {});
/// As `quantile` of 0.5, without the new axis.
TERCET_API Array median(const Array& x, const ReduceOptions& options = {});

struct ShapeOptions {
  /// All of them if unset.
  std::optional<Axes> axis = Axes{0};
  bool keepdims = false;
  /// Takes the sample's own moments, rather than correcting them for its size.
  bool bias = true;
  /// Leaves NaNs out, rather than passing them on.
  bool omit_nan = false;
};

/// The third central moment over the cube of the standard deviation. NaN for equal values, or none.
TERCET_API Array skew(const Array& x, const ShapeOptions& options = {});
/// The same with fourth powers; with `fisher`, less the 3 that a normal distribution has.
TERCET_API Array kurtosis(const Array& x, const ShapeOptions& options = {}, bool fisher = true);

struct ModeResult {
  Array mode;
  /// int64.
  Array count;
};

/// The least of the most frequent values, among which all NaNs count as one unless they are left
/// out. Over no values it is NaN, with a count of 0.
TERCET_API ModeResult mode(const Array& x, const ReduceOptions& options = {.axis = Axes{0}},
                           bool omit_nan = false);

struct CovOptions {
  /// More variables, with as many observations.
  std::optional<Array> y{};
  /// Whether a variable is a row, rather than a column.
  bool rowvar = true;
  /// The divisor is the count of observations less this, and must be positive.
  std::int64_t ddof = 1;
};

/// The covariance matrix; for one variable, its variance without dimensions.
TERCET_API Array cov(const Array& x, const CovOptions& options = {});
/// Pearson's correlations, in the shape of `cov`. NaN for a constant variable.
TERCET_API Array corrcoef(const Array& x, const CovOptions& options = {});

/// exp(x) over its sum along the axes, for real values, without overflow.
TERCET_API Array softmax(const Array& x, const std::optional<Axes>& axis = {});
/// log(sum(exp(x))) of real values, without overflow; minus infinity over no values.
TERCET_API Array logsumexp(const Array& x, const ReduceOptions& options = {});

/// SciPy's metrics.
enum class Metric : std::uint8_t {
  euclidean,
  sqeuclidean,
  cityblock,
  chebyshev,
  cosine,
  /// The norm of order `p`, which is positive or infinite.
  minkowski,
  /// `cosine`, of rows less their means.
  correlation,
  /// The share of the coordinates that differ.
  hamming,
  /// Of the coordinates that are nonzero in either row, the share that is not in both.
  jaccard,
};

/// The distances [..., m, n] between the real rows of `a` [..., m, k] and `b` [..., n, k], whose
/// batches broadcast. All but `cosine` and `correlation` come from differences, so near points lose
/// no digits.
TERCET_API Array cdist(const Array& a, const Array& b, Metric metric = Metric::euclidean,
                       double p = 2);
/// The entries above the diagonal of `cdist(x, x)` for a matrix `x`, row after row.
TERCET_API Array pdist(const Array& x, Metric metric = Metric::euclidean, double p = 2);
/// From what `pdist` gives to the symmetric matrix, or back. `checks` waits, and throws
/// ArgumentError unless a matrix is symmetric with a diagonal of zeros.
TERCET_API Array squareform(const Array& x, bool checks = true);

}  // namespace tercet
