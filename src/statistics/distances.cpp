// The distances between the rows of two matrices, and their derivatives.

#include <cmath>

#include "array/shortcuts.hpp"
#include "array/storage.hpp"
#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "op/observer.hpp"
#include "runtime/recording.hpp"
#include "statistics/fractions.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/moments.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/statistics.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The differences that `cdist` holds at once: enough to fill a GPU, and little memory.
constexpr i64 most_differences = i64{1} << 22;
/// With this many differences, a matrix of a batch repays a call of its own.
constexpr i64 least_cpu_matrix = i64{1} << 10;
constexpr i64 least_gpu_matrix = i64{1} << 19;
/// A difference of products loses the digits of this ratio between a row's length and a distance.
constexpr double most_cancelled = 32;

Array lengths(const Array& x) { return linalg::vector_norm(x, {.axis = Axes{-1}}); }

/// Cuts the rows of `from` into blocks, whose differences from all of `to` can be held at once.
void each_block(const Array& from, const Array& to, FunctionRef<void(const Slice&)> visit) {
  const i64 step = larger<i64>(most_differences / larger<i64>(to.size(), 1), 1);
  for (i64 first = 0; first < from.shape()[0]; first += step) visit({first, first + step});
}

Array distances_of(const Array& differences, Metric metric) {
  const ReduceOptions last{.axis = Axes{-1}};
  switch (metric) {
    case Metric::sqeuclidean: return sum(differences * differences, last);
    case Metric::cityblock: return sum(abs(differences), last);
    case Metric::chebyshev: return apply_reduction(ReduceOp::max_abs, differences, last);
    default: return lengths(differences);
  }
}

Array distances_in_one_pass(const Array& from, const Array& to, Metric metric) {
  const Distance kind = metric == Metric::sqeuclidean ? Distance::squared
                        : metric == Metric::cityblock ? Distance::cityblock
                        : metric == Metric::chebyshev ? Distance::chebyshev
                                                      : Distance::euclidean;
  Backend& on = backend_of(from);
  Array result = allocate(on, from.dtype(), {from.shape()[0], to.shape()[0]});
  on.run(Distances{kind, matrices_of(from), matrices_of(to), span_of(result)});
  return result;
}

Array compute_distances(const Array& from, const Array& to, Metric metric) {
  if (!observed() && from.size() > 0 && to.size() > 0 &&
      (is_on_cpu(from) || Distances::suits_gpu(from.shape()[0] * to.shape()[0], to.shape()[1]))) {
    return distances_in_one_pass(from, to, metric);
  }
  Array result = allocate(owner_of(from), from.dtype(), {from.shape()[0], to.shape()[0]});
  each_block(from, to, [&](const Slice& rows) {
    copy_into(distances_of(expand_dims(from.slice(0, rows), 1) - to, metric),
              result.slice(0, rows));
  });
  return result;
}

/// The gradient of the distance from row i of `a` to row j of `b`, by the first of the two, is a
/// number for that pair times a direction. By the second it is the opposite.
///
/// An array of directions has an axis for i, one for j and one for the columns. That one comes
/// first unless it is the longer, since a short inner loop is slow.
class Slopes {
 public:
  explicit Slopes(const ops::Invocation& call)
      : a(*array_at(call.operands, 0)),
        b(*array_at(call.operands, 1)),
        distances_(*array_at(call.results, 0)),
        metric_(option_of<Metric>(call)),
        columns_(b.shape()[1] < b.shape()[0] ? 0 : 2) {}

  /// Matrices like `a` and `b`, and one with a number for each pair, with those three axes.
  Array as_first(const Array& x) const { return expand_dims(laid_out(x), columns_ == 0 ? 2 : 1); }
  Array as_second(const Array& x) const { return expand_dims(laid_out(x), columns_ == 0 ? 1 : 0); }
  Array as_pairs(const Array& x) const { return expand_dims(x, columns_); }

  /// The sums that leave each of those.
  Array sum_to_first(const Array& x) const {
    return laid_out(sum(x, {Axes{columns_ == 0 ? 2 : 1}}));
  }
  Array sum_to_second(const Array& x) const {
    return laid_out(sum(x, {Axes{columns_ == 0 ? 1 : 0}}));
  }
  Array sum_to_pairs(const Array& x) const { return sum(x, {Axes{columns_}}); }

  Array directions(const Slice& rows) const {
    if (is_quadratic()) return differences(rows);
    const Array signs = sign(differences(rows));
    return metric_ == Metric::cityblock ? signs : where(largest(rows), signs, 0);
  }

  /// `x` [rows, rows of `b`] times those numbers. Coordinates that tie share a Chebyshev distance.
  Array weighted(const Array& x, const Slice& rows) const {
    if (metric_ == Metric::cityblock) return x;
    if (metric_ == Metric::sqeuclidean) return x * 2;
    return in_one_pass(x, [&] {
      return quotient_or_zero(x, metric_ == Metric::chebyshev
                                     ? sum_to_pairs(largest(rows).astype(x.dtype()))
                                     : distances_.slice(0, rows));
    });
  }

  /// A point from which the differences can be taken apart into matrix products, if the CPU finds
  /// that no rows are too close for that.
  std::optional<Array> safe_center() const {
    if (!is_quadratic() || !is_on_cpu(a) || Recording::active() != nullptr || inferring())
      return {};
    const Unobserved unobserved;
    Array center = mean(b, {Axes{0}});
    const double radius =
        maximum(max(lengths(a - center)), max(lengths(b - center))).item<double>();
    const double least = radius / most_cancelled;
    // Rows that are equal have no weight in the one metric, and a bounded one in the other.
    const Array too_close =
        any(less(distances_, metric_ == Metric::euclidean ? least : least * least) &
            greater(distances_, 0));
    if (!std::isfinite(radius) || too_close.item<bool>()) return {};
    return center;
  }

  const Array& a;
  const Array& b;

 private:
  bool is_quadratic() const {
    return metric_ == Metric::euclidean || metric_ == Metric::sqeuclidean;
  }
  Array laid_out(const Array& x) const { return columns_ == 0 ? contiguous(x.mT()) : x; }
  Array differences(const Slice& rows) const { return as_first(a.slice(0, rows)) - as_second(b); }
  Array largest(const Slice& rows) const {
    return equal(abs(differences(rows)), as_pairs(distances_.slice(0, rows)));
  }

  const Array& distances_;
  Metric metric_;
  int columns_;
};

/// For each row i, the sum over j of `weights[i, j] (own[i] - other[j])`.
Array weighted_differences(const Array& weights, const Array& own, const Array& other) {
  return own * sum(weights, {Axes{1}, /*keepdims=*/true}) - matmul(weights, other);
}

ops::Values pull_distances(const ops::Invocation& call, const ops::Values& cotangents) {
  const Slopes slopes(call);
  const Array& g = *array_at(cotangents, 0);
  if (slopes.a.size() == 0 || slopes.b.size() == 0) return {};
  ops::Values gradients(2);
  if (const std::optional<Array> center = slopes.safe_center()) {
    const Array weights = slopes.weighted(g, {});
    const Array a = slopes.a - *center;
    const Array b = slopes.b - *center;
    if (wants(call, 0)) gradients[0] = weighted_differences(weights, a, b);
    if (wants(call, 1)) gradients[1] = weighted_differences(weights.mT(), b, a);
    return gradients;
  }
  std::vector<Array> blocks;
  Sum opposite;
  each_block(slopes.a, slopes.b, [&](const Slice& rows) {
    const Array weights = slopes.as_pairs(slopes.weighted(g.slice(0, rows), rows));
    in_few_passes(g, [&] {
      const Array terms = weights * slopes.directions(rows);
      if (wants(call, 0)) blocks.push_back(slopes.sum_to_first(terms));
      if (wants(call, 1)) opposite.add(-slopes.sum_to_second(terms));
    });
  });
  if (wants(call, 0)) gradients[0] = concat(blocks, 0);
  if (wants(call, 1)) gradients[1] = *opposite.get();
  return gradients;
}

ops::Values push_distances(const ops::Invocation& call, const ops::Values& tangents) {
  const Slopes slopes(call);
  if (slopes.a.size() == 0 || slopes.b.size() == 0) return {};
  const Array* da = array_at(tangents, 0);
  const Array* db = array_at(tangents, 1);
  std::vector<Array> blocks;
  each_block(slopes.a, slopes.b, [&](const Slice& rows) {
    const Array along = in_one_pass(*array_at(call.results, 0), [&] {
      Sum moved;
      if (da != nullptr) moved.add(slopes.as_first(da->slice(0, rows)));
      if (db != nullptr) moved.add(-slopes.as_second(*db));
      return slopes.sum_to_pairs(slopes.directions(rows) * *moved.get());
    });
    blocks.push_back(slopes.weighted(along, rows));
  });
  return {concat(blocks, 0)};
}

constexpr Derivative distances_derivative{pull_distances, push_distances};
const Primitive distances_op(
    "distances", {},
    [](OpContext& call, const Array& from, const Array& to, Metric /*metric*/) {
      call.gives({from.shape()[0], to.shape()[0]});
    },
    [](const OpContext& /*call*/, const Array& from, const Array& to, Metric metric) {
      return compute_distances(from, to, metric);
    },
    nullptr, distances_derivative);

/// `measure` of points [batch, m, 1, k] and [batch, 1, n, k], a block at a time.
Array pairwise(const Array& from, const Array& to, DType dtype,
               FunctionRef<Array(const Array&, const Array&)> measure) {
  const auto [batch, rows] = std::pair(from.shape()[0], from.shape()[1]);
  Array result = allocate(owner_of(from), dtype, {batch, rows, to.shape()[1]});
  if (result.size() == 0) return result;
  const i64 step = larger<i64>(most_differences / rows / larger<i64>(to[0].size(), 1), 1);
  for (i64 first = 0; first < batch; first += step) {
    const Slice some{first, first + step};
    const Array others = to.slice(0, some);
    each_block(from[0], others, [&](const Slice& own) {
      copy_into(measure(expand_dims(from.slice(0, some).slice(1, own), 2), expand_dims(others, 1)),
                result.slice(0, some).slice(1, own));
    });
  }
  return result;
}

/// For the metrics that `Distances` has.
Array plain_distances(const Array& from, const Array& to, Metric metric) {
  const DType dtype = from.dtype();
  const bool differentiated = is_differentiated(from) || is_differentiated(to);
  const auto of_matrix = [&](i64 i) {
    return differentiated ? apply(distances_op, from[i], to[i], metric)
                          : compute_distances(from[i], to[i], metric);
  };
  const i64 batch = from.shape()[0];
  if (batch == 1) return of_matrix(0);
  const i64 least = is_on_cpu(from) ? least_cpu_matrix : least_gpu_matrix;
  if (batch == 0 || from.shape()[1] * to[0].size() < least) {
    return pairwise(from, to, dtype, [&](const Array& a, const Array& b) {
      return metric == Metric::chebyshev && differentiated && a.shape()[3] > 0
                 ? max(abs(a - b), {Axes{-1}})
                 : distances_of(a - b, metric);
    });
  }
  Array result = allocate(owner_of(from), dtype, {batch, from.shape()[1], to.shape()[1]});
  for (i64 i = 0; i < batch; ++i) copy_into(of_matrix(i), result[i]);
  return result;
}

Array cosine_distances(const Array& from, const Array& to) {
  const Array cosines = matmul(unit_rows(from), unit_rows(to).mT());
  clip_to_unit(cosines);
  return 1 - cosines;
}

Array centered_rows(const Array& x) { return x - mean(x, {Axes{-1}, /*keepdims=*/true}); }

/// The counts are sums of zeros and ones, and so exact.
Array jaccard_distances(const Array& a, const Array& b, DType dtype) {
  const Array from = not_equal(a, 0).astype(dtype);
  const Array to = not_equal(b, 0).astype(dtype).mT();
  const Array both = matmul(from, to);
  const Array either =
      sum(from, {Axes{-1}, /*keepdims=*/true}) + sum(to, {Axes{-2}, /*keepdims=*/true}) - both;
  return (either - both) / maximum(either, 1);
}

/// From `a` [batch, m, k] to `b` [batch, n, k], in `dtype`.
Array batch_distances(const Array& a, const Array& b, Metric metric, double p, DType dtype) {
  if (metric == Metric::jaccard) return jaccard_distances(a, b, dtype);
  if (metric == Metric::hamming) {
    return pairwise(a, b, dtype, [&](const Array& x, const Array& y) {
      return in_one_pass(y, [&] { return mean(not_equal(x, y).astype(dtype), {Axes{-1}}); });
    });
  }
  const Array from = a.astype(dtype);
  const Array to = b.astype(dtype);
  if (metric == Metric::cosine) return cosine_distances(from, to);
  if (metric == Metric::correlation)
    return cosine_distances(centered_rows(from), centered_rows(to));
  if (metric != Metric::minkowski) return plain_distances(from, to, metric);
  if (!(p > 0)) fail("cdist: p is {}; it must be positive", p);
  if (p == 1 || p == 2 || std::isinf(p)) {
    return plain_distances(from, to,
                           p == 1   ? Metric::cityblock
                           : p == 2 ? Metric::euclidean
                                    : Metric::chebyshev);
  }
  return pairwise(from, to, dtype, [&](const Array& x, const Array& y) {
    return linalg::vector_norm(x - y, {.ord = p, .axis = Axes{-1}});
  });
}

const Composite cdist_op("cdist", {.dtypes = real_points}, [](Samples& s) {
  const Array a = s.matrix(3, 4);
  cdist(a, s.matrix(2, 4));
  cdist(s.array({2, 2, 4}), a, Metric::jaccard);
});

}  // namespace

Array detail::unit_rows(const Array& x) { return x / expand_dims(lengths(x), -1); }

void detail::clip_to_unit(const Array& x) {
  std::optional<Unobserved> unobserved;
  if (is_differentiated(x)) unobserved.emplace();
  x.assign(minimum(maximum(x, -1), 1));
}

Array cdist(const Array& a, const Array& b, Metric metric, double p) {
  return apply(cdist_op, {a, b}, [&] {
    const DType dtype = fraction_dtype(result_type(a.dtype(), b.dtype()));
    const bool fit = a.ndim() >= 2 && b.ndim() >= 2 && a.shape()[-1] == b.shape()[-1];
    const std::optional<Shape> batch =
        fit ? try_broadcast(a.shape().first(-2), b.shape().first(-2)) : std::nullopt;
    if (!batch) {
      fail("cdist: needs real matrices with rows of one length, not {} {} and {} {}", a.dtype(),
           a.shape(), b.dtype(), b.shape());
    }
    const auto flattened = [&](const Array& x) {
      return flatten_batch(broadcast_to(x, extend(*batch, {x.shape()[-2], x.shape()[-1]})));
    };
    const Array found = batch_distances(flattened(a), flattened(b), metric, p, sum_dtype(dtype));
    return reshape(found, extend(*batch, {a.shape()[-2], b.shape()[-2]})).astype(dtype);
  });
}

}  // namespace tercet
