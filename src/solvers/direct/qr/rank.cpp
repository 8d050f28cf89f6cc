// The fronts are laid out for full rank, where each pivot takes a row. A pivot that proves to be
// zero has then wasted its row, so later columns may seem dependent too. If that row holds
// anything, the host searches for the dependent columns by Heath's test, and the device factors
// without them.

#include "solvers/direct/qr/rank.hpp"

#include "array/storage.hpp"
#include "elementwise/map.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/options.hpp"
#include "tercet/random.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail::direct {

namespace {

// Single precision serves up to this condition number, where it leaves four or five digits.
constexpr double most_single_condition = 256;

ReduceOptions by_column() { return {.axis = Axes{0}}; }

Array on_host(const Array& x) {
  return contiguous(x.to_device("cpu").astype(result_type(x.dtype(), DType::float64)));
}

/// `a` with its columns scaled by powers of two to size 1. `scales` gets those.
SparseMatrix with_unit_columns(const SparseMatrix& a, const Array& scales) {
  if (a.nnz() == 0) return a;
  if (a.device().kind() != DeviceKind::cpu) {
    scales.assign(apply_map(MapOp::scale_to_unit, sparse::max(sparse::abs(a), by_column())));
    return sparse::scale_columns(a, scales);
  }
  const Array values = contiguous(a.data());
  const Array scaled = empty(values.shape(), {a.dtype(), a.device()});
  backend_of(values).run(
      ScaleToUnitColumns{span_of(a.indices()), span_of(values), span_of(scales), span_of(scaled)});
  return a.with_values(scaled);
}

class Revealer {
 public:
  Revealer(const QrAnalysis& analysis, const SparseMatrix& a, const RankTest& test)
      : analysis_(analysis),
        test_(test),
        factors_{ones({a.cols()}, {real_dtype(a.dtype()), a.device()})},
        scaled_(with_unit_columns(a, factors_.scales)),
        values_(contiguous(scaled_.data())) {
    if (const auto& rows = analysis.sparse_rows()) {
      factors_.first.emplace(rows->schedule, take(values_, rows->values));
      values_ =
          take(concat({take(factors_.first->entries(), rows->upper), values_}), rows->reduced);
    }
    factors_.last.emplace(analysis.schedule(), values_);
  }

  /// Judges the columns at norm 1, by the pivots and by a step of inverse iteration.
  bool is_well_conditioned() const {
    const Householder& qr = *factors_.last;
    if (qr.tree().cols == 0) return true;
    const Array sizes = norms();
    if (!all(greater(abs(qr.diagonal()) * most_single_condition, sizes)).item<bool>()) return false;
    const Array start = [&] {
      // cuRAND may be missing, and would make the verdict depend on the provider.
      const OptionScope native({.provider = Provider::native});
      random::Generator generator(0, {.device = sizes.device()});
      return generator.uniform(-1, 1, {sizes.shape(), sizes.dtype()}) * sizes;
    }();
    const Array y = qr.solve_adjoint(contiguous(expand_dims(start.astype(values_.dtype()), 1)));
    const Array x = qr.solve(y) * expand_dims(sizes, 1);
    return less(linalg::vector_norm(x), linalg::vector_norm(y) * most_single_condition)
        .item<bool>();
  }

  /// With `rough`, the device's pivots are too inexact to judge by.
  RankedFactors finish(bool rough) && {
    factors_.rough = rough;
    const Array limits = test_.of_norm ? on_host(norms()) * test_.tol
                                       : full({scaled_.cols()}, test_.tol, {DType::float64, "cpu"});
    factors_.dependent = rough ? search(limits) : small_pivots(factors_.last->diagonal(), limits);
    if (!factors_.dependent.empty() && !test_.stops) set_aside(limits);
    // Rounding may have left a column without a pivot, though the host found one.
    if (rough && factors_.dependent.empty()) list_zero_pivots();
    return std::move(factors_);
  }

 private:
  Array norms() const {
    const Array sizes = abs(scaled_.data());
    return sqrt(sparse::sum(scaled_.with_values(sizes * sizes), by_column()));
  }

  Nodes small_pivots(const Array& diagonal, const Array& limits) const {
    const Array small = less_equal(on_host(abs(diagonal)), limits);
    const std::span<const bool> flags = host_span<const bool>(small);
    Nodes columns;
    for (const i32 column : analysis_.order()) {
      if (flags[column]) columns.push_back(column);
    }
    return columns;
  }

  void list_zero_pivots() {
    factors_.dependent =
        small_pivots(factors_.last->diagonal(), zeros({}, {DType::float64, "cpu"}));
  }

  void set_aside(const Array& limits) {
    if (!factors_.rough && rows_are_negligible(limits)) {
      return scatter(factors_.last->diagonal(), {to_array(factors_.dependent, values_.device())},
                     zeros({}, {values_.dtype(), values_.device()}));
    }
    factors_.last.reset();
    factors_.last.emplace(
        analysis_.schedule_without(factors_.rough ? factors_.dependent : search(limits)), values_);
    list_zero_pivots();
  }

  /// Whether the rows of R at the dependent columns are within the limits.
  bool rows_are_negligible(const Array& limits) const {
    const Householder& qr = *factors_.last;
    std::vector<bool> is_dependent(qr.tree().cols);
    for (const i32 column : factors_.dependent) is_dependent[column] = true;
    std::vector<i64> sources;
    Nodes columns;
    each_upper_row(qr.tree(), [&](i32 /*slot*/, std::span<const i32> row, i64 start) {
      if (!is_dependent[row[0]]) return;
      columns.insert(columns.end(), row.begin(), row.end());
      for (i64 j = 0; j < std::ssize(row); ++j) sources.push_back(start + j);
    });
    if (sources.empty()) return true;
    const Array sizes = on_host(abs(take(qr.entries(), index_array(sources, values_.device()))));
    return all(less_equal(sizes, take(limits, to_array(columns, "cpu")))).item<bool>();
  }

  Nodes search(const Array& limits) const {
    const Array values = on_host(values_);
    const Array diagonal = zeros(limits.shape(), {values.dtype(), "cpu"});
    if (values.size() > 0) {
      backend_of(values).run(SearchQr{
          span_of(values), span_of(limits), {analysis_.search_schedule(), {}, span_of(diagonal)}});
    }
    return small_pivots(diagonal, limits);
  }

  const QrAnalysis& analysis_;
  RankTest test_;
  RankedFactors factors_;
  SparseMatrix scaled_;
  /// Those that the last factors are made from.
  Array values_;
};

}  // namespace

RankedFactors factor_with_rank(const QrAnalysis& analysis, const SparseMatrix& a,
                               const RankTest& test) {
  const DType wide = result_type(a.dtype(), DType::float64);
  if (a.dtype() != wide) {
    Revealer single(analysis, a, test);
    const bool serves = single.is_well_conditioned();
    if (serves || !backend_of(a.device()).capabilities().doubles) {
      return std::move(single).finish(/*rough=*/!serves);
    }
  }
  return Revealer(analysis, a.astype(wide), test).finish(/*rough=*/false);
}

}  // namespace tercet::detail::direct
