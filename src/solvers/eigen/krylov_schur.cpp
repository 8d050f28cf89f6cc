// The iteration keeps op V = V H + v bᵀ with orthonormal V. A cycle extends V to its full size,
// sorts the Schur form of H, and keeps its leading columns.
//
// A single Krylov space can mislead in two ways, and both are met by locking what is known to be
// right (setting its b to 0) and starting anew beside it. Its residuals are only good to eps times
// the largest eigenvalue, which may dwarf the others. And it holds one vector for each distinct
// eigenvalue, so that copies of a repeated one appear late or never. Large eigenvalues that are not
// wanted cannot be locked, and are set aside as outliers.

#include "solvers/eigen/krylov_schur.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/fail.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "solvers/eigen/basis.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"

namespace tercet::detail::eigen {

using solvers::KrylovOptions;
using solvers::Which;

namespace {

// The columns beyond the wanted ones: the fewest with which a restart gains much, and the default.
constexpr i64 least_spare = 8;
constexpr i64 usual_spare = 30;
// Until a start's first restart, convergence is looked for after this many steps at a time.
constexpr i64 early_steps = 10;
// A search for copies ends when its best vector holds less than this of any that it missed. A
// random start is about that unlikely to hold so little of one.
constexpr double overlooked = 1e-3;
// New starts that may gain nothing, and by what each tightens the tolerance.
constexpr int most_stalls = 2;
constexpr double tightening = 0.01;

i64 basis_size(const KrylovOptions& options, i64 n) {
  const i64 k = options.k;
  return lesser(n,
                larger(options.ncv.value_or(larger(2 * k + 1, k + usual_spare)), k + least_spare));
}

class Iteration {
 public:
  Iteration(const KrylovProblem& problem, const KrylovOptions& options)
      : problem_(problem),
        options_(options),
        eps_(epsilon(problem.op.dtype())),
        outliers_(problem),
        basis_(problem, outliers_, basis_size(options, problem.size), options.seed),
        // An eigenvector mixes the residuals of the Schur vectors before it.
        tol_(options.tol / (problem.hermitian ? 2 : 2 * std::sqrt(options.k + 1))) {}

  KrylovOutcome run() {
    basis_.start(0, options_.v0);
    while (true) {
      cycle();
      const bool spent = basis_.full() && outcome_.iterations - budget_start_ >= budget();
      const bool converged = count_converged() == wanted();
      // Pairs that a search has not improved on have been judged already.
      if (searching() && !found_better()) {
        if (converged && search_resolved()) break;
        if (spent) {
          abandon_search();
          break;
        }
      } else if (converged || spent) {
        if (conclude_round(converged, spent)) break;
        continue;
      }
      if (basis_.full()) restart();
    }
    outcome_.products = products();
    return outcome_;
  }

 private:
  i64 size() const { return form_.t.rows(); }
  i64 products() const { return basis_.products() + outliers_.products(); }
  /// The most restarts to find the pairs, and again for each search beside them.
  i64 budget() const { return options_.maxiter.value_or(10 * problem_.size); }
  /// What rounding may have added to a Ritz value that is not locked.
  double noise() const { return rounding_margin * eps_ * active_norm_; }
  /// With the second of a conjugate pair.
  i64 wanted() const { return form_.whole(options_.k); }
  bool searching() const { return !accepted_.empty(); }
  bool both_ends() const { return options_.which == Which::both_ends; }
  /// The size of the entry of b for column `j`.
  double estimate(i64 j) const { return basis_.residual() * std::abs(form_.q(size() - 1, j)); }

  /// The most wanted have the highest; or, for both ends, the highest and the lowest.
  double score(Number value) const {
    const bool real = !is_complex(problem_.op.dtype());
    const double height = real ? std::abs(value.imag()) : value.imag();
    switch (options_.which) {
      case Which::largest_magnitude: return std::abs(value);
      case Which::smallest_magnitude: return -std::abs(value);
      case Which::smallest_real: return -value.real();
      case Which::largest_imaginary: return height;
      case Which::smallest_imaginary: return -height;
      default: return value.real();
    }
  }

  void cycle() {
    const i64 checkpoint = larger(basis_.size(), options_.k) + early_steps;
    basis_.extend(restarted_ ? problem_.size : checkpoint, options_.hooks);
    if (basis_.size() < options_.k) {
      fail("{}: k is {}, but the rank of M allows only {} finite eigenvalues", problem_.name,
           options_.k, basis_.size());
    }
    const Small h = basis_.projection();
    const i64 active = h.rows() - locked_;
    const Small block = h.block(locked_, locked_, active, active);
    active_norm_ = larger(block.largest(), basis_.residual());
    form_ = {h, Small::identity(h.rows())};
    if (problem_.hermitian) {
      diagonalize(block);
    } else if (active > 0) {
      const Schur part = schur_form(block, !is_complex(problem_.op.dtype()));
      form_.t.set_block(0, locked_, h.block(0, locked_, locked_, active) * part.q);
      form_.t.set_block(locked_, locked_, part.t);
      form_.q.set_block(locked_, locked_, part.q);
      form_.sort([&](Number value) { return score(value); });
    }
    values_ = form_.eigenvalues();
    for (const Number value : values_) radius_ = larger(radius_, std::abs(value));

    if (basis_.full()) ++outcome_.iterations;
    if (!options_.hooks.progress) return;
    double worst = 0;
    for (i64 j = 0; j < options_.k; ++j) worst = larger(worst, estimate(j));
    options_.hooks.progress({outcome_.iterations, lesser(count_converged(), options_.k), worst});
  }

  /// The Schur form when the `block` that is not locked is real and symmetric.
  void diagonalize(const Small& block) {
    const auto [w, v] = linalg::eigh(block.to_array(DType::float64, "cpu"));
    Small q = form_.q;
    q.set_block(locked_, locked_, Small(v));
    std::vector<Number> values = w.to_vector<Number>();
    for (i64 j = locked_ - 1; j >= 0; --j) values.insert(values.begin(), form_.t(j, j));

    std::vector<i64> order(size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](i64 j) { return score(values[j]); });
    form_.t = Small(size(), size());
    for (i64 j = 0; j < size(); ++j) {
      const i64 from = order[!both_ends() ? j : j % 2 == 0 ? j / 2 : size() - 1 - j / 2];
      form_.t(j, j) = values[from];
      form_.q.set_block(0, j, q.block(0, from, size(), 1));
    }
  }

  double threshold(i64 j) const {
    double value = std::abs(values_[j]);
    if (!problem_.hermitian) {
      for (i64 i = 0; i < wanted(); ++i) value = lesser(value, std::abs(values_[i]));
    }
    return larger(tol_ * value, eps_ * active_norm_);
  }

  i64 count_converged() const {
    i64 count = 0;
    for (i64 j = 0; j < wanted(); ++j) count += estimate(j) <= threshold(j) ? 1 : 0;
    return count;
  }

  /// Whether two eigenvalues rank the same, to the accuracy that they have.
  bool tied(Number a, Number b) const {
    const double share = larger(options_.tol, rounding_margin * problem_.eps);
    return std::abs(score(a) - score(b)) <= share * larger(std::abs(a), std::abs(b)) + noise();
  }

  bool found_better() const {
    for (i64 j = 0; j < options_.k; ++j) {
      if (!tied(values_[j], accepted_[j])) return true;
    }
    return false;
  }

  /// How far `value` ranks from the nearest eigenvalue whose absence would change the answer: a
  /// copy of a wanted one, unless that ties with the last. Infinite if there is none.
  double clearance(Number value) const {
    const i64 last = options_.k - 1;
    double gap = std::numeric_limits<double>::infinity();
    for (i64 j = 0; j <= last; ++j) {
      const bool inmost = tied(values_[j], values_[last]) ||
                          (both_ends() && last > 0 && tied(values_[j], values_[last - 1]));
      // A caller's start may lack any eigenvector, and not only copies.
      if (!inmost || options_.v0) gap = lesser(gap, std::abs(score(values_[j]) - score(value)));
    }
    return gap;
  }

  bool search_resolved() const {
    const i64 end = lesser(size(), form_.whole(wanted() + (both_ends() ? 2 : 1)));
    for (i64 j = wanted(); j < end; ++j) {
      if (estimate(j) > larger(threshold(j), overlooked * clearance(values_[j]))) return false;
    }
    return true;
  }

  void restart() {
    i64 kept = form_.whole(wanted() + (size() - wanted()) / 2);
    if (kept >= size()) kept = wanted();
    // Columns stay locked as far as the sort has not moved them.
    i64 still = 0;
    while (still < locked_ &&
           form_.q.block(still, still + 1, 1, size() - still - 1).largest() == 0 &&
           form_.q(still, still) == 1.0) {
      ++still;
    }
    locked_ = form_.whole(still) == still ? still : still - 1;
    basis_.truncate(form_, locked_, kept);
    restarted_ = true;
  }

  /// Judges the wanted pairs, and either ends or starts anew.
  bool conclude_round(bool converged, bool spent) {
    basis_.truncate(form_, 0, wanted());
    judge(ritz_vectors(), /*thorough=*/false);
    if (converged && !outcome_.verdict.all_pass()) refine();
    accepted_.clear();
    restarted_ = false;

    if (outcome_.verdict.all_pass()) {
      if (basis_.exhausted() || std::isinf(clearance(values_[0]))) return true;
      accepted_ = values_;
      budget_start_ = outcome_.iterations;
      locked_ = wanted();
      basis_.start(locked_, std::nullopt);
      return false;
    }
    if (!spent && start_anew()) return false;
    outcome_.failure = explain(converged);
    return true;
  }

  /// Removes the errors that a Krylov space leaves along the vectors of far larger eigenvalues, of
  /// the operator or of the problem that it inverts, and judges again.
  void refine() {
    // One step of subspace iteration damps them. It also serves near an eigenvalue, where an
    // inverse is far from Hermitian, which Lanczos's recurrence takes no note of.
    const bool damps = problem_.inverted || options_.which == Which::largest_magnitude;
    if (damps && problem_.hermitian) basis_.purify(problem_.at_infinity);
    Array x = ritz_vectors();
    if (damps && !problem_.hermitian) x = problem_.op.apply(x);
    outliers_.correct(x, basis_.columns(wanted()), values_, noise());
    if (!problem_.hermitian) x /= problem_.ranks.column_norms(x);
    judge(x, /*thorough=*/true);
  }

  /// After a verdict with failures. False if new starts have stopped gaining anything.
  bool start_anew() {
    i64 firm = 0;
    while (may_lock(firm)) ++firm;
    const bool loose = tol_ > eps_;
    tol_ *= tightening;
    if (firm > most_locked_) {
      most_locked_ = firm;
      stalls_ = 0;
    } else if (set_outliers_aside()) {
      locked_ = most_locked_ = stalls_ = 0;
      basis_.start(0, std::nullopt);
      return true;
    } else if (!loose && ++stalls_ > most_stalls) {
      return false;
    }
    locked_ = form_.whole(firm) == firm ? firm : firm - 1;
    basis_.start(locked_, basis_.sum(locked_, wanted()));
    return true;
  }

  /// A judge may mix the vectors, and so pass one that this start's rounding has spoilt. A pair
  /// that is dwarfed therefore waits until the larger ones are locked.
  bool may_lock(i64 j) const {
    const bool dwarfed = options_.which == Which::largest_magnitude &&
                         std::abs(values_[j]) < least_locked_share * active_norm_;
    return !dwarfed && outcome_.verdict.passes(j, clear_pass);
  }

  /// Looks for eigenvalues that dwarf the first that failed, and rank far behind all the wanted.
  bool set_outliers_aside() {
    if (both_ends() || options_.which == Which::largest_magnitude) return false;
    const double far = dwarfing * larger(std::abs(values_[outcome_.verdict.leading()]), noise());
    const double last = score(values_[options_.k - 1]);
    const auto unwanted = [&](Number value) {
      return std::abs(value) > far && last - score(value) > far;
    };
    return std::ranges::any_of(values_, unwanted) &&
           outliers_.extend(unwanted, basis_size(options_, problem_.size), options_);
  }

  Array ritz_vectors() const {
    const i64 k = options_.k;
    if (problem_.hermitian) return basis_.columns(k);
    return basis_.columns(form_.eigenvectors(wanted()).block(0, 0, wanted(), k));
  }

  /// A new start needs few steps, and so sees less of a value's condition than the one before it.
  std::vector<double> conditions(const Accuracy& accuracy) {
    std::vector<double> found =
        form_.conditions(options_.k, accuracy.share(), problem_.inverted ? 0 : noise());
    for (i64 j = 0; j < options_.k; ++j) {
      for (const auto& [value, condition] : conditions_) {
        if (std::abs(value - values_[j]) <= accuracy.share() * std::abs(value))
          found[j] = larger(found[j], condition);
      }
    }
    conditions_.clear();
    for (i64 j = 0; j < options_.k; ++j) conditions_.emplace_back(values_[j], found[j]);
    return found;
  }

  void judge(const Array& vectors, bool thorough) {
    const Accuracy accuracy(problem_.eps, options_.tol, size() + outcome_.iterations);
    const auto end = values_.begin() + options_.k;
    outcome_.verdict = problem_.judge(
        {.values = {values_.begin(), end},
         .vectors = vectors,
         .others = {end, values_.end()},
         .conditions = problem_.hermitian ? std::vector<double>() : conditions(accuracy),
         .radius = radius_,
         .accuracy = accuracy,
         .products = products(),
         .thorough = thorough});
  }

  /// Only the pairs that no missed copy could push out of the answer still count.
  void abandon_search() {
    for (i64 j = options_.v0 ? 0 : 1; j < options_.k; ++j) {
      const bool outermost =
          tied(values_[j], values_[0]) || (both_ends() && tied(values_[j], values_[1]));
      if (options_.v0 || !outermost)
        outcome_.verdict.doubts[j] = std::numeric_limits<double>::infinity();
    }
    outcome_.failure = fmt::format(
        "{}: found {} pairs, but {} more restarts did not rule out that one was missed, such as a "
        "copy of a repeated value; raise maxiter or ncv",
        problem_.name, options_.k, budget());
  }

  std::string explain(bool converged) const {
    const Verdict& verdict = outcome_.verdict;
    const i64 bad = verdict.leading();
    i64 passed = 0;
    for (i64 j = 0; j < options_.k; ++j) passed += verdict.passes(j) ? 1 : 0;
    const std::string count = fmt::format("{}: {} of {} converged in {} restarts", problem_.name,
                                          passed, options_.k, outcome_.iterations);
    const bool small =
        options_.which != Which::largest_magnitude && std::abs(values_[bad]) * dwarfing < radius_;
    const char* advice = small ? problem_.advice : "";
    if (!converged) {
      return fmt::format("{}, and a residual is {:.2g}; raise maxiter, ncv or tol{}", count,
                         verdict.residuals[bad], advice);
    }
    if (verdict.residuals[bad] <= verdict.allowed[bad]) {
      return fmt::format(
          "{}, and a residual stagnates at {:.2g}, which leaves its value's leading digits in "
          "doubt: the problem is too stiff or too badly scaled for {}{}",
          count, verdict.residuals[bad], problem_.op.dtype(), advice);
    }
    return fmt::format(
        "{}, and a residual stagnates at {:.2g} where {:.2g} is allowed; the operator is applied "
        "inexactly, or the problem is too ill-conditioned, for this tol{}",
        count, verdict.residuals[bad], verdict.allowed[bad], advice);
  }

  const KrylovProblem& problem_;
  const KrylovOptions& options_;
  double eps_;
  Outliers outliers_;
  Basis basis_;
  double tol_;
  /// The leading columns of the basis whose b is 0.
  i64 locked_ = 0;
  bool restarted_ = false;
  Schur form_{Small(0, 0), Small(0, 0)};
  std::vector<Number> values_;
  /// The values that were judged last, and their condition numbers.
  std::vector<std::pair<Number, double>> conditions_;
  double active_norm_ = 0;
  double radius_ = 0;
  /// During a search for copies, the eigenvalues from before it.
  std::vector<Number> accepted_;
  /// The count of restarts at which the present search began.
  i64 budget_start_ = 0;
  i64 most_locked_ = 0;
  int stalls_ = 0;
  KrylovOutcome outcome_;
};

}  // namespace

void require_options(const char* name, const KrylovOptions& options, const LinearOperator& a,
                     i64 rows) {
  const Ranks ranks(a);
  const Device device = a.device();
  const i64 n = ranks.total(rows);
  if (options.k < 1 || options.k > n)
    fail("{}: k must be from 1 to {}, not {}", name, n, options.k);
  if (options.ncv && *options.ncv <= options.k && *options.ncv != n) {
    fail("{}: ncv must be more than k, which is {}, not {}", name, options.k, *options.ncv);
  }
  if (options.maxiter.value_or(1) < 1) {
    fail("{}: maxiter must be positive, not {}", name, *options.maxiter);
  }
  if (!(options.tol >= 0 && options.tol < 1)) {
    fail("{}: tol must be at least 0 and below 1, not {}", name, options.tol);
  }
  if (!options.v0) return;
  const Array& v0 = *options.v0;
  if (v0.shape() != Shape{rows} || v0.device() != device) {
    fail("{}: v0 must be [{}] on {}, not {} on {}", name, rows, device.name(), v0.shape(),
         v0.device().name());
  }
  if (inferring()) return;
  const double size = ranks.length(v0);
  if (size == 0 || !std::isfinite(size)) fail("{}: v0 must be finite and not zero", name);
}

KrylovOutcome krylov_schur(const KrylovProblem& problem, const KrylovOptions& options) {
  const InnerSolves inner;
  return Iteration(problem, options).run();
}

solvers::Eigenpairs conclude(const KrylovOutcome& outcome, const solvers::Eigenpairs& pairs,
                             const std::vector<i64>& order) {
  std::vector<i64> passed;
  std::vector<double> residuals;
  for (const i64 j : order) {
    if (!outcome.verdict.passes(j)) continue;
    passed.push_back(j);
    residuals.push_back(outcome.verdict.residuals[j]);
  }
  solvers::Eigenpairs found{take_columns(pairs.eigenvalues, passed),
                            take_columns(pairs.eigenvectors, passed), residuals, outcome.iterations,
                            outcome.products};
  if (outcome.failure.empty()) return found;
  throw solvers::NoConvergence(outcome.failure, std::ssize(order) - std::ssize(passed), found);
}

}  // namespace tercet::detail::eigen
