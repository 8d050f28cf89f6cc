#include "tercet/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "array/shortcuts.hpp"
#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "elementwise/map.hpp"
#include "op/observer.hpp"
#include "selection/sum_at.hpp"
#include "selection/unchecked.hpp"
#include "statistics/fractions.hpp"
#include "tercet/creation.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"

namespace tercet {

using namespace detail;

namespace {

void require_weights(std::string_view operation, const Array& x,
                     const std::optional<Array>& weights) {
  if (!weights) return;
  if (weights->shape() == x.shape()) return;
  fail("{}: the weights have shape {}, and the values {}", operation, weights->shape(), x.shape());
}

/// Fractions are summed as precisely as the device allows.
DType bin_dtype(const Backend& on, DType terms) {
  const DType dtype = sum_dtype(terms);
  const bool widens = is_floating(dtype) && on.holds(DType::float64);
  return widens ? result_type(dtype, DType::float64) : dtype;
}

/// The sum in each of `size` bins.
Array fill_bins(const Array& bins, i64 size, const std::optional<Array>& weights) {
  Backend& on = owner_of(bins);
  // The CPU has a set of counters for each thread, which many empty bins would not repay.
  if (!weights && !observed() && bins.size() > 0 && bins.size() < CountBins::too_many &&
      (!is_on_cpu(bins) || size <= 4 * bins.size())) {
    const Array indices =
        contiguous(bins.dtype() == DType::int32 ? bins : bins.astype(DType::int64));
    Array counts = allocate(on, DType::int64, {size});
    on.run(CountBins{span_of(indices), span_of(counts)});
    return counts;
  }
  const Array terms = weights ? raveled(*weights) : allocate_filled(on, DType::int64, {}, 1);
  Array sums = allocate_filled(on, bin_dtype(on, terms.dtype()), {size}, 0);
  scatter_add(sums, {bins}, terms);
  return sums;
}

/// Lets equal bins follow the ends of the values, as a derivative: their numbers stay the same.
Array following_ends(const Array& edges, const Array& x) {
  const auto motion = [](const Array& end) { return end - autodiff::stop_gradient(end); };
  const Array share =
      counting(owner_of(x), edges.size()).astype(sum_dtype(edges.dtype())) / (edges.size() - 1);
  return (edges + motion(min(x)) * (1 - share) + motion(max(x)) * share).astype(edges.dtype());
}

Array equal_bins(const Array& x, const HistogramOptions& options) {
  if (options.bins < 1) fail("histogram: needs at least one bin, not {}", options.bins);
  std::pair range(0.0, 1.0);
  if (options.range) {
    range = *options.range;
  } else if (x.size() > 0) {
    range = {min(x).item<double>(), max(x).item<double>()};
  }
  auto [low, high] = range;
  if (!std::isfinite(high - low) || low > high) {
    fail("histogram: the range [{}, {}] is not finite and ascending", low, high);
  }
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  checked_element_count({options.bins}, sizeof(double));
  const Array steps = counting(backend_of(Device("cpu")), options.bins + 1);
  const Array edges = steps * ((high - low) / static_cast<double>(options.bins)) + low;
  edges[-1].fill(high);
  const Array rounded = edges.astype(fraction_dtype(x.dtype()));
  if (!all(greater(diff(rounded), 0)).item<bool>()) {
    fail("histogram: {} cannot tell {} bins apart in [{}, {}]", rounded.dtype(), options.bins, low,
         high);
  }
  const bool follows = !options.range && x.size() > 0 && is_differentiated(x);
  return follows ? following_ends(rounded.to_device(x.device()), x) : rounded.to_device(x.device());
}

/// Each row is a variable, less its mean.
Array centered_variables(std::string_view operation, const Array& x, const CovOptions& options) {
  std::vector<Array> parts{x};
  if (options.y) parts.push_back(*options.y);
  for (Array& part : parts) {
    if (part.ndim() > 2)
      fail("{}: needs a vector or a matrix, not shape {}", operation, part.shape());
    part = part.ndim() < 2 ? reshape(part, {1, part.size()}) : options.rowvar ? part : part.mT();
    if (part.shape()[1] == parts[0].shape()[1]) continue;
    fail("{}: x has {} observations, and y {}", operation, parts[0].shape()[1], part.shape()[1]);
  }
  const Array rows = as_fractions(options.y ? concat(parts) : parts[0]);
  const i64 count = rows.shape()[1];
  if (count <= larger<i64>(options.ddof, 0)) {
    fail("{}: {} observations are too few for ddof {}", operation, count, options.ddof);
  }
  return rows - sum(rows, {.axis = Axes{1}, .keepdims = true}) / count;
}

/// `scale` times the products of the rows, as `cov` gives them.
Array row_products(const Array& rows, double scale) {
  const Array products = matmul(rows, adjoint(rows), {.alpha = scale});
  return products.size() == 1 ? reshape(products, {}) : products;
}

DType cov_dtype(const Array& x, const CovOptions& options) {
  return fraction_dtype(result_type(x.dtype(), options.y.value_or(x).dtype()));
}

void bincount_shape(OpContext& call, const Array& x, const std::optional<Array>& weights,
                    i64 minlength) {
  if (x.ndim() != 1) fail("bincount: needs a vector of integers, not {} {}", x.dtype(), x.shape());
  if (minlength < 0) fail("bincount: {} is negative", minlength);
  require_weights("bincount", x, weights);
  call.gives({OpContext::unknown},
             bin_dtype(owner_of(x), weights ? fraction_dtype(weights->dtype()) : DType::int64));
}

Array run_bincount(const OpContext& /*call*/, const Array& x, const std::optional<Array>& weights,
                   i64 minlength) {
  const Array bins = x.dtype() == DType::bool_ ? x.astype(DType::int64) : x;
  const auto [least, greatest] = index_bounds("bincount", bins);
  if (least < 0) fail("bincount: {} is negative", least);
  checked_element_count({larger<i64>(greatest, 0)}, sizeof(i64));
  const i64 size = larger(greatest + 1, minlength);
  return fill_bins(bins, size, weights ? std::optional(as_fractions(*weights)) : std::nullopt);
}

Array bins_of(const ops::Invocation& call) {
  return array_at(call.operands, 0)->astype(DType::int64);
}

constexpr Derivative bincount_derivative{
    [](const ops::Invocation& call, const ops::Values& cotangents) {
      return ops::Values{{}, take_trusted(*array_at(cotangents, 0), bins_of(call))};
    },
    [](const ops::Invocation& call, const ops::Values& tangents) {
      const Array& sums = *array_at(call.results, 0);
      return ops::Values{
          sum_at(array_at(tangents, 1)->astype(sums.dtype()), bins_of(call), sums.size())};
    },
    {0b1, 0}};

/// Replaces `x` by its `maximum` or `minimum` with `limit`. That only undoes rounding, or passes on
/// a NaN, so the derivative stays as it is.
void bound(const Array& x, MapOp op, const Array& limit) {
  std::optional<Unobserved> unobserved;
  if (is_differentiated(x)) unobserved.emplace();
  apply_map(op, x, limit, &x);
}

bool interpolates(QuantileMethod method) {
  using enum QuantileMethod;
  return method != lower && method != higher && method != nearest && method != inverted_cdf &&
         method != closest_observation;
}

/// Where among `n` sorted values the quantile `q` lies, counted from 0; perhaps past either end.
double place_of(QuantileMethod method, double q, double n) {
  // Hyndman and Fan's family of plotting positions.
  const auto plotted = [&](double alpha, double beta) {
    return n * q + (alpha + q * (1 - alpha - beta)) - 1;
  };
  const double even = q * (n - 1);
  const double rank = q * n;
  switch (method) {
    case QuantileMethod::linear: return even;
    case QuantileMethod::lower: return std::floor(even);
    case QuantileMethod::higher: return std::ceil(even);
    case QuantileMethod::nearest: return std::nearbyint(even);
    case QuantileMethod::midpoint: return (std::floor(even) + std::ceil(even)) / 2;
    case QuantileMethod::inverted_cdf: return std::ceil(rank) - 1;
    case QuantileMethod::averaged_inverted_cdf: return (std::floor(rank) + std::ceil(rank) - 1) / 2;
    case QuantileMethod::closest_observation: return std::nearbyint(rank) - 1;
    case QuantileMethod::interpolated_inverted_cdf: return plotted(0, 1);
    case QuantileMethod::hazen: return plotted(0.5, 0.5);
    case QuantileMethod::weibull: return plotted(0, 0);
    case QuantileMethod::median_unbiased: return plotted(1.0 / 3, 1.0 / 3);
    case QuantileMethod::normal_unbiased: return plotted(3.0 / 8, 3.0 / 8);
  }
  fail("quantile: there is no method {}", static_cast<int>(method));
}

const Primitive bincount_op(
    "bincount",
    {.dtypes = {.accepted = takes::bits.accepted, .refusal = "needs a vector of integers, not {}"},
     .promoted = {0, 0},
     .waits = true},
    bincount_shape, run_bincount,
    [](Samples& s) {
      bincount(s.vector());
      bincount(s.indices({5}, 3), {.weights = s.indices({5}, 4).astype(DType::float32)});
    },
    bincount_derivative);
const Composite histogram_op("histogram",
                             {.dtypes = ordered_fractions, .promoted = {0, 0}, .waits = true},
                             [](Samples& s) { histogram(s.vector(), {.bins = 3}); });
const Composite quantile_op("quantile", {.dtypes = ordered_fractions},
                            [](Samples& s) { quantile(s.array({3, 4}, 1, 20), {0.25, 1}); });
// With given edges, or a method that picks one of the values, integers need no float64.
const Composite given_edges_op("histogram",
                               {.dtypes = takes::ordered, .promoted = {0, 0}, .waits = true});
const Composite picked_quantile_op("quantile", {.dtypes = takes::ordered});
const Composite percentile_op("percentile", {.dtypes = ordered_fractions},
                              [](Samples& s) { percentile(s.array({3, 4}, 1, 20), {25, 100}); });
const Composite picked_percentile_op("percentile", {.dtypes = takes::ordered});
const Composite median_op("median", {.dtypes = ordered_fractions},
                          [](Samples& s) { median(s.matrix(), {Axes{1}}); });
const Composite cov_op("cov", {.dtypes = takes::floats}, [](Samples& s) { cov(s.matrix()); });
const Composite corrcoef_op("corrcoef", {.dtypes = takes::floats},
                            [](Samples& s) { corrcoef(s.regular({3, 4})); });

}  // namespace

Array detail::lines_along(const Array& x, const Axes& axes) {
  Axes order;
  for (int d = 0; d < x.ndim(); ++d) {
    if (!contains(axes, d)) order.push_back(d);
  }
  const int kept = order.size();
  for (const i64 d : axes) order.push_back(d);
  return around_axes(permute_dims(x, order), kept, axes.size()).select(2, 0);
}

Array bincount(const Array& x, const BincountOptions& options) {
  return apply(bincount_op, x, options.weights, options.minlength);
}

HistogramResult histogram(const Array& x, const HistogramOptions& options) {
  return apply(
      options.edges ? given_edges_op : histogram_op, {x, options.edges, options.weights},
      [&]() -> HistogramResult {
        require_weights("histogram", x, options.weights);
        const Array edges = options.edges ? *options.edges : equal_bins(x, options);
        require_dtype(given_edges_op, edges.dtype());
        if (edges.ndim() != 1 || edges.size() < 2 ||
            !all(less_equal(edges.slice(0, {0, -1}), edges.slice(0, {1}))).item<bool>()) {
          fail("histogram: the edges must be an ascending vector of two or more");
        }
        // The first and last bins take what lies outside.
        const Array values = raveled(x);
        const Array bins = searchsorted(edges, values, {.right = true}) - equal(values, edges[-1]);
        Array counts = fill_bins(bins, edges.size() + 1, options.weights).slice(0, {1, -1});
        if (options.density) counts = counts / diff(as_fractions(edges)) / sum(counts);
        if (options.weights && is_floating(options.weights->dtype()) && !options.density) {
          counts = counts.astype(options.weights->dtype());
        }
        return {counts, edges};
      });
}

Array quantile(const Array& x, const std::vector<double>& q, const QuantileOptions& options) {
  const QuantileMethod method = options.method;
  const bool mixes = interpolates(method);
  return apply(mixes ? quantile_op : picked_quantile_op, {x}, [&] {
    const Axes axes = reduced_axes("quantile", options.axis, x.ndim());
    Shape shape = reduced_shape(x.shape(), axes, options.keepdims);
    shape.insert(0, std::ssize(q));
    const Array lines = lines_along(x, axes);
    const i64 size = lines.shape()[1];
    if (size == 0) fail("quantile: shape {} has no values along the axes", x.shape());

    std::vector<i64> below;
    std::vector<i64> above;
    std::vector<double> shares;
    for (const double fraction : q) {
      if (!(fraction >= 0 && fraction <= 1)) fail("quantile: {} is not in [0, 1]", fraction);
      const auto n = static_cast<double>(size);
      const double place = std::clamp(place_of(method, fraction, n), 0.0, n - 1);
      below.push_back(static_cast<i64>(place));
      above.push_back(static_cast<i64>(std::ceil(place)));
      // No share is 0, which would make NaN of an infinity.
      shares.push_back(below.back() == above.back() ? 0.5 : place - std::floor(place));
    }
    // An upload waits for the device, so both come before the sort.
    below.insert(below.end(), above.begin(), above.end());
    const Array places = asarray(below, {2, shape[0]}, {.device = x.device()});
    for (i64 i = 0; i < shape[0]; ++i) shares.push_back(1 - shares[i]);
    const DType mixed_dtype = sum_dtype(fraction_dtype(x.dtype()));
    const Array weights =
        mixes ? asarray(shares, {2, shape[0], 1}, {mixed_dtype, x.device()}) : Array();
    const Array sorted = sort(lines).mT();
    Array result = take_trusted(sorted, places[0]);
    if (mixes) {
      const Array low = as_fractions(result);
      const Array high = as_fractions(take_trusted(sorted, places[1]));
      const Array mixed = low * weights[1] + high * weights[0];
      bound(mixed, MapOp::maximum, low);
      bound(mixed, MapOp::minimum, high);
      result = mixed.astype(fraction_dtype(x.dtype()));
    }
    // A NaN is last, and this passes it on.
    bound(result, MapOp::minimum, sorted[-1]);
    return reshape(result, shape);
  });
}

Array percentile(const Array& x, const std::vector<double>& q, const QuantileOptions& options) {
  return apply(interpolates(options.method) ? percentile_op : picked_percentile_op, {x}, [&] {
    std::vector<double> fractions;
    for (const double percent : q) {
      if (!(percent >= 0 && percent <= 100)) fail("percentile: {} is not in [0, 100]", percent);
      fractions.push_back(percent / 100);
    }
    return quantile(x, fractions, options);
  });
}

Array median(const Array& x, const ReduceOptions& options) {
  return apply(median_op, {x},
               [&] { return quantile(x, {0.5}, {options.axis, options.keepdims})[0]; });
}

Array cov(const Array& x, const CovOptions& options) {
  return apply(cov_op, {x, options.y}, [&] {
    const Array rows = centered_variables("cov", x, options);
    const double freedom = static_cast<double>(rows.shape()[1]) - static_cast<double>(options.ddof);
    return row_products(rows, 1 / freedom).astype(cov_dtype(x, options));
  });
}

Array corrcoef(const Array& x, const CovOptions& options) {
  return apply(corrcoef_op, {x, options.y}, [&] {
    const Array cosines = row_products(unit_rows(centered_variables("corrcoef", x, options)), 1);
    clip_to_unit(real(cosines));
    if (is_complex(cosines.dtype())) clip_to_unit(imag(cosines));
    return cosines.astype(cov_dtype(x, options));
  });
}

}  // namespace tercet
