// exp(t A) b by steps of Taylor's series (Al-Mohy and Higham, 2011). It is written on operations,
// and so is differentiated through its terms.

#include <cmath>
#include <limits>
#include <span>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "linalg/random_vectors.hpp"
#include "op/observer.hpp"
#include "solvers/krylov/problem.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/grids.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/operator_functions.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;

namespace {

using Number = std::complex<double>;

constexpr const char* expm_name = "expm_multiply";

// The largest norm for which 5, 10, 15, ... terms reach each precision, from the paper. The terms
// can be exp(norm) times their sum, so single precision cannot afford the rest of its row.
constexpr i64 degree_step = 5;
constexpr double double_reach[] = {2.4e-3, 0.14, 0.64, 1.4, 2.4, 3.5, 4.7, 6.0, 7.2, 8.5, 9.9};
constexpr double single_reach[] = {0.13, 1.0, 2.2, 3.5};
// Below this norm times the count of vectors, estimating the norms of powers costs more than it
// saves.
constexpr double least_refined = 64;
// A power's root, or a guessed shift, is of use if it leaves less than this share of the norm.
constexpr double least_gain = 0.9;
// A derivative's series lags behind the value's by its order.
constexpr i64 extra_observed_terms = 3;
// With this many times to a step, they share its terms.
constexpr i64 least_shared = 3;
// More steps than this would never end.
constexpr double most_steps = 1e12;

Scalar scalar_of(Number x, DType dtype) { return is_complex(dtype) ? Scalar(x) : Scalar(x.real()); }

Shape stacked_shape(i64 count, const Array& x) {
  Shape shape{count};
  for (const i64 size : x.shape()) shape.push_back(size);
  return shape;
}

LinearOperator shifted(const LinearOperator& a, Number shift) {
  if (shift == 0.0) return a;
  const SparseMatrix diagonal =
      sparse::eye_array(a.rows(), a.rows(), 0, {.dtype = a.dtype(), .device = a.device()}) *
      scalar_of(shift, a.dtype());
  if (a.dense() != nullptr) return a.dense()->astype(a.dtype()) - diagonal;
  if (a.sparse() != nullptr) return a.sparse()->asformat(Format::csr).astype(a.dtype()) - diagonal;
  return a - LinearOperator(diagonal);
}

Number mean_eigenvalue(const LinearOperator& a, std::optional<Number> trace) {
  const Unobserved unobserved;
  const auto n = static_cast<double>(a.rows());
  if (trace) return (is_complex(a.dtype()) ? *trace : trace->real()) / n;
  if (a.sparse() != nullptr) return sum(a.sparse()->diagonal() / n).item<Number>();
  if (a.dense() != nullptr) return sum(linalg::diagonal(*a.dense()) / n).item<Number>();
  const Array x = RandomVectors().next(a.rows(), a.dtype(), a.device());
  const auto guess = (sum(x * a.apply(x)) / sum(x * x)).item<Number>();
  // Far from a normal matrix the guess can lie far outside the spectrum, which costs many steps.
  const bool helps = onenormest(shifted(a, guess)).norm.item<double>() <
                     least_gain * onenormest(a).norm.item<double>();
  return helps ? guess : 0.0;
}

class Exponential {
 public:
  /// `extent` is the longest time that will be taken, times the count of vectors.
  Exponential(const LinearOperator& a, std::optional<Number> trace, double extent)
      : shift_(mean_eigenvalue(a, trace)),
        a_(shifted(a, shift_)),
        reach_(real_dtype(a.dtype()) == DType::float32 ? std::span<const double>(single_reach)
                                                       : double_reach) {
    const Unobserved unobserved;
    sizes_ = {onenormest(a_).norm.item<double>()};
    if (!std::isfinite(sizes_[0])) {
      throw LinAlgError(fmt::format("{}: A holds NaN or infinity, or overflows", expm_name), 0, -1);
    }
    if (sizes_[0] * extent > least_refined) measure_powers();
  }

  Array advance(Array x, double t) const {
    if (t == 0) return x;
    const Plan plan = plan_for(t);
    for (i64 step = 0; step < plan.steps; ++step) {
      const double length = t / static_cast<double>(plan.steps);
      x = sum_series(x, length, plan.degree) * growth(length);
    }
    return x;
  }

  /// [count, the shape of x...]: x, and what it becomes at intervals of `spacing`.
  Array sample(Array x, double spacing, i64 count) const {
    std::vector<Array> parts{expand_dims(x, 0)};
    const i64 steps = plan_for(spacing * static_cast<double>(count - 1)).steps;
    const i64 most = (count - 1) / steps;
    for (i64 done = 1; done < count; done += parts.back().shape()[0]) {
      parts.push_back(most >= least_shared ? share_step(x, spacing, lesser(most, count - done))
                                           : expand_dims(advance(x, spacing), 0));
      x = parts.back()[-1];
    }
    return concat(parts);
  }

 private:
  struct Plan {
    i64 degree = 0;
    i64 steps = 0;
  };

  /// Far from normal matrices, the roots of the powers' norms are much less than the norm.
  void measure_powers() {
    const LinearOperator unit = a_ / sizes_[0];
    const auto root = [&](i64 power) {
      const auto norm = onenormest(unit.pow(power)).norm.item<double>();
      return sizes_[0] * std::pow(norm, 1 / static_cast<double>(power));
    };
    double last = root(2);
    for (i64 p = 2; last < least_gain * sizes_.back(); ++p) {
      if (p * (p - 1) - 1 > degree_step * std::ssize(reach_)) break;
      const double next = root(p + 1);
      sizes_.push_back(larger(std::exchange(last, next), next));
    }
  }

  /// With the fewest products.
  Plan plan_for(double t) const {
    Plan best;
    double least = std::numeric_limits<double>::infinity();
    for (i64 row = 0; row < std::ssize(reach_); ++row) {
      const i64 degree = degree_step * (row + 1);
      for (i64 p = 1; p <= std::ssize(sizes_) && p * (p - 1) - 1 <= degree; ++p) {
        const double steps = larger(std::ceil(std::abs(t) * sizes_[p - 1] / reach_[row]), 1.0);
        if (steps > most_steps || steps * static_cast<double>(degree) >= least) continue;
        least = steps * static_cast<double>(degree);
        best = {degree, static_cast<i64>(steps)};
      }
    }
    if (best.steps == 0) {
      fail("{}: the norm of t A is {:.3g}, which would take too many products", expm_name,
           std::abs(t) * sizes_[0]);
    }
    return best;
  }

  Scalar growth(double t) const { return scalar_of(std::exp(shift_ * t), a_.dtype()); }

  /// exp(t (A - shift I)) x. It stops when two terms in a row no longer change any column, which
  /// tells nothing about a derivative's terms.
  Array sum_series(const Array& x, double t, i64 degree,
                   std::vector<Array>* terms = nullptr) const {
    const bool whole = observed();
    const auto sizes = [](const Array& y) {
      return linalg::vector_norm(y, {.ord = 1, .axis = Axes{0}});
    };
    // The terms first fall below the precision about here, and a test makes a GPU wait.
    const i64 first_test = lesser(last_degree_ - 1, degree);
    Array term = x;
    Array total = whole ? x : x.copy();
    for (i64 j = 1; j <= degree + (whole ? extra_observed_terms : 0); ++j) {
      poll_interrupt(static_cast<double>(x.size()));
      const Array before = std::exchange(term, a_.apply(term));
      const double factor = t / static_cast<double>(j);
      if (whole) {
        term = term * factor;
        total = total + term;
      } else {
        term *= factor;
        total += term;
      }
      if (terms != nullptr) terms->push_back(term);
      if (whole || j < first_test) continue;
      last_degree_ = j;
      const Array bound = sizes(total) * (epsilon(x.dtype()) / 2);
      if (all(less_equal(sizes(before) + sizes(term), bound)).item<bool>()) break;
    }
    return total;
  }

  /// The next `count` times, which one step reaches, as sums of the same terms.
  Array share_step(const Array& x, double spacing, i64 count) const {
    const double t = spacing * static_cast<double>(count);
    const Plan plan = plan_for(t);
    std::vector<Array> terms{x};
    sum_series(x, t, lesser(plan.degree * plan.steps, degree_step * std::ssize(reach_)), &terms);
    std::vector<Number> weights;
    for (i64 i = 1; i <= count; ++i) {
      const double share = static_cast<double>(i) / static_cast<double>(count);
      Number weight = std::exp(shift_ * (t * share));
      for (std::size_t j = 0; j < terms.size(); ++j, weight *= share) weights.push_back(weight);
    }
    const Array all = asarray(weights, {count, std::ssize(terms)}, {.device = Device("cpu")});
    const Array sums =
        matmul(asarray(is_complex(x.dtype()) ? all : real(all), {x.dtype(), x.device()}),
               reshape(stack(terms), {std::ssize(terms), x.size()}));
    return reshape(sums, stacked_shape(count, x));
  }

  Number shift_;
  LinearOperator a_;
  std::span<const double> reach_;
  /// For p from 1: what may stand for the norm in a series of p (p - 1) - 1 terms or more.
  std::vector<double> sizes_;
  /// That at which the last series stopped.
  mutable i64 last_degree_ = 0;
};

const Composite expm_multiply_op("sparse.linalg.expm_multiply",
                                 {.dtypes = takes::full_floats, .waits = true}, [](Samples& s) {
                                   expm_multiply(s.sparse() / 8, s.vector(6));
                                   expm_multiply(s.matrix(3, 3), s.matrix(3, 2),
                                                 {.times = Times{.num = 4}});
                                 });

void require_times(const Times& times) {
  krylov::require_at_least(expm_name, "num", times.num, 0);
  if (std::isfinite(times.stop - times.start)) return;
  fail("{}: start and stop must be finite, not {} and {}", expm_name, times.start, times.stop);
}

}  // namespace

Array expm_multiply(const LinearOperator& a, const Array& b, const ExpmMultiplyOptions& options) {
  return apply(expm_multiply_op, {a, b}, [&] {
    require_square(expm_name, a.shape());
    require_sides(expm_name, a.shape(), b, a.cols());
    if (a.distributed()) fail<Unsupported>("{}: takes no distributed operator", expm_name);
    if (a.device() != b.device()) {
      fail("{}: A is on {}, but B is on {}", expm_name, a.device().name(), b.device().name());
    }
    const Times times = options.times.value_or(Times{1, 1, 1});
    require_times(times);
    const DType dtype = result_type(a.dtype(), promote(Promotion::to_full_floats, b.dtype()));
    const Array x = b.astype(dtype);
    if (x.size() == 0 || times.num == 0) {
      return (options.times ? broadcast_to(x, stacked_shape(times.num, x)) : x).copy();
    }
    const double extent = std::abs(times.start) + std::abs(times.stop - times.start);
    const i64 vectors = x.size() / a.cols();
    const Exponential exponential(a.astype(dtype), options.trace,
                                  extent * static_cast<double>(vectors));
    Array first = exponential.advance(x, times.start);
    if (!options.times) return first;
    const i64 gaps = larger<i64>(times.num - i64{times.endpoint}, 1);
    return exponential.sample(first, (times.stop - times.start) / static_cast<double>(gaps),
                              times.num);
  });
}

}  // namespace tercet::solvers
