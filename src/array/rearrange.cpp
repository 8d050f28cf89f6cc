#include "tercet/rearrange.hpp"

#include <algorithm>

#include "array/axes.hpp"
#include "array/storage.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

/// A new array with `count` copies of `x` along dimension `d`.
Array tile_along(const Array& x, int d, i64 count) {
  if (count < 0) fail("tile: a count of {} is negative", count);
  Shape shape = x.shape();
  shape[d] = checked_element_count({shape[d], count}, 1);
  Array result = allocate(owner_of(x), x.dtype(), shape);
  if (result.size() == 0) return result;
  const i64 blocks = element_count(x.shape().first(d));
  const Shape spread{blocks, count, x.size() / blocks};
  copy_into(broadcast_to(reshape(x, {blocks, 1, -1}), spread), reshape(result, spread));
  return result;
}

const View squeeze_op("squeeze", [](Samples& s) { squeeze(s.array({3, 1}), {1}); });
const View unsqueeze_op("expand_dims");
const View flip_op("flip", [](Samples& s) { flip(s.matrix()); });
const View moveaxis_op("moveaxis", [](Samples& s) { moveaxis(s.array({2, 3, 4}), {0}, {2}); });
const View unstack_op("unstack", [](Samples& s) { unstack(s.matrix()); });
const View broadcast_arrays_op("broadcast_arrays",
                               [](Samples& s) { broadcast_arrays({s.array({3, 1}), s.vector()}); });
const Composite concat_op("concat", {.dtypes = takes::stored},
                          [](Samples& s) { concat({s.matrix(3, 4), s.matrix(2, 4)}, 0); });
const Composite stack_op("stack", {.dtypes = takes::stored},
                         [](Samples& s) { stack({s.vector(), s.vector()}, 1); });
const Composite roll_op("roll", {.dtypes = takes::stored},
                        [](Samples& s) { roll(s.matrix(), {1}, Axes{1}); });
const Composite tile_op("tile", {.dtypes = takes::stored},
                        [](Samples& s) { tile(s.matrix(), {2, 1}); });

}  // namespace

Array squeeze(const Array& x, const Axes& axes) {
  return apply(squeeze_op, {x}, [&] {
    const Axes dropped = reduced_axes("squeeze", axes, x.ndim());
    Array result = x;
    for (int i = dropped.size() - 1; i >= 0; --i) {
      const auto d = static_cast<int>(dropped[i]);
      if (x.shape()[d] != 1) fail("squeeze: axis {} of {} is not of size 1", d, x.shape());
      result = result.select(d, 0);
    }
    return result;
  });
}

Array unsqueeze(const Array& x, const Axes& axes) {
  return apply(unsqueeze_op, {x}, [&] {
    Array result = x;
    for (const i64 d : reduced_axes("expand_dims", axes, x.ndim() + axes.size())) {
      result = expand_dims(result, static_cast<int>(d));
    }
    return result;
  });
}

Array flip(const Array& x, const std::optional<Axes>& axes) {
  return apply(flip_op, {x}, [&] {
    Array result = x;
    for (const i64 d : reduced_axes("flip", axes, x.ndim())) {
      result = result.slice(static_cast<int>(d), {.step = -1});
    }
    return result;
  });
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  return apply(moveaxis_op, {x}, [&] {
    if (source.size() != destination.size()) {
      fail("moveaxis: {} and {} differ in length", source, destination);
    }
    const Axes moved = reduced_axes("moveaxis", source, x.ndim());
    Axes order;
    for (int d = 0; d < x.ndim(); ++d) {
      if (std::ranges::count(moved, d) == 0) order.push_back(d);
    }
    for (const i64 place : reduced_axes("moveaxis", destination, x.ndim())) {
      for (int i = 0; i < source.size(); ++i) {
        if (normalize_axis("moveaxis", destination[i], x.ndim()) != place) continue;
        order.insert(static_cast<int>(place), source[i]);
      }
    }
    return permute_dims(x, order);
  });
}

std::vector<Array> unstack(const Array& x, int axis) {
  return apply(unstack_op, {x}, [&] {
    const int d = normalize_axis("unstack", axis, x.ndim());
    std::vector<Array> parts;
    parts.reserve(x.shape()[d]);
    for (i64 i = 0; i < x.shape()[d]; ++i) parts.push_back(x.select(d, i));
    return parts;
  });
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays) {
  return apply(broadcast_arrays_op, {arrays}, [&] {
    Shape shape;
    for (const Array& x : arrays) shape = broadcast_shapes(shape, x.shape());
    std::vector<Array> views = arrays;
    for (Array& x : views) x = broadcast_to(x, shape);
    return views;
  });
}

Array concat(const std::vector<Array>& arrays, std::optional<int> axis) {
  return apply(concat_op, {arrays}, [&] {
    if (arrays.empty()) fail("concat: needs at least one array");
    if (!axis) {
      std::vector<Array> vectors = arrays;
      for (Array& x : vectors) x = raveled(x);
      return concat(vectors, 0);
    }
    const Array& first = arrays.front();
    const int d = normalize_axis("concat", *axis, first.ndim());
    Shape shape = first.shape();
    DType dtype = first.dtype();
    i64 length = 0;
    for (const Array& x : arrays) {
      if (x.ndim() == first.ndim()) shape[d] = x.shape()[d];
      if (x.shape() != shape) {
        fail("concat: cannot join {} and {} along axis {}", first.shape(), x.shape(), d);
      }
      dtype = result_type(dtype, x.dtype());
      if (__builtin_add_overflow(length, shape[d], &length)) fail("concat: the size overflows");
    }
    shape[d] = length;
    Array result = allocate(owner_of(first), dtype, shape);
    i64 start = 0;
    for (const Array& x : arrays) {
      copy_into(x, result.slice(d, {start, start + x.shape()[d]}));
      start += x.shape()[d];
    }
    return result;
  });
}

Array stack(const std::vector<Array>& arrays, int axis) {
  return apply(stack_op, {arrays}, [&] {
    if (arrays.empty()) fail("stack: needs at least one array");
    const Shape& shape = arrays.front().shape();
    const int d = normalize_axis("stack", axis, shape.size() + 1);
    std::vector<Array> slices = arrays;
    for (Array& x : slices) {
      if (x.shape() != shape) {
        fail("stack: shapes {} and {} differ", shape, x.shape());
      }
      x = expand_dims(x, d);
    }
    return concat(slices, d);
  });
}

Array roll(const Array& x, const Shape& shifts, const std::optional<Axes>& axes) {
  return apply(roll_op, {x}, [&] {
    if (!axes) return reshape(roll(raveled(x), shifts, Axes{0}), x.shape());
    if (shifts.size() != 1 && shifts.size() != axes->size()) {
      fail("roll: {} shifts do not go with {} axes", shifts.size(), axes->size());
    }
    if (axes->empty()) return x.copy();
    Array result = x;
    for (int i = 0; i < axes->size(); ++i) {
      const int d = normalize_axis("roll", (*axes)[i], x.ndim());
      // A negative cut counts from the end.
      const i64 cut = -(shifts[shifts.size() == 1 ? 0 : i] % larger<i64>(x.shape()[d], 1));
      result = concat({result.slice(d, {.start = cut}), result.slice(d, {.stop = cut})}, d);
    }
    return result;
  });
}

Array tile(const Array& x, const Shape& counts) {
  return apply(tile_op, {x}, [&] {
    Array result = x;
    while (result.ndim() < counts.size()) result = expand_dims(result, 0);
    if (std::ranges::count(counts, 1) == counts.size()) return result.copy();
    for (int i = -1; i >= -counts.size(); --i) {
      const int d = result.ndim() + i;
      if (counts[i] != 1) result = tile_along(result, d, counts[i]);
    }
    return result;
  });
}

}  // namespace tercet
