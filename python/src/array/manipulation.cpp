// Views, copies, casts and transfers, and functions that join, reorder or repeat arrays.

#include "tercet/manipulation.hpp"
#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/creation.hpp"
#include "tercet/indexing.hpp"
#include "tercet/options.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/storage_order.hpp"
#include "tercet/transfers.hpp"

namespace tercet::python {

namespace {

using ShapeOrAxes = Named<Shape, "a shape or a list of axes">;
using AnyArray = const Unconverted<"tercet.typing.ArrayLike">&;

/// The array with another dtype or device. As in the array API standard, `copy` is true to
/// insist on new memory, false to forbid it, and None to take it only where needed.
ArrayObject converted(AnyArray given, std::optional<DType> dtype,
                      const std::optional<Device>& device, std::optional<bool> copy) {
  const Array& x = convert<Array>(given);
  const DType to = dtype.value_or(x.dtype());
  const Device& on = device ? *device : x.device();
  if (to != x.dtype() || on != x.device()) {
    if (copy == false) {
      throw ArgumentError("copy=False, but " + std::string(to_string(x.dtype())) + " on " +
                          x.device().name() + " cannot become " + std::string(to_string(to)) +
                          " on " + on.name() + " without a copy");
    }
    return nb::cast(without_gil([&] { return asarray(x, {to, on}); }));
  }
  if (copy != true)
    return get_if<Array>(given.object) != nullptr ? nb::borrow(given.object) : to_python(x);
  return nb::cast(without_gil([&] { return x.copy(tercet::detail::storage_order(x)); }));
}

ArrayObject astype(AnyArray x, const Unconverted<"tercet.typing.DTypeLike">& dtype, bool copy,
                   const std::optional<Device>& device) {
  if (dtype.object.is_none()) dtype.refuse("a dtype");
  return converted(x, convert<DType>(dtype), device, copy ? std::optional(true) : std::nullopt);
}

ArrayObject moved(AnyArray x, const Unconverted<"tercet.typing.DeviceLike">& device,
                  const std::optional<Stream>& stream, bool non_blocking) {
  if (device.object.is_none()) device.refuse("a Device or its name");
  std::optional<OptionScope> scope;
  if (stream) scope.emplace(Options{.stream = stream});
  const Device to = convert<Device>(device);
  const Array& values = convert<Array>(x);
  if (!non_blocking || to == values.device()) return converted(x, {}, to, {});
  return nb::cast(without_gil([&] { return start_transfer(values, to); }));
}

Array reshaped(const Array& x, const Shape& shape, std::optional<bool> copy) {
  return copy == false ? reshape_view(x, shape) : reshape(copy == true ? x.copy() : x, shape);
}

Array reshaped_by_sizes(
    const Array& x,
    const Unconverted<"collections.abc.Sequence[int | collections.abc.Sequence[int]]">& sizes,
    Order order) {
  const bool whole = nb::len(sizes.object) == 1;
  const Shape shape =
      convert<ShapeOrAxes>(whole ? sizes.with(sizes.object[0]) : Argument(sizes)).value;
  return without_gil([&] {
    if (order == Order::c) return reshape(x, shape);
    Shape reversed;
    for (const std::int64_t size : shape) reversed.insert(0, size);
    return reshape(x.T(), reversed).T();
  });
}

/// The standard wants an IndexError for a bad axis here.
Array expanded(const Array& x, const Axes& axes) {
  try {
    return unsqueeze(x, axes);
  } catch (const ArgumentError& error) {
    throw IndexError(error.what());
  }
}

TupleOf<Array> unstacked(const Array& x, int axis) {
  return {unstack(x.ndim() == 1 ? x.copy() : x, axis)};
}

Shape common_shape(const std::vector<Named<Shape, "shape">>& shapes) {
  Shape result;
  for (const auto& shape : shapes) result = broadcast_shapes(result, shape.value);
  return result;
}

void bind_views(nb::handle m) {
  def(
      m, "permute_dims(x, /, axes)",
      [](const Array& x, const ShapeOrAxes& axes) { return permute_dims(x, axes.value); },
      "A view whose dimension i is dimension `axes[i]` of the array.");
  def(
      m, "broadcast_to(x, /, shape)",
      [](const Array& x, const ShapeOrAxes& shape) { return broadcast_to(x, shape.value); },
      "A view repeated to the shape; read-only if anything is repeated.");
  def(
      m, "broadcast_arrays(*arrays)",
      [](const std::vector<Array>& arrays) { return TupleOf<Array>{broadcast_arrays(arrays)}; },
      "Views at the shape that all broadcast to; read-only if anything is repeated.", keep_gil());
  def(m, "broadcast_shapes(*shapes)", common_shape, "The shape that all the shapes broadcast to.",
      keep_gil());
  def(m, "expand_dims(x, /, axis=0)", expanded,
      "A view with dimensions of size 1 at these positions of the result.", keep_gil());
  def(m, "squeeze(x, /, axis)", squeeze, "A view without these axes, whose sizes must be 1.",
      keep_gil());
  def(m, "flip(x, /, axis=None)", flip, "A view reversed along these axes, or along all.",
      keep_gil());
  def(m, "moveaxis(x, source, destination, /)", moveaxis, "A view with some axes in new positions.",
      keep_gil());
  def(m, "matrix_transpose(x, /)", &Array::mT, "A view with the last two dimensions exchanged.",
      keep_gil());
  def(m, "unstack(x, /, *, axis=0)", unstacked,
      "A view of each position along an axis; of a vector, a copy of each element.");
  def(m, "real(x, /)", real, "A view of the real parts.");
  def(m, "imag(x, /)", imag, "A view of the imaginary parts; new zeros for a real array.");
}

}  // namespace

void bind_manipulation(nb::handle m) {
  bind_views(m);
  const char* astype_doc = "The values as another type; with copy=False, `x` if it has that type.";
  def(m, "_convert(x, dtype, device, copy)", converted);
  def(m, "_promote(a, b)", result_type, nullptr, keep_gil());
  def(m, "astype(x, /, dtype, *, copy=True, device=None)", astype, astype_doc);
  def(m, "reshape(x, /, shape, *, copy=None)", reshaped,
      "The values in row-major order under another shape; a view where the strides allow.");
  def(m, "tril(x, /, k=0)", tril, "A copy of each matrix with zeros above diagonal `k`.");
  def(m, "triu(x, /, k=0)", triu, "A copy of each matrix with zeros below diagonal `k`.");
  def(m, "concat(arrays, /, axis=0)", concat,
      "The arrays joined along an axis, or flattened and joined if that is None.");
  def(m, "stack(arrays, /, axis=0)", stack, "Arrays of one shape, joined along a new axis.");
  def(m, "roll(x, /, shift, axis=None)", roll,
      "The values moved toward higher indices, around the end.");
  def(m, "tile(x, repetitions, /)", tile, "Copies of the whole array side by side.");

  Class<Array>()
      .property("T", &Array::T, "A view with the dimensions reversed.")
      .property("mT", &Array::mT, "A view with the last two dimensions exchanged.")
      .property("real", [](const Array& x) { return without_gil([&] { return real(x); }); })
      .property("imag", [](const Array& x) { return without_gil([&] { return imag(x); }); })
      .def("astype(self, dtype, *, copy=True, device=None)", astype, astype_doc)
      .def("to_device(self, device, *, stream=None, non_blocking=False)", moved,
           R"(The values on another device; this array if it is there.

Waits for the transfer, unless the array is from `empty_pinned`. With `non_blocking`, a copy to, from
or between CUDA GPUs is only queued, and a result on the host is pinned. NumPy's views of a pinned
array must then be left alone until the stream has finished the copy.)")
      .def("reshape(self, *shape, order='C')", reshaped_by_sizes,
           "As `tercet.reshape`; the sizes may also be given one by one.")
      .def("copy(self, order='C')", &Array::copy, "A new contiguous array with the same values.");
}

}  // namespace tercet::python
