#include "array/storage.hpp"

#include <array>

#include "array/fusion/chain.hpp"
#include "backend/interface/arrays.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "op/apply.hpp"
#include "op/derivative.hpp"
#include "runtime/recording.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail {

namespace {

/// A view does not keep its buffer alive, so a graph that may record it has to.
Buffer* lend(const Array& x) {
  Buffer* buffer = Internals::buffer(x).get();
  note_use(x);
  buffer->require_fresh();
  compute_readers_of(x);
  if (Recording* recording = Recording::active()) recording->use(*buffer, Access::read);
  return buffer;
}

Shape shape_of(const Matrices& a) { return {a.batch, a.rows, a.cols}; }

Tensor as_tensor(const Matrices& a) {
  return {a.buffer, a.offset, a.dtype, {a.batch_stride, a.row_stride, a.col_stride}};
}

/// A single loop, which is as simple as it can be.
bool is_line(const Shape& shape) { return shape.size() == 1 && shape[0] > 1; }

void copy_loops(Backend& on, Copy job) {
  if (element_count(job.shape) == 0) return;
  if (!is_line(job.shape))
    simplify_loops(job.shape, std::array{&job.to.strides, &job.from.strides});
  const Uninterrupted whole;  // `to` may be the user's
  on.run(job);
}

void fill_loops(Backend& on, Shape shape, const Scalar& value, Tensor to) {
  if (element_count(shape) == 0) return;
  if (!is_line(shape)) simplify_loops(shape, std::array{&to.strides});
  const Uninterrupted whole;
  on.run(Fill{shape, to_constant(value, to.dtype), to});
}

u64 address_of(const Array& x, i64 element = 0) {
  return Internals::buffer(x)->address() + (x.offset() + element) * itemsize(x.dtype());
}

void copy_elements(const Array& to, const Array& from) {
  copy_loops(backend_of(from), {to.shape(), tensor_of(from), tensor_of(to)});
}

void fill_elements(const Array& to, const Scalar& value) {
  fill_loops(backend_of(to), to.shape(), value, tensor_of(to));
}

constexpr auto overwrite_shape = [](OpContext& call, const Array& to, const auto& /*source*/) {
  note_write(to);
  call.gives(to.shape(), to.dtype());
};

constexpr Derivative overwrite_derivative{
    [](const ops::Invocation& /*call*/, const ops::Values& cotangents) {
      return ops::Values{{}, cotangents[0]};
    },
    [](const ops::Invocation& /*call*/, const ops::Values& tangents) {
      return ops::Values{tangents[1]};
    },
    reads::nothing};

const Primitive copy_into_op(
    "copy_into", {.dtypes = takes::stored}, overwrite_shape,
    [](const OpContext& /*call*/, const Array& to, const Array& from) { copy_elements(to, from); },
    nullptr, overwrite_derivative);
const Primitive fill_with_op("fill_with",
                             {.dtypes = takes::stored, .no_derivative = reasons::discrete},
                             overwrite_shape,
                             [](const OpContext& /*call*/, const Array& to, const Scalar& value) {
                               fill_elements(to, value);
                             });
const View view_op("view");

}  // namespace

Array allocate_filled(Backend& on, DType dtype, const Shape& shape, Scalar value) {
  Array x = allocate(on, dtype, shape);
  fill_with(x, value);
  return x;
}

Array view_of(const Array& x, const Shape& shape, const Strides& strides, i64 shift) {
  return apply(view_op, {x}, [&] {
    return Internals::array(Internals::buffer(x), x.dtype(), shape, strides, x.offset() + shift,
                            x.read_only());
  });
}

Array read_only_view(const Array& x) {
  return apply(view_op, {x}, [&] {
    return Internals::array(Internals::buffer(x), x.dtype(), x.shape(), x.strides(), x.offset(),
                            true);
  });
}

Array contiguous(const Array& x) { return x.is_contiguous() ? x : x.copy(); }

Array flatten_batch(const Array& x) {
  return reshape(x, {element_count(x.shape().first(-2)), x.shape()[-2], x.shape()[-1]});
}

Array conjugated(const Array& x) { return is_complex(x.dtype()) ? conj(x) : x; }

Span span_of(const Array& x) { return {lend(x), x.offset(), x.dtype(), x.size()}; }

Tensor tensor_of(const Array& x) { return {lend(x), x.offset(), x.dtype(), x.strides()}; }

Matrices matrices_of(const Array& x) {
  Matrices a{.buffer = lend(x),
             .offset = x.offset(),
             .dtype = x.dtype(),
             .batch = 1,
             .rows = x.shape()[-2],
             .cols = x.shape()[-1],
             .row_stride = x.strides()[-2],
             .col_stride = x.strides()[-1]};
  for (int d = 0; d < x.ndim() - 2; ++d) {
    a.batch *= x.shape()[d];
    if (x.shape()[d] > 1) a.batch_stride = x.strides()[d];
  }
  return a;
}

bool overlaps(const Array& a, const Array& b) {
  if (a.size() == 0 || b.size() == 0 || inferring() || &backend_of(a) != &backend_of(b)) {
    return false;
  }
  const Reach first = reach(a.shape(), a.strides());
  const Reach second = reach(b.shape(), b.strides());
  return address_of(a, first.low) < address_of(b, second.high + 1) &&
         address_of(b, second.low) < address_of(a, first.high + 1);
}

Array safe_to_read(const Array& source, const Array& target) {
  const bool same_view = address_of(source) == address_of(target) &&
                         source.dtype() == target.dtype() && source.shape() == target.shape() &&
                         source.strides() == target.strides();
  return same_view || !overlaps(source, target) ? source : source.copy();
}

void copy_into(const Array& from, const Array& to) {
  observed() ? apply(copy_into_op, to, from) : copy_elements(to, from);
}

void copy_into(Backend& on, const Matrices& from, const Matrices& to) {
  copy_loops(on, {shape_of(to), as_tensor(from), as_tensor(to)});
}

void fill_with(const Array& to, Scalar value) {
  observed() ? apply(fill_with_op, to, value) : fill_elements(to, value);
}

void fill_with(Backend& on, const Matrices& to, Scalar value) {
  fill_loops(on, shape_of(to), value, as_tensor(to));
}

}  // namespace tercet::detail
