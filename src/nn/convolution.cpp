// A convolution is linear in its input and in its weight. So it and its two gradients are three
// primitives, of which any one's derivatives are the other two.

#include <numeric>

#include "backend/interface/dense.hpp"
#include "core/fail.hpp"
#include "elementwise/sum.hpp"
#include "nn/operands.hpp"
#include "nn/vendor.hpp"
#include "nn/windows.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/nn.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::nn {

using namespace detail;

namespace {

Shape input_shape(const ConvShape& s) {
  return {s.batch, s.groups * s.inputs, s.windows.y.in, s.windows.x.in};
}
Shape weight_shape(const ConvShape& s) {
  return {s.groups * s.outputs, s.inputs, s.windows.y.size, s.windows.x.size};
}
Shape output_shape(const ConvShape& s) {
  return {s.batch, s.groups * s.outputs, s.windows.y.out, s.windows.x.out};
}

/// As [groups, outputs, inputs, y, x].
Array by_groups(const Array& weight, const ConvShape& s) {
  return reshape(weight, {s.groups, s.outputs, s.inputs, s.windows.y.size, s.windows.x.size});
}

std::optional<Array> by_vendor(const OpContext& call, LayerRoutine routine, const ConvShape& s,
                               const Array& first, const Array& second) {
  return try_vendor({routine, call.dtype(), s}, is_evenly_padded(s.windows) ? "" : "uneven padding",
                    call.shape(), first, second);
}

/// Whether it is the weight times each image, in rows that are long enough for a product's kernel.
bool is_product(const ConvShape& s, const Array& out) {
  constexpr i64 least_pixels = 128;
  // A half type's product stores its result more slowly than the convolution does.
  return s.is_pointwise() && out.is_contiguous() && s.windows.outputs() >= least_pixels &&
         out.dtype() == wide_dtype(out.dtype());
}

/// `x` is contiguous, and `weight` is `by_groups`. None is empty.
void convolve_into(const ConvShape& s, const Span& x, const Array& weight,
                   const std::optional<Array>& bias, const Array& out) {
  Backend& on = backend_of(out);
  const Tensor w = tensor_of(weight);
  const Packed added(bias, out.dtype());
  if (!is_product(s, out)) return on.run(Convolve{s, x, w, added.span(), tensor_of(out)});
  const auto matrices = [&](const auto& of, i64 rows, i64 cols, const Strides& steps) {
    return Matrices{of.buffer, of.offset, of.dtype, s.batch, rows,
                    cols,      steps[0],  steps[1], steps[2]};
  };
  const i64 pixels = s.windows.outputs();
  Gemm gemm{matrices(w, s.outputs, s.inputs, {0, w.strides[1], w.strides[2]}),
            matrices(x, s.inputs, pixels, {s.inputs * pixels, pixels, 1}),
            matrices(span_of(out), s.outputs, pixels, {s.outputs * pixels, pixels, 1})};
  if (bias) gemm.bias = matrices(added.span(), s.outputs, pixels, {0, 1, 0});
  on.run(gemm);
}

Array run_convolve(const OpContext& call, const Array& x, const Array& weight,
                   const std::optional<Array>& bias, const ConvShape& s) {
  const auto with_bias = [&](Array y) {
    if (bias && y.size() > 0) y += reshape(bias->astype(y.dtype()), {bias->size(), 1, 1});
    return y;
  };
  if (x.size() == 0 || weight.size() == 0) {
    return with_bias(allocate_filled(call.on(), call.dtype(), call.shape(), 0));
  }
  if (const auto y = by_vendor(call, LayerRoutine::convolve, s, x, weight)) return with_bias(*y);
  const DType dtype = layer_dtype(call.on(), call.dtype());
  const Array out = allocate(call.on(), dtype, call.shape());
  convolve_into(s, Packed(x, dtype).span(), by_groups(weight.astype(dtype), s), bias, out);
  return out.astype(call.dtype());
}

/// The inputs that are a stride apart meet the same taps. Their gradient is a convolution of the
/// cotangent with those taps in reverse, at stride 1.
struct Phase {
  Slice inputs;
  Slice taps;
  WindowAxis axis;
};

/// Those of an axis that meet any tap.
std::vector<Phase> phases_of(const WindowAxis& a) {
  const int common = std::gcd(a.stride, a.dilation);
  const int step = a.stride / common;
  std::vector<Phase> phases;
  for (int last = larger(a.size - step, 0); last < a.size; ++last) {
    const int reach = last * a.dilation - a.padding;
    const int first = (reach % a.stride + a.stride) % a.stride;
    if (first >= a.in) continue;
    phases.push_back({{.start = first, .step = a.stride},
                      {.start = last, .step = -step},
                      {.in = a.out,
                       .out = static_cast<int>(ceil_div(a.in - first, a.stride)),
                       .size = last / step + 1,
                       .padding = (reach - first) / a.stride,
                       .dilation = a.dilation / common}});
  }
  return phases;
}

Array run_input_gradient(const OpContext& call, const Array& given, const Array& weight,
                         const ConvShape& s) {
  if (given.size() == 0 || element_count(call.shape()) == 0) {
    return allocate_filled(call.on(), call.dtype(), call.shape(), 0);
  }
  if (const auto dx = by_vendor(call, LayerRoutine::input_gradient, s, given, weight)) return *dx;
  const DType dtype = layer_dtype(call.on(), call.dtype());
  const std::vector<Phase> down = phases_of(s.windows.y);
  const std::vector<Phase> across = phases_of(s.windows.x);
  const Array out = allocate(call.on(), dtype, call.shape());
  if (std::ssize(down) < s.windows.y.stride || std::ssize(across) < s.windows.x.stride) {
    fill_with(out, 0);
  }
  const Packed cotangent(given, dtype);
  const Array turned = permute_dims(by_groups(weight.astype(dtype), s), {0, 2, 1, 3, 4});
  for (const Phase& y : down) {
    for (const Phase& x : across) {
      convolve_into({{y.axis, x.axis}, s.batch, s.groups, s.outputs, s.inputs}, cotangent.span(),
                    turned.slice(3, y.taps).slice(4, x.taps), {},
                    out.slice(2, y.inputs).slice(3, x.inputs));
    }
  }
  return out.astype(call.dtype());
}

Array run_weight_gradient(const OpContext& call, const Array& x, const Array& given,
                          const ConvShape& s) {
  if (x.size() == 0 || given.size() == 0) {
    return allocate_filled(call.on(), call.dtype(), call.shape(), 0);
  }
  if (const auto dw = by_vendor(call, LayerRoutine::weight_gradient, s, x, given)) return *dw;
  const DType dtype = layer_dtype(call.on(), call.dtype());
  const Array out = allocate(call.on(), wide_dtype(dtype), call.shape());
  call.on().run(
      WeightGradient{s, Packed(x, dtype).span(), Packed(given, dtype).span(), span_of(out)});
  return out.astype(call.dtype());
}

using Bilinear = Array (*)(const Array&, const Array&, const ConvShape&);

Array convolve(const Array& x, const Array& weight, const ConvShape& s);
Array input_gradient(const Array& given, const Array& weight, const ConvShape& s);
Array weight_gradient(const Array& x, const Array& given, const ConvShape& s);

template <Bilinear function>
Array swapped(const Array& a, const Array& b, const ConvShape& s) {
  return function(b, a, s);
}

/// Each function takes the cotangent and the other operand. A third operand is the bias.
template <Bilinear to_first, Bilinear to_second>
ops::Values pull(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& g = *array_at(cotangents, 0);
  const auto& s = option_of<ConvShape>(call);
  ops::Values gradients(2);
  if (wants(call, 0)) gradients[0] = to_first(g, *array_at(call.operands, 1), s);
  if (wants(call, 1)) gradients[1] = to_second(g, *array_at(call.operands, 0), s);
  if (call.operands.size() > 2 && wants(call, 2)) gradients.emplace_back(sum(g, {Axes{0, 2, 3}}));
  return gradients;
}

template <Bilinear function>
ops::Values push(const ops::Invocation& call, const ops::Values& tangents) {
  const auto& s = option_of<ConvShape>(call);
  Sum change;
  if (const Array* da = array_at(tangents, 0)) {
    change.add(function(*da, *array_at(call.operands, 1), s));
  }
  if (const Array* db = array_at(tangents, 1)) {
    change.add(function(*array_at(call.operands, 0), *db, s));
  }
  if (const Array* dbias = tangents.size() > 2 ? array_at(tangents, 2) : nullptr) {
    change.add(reshape(*dbias, {dbias->size(), 1, 1}));
  }
  return {change.value()};
}

template <Bilinear function, Bilinear to_first, Bilinear to_second>
constexpr Derivative rules{pull<to_first, to_second>, push<function>, {0b11, 0}};

constexpr Facts real{.dtypes = takes::real_floats};

const Primitive convolve_op(
    "convolve", real,
    [](OpContext& call, const Array&, const Array&, const std::optional<Array>&,
       const ConvShape& s) { call.gives(output_shape(s)); },
    run_convolve, nullptr, rules<convolve, input_gradient, swapped<weight_gradient>>);
const Primitive input_gradient_op(
    "convolve_input_gradient", real,
    [](OpContext& call, const Array&, const Array&, const ConvShape& s) {
      call.gives(input_shape(s));
    },
    run_input_gradient, nullptr, rules<input_gradient, convolve, weight_gradient>);
const Primitive weight_gradient_op(
    "convolve_weight_gradient", real,
    [](OpContext& call, const Array&, const Array&, const ConvShape& s) {
      call.gives(weight_shape(s));
    },
    run_weight_gradient, nullptr,
    rules<weight_gradient, swapped<input_gradient>, swapped<convolve>>);

Array convolve(const Array& x, const Array& weight, const ConvShape& s) {
  return apply(convolve_op, x, weight, std::optional<Array>(), s);
}
Array input_gradient(const Array& given, const Array& weight, const ConvShape& s) {
  return apply(input_gradient_op, given, weight, s);
}
Array weight_gradient(const Array& x, const Array& given, const ConvShape& s) {
  return apply(weight_gradient_op, x, given, s);
}

ConvShape checked_shape(const char* name, int dimensions, const Shape& x, const Shape& weight,
                        const ConvOptions& options) {
  if (weight.size() != dimensions + 2 ||
      (x.size() != dimensions + 1 && x.size() != weight.size())) {
    fail("{}: needs an input of {} or {} dimensions and a weight of {}, not {} and {}", name,
         dimensions + 1, dimensions + 2, dimensions + 2, x, weight);
  }
  const i64 groups = options.groups;
  const i64 channels = x[-dimensions - 1];
  if (groups < 1 || channels % groups != 0 || weight[0] % groups != 0) {
    fail("{}: {} groups do not divide the {} input channels and the {} output channels", name,
         groups, channels, weight[0]);
  }
  if (weight[1] != channels / groups) {
    fail("{}: a weight of {} in {} groups does not suit the {} channels of the input {}", name,
         weight, groups, channels, x);
  }
  if (options.bias && options.bias->shape() != Shape{weight[0]}) {
    fail("{}: a bias of {} does not suit {} output channels", name, options.bias->shape(),
         weight[0]);
  }
  const Shape kernel = dimensions == 1 ? Shape{weight[2]} : Shape{weight[2], weight[3]};
  const WindowSizes sizes{{dimensions == 1 ? 1 : x[-2], x[-1]},
                          size_pair(name, "the kernel's size", kernel, dimensions, 1),
                          size_pair(name, "stride", options.stride, dimensions, 1),
                          size_pair(name, "padding", options.padding, dimensions, 0),
                          size_pair(name, "dilation", options.dilation, dimensions, 1),
                          options.same ? Ending::same : Ending::floor};
  if (options.same && sizes.stride != SizePair{1, 1}) {
    fail("{}: the padding 'same' needs a stride of 1, not {}", name, options.stride);
  }
  return {make_windows(name, sizes), x.size() == weight.size() ? x[0] : 1, groups, weight[1],
          weight[0] / groups};
}

Array conv(const Composite& op, int dimensions, const Array& x, const Array& weight,
           const ConvOptions& options) {
  return apply(op, {x, weight, options.bias}, [&] {
    const ConvShape s = checked_shape(op.label, dimensions, x.shape(), weight.shape(), options);
    Array y = apply(convolve_op, reshape(x, input_shape(s)), reshape(weight, weight_shape(s)),
                    options.bias, s);
    if (dimensions == 1) y = y.select(2, 0);
    return x.ndim() == weight.ndim() ? y : y[0];
  });
}

constexpr Facts layer{.dtypes = takes::real_floats, .vendor = Vendor::layers};

const Composite conv1d_op("nn.conv1d", layer, [](Samples& s) {
  const Array x = s.array({2, 4, 7});
  const Array weight = s.array({6, 2, 3});
  conv1d(x, weight, {.bias = s.vector(6), .stride = {2}, .padding = {1}, .groups = 2});
});
const Composite conv2d_op("nn.conv2d", layer, [](Samples& s) {
  const Array x = s.array({2, 3, 5, 4});
  conv2d(x, s.array({5, 3, 2, 3}), {.stride = {2, 1}, .padding = {1}, .dilation = {1, 2}});
  conv2d(x, s.array({3, 1, 3, 3}), {.padding = {1}, .groups = 3});
});

}  // namespace

Array conv1d(const Array& x, const Array& weight, const ConvOptions& options) {
  return conv(conv1d_op, 1, x, weight, options);
}

Array conv2d(const Array& x, const Array& weight, const ConvOptions& options) {
  return conv(conv2d_op, 2, x, weight, options);
}

}  // namespace tercet::nn
