// Any mix of index arrays and masks becomes one array of rows of a [before, rows, after] table.

#include "tercet/indexing.hpp"

#include <string>
#include <utility>

#include "array/checks.hpp"
#include "array/shortcuts.hpp"
#include "backend/interface/guarded_put.hpp"
#include "backend/interface/selection.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "op/apply.hpp"
#include "reduction/reduce.hpp"
#include "runtime/faults.hpp"
#include "selection/derivative.hpp"
#include "selection/unchecked.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sorting.hpp"

namespace tercet {

using namespace detail;

namespace {

struct CheckedIndices {
  /// As int64, none of them negative.
  Array positions;
  /// In a graph, the word in which a failed check is noted.
  Span fault{};
};

/// For a graph, which cannot wait: an index out of range becomes 0, and the next wait throws.
CheckedIndices checked_later(std::string_view operation, const Array& indices, i64 size) {
  Backend& on = backend_of(indices);
  const auto [fault, number] = defer_check(on, [name = std::string(operation), size] {
    fail<IndexError>("{}: an index in a graph was out of range for an axis of size {}", name, size);
  });
  const Array wide = contiguous(indices.astype(DType::int64));
  const Array positions = allocate(on, DType::int64, indices.shape());
  // A huge unsigned index has become negative.
  const i64 lowest = is_signed_integer(indices.dtype()) ? -size : 0;
  const Span word{fault, 0, DType::int32, 1};
  on.run(WrapIndices{span_of(wide), lowest, size, span_of(positions), word, number});
  return {positions, word};
}

CheckedIndices checked(std::string_view operation, const Array& indices, i64 size) {
  if (defers_checks() && !inferring() && is_integer(indices.dtype()) && indices.size() > 0 &&
      size > 0) {
    return checked_later(operation, indices, size);
  }
  const auto [least, greatest] = index_bounds(operation, indices);
  if (least < -size || greatest >= size) {
    fail<IndexError>("{}: index {} is out of range for an axis of size {}", operation,
                     least < -size ? least : greatest, size);
  }
  const Array wide = indices.astype(DType::int64);
  return {least < 0 ? wide + less(wide, 0) * size : wide};
}

/// Positions among `count` axes from `axis` on, taken as one.
struct IndexedRows {
  int axis = 0;
  int count = 0;
  Array positions{};
  bool distinct = false;
  /// See `CheckedIndices`. All the checks of a graph share one word.
  Span fault{};
};

IndexedRows resolve_rows(std::string_view operation, const Array& x,
                         const std::vector<Array>& indices, int axis) {
  if (indices.empty()) fail("{}: needs at least one array of indices", operation);
  IndexedRows rows{.axis = axis == 0 ? 0 : normalize_axis(operation, axis, x.ndim())};
  for (const Array& index : indices) {
    const bool mask = index.dtype() == DType::bool_;
    const int first = rows.axis + rows.count;
    rows.count += mask ? index.ndim() : 1;
    if (rows.axis + rows.count > x.ndim()) {
      fail<IndexError>("{}: too many indices for shape {}", operation, x.shape());
    }
    const Shape sizes = with_axes(x.shape().first(rows.axis + rows.count), 0, first, {});
    for (int d = 0; mask && d < index.ndim(); ++d) {
      // An empty axis of a mask fits any size, as the array API standard says.
      if (index.shape()[d] == sizes[d] || index.shape()[d] == 0) continue;
      fail<IndexError>("{}: a mask of shape {} does not fit axes of shape {}", operation,
                       index.shape(), sizes);
    }
    const auto [own, fault] =
        mask ? CheckedIndices{marked_positions(index)} : checked(operation, index, sizes[0]);
    if (fault.present()) rows.fault = fault;
    rows.distinct = (mask && indices.size() == 1);
    if (&index == &indices.front()) {
      rows.positions = own;
    } else if (try_broadcast(rows.positions.shape(), own.shape())) {
      rows.positions = rows.positions * element_count(sizes) + own;
    } else {
      fail<IndexError>("{}: indices of shapes {} and {} do not broadcast", operation,
                       rows.positions.shape(), own.shape());
    }
  }
  return rows;
}

/// Whether `kept_elements` can take these.
bool marks_elements(const Array& mask, const Array& x) {
  return mask.dtype() == DType::bool_ && mask.shape() == x.shape() && x.size() > 0 &&
         x.is_contiguous() && mask.is_contiguous() && takes_shortcuts(x) &&
         Recording::active() == nullptr;
}

/// `x[mask]`, without a list of positions.
Array kept_elements(const Array& x, const Array& mask) {
  Backend& on = backend_of(x);
  std::optional<Array> kept;
  const auto room = [&](i64 count) {
    return span_of(kept.emplace(allocate(on, x.dtype(), {count})));
  };
  on.run(KeepMarked{span_of(x), span_of(mask), room});
  return *std::move(kept);  // NOLINT(bugprone-unchecked-optional-access)
}

/// For a graph, whose sizes cannot follow the data: gives every row of `listed` the final value of
/// its position in `table`, so that the rows which meet are equal.
void settle_repeats(Array& positions, Array& listed, const Array& table, bool adds) {
  const Array order = argsort(positions);
  positions = take_trusted(positions, order);
  const Array ends = searchsorted(positions, positions, {.right = true});
  if (!adds) {
    listed = take_trusted(listed, take_trusted(order, ends - 1), 1);
    return;
  }
  // The first row of a run gets its sum, and the others have empty segments.
  const Array offsets = concat({allocate_filled(backend_of(ends), DType::int64, {1}, 0), ends}, 0);
  const Array terms = take_trusted(listed, order, 1).astype(sum_dtype(listed.dtype()));
  const Array sums = reduce_segments(ReduceOp::sum, terms, offsets).astype(listed.dtype());
  listed =
      take_trusted(table, positions, 1) + take_trusted(sums, searchsorted(positions, positions), 1);
}

/// Leaves one row of `listed` for each distinct position: the last, or the sum of them all.
void merge_repeats(Array& positions, Array& listed, bool adds) {
  const Array order = argsort(positions);
  const Array sorted = take_trusted(positions, order);
  const Array offsets = run_offsets(sorted);
  if (offsets.size() > positions.size()) return;
  const Array lasts = offsets.slice(0, {1}) - 1;
  positions = take_trusted(sorted, lasts);
  if (adds) {
    const Array terms = take_trusted(listed, order, 1).astype(sum_dtype(listed.dtype()));
    listed = reduce_segments(ReduceOp::sum, terms, offsets).astype(listed.dtype());
  } else {
    listed = take_trusted(listed, take_trusted(order, lasts), 1);
  }
}

void scatter_shape(OpContext& call, const Array& x, const Array& values,
                   const std::vector<Array>& /*indices*/, int /*axis*/, bool adds) {
  const char* operation = call.name();
  require_writable(operation, x);
  require_castable(operation, values.dtype(), x.dtype());
  if (adds && is_floating(values.dtype()) && !is_floating(x.dtype())) {
    fail("{}: cannot add {} to {}", operation, values.dtype(), x.dtype());
  }
  call.gives(x.shape());
}

/// `values` as [before, positions, after], for those rows of `x`.
Array listed_for(const char* operation, const Array& x, const IndexedRows& rows, Array values) {
  const Shape given = values.shape();
  const Shape shape = with_axes(x.shape(), rows.axis, rows.count, rows.positions.shape());
  while (values.ndim() > shape.size() && values.shape()[0] == 1) values = values[0];
  if (try_broadcast(values.shape(), shape) != shape) {
    fail("{}: cannot broadcast {} to {}", operation, given, shape);
  }
  return around_axes(broadcast_to(values, shape), rows.axis, rows.positions.ndim());
}

/// Each indexed row of `x` becomes `join(old rows, values, ids)`. The values come row by row, and
/// an id says to which of the old rows each goes.
void scatter_joined(const char* operation, const Array& x, const std::vector<Array>& indices,
                    const Array& values, int axis,
                    FunctionRef<Array(const Array&, const Array&, const Array&)> join) {
  if (x.read_only()) require_writable(operation, x);
  require_castable(operation, values.dtype(), x.dtype());
  if (is_floating(values.dtype()) && !is_floating(x.dtype())) {
    fail("{}: cannot join {} with {}", operation, values.dtype(), x.dtype());
  }
  const IndexedRows rows = resolve_rows(operation, x, indices, axis);
  const auto by_rows = [](const Array& table) { return permute_dims(table, {1, 0, 2}); };
  const Array listed = by_rows(listed_for(operation, x, rows, values.astype(x.dtype())));
  if (listed.size() == 0) return;
  const auto [places, ids] = unique_inverse(raveled(rows.positions));
  const Array table = around_axes(x, rows.axis, rows.count);
  scatter(table, {places}, by_rows(join(take_trusted(by_rows(table), places), listed, ids)), 1);
  // Strides that allow no view gave a copy.
  if (Internals::buffer(table) != Internals::buffer(x)) x.assign(reshape(table, x.shape()));
}

void run_scatter(const OpContext& call, const Array& x, const Array& values,
                 const std::vector<Array>& indices, int axis, bool adds) {
  const char* operation = call.name();
  const IndexedRows rows = resolve_rows(operation, x, indices, axis);
  const auto apart = [&](const Array& operand) {
    return overlaps(operand, x) ? operand.copy() : operand;
  };
  Array listed = listed_for(operation, x, rows, apart(values.astype(x.dtype())));
  if (listed.size() == 0) return;

  Backend& on = call.on();
  Array positions = apart(raveled(rows.positions));
  const bool may_clash =
      !rows.distinct && positions.size() > 1 && (adds || listed.strides()[1] != 0);
  const Array table = around_axes(x, rows.axis, rows.count);
  if (may_clash && on.capabilities().queues) {
    if (Recording::active() == nullptr) {
      merge_repeats(positions, listed, adds);
    } else {
      settle_repeats(positions, listed, table, std::exchange(adds, false));
    }
  }
  const Array spread = broadcast_to(expand_dims(positions, 1), listed.shape());
  const Uninterrupted whole;
  on.run(GuardedPut{{{matrices_of(table), matrices_of(spread), matrices_of(listed)}, adds},
                    rows.fault});
  // Strides that allow no view gave a copy.
  if (Internals::buffer(table) != Internals::buffer(x)) copy_into(reshape(table, x.shape()), x);
}

void nonzero_shape(OpContext& call, const Array& x) {
  if (x.ndim() == 0) fail("nonzero: needs an array with at least one dimension");
  for (int d = 0; d < x.ndim(); ++d) call.gives({OpContext::unknown}, DType::int64);
}

std::vector<Array> run_nonzero(const OpContext& call, const Array& x) {
  Backend& on = call.on();
  const Array positions = marked_positions(x.astype(DType::bool_));
  if (x.ndim() == 1) return {positions};
  std::vector<Array> indices;
  const Strides steps = contiguous_strides(x.shape());
  for (int d = 0; d < x.ndim(); ++d) {
    const Array& along = indices.emplace_back(allocate(on, DType::int64, positions.shape()));
    if (along.size() == 0) continue;
    on.run(MapIndices{
        span_of(positions), {.divisor = steps[d], .modulus = x.shape()[d]}, span_of(along)});
  }
  return indices;
}

const Composite take_op("take", {.dtypes = takes::stored, .promoted = {0, 0}, .waits = true},
                        [](Samples& s) { take(s.matrix(), s.indices({5}, 4), 1); });
const Composite take_along_axis_op("take_along_axis",
                                   {.dtypes = takes::stored, .promoted = {0, 0}, .waits = true},
                                   [](Samples& s) {
                                     take_along_axis(s.matrix(), s.indices({3, 2}, 4), 1);
                                   });
const Composite gather_op("gather", {.dtypes = takes::stored, .promoted = {0, 0}, .waits = true},
                          [](Samples& s) {
                            gather(s.matrix(), {s.indices({5}, 3), s.indices({5}, 4)});
                          });
const Primitive scatter_op(
    "scatter", {.dtypes = takes::stored, .promoted = {0, 0}, .waits = true}, scatter_shape,
    run_scatter,
    [](Samples& s) {
      scatter(s.matrix(), {s.mask({3})}, s.vector());
      scatter(s.matrix(), {s.indices({5}, 4)}, s.matrix(3, 5), 1);
    },
    scatter_derivative);
const Primitive scatter_add_op(
    "scatter_add", {.promoted = {0, 0}, .waits = true}, scatter_shape, run_scatter,
    [](Samples& s) { scatter_add(s.matrix(), {s.indices({4}, 3)}, s.matrix(4, 4)); },
    scatter_derivative);
const Composite scatter_prod_op("scatter_prod", {.promoted = {0, 0}, .waits = true},
                                [](Samples& s) {
                                  scatter_prod(s.matrix(), {s.indices({4}, 3)}, s.matrix(4, 4));
                                });
const Composite scatter_mean_op(
    "scatter_mean",
    {.dtypes = {.accepted = dtypes::floats, .refusal = "needs a floating array, not {}"},
     .promoted = {0, 0},
     .waits = true},
    [](Samples& s) { scatter_mean(s.matrix(), {s.indices({4}, 3)}, s.matrix(4, 4)); });
const Composite put_along_axis_op("put_along_axis", {.promoted = {0, 0}, .waits = true},
                                  [](Samples& s) {
                                    put_along_axis(s.matrix(), s.indices({3, 2}, 4), s.vector(2),
                                                   1);
                                  });
const Primitive nonzero_op("nonzero", {.waits = true, .no_derivative = reasons::discrete},
                           nonzero_shape, run_nonzero, [](Samples& s) { nonzero(s.matrix()); });

}  // namespace

Array take(const Array& x, const Array& indices, std::optional<int> axis) {
  return apply(take_op, {x, indices}, [&] {
    const Array table = axis ? x : raveled(x);
    const int along = normalize_axis("take", axis.value_or(0), table.ndim());
    return take_trusted(table, checked("take", indices, table.shape()[along]).positions, along);
  });
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  return apply(take_along_axis_op, {x, indices}, [&] {
    const int along = normalize_axis("take_along_axis", axis, x.ndim());
    const auto shape = indices.ndim() == x.ndim()
                           ? try_broadcast(with_axes(x.shape(), along, 1, {1}), indices.shape())
                           : std::nullopt;
    if (!shape) {
      fail<IndexError>("take_along_axis: indices of shape {} do not fit shape {} along axis {}",
                       indices.shape(), x.shape(), along);
    }
    const Array positions = checked("take_along_axis", indices, x.shape()[along]).positions;
    return take_along_trusted(broadcast_to(x, with_axes(*shape, along, 1, {x.shape()[along]})),
                              broadcast_to(positions, *shape), along);
  });
}

Array gather(const Array& x, const std::vector<Array>& indices, int axis) {
  return apply(gather_op, {x, indices}, [&] {
    if (axis == 0 && indices.size() == 1 && marks_elements(indices[0], x))
      return kept_elements(x, indices[0]);
    const IndexedRows rows = resolve_rows("gather", x, indices, axis);
    if (rows.count == 1) return take_trusted(x, rows.positions, rows.axis);
    return reshape(take_trusted(around_axes(x, rows.axis, rows.count), raveled(rows.positions), 1),
                   with_axes(x.shape(), rows.axis, rows.count, rows.positions.shape()));
  });
}

void scatter(const Array& x, const std::vector<Array>& indices, const Array& values, int axis) {
  apply(scatter_op, x, values, indices, axis, /*adds=*/false);
}

void scatter_add(const Array& x, const std::vector<Array>& indices, const Array& values, int axis) {
  apply(scatter_add_op, x, values, indices, axis, /*adds=*/true);
}

void scatter_prod(const Array& x, const std::vector<Array>& indices, const Array& values,
                  int axis) {
  apply(scatter_prod_op, {x, values, indices}, [&] {
    scatter_joined("scatter_prod", x, indices, values, axis,
                   [](const Array& old, const Array& terms, const Array& ids) {
                     return old * segment_prod(terms, ids, old.shape()[0]).astype(old.dtype());
                   });
  });
}

void scatter_mean(const Array& x, const std::vector<Array>& indices, const Array& values, int axis,
                  bool include_self) {
  apply(scatter_mean_op, {x, values, indices}, [&] {
    scatter_joined("scatter_mean", x, indices, values, axis,
                   [&](const Array& old, const Array& terms, const Array& ids) {
                     const i64 count = old.shape()[0];
                     if (!include_self) return segment_mean(terms, ids, count);
                     return segment_mean(concat({old, terms}),
                                         concat({counting(owner_of(x), count), ids}), count);
                   });
  });
}

void put_along_axis(const Array& x, const Array& indices, const Array& values,
                    std::optional<int> axis) {
  apply(put_along_axis_op, {x, indices, values}, [&] {
    const Array table = axis ? x : raveled(x);
    const int along = normalize_axis("put_along_axis", axis.value_or(0), table.ndim());
    if (indices.ndim() != table.ndim() || !is_integer(indices.dtype())) {
      fail<IndexError>("put_along_axis: needs integers with {} dimensions, not {} {}", table.ndim(),
                       indices.dtype(), indices.shape());
    }
    std::vector<Array> places;
    for (int d = 0; d < table.ndim(); ++d) {
      Array line = counting(owner_of(x), d == along ? 0 : table.shape()[d]);
      while (line.ndim() < table.ndim() - d) line = expand_dims(line, 1);
      places.push_back(d == along ? indices : line);
    }
    scatter(table, places, values);
    if (Internals::buffer(table) != Internals::buffer(x)) x.assign(reshape(table, x.shape()));
  });
}

std::vector<Array> nonzero(const Array& x) { return apply(nonzero_op, x); }

}  // namespace tercet
