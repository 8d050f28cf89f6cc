// Reductions of the rows that have the same id.

#include <limits>

#include "array/shortcuts.hpp"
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

namespace tercet {

using namespace detail;

namespace {

/// The value that changes no maximum, or no minimum.
Scalar neutral_extreme(ReduceOp op, DType dtype) {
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

void segments_shape(OpContext& call, const Array& x, const Array& ids, std::optional<i64> count,
                    ReduceOp op) {
  if (x.ndim() == 0 || ids.shape() != x.shape().first(1)) {
    fail("{}: needs an id for each row of shape {}, not ids of shape {}", call.name(), x.shape(),
         ids.shape());
  }
  if (count.value_or(0) < 0) fail("{}: the count of segments is {}", call.name(), *count);
  const bool widens = op == ReduceOp::sum && !is_floating(x.dtype());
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
  const DType working = op == ReduceOp::sum ? sum_dtype(x.dtype()) : x.dtype();
  if (is_on_cpu(x) && x.size() > 0 &&
      (working == DType::float32 || working == DType::float64 || working == DType::int64)) {
    const Array values = contiguous(x.astype(working));
    const Array rows = contiguous(ids.astype(DType::int64));
    const Array joined =
        allocate_filled(call.on(), working, with_axes(x.shape(), 0, 1, {segments}),
                        op == ReduceOp::sum ? Scalar(0) : neutral_extreme(op, working));
    call.on().run(JoinSegments{op, span_of(values), span_of(rows), span_of(joined)});
    return joined.astype(call.result_dtype());
  }
  const auto [order, offsets] = group_by(ids, segments, ascends(ids, segments));
  const Array terms = (order ? take_trusted(x, *order) : x).astype(working);
  const Array result = reshape(reduce_segments(op, around_axes(terms, 0), offsets),
                               with_axes(x.shape(), 0, 1, {segments}));
  if (op != ReduceOp::sum) {
    Shape column{segments};
    while (column.size() < x.ndim()) column.push_back(1);
    const Array empty = reshape(equal(offsets.slice(0, {1}), offsets.slice(0, {0, -1})), column);
    return where(empty, allocate_filled(call.on(), x.dtype(), {}, neutral_extreme(op, x.dtype())),
                 result);
  }
  return result.astype(call.result_dtype());
}

const Primitive segment_sum_op(
    "segment_sum", {.promoted = {0, 0}, .waits = true}, segments_shape, run_segments,
    [](Samples& s) { segment_sum(s.matrix(5, 2), s.indices({5}, 2)); }, segment_sum_derivative);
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

Array segment_max(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_max_op, x, ids, count, ReduceOp::max);
}

Array segment_min(const Array& x, const Array& ids, std::optional<i64> count) {
  return apply(segment_min_op, x, ids, count, ReduceOp::min);
}

}  // namespace tercet
