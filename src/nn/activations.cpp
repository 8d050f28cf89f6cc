// Activations, their gated forms, and the logarithm of the softmax.

#include "autodiff/rules.hpp"
#include "backend/interface/shortcuts.hpp"
#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "nn/operands.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/nn.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::nn {

using namespace detail;

namespace {

constexpr Facts straight{.dtypes = takes::real_floats};
constexpr Facts exponential{.dtypes = takes::real_floats, .needs = MapOp::exp};
constexpr Facts gaussian{.dtypes = takes::real_floats, .needs = MapOp::erfc};

/// Values on both sides of zero, and none so near it that a difference would cross the corner.
Array both_signs(Samples& s) {
  return concat({s.array({2, 4}, 0.2, 2), s.array({2, 4}, -2, -0.2)});
}

const Composite relu_op("nn.relu", {.dtypes = takes::real_numbers},
                        [](Samples& s) { relu(both_signs(s)); });
const Composite leaky_relu_op("nn.leaky_relu", straight,
                              [](Samples& s) { leaky_relu(both_signs(s), 0.2); });
const Composite elu_op("nn.elu", exponential, [](Samples& s) { elu(both_signs(s), 1.5); });
const Composite sigmoid_op("nn.sigmoid", exponential, [](Samples& s) { sigmoid(both_signs(s)); });
const Composite silu_op("nn.silu", exponential, [](Samples& s) { silu(both_signs(s)); });
const Composite gelu_op("nn.gelu", gaussian, [](Samples& s) {
  gelu(both_signs(s));
  gelu(both_signs(s), GeluApproximation::tanh);
});
const Composite softplus_op("nn.softplus", exponential,
                            [](Samples& s) { softplus(both_signs(s), {.beta = 2}); });
const Composite gated_op("nn.gated", gaussian, [](Samples& s) {
  const Array gate = both_signs(s);
  gated(gate, s.vector(4));
});
const Composite glu_op("nn.glu", gaussian, [](Samples& s) { glu(both_signs(s)); });

Array activate(const Composite& op, const CurveForm& form, const Array& x) {
  return apply(op, {x}, [&] { return apply_curve(form, x); });
}

Curve curve_of(Gate gate) {
  switch (gate) {
    case Gate::relu: return Curve::relu;
    case Gate::silu: return Curve::silu;
    case Gate::gelu: return Curve::gelu;
    case Gate::gelu_tanh: return Curve::gelu_tanh;
    default: return Curve::sigmoid;
  }
}

// `glu` is a primitive so that its gradient is written in place, half by half.

struct Halves {
  Array value;
  Array gate;

  Halves(const Array& x, int axis)
      : value(x.slice(axis, {.stop = x.shape()[axis] / 2})),
        gate(x.slice(axis, {.start = x.shape()[axis] / 2})) {}
};

void halves_shape(OpContext& call, const Array& x, int axis, Curve /*curve*/) {
  Shape shape = x.shape();
  if (shape[axis] % 2 != 0) fail("glu: cannot halve dimension {} of {}", axis, shape);
  shape[axis] /= 2;
  call.gives(shape);
}

Array gate_halves(const Array& x, int axis, Curve curve) {
  const Halves halves(x, axis);
  return apply_curve({curve}, halves.gate, halves.value);
}

ops::Values define_halves(const ops::Invocation& call, const ops::Values& operands) {
  return {gate_halves(*array_at(operands, 0), option_of<int>(call), option_of<Curve>(call))};
}

ops::Values pull_halves(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& x = *array_at(call.operands, 0);
  const Array& g = *array_at(cotangents, 0);
  const int axis = option_of<int>(call);
  const Curve curve = option_of<Curve>(call);
  const Halves own(x, axis);
  if (observed() || g.size() < shortest_curve_run * element_count(g.shape().first(axis))) {
    const Array through_gate = apply_curve({curve, true}, own.gate, widened(g) * own.value);
    return {concat({apply_curve({curve}, own.gate, g), through_gate.astype(g.dtype())}, axis)};
  }
  const Array gradient = allocate(backend_of(g), layer_dtype(backend_of(g), g.dtype()), x.shape());
  const Halves halves(gradient, axis);
  write_curve({curve}, own.gate, g, halves.value);
  write_curve({curve, true}, own.gate, g, halves.gate, own.value);
  return {gradient};
}

constexpr Derivative halves_derivative{pull_halves, defined_by<define_halves>.jvp, reads::operands};
const Primitive halves_op(
    "gate_halves", straight, halves_shape,
    [](const OpContext& /*call*/, const Array& x, int axis, Curve curve) {
      return gate_halves(x, axis, curve);
    },
    nullptr, halves_derivative);

// The primitive `log_shares` works along the last axis.

const ReduceOptions along_lines{Axes{-1}, true};

/// Whether the lines are short or many enough for the kernel, which gives each to one team.
bool suits_kernel(const Array& x) { return suits_teams(x.size() / x.shape()[-1], x.shape()[-1]); }

Array run_lines(const Array& x, const std::optional<Array>& given, DType result) {
  Backend& on = backend_of(x);
  const DType dtype = layer_dtype(on, result);
  const Array out = allocate(on, dtype, x.shape());
  const Packed values(x, dtype);
  const Packed cotangent(given, dtype);
  on.run(LogSoftmax{values.span(), cotangent.span(), x.shape()[-1], span_of(out)});
  return out.astype(result);
}

Array run_log_shares(const OpContext& call, const Array& x) {
  if (x.size() == 0) return call.allocate();
  if (suits_kernel(x)) return run_lines(x, {}, call.dtype());
  const Array values = x.astype(wide_dtype(call.dtype()));
  const Array shifted = values - max(values, along_lines);
  return (shifted - log(sum(exp(shifted), along_lines))).astype(call.dtype());
}

ops::Values pull_log_shares(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& y = *array_at(call.results, 0);
  const Array& g = *array_at(cotangents, 0);
  if (!observed() && y.size() > 0 && suits_kernel(y)) return {run_lines(y, g, y.dtype())};
  return {g - exp(widened(y)) * sum(widened(g), along_lines)};
}

ops::Values push_log_shares(const ops::Invocation& call, const ops::Values& tangents) {
  const Array& dx = *array_at(tangents, 0);
  return {dx - sum(exp(widened(*array_at(call.results, 0))) * dx, along_lines)};
}

constexpr Derivative log_shares_derivative{pull_log_shares, push_log_shares, reads::results};
const Primitive log_shares_op("log_shares", straight, like_first, run_log_shares, nullptr,
                              log_shares_derivative);
const Composite log_softmax_op("nn.log_softmax", exponential, [](Samples& s) {
  log_softmax(s.matrix());
  log_softmax(s.matrix(), 0);
});

}  // namespace

Array relu(const Array& x) {
  return apply(relu_op, {x}, [&] {
    return is_floating(x.dtype()) ? apply_curve({Curve::relu}, x) : maximum(x, 0);
  });
}

Array leaky_relu(const Array& x, double negative_slope) {
  return activate(leaky_relu_op, {.curve = Curve::leaky_relu, .parameter = negative_slope}, x);
}

Array elu(const Array& x, double alpha) {
  return activate(elu_op, {.curve = Curve::elu, .parameter = alpha}, x);
}

Array sigmoid(const Array& x) { return activate(sigmoid_op, {Curve::sigmoid}, x); }
Array silu(const Array& x) { return activate(silu_op, {Curve::silu}, x); }

Array gelu(const Array& x, GeluApproximation approximate) {
  const bool exact = approximate == GeluApproximation::none;
  return activate(gelu_op, {exact ? Curve::gelu : Curve::gelu_tanh}, x);
}

Array softplus(const Array& x, const SoftplusOptions& options) {
  return activate(softplus_op, {Curve::softplus, false, options.beta, options.threshold}, x);
}

Array gated(const Array& gate, const Array& value, Gate activation) {
  return apply(gated_op, {gate, value}, [&] {
    const Shape shape = broadcast_shapes(gate.shape(), value.shape());
    return apply_curve({curve_of(activation)}, broadcast_to(gate, shape),
                       broadcast_to(value, shape));
  });
}

Array glu(const Array& x, int dim, Gate activation) {
  return apply(glu_op, {x}, [&] {
    return apply(halves_op, x, normalize_axis("glu", dim, x.ndim()), curve_of(activation));
  });
}

Array log_softmax(const Array& x, int dim) {
  return apply(log_softmax_op, {x}, [&] {
    const int axis = normalize_axis("log_softmax", dim, larger(x.ndim(), 1));
    if (x.ndim() == 0) return apply(log_shares_op, expand_dims(x, 0))[0];
    if (axis == x.ndim() - 1) return apply(log_shares_op, x);
    return moveaxis(apply(log_shares_op, moveaxis(x, {axis}, {-1})), {-1}, {axis});
  });
}

}  // namespace tercet::nn
