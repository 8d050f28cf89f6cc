// Statistics and polynomials.

#include "tercet/statistics.hpp"
#include "array/operands.hpp"
#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/polynomial.hpp"

namespace tercet::python {

namespace {
enum class Form : std::uint8_t { either, matrix, vector };
enum class NanPolicy : std::uint8_t { propagate, raise, omit };
}  // namespace

template <>
inline const Words<Form> words<Form> = {
    {"no", Form::either}, {"tomatrix", Form::matrix}, {"tovector", Form::vector}};
template <>
inline const Words<NanPolicy> words<NanPolicy> = {
    {"propagate", NanPolicy::propagate}, {"raise", NanPolicy::raise}, {"omit", NanPolicy::omit}};
template <>
inline const Words<QuantileMethod> words<QuantileMethod> = {
    {"linear", QuantileMethod::linear},
    {"lower", QuantileMethod::lower},
    {"higher", QuantileMethod::higher},
    {"nearest", QuantileMethod::nearest},
    {"midpoint", QuantileMethod::midpoint},
    {"inverted_cdf", QuantileMethod::inverted_cdf},
    {"averaged_inverted_cdf", QuantileMethod::averaged_inverted_cdf},
    {"closest_observation", QuantileMethod::closest_observation},
    {"interpolated_inverted_cdf", QuantileMethod::interpolated_inverted_cdf},
    {"hazen", QuantileMethod::hazen},
    {"weibull", QuantileMethod::weibull},
    {"median_unbiased", QuantileMethod::median_unbiased},
    {"normal_unbiased", QuantileMethod::normal_unbiased}};
template <>
inline const Words<Metric> words<Metric> = {
    {"euclidean", Metric::euclidean},     {"sqeuclidean", Metric::sqeuclidean},
    {"cityblock", Metric::cityblock},     {"chebyshev", Metric::chebyshev},
    {"cosine", Metric::cosine},           {"minkowski", Metric::minkowski},
    {"correlation", Metric::correlation}, {"hamming", Metric::hamming},
    {"jaccard", Metric::jaccard}};

namespace {

using MaybeArray = const std::optional<Array>&;
using MaybeAxes = const std::optional<Axes>&;

HistogramResult binned(const Array& x, const Unconverted<"tercet.typing.ArrayLike">& bins,
                       std::optional<std::pair<double, double>> range, std::optional<bool> density,
                       MaybeArray weights) {
  HistogramOptions options{.range = range, .weights = weights, .density = density == true};
  if (is_number(bins.object)) {
    options.bins = convert<std::int64_t>(bins);
  } else {
    options.edges = convert<Array>(bins);
  }
  return without_gil([&] { return histogram(x, options); });
}

/// The shape of `q` takes the place of the first axis of the library's result.
template <auto Find>
Array quantiles(const Array& x, const Unconverted<"tercet.typing.ArrayLike">& q, MaybeAxes axis,
                QuantileMethod method, bool keepdims) {
  const nb::object host = to_python<Array>(convert<OnHost<Array>>(q)).attr("numpy")();
  const auto fractions =
      convert<std::vector<double>>(q.with(host.attr("ravel")().attr("tolist")()));
  Shape shape = convert<Shape>(q.with(host.attr("shape")));
  return without_gil([&] {
    const Array found = Find(x, fractions, {axis, keepdims, method});
    for (int d = 1; d < found.ndim(); ++d) shape.push_back(found.shape()[d]);
    return reshape(found, shape);
  });
}

Array screened(const Array& x, NanPolicy policy) {
  if (policy == NanPolicy::raise && any(isnan(x)).item<bool>()) {
    throw ArgumentError("the input contains NaN, and nan_policy is 'raise'");
  }
  return x;
}

Array reformed(const Array& x, Form force, bool checks) {
  if (force != Form::either && x.ndim() != (force == Form::matrix ? 1 : 2)) {
    throw ArgumentError("squareform: force does not go with shape " + to_string(x.shape()));
  }
  return squareform(x, checks);
}

}  // namespace

void bind_statistics(nb::handle m) {
  def(
      m, "bincount(x, /, weights=None, minlength=0)",
      [](const Array& x, MaybeArray weights, std::int64_t minlength) {
        return bincount(x, {weights, minlength});
      },
      "How often each of 0, 1, 2, ... is in a vector, or the sum of its weights. Waits.");
  def_result<HistogramResult, &HistogramResult::counts, &HistogramResult::edges>(
      m, "HistogramResult(counts, edges)");
  def(m, "histogram(x, /, bins=10, range=None, density=None, weights=None)", binned,
      "The counts in that many equal bins, or between those edges, and the edges. Waits.");
  def(m, "quantile(x, q, /, axis=None, *, method='linear', keepdims=False)", quantiles<quantile>,
      "The quantiles `q`, each in [0, 1], whose shape comes first. NaN if any value is NaN.");
  def(m, "percentile(x, q, /, axis=None, *, method='linear', keepdims=False)",
      quantiles<percentile>, "As `quantile`, for `q` in [0, 100].");
  def(
      m, "skew(x, /, axis=0, bias=True, nan_policy='propagate', *, keepdims=False)",
      [](const Array& x, MaybeAxes axis, bool bias, NanPolicy policy, bool keepdims) {
        return skew(screened(x, policy), {axis, keepdims, bias, policy == NanPolicy::omit});
      },
      "The sample's skewness. NaN for equal values.");
  def(
      m,
      "kurtosis(x, /, axis=0, fisher=True, bias=True, nan_policy='propagate', *, keepdims=False)",
      [](const Array& x, MaybeAxes axis, bool fisher, bool bias, NanPolicy policy, bool keepdims) {
        return kurtosis(screened(x, policy), {axis, keepdims, bias, policy == NanPolicy::omit},
                        fisher);
      },
      "The sample's kurtosis; with `fisher`, less 3. NaN for equal values.");
  def_result<ModeResult, &ModeResult::mode, &ModeResult::count>(m, "ModeResult(mode, count)");
  def(
      m, "mode(x, /, axis=0, nan_policy='propagate', keepdims=False)",
      [](const Array& x, MaybeAxes axis, NanPolicy policy, bool keepdims) {
        return mode(screened(x, policy), {axis, keepdims}, policy == NanPolicy::omit);
      },
      "The least of the most frequent values, and how often it occurs.");
  def(
      m, "median(x, /, axis=None, *, keepdims=False)",
      [](const Array& x, MaybeAxes axis, bool keepdims) { return median(x, {axis, keepdims}); },
      "The middle value, or the mean of the middle two. NaN if any value is NaN.");
  def(
      m, "cov(x, /, y=None, rowvar=True, bias=False, ddof=None)",
      [](const Array& x, MaybeArray y, bool rowvar, bool bias, std::optional<std::int64_t> ddof) {
        return cov(x, {y, rowvar, ddof.value_or(bias ? 0 : 1)});
      },
      "The covariances of the rows of `x` and `y`, or without `rowvar`, of their columns.");
  def(
      m, "corrcoef(x, /, y=None, rowvar=True)",
      [](const Array& x, MaybeArray y, bool rowvar) { return corrcoef(x, {y, rowvar, 0}); },
      "Pearson's correlations, in the shape of `cov`. NaN for a constant variable.");
  def(m, "softmax(x, /, axis=None)", softmax,
      "`exp(x)` over its sum along the axes, or over all of them, without overflow.");
  def(
      m, "logsumexp(x, /, axis=None, *, keepdims=False)",
      [](const Array& x, MaybeAxes axis, bool keepdims) { return logsumexp(x, {axis, keepdims}); },
      "`log(sum(exp(x)))`, without overflow.");
  def(m, "cdist(xa, xb, /, metric='euclidean', *, p=2.0)", cdist,
      R"(The distance from each row of `xa` to each row of `xb`. Leading dimensions are a batch.

`p` is the order of "minkowski".)");
  def(m, "pdist(x, /, metric='euclidean', *, p=2.0)", pdist,
      "The entries above the diagonal of `cdist(x, x)`, row after row.");
  def(m, "squareform(x, /, force='no', checks=True)", reformed,
      "From what `pdist` gives to the symmetric matrix, or back. Waits to check a matrix.");

  def(m, "polymul(p, q, /)", polymul,
      "The product of two polynomials. Waits, to drop their leading zeros.");
  def(m, "poly(x, /)", poly,
      "The monic polynomial with these roots, or the characteristic one of a matrix. Waits.");
  def(
      m, "polyval(p, x, /)", [](const Array& p, const Beside<0>& x) { return polyval(p, x); },
      "The polynomial with coefficients `p`, the highest power first, at each of `x`.");
  def(
      m, "polyfit(x, y, /, deg, rcond=None, *, w=None)",
      [](const Array& x, const Array& y, std::int64_t deg, std::optional<double> rcond,
         MaybeArray w) { return polyfit(x, y, deg, {rcond, w}); },
      R"(The least-squares polynomial through the points, or one for each column of `y`.

`w` multiplies the residuals. Waits; warns if the points do not determine it.)");
  def(m, "roots(p, /)", roots,
      "The complex roots of a polynomial, in no set order, from `linalg.eigvals`. Waits.");
}

}  // namespace tercet::python
