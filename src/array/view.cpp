#include "tercet/manipulation.hpp"

#include <algorithm>
#include <bitset>

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "backend/interface/arrays.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "op/derivative.hpp"
#include "tercet/linalg.hpp"
#include "tercet/rearrange.hpp"

namespace tercet {

using namespace detail;

namespace {

Array complex_part(const Array& x, i64 part) {
  Strides strides = x.strides();
  for (int d = 0; d < x.ndim(); ++d) strides[d] *= 2;
  return Internals::array(Internals::buffer(x), real_dtype(x.dtype()), x.shape(), strides,
                          2 * x.offset() + part, x.read_only());
}

/// `shape` with its -1 worked out.
Shape reshape_target(const Array& x, const Shape& shape) {
  Shape target = shape;
  const auto* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) {
    const auto d = static_cast<int>(unknown - shape.begin());
    target[d] = 1;
    const i64 known = checked_element_count(target, 1);
    target[d] = known == 0 ? -1 : x.size() / known;
  }
  if (std::ranges::count(target, -1) > 0 || checked_element_count(target, 1) != x.size()) {
    fail("reshape: cannot turn {} into {}", x.shape(), shape);
  }
  return target;
}

void triangle_shape(OpContext& call, const Array& x, Triangle /*part*/, i64 /*k*/) {
  require_matrices(call.name(), x);
  call.gives(x.shape());
}

Array run_triangle(const OpContext& call, const Array& x, Triangle part, i64 k) {
  Array result = call.allocate();
  if (x.size() == 0) return result;
  call.on().run(CopyTriangle{matrices_of(flatten_batch(x)), matrices_of(result), part,
                             std::clamp(k, -x.shape()[-2], x.shape()[-1])});
  return result;
}

/// Zeroing a triangle is linear, and is its own adjoint.
ops::Values same_triangle(const ops::Invocation& call, const ops::Values& given) {
  const auto keep = option_of<Triangle>(call) == Triangle::lower ? tril : triu;
  return {keep(*array_at(given, 0), option_of<i64>(call))};
}

constexpr Derivative triangle_derivative{same_triangle, same_triangle, reads::nothing};

const Primitive tril_op(
    "tril", {.dtypes = takes::stored}, triangle_shape, run_triangle,
    [](Samples& s) { tril(s.matrix()); }, triangle_derivative);
const Primitive triu_op(
    "triu", {.dtypes = takes::stored}, triangle_shape, run_triangle,
    [](Samples& s) { triu(s.matrix(), 1); }, triangle_derivative);
const View reshape_op("reshape", [](Samples& s) { reshape(s.matrix(), {2, -1}); });
const View permute_dims_op("permute_dims",
                           [](Samples& s) { permute_dims(s.array({2, 3, 4}), {2, 0, 1}); });
const View expand_dims_op("expand_dims", [](Samples& s) { expand_dims(s.matrix(), 1); });
const View broadcast_to_op("broadcast_to", [](Samples& s) { broadcast_to(s.vector(), {3, 4}); });
const View real_op("real", [](Samples& s) { real(s.matrix()); });
const View imag_op("imag", [](Samples& s) { imag(s.matrix()); });
const View diagonal_op("linalg.diagonal", {.aliases = "diagonal"},
                       [](Samples& s) { linalg::diagonal(s.matrix(), 1); });

}  // namespace

Array reshape_view(const Array& x, const Shape& shape) {
  return apply(reshape_op, {x}, [&] {
    const Shape target = reshape_target(x, shape);
    const auto strides = reshaped_strides(x.shape(), x.strides(), target);
    if (!strides) {
      fail("reshape: {} with strides {} cannot become {} without a copy", x.shape(), x.strides(),
           shape);
    }
    return view_of(x, target, *strides);
  });
}

Array reshape(const Array& x, const Shape& shape) {
  return apply(reshape_op, {x}, [&] {
    const Shape target = reshape_target(x, shape);
    if (const auto strides = reshaped_strides(x.shape(), x.strides(), target)) {
      return view_of(x, target, *strides);
    }
    return view_of(x.copy(), target, contiguous_strides(target));
  });
}

Array permute_dims(const Array& x, const Axes& axes) {
  return apply(permute_dims_op, {x}, [&] {
    Shape shape;
    Strides strides;
    std::bitset<max_ndim> seen;
    for (const i64 axis : axes) {
      const int d = normalize_axis("permute_dims", axis, x.ndim());
      seen.set(d);
      shape.push_back(x.shape()[d]);
      strides.push_back(x.strides()[d]);
    }
    if (axes.size() != x.ndim() || static_cast<int>(seen.count()) != x.ndim()) {
      fail("permute_dims: {} is not a permutation of {} axes", axes, x.ndim());
    }
    return view_of(x, shape, strides);
  });
}

Array expand_dims(const Array& x, int axis) {
  return apply(expand_dims_op, {x}, [&] {
    const int d = normalize_axis("expand_dims", axis, x.ndim() + 1);
    Shape shape = x.shape();
    Strides strides = x.strides();
    shape.insert(d, 1);
    strides.insert(d, d < x.ndim() ? x.strides()[d] * x.shape()[d] : 1);
    return view_of(x, shape, strides);
  });
}

Array broadcast_to(const Array& x, const Shape& shape) {
  return apply(broadcast_to_op, {x}, [&] {
    if (x.shape() == shape) return x;
    if (try_broadcast(x.shape(), shape) != shape) {
      fail("broadcast_to: cannot broadcast {} to {}", x.shape(), shape);
    }
    const i64 count = checked_element_count(shape, itemsize(x.dtype()));
    Strides strides = shape;
    for (int d = -shape.size(); d < 0; ++d) {
      strides[d] = d >= -x.ndim() && x.shape()[d] == shape[d] ? x.strides()[d] : 0;
    }
    const Array view = view_of(x, shape, strides);
    return count > x.size() ? read_only_view(view) : view;
  });
}

Array real(const Array& x) {
  return apply(real_op, {x}, [&] { return is_complex(x.dtype()) ? complex_part(x, 0) : x; });
}

Array imag(const Array& x) {
  return apply(imag_op, {x}, [&] {
    if (is_complex(x.dtype())) return complex_part(x, 1);
    return allocate_filled(owner_of(x), x.dtype(), x.shape(), 0);
  });
}

Array tril(const Array& x, i64 k) { return apply(tril_op, x, Triangle::lower, k); }

Array triu(const Array& x, i64 k) { return apply(triu_op, x, Triangle::upper, k); }

Array linalg::diagonal(const Array& a, i64 offset) {
  return apply(diagonal_op, {a}, [&] {
    require_matrices("diagonal", a);
    const i64 k = std::clamp(offset, -a.shape()[-2], a.shape()[-1]);
    const i64 row = larger<i64>(-k, 0);
    const i64 col = larger<i64>(k, 0);
    const i64 length = lesser(a.shape()[-2] - row, a.shape()[-1] - col);
    return view_of(a, extend(a.shape().first(-2), {length}),
                   extend(a.strides().first(-2), {a.strides()[-2] + a.strides()[-1]}),
                   length > 0 ? row * a.strides()[-2] + col * a.strides()[-1] : 0);
  });
}

}  // namespace tercet
