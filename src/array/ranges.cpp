#include "tercet/grids.hpp"

#include <cmath>

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "core/wide.hpp"
#include "op/apply.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

using Number = std::complex<double>;

/// start + i step in double precision: on the CPU, for a device that lacks it.
Array progression(const Device& device, Scalar start, Scalar step, i64 count) {
  Backend& on = backend_of(backend_of(device).holds(DType::float64) ? device : Device("cpu"));
  Array x = counting(on, count).astype(result_type(start.dtype(), step.dtype()));
  // i step may overflow though the sum does not.
  if (std::isfinite(std::abs(step.value()) * static_cast<double>(count))) {
    x *= step;
    x += start;
    return x;
  }
  const Array half = x * 0.5 * step;
  return half + start + half;
}

i64 step_count(double steps) {
  if (!(steps < 0x1p62)) fail("arange: {} values are too many", steps);
  return steps > 0 ? static_cast<i64>(std::ceil(steps)) : 0;
}

i64 step_count(const Scalar& start, const Scalar& stop, const Scalar& step) {
  const Scalar& low = is_negative(step) ? stop : start;
  const Scalar& high = is_negative(step) ? start : stop;
  if (!is_less(low, high)) return 0;
  const u64 distance = high.bits() - low.bits();
  if (is_negative(low) && distance < magnitude_of(low) && !is_negative(high)) {
    fail("arange: the distance from start to stop does not fit 64 bits");
  }
  const u64 count = (distance - 1) / magnitude_of(step) + 1;
  if (count >> 62 != 0) fail("arange: {} values are too many", static_cast<double>(count));
  return static_cast<i64>(count);
}

/// start + i step, which lies between start and stop.
Scalar term(const Scalar& start, const Scalar& step, i64 i) {
  const u64 moved = static_cast<u64>(i) * magnitude_of(step);
  const u64 bits = start.bits() + static_cast<u64>(i) * step.bits();
  const bool negative = is_negative(step) ? is_negative(start) || moved > start.bits()
                                          : is_negative(start) && moved < magnitude_of(start);
  return negative ? Scalar(static_cast<i64>(bits)) : Scalar(bits);
}

Array run_counting(const OpContext& call, const Device& /*device*/, i64 size) {
  Array numbers = call.allocate();
  if (size > 0) call.on().run(MapIndices{{}, {}, span_of(numbers)});
  return numbers;
}

const Primitive counting_op(
    "counting", {.no_derivative = reasons::no_operands},
    [](OpContext& call, const Device& /*device*/, i64 size) { call.gives({size}, DType::int64); },
    run_counting);
const Composite arange_op("arange", {.dtypes = takes::stored},
                          [](Samples& s) { arange(1, 9, 2, s.options()); });
const Composite linspace_op(
    "linspace",
    {.dtypes = {.accepted = dtypes::floats, .refusal = "{} is not a floating-point type"}},
    [](Samples& s) { linspace(0, 1, 5, {.dtype = s.dtype(), .device = s.device()}); });
const View meshgrid_op("meshgrid", [](Samples& s) { meshgrid({s.vector(2), s.vector(3)}); });

}  // namespace

Array detail::counting(Backend& on, i64 size) {
  return apply(counting_op, Internals::device(on.shared_from_this()), size);
}

Array arange(Scalar start, Scalar stop, Scalar step, const ArrayOptions& options) {
  return apply(arange_op, {}, [&] {
    bool whole = true;
    for (const Scalar& x : {start, stop, step}) {
      if (is_complex(x.dtype()) || !std::isfinite(x.value().real())) {
        fail("arange: start, stop and step must be real and finite");
      }
      whole = whole && !is_floating(x.dtype());
    }
    const double first = start.value().real();
    const double end = stop.value().real();
    const double stride = step.value().real();
    if (stride == 0) fail("arange: step is zero");
    const DType dtype = options.dtype.value_or(whole ? DType::int64 : DType::float64);
    const Device device = options.device ? *options.device : Device();
    i64 count = 0;
    if (whole) {
      count = step_count(start, stop, step);
    } else if (first != end && (first < end) == (stride > 0)) {
      const double steps =
          std::isfinite(end - first) ? (end - first) / stride : end / stride - first / stride;
      count = larger<i64>(step_count(steps), 1);
    }
    if (count == 0) return empty({0}, {dtype, device});

    if (!whole || is_floating(dtype)) {
      require_representable("arange", first, dtype);
      require_representable("arange", first + (count > 1 ? stride : 0), dtype);
      require_representable("arange", first + static_cast<double>(count - 1) * stride, dtype);
      return asarray(progression(device, first, stride, count), {dtype, device});
    }
    require_representable("arange", start, dtype);
    require_representable("arange", term(start, step, count - 1), dtype);
    // In wrapping arithmetic, which serves uint64 too.
    const Array x = counting(backend_of(device), count);
    if (step.bits() != 1) x *= static_cast<i64>(step.bits());
    if (start.bits() != 0) x += static_cast<i64>(start.bits());
    return x.astype(dtype);
  });
}

Array linspace(Scalar start, Scalar stop, i64 count, const LinspaceOptions& options) {
  const bool complex = is_complex(start.dtype()) || is_complex(stop.dtype());
  const DType natural = complex ? DType::complex128 : DType::float64;
  const DType dtype = options.dtype.value_or(natural);
  const Device device = options.device ? *options.device : Device();
  return apply(linspace_op, {dtype, device}, [&] {
    require_castable("linspace", natural, dtype);
    if (count < 0) fail("linspace: the number of values is {}", count);
    if (count <= 1) return full({count}, start, {dtype, device});

    const auto steps = static_cast<double>(count - i64{options.endpoint});
    Number step = (stop.value() - start.value()) / steps;
    if (!std::isfinite(std::abs(step))) step = stop.value() / steps - start.value() / steps;
    const auto scalar = [&](Number x) { return complex ? Scalar(x) : Scalar(x.real()); };
    const Array x = progression(device, scalar(start.value()), scalar(step), count);
    fill_with(x[0], start);
    if (options.endpoint) fill_with(x[-1], stop);
    return asarray(x, {dtype, device});
  });
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, GridIndexing indexing) {
  return apply(meshgrid_op, {vectors}, [&] {
    const bool exchanges = indexing == GridIndexing::xy && vectors.size() >= 2;
    Shape shape;
    for (const Array& x : vectors) {
      if (x.ndim() != 1) fail("meshgrid: needs vectors, not shape {}", x.shape());
      require_same_device("meshgrid", vectors.front(), x);
      shape.push_back(x.size());
    }
    if (exchanges) std::swap(shape[0], shape[1]);
    std::vector<Array> grids;
    grids.reserve(vectors.size());
    for (int i = 0; i < shape.size(); ++i) {
      Shape line{vectors[i].size()};
      for (int d = exchanges && i < 2 ? 2 - i : i + 1; d < shape.size(); ++d) line.push_back(1);
      grids.push_back(broadcast_to(reshape(vectors[i], line), shape));
    }
    return grids;
  });
}

}  // namespace tercet
