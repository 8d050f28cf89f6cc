#include "reduction/reduce.hpp"

#include <algorithm>
#include <array>

#include "array/fusion/chain.hpp"
#include "array/fusion/formula.hpp"
#include "array/shortcuts.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/selection.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "reduction/derivative.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

// The values of a column that one node of the tree joins. They are added in turn.
constexpr i64 column_chunk = 128;

/// The dimensions as three groups, [before, reduced, after], where the kept ones stay in order.
struct Grouping {
  Axes order;
  Shape sizes{1, 1, 1};

  Grouping(const Shape& shape, const Axes& axes) {
    const i64 last = axes.empty() ? shape.size() : axes[-1];
    const auto group_of = [&](int d) { return contains(axes, d) ? 1 : 2 * int{d > last}; };
    for (int group = 0; group < 3; ++group) {
      for (int d = 0; d < shape.size(); ++d) {
        if (group_of(d) != group) continue;
        order.push_back(d);
        sizes[group] *= shape[d];
      }
    }
  }
};

Array as_three_dimensions(const Array& x, const Axes& axes) {
  if (axes.size() == x.ndim()) {
    Shape shape = x.shape();
    Strides strides = x.strides();
    simplify_loops(shape, std::array{&strides});
    return reshape(view_of(x, shape, strides), {1, x.size(), 1});
  }
  const Grouping groups(x.shape(), axes);
  return reshape(permute_dims(x, groups.order), groups.sizes);
}

i64 chunk_for(const Array& x, i64 cols) {
  if (cols == 1) return line_chunk;
  return (is_on_cpu(x) ? cols < folded_cols : cols <= narrow_cols) ? folded_chunk : column_chunk;
}

/// The next level of the tree above `level`, which has three dimensions.
Array join(ReduceOp op, DType dtype, const Array& level) {
  Backend& on = backend_of(level);
  const Matrices in = matrices_of(level);
  const i64 chunk = chunk_for(level, in.cols);
  Array joined = allocate(on, dtype, {in.batch, ceil_div(in.rows, chunk), in.cols});
  on.run(Reduce{op, in, chunk, span_of(joined)});
  return joined;
}

/// The first level above values that are never stored.
Array join_deferred(ReduceOp op, const Array& x, const Axes& axes) {
  const auto [order, sizes] = Grouping(x.shape(), axes);
  const i64 chunk = chunk_for(x, sizes[2]);
  Array joined = allocate(owner_of(x), x.dtype(), {sizes[0], ceil_div(sizes[1], chunk), sizes[2]});
  formula_of(x, x.dtype())->reduce(order, {op, sizes[0], sizes[1], sizes[2], chunk}, joined);
  return joined;
}

Array extreme(const Composite& operation, ReduceOp op, const Array& x,
              const ReduceOptions& options) {
  return apply(operation, {x}, [&] {
    require_extreme(op, x.dtype(), x.shape(), options.axis);
    return apply_reduction(op, x, options);
  });
}

void reduce_shape(OpContext& call, const Array& x, ReduceOp op, const Axes& axes, bool keepdims) {
  call.gives(reduced_shape(x.shape(), axes, keepdims),
             op == ReduceOp::max_abs ? real_dtype(x.dtype()) : x.dtype());
}

Array run_reduce(const OpContext& call, const Array& x, ReduceOp op, const Axes& axes,
                 bool /*keepdims*/) {
  const Shape& shape = call.shape();
  const DType dtype = call.result_dtype();
  Backend& on = call.on();
  if (x.size() == 0) return allocate_filled(on, dtype, shape, op == ReduceOp::prod ? 1 : 0);

  const OnlyReading reading;
  if (op == ReduceOp::prod && is_floating(dtype)) {
    const Array values = as_three_dimensions(x, axes);
    Array product = allocate(on, dtype, shape);
    on.run(Accumulation{
        .multiplies = true, .in = matrices_of(values), .out = span_of(product), .last_only = true});
    return product;
  }
  Array level = op != ReduceOp::max_abs && is_deferred(x)
                    ? join_deferred(op, x, axes)
                    : join(op, dtype, as_three_dimensions(x, axes));
  while (level.shape()[1] > 1) level = join(op, dtype, level);
  return view_of(level, shape, contiguous_strides(shape));
}

auto reduction(const Derivative& rules) {
  return Primitive("reduce", {.fusible = true}, reduce_shape, run_reduce, nullptr, rules);
}

/// In the order of `ReduceOp`.
const decltype(reduction(sum_derivative)) reduce_ops[]{
    reduction(sum_derivative), reduction(extreme_derivative), reduction(extreme_derivative),
    reduction(largest_part_derivative), reduction(prod_derivative)};
const Composite sum_op("sum", {.dtypes = takes::widening_float8(takes::anything), .fusible = true},
                       [](Samples& s) { sum(s.matrix(), {Axes{1}}); });
const Composite max_op("max", {.dtypes = takes::ordered, .fusible = true},
                       [](Samples& s) { max(s.matrix(), {Axes{1}}); });
const Composite min_op("min", {.dtypes = takes::ordered, .fusible = true},
                       [](Samples& s) { min(s.matrix(), {Axes{1}}); });
const Composite any_op("any", {.dtypes = takes::stored, .fusible = true},
                       [](Samples& s) { any(s.matrix(), {Axes{1}}); });
const Composite all_op("all", {.dtypes = takes::stored, .fusible = true},
                       [](Samples& s) { all(s.matrix(), {Axes{1}}); });

}  // namespace

Axes detail::require_extreme(ReduceOp op, DType dtype, const Shape& shape,
                             const std::optional<Axes>& axis) {
  if (is_complex(dtype)) fail("{}: {} has no order", name_of(op), dtype);
  const Axes axes = reduced_axes(name_of(op), axis, shape.size());
  for (const i64 d : axes) {
    if (shape[static_cast<int>(d)] > 0) continue;
    fail("{}: axis {} of shape {} has no values", name_of(op), d, shape);
  }
  return axes;
}

Array detail::apply_reduction(ReduceOp op, const Array& x, const ReduceOptions& options) {
  return apply(reduce_ops[static_cast<int>(op)], x, op,
               reduced_axes(name_of(op), options.axis, x.ndim()), options.keepdims);
}

DType detail::sum_dtype(DType dtype) {
  if (is_floating(dtype)) return result_type(dtype, DType::float32);
  return is_integer(dtype) && !is_signed_integer(dtype) ? DType::uint64 : DType::int64;
}

Array sum(const Array& x, const ReduceOptions& options) {
  return apply(sum_op, {x}, [&] {
    const Array total = apply_reduction(ReduceOp::sum, x.astype(sum_dtype(x.dtype())), options);
    return is_floating(x.dtype()) && !is_float8(x.dtype()) ? total.astype(x.dtype()) : total;
  });
}

Array max(const Array& x, const ReduceOptions& options) {
  return extreme(max_op, ReduceOp::max, x, options);
}

Array min(const Array& x, const ReduceOptions& options) {
  return extreme(min_op, ReduceOp::min, x, options);
}

Array any(const Array& x, const ReduceOptions& options) {
  return apply(any_op, {x},
               [&] { return apply_reduction(ReduceOp::max, x.astype(DType::bool_), options); });
}

Array all(const Array& x, const ReduceOptions& options) {
  return apply(all_op, {x}, [&] {
    if (x.size() == 0) return equal(any(x, options), false);
    return apply_reduction(ReduceOp::min, x.astype(DType::bool_), options);
  });
}

}  // namespace tercet
