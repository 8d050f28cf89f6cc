// Each transform is a list of steps along one axis.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "backend/interface/fourier.hpp"
#include "core/fail.hpp"
#include "fft/passes.hpp"
#include "fft/transform.hpp"
#include "fft/vendor.hpp"
#include "op/apply.hpp"
#include "runtime/settings.hpp"
#include "tercet/fft.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::fft {

using namespace detail;
using namespace detail::fourier;

namespace {

struct Step {
  int axis;
  i64 length;
  Kind kind;

  i64 result_size() const { return kind == Kind::from_real ? length / 2 + 1 : length; }
};

DType real_precision(DType dtype) {
  return is_floating(dtype) && real_dtype(dtype) != DType::float64 ? DType::float32
                                                                   : DType::float64;
}

DType complex_precision(DType dtype) {
  return real_precision(dtype) == DType::float32 ? DType::complex64 : DType::complex128;
}

Array padded(const Array& x, i64 rows) {
  if (x.shape()[1] == rows) return x;
  Array longer = allocate_filled(backend_of(x), x.dtype(), {x.shape()[0], rows, x.shape()[2]}, 0);
  copy_into(x, longer.slice(1, {0, x.shape()[1]}));
  return longer;
}

/// A `spare` input is an earlier step's result, which this one may overwrite.
Array run_step(const Array& x, const Step& step, Direction direction, Norm norm,
               bool spare = false) {
  Backend& on = backend_of(x);
  const DType real = real_precision(x.dtype());
  const DType complex = complex_precision(x.dtype());
  const i64 half = step.length / 2 + 1;
  Shape shape = x.shape();
  shape[step.axis] = step.result_size();
  const DType dtype = step.kind == Kind::to_real ? real : complex;
  const bool by_vendor = settings().provider == Provider::vendor;
  if (x.size() == 0) return allocate_filled(on, dtype, shape, 0);
  checked_element_count(shape, itemsize(complex));

  const bool has_passes = !by_vendor && on.run(PassCapacity{complex}) > 0;
  // A pass widens real input as it reads it.
  const bool stays_real = step.kind == Kind::from_real ||
                          (has_passes && step.kind == Kind::complex && !is_complex(x.dtype()));
  const i64 rows = step.kind == Kind::to_real ? half : step.length;
  const Array used = x.slice(step.axis, {0, rows}).astype(stays_real ? real : complex);
  const i64 batch = element_count(shape.first(step.axis));
  const i64 cols = element_count(shape) / batch / shape[step.axis];
  Array in = reshape(used, {batch, -1, cols});
  if (!has_passes) in = padded(in, rows);
  const bool inverse = direction == Direction::inverse;
  const double scale = scale_of(norm, direction, step.length);
  if (by_vendor) {
    return reshape(contiguous(vendor_transform(in, dtype, step.length, inverse, scale)), shape);
  }

  const bool in_place = spare && !has_passes && step.kind == Kind::complex && shape == x.shape();
  Array result = in_place ? x : allocate(on, dtype, shape);
  const FourierTransform job{matrices_of(in), matrices_of(reshape(result, {batch, -1, cols})),
                             step.length, inverse, scale};
  if (has_passes) {
    transform_in_passes(on, job);
  } else {
    on.run(job);
  }
  return result;
}

Step checked_step(const char* name, const Array& x, i64 axis, std::optional<i64> n, Kind kind) {
  const int d = normalize_axis(name, axis, x.ndim());
  const i64 length = n.value_or(kind == Kind::to_real ? 2 * (x.shape()[d] - 1) : x.shape()[d]);
  if (length < 1) {
    fail("{}: the length along axis {} of {} is {}; it must be at least 1", name, axis, x.shape(),
         length);
  }
  return {d, length, kind};
}

std::array<Step, 1> steps_of(const char* name, const Array& x, const AxisOptions& options,
                             Kind kind) {
  return {checked_step(name, x, options.axis, options.n, kind)};
}

/// `kind` is that of the last of the axes.
std::vector<Step> steps_of(const char* name, const Array& x, const AxesOptions& options,
                           Kind kind) {
  Axes axes = options.axes.value_or(Axes());
  if (!options.axes) {
    for (int d = options.s ? -options.s->size() : -x.ndim(); d < 0; ++d) axes.push_back(d);
  }
  if (options.s && options.s->size() != axes.size()) {
    fail("{}: s is {} and axes is {}; give one length for each axis", name, *options.s, axes);
  }
  if (axes.empty() && kind != Kind::complex) fail("{}: needs at least one axis", name);

  std::vector<Step> steps;
  for (int i = 0; i < axes.size(); ++i) {
    const int d = normalize_axis(name, axes[i], x.ndim());
    if (std::ranges::count(steps, d, &Step::axis) > 0) {
      fail("{}: the axes {} repeat", name, axes);
    }
    std::optional<i64> n;
    if (options.s) n = (*options.s)[i] == -1 ? x.shape()[d] : (*options.s)[i];
    steps.push_back(checked_step(name, x, axes[i], n, i + 1 == axes.size() ? kind : Kind::complex));
  }
  if (kind != Kind::to_real) std::ranges::reverse(steps);
  return steps;
}

constexpr auto transform_shape = [](OpContext& call, const Array& x, const auto& options, Kind kind,
                                    Direction /*direction*/) {
  Shape shape = x.shape();
  for (const Step& step : steps_of(call.name(), x, options, kind))
    shape[step.axis] = step.result_size();
  call.gives(shape,
             kind == Kind::to_real ? real_precision(x.dtype()) : complex_precision(x.dtype()));
};

Transform spelled_out(std::span<const Step> steps, Norm norm, Kind kind, Direction direction) {
  Transform whole{{}, {}, norm, kind, direction};
  for (const Step& step : steps) {
    const int place = kind == Kind::to_real ? whole.axes.size() : 0;
    whole.lengths.insert(place, step.length);
    whole.axes.insert(place, step.axis);
  }
  return whole;
}

constexpr auto run_transform = [](const OpContext& call, const Array& x, const auto& options,
                                  Kind kind, Direction direction) {
  const auto steps = steps_of(call.name(), x, options, kind);
  if (call.is_observed()) call.save(spelled_out(steps, options.norm, kind, direction));
  if (steps.empty()) return x.astype(call.result_dtype()).copy();
  Array result = x;
  for (const Step& step : steps) {
    result = run_step(result, step, direction, options.norm, &step != steps.data());
  }
  return result;
};

constexpr DTypeRule takes_reals{Promotion::to_full_floats, ~dtypes::complexes,
                                "takes real values, not {}"};

/// The transform that is `function`.
template <auto function>
auto transform(const char* name, const DTypeRule& rule = takes::full_floats) {
  const auto samples = [](Samples& s) { function(s.matrix(), {}); };
  return Primitive(name, {.dtypes = rule, .vendor = Vendor::fourier}, transform_shape,
                   run_transform, samples, transform_derivative);
}

const auto fft_op = transform<fft>("fft.fft");
const auto ifft_op = transform<ifft>("fft.ifft");
const auto rfft_op = transform<rfft>("fft.rfft", takes_reals);
const auto irfft_op = transform<irfft>("fft.irfft");
const auto hfft_op = transform<hfft>("fft.hfft");
const auto ihfft_op = transform<ihfft>("fft.ihfft", takes_reals);
const auto fftn_op = transform<fftn>("fft.fftn");
const auto ifftn_op = transform<ifftn>("fft.ifftn");
const auto rfftn_op = transform<rfftn>("fft.rfftn", takes_reals);
const auto irfftn_op = transform<irfftn>("fft.irfftn");
const auto fft2_op = transform<fft2>("fft.fft2");
const auto ifft2_op = transform<ifft2>("fft.ifft2");
const auto rfft2_op = transform<rfft2>("fft.rfft2", takes_reals);
const auto irfft2_op = transform<irfft2>("fft.irfft2");

AxesOptions in_plane(const AxesOptions& options) {
  return {options.s, options.axes.value_or(Axes{-2, -1}), options.norm};
}

}  // namespace

Array fft(const Array& x, const AxisOptions& options) {
  return apply(fft_op, x, options, Kind::complex, Direction::forward);
}
Array ifft(const Array& x, const AxisOptions& options) {
  return apply(ifft_op, x, options, Kind::complex, Direction::inverse);
}
Array rfft(const Array& x, const AxisOptions& options) {
  return apply(rfft_op, x, options, Kind::from_real, Direction::forward);
}
Array irfft(const Array& x, const AxisOptions& options) {
  return apply(irfft_op, x, options, Kind::to_real, Direction::inverse);
}
Array hfft(const Array& x, const AxisOptions& options) {
  return apply(hfft_op, x, options, Kind::to_real, Direction::forward);
}
Array ihfft(const Array& x, const AxisOptions& options) {
  return apply(ihfft_op, x, options, Kind::from_real, Direction::inverse);
}
Array fftn(const Array& x, const AxesOptions& options) {
  return apply(fftn_op, x, options, Kind::complex, Direction::forward);
}
Array ifftn(const Array& x, const AxesOptions& options) {
  return apply(ifftn_op, x, options, Kind::complex, Direction::inverse);
}
Array rfftn(const Array& x, const AxesOptions& options) {
  return apply(rfftn_op, x, options, Kind::from_real, Direction::forward);
}
Array irfftn(const Array& x, const AxesOptions& options) {
  return apply(irfftn_op, x, options, Kind::to_real, Direction::inverse);
}
Array fft2(const Array& x, const AxesOptions& options) {
  return apply(fft2_op, x, in_plane(options), Kind::complex, Direction::forward);
}
Array ifft2(const Array& x, const AxesOptions& options) {
  return apply(ifft2_op, x, in_plane(options), Kind::complex, Direction::inverse);
}
Array rfft2(const Array& x, const AxesOptions& options) {
  return apply(rfft2_op, x, in_plane(options), Kind::from_real, Direction::forward);
}
Array irfft2(const Array& x, const AxesOptions& options) {
  return apply(irfft2_op, x, in_plane(options), Kind::to_real, Direction::inverse);
}

}  // namespace tercet::fft

namespace tercet::detail::fourier {

double scale_of(fft::Norm norm, Direction direction, i64 length) {
  const auto n = static_cast<double>(length);
  if (norm == fft::Norm::ortho) return 1 / std::sqrt(n);
  return (norm == fft::Norm::backward) == (direction == Direction::inverse) ? 1 / n : 1;
}

Array Transform::operator()(const Array& x) const {
  using namespace fft;
  const auto& op = kind == Kind::from_real           ? rfftn_op
                   : kind == Kind::to_real           ? irfftn_op
                   : direction == Direction::forward ? fftn_op
                                                     : ifftn_op;
  return apply(op, x, AxesOptions{lengths, axes, norm}, kind, direction);
}

}  // namespace tercet::detail::fourier
