// Each normalization checks its arguments, and tells `normalize` which values form a set.

#include "array/axes.hpp"
#include "core/fail.hpp"
#include "nn/normalize.hpp"
#include "nn/operands.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/nn.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::nn {

using namespace detail;

namespace {

constexpr double usual_eps = 1e-5;

void require_parameter(const char* operation, const char* name, const std::optional<Array>& x,
                       const Shape& shape) {
  if (!x) return;
  if (x->shape() != shape) fail("{}: {} must be {}, not {}", operation, name, shape, x->shape());
  if (is_complex(x->dtype())) fail("{}: {} must be real, not {}", operation, name, x->dtype());
}

Normalized checked(const char* name, const NormOperands& operands, const Shape& parameters,
                   const NormLayout& layout, double eps) {
  require_parameter(name, "weight", operands.weight, parameters);
  require_parameter(name, "bias", operands.bias, parameters);
  require_parameter(name, "residual", operands.residual, operands.x.shape());
  if (!(eps >= 0)) fail("{}: eps must not be negative, and is {}", name, eps);
  return normalize(operands, layout, eps);
}

Normalized normalize_lines(const char* name, const Array& x, const std::optional<Array>& residual,
                           const Shape& shape, const NormOptions& options, bool centered) {
  const int leading = x.ndim() - shape.size();
  if (shape.empty() || leading < 0 ||
      !std::equal(shape.begin(), shape.end(), x.shape().begin() + leading)) {
    fail("{}: the input {} does not end in the normalized shape {}", name, x.shape(), shape);
  }
  const double rounding =
      wide_dtype(x.dtype()) == DType::float32 ? machine_epsilon<float> : machine_epsilon<double>;
  const i64 length = element_count(shape);
  return checked(name, {x, residual, options.weight, options.bias}, shape,
                 {1, element_count(x.shape().first(leading)), length, length, 1, centered},
                 options.eps.value_or(centered ? usual_eps : rounding));
}

Array lines(const Composite& op, const Array& x, const Shape& shape, const NormOptions& options,
            bool centered) {
  return apply(op, {x, options.weight, options.bias},
               [&] { return normalize_lines(op.label, x, {}, shape, options, centered).output; });
}

ResidualNormResult added_lines(const Composite& op, const Array& x, const Array& residual,
                               const Shape& shape, const NormOptions& options, bool centered) {
  return apply(op, {x, residual, options.weight, options.bias}, [&] {
    const Normalized found = normalize_lines(op.label, x, residual, shape, options, centered);
    return ResidualNormResult{found.output, found.sum};
  });
}

/// The elements of one channel of one sample.
i64 plane_size(const char* name, const Shape& x) {
  if (x.size() < 2) fail("{}: needs an input [batch, channels, ...], not {}", name, x);
  return element_count(with_axes(x, 0, 2, {}));
}

void move_running_statistics(const BatchNormOptions& options, const Array& statistics, i64 count) {
  const Unobserved constant;
  const double share = options.momentum;
  const auto column = [&](Statistic which) { return statistics.select(1, which); };
  const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
  const Array& mean = *options.running_mean;
  const Array& variance = *options.running_var;
  mean.assign(mean * (1 - share) + (column(rough_mean) + column(rest_of_mean)) * share);
  variance.assign(variance * (1 - share) + square(column(deviation)) * (unbiased * share));
}

Array normalize_channels(const Array& x, const BatchNormOptions& options) {
  constexpr const char* name = "batch_norm";
  const i64 plane = plane_size(name, x.shape());
  const i64 channels = x.shape()[1];
  const i64 count = x.shape()[0] * plane;
  const bool has_running = options.running_mean.has_value();
  if (has_running != options.running_var.has_value() || (!has_running && !options.training)) {
    fail("batch_norm: needs both running_mean and running_var{}",
         options.training ? ", or neither" : " unless it is training");
  }
  require_parameter(name, "running_mean", options.running_mean, {channels});
  require_parameter(name, "running_var", options.running_var, {channels});
  if (options.training && count == 1) {
    fail("batch_norm: training needs more than one value for each channel of {}", x.shape());
  }
  const bool updates = options.training && has_running && x.size() > 0;
  for (const auto& running : {options.running_mean, options.running_var}) {
    if (updates && (running->read_only() || !is_floating(running->dtype()))) {
      fail("batch_norm: training needs running statistics that are writable and floating");
    }
  }

  // The kernels read a channel in runs of a plane, so small planes are joined by a transposition.
  constexpr i64 smallest_plane = 8;
  const bool turns = plane < smallest_plane;
  const i64 run = turns ? count : plane;
  NormOperands operands{turns ? moveaxis(x, {1}, {0}) : x, {}, options.weight, options.bias};
  if (!options.training) {
    operands.mean = options.running_mean;
    operands.variance = options.running_var;
  }
  const Normalized found =
      checked(name, operands, {channels}, {turns ? 1 : x.shape()[0], channels, run, channels, run},
              options.eps);
  if (updates && !inferring()) move_running_statistics(options, found.statistics, count);
  return turns ? moveaxis(found.output, {0}, {1}) : found.output;
}

constexpr Facts with_vendor(Vendor vendor, int last_promoted = 0) {
  return {.dtypes = takes::real_floats, .promoted = {0, last_promoted}, .vendor = vendor};
}

NormOptions affine(Samples& s, const Shape& shape) { return {s.array(shape), s.array(shape)}; }
Array spread_values(Samples& s, const Shape& shape) { return s.array(shape, -2, 3); }

const Composite layer_norm_op("nn.layer_norm", with_vendor(Vendor::layers), [](Samples& s) {
  const Array x = spread_values(s, {3, 2, 4});
  layer_norm(x, {2, 4}, affine(s, {2, 4}));
  layer_norm(x, {4});
});
const Composite rms_norm_op("nn.rms_norm", with_vendor(Vendor::missing), [](Samples& s) {
  const Array x = spread_values(s, {3, 5});
  rms_norm(x, {5}, {s.vector(5)});
});
const Composite add_layer_norm_op("nn.add_layer_norm", with_vendor(Vendor::layers, 1),
                                  [](Samples& s) {
                                    const Array x = spread_values(s, {3, 4});
                                    const Array residual = s.matrix();
                                    add_layer_norm(x, residual, {4}, affine(s, {4}));
                                  });
const Composite add_rms_norm_op("nn.add_rms_norm", with_vendor(Vendor::missing, 1), [](Samples& s) {
  const Array x = spread_values(s, {3, 4});
  add_rms_norm(x, s.matrix(), {4});
});
const Composite group_norm_op("nn.group_norm", with_vendor(Vendor::layers), [](Samples& s) {
  const Array x = spread_values(s, {2, 4, 3});
  group_norm(x, 2, affine(s, {4}));
});
const Composite batch_norm_op("nn.batch_norm", with_vendor(Vendor::layers), [](Samples& s) {
  const Array x = spread_values(s, {2, 3, 8});
  batch_norm(x, {.weight = s.vector(3), .bias = s.vector(3), .training = true});
  batch_norm(x.select(2, 0), {s.vector(3), s.vector(3), s.vector(3)});
});

}  // namespace

Array layer_norm(const Array& x, const Shape& normalized_shape, const NormOptions& options) {
  return lines(layer_norm_op, x, normalized_shape, options, /*centered=*/true);
}

Array rms_norm(const Array& x, const Shape& normalized_shape, const NormOptions& options) {
  return lines(rms_norm_op, x, normalized_shape, options, /*centered=*/false);
}

ResidualNormResult add_layer_norm(const Array& x, const Array& residual,
                                  const Shape& normalized_shape, const NormOptions& options) {
  return added_lines(add_layer_norm_op, x, residual, normalized_shape, options, /*centered=*/true);
}

ResidualNormResult add_rms_norm(const Array& x, const Array& residual,
                                const Shape& normalized_shape, const NormOptions& options) {
  return added_lines(add_rms_norm_op, x, residual, normalized_shape, options, /*centered=*/false);
}

Array group_norm(const Array& x, std::int64_t num_groups, const NormOptions& options) {
  return apply(group_norm_op, {x, options.weight, options.bias}, [&] {
    const i64 plane = plane_size("group_norm", x.shape());
    const i64 channels = x.shape()[1];
    if (num_groups < 1 || channels % num_groups != 0) {
      fail("group_norm: {} groups do not divide the {} channels", num_groups, channels);
    }
    const NormLayout layout{1, x.shape()[0] * num_groups, channels / num_groups * plane, channels,
                            plane};
    return checked("group_norm", {x, {}, options.weight, options.bias}, {channels}, layout,
                   options.eps.value_or(usual_eps))
        .output;
  });
}

Array batch_norm(const Array& x, const BatchNormOptions& options) {
  return apply(batch_norm_op,
               {x, options.running_mean, options.running_var, options.weight, options.bias},
               [&] { return normalize_channels(x, options); });
}

}  // namespace tercet::nn
