#include "nn/normalize.hpp"

#include <cmath>

#include "autodiff/rules.hpp"
#include "elementwise/rules.hpp"
#include "nn/operands.hpp"
#include "nn/vendor.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/moments.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail {

namespace {

using Maybe = std::optional<Array>;

/// The positions of the primitive's operands.
enum Place : u8 { input, residual, weight, bias, given_mean, given_variance };

struct NormForm {
  NormLayout layout{};
  double eps = 0;
  /// The primitive fills it. No observer sees that, so it is a constant.
  Array statistics{};
};

const ReduceOptions over_sets{Axes{0, 2}, true};

Array by_sets(const Array& x, const NormLayout& layout) {
  return reshape(x, {layout.outer, layout.sets, layout.length});
}

/// The wide values of each set, less their mean, and the two parts of that.
struct Centered {
  Array rough;
  Array rest;
  Array values;

  Centered(const Array& x, const NormLayout& layout) : values(by_sets(widened(x), layout)) {
    if (!layout.centered) return;
    rough = mean(values, over_sets);
    values = values - rough;
    rest = mean(values, over_sets);
    values = values - rest;
  }

  /// A constant for each set, by which its values and the root of `eps` are divided so that their
  /// squares stay in range.
  Array scale(double eps) const {
    const Unobserved unobserved;
    const Array most = maximum(max(abs(values), over_sets), std::sqrt(eps));
    return where(equal(most, 0), 1, most);
  }
};

Array scale_and_shift(const Array& standard, const NormLayout& layout, const Array* weights,
                      const Array* biases) {
  Array y = reshape(standard, {layout.rows(), layout.channels, layout.run});
  const auto column = [&](const Array& x) { return reshape(x.astype(y.dtype()), {x.size(), 1}); };
  if (weights != nullptr) y = y * column(*weights);
  return biases != nullptr ? y + column(*biases) : y;
}

/// The primitive in plain operations, for every derivative that has no kernel.
ops::Values define(const NormForm& form, const ops::Values& operands) {
  const NormLayout& layout = form.layout;
  Array x = *array_at(operands, input);
  x = x.astype(promote(Promotion::to_floats, x.dtype()));
  const Array* added = array_at(operands, residual);
  if (added != nullptr) x = x + added->astype(x.dtype());
  Array standard;
  if (const Array* center = array_at(operands, given_mean)) {
    const Array values = by_sets(widened(x), layout);
    const auto column = [&](const Array& v) { return expand_dims(v.astype(values.dtype()), 1); };
    standard =
        (values - column(*center)) / sqrt(column(*array_at(operands, given_variance)) + form.eps);
  } else {
    const Centered centered(x, layout);
    const Array scale = centered.scale(form.eps);
    const Array values = centered.values / scale;
    standard = values / sqrt(mean(square(values), over_sets) + square(std::sqrt(form.eps) / scale));
  }
  const Array y =
      scale_and_shift(standard, layout, array_at(operands, weight), array_at(operands, bias));
  ops::Values results{reshape(y, x.shape()).astype(x.dtype())};
  if (added != nullptr) results.emplace_back(x);
  return results;
}

/// cuDNN standardizes the sets as the channels of a batch. They are centered first, since it keeps
/// a mean in one number.
Array standard_by_vendor(const Array& values, const Array& spread, const NormForm& form) {
  const NormLayout& layout = form.layout;
  // Where eps does not count, the values get a size whose squares are safe.
  const Array safe =
      where(greater(spread, 0x1p30 * std::sqrt(form.eps)), values / spread * 0x1p40, values);
  const auto length = static_cast<int>(layout.length);
  const ConvShape shape{{{}, {length, length}}, layout.outer, 1, layout.sets, layout.sets};
  const Array identity = allocate_filled(backend_of(values), values.dtype(), {2, layout.sets}, 0);
  identity[0].fill(1);
  return try_vendor({LayerRoutine::standardize, values.dtype(), shape}, "", values.shape(), safe,
                    identity, form.eps)
      .value();
}

/// The primitive with its statistics, but without its kernel.
Array in_steps(const Array& x, const Maybe& weights, const Maybe& biases, const NormForm& form) {
  const Centered centered(x, form.layout);
  const Array& values = centered.values;
  const Array scale = centered.scale(0);
  const Array spread = sqrt(mean(square(values / scale), over_sets)) * scale;
  const Array inverse = 1 / hypot(spread, std::sqrt(form.eps));
  form.statistics.fill(0);
  const auto note = [&](Statistic which, const Array& found) {
    form.statistics.select(1, which).assign(reshape(found, {form.layout.sets}));
  };
  if (form.layout.centered) {
    note(rough_mean, centered.rough);
    note(rest_of_mean, centered.rest);
  }
  note(inverse_deviation, inverse);
  note(deviation, spread);
  const Array standard =
      vendor_is_demanded() ? standard_by_vendor(values, spread, form) : values * inverse;
  const Array y = scale_and_shift(standard, form.layout, weights ? &*weights : nullptr,
                                  biases ? &*biases : nullptr);
  return reshape(y, x.shape());
}

/// Whether `eps` is too small to hide the squares that underflow in the kernels.
bool shows_underflow(double eps, DType dtype) {
  return eps < (dtype == DType::float64 ? 1e-290 : 1e-30);
}

/// The kernels take parameters that are all of the dtype of the values, or else all wide.
DType parameter_dtype(DType dtype, const Maybe& weights, const Maybe& biases = {}) {
  const auto fits = [&](const Maybe& x) { return !x || x->dtype() == dtype; };
  return fits(weights) && fits(biases) ? dtype : wide_dtype(dtype);
}

constexpr auto normalize_shape = [](OpContext& call, const Array& x, const Maybe& added,
                                    const auto&... /*rest*/) {
  call.gives(x.shape());
  if (added) call.gives(x.shape());
};

std::vector<Array> run_normalize(const OpContext& call, const Array& x, const Maybe& added,
                                 const Maybe& weights, const Maybe& biases, const Maybe& center,
                                 const Maybe& variance, const NormForm& form) {
  Backend& on = call.on();
  const DType dtype = layer_dtype(on, call.dtype());
  const bool steps = !center && (vendor_is_demanded() || shows_underflow(form.eps, dtype));
  // The sum is rounded to its dtype before it is normalized, whoever adds.
  const bool fuses = added && dtype == call.dtype() && !steps;
  const Array values = added && !fuses ? x.astype(call.dtype()) + added->astype(call.dtype()) : x;
  const Array total = fuses ? call.allocate(1) : values;
  Array out = allocate(on, dtype, x.shape());
  if (x.size() > 0 && steps) {
    out = in_steps(values.astype(call.dtype()), weights, biases, form);
  } else if (x.size() > 0) {
    const DType parameters = parameter_dtype(dtype, weights, biases);
    on.run(Normalize{form.layout, form.eps, Packed(values, dtype).span(),
                     Packed(fuses ? added : Maybe(), dtype).span(),
                     Packed(weights, parameters).span(), Packed(biases, parameters).span(),
                     Packed(center, wide_dtype(dtype)).span(),
                     Packed(variance, wide_dtype(dtype)).span(), span_of(out),
                     fuses ? span_of(total) : Span{}, center ? Span{} : span_of(form.statistics)});
  }
  std::vector<Array> results{out.astype(call.dtype())};
  if (added) results.push_back(total);
  return results;
}

/// The gradients of a call that measured its own statistics, by the kernel.
ops::Values pull_by_kernel(const ops::Invocation& call, const Array& x, const Array& g,
                           const Array* beside) {
  const auto& form = option_of<NormForm>(call);
  Backend& on = backend_of(g);
  const DType dtype = layer_dtype(on, g.dtype());
  const Maybe weights = optional_of(array_at(call.operands, weight));
  const bool has_parameters = wants(call, weight) || wants(call, bias);
  const Array parameters = allocate(on, wide_dtype(dtype), {2, form.layout.channels});
  Array dx = allocate(on, dtype, x.shape());
  on.run(NormalizeBack{form.layout, Packed(x, dtype).span(),
                       Packed(weights, parameter_dtype(dtype, weights)).span(),
                       span_of(form.statistics), Packed(g, dtype).span(), span_of(dx),
                       has_parameters ? span_of(parameters) : Span{}});
  if (beside != nullptr) dx += *beside;

  ops::Values gradients(4);
  for (const Place i : {input, residual}) {
    if (wants(call, i)) gradients[i] = dx;
  }
  for (const Place i : {weight, bias}) {
    if (!wants(call, i)) continue;
    gradients[i] = reshape(parameters[i == weight ? 1 : 0], array_at(call.operands, i)->shape());
  }
  return gradients;
}

/// With a residual the tape keeps the sum and not its terms, so that stands
/// for the input, beside a residual of zeros.
ops::Values defining_operands(const ops::Invocation& call) {
  ops::Values operands = call.operands;
  if (call.results.size() > 1) {
    const Array& total = *array_at(call.results, 1);
    operands[input] = total;
    operands[residual] = allocate_filled(backend_of(total), total.dtype(), total.shape(), 0);
  }
  return operands;
}

autodiff::flat::Function definition_of(const ops::Invocation& call) {
  return [&](const ops::Values& operands) { return define(option_of<NormForm>(call), operands); };
}

ops::Values pull_normalize(const ops::Invocation& call, const ops::Values& cotangents) {
  const bool adds = call.results.size() > 1;
  const Array* g = array_at(cotangents, 0);
  const Array* beside = adds ? array_at(cotangents, 1) : nullptr;
  if (g == nullptr) return {*beside, *beside};
  if (g->size() == 0) return {};
  if (!observed() && array_at(call.operands, given_mean) == nullptr) {
    return pull_by_kernel(call, adds ? *array_at(call.results, 1) : *array_at(call.operands, input),
                          *g, beside);
  }
  ops::Invocation restated = call;
  restated.operands = defining_operands(call);
  return pull_through(restated, definition_of(call), cotangents);
}

ops::Values push_normalize(const ops::Invocation& call, const ops::Values& tangents) {
  if (array_at(call.results, 0)->size() == 0) return {};
  return push_through(call, definition_of(call), tangents);
}

constexpr Facts facts{.dtypes = takes::real_floats, .promoted = {0, 1}};

constexpr Derivative plain_derivative{pull_normalize, push_normalize, reads::operands};
constexpr Derivative adding_derivative{pull_normalize, push_normalize, {~0b11U, 0b10}};
const Primitive normalize_op("normalize", facts, normalize_shape, run_normalize, nullptr,
                             plain_derivative);
const Primitive add_normalize_op("add_normalize", facts, normalize_shape, run_normalize, nullptr,
                                 adding_derivative);

}  // namespace

Normalized normalize(const NormOperands& operands, const NormLayout& layout, double eps) {
  const auto& [x, added, weights, biases, center, variance] = operands;
  const DType dtype = added ? result_type(x.dtype(), added->dtype()) : x.dtype();
  NormForm form{layout, eps};
  if (!center) {
    form.statistics = allocate(owner_of(x), wide_dtype(dtype), {layout.sets, statistics_per_set});
  }
  const std::vector<Array> results = apply(added ? add_normalize_op : normalize_op, x, added,
                                           weights, biases, center, variance, form);
  return {results[0], added ? results[1] : x, form.statistics};
}

}  // namespace tercet::detail
