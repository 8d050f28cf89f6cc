// The derivatives of sparse reductions. To first order each is a weighted sum of the entries.

#include "array/axes.hpp"
#include "autodiff/rules.hpp"
#include "op/observer.hpp"
#include "sparse/derivative.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_linalg.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

using ops::Invocation;
using ops::Values;

/// The entries of a call's matrix, in the groups that it joins.
class Groups {
 public:
  Groups(const Invocation& call, const std::optional<Axes>& axis)
      : call_(call), axes_(reduced_axes(call.name, axis, 2)), form_(entry_form(matrix())) {}

  const SparseMatrix& matrix() const { return *sparse_at(call_.operands, 0); }
  const Array& result() const { return *array_at(call_.results, 0); }
  const Axes& axes() const { return axes_; }
  /// How many positions a group has, stored or not.
  double length() const {
    double count = 1;
    for (const i64 axis : axes_)
      count *= static_cast<double>(form_.shape()[static_cast<int>(axis)]);
    return count;
  }

  /// For each entry, its group's element of an array in the shape of the result.
  Array spread(const Array& x) const {
    return dense_at(reshape(x, reduced_shape(form_.shape(), axes_, true)), form_);
  }
  /// The adjoint of that.
  Array sums(const Array& values) const {
    return reshape(sparse::sum(on_pattern(form_, values), {axes_}), result().shape());
  }
  /// The gradient of the matrix, from that of its entries.
  Values gradient(const Array& values) const {
    return {entries_at(on_pattern(form_, values), matrix())};
  }

 private:
  const Invocation& call_;
  Axes axes_;
  SparseMatrix form_;
};

Groups groups_of(const Invocation& call) { return {call, option_of<ReduceOptions>(call).axis}; }

/// In a dtype that holds a count, or its reciprocal.
Array at_least_single(const Array& x) { return x.astype(result_type(x.dtype(), DType::float32)); }

template <bool averages>
Values pull_total(const Invocation& call, const Values& cotangents) {
  const Groups groups = groups_of(call);
  const Array& g = *array_at(cotangents, 0);
  return groups.gradient(groups.spread(averages ? at_least_single(g) / groups.length() : g));
}

template <auto function>
Values push_sum(const Invocation& call, const Values& tangents) {
  return {function(*sparse_at(tangents, 0), option_of<ReduceOptions>(call))};
}

/// Equal extremes share evenly, as in the dense matrix: zeros that are not stored take their part.
Array shares(const Groups& groups) {
  const Unobserved unobserved;
  const Array values = entries_of(groups.matrix()).data();
  const Array extremes = at_least_single(groups.result());
  const Array hits = logical_or(equal(values, groups.spread(extremes)), isnan(values));
  const Array weights = hits.astype(extremes.dtype());
  const Array missing =
      groups.length() -
      groups.sums(allocate_filled(backend_of(values), DType::int32, values.shape(), 1))
          .astype(extremes.dtype());
  const Array ties = groups.sums(weights) + where(equal(extremes, 0), missing, 0);
  return weights / groups.spread(ties);
}

Values pull_extreme(const Invocation& call, const Values& cotangents) {
  const Groups groups = groups_of(call);
  return groups.gradient(shares(groups) * groups.spread(*array_at(cotangents, 0)));
}

Values push_extreme(const Invocation& call, const Values& tangents) {
  const Groups groups = groups_of(call);
  return {groups.sums(shares(groups) * entries_of(*sparse_at(tangents, 0)).data())};
}

bool is_euclidean(const Groups& groups, const linalg::NormOptions& options) {
  return !groups.axes().empty() && options.ord.value_or(2) == 2;
}

/// Each entry over the norm of its group, or zero where that is zero.
Array directions(const Groups& groups) {
  const Array& norms = groups.result();
  const Array divisors = groups.spread(where(equal(norms, 0), INFINITY, norms));
  return entries_of(groups.matrix()).data() / divisors;
}

/// The norms that are not Euclidean.
Values define_norm(const Invocation& call, const Values& operands) {
  const auto& options = option_of<linalg::NormOptions>(call);
  const Groups groups(call, options.axis);
  const SparseMatrix& a = *sparse_at(operands, 0);
  if (groups.axes().empty()) return {linalg::norm(a.toarray(), options)};
  const double ord = *options.ord;
  if (ord == 0) return {ops::Value()};
  const SparseMatrix entries = entries_of(a);
  const SparseMatrix sizes = on_pattern(entries, abs(at_least_single(entries.data())));
  if (groups.axes().size() == 1) {
    const auto join = ord == 1 ? sparse::sum : ord > 0 ? sparse::max : sparse::min;
    return {join(sizes, {groups.axes(), options.keepdims})};
  }
  const i64 summed_axis = options.axis.value_or(groups.axes())[std::isinf(ord) ? 1 : 0];
  const Array sums = sparse::sum(sizes, {Axes{summed_axis}, /*keepdims=*/true});
  const ReduceOptions over_all{.keepdims = options.keepdims};
  return {ord > 0 ? max(sums, over_all) : min(sums, over_all)};
}

Values pull_norm(const Invocation& call, const Values& cotangents) {
  const auto& options = option_of<linalg::NormOptions>(call);
  const Groups groups(call, options.axis);
  if (!is_euclidean(groups, options)) return defined_by<define_norm>.vjp(call, cotangents);
  return groups.gradient(directions(groups) * groups.spread(*array_at(cotangents, 0)));
}

Values push_norm(const Invocation& call, const Values& tangents) {
  const auto& options = option_of<linalg::NormOptions>(call);
  const Groups groups(call, options.axis);
  if (!is_euclidean(groups, options)) return defined_by<define_norm>.jvp(call, tangents);
  const Array changes = entries_of(*sparse_at(tangents, 0)).data();
  return {groups.sums(real(conjugated(directions(groups)) * changes))};
}

}  // namespace

const Derivative sparse_rules::sum{pull_total<false>, push_sum<sparse::sum>, reads::nothing};
const Derivative sparse_rules::mean{pull_total<true>, push_sum<sparse::mean>, reads::nothing};
const Derivative sparse_rules::extreme{pull_extreme, push_extreme};
const Derivative sparse_rules::norm{pull_norm, push_norm};

}  // namespace tercet::detail
