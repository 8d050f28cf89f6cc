#include "selection/unchecked.hpp"

#include <limits>

#include "array/shortcuts.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/selection.hpp"
#include "backend/interface/sparse.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "selection/derivative.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

Array list_marks(const OpContext& call, const Array& marks) {
  Backend& on = call.on();
  if (marks.size() == 0) return allocate(on, DType::int64, {0});
  const Array flat = contiguous(marks);
  const i64 spans = ceil_div(flat.size(), mark_span);
  const Array offsets = allocate(on, DType::int64, {spans + 1});
  on.run(CountMarks{span_of(flat), span_of(offsets).part(0, spans)});
  on.run(ScanCounts{span_of(offsets)});
  Array positions = allocate(on, DType::int64, {offsets[spans].item<i64>()});
  if (positions.size() > 0) {
    on.run(ListMarks{span_of(flat), span_of(offsets), span_of(positions)});
  }
  return positions;
}

Array take_rows(const OpContext& call, const Array& x, const Array& indices, int axis) {
  Array result = call.allocate();
  if (result.size() == 0) return result;
  const Array joined = around_axes(x, axis);
  const Array flat = indices.ndim() == 1 ? indices : raveled(indices);
  const Matrices table = matrices_of(joined);
  const auto like_result = [&](const Array& a, i64 batch_stride, i64 row_stride, i64 col_stride) {
    const Tensor own = tensor_of(a);
    return Matrices{own.buffer, own.offset,   own.dtype,  table.batch, flat.size(),
                    table.cols, batch_stride, row_stride, col_stride};
  };
  call.on().run(TakeRows{{table, like_result(flat, 0, flat.strides()[0], 0),
                          like_result(result, flat.size() * table.cols, table.cols, 1)}});
  return result;
}

Array take_along(const OpContext& call, const Array& x, const Array& indices, int axis) {
  Array result = call.allocate();
  if (result.size() == 0) return result;
  const Array table = around_axes(x, axis);
  const Array rows = around_axes(indices, axis);
  call.on().run(
      TakeRows{{matrices_of(table), matrices_of(rows), matrices_of(around_axes(result, axis))}});
  return result;
}

const Primitive marked_positions_op(
    "marked_positions", {.waits = true, .no_derivative = reasons::discrete},
    [](OpContext& call, const Array& /*marks*/) { call.gives({OpContext::unknown}, DType::int64); },
    list_marks);
const Primitive take_rows_op(
    "take_rows", {.dtypes = takes::stored, .promoted = {0, 0}},
    [](OpContext& call, const Array& x, const Array& indices, int axis) {
      call.gives(with_axes(x.shape(), axis, 1, indices.shape()));
    },
    take_rows, nullptr, take_rows_derivative);
const Primitive take_along_op(
    "take_along", {.dtypes = takes::stored, .promoted = {0, 0}},
    [](OpContext& call, const Array& /*x*/, const Array& indices, int /*axis*/) {
      call.gives(indices.shape());
    },
    take_along, nullptr, take_along_derivative);

}  // namespace

Array marked_positions(const Array& marks) { return apply(marked_positions_op, marks); }

Array run_offsets(const Array& sorted) {
  const Array breaks = allocate_filled(backend_of(sorted), DType::bool_, {sorted.size() + 1}, true);
  copy_into(not_equal(sorted.slice(0, {1}), sorted.slice(0, {0, -1})), breaks.slice(0, {1, -1}));
  return marked_positions(breaks);
}

Array take_trusted(const Array& x, const Array& indices, int axis) {
  return apply(take_rows_op, x, indices, axis);
}

Array take_along_trusted(const Array& x, const Array& indices, int axis) {
  return apply(take_along_op, x, indices, axis);
}

void put_trusted(const Array& x, const Array& indices, const Array& values) {
  if (indices.size() == 0) return;
  const auto column = [](const Array& vector) { return matrices_of(expand_dims(vector, 1)); };
  backend_of(x).run(PutRows{{column(x), column(indices), column(values)}, false});
}

std::pair<i64, i64> index_bounds(std::string_view operation, const Array& indices) {
  if (!is_integer(indices.dtype())) {
    fail<IndexError>("{}: indices must be integers, not {}", operation, indices.dtype());
  }
  if (indices.size() == 0 || inferring()) return {0, -1};
  const bool is_index = indices.dtype() == DType::int32 || indices.dtype() == DType::int64;
  if (is_index && !observed() && indices.is_contiguous() && Recording::active() == nullptr) {
    return backend_of(indices).run(IndexBounds{span_of(indices)});
  }
  const auto read = [](const Array& bound) {
    if (bound.dtype() != DType::uint64) return bound.item<i64>();
    return static_cast<i64>(lesser<u64>(bound.item<u64>(), std::numeric_limits<i64>::max()));
  };
  const Array least = min(indices);
  const Array greatest = max(indices);
  return {read(least), read(greatest)};
}

Array partial_results(ReduceOp op, const Array& values, i64 longest) {
  constexpr i64 fanout = RunReduction::fanout;
  Backend& on = backend_of(values);
  Shape starts{0};
  for (i64 size = values.size(); longest >= 2 * fanout; longest /= fanout) {
    size = ceil_div(size, fanout);
    starts.push_back(starts[-1] + size);
  }
  // A kernel's operand is never empty.
  Array tree = allocate(on, values.dtype(), {larger<i64>(starts[-1], 1)});
  Array below = values;
  for (int level = 1; level < starts.size(); ++level) {
    const Array joined = tree.slice(0, {starts[level - 1], starts[level]});
    on.run(Reduce{op, matrices_of(expand_dims(below, 1)), fanout, span_of(joined)});
    below = joined;
  }
  return tree;
}

Groups group_by(const Array& ids, i64 count, bool ascending) {
  Backend& on = backend_of(ids);
  Array keys = contiguous(ids.astype(DType::int64));
  Groups groups{std::nullopt, allocate_filled(on, DType::int64, {count + 1}, 0)};
  if (keys.size() == 0) return groups;
  if (!ascending) {
    // Narrow keys halve what each pass of the sort moves.
    const bool narrow = larger(count, keys.size()) <= std::numeric_limits<i32>::max();
    const Array sortable = narrow ? contiguous(ids.astype(DType::int32)) : keys;
    const Array order = allocate(on, sortable.dtype(), keys.shape());
    on.run(SortOrder{span_of(sortable), count, span_of(order)});
    groups.order = order.astype(DType::int64);
    keys = take_trusted(keys, *groups.order);
  }
  on.run(CompressRows{span_of(keys), span_of(groups.offsets)});
  return groups;
}

Array reduce_segments(ReduceOp op, const Array& x, const Array& offsets) {
  Backend& on = backend_of(x);
  const i64 rows = x.shape()[1];
  const Shape shape{x.shape()[0], x.shape()[2], offsets.size() - 1};
  if (x.size() == 0) return allocate_filled(on, x.dtype(), shape, 0).mT();

  // Each column's runs follow those of the one before.
  const Array values = contiguous(raveled(x.mT()));
  const Array out = allocate(on, x.dtype(), shape);
  Array starts = contiguous(offsets);
  if (const i64 columns = shape[0] * shape[1]; columns > 1) {
    starts = allocate_filled(on, DType::int64, {out.size() + 1}, values.size());
    const Array firsts = allocate(on, DType::int64, {columns, 1});
    on.run(MapIndices{{}, {.scale = rows}, span_of(firsts)});
    copy_into(raveled(firsts + offsets.slice(0, {0, -1})), starts.slice(0, {0, -1}));
  }
  const Array tree = partial_results(op, values, rows);
  on.run(RunReduction{op, span_of(values), span_of(tree), span_of(starts), 1, span_of(out)});
  return contiguous(out.mT());
}

void require_ordered(std::string_view operation, const Array& x) {
  if (is_complex(x.dtype())) fail("{}: {} has no order", operation, x.dtype());
}

}  // namespace tercet::detail
