#include "tercet/array.hpp"

#include <algorithm>
#include <cstring>

#include "array/checks.hpp"
#include "array/fusion/chain.hpp"
#include "array/slice.hpp"
#include "array/storage.hpp"
#include "array/transfer.hpp"
#include "core/fail.hpp"
#include "op/derivative.hpp"
#include "op/observer.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/storage_order.hpp"

namespace tercet {

using namespace detail;

namespace {

const std::shared_ptr<Buffer>& empty_buffer() {
  static const auto* buffer = new std::shared_ptr<Buffer>(
      std::make_shared<Buffer>(backend_of(Device("cpu")).shared_from_this(), 0, 0, nullptr));
  return *buffer;
}

Array run_copy(const OpContext& call, const Array& x, Order order) {
  if (order == Order::c && defers(x.shape()) && is_deferred(x)) {
    return deferred(formula_of(x, x.dtype()));
  }
  Array result = call.allocate(0, order);
  copy_into(x, result);
  return result;
}

void astype_shape(OpContext& call, const Array& x, DType dtype) {
  require_castable("astype", x.dtype(), dtype);
  call.gives(x.shape(), dtype);
}

Array run_astype(const OpContext& call, const Array& x, DType dtype) {
  if (defers(x.shape())) return deferred(formula_of(x, dtype));
  Array result = call.allocate(0, storage_order(x));
  copy_into(x, result);
  return result;
}

const Primitive copy_op(
    "Array.copy", {.dtypes = takes::stored, .fusible = true}, like_first, run_copy,
    [](Samples& s) { s.matrix().mT().copy(); }, identity_derivative);
const Primitive astype_op(
    "astype", {.dtypes = takes::stored, .promoted = {0, 0}, .fusible = true}, astype_shape,
    run_astype,
    [](Samples& s) {
      s.matrix().astype(s.dtype() == DType::complex64 ? DType::bool_ : DType::complex64);
    },
    identity_derivative);
const Composite assign_op("Array.assign",
                          {.dtypes = takes::stored, .promoted = {0, 0}, .any_device = true},
                          [](Samples& s) { s.matrix().assign(s.vector()); });
const Composite fill_op("Array.fill", {.dtypes = takes::stored},
                        [](Samples& s) { s.matrix().fill(1); });
const Composite copy_to_host_op("copy_to_host", {.dtypes = takes::stored, .waits = true});
const View matrix_transpose_op("matrix_transpose", [](Samples& s) { s.matrix().mT(); });
const View transpose_op("Array.T", [](Samples& s) { s.matrix().T(); });
const View slice_op("Array.slice", [](Samples& s) { s.matrix().slice(1, {.step = -2}); });
const View select_op("Array.select", [](Samples& s) { s.matrix().select(1, 2); });

}  // namespace

Array::Array() : buffer_(empty_buffer()), shape_{0}, strides_{1} {}

Array::Array(std::shared_ptr<Buffer> buffer, DType dtype, const Shape& shape,
             const Strides& strides, i64 offset, bool read_only)
    : buffer_(std::move(buffer)),
      shape_(shape),
      strides_(strides),
      offset_(offset),
      dtype_(dtype),
      read_only_(read_only) {}

Device Array::device() const { return Internals::device(buffer_->runtime()); }

i64 Array::size() const { return element_count(shape_); }

bool Array::is_contiguous(Order order) const {
  i64 expected = 1;
  for (int i = 0; i < ndim(); ++i) {
    const int d = order == Order::c ? ndim() - 1 - i : i;
    if (shape_[d] != 1 && strides_[d] != expected) return size() == 0;
    expected *= shape_[d];
  }
  return true;
}

Array Array::mT() const {
  return apply(matrix_transpose_op, {*this}, [&] {
    require_matrices("mT", *this);
    Array flipped = *this;
    std::swap(flipped.shape_[-1], flipped.shape_[-2]);
    std::swap(flipped.strides_[-1], flipped.strides_[-2]);
    return flipped;
  });
}

Array Array::T() const {
  return apply(transpose_op, {*this}, [&] {
    if (ndim() == 2 && !observed()) {
      Array flipped = *this;
      std::swap(flipped.shape_[0], flipped.shape_[1]);
      std::swap(flipped.strides_[0], flipped.strides_[1]);
      return flipped;
    }
    Axes reversed;
    for (int d = ndim() - 1; d >= 0; --d) reversed.push_back(d);
    return permute_dims(*this, reversed);
  });
}

Progression detail::resolve(const Slice& range, i64 size) {
  if (range.step == 0) fail("slice: the step is 0");
  const i64 step = std::clamp(range.step, -size - 1, size + 1);
  const i64 low = step > 0 ? 0 : -1;
  const i64 high = low + size;
  const auto bound = [&](std::optional<i64> given, i64 otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : otherwise;
  };
  const i64 start = bound(range.start, step > 0 ? low : high);
  const i64 stop = bound(range.stop, step > 0 ? high : low);
  return {start, step,
          ceil_div(larger<i64>(step > 0 ? stop - start : start - stop, 0), std::abs(step))};
}

Array Array::slice(int axis, const Slice& range) const {
  return apply(slice_op, {*this}, [&] {
    const int d = normalize_axis("slice", axis, ndim());
    const auto [start, step, count] = resolve(range, shape_[d]);
    Array part = *this;
    part.shape_[d] = count;
    if (count > 0) part.offset_ += start * strides_[d];
    if (count > 1) part.strides_[d] *= step;
    return part;
  });
}

Array Array::at(const Shape& index) const {
  bool fits = index.size() == ndim();
  for (int d = 0; fits && d < ndim(); ++d) fits = index[d] >= -shape_[d] && index[d] < shape_[d];
  if (!fits) fail<IndexError>("the index {} does not fit the shape {}", index, shape_);
  Array element = *this;
  for (const std::int64_t position : index) element = element.select(0, position);
  return element;
}

Array Array::select(int axis, i64 index) const {
  return apply(select_op, {*this}, [&] {
    const int d = normalize_axis("select", axis, ndim());
    if (index < -shape_[d] || index >= shape_[d]) {
      fail("index {} is out of range for axis {} of shape {}", index, d, shape_);
    }
    Array part = *this;
    part.offset_ += (index < 0 ? index + shape_[d] : index) * strides_[d];
    part.shape_.erase(d);
    part.strides_.erase(d);
    return part;
  });
}

Array Array::copy(Order order) const { return apply(copy_op, *this, order); }

Array Array::astype(DType dtype) const {
  return dtype == dtype_ ? *this : apply(astype_op, *this, dtype);
}

void detail::assign(const Array& target, const Array& source, Waiting waiting) {
  apply(assign_op, {target, source}, [&] {
    require_writable("assign", target);
    require_castable("assign", source.dtype(), target.dtype());
    const bool across = &owner_of(source) != &owner_of(target);
    Array values = across ? source : safe_to_read(source, target);
    while (values.ndim() > target.ndim() && values.shape()[0] == 1) values = values[0];
    if (try_broadcast(values.shape(), target.shape()) != target.shape()) {
      fail("assign: cannot broadcast {} to {}", source.shape(), target.shape());
    }
    if (across) return assign_across(target, values, waiting);
    copy_into(broadcast_to(values, target.shape()), target);
  });
}

void Array::assign(const Array& source) const { detail::assign(*this, source, Waiting::usual); }

void Array::fill(Scalar value) const {
  apply(fill_op, {*this}, [&] {
    require_writable("fill", *this);
    require_representable("fill", value, dtype_);
    fill_with(*this, value);
  });
}

// NOLINTBEGIN(misc-unconventional-assign-operator)
// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): `assign` allows any overlap.
void Array::operator=(const Array& source) const&& {
  require_view();
  assign(source);
}

void Array::operator=(Scalar value) const&& {
  require_view();
  fill(value);
}
// NOLINTEND(misc-unconventional-assign-operator)

void Array::require_view() const {
  if (buffer_.use_count() == 1 && !buffer_->is_foreign()) {
    fail("assign: the target is a temporary copy, so the values would be lost; see `scatter`");
  }
}

void Array::copy_to_host(void* destination, DType dtype) const {
  note_use(*this, "copy_to_host");
  apply(copy_to_host_op, {*this}, [&] {
    const Array values =
        contiguous((backend_of(*this).holds(dtype) ? *this : to_device("cpu")).astype(dtype));
    Backend& on = backend_of(values);
    if (size() == 0) return;
    on.download(*values.buffer_, values.offset_ * itemsize(dtype), destination,
                size() * itemsize(dtype));
  });
}

void Array::copy_item(void* destination, DType dtype) const {
  if (size() != 1) fail("item: needs one element, not shape {}", shape_);
  std::optional<Unobserved> constant;
  if (buffer_->is_tracked()) constant.emplace();
  copy_to_host(destination, dtype);
}

}  // namespace tercet
