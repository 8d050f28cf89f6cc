// Each of these operations moves or adds values by indices. Its tangent moves the same way, and its
// gradient moves back.

#include "selection/derivative.hpp"

#include "elementwise/rules.hpp"
#include "reduction/reduce.hpp"
#include "selection/sum_at.hpp"
#include "selection/unchecked.hpp"
#include "tercet/grids.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"

namespace tercet::detail {

namespace {

using ops::Invocation;
using ops::Values;

constexpr Reads second_operand{0b10, 0};

const Array& first(const Values& values) { return *array_at(values, 0); }
const Array& indices_of(const Invocation& call) { return *array_at(call.operands, 1); }
int axis_of(const Invocation& call) { return option_of<int>(call); }

Values take_given(const Invocation& call, const Values& given) {
  return {take_trusted(first(given), indices_of(call), axis_of(call))};
}

Values take_given_along(const Invocation& call, const Values& given) {
  return {take_along_trusted(first(given), indices_of(call), axis_of(call))};
}

Values pull_take(const Invocation& call, const Values& cotangents) {
  const int axis = axis_of(call);
  return {sum_at(first(cotangents), indices_of(call), first(call.operands).shape()[axis], axis)};
}

Values pull_take_along(const Invocation& call, const Values& cotangents) {
  const int axis = axis_of(call);
  return {
      sum_along_at(first(cotangents), indices_of(call), first(call.operands).shape()[axis], axis)};
}

Values push_sum_at(const Invocation& call, const Values& tangents) {
  return {sum_at(first(tangents), indices_of(call), option_of<i64>(call), axis_of(call))};
}

Values push_sum_along_at(const Invocation& call, const Values& tangents) {
  return {sum_along_at(first(tangents), indices_of(call), option_of<i64>(call), axis_of(call),
                       option_of<bool>(call))};
}

/// One call of `scatter` or `scatter_add`.
struct Scatter {
  explicit Scatter(const Invocation& call)
      : target(first(call.operands)), axis(axis_of(call)), adds(option_of<bool>(call)) {
    for (int i = 2; i < std::ssize(call.operands); ++i)
      indices.push_back(*array_at(call.operands, i));
    if (axis < 0) axis += target.ndim();
  }

  Array zero() const { return allocate_filled(owner_of(target), target.dtype(), {}, 0); }

  /// `listed`, which `gather` gave, with zeros for the values that a later one overwrote.
  Array without_overwritten(const Array& listed) const {
    if (indices.size() == 1 && indices[0].dtype() == DType::bool_) return listed;
    int count = 0;
    for (const Array& index : indices) count += index.dtype() == DType::bool_ ? index.ndim() : 1;
    const int after = target.ndim() - axis - count;
    const Shape places = with_axes(listed.shape().first(listed.ndim() - after), 0, axis, {});
    if (element_count(places) <= 1) return listed;

    // The same scatter of serial numbers shows which of them stay.
    Backend& on = owner_of(target);
    const Array numbers = reshape(counting(on, element_count(places)), places);
    const Array table =
        allocate(on, DType::int64, with_axes(target.shape().first(axis + count), 0, axis, {}));
    scatter(table, indices, numbers);
    Array stays = equal(gather(table, indices), numbers);
    for (int d = 0; d < after; ++d) stays = expand_dims(stays, -1);
    return where(stays, listed, 0);
  }

  const Array& target;
  std::vector<Array> indices;
  int axis;
  bool adds;
};

Values pull_scatter(const Invocation& call, const Values& cotangents) {
  const Scatter s(call);
  const Array& g = first(cotangents);
  Values gradients(2);
  if (wants(call, 0)) {
    const Array kept = s.adds ? g : g.copy();
    if (!s.adds) scatter(kept, s.indices, s.zero(), s.axis);
    gradients[0] = kept;
  }
  if (wants(call, 1)) {
    const Array listed = gather(g, s.indices, s.axis);
    gradients[1] = s.adds ? listed : s.without_overwritten(listed);
  }
  return gradients;
}

Values push_scatter(const Invocation& call, const Values& tangents) {
  const Scatter s(call);
  const Array* old = array_at(tangents, 0);
  const Array* values = array_at(tangents, 1);
  if (s.adds && values == nullptr) return {tangents[0]};
  const Array tangent = old != nullptr ? old->copy() : zeros_like(s.target);
  (s.adds ? scatter_add : scatter)(tangent, s.indices, values != nullptr ? *values : s.zero(),
                                   s.axis);
  return {tangent};
}

/// Rows that fall into groups.
struct Membership {
  Array ids;
  i64 count;

  Array to_rows(const Array& of_groups) const { return take_trusted(of_groups, ids); }
  Array sums(const Array& of_rows) const { return sum_at(of_rows, ids, count); }
};

Membership segments_of(const Invocation& call) {
  return {indices_of(call).astype(DType::int64), first(call.results).shape()[0]};
}

Values pull_segment_sum(const Invocation& call, const Values& cotangents) {
  return {segments_of(call).to_rows(first(cotangents))};
}

Values push_segment_sum(const Invocation& call, const Values& tangents) {
  return {segments_of(call).sums(first(tangents))};
}

/// The values that are the extremes of their segments, and that share the derivatives evenly.
struct Winners {
  explicit Winners(const Invocation& call) : segments(segments_of(call)) {
    const Array& x = first(call.operands);
    marks = equal(x, segments.to_rows(first(call.results))) | isnan(x);
    counts = maximum(segments.sums(marks.astype(sum_dtype(x.dtype()))), 1);
  }

  Membership segments;
  Array marks;
  Array counts;
};

Values pull_segment_extreme(const Invocation& call, const Values& cotangents) {
  const Winners w(call);
  return {where(w.marks, w.segments.to_rows(first(cotangents) / w.counts), 0)};
}

Values push_segment_extreme(const Invocation& call, const Values& tangents) {
  const Winners w(call);
  return {w.segments.sums(where(w.marks, widened(first(tangents)), 0)) / w.counts};
}

Values pull_repeat(const Invocation& call, const Values& cotangents) {
  const Array& x = first(call.operands);
  const Array& g = first(cotangents);
  const auto& named = option_of<std::optional<int>>(call);
  const int axis = normalize_axis("repeat", named.value_or(0), g.ndim());
  const i64 size = named ? x.shape()[axis] : x.size();
  const Array sources = repeat(counting(owner_of(x), size), indices_of(call));
  return {reshape(sum_at(g, sources, size, axis), x.shape())};
}

Values push_repeat(const Invocation& call, const Values& tangents) {
  return {repeat(first(tangents), indices_of(call), option_of<std::optional<int>>(call))};
}

int sorted_axis(const Invocation& call) {
  return normalize_axis("sort", option_of<SortOptions>(call).axis, first(call.operands).ndim());
}

Values pull_sort(const Invocation& call, const Values& cotangents) {
  const Array& g = first(cotangents);
  if (g.ndim() == 0) return {g};
  const int axis = sorted_axis(call);
  return {sum_along_at(g, saved_of<Array>(call), g.shape()[axis], axis, /*distinct=*/true)};
}

Values push_sort(const Invocation& call, const Values& tangents) {
  const Array& t = first(tangents);
  return {t.ndim() == 0 ? t : take_along_trusted(t, saved_of<Array>(call), sorted_axis(call))};
}

/// Equal values share the derivative of the one that stands for them.
struct Equals {
  explicit Equals(const Invocation& call) {
    const Array& x = first(call.operands);
    const UniqueResult found = unique_all(x);
    groups = {found.inverse_indices, found.counts.size()};
    counts = found.counts.astype(real_dtype(sum_dtype(x.dtype())));
  }

  Membership groups;
  Array counts;
};

Values pull_unique(const Invocation& call, const Values& cotangents) {
  const Equals equals(call);
  return {equals.groups.to_rows(first(cotangents) / equals.counts)};
}

Values push_unique(const Invocation& call, const Values& tangents) {
  const Equals equals(call);
  return {equals.groups.sums(widened(first(tangents))) / equals.counts};
}

}  // namespace

const Derivative take_rows_derivative{pull_take, take_given, second_operand};
const Derivative take_along_derivative{pull_take_along, take_given_along, second_operand};
const Derivative sum_at_derivative{take_given, push_sum_at, second_operand};
const Derivative sum_along_at_derivative{take_given_along, push_sum_along_at, second_operand};
const Derivative scatter_derivative{pull_scatter, push_scatter, {~0b11U, 0}};
const Derivative segment_sum_derivative{pull_segment_sum, push_segment_sum, second_operand};
const Derivative segment_extreme_derivative{pull_segment_extreme, push_segment_extreme};
const Derivative repeat_derivative{pull_repeat, push_repeat, second_operand};
const Derivative sort_derivative{pull_sort, push_sort, reads::nothing};
const Derivative unique_derivative{pull_unique, push_unique, reads::operands};

}  // namespace tercet::detail
