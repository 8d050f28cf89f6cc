// Reductions of the rows that have the same id.

#include <limits>

#include "array/shortcuts.hpp"
#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "reduction/reduce.hpp"
#include "selection/derivative.hpp"
#include "selection/unchecked.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sequences.hpp"

namespace tercet {

using namespace detail;

namespace {

bool is_arithmetic(ReduceOp op) { return op == ReduceOp::sum || op == ReduceOp::prod; }

/// The value that changes no result.
Scalar neutral_of(ReduceOp op, DType dtype) {
  if (is_arithmetic(op)) return int{op == ReduceOp::prod};
  const bool lowest = op == ReduceOp::max;
  if (is_floating(dtype)) return (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (dtype == DType::bool_) return !lowest;
  const u64 highest = ~u64{0} >> (64 - 8 * itemsize(dtype) + i64{is_signed_integer(dtype)});
  if (!lowest) return highest;
  return is_signed_integer(dtype) ? static_cast<i64>(~highest) : 0;
}

/// Whether the ids are found to be in order. Waits, where that may save several passes of a sort.
bool ascends(const Array& ids, i64 segments) {
  constexpr i64 one_pass = 256;
  return segments > one_pass && ids.size() > 1 &&
         all(greater_equal(ids.slice(0, {1}), ids.slice(0, {0, -1}))).item<bool>();
}

/// The products of the runs of rows that `offsets` bound. Each round multiplies neighbours, and so
/// halves every run. Nothing is divided, so the derivatives hold at zeros too.
Array multiply_runs(Array rows, const Array& offsets) {
  Backend& on = owner_of(rows);
  const Array one = allocate_filled(on, rows.dtype(), with_axes(rows.shape(), 0, 1, {1}), 1);
  Array counts = diff(offsets);
  Array starts = offsets.slice(0, {0, -1});
  // An empty run becomes one row too.
  for (bool done = counts.size() == 0; !done; done = rows.shape()[0] == counts.size()) {
    const Array halves = maximum(bitwise_right_shift(counts + 1, 1), 1);
    const Array firsts = cumulative_sum(halves) - halves;
    const Array runs = repeat(counting(on, counts.size()), halves);
    const Array lefts = take_trusted(starts - 2 * firsts, runs) + 2 * counting(on, runs.size());
    const Array ends = take_trusted(starts + counts, runs);
    const Array padded = concat({rows, one}, 0);
    const auto at = [&](const Array& places) {
      return take_trusted(padded, where(less(places, ends), places, rows.shape()[0]));
    };
    rows = at(lefts) * at(lefts + 1);
    counts = halves;
    starts = firsts;
  }
  return rows;
}

/// `join(rows, offsets)` of the rows in the order of their ids.
Array join_sorted(const Array& x, const Array& ids, i64 segments,
                  FunctionRef<Array(const Array&, const Array&)> join) {
  const auto [order, offsets] = group_by(ids, segments, ascends(ids, segments));
  return join(order ? take_trusted(x, *order) : x, offsets);
}

ops::Values define_products(const ops::Invocation& call, const ops::Values& operands) {
  const Array& x = *array_at(operands, 0);
  const Array& result = *array_at(call.results, 0);
  return {join_sorted(
              x.astype(sum_dtype(x.dtype())), *array_at(operands, 1), result.shape()[0],
              [](const Array& rows, const Array& offsets) { return multiply_runs(rows, offsets); })
              .astype(result.dtype())};
}

void segments_shape(OpContext& call, const Array& x, const Array& ids, std::optional<i64> count,
                    ReduceOp op) {
  if (x.ndim() == 0 || ids.shape() != x.shape().first(1)) {
    fail("{}: needs an id for each row of shape {}, not ids of shape {}", call.name(), x.shape(),
         ids.shape());
  }
  if (count.value_or(0) < 0) fail("{}: the count of segments is {}", call.name(), *count);
  const bool widens = is_arithmetic(op) && !is_floating(x.dtype());
  call.gives(with_axes(x.shape(), 0, 1, {count.value_or(OpContext::unknown)}),
             widens ? sum_dtype(x.dtype()) : x.dtype());
}

Array run_segments(const OpContext& call, const Array& x, const Array& ids,
                   std::optional<i64> count, ReduceOp op) {
  const auto [least, greatest] = index_bounds(call.name(), ids);
  const i64 segments = count.value_or(larger<i64>(greatest + 1, 0));
  if (least < 0 || greatest >= segments) {
    fail<IndexError>("{}: id {} is out of range for {} segments", call.name(),
                     least < 0 ? least : greatest, segments);
  }
  checked_element_count({segments}, sizeof(i64));
  const DType working = is_arithmetic(op) ? sum_dtype(x.dtype()) : x.dtype();
  if (is_on_cpu(x) && x.size() > 0 &&
      (working == DType::float32 || working == DType::float64 || working == DType::int64)) {
    const Array values = contiguous(x.astype(working));
    const Array rows = contiguous(ids.astype(DType::int64));
    const Array joined = allocate_filled(call.on(), working, with_axes(x.shape(), 0, 1, {segments}),
                                         neutral_of(op, working));
    call.on().run(JoinSegments{op, span_of(values), span_of(rows), span_of(joined)});
    return joined.astype(call.result_dtype());
  }
  const auto join = [&](const Array& rows, const Array& offsets) {
    if (op == ReduceOp::prod) return multiply_runs(rows, offsets);
    Array result = reshape(reduce_segments(op, around_axes(rows, 0), offsets),
                           with_axes(x.shape(), 0, 1, {segments}));
    if (op == ReduceOp::sum) return result;
    Shape column{segments};
    while (column.size() < x.ndim()) column.push_back(1);
    const Array empty = reshape(equal(offsets.slice(0, {1}), offsets.slice(0, {0, -1})), column);
    return where(empty, allocate_filled(call.on(), x.dtype(), {}, neutral_of(op, x.dtype())),
                 result);
  };
  return join_sorted(x.astype(working), ids, segments, join).astype(call.result_dtype());
}

const Primitive segment_sum_op(
    "segment_sum", {.promoted = {0, 0}, .waits = true}, segments_shape, run_segments,
    [](Samples& s) { segment_sum(s.matrix(5, 2), s.indices({5}, 2)); }, segment_sum_derivative);
const Primitive segment_prod_op(
    "segment_prod", {.promoted = {0, 0}, .waits = true}, segments_shape, run_segments,
    [](Samples& s) { segment_prod(s.matrix(5, 2), s.indices({5}, 2), 3); },
    defined_by<define_products>);
const Composite segment_mean_op("segment_mean",
                                {.dtypes = takes::floats, .promoted = {0, 0}, .waits = true},
                                [](Samples& s) {
                                  segment_mean(s.matrix(5, 2), s.indices({5}, 2), 3);
                                });
const Primitive segment_max_op(
    "segment_max", {.dtypes = takes::ordered, .promoted = {0, 0}, .waits = true}, segments_shape,
    run_segments, [](Samples& s) { segment_max(s.matrix(5, 2), s.indices({5}, 2), 2); },
    segment_extreme_derivative);
const Primitive segment_min_op(
    "segment_min", {.dtypes = takes::ordered, .promoted = {0, 0}, .waits = true}, segments_shape,
    run_segments, [](Samples& s) { segment_min(s.matrix(5, 2), s.indices({5}, 2), 2); },
    segment_extreme_derivative);

}  // namespace

Array segment_sum(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_sum_op, x, ids, count, ReduceOp::sum);
}

Array segment_prod(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_prod_op, x, ids, count, ReduceOp::prod);
}

Array segment_mean(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_mean_op, {x, ids}, [&] {
    const DType dtype = promote(Promotion::to_floats, x.dtype());
    const Array sums = segment_sum(x.astype(sum_dtype(dtype)), ids, count);
    const Array one = allocate_filled(owner_of(x), DType::int64, {}, 1);
    Array sizes = segment_sum(broadcast_to(one, ids.shape()), ids, sums.shape()[0]);
    while (sizes.ndim() < sums.ndim()) sizes = expand_dims(sizes, 1);
    return (sums / maximum(sizes, 1).astype(real_dtype(sums.dtype()))).astype(dtype);
  });
}

Array segment_max(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_max_op, x, ids, count, ReduceOp::max);
}

Array segment_min(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_min_op, x, ids, count, ReduceOp::min);
}

}  // namespace tercet
