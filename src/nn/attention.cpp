#include "nn/attention.hpp"

#include <cmath>

#include "array/axes.hpp"
#include "backend/math/elementwise_table.hpp"
#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "nn/operands.hpp"
#include "op/observer.hpp"
#include "runtime/recording.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/nn.hpp"
#include "tercet/reduction.hpp"

namespace tercet::nn {

using namespace detail;

namespace {

constexpr const char* name = "scaled_dot_product_attention";
/// The dimensions of a kernel's batch.
constexpr int batch_rank = 3;

/// `shape` with ones before it, or its first sizes joined, so that it has `rank` dimensions.
Shape with_rank(Shape shape, int rank) {
  while (shape.size() < rank) shape.insert(0, 1);
  const int joined = shape.size() - rank + 1;
  return with_axes(shape, 0, joined, {element_count(shape.first(joined))});
}

/// Casts only the distinct elements of a broadcast array, and makes its rows contiguous if asked.
Array cast_distinct(const Array& x, DType dtype, bool by_rows) {
  const bool has_rows = !by_rows || x.strides()[-1] == 1 || x.shape()[-1] == 1;
  if (x.dtype() == dtype && has_rows) return x;
  Array distinct = x;
  for (int d = 0; d < x.ndim() - 1; ++d) {
    if (x.strides()[d] == 0) distinct = distinct.slice(d, {0, 1});
  }
  return broadcast_to(contiguous(distinct.astype(dtype)), x.shape());
}

/// A call's operands as the kernels take them.
class KernelCall {
 public:
  KernelCall(const AttentionOperands& x, const AttentionForm& form)
      : on(backend_of(x.query)),
        dtype(layer_dtype(on, x.query.dtype())),
        x_(x),
        inputs_{.shape = {with_rank(x.query.shape().first(-2), batch_rank), x.query.shape()[-2],
                          x.key.shape()[-2], x.query.shape()[-1], x.value.shape()[-1]},
                .causal = form.causal,
                .scale = form.scale},
        drops_(form.rng.has_value()) {}

  bool suits() const {
    // A mask that is wider than the kernel's values would lose digits, or its finite values.
    const bool plain_mask = !x_.mask || x_.mask->dtype() == DType::bool_ ||
                            itemsize(x_.mask->dtype()) <= itemsize(dtype) || itemsize(dtype) > 2;
    return !drops_ && plain_mask && on.run(AttentionFits{inputs_.shape, dtype});
  }

  const AttentionInputs& inputs() {
    inputs_.query = keep(cast_distinct(x_.query, dtype, true));
    inputs_.key = keep(cast_distinct(x_.key, dtype, true));
    inputs_.value = keep(cast_distinct(x_.value, dtype, true));
    if (x_.mask) {
      const bool is_bool = x_.mask->dtype() == DType::bool_;
      inputs_.mask = keep(broadcast_to(is_bool ? *x_.mask : cast_distinct(*x_.mask, dtype, false),
                                       extend(x_.query.shape().first(-1), {inputs_.shape.keys})));
    }
    return inputs_;
  }

  Backend& on;
  const DType dtype;

 private:
  Tensor keep(const Array& x) {
    return tensor_of(kept_.emplace_back(reshape(x, with_rank(x.shape(), batch_rank + 2))));
  }

  const AttentionOperands& x_;
  AttentionInputs inputs_;
  bool drops_;
  std::vector<Array> kept_;
};

void attention_shape(OpContext& call, const Array& query, const Array& /*key*/, const Array& value,
                     const std::optional<Array>& /*mask*/, const AttentionForm& /*form*/) {
  call.gives(extend(query.shape().first(-1), {value.shape()[-1]}));
}

Array run_attention(const OpContext& call, const Array& query, const Array& key, const Array& value,
                    const std::optional<Array>& mask, const AttentionForm& form) {
  if (element_count(call.shape()) == 0 || value.size() == 0) {
    return allocate_filled(call.on(), call.dtype(), call.shape(), 0);
  }
  const AttentionOperands operands{query, key, value, mask};
  KernelCall kernel(operands, form);
  if (query.size() == 0 || !kernel.suits()) {
    return attend_in_blocks(operands, form).astype(call.dtype());
  }
  const Array out = allocate(call.on(), kernel.dtype, call.shape());
  const Array statistics =
      allocate(call.on(), wide_dtype(kernel.dtype), extend(query.shape().first(-1), {2}));
  call.on().run(Attend{kernel.inputs(), span_of(out), span_of(statistics)});
  call.save(statistics);
  return out.astype(call.dtype());
}

AttentionOperands operands_of(const ops::Invocation& call) {
  const ops::Values& x = call.operands;
  return {*array_at(x, 0), *array_at(x, 1), *array_at(x, 2), optional_of(array_at(x, 3))};
}

ops::Values pull_attention(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& g = *array_at(cotangents, 0);
  const AttentionOperands x = operands_of(call);
  const auto& form = option_of<AttentionForm>(call);
  if (g.size() == 0 || x.value.size() == 0) return {};
  const bool wants_mask = wants(call, 3) && is_floating(x.mask->dtype());
  if (observed() || wants_mask || !call.saved.has_value()) {
    return pull_in_blocks(x, form, g, wants_mask);
  }
  KernelCall kernel(x, form);
  const Array& y = *array_at(call.results, 0);
  const Array dots = in_one_pass(g, [&] { return sum(widened(g) * widened(y), {Axes{-1}}); });
  const auto like = [&](const Array& own) {
    return allocate(kernel.on, kernel.dtype, own.shape());
  };
  const Array dq = like(x.query);
  const Array dk = like(x.key);
  const Array dv = like(x.value);
  kernel.on.run(AttendBack{kernel.inputs(), Packed(g, kernel.dtype).span(),
                           span_of(saved_of<Array>(call)), Packed(dots, dots.dtype()).span(),
                           span_of(dq), span_of(dk), span_of(dv)});
  return {dq, dk, dv};
}

ops::Values push_attention(const ops::Invocation& call, const ops::Values& tangents) {
  const AttentionOperands x = operands_of(call);
  if (array_at(call.results, 0)->size() == 0 || x.value.size() == 0) return {};
  return {push_in_blocks(x, option_of<AttentionForm>(call), tangents)};
}

constexpr Derivative attention_derivative{pull_attention, push_attention};
const Primitive attend_op("attend", {.dtypes = takes::real_floats, .promoted = {0, 2}},
                          attention_shape, run_attention, nullptr, attention_derivative);

/// `x` with its heads, at dimension -3, as [groups, heads / groups]; or as [1, 1] if it has one.
Array in_groups(const Array& x, i64 groups) {
  if (x.ndim() < 3) return x;
  const i64 heads = x.shape()[-3];
  const Shape split = heads == 1 ? Shape{1, 1} : Shape{groups, heads / groups};
  return reshape(x, with_axes(x.shape(), x.ndim() - 3, 1, split));
}

Array checked_mask(const Array& mask, const Shape& scores) {
  if (mask.dtype() != DType::bool_ && (!is_floating(mask.dtype()) || is_complex(mask.dtype()))) {
    fail("{}: attn_mask must be bool or real floating, not {}", name, mask.dtype());
  }
  if (try_broadcast(mask.shape(), scores) != scores) {
    fail("{}: attn_mask {} does not broadcast to the scores' {}", name, mask.shape(), scores);
  }
  return reshape(mask, with_rank(mask.shape(), scores.size()));
}

/// Broadcasts and promotes the operands for the primitive.
Array attend(const AttentionOperands& x, const AttentionForm& form) {
  std::optional<Shape> batch = try_broadcast(x.query.shape().first(-2), x.key.shape().first(-2));
  if (batch) batch = try_broadcast(*batch, x.value.shape().first(-2));
  if (!batch) {
    fail("{}: the batches of {}, {} and {} do not broadcast", name, x.query.shape(), x.key.shape(),
         x.value.shape());
  }
  const DType dtype =
      promote(Promotion::to_floats,
              result_type(result_type(x.query.dtype(), x.key.dtype()), x.value.dtype()));
  const auto whole = [&](const Array& own) {
    const Shape shape = extend(*batch, {own.shape()[-2], own.shape()[-1]});
    return shape == own.shape() ? own.astype(dtype) : broadcast_to(own.astype(dtype), shape);
  };
  std::optional<Array> mask;
  if (x.mask)
    mask = checked_mask(*x.mask, extend(*batch, {x.query.shape()[-2], x.key.shape()[-2]}));
  return apply(attend_op, whole(x.query), whole(x.key), whole(x.value), mask, form);
}

/// Gives each head of the keys a dimension along which it is broadcast to its queries' heads.
Array attend_in_groups(const AttentionOperands& x, const AttentionForm& form) {
  const auto heads = [](const Array& own) { return own.ndim() < 3 ? 0 : own.shape()[-3]; };
  const i64 groups = heads(x.key);
  if (groups == 0 || heads(x.value) != groups || heads(x.query) == 0 ||
      heads(x.query) % groups != 0) {
    fail("{}: key {} and value {} need one count of heads, which divides that of query {}", name,
         x.key.shape(), x.value.shape(), x.query.shape());
  }
  AttentionOperands split{
      in_groups(x.query, groups), in_groups(x.key, groups), in_groups(x.value, groups), {}};
  if (x.mask) {
    if (heads(*x.mask) > 1 && heads(*x.mask) != heads(x.query)) {
      fail("{}: attn_mask {} does not suit the heads of query {}", name, x.mask->shape(),
           x.query.shape());
    }
    split.mask = in_groups(*x.mask, groups);
  }
  const Array y = attend(split, form);
  return reshape(y, with_axes(y.shape(), y.ndim() - 4, 2, {heads(x.query)}));
}

/// A generator of the call's own, whose seed is the next draw of `parent`.
random::Generator own_generator(random::Generator* parent, const Device& device) {
  refuse_capture("attention with dropout takes its seed on the host");
  if (parent == nullptr || inferring()) return fresh_generator(device);
  const Unobserved constant;
  const std::vector<u32> words = parent->bits({2}).to_vector<u32>();
  return random::Generator(u64{words[0]} << 32 | words[1], {device});
}

const Composite attention_op(
    "nn.scaled_dot_product_attention",
    {.dtypes = takes::real_floats, .promoted = {0, 2}, .needs = MapOp::exp}, [](Samples& s) {
      const Array query = s.array({2, 9, 3}, -1, 1);
      const Array key = s.array({2, 5, 3}, -1, 1);
      const Array value = s.array({5, 2});
      scaled_dot_product_attention(query, key, value, {.is_causal = true});
      scaled_dot_product_attention(query, key, value, {.attn_mask = s.mask({9, 5})});
      if (!is_floating(s.dtype())) return;
      scaled_dot_product_attention(query, key, value, {.attn_mask = s.vector(5), .scale = 2});
    });

}  // namespace

Array scaled_dot_product_attention(const Array& query, const Array& key, const Array& value,
                                   const AttentionOptions& options) {
  return apply(attention_op, {query, key, value, options.attn_mask}, [&] {
    if (query.ndim() < 2 || key.ndim() < 2 || value.ndim() < 2 ||
        query.shape()[-1] != key.shape()[-1] || key.shape()[-2] != value.shape()[-2]) {
      fail("{}: needs query [..., m, d], key [..., n, d] and value [..., n, e], not {}, {} and {}",
           name, query.shape(), key.shape(), value.shape());
    }
    require_probability(name, options.dropout_p);
    const auto depth = static_cast<double>(larger<i64>(query.shape()[-1], 1));
    AttentionForm form{options.scale.value_or(1 / std::sqrt(depth)), options.is_causal,
                       options.dropout_p};
    if (form.dropout > 0) form.rng = own_generator(options.rng, query.device());
    const AttentionOperands operands{query, key, value, options.attn_mask};
    return options.enable_gqa ? attend_in_groups(operands, form) : attend(operands, form);
  });
}

}  // namespace tercet::nn
