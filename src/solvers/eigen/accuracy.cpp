#include "solvers/eigen/accuracy.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::eigen {

namespace {

// The bounds that the least residual of each precision can meet with room to spare. A Hermitian
// problem's error is usually near their square.
constexpr double double_share = 1e-4;
constexpr double single_share = 2e-3;
// A first-order bound may be this many times larger, where there is reason to think it pessimistic.
constexpr double bound_slack = 10;
// In units of eps times the sizes of the terms: the error of one entry of a product, and that of a
// Rayleigh quotient.
constexpr double entry_noise = 4;
constexpr double quotient_noise = 2;
// With this many, about one row in 5,000 is underestimated tenfold.
constexpr int probes = 4;
// A projected problem shows only part of a large condition number. One past the first of these is
// taken to be larger by the factor that it is past, up to the second.
constexpr double trusted_condition = 100;
constexpr double most_distrust = 1e3;

double least_share(double eps) {
  return eps > machine_epsilon<double> ? single_share : double_share;
}
double reach(const Accuracy& accuracy) { return bound_slack * least_share(accuracy.eps); }

/// What is known of one eigenvalue, all in its own units.
struct Estimate {
  double size;
  double condition;
  double residual;
  /// To the nearest eigenvalue that the residual can tell from this one.
  double gap;
  /// What is left of the residual after each entry is allowed its rounding.
  double excess = residual;
  /// The size of |A| |x| where x is large.
  double terms = 0;
};

double ratio(double error, double allowed) {
  if (std::isnan(error) || !std::isfinite(allowed)) return std::numeric_limits<double>::infinity();
  return error == 0 ? 0 : error / allowed;
}

/// If the problem is normal, so that an error is at most the residual.
double normal_doubt(const Estimate& e, const Accuracy& accuracy) {
  const double wanted = accuracy.share() * e.size;
  const double noise = quotient_noise * accuracy.eps * e.terms;
  const double by_residual = ratio(e.excess, wanted);
  const double as_zero =
      larger(ratio(e.size, noise), ratio(e.excess, least_share(accuracy.eps) * e.terms));
  // Kato and Temple's bound. A large residual may hide eigenvalues that the gap knows nothing of.
  const double small = lesser(ratio(e.excess, accuracy.rounding * e.terms),
                              ratio(e.excess, reach(accuracy) * e.size));
  const double second_order = e.gap > e.excess ? e.excess * (e.excess / e.gap) : e.excess;
  return std::min({by_residual, as_zero, larger(small, ratio(second_order, wanted + noise))});
}

double doubt(const Estimate& e, const Accuracy& accuracy) {
  const double distrust = std::clamp(e.condition / trusted_condition, 1.0, most_distrust);
  const double magnified = (e.condition - 1) * (e.residual + (distrust - 1) * e.excess);
  const double allowed = larger(accuracy.tol, reach(accuracy)) * e.size;
  const double by_digits =
      larger(normal_doubt(e, accuracy), ratio(magnified, allowed + accuracy.eps * e.terms));
  if (e.condition == 1) return by_digits;
  // The condition magnifies rounding too, so a zero is as near as it gets once it stands apart.
  const double error = e.condition * e.residual;
  const double as_zero =
      std::max({ratio(e.size, error), ratio(e.excess, accuracy.rounding * e.terms),
                ratio(error, reach(accuracy) * e.gap)});
  return lesser(by_digits, as_zero);
}

/// The distance to the nearest value beyond `radius`, or 0 if there is none.
double gap_beyond(Number value, double radius, const Candidates& pairs) {
  double gap = 0;
  for (const std::vector<Number>* values : {&pairs.values, &pairs.others}) {
    for (const Number other : *values) {
      const double distance = std::abs(other - value);
      if (distance > radius && std::isfinite(distance) && (gap == 0 || distance < gap)) {
        gap = distance;
      }
    }
  }
  return gap;
}

/// Turns the sizes of residuals' entries into errors of the eigenvalues.
class Gauge {
 public:
  Gauge(const Ranks& ranks, const Candidates& pairs, bool definite)
      : ranks_(ranks),
        weights_(abs(pairs.x)),
        lengths_(ranks_.column_lengths(pairs.mx)),
        definite_(definite) {
    masses_ = definite ? abs(ranks_.column_products(pairs.x, pairs.mx)).to_vector<double>()
                       : ranks_.column_lengths(pairs.x);
    for (std::size_t j = 0; !definite && j < masses_.size(); ++j) masses_[j] *= lengths_[j];
  }

  /// The most that they add to the Rayleigh quotient.
  std::vector<double> weighted(const Array& sizes) const {
    std::vector<double> sums = ranks_.column_products(weights_, sizes).to_vector<double>();
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] /= masses_[j];
    return sums;
  }

  /// A norm overlooks the rows to which M gives little weight, and the weighted sum does not.
  std::vector<double> whole(const Array& sizes) const {
    std::vector<double> norms = ranks_.column_lengths(sizes);
    const std::vector<double> sums =
        definite_ ? weighted(sizes) : std::vector<double>(norms.size());
    for (std::size_t j = 0; j < norms.size(); ++j)
      norms[j] = larger(norms[j] / lengths_[j], sums[j]);
    return norms;
  }

 private:
  const Ranks& ranks_;
  Array weights_;
  std::vector<double> lengths_;
  bool definite_;
  std::vector<double> masses_;
};

}  // namespace

Accuracy::Accuracy(double eps, double tol, i64 updates)
    : eps(eps),
      tol(tol),
      rounding(rounding_margin * eps * std::sqrt(static_cast<double>(updates))) {}

double Accuracy::share() const { return larger(tol, least_share(eps)); }

std::vector<double> doubts(const LinearOperator& a, const std::optional<LinearOperator>& m,
                           const Candidates& pairs, const Accuracy& accuracy) {
  const i64 k = std::ssize(pairs.values);
  const bool hermitian = pairs.conditions.empty();
  const Ranks ranks(a);
  const Gauge gauge(ranks, pairs, hermitian && m);
  const Array sizes = abs(pairs.residuals);
  const std::vector<double> residuals = gauge.whole(sizes);
  std::vector<Estimate> estimates;
  std::vector<double> result;
  for (i64 j = 0; j < k; ++j) {
    const double condition = hermitian ? 1 : pairs.conditions[j];
    const double gap = gap_beyond(pairs.values[j], 2 * condition * residuals[j], pairs);
    estimates.push_back({std::abs(pairs.values[j]), condition, residuals[j], gap});
    result.push_back(doubt(estimates[j], accuracy));
  }
  if (std::ranges::max(result) <= clear_pass) return result;

  const Array lambda = to_array(pairs.values, pairs.x.dtype(), a.device());
  const Array terms =
      term_sizes(a, pairs.x) + (m ? term_sizes(*m, pairs.x) : abs(pairs.x)) * abs(lambda);
  const std::vector<double> excess =
      gauge.whole(maximum(sizes - terms * (entry_noise * accuracy.eps), 0));
  const std::vector<double> weighted = gauge.weighted(terms);
  // That sum misses the terms in rows where x is 0, which may be all, as in a bipartite graph.
  const Array rows = row_weights(a);
  const std::vector<double> row_terms = ranks.column_lengths(terms * rows);
  const std::vector<double> row_masses = ranks.column_lengths(pairs.mx * rows);

  // A vector that is clean of noise may prove more.
  const Array clean = without_noise(ranks, pairs.x);
  const Array image = a.apply(clean);
  const std::vector<double> images = ranks.column_lengths(image);
  const std::vector<double> clean_residuals =
      gauge.whole(abs(image - (m ? m->apply(clean) : clean) * lambda));

  for (i64 j = 0; j < k; ++j) {
    Estimate& e = estimates[j];
    e.excess = excess[j];
    e.terms = larger(weighted[j], row_masses[j] > 0 ? row_terms[j] / row_masses[j] : 0);
    const bool zero = images[j] == 0 && e.size <= 2 * residuals[j];
    const double when_clean = doubt({e.size, e.condition, clean_residuals[j], 0}, accuracy);
    result[j] = zero ? 0 : std::min({result[j], doubt(e, accuracy), when_clean});
  }
  return result;
}

Array term_sizes(const LinearOperator& a, const Array& x) {
  // Random factors keep the terms from cancelling. Their mean square is a third.
  const double scale = std::sqrt(3.0 / probes);
  RandomVectors random = Ranks(a).random(probe_seed);
  const auto probe = [&] {
    const Array factors = random.next(a.cols(), real_dtype(x.dtype()), x.device());
    return abs(a.apply(x * expand_dims(factors * scale, 1)));
  };
  Array sizes = probe();
  for (int i = 1; i < probes; ++i) sizes = hypot(sizes, probe());
  return sizes;
}

Array row_weights(const LinearOperator& a) {
  const Array sizes = term_sizes(a, ones({a.cols(), 1}, {a.dtype(), a.device()}));
  const Array weights = 1 / sizes;
  return where(isfinite(weights), weights, 0);
}

Array without_noise(const Ranks& ranks, const Array& x) {
  const Array sizes = abs(x);
  const Array noise = ranks.column_maxima(sizes) * std::sqrt(epsilon(x.dtype()));
  return x * greater_equal(sizes, noise);
}

}  // namespace tercet::detail::eigen
