// One primitive is each activation, its gated form, and its gradient: a curve or its slope, times a
// factor.

#include "elementwise/curves.hpp"

#include "array/storage.hpp"
#include "elementwise/rules.hpp"
#include "op/apply.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail {

namespace {

/// The elements at the end of the shape that are contiguous.
i64 contiguous_tail(const Array& x) {
  i64 count = 1;
  for (int d = x.ndim() - 1; d >= 0 && (x.shape()[d] == 1 || x.strides()[d] == count); --d) {
    count *= x.shape()[d];
  }
  return count;
}

/// `x`, or a copy if its contiguous runs are too short to repay a row each.
Array with_long_runs(const Array& x) {
  return contiguous_tail(x) >= shortest_curve_run ? x : contiguous(x);
}

Array run_curve(const OpContext& call, const Array& x, const std::optional<Array>& factor,
                const CurveForm& form) {
  const DType dtype = layer_dtype(call.on(), call.dtype());
  const Array out = allocate(call.on(), dtype, x.shape());
  write_curve(form, x, factor, out);
  return out.astype(call.dtype());
}

Array slope_at(Curve curve, const Array& x) { return apply_curve({curve, true}, x); }

/// The second derivative, or nothing if it is zero.
std::optional<Array> bend_of(const CurveForm& form, const Array& given) {
  const Array x = widened(given);
  // 1 - 2 sigmoid(u), without cancellation.
  const auto lean = [](const Array& u) { return apply_curve({Curve::tanh}, u * -0.5); };
  const auto near = [&] { return clip(x, -curves::far, curves::far); };
  switch (form.curve) {
    case Curve::relu:
    case Curve::leaky_relu: break;
    case Curve::elu: return where(greater(x, 0), 0, apply_curve(form, x));
    case Curve::sigmoid: return slope_at(Curve::sigmoid, x) * lean(x);
    case Curve::silu: return slope_at(Curve::sigmoid, x) * (2 + near() * lean(x));
    case Curve::tanh: return -2 * apply_curve({Curve::tanh}, x, slope_at(Curve::tanh, x));
    case Curve::gelu: {
      const Array squared = square(near());
      return exp(squared * -0.5) * (2 - squared) * curves::normal_peak;
    }
    case Curve::gelu_tanh: {
      const Array t = near();
      const Array cubic = square(t) * curves::gelu_cubic;
      const Array u = t * (curves::gelu_linear + cubic);
      const Array rate = curves::gelu_linear + 3 * cubic;
      return slope_at(Curve::sigmoid, u) * (2 * rate + 6 * cubic + t * square(rate) * lean(u));
    }
    case Curve::softplus: {
      const Array u = x * form.parameter;
      return where(greater(u, form.threshold), 0, slope_at(Curve::sigmoid, u) * form.parameter);
    }
  }
  return std::nullopt;
}

/// `given` times the derivative with respect to x. The Jacobian is diagonal, so this serves both
/// modes.
std::optional<Array> through_x(const ops::Invocation& call, const Array& given) {
  CurveForm form = option_of<CurveForm>(call);
  const Array& x = *array_at(call.operands, 0);
  const Array* factor = array_at(call.operands, 1);
  if (factor != nullptr && !form.slope && !observed()) {
    Backend& on = backend_of(x);
    Array out = allocate(on, layer_dtype(on, array_at(call.results, 0)->dtype()), x.shape());
    form.slope = true;
    write_curve(form, x, given, out, *factor);
    return out;
  }
  // The product may be too large for a half type, even where the slope is 0.
  const Array weights = factor != nullptr ? widened(given) * *factor : given;
  if (!std::exchange(form.slope, true)) return apply_curve(form, x, weights);
  const std::optional<Array> bend = bend_of(form, x);
  return bend ? std::optional(weights * *bend) : std::nullopt;
}

Array through_factor(const ops::Invocation& call, const Array& given) {
  return apply_curve(option_of<CurveForm>(call), *array_at(call.operands, 0), given);
}

ops::Values pull_curve(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& g = *array_at(cotangents, 0);
  ops::Values gradients(2);
  if (wants(call, 0)) {
    if (const auto found = through_x(call, g)) gradients[0] = *found;
  }
  if (wants(call, 1)) gradients[1] = through_factor(call, g);
  return gradients;
}

ops::Values push_curve(const ops::Invocation& call, const ops::Values& tangents) {
  Sum change;
  if (const Array* dx = array_at(tangents, 0)) {
    if (const auto found = through_x(call, *dx)) change.add(*found);
  }
  if (const Array* dfactor = array_at(tangents, 1)) change.add(through_factor(call, *dfactor));
  return {change.value()};
}

constexpr Derivative curve_derivative{pull_curve, push_curve, reads::operands};
const Primitive curve_op("activation", {.dtypes = takes::real_floats}, like_first, run_curve,
                         nullptr, curve_derivative);

}  // namespace

DType layer_dtype(const Backend& on, DType dtype) {
  return on.capabilities().tensor_cores ? dtype : promote(Promotion::to_full_floats, dtype);
}

void write_curve(const CurveForm& form, const Array& x, const std::optional<Array>& factor,
                 const Array& out, const std::optional<Array>& second) {
  if (out.size() == 0) return;
  const Array values = with_long_runs(x.astype(out.dtype()));
  const auto prepared = [&](const std::optional<Array>& each) {
    return each ? with_long_runs(each->astype(out.dtype())) : values;
  };
  const Array factors = prepared(factor);
  const Array seconds = prepared(second);
  const i64 cols = std::min({contiguous_tail(values), contiguous_tail(factors),
                             contiguous_tail(seconds), contiguous_tail(out)});
  const Shape shape{out.size() / cols, cols};
  const Array rows = reshape(values, shape);
  const Array factor_rows = factor ? reshape(factors, shape) : rows;
  const Array second_rows = second ? reshape(seconds, shape) : rows;
  backend_of(out).run(Activate{
      form, matrices_of(rows), factor ? matrices_of(factor_rows) : Matrices{},
      matrices_of(reshape_view(out, shape)), second ? matrices_of(second_rows) : Matrices{}});
}

Array apply_curve(const CurveForm& form, const Array& x, const std::optional<Array>& factor) {
  return apply(curve_op, x, factor, form);
}

}  // namespace tercet::detail
