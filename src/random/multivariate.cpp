// The distributions of vectors and matrices.

#include <limits>

#include "core/fail.hpp"
#include "op/observer.hpp"
#include "random/draws.hpp"
#include "runtime/faults.hpp"
#include "tercet/grids.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/statistics.hpp"

namespace tercet::random {

using namespace detail;

namespace {

// From this shape on, no gamma value underflows, even in float32.
constexpr double least_plain_shape = 0.25;

std::vector<double> read_for_check(const Array& x) {
  const Unobserved unobserved;
  return inferring() ? std::vector<double>() : x.to_vector<double>();
}

/// F with F Fᵀ = `cov`.
Array factor_of(const char* name, const Array& cov, CovarianceFactor method) {
  if (method == CovarianceFactor::cholesky) {
    if (!defers_checks()) return linalg::cholesky(cov);
    const auto [factor, info] = linalg::cholesky_ex(cov);
    require_all(equal(info, 0),
                fmt::format("{}: the matrix in a graph was not positive definite", name));
    return factor;
  }
  const auto [values, vectors] = linalg::eigh(cov);
  const std::vector<double> w = read_for_check(values);
  const double rounding = 30 * static_cast<double>(w.size()) * epsilon(cov.dtype());
  if (!w.empty() && w.front() < -rounding * w.back()) {
    throw LinAlgError(fmt::format("{}: cov has the negative eigenvalue {}", name, w.front()), 0, 1);
  }
  return vectors * sqrt(maximum(values, 0));
}

/// The length of the last axis.
i64 count_categories(const char* name, const char* what, const Array& x) {
  if (x.ndim() > 0 && x.shape()[-1] > 0) return x.shape()[-1];
  fail("{}: {} needs at least one category along its last axis, and has shape {}", name, what,
       x.shape());
}

/// The last category takes what the others leave, as in NumPy. One that differs from that only by
/// rounding stays as it is, so that a probability of 0 is never drawn.
Array completed(const Array& p, DType given) {
  const double slack = is_floating(given) ? larger(8 * epsilon(given), 1e-12) : 0;
  const double rounding = larger(slack, 8 * epsilon(p.dtype()));
  const Array others = p.slice(-1, {0, -1});
  const Array last = p.slice(-1, {-1});
  const Array rest = 1 - sum(others, {Axes{-1}, /*keepdims=*/true});
  require_all(greater_equal(rest, -rounding), "multinomial: pvals[:-1] sums to more than 1");
  return concat({others, where(less_equal(abs(rest - last), rounding), last, maximum(rest, 0))},
                -1);
}

/// Shares out `counts[0]` among the categories along the first axis, by their `weights`. Category i
/// is joined with one of the upper half, and a binomial draw then parts the two. So there is one
/// draw for each halving, not for each category.
void share_out(Generator& generator, const Array& counts, const Array& weights) {
  const i64 size = weights.shape()[0];
  if (size == 1) return;
  const Slice paired{0, size / 2};
  const Slice upper{size - size / 2, size};
  const Array joined = weights.slice(0, {0, upper.start}).copy();
  joined.slice(0, paired) += weights.slice(0, upper);
  share_out(generator, counts, joined);

  const Array both = joined.slice(0, paired);
  const Array chances = minimum(weights.slice(0, upper) / where(equal(both, 0), 1, both), 1);
  const Array trials = counts.slice(0, paired);
  const Array moved = make_draw(generator, {.distribution = Distribution::binomial}, trials.shape(),
                                trials.dtype(), {trials, broadcast_to(chances, trials.shape())});
  counts.slice(0, upper).assign(moved);
  trials -= moved;
}

const Composite multivariate_normal_op("random.Generator.multivariate_normal",
                                       {.dtypes = {Promotion::to_floats, ~dtypes::complexes,
                                                   only_full_floats},
                                        .any_device = true,
                                        .waits = true},
                                       [](Samples& s) {
                                         generator_for(s).multivariate_normal(
                                             s.vector(3), s.positive_definite({3, 3}), {{2}});
                                       });
const Composite wishart_op("random.Generator.wishart",
                           {.dtypes = {Promotion::to_floats, ~dtypes::complexes, only_full_floats},
                            .any_device = true,
                            .waits = true},
                           [](Samples& s) {
                             generator_for(s).wishart(4, s.positive_definite({3, 3}), {2});
                           });
const Composite dirichlet_op("random.Generator.dirichlet", drawing_floats(), [](Samples& s) {
  generator_for(s).dirichlet(s.vector(), {Shape{2}, s.dtype()});
});
const Composite multinomial_op("random.Generator.multinomial", drawing_counts("pvals must be real"),
                               [](Samples& s) {
                                 generator_for(s).multinomial(5, eye(2, 3, s.options()));
                               });

}  // namespace

Array Generator::multivariate_normal(const Array& mean, const Array& cov,
                                     const MultivariateOptions& options) {
  return apply(multivariate_normal_op, {mean, cov}, [&] {
    constexpr const char* name = "multivariate_normal";
    const i64 n = mean.size();
    if (mean.ndim() != 1 || cov.shape() != Shape{n, n}) {
      fail("{}: takes a mean [n] and a cov [n, n], not {} and {}", name, mean.shape(), cov.shape());
    }
    const DType dtype = result_type(result_type(mean.dtype(), cov.dtype()), DType::float32);
    Request request(name, *this, {extend(options.shape, {n}), dtype});
    const Parameter offset = request.take("mean", mean, finite(dtype));
    const Array factor = factor_of(name, cov.astype(dtype).to_device(device_), options.method);
    const Array z = request.draw(Distribution::normal);
    const Array rows = reshape(z, {element_count(options.shape), n});
    Array x = reshape(matmul(rows, factor.mT()), z.shape());
    x += offset.operand();
    return x;
  });
}

// Bartlett's decomposition.
Array Generator::wishart(double df, const Array& scale, const Shape& shape) {
  return apply(wishart_op, {scale}, [&] {
    if (scale.ndim() != 2 || scale.shape()[0] != scale.shape()[1]) {
      fail("wishart: scale must be a square matrix, not of shape {}", scale.shape());
    }
    const i64 n = scale.shape()[0];
    const DType dtype = result_type(scale.dtype(), DType::float32);
    const double spare = df - static_cast<double>(n - 1);
    if (!(spare >= 2 * shapes(dtype).low && df <= shapes(dtype).high)) {
      fail("wishart: df is {}; for a scale of order {} it must lie in ({}, {}]", df, n, n - 1,
           shapes(dtype).high);
    }
    const Array factor =
        factor_of("wishart", scale.astype(dtype).to_device(device_), CovarianceFactor::cholesky);
    const Array lower = tril(
        make_draw(*this, {.distribution = Distribution::normal}, extend(shape, {n, n}), dtype), -1);
    const Array diagonal = linalg::diagonal(lower);
    const Array halves = (arange(n - 1, -1, -1, {dtype, device_}) + spare) * 0.5;
    diagonal.assign(
        sqrt(make_draw(*this, {.distribution = Distribution::gamma, .scale = 2}, diagonal.shape(),
                       dtype, {broadcast_to(halves, diagonal.shape())})));
    const Array root = matmul(factor, lower);
    return matmul(root, root.mT());
  });
}

Array Generator::dirichlet(const Array& alpha, const DrawOptions& options) {
  return apply(dirichlet_op, {options.dtype, alpha, device_}, [&] {
    const i64 k = count_categories("dirichlet", "alpha", alpha);
    const Range range = shapes(options.dtype);
    Request request("dirichlet", *this,
                    {options.shape ? extend(*options.shape, {k}) : alpha.shape(), options.dtype});
    const Parameter taken = request.take("alpha", alpha, {0, range.high});
    if (request.least() >= least_plain_shape) {
      const Array x = request.draw(Distribution::gamma, {taken});
      return x / sum(x, {Axes{-1}, /*keepdims=*/true});
    }
    const Array present = greater(taken.operand(), 0);
    require_all(any(present, {Axes{-1}}), "dirichlet: alpha needs a value above 0");
    require_all(equal(present, greater_equal(taken.operand(), range.low)),
                fmt::format("dirichlet: alpha has a value between 0 and {}", range.low));
    const Array logarithms =
        request.draw(Distribution::log_gamma, {{0, maximum(taken.operand(), range.low)}});
    return softmax(where(present, logarithms, -std::numeric_limits<double>::infinity()), Axes{-1});
  });
}

Array Generator::multinomial(Operand n, const Array& pvals, const std::optional<Shape>& shape) {
  return apply(multinomial_op, {pvals, n}, [&] {
    constexpr const char* name = "multinomial";
    const i64 k = count_categories(name, "pvals", pvals);
    const DType dtype = counting_dtype(device_);
    Request categories(name, *this, {.dtype = dtype});
    const Array p =
        completed(categories.spread(categories.take("pvals", pvals, probabilities)), pvals.dtype());
    Request request(name, *this, {shape, dtype});
    const Parameter trials = request.take_trials(n);
    const std::optional<Shape> batch = try_broadcast(request.shape(), p.shape().first(-1));
    if (!batch || (shape && batch != shape)) {
      fail("{}: cannot broadcast pvals {} to {}", name, p.shape(), extend(request.shape(), {k}));
    }

    Shape first = *batch;
    first.insert(0, k);
    const Array counts = allocate(backend_of(device_), dtype, first);
    counts[0].assign(request.spread(trials));
    Array weights = moveaxis(p, {-1}, {0});
    while (weights.ndim() < counts.ndim()) weights = expand_dims(weights, 1);
    share_out(*this, counts, weights);
    Array result = allocate(backend_of(device_), DType::int64, extend(*batch, {k}));
    copy_into(moveaxis(counts, {0}, {-1}), result);
    return result;
  });
}

}  // namespace tercet::random
