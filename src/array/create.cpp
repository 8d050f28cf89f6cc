#include "tercet/creation.hpp"

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "tercet/grids.hpp"
#include "tercet/linalg.hpp"

namespace tercet {

using namespace detail;

namespace {

Device target_of(const ArrayOptions& options) {
  return options.device ? *options.device : Device();
}

/// A new array that is full of `value`, if there is one.
Array create(const Composite& op, const Shape& shape, const std::optional<Scalar>& value,
             const ArrayOptions& options) {
  const DType dtype = options.dtype.value_or(value ? value->dtype() : DType::float64);
  const Device device = target_of(options);
  return apply(op, {dtype, device}, [&] {
    if (!value) return allocate(backend_of(device), dtype, shape);
    require_representable("full", *value, dtype);
    return allocate_filled(backend_of(device), dtype, shape, *value);
  });
}

ArrayOptions like(const Array& x, const ArrayOptions& options) {
  return {options.dtype.value_or(x.dtype()), options.device.value_or(x.device())};
}

const Composite empty_op("empty", {.dtypes = takes::stored, .determined_results = 0},
                         [](Samples& s) { empty({2, 3}, s.options()); });
const Composite full_op("full", {.dtypes = takes::stored},
                        [](Samples& s) { full({2, 3}, 3, s.options()); });
const Composite zeros_op("zeros", {.dtypes = takes::stored},
                         [](Samples& s) { zeros({2, 3}, s.options()); });
const Composite ones_op("ones", {.dtypes = takes::stored},
                        [](Samples& s) { ones({2, 3}, s.options()); });
const Composite empty_like_op("empty_like", {.dtypes = takes::stored, .determined_results = 0},
                              [](Samples& s) { empty_like(s.matrix()); });
const Composite full_like_op("full_like", {.dtypes = takes::stored},
                             [](Samples& s) { full_like(s.matrix(), 3); });
const Composite zeros_like_op("zeros_like", {.dtypes = takes::stored},
                              [](Samples& s) { zeros_like(s.matrix()); });
const Composite ones_like_op("ones_like", {.dtypes = takes::stored},
                             [](Samples& s) { ones_like(s.matrix()); });
const Composite eye_op("eye", {.dtypes = takes::stored},
                       [](Samples& s) { eye(2, 3, s.options()); });
const Composite asarray_op("asarray", {.dtypes = takes::stored, .waits = true, .fusible = true},
                           [](Samples& s) { asarray(s.matrix(), {.device = "cpu"}); });
const Composite upload_op("asarray", {.dtypes = takes::stored, .waits = true});

}  // namespace

Array empty(const Shape& shape, const ArrayOptions& options) {
  return create(empty_op, shape, {}, options);
}

Array full(const Shape& shape, Scalar value, const ArrayOptions& options) {
  return create(full_op, shape, value, options);
}

Array zeros(const Shape& shape, const ArrayOptions& options) {
  return create(zeros_op, shape, 0.0, options);
}

Array ones(const Shape& shape, const ArrayOptions& options) {
  return create(ones_op, shape, 1.0, options);
}

Array empty_like(const Array& x, const ArrayOptions& options) {
  return create(empty_like_op, x.shape(), {}, like(x, options));
}

Array full_like(const Array& x, Scalar value, const ArrayOptions& options) {
  return create(full_like_op, x.shape(), value, like(x, options));
}

Array zeros_like(const Array& x, const ArrayOptions& options) {
  return create(zeros_like_op, x.shape(), 0, like(x, options));
}

Array ones_like(const Array& x, const ArrayOptions& options) {
  return create(ones_like_op, x.shape(), 1, like(x, options));
}

Array eye(i64 rows, i64 cols, const ArrayOptions& options, i64 offset) {
  return apply(eye_op, {}, [&] {
    Array identity = zeros({rows, cols}, options);
    fill_with(linalg::diagonal(identity, offset), 1);
    return identity;
  });
}

Array asarray(const Array& x, const ArrayOptions& options) {
  return apply(asarray_op, {x}, [&] {
    const DType dtype = options.dtype.value_or(x.dtype());
    if (!options.device) return x.astype(dtype);
    // The narrower of the two types makes the trip.
    if (itemsize(dtype) < itemsize(x.dtype()) || !backend_of(*options.device).holds(x.dtype())) {
      return x.astype(dtype).to_device(*options.device);
    }
    return x.to_device(*options.device).astype(dtype);
  });
}

Array asarray(const void* values, i64 count, DType dtype, const Shape& shape,
              const ArrayOptions& options) {
  return apply(upload_op, {}, [&] {
    if (checked_element_count(shape, itemsize(dtype)) != count) {
      fail("asarray: {} values do not fill shape {}", count, shape);
    }
    Backend& on = backend_of(target_of(options));
    if (!on.holds(dtype)) {
      return asarray(asarray(values, count, dtype, shape, {options.dtype, "cpu"}),
                     {.device = target_of(options)});
    }
    const Array x = allocate(on, dtype, shape);
    if (count > 0 && !inferring()) {
      on.upload(*Internals::buffer(x), 0, values, count * itemsize(dtype));
    }
    return x.astype(options.dtype.value_or(dtype));
  });
}

}  // namespace tercet
