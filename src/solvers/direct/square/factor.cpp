// From the values of one matrix to factors that can be trusted. Each step is tried only if the one
// before it fails: the proposed pivots, searched pivots, and double precision.

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "solvers/direct/columns/columns.hpp"
#include "solvers/direct/factored.hpp"
#include "solvers/direct/square/frontal.hpp"
#include "solvers/direct/square/inspect.hpp"
#include "solvers/direct/square/numeric.hpp"

namespace tercet::detail::direct {

using solvers::Ordering;

namespace {

// Thresholds of a search. The usual one delays few pivots, and leaves room for other values before
// the multipliers reach their limit. With symmetry no threshold above 1/2 can be met.
constexpr double usual_threshold = 0.01;
constexpr double single_threshold = 0.1;
constexpr double careful_threshold = 0.5;
// What rounding leaves of a zero pivot, in units of eps for each row, and the least count of rows.
constexpr double null_margin = 8;
constexpr i64 least_null_rows = 32;
// Single precision gives too few digits of a matrix whose `rcond` is below this many eps.
constexpr double single_margin = 16;
// Delays add fill. Past this factor, a new order is worth its time.
constexpr i64 most_fill_growth = 2;

const Composite widen_op("sparse.linalg.widen",
                         {.label = "factoring an ill-conditioned matrix in double precision"});

bool is_literal(Ordering ordering) {
  return ordering == Ordering::natural || ordering == Ordering::reverse_cuthill_mckee;
}

/// A threshold that the caller gives is meant for the matrix as it is.
void drop_scales(PivotOrder& order) {
  order.row_scales.assign(order.cols.size(), 1);
  order.col_scales = order.row_scales;
}

[[noreturn]] void refuse_dependent(const Problem& problem, i64 column) {
  refuse(problem.name, column + 1,
         fmt::format("is singular: column {} depends on the others", column));
}

/// Names the first pivot that failed. One that is not finite may only have been spoiled by another.
[[noreturn]] void refuse_pivots(const Problem& problem, const Numeric& numeric) {
  const std::vector<Number> diagonal = pivots_in_order(numeric);
  const PivotOrder& order = numeric.plan->elimination->order();
  for (i64 k = 0; k < problem.order(); ++k) {
    const Number pivot = diagonal[2 * k];
    const i64 line = order.cols[k];
    if (problem.definite && pivot.real() <= 0 && std::isfinite(pivot.real())) {
      refuse(problem.name, line + 1,
             fmt::format("is not positive definite: the pivot of row {} is not positive", line));
    }
    if (pivot == 0.0 && (order.pivots.empty() || order.pivots[k] == Pivot::single)) {
      refuse_dependent(problem, line);
    }
  }
  refuse(problem.name, problem.order() + 1,
         problem.definite ? "is not positive definite: its factors overflow"
                          : "is singular to working precision: its factors overflow");
}

/// Chooses pivots for one matrix, and factors it with them.
class Factorer {
 public:
  Factorer(const Problem& problem, const Array& values, DType dtype, bool careful)
      : problem_(problem),
        values_(values),
        host_(problem.pattern->on_host(values[0])),
        dtype_(dtype),
        device_(values.device()),
        careful_(careful) {
    require_usable(problem.name, host_,
                   /*allows_zero_lines=*/problem.counts_zeros || !problem.kept.empty());
    if (backend_of(device_).holds(dtype)) return;
    fall_back(widen_op, backend_of(device_));
    device_ = Device("cpu");
  }

  /// `earlier` is a plan for the same pattern, or null.
  Judged factor(const Plan* earlier) const {
    try {
      if (problem_.symmetry == Symmetry::none) {
        return pivots_unscaled(problem_) ? on_the_diagonal() : by_matching();
      }
      return earlier != nullptr && !problem_.definite ? from_plan(*earlier) : with_symmetry();
    } catch (const DependentColumn& dependent) {
      refuse_dependent(problem_, dependent.column);
    }
  }

 private:
  /// Searches from the order that a plan with symmetry has, which saves ordering the matrix again.
  Judged from_plan(const Plan& plan) const {
    PivotOrder order = plan.elimination->order();
    PivotOrder fresh = propose_pivots(host_, request(Ordering::natural));
    order.row_scales = std::move(fresh.row_scales);
    order.col_scales = std::move(fresh.col_scales);
    std::ranges::replace(order.pivots, Pivot::null, Pivot::single);
    order = searched(order, *analysed(order));
    const std::shared_ptr<const FrontTree> tree = analysed(order);
    if (tree->exact_entries > most_fill_growth * plan.fresh_entries) return with_symmetry();
    return by_fronts(order, tree, plan.fresh_entries);
  }

  bool on_cpu() const { return device_.kind() == DeviceKind::cpu; }

  PivotRequest request(Ordering ordering) const {
    return {.symmetry = problem_.symmetry,
            .definite = problem_.definite || (problem_.has_signs() && looks_definite(host_)),
            .allows_singular = problem_.counts_zeros,
            .ordering = ordering,
            .on_gpu = !on_cpu(),
            .kept = problem_.kept};
  }

  double threshold() const {
    const bool general = problem_.symmetry == Symmetry::none;
    if (careful_ || problem_.counts_zeros) return general ? 1 : careful_threshold;
    if (is_literal(problem_.options.ordering) && general) {
      return problem_.options.diag_pivot_thresh.value_or(1);
    }
    return problem_.options.diag_pivot_thresh.value_or(is_single(dtype_) ? single_threshold
                                                                         : usual_threshold);
  }

  std::shared_ptr<const FrontTree> analysed(const PivotOrder& order) const {
    if (!problem_.definite) return analyse_for(device_, host_.pattern(), problem_.symmetry, order);
    // Without scales no multiplier is measured, and a definite matrix has none that matters.
    return analyse_for(device_, host_.pattern(), problem_.symmetry, {order.rows, order.cols});
  }

  Judged judged(std::shared_ptr<const Elimination> elimination, i64 fresh_entries,
                std::optional<Factors> computed = {}) const {
    const auto plan = make_plan(std::move(elimination), dtype_, device_, careful_, fresh_entries);
    Replayed replayed = replay(problem_, plan, values_, std::move(computed));
    return {std::move(replayed.numeric), read_verdicts(replayed.measures)[0]};
  }

  Judged by_fronts(const PivotOrder& order, const std::shared_ptr<const FrontTree>& tree,
                   i64 fresh_entries = 0) const {
    return judged(std::make_shared<FrontalElimination>(problem_.name, order, tree, dtype_, device_),
                  fresh_entries > 0 ? fresh_entries : tree->exact_entries);
  }

  Judged by_columns(const Blocks& blocks) const {
    ColumnSearch found = search_columns(host_, blocks, threshold(), dtype_);
    if (on_cpu()) return judged(std::move(found.elimination), 0, std::move(found.factors));
    PivotOrder order = found.elimination->order();
    return by_fronts(order, analysed(order));
  }

  PivotOrder searched(const PivotOrder& proposed, const FrontTree& tree) const {
    const auto rows = static_cast<double>(larger(problem_.order(), least_null_rows));
    const double negligible =
        problem_.counts_zeros ? null_margin * rows * machine_epsilon<double> : 0;
    PivotOrder order = search_pivots(host_, tree, proposed, {threshold(), negligible});
    const auto null = std::ranges::find(order.pivots, Pivot::null);
    if (null != order.pivots.end() && !problem_.counts_zeros) {
      refuse_dependent(problem_, order.cols[null - order.pivots.begin()]);
    }
    return order;
  }

  /// The factors with the proposed pivots, if those serve.
  std::optional<Judged> as_proposed(const PivotOrder& order,
                                    const std::shared_ptr<const FrontTree>& tree) const {
    Judged first = by_fronts(order, tree);
    const Plan& plan = *first.numeric.plan;
    if (problem_.definite) return first;
    if (!is_stable(problem_, plan, first.verdict)) return std::nullopt;
    if (problem_.counts_zeros && is_suspect(plan, first.verdict)) return std::nullopt;
    const bool strict =
        careful_ || (is_literal(problem_.options.ordering) && problem_.symmetry == Symmetry::none);
    if (strict && !is_positive(first) && first.verdict.multiplier * threshold() > 1)
      return std::nullopt;
    return first;
  }

  bool is_positive(const Judged& judged) const {
    return problem_.has_signs() && judged.verdict.positive;
  }

  Judged proposed_or_searched(const PivotOrder& proposed) const {
    std::shared_ptr<const FrontTree> tree = analysed(proposed);
    if (std::optional<Judged> first = as_proposed(proposed, tree)) return *std::move(first);
    const PivotOrder order = searched(proposed, *tree);
    tree.reset();
    return by_fronts(order, analysed(order));
  }

  Judged with_symmetry() const {
    PivotOrder order = propose_pivots(host_, request(problem_.options.ordering));
    if (problem_.options.diag_pivot_thresh) drop_scales(order);
    return proposed_or_searched(order);
  }

  Judged by_matching() const {
    const Ordering ordering = problem_.options.ordering;
    if (!on_cpu() || ordering == Ordering::colamd || !problem_.kept.empty() ||
        problem_.needs_fronts) {
      return proposed_or_searched(propose_pivots(host_, request(ordering)));
    }
    const auto proposed = propose_columns(host_, match_rows(host_), ordering);
    if (const Blocks* blocks = std::get_if<Blocks>(&proposed)) return by_columns(*blocks);
    return proposed_or_searched(std::get<PivotOrder>(proposed));
  }

  /// Threshold pivoting as SuperLU means it: on the matrix as it is, with the diagonal preferred.
  Judged on_the_diagonal() const {
    const Ordering ordering = problem_.options.ordering;
    PivotOrder order;
    if (is_literal(ordering) || has_full_diagonal(host_)) {
      ChosenOrder chosen =
          ordering == Ordering::colamd
              ? ChosenOrder{order_by_colamd(host_.pattern()), ordering}
              : order_graph(graph_of(host_.pattern()), ordering, {.on_gpu = !on_cpu()});
      order = {.rows = chosen.order, .cols = chosen.order, .ordering = chosen.ordering};
    } else {
      order = propose_pivots(host_, request(ordering));
    }
    drop_scales(order);
    if (!is_literal(ordering)) return proposed_or_searched(order);
    // A delay would move a column, so here rows are exchanged instead.
    if (has_full_diagonal(host_)) {
      if (std::optional<Judged> first = as_proposed(order, analysed(order)))
        return *std::move(first);
    }
    return by_columns({std::move(order), {0, host_.pattern().rows}});
  }

  const Problem& problem_;
  const Array& values_;
  HostRows host_;
  DType dtype_;
  Device device_;
  bool careful_;
};

Judged checked(const Problem& problem, const Array& values, Judged judged);

Judged factor_in(const Problem& problem, const Array& values, DType dtype, bool careful) {
  Judged judged =
      checked(problem, values, Factorer(problem, values, dtype, careful).factor(nullptr));
  if (judged.estimated && !problem.counts_zeros) {
    Plan cleared = *judged.numeric.plan;
    cleared.cleared_spread = judged.verdict.spread;
    judged.numeric.plan = std::make_shared<const Plan>(std::move(cleared));
  }
  return judged;
}

/// Refuses factors that failed or whose matrix is singular, unless double precision mends them.
Judged checked(const Problem& problem, const Array& values, Judged judged) {
  const std::shared_ptr<const Plan> plan = judged.numeric.plan;
  const Verdict verdict = judged.verdict;
  const bool usable =
      verdict.finite_input && (problem.definite ? verdict.positive : verdict.regular);
  const bool estimable = problem.kept.empty() && !plan->has_nulls;
  if (is_single(plan->dtype)) {
    const double margin = backend_of(plan->device).capabilities().doubles ? single_margin : 1;
    const double enough = margin * epsilon(plan->dtype);
    judged.estimated = true;
    if (usable && (estimable ? reciprocal_condition(problem, judged.numeric, enough) >= enough
                             : !is_suspect(*plan, verdict))) {
      return judged;
    }
    judged = {};
    return factor_in(problem, values, result_type(plan->dtype, DType::float64), false);
  }
  if (!usable) refuse_pivots(problem, judged.numeric);
  if (problem.options.check && estimable) {
    const double rcond = reciprocal_condition(problem, judged.numeric, least_rcond);
    if (rcond < least_rcond && pivots_unscaled(problem)) {
      // Such pivots may have made a badly scaled matrix look singular. This throws if it is.
      factor_carefully(problem, values);
    } else {
      require_conditioned(problem, rcond);
    }
    judged.estimated = true;
  }
  return judged;
}

}  // namespace

bool pivots_unscaled(const Problem& problem) {
  return problem.symmetry == Symmetry::none &&
         (problem.options.diag_pivot_thresh || is_literal(problem.options.ordering));
}

Judged factor_first(const Problem& problem, const Array& values) {
  const DType precision = real_dtype(problem.options.factor_dtype.value_or(values.dtype()));
  const DType dtype =
      result_type(precision, is_complex(values.dtype()) ? DType::complex64 : DType::float32);
  require_held(backend_of(values), dtype);
  return factor_in(problem, values, dtype, false);
}

bool is_settled(const Problem& problem, const Plan& plan, const Verdict& verdict) {
  const bool minds_condition =
      problem.options.check || problem.counts_zeros || is_single(plan.dtype);
  return is_stable(problem, plan, verdict) && !plan.has_nulls &&
         !(minds_condition && is_suspect(plan, verdict));
}

Judged settle(const Problem& problem, const Array& values, Judged replayed) {
  const std::shared_ptr<const Plan> plan = replayed.numeric.plan;
  const Verdict verdict = replayed.verdict;
  if (is_settled(problem, *plan, verdict)) return replayed;
  const bool serves = problem.definite
                          ? verdict.finite_input
                          : is_stable(problem, *plan, verdict) && !problem.counts_zeros;
  if (serves) return checked(problem, values, std::move(replayed));
  replayed = {};
  return checked(problem, values, Factorer(problem, values, plan->dtype, false).factor(plan.get()));
}

Judged factor_carefully(const Problem& problem, const Array& values) {
  Problem free = problem;
  if (pivots_unscaled(problem)) free.options = {.check = problem.options.check};
  return factor_in(free, values, result_type(values.dtype(), DType::float64), true);
}

bool is_surely_stable(const Problem& problem, const Judged& judged) {
  const Plan& plan = *judged.numeric.plan;
  if (itemsize(plan.dtype) < itemsize(judged.numeric.values.dtype())) return false;
  return plan.careful || plan.has_nulls || (problem.has_signs() && judged.verdict.positive);
}

bool can_improve(const Problem& problem, const Judged& judged) {
  return is_single(judged.numeric.plan->dtype) || !is_surely_stable(problem, judged);
}

void require_conditioned(const Problem& problem, double rcond) {
  if (rcond >= least_rcond) return;
  refuse(problem.name, problem.order() + 1,
         fmt::format("is singular to working precision: its condition number, with rows and "
                     "columns scaled, is about {:.1e} (turn `check` off to go on anyway)",
                     1 / rcond));
}

}  // namespace tercet::detail::direct
