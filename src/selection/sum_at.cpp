// The adjoints of taking by index. The CPU adds the entries in turn. A GPU sorts them by their
// places, so that no two threads add to one.

#include "selection/sum_at.hpp"

#include "backend/interface/selection.hpp"
#include "op/apply.hpp"
#include "reduction/reduce.hpp"
#include "selection/derivative.hpp"
#include "selection/unchecked.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sorting.hpp"

namespace tercet::detail {

namespace {

/// A table of `size` rows that has the entries of `listed` [batch, rows, cols] at `indices`.
Array put_in_zeros(const Array& listed, const Array& indices, i64 size, bool adds) {
  Backend& on = backend_of(listed);
  const Array terms = adds ? listed.astype(sum_dtype(listed.dtype())) : listed;
  Array table = allocate_filled(on, terms.dtype(), with_axes(listed.shape(), 1, 1, {size}), 0);
  const Array spread = broadcast_to(indices, listed.shape());
  on.run(PutRows{{matrices_of(table), matrices_of(spread), matrices_of(terms)}, adds});
  return table;
}

/// The same for a vector of indices, on any device.
Array sum_sorted(const Array& listed, const Array& indices, i64 size) {
  const auto [order, offsets] = group_by(indices, size);
  const Array terms = take_trusted(listed, *order, 1).astype(sum_dtype(listed.dtype()));
  return reduce_segments(ReduceOp::sum, terms, offsets);
}

Array run_sum_at(const OpContext& call, const Array& listed, const Array& indices, i64 size,
                 int axis) {
  if (listed.size() == 0) return allocate_filled(call.on(), call.dtype(), call.shape(), 0);
  const Array rows = around_axes(listed, axis, indices.ndim());
  const Array table =
      call.on().capabilities().queues
          ? sum_sorted(rows, raveled(indices), size)
          : put_in_zeros(rows, expand_dims(raveled(indices), 1), size, /*adds=*/true);
  return reshape(table.astype(call.dtype()), call.shape());
}

Array run_sum_along_at(const OpContext& call, const Array& listed, const Array& indices, i64 size,
                       int axis, bool distinct) {
  Backend& on = call.on();
  if (listed.size() == 0) return allocate_filled(on, call.dtype(), call.shape(), 0);
  const Array rows = around_axes(listed, axis);
  const Array places = around_axes(indices, axis);
  const bool adds = !distinct && rows.shape()[1] > 1;
  if (!adds || !on.capabilities().queues) {
    return reshape(put_in_zeros(rows, places, size, adds).astype(call.dtype()), call.shape());
  }
  const i64 batch = rows.shape()[0];
  const i64 cols = rows.shape()[2];
  const Array elements =
      (reshape(counting(on, batch), {batch, 1, 1}) * size + places) * cols + counting(on, cols);
  return reshape(sum_at(rows, elements, batch * size * cols), call.shape());
}

const Primitive sum_at_op(
    "sum_at", {.promoted = {0, 0}},
    [](OpContext& call, const Array& listed, const Array& indices, i64 size, int axis) {
      call.gives(with_axes(listed.shape(), axis, indices.ndim(), {size}));
    },
    run_sum_at, nullptr, sum_at_derivative);
const Primitive sum_along_at_op(
    "sum_along_at", {.promoted = {0, 0}},
    [](OpContext& call, const Array& listed, const Array& /*indices*/, i64 size, int axis,
       bool /*distinct*/) { call.gives(with_axes(listed.shape(), axis, 1, {size})); },
    run_sum_along_at, nullptr, sum_along_at_derivative);

}  // namespace

Array sum_at(const Array& listed, const Array& indices, i64 size, int axis) {
  return apply(sum_at_op, listed, indices, size, axis);
}

Array sum_along_at(const Array& listed, const Array& indices, i64 size, int axis, bool distinct) {
  return apply(sum_along_at_op, listed, indices, size, axis, distinct);
}

}  // namespace tercet::detail
