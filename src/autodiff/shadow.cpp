#include "autodiff/shadow.hpp"

#include "runtime/internals.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"
#include "tercet/storage_order.hpp"

namespace tercet::detail {

namespace {

/// A real vector as large as the buffer.
Array allocate_buffer(const Layout& like) {
  const DType part = real_dtype(like.dtype);
  return allocate(*like.on, part, {like.buffer_bytes / itemsize(part)});
}

/// Gives the axes along which `shape` repeats an element, and shortens each to 1.
Axes collapse_broadcast(Shape& shape, const Strides& strides) {
  Axes repeated;
  for (int d = 0; d < shape.size(); ++d) {
    if (strides[d] != 0 || shape[d] <= 1) continue;
    repeated.push_back(d);
    shape[d] = 1;
  }
  return repeated;
}

}  // namespace

Layout::Layout(const Array& x)
    : on(&owner_of(x)),
      buffer_bytes(Internals::buffer(x)->bytes()),
      dtype(x.dtype()),
      shape(x.shape()),
      strides(x.strides()),
      offset(x.offset()) {}

bool Layout::is_whole() const {
  return element_count(shape) * itemsize(dtype) == buffer_bytes &&
         !may_repeat_elements(shape, strides);
}

Array Layout::in(const Array& x) const {
  return Internals::array(Internals::buffer(x), dtype, shape, strides, offset);
}

bool is_sole_owner(const Array& x) {
  const std::shared_ptr<Buffer>& buffer = Internals::buffer(x);
  return buffer.use_count() == 1 && !buffer->is_exposed() && !x.read_only();
}

Array snapshot(const Array& x) {
  Shape distinct = x.shape();
  if (collapse_broadcast(distinct, x.strides()).empty()) return x.copy(storage_order(x));
  return broadcast_to(view_of(x, distinct, x.strides()).copy(), x.shape());
}

std::optional<Array> Shadow::read(const Layout& at) {
  if (!contents_) return {};
  if (at == contents_->layout) return contents_->values;
  if (!is_aligned()) align();
  return at.in(contents_->values);
}

std::optional<Array> Shadow::take(const Layout& at) {
  std::optional<Array> value = read(at);
  if (value && !at.is_whole()) value = value->copy();
  write(at, {});
  return value;
}

void Shadow::write(const Layout& at, std::optional<Array> value) {
  if (at.is_whole()) {
    contents_.reset();
    if (value) adopt(at, std::move(*value));
  } else if (value) {
    // A value that shares the shadow's memory would have all of that copied.
    if (contents_ && Internals::buffer(*value) == Internals::buffer(contents_->values)) {
      value = value->copy();
    }
    copy_into(*value, writable(at));
  } else if (contents_) {
    fill_with(writable(at), 0);
  }
}

void Shadow::add(Layout at, Array value) {
  if (const Axes repeated = collapse_broadcast(at.shape, at.strides); !repeated.empty()) {
    value = sum(value, {repeated, /*keepdims=*/true});
  }
  if (!contents_ && at.is_whole()) return adopt(at, std::move(value));
  if (contents_ && at == contents_->layout && !is_sole_owner(contents_->values)) {
    contents_->values = contents_->values + value;
    return;
  }
  writable(at) += value;
}

void Shadow::adopt(const Layout& at, Array value) {
  // A small view would keep a large buffer alive, and keep that from being written in place.
  if (Internals::buffer(value)->bytes() > 2 * at.buffer_bytes) value = value.copy();
  contents_ = {at, std::move(value)};
}

bool Shadow::is_aligned() const {
  const auto& [layout, values] = *contents_;
  for (int d = 0; d < values.ndim(); ++d) {
    if (layout.shape[d] > 1 && values.strides()[d] != layout.strides[d]) return false;
  }
  return values.offset() == layout.offset;
}

void Shadow::align() {
  Array aligned = contents_->layout.in(allocate_buffer(contents_->layout));
  copy_into(contents_->values, aligned);
  contents_->values = std::move(aligned);
}

Array Shadow::writable(const Layout& at) {
  if (!contents_) {
    const Array zeros = allocate_buffer(at);
    fill_with(zeros, 0);
    contents_ = {Layout(zeros), zeros};
  } else if (!is_aligned() || !is_sole_owner(contents_->values)) {
    align();
  }
  return at.in(contents_->values);
}

}  // namespace tercet::detail
