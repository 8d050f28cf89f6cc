// Any function of a matrix, and its sign and its powers. f(T) commutes with T, which gives it from
// its diagonal by Parlett's recurrence.
//
// That divides by the gaps between eigenvalues. If they are too small, then with D diagonal,
// f(T + z D) is analytic in z and has wider gaps, and its mean over a circle is f(T).

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "linalg/functions/derivative.hpp"
#include "linalg/functions/triangularized.hpp"
#include "op/observer.hpp"
#include "runtime/settings.hpp"
#include "tercet/algebra.hpp"
#include "tercet/error.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// In units of n eps: an error that is not worth reducing, and a part that counts as zero.
constexpr double good_enough = 100;
constexpr double roundings = 8;
// The mean over half of a circle's points tells the error. Each circle is so much smaller than the
// last, and the first is as large as the matrix.
constexpr int circle_points = 32;
constexpr int circles = 8;
constexpr double circle_ratio = 0.25;

/// The triangular matrices that commute with `t` and have this diagonal.
Array from_diagonal(Recurrence form, const Array& t, const Array& values) {
  Array f = allocate_filled(backend_of(t), t.dtype(), t.shape(), 0);
  diagonal(f).assign(values);
  solve_recurrence(form, t, f, new_info(t));
  return f;
}

double tolerance_of(const Array& t, double units) {
  return units * static_cast<double>(t.shape()[-1]) * epsilon(t.dtype());
}

/// f(T), and its relative error [..., 1, 1].
struct Estimate {
  Array f;
  Array error;
};

class Evaluation {
 public:
  Evaluation(const Triangularized& form, const ScalarFunction& function)
      : form_(form), function_(function), t_(form.t()), size_(largest_along(t_, {-2, -1})) {
    // Sunflower seeds lie evenly apart, in the unit disc.
    const i64 n = t_.shape()[-1];
    std::vector<std::complex<double>> seeds(n);
    for (i64 j = 0; j < n; ++j) {
      const auto turns = static_cast<double>(j) * std::numbers::phi;
      seeds[j] = std::polar(std::sqrt(static_cast<double>(j + 1) / static_cast<double>(n)),
                            2 * std::numbers::pi * turns);
    }
    seeds_ = asarray(seeds, {n}, {t_.dtype(), t_.device()});
  }

  Estimate run() const {
    const Array values = values_at(diagonal(t_));
    form_.problem().require_success(any(~isfinite(values), {Axes{-1}}).astype(DType::int32),
                                    "has an eigenvalue at which the function is not finite");
    // A normal matrix needs no value but those at its eigenvalues.
    const Array normal =
        less_equal(largest_along(triu(t_, 1), {-2, -1}), size_ * tolerance_of(t_, 1));
    Estimate best{diagonal_matrix(values), where(normal, size_ * 0, 1 / (size_ * 0))};
    const double enough = tolerance_of(t_, good_enough);
    const auto is_done = [&] { return all(less_equal(best.error, enough)).item<bool>(); };
    if (is_done()) return best;

    const Array plain = from_diagonal(Recurrence::commuting, t_, values);
    const Array doubt = error_of(plain, values);
    best = {where(normal, best.f, plain), where(normal, 0, where(isnan(doubt), best.error, doubt))};
    for (int circle = 0; circle < circles && !is_done(); ++circle) {
      const Estimate next = mean_over_circle(std::pow(circle_ratio, circle));
      const Array better = less(next.error, best.error) & greater(best.error, enough);
      best = {where(better, next.f, best.f), where(better, next.error, best.error)};
    }
    return best;
  }

 private:
  Array values_at(const Array& points) const {
    const Array given = function_(form_.problem().send_home(reshape(points.copy(), {-1})));
    if (given.shape() != Shape{points.size()}) {
      fail("funm: the function gave shape {} for {} points", given.shape(), points.size());
    }
    return reshape(given.to_device(t_.device()).astype(t_.dtype()), points.shape());
  }

  Array moved(std::complex<double> z) const {
    const Array t = t_.copy();
    diagonal(t) += seeds_ * size_.select(-1, 0) * z;
    return from_diagonal(Recurrence::commuting, t, values_at(diagonal(t)));
  }

  static Array relative_distance(const Array& f, const Array& other) {
    const Array distance = largest_along(f - other, {-2, -1});
    return where(equal(distance, 0), 0, distance / largest_along(f, {-2, -1}));
  }

  /// Of the recurrence, which magnifies the rounding of the values as it does a larger change.
  Array error_of(const Array& plain, const Array& values) const {
    const double tiny = std::sqrt(epsilon(t_.dtype()));
    const Array changed = from_diagonal(Recurrence::commuting, t_, values + values * seeds_ * tiny);
    Array error = relative_distance(plain, changed) * tiny;
    const Array points = diagonal(t_);
    const Array ties = less_equal(abs(as_row(points) - as_column(points)),
                                  as_row(abs(points)) * (2 * tiny * tiny));
    const Array tied = any(triu(ties, 1), {Axes{-2, -1}, /*keepdims=*/true});
    if (!any(tied).item<bool>()) return error;
    // It takes a quotient at a tie for zero. Two points on a tiny circle tell if that is right.
    return where(tied, relative_distance(plain, (moved(tiny) + moved(-tiny)) / 2), error);
  }

  Estimate mean_over_circle(double radius) const {
    Sum halves[2];
    for (int k = 0; k < circle_points; ++k) {
      halves[k % 2].add(moved(std::polar(radius, 2 * std::numbers::pi * k / circle_points)));
    }
    const Array half = *halves[0].get() / (circle_points / 2);
    const Array mean = (*halves[0].get() + *halves[1].get()) / circle_points;
    // A singularity within the circle spoils the mean of the diagonal, which is known.
    const Array exact = mean.copy();
    diagonal(exact).assign(values_at(diagonal(t_)));
    return {exact, relative_distance(exact, half)};
  }

  const Triangularized& form_;
  const ScalarFunction& function_;
  Array t_;
  Array size_;
  Array seeds_;
};

void funm_shape(OpContext& call, const Array& a, const ScalarFunction& function) {
  square_shape(call, a);
  if (!function) fail("funm: the function is empty");
  call.gives(a.shape().first(-2), real_dtype(call.dtype()));
}

FunmResult run_funm(const OpContext& call, const Array& a, const ScalarFunction& function) {
  if (a.size() == 0) {
    return {call.allocate(), allocate_filled(call.on(), call.result_dtype(1), call.shape(1), 0)};
  }
  const Triangularized form(call, a);
  const auto [f, error] = Evaluation(form, function).run();
  const Array whole = form.restore(f);
  const Array noise = (error + tolerance_of(f, good_enough)) * largest_along(whole, {-2, -1});
  const bool is_real =
      !is_complex(call.dtype()) &&
      all(less_equal(largest_along(imag(whole), {-2, -1}), noise * roundings)).item<bool>();
  const Array rounded = maximum(reshape(error, call.shape(1)), epsilon(call.dtype()));
  return {form.give(whole, is_real),
          form.problem().send_home(rounded.astype(call.result_dtype(1)))};
}

constexpr Facts funm_facts = [] {
  Facts facts = general_facts;
  facts.determined_results = 1;
  return facts;
}();

const Primitive funm_op(
    "linalg.funm", funm_facts, funm_shape, run_funm,
    [](Samples& s) { funm(s.regular(), [](const Array& x) { return x * x * x; }); },
    funm_derivative);

Array run_signm(const OpContext& call, const Array& a) {
  if (a.size() == 0) return call.allocate();
  const Triangularized form(call, a);
  const Array parts = real(diagonal(form.t()));
  const Array noise = diagonal(form.noise()) * roundings;
  const Array positive = greater(parts, noise);
  const Array negative = less(parts, -noise);
  const auto with_signs = [&](const Array& is_positive) {
    return from_diagonal(Recurrence::sign, form.t(), is_positive.astype(parts.dtype()) * 2 - 1);
  };
  Array f = with_signs(positive);
  // The sign 0 is the mean of the other two.
  if (!all(positive | negative).item<bool>()) f = (f + with_signs(~negative)) / 2;
  return form.give(form.restore(f), !is_complex(call.dtype()));
}

const Primitive signm_op(
    "linalg.signm", general_facts, square_shape, run_signm,
    [](Samples& s) {
      const Array a = s.regular({3, 3}).astype(factor_dtype(s.dtype()));
      signm(a * asarray({1.0, -1.0, 1.0}, {3}, {a.dtype(), s.device()}));
    },
    signm_derivative);

const Composite power_op("linalg.fractional_matrix_power", general_facts,
                         [](Samples& s) { fractional_matrix_power(s.regular(), 1.3); });

/// For a power between -1 and 1.
Array proper_power(const Array& a, double t, bool may_be_singular) {
  if (t == 0.5) return sqrtm(a);
  try {
    return expm(logarithm_for_power(a) * t);
  } catch (const LinAlgError& error) {
    if (error.info() <= 0 || !may_be_singular) throw;
    return funm(a, [t](const Array& x) { return where(equal(x, 0), 0, pow(x, t)); });
  }
}

}  // namespace

FunmResult funm_ex(const Array& a, const ScalarFunction& function) {
  return apply(funm_op, a, function);
}

Array funm(const Array& a, const ScalarFunction& function) {
  const FunmResult found = funm_ex(a, function);
  if (thread_state().watch.infers_from) return found.F;
  const Unobserved unobserved;
  const double most = std::sqrt(epsilon(found.error.dtype()));
  if (const auto doubtful = first_failure(~less_equal(found.error, most))) {
    warn(fmt::format("funm: {} has close eigenvalues, so the result may be inaccurate",
                     doubtful->matrix));
  }
  return found.F;
}

Array signm(const Array& a) { return apply(signm_op, a); }

Array fractional_matrix_power(const Array& a, double t) {
  return apply(power_op, {a}, [&] {
    require_square("fractional_matrix_power", a);
    if (!(std::abs(t) < 0x1p62)) fail("fractional_matrix_power: the power {} is out of range", t);
    const Array x = a.astype(factor_dtype(a.dtype()));
    const double whole = std::trunc(t);
    if (t == whole) return matrix_power(x, static_cast<i64>(whole));
    const Array part = proper_power(x, t - whole, t > 0);
    return whole == 0 ? part : matmul(matrix_power(x, static_cast<i64>(whole)), part);
  });
}

}  // namespace tercet::linalg
