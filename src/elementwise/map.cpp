#include "elementwise/map.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "array/checks.hpp"
#include "array/fusion/chain.hpp"
#include "array/fusion/formula.hpp"
#include "array/storage.hpp"
#include "autodiff/rules.hpp"
#include "backend/interface/arrays.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "elementwise/compare.hpp"
#include "elementwise/derivative.hpp"
#include "elementwise/tidy.hpp"
#include "op/apply.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/special.hpp"
#include "tercet/storage_order.hpp"

namespace tercet {

using namespace detail;

namespace {

void require_numbers_fit(const OpContext& call, const Operand& a, const Operand& b) {
  for (const Operand* x : {&a, &b}) {
    if (x->array() == nullptr) require_representable(call.name(), x->scalar(), call.dtype());
  }
}

Shape broadcast_shape(const char* operation, std::initializer_list<const Array*> operands) {
  Shape shape;
  for (const Array* x : operands) {
    if (x == nullptr) continue;
    const std::optional<Shape> both = try_broadcast(shape, x->shape());
    if (!both) {
      fail("{}: shapes {} and {} do not broadcast", operation, shape, x->shape());
    }
    shape = *both;
  }
  return shape;
}

/// An input of a map, with the converted copy that it may refer to.
struct HeldInput {
  std::optional<Array> array{};
  Input input{};
};

HeldInput prepare(const Operand& operand, DType dtype, const Array& out, bool may_overlap) {
  if (operand.array() == nullptr) {
    Strides still = out.strides();
    for (int d = 0; d < still.size(); ++d) still[d] = 0;
    return {.input = {{.dtype = dtype, .strides = still}, to_constant(operand.scalar(), dtype)}};
  }
  Array x = operand.array()->astype(dtype);
  if (may_overlap) x = safe_to_read(x, out);
  x = broadcast_to(x, out.shape());
  return {x, {tensor_of(x)}};
}

// At run time, `info_of` would build its whole table on the stack.
#define TERCET_LIST_INFO(name, ...) info_of(MapOp::name),
constexpr MapInfo map_infos[] = {TERCET_MAPS(TERCET_LIST_INFO)};
#undef TERCET_LIST_INFO

struct MapRequest {
  MapOp op;
  /// Null for a new result.
  const Array* out;

  const MapInfo& info() const { return map_infos[static_cast<int>(op)]; }
  /// The dtype of the values that come of operands of `dtype`.
  DType given(DType dtype) const {
    if (info().gives == Gives::boolean) return DType::bool_;
    return info().gives == Gives::real ? real_dtype(dtype) : dtype;
  }
};

/// The array that a map writes to, or null. It is the last argument, so that the inputs have the
/// same positions among the operands with it and without.
struct Target {
  const Array* out;

  friend void list_arrays(Operands& list, const Target& target) {
    if (target.out != nullptr) list.add(*target.out);
  }
};

void map_shape(OpContext& call, const MapRequest& request, const Operand& a, const Operand& b) {
  const DType given = request.given(call.dtype());
  const Array* out = request.out;
  give_broadcast(call, out != nullptr ? out->dtype() : given, {a.array(), b.array()});
  if (request.info().takes != Takes::truths) require_numbers_fit(call, a, b);
  if (request.op == MapOp::pow && is_integer(given) && b.scalar().value().real() < 0) {
    fail("pow: {} has no negative powers; convert to a floating type", given);
  }
  if (out == nullptr) return;
  require_writable(call.name(), *out);
  if (out->shape() != call.shape() || kind_of(out->dtype()) < kind_of(given)) {
    fail("{}: the result, {} {}, does not go into {} {}", call.name(), given, call.shape(),
         out->dtype(), out->shape());
  }
}

Array run_map(const OpContext& call, const MapRequest& request, const Operand& a,
              const Operand& b) {
  const auto [op, out] = request;
  const DType dtype = call.dtype();
  const DType given = request.given(dtype);
  if (given == DType::bool_ && out == nullptr && dtype == DType::float64) {
    if (const auto result = compare_without_doubles(op, a, b)) return *result;
  }
  if (out != nullptr && out->dtype() != given) {
    copy_into(apply_map(op, a, b), *out);
    return *out;
  }

  const Shape& shape = call.shape();
  const Array& first = a.array() != nullptr ? *a.array() : *b.array();
  const Array& last = b.array() != nullptr ? *b.array() : first;
  Backend& on = call.on();
  if (defers(shape) && (out == nullptr || is_deferred(*out))) {
    const Formula::Pointer left = formula_of(a, dtype, on);
    auto formula = std::make_shared<Formula>(
        FusedStep{FusedStep::map, given, op}, shape,
        std::vector{left, request.info().inputs == 2 ? formula_of(b, dtype, on) : left});
    if (out == nullptr) return deferred(std::move(formula));
    // Reading another view of `out` has computed it.
    if (is_deferred(*out)) {
      redefine(*out, std::move(formula));
      return *out;
    }
  }
  Array result = out != nullptr ? *out : call.allocate(0, storage_order(first));
  if (result.size() == 0) return result;
  // Operands that are laid out as the result need no views, which would double a small call's time.
  const auto plain = [&](const Operand& x) {
    return x.array() != nullptr && x.array()->dtype() == dtype && x.array()->shape() == shape &&
           x.array()->is_contiguous();
  };
  if (out == nullptr && plain(a) && plain(b)) {
    const auto line = [](const Array& x) {
      const Span span = span_of(x);
      return Tensor{span.buffer, span.offset, span.dtype, {1}};
    };
    on.run(Map{op, {result.size()}, line(result), {line(first)}, {line(last)}});
    return result;
  }
  const HeldInput left = prepare(a, dtype, result, out != nullptr);
  const HeldInput right =
      request.info().inputs == 2 ? prepare(b, dtype, result, out != nullptr) : left;
  Map map{op, shape, tensor_of(result), left.input, right.input};
  simplify_loops(map.shape,
                 std::array{&map.out.strides, &map.a.tensor.strides, &map.b.tensor.strides});
  std::optional<Uninterrupted> in_place;
  if (out != nullptr) in_place.emplace();
  on.run(map);
  return result;
}

/// Calls `function` on a `MapRequest` and two inputs. A map of one operand has it on both sides.
template <auto function>
struct OfAnyMap {
  auto operator()(auto& call, const Operand& a, const Operand& b, MapOp op, Target target) const {
    return function(call, {op, target.out}, a, b);
  }
  auto operator()(auto& call, const Operand& a, MapOp op, Target target) const {
    return function(call, {op, target.out}, a, a);
  }
};

/// A `Primitive` keeps the address of its rules. This lets maps without any have the same type.
struct RulesIfAny {
  const Derivative* rules;

  const Derivative* operator&() const { return rules; }
};

using MapPrimitive = Primitive<OfAnyMap<map_shape>, OfAnyMap<run_map>, RulesIfAny>;

void sample_map(Samples& s, MapOp op) {
  const bool within_one =
      op == MapOp::asin || op == MapOp::acos || op == MapOp::atanh || op == MapOp::erfinv;
  const Array a = within_one ? s.matrix(2, 4) : s.array({2, 4}, 1.1, 3.9);
  apply_map(op, a, MapRequest{op, nullptr}.info().inputs == 1 ? a : s.array({4}, 1.1, 3.9));
}

MapPrimitive map_primitive(const char* name, MapOp op, SampleCalls samples,
                           const Derivative* derivative) {
  // In the order of `Takes`.
  constexpr DTypeRule rules[] = {takes::anything,     takes::numbers, takes::reals,
                                 takes::real_numbers, takes::floats,  takes::real_floats,
                                 takes::integers,     takes::bits,    takes::truths};
  const MapInfo& info = MapRequest{op, nullptr}.info();
  // Distributions of random numbers have two of these names too, so each has an alias.
  const Facts facts{.aliases = info.name,
                    .dtypes = takes::widening_float8(rules[static_cast<int>(info.takes)]),
                    .needs = op,
                    .fusible = true,
                    .no_derivative = reasons::discrete};
  return {name, facts, {}, {}, samples, RulesIfAny{derivative}};
}

#define TERCET_PRIVATE(name, ...) \
  map_primitive(#name, MapOp::name, nullptr, derivative_of(MapOp::name)),
#define TERCET_LISTED(text, name)                                        \
  map_primitive(                                                         \
      text, MapOp::name, [](Samples& s) { sample_map(s, MapOp::name); }, \
      derivative_of(MapOp::name)),
#define TERCET_PUBLIC(name, ...) TERCET_LISTED(#name, name)
#define TERCET_SPECIAL(name, ...) TERCET_LISTED("special." #name, name)
/// In the order of `MapOp`.
const MapPrimitive map_ops[] = {TERCET_PRIVATE_MAPS(TERCET_PRIVATE) TERCET_PUBLIC_MAPS(
    TERCET_PUBLIC) TERCET_SPECIAL_MAPS(TERCET_SPECIAL)};
const MapPrimitive times_number_op =
    map_primitive("multiply", MapOp::multiply, nullptr, &scaling_derivative);
const MapPrimitive over_number_op =
    map_primitive("divide", MapOp::divide, nullptr, &scaling_derivative);

const MapPrimitive& primitive_for(MapOp op, const Operand& a, const Operand& b) {
  if (op == MapOp::multiply && (a.array() == nullptr || b.array() == nullptr))
    return times_number_op;
  if (op == MapOp::divide && b.array() == nullptr) return over_number_op;
  return map_ops[static_cast<int>(op)];
}

bool is_variable(const std::optional<Operand>& x) {
  return x && x->array() != nullptr && is_differentiated(*x->array());
}

bool is_real_number(const std::optional<Operand>& x) {
  return x && x->array() == nullptr && !is_complex(x->scalar().dtype()) &&
         !std::isnan(x->scalar().value().real());
}

/// `clip` by choices, so that a value at a bound keeps its whole gradient.
Array clip_by_choice(Array x, const std::optional<Operand>& low,
                     const std::optional<Operand>& high) {
  const auto bounded = [&](const Operand& bound, const Array& is_past) {
    if (bound.array() != nullptr) return where(is_past | isnan(*bound.array()), bound, x);
    return std::isnan(bound.scalar().value().real()) ? x + bound : where(is_past, bound, x);
  };
  if (low) x = bounded(*low, less(x, *low));
  if (high) x = bounded(*high, greater(x, *high));
  return x;
}

void where_shape(OpContext& call, const Array& condition, const Operand& a, const Operand& b) {
  give_broadcast(call, call.dtype(), {&condition, a.array(), b.array()});
  require_numbers_fit(call, a, b);
}

Array run_where(const OpContext& call, const Array& condition, const Operand& a, const Operand& b) {
  const Shape& shape = call.shape();
  const DType dtype = call.dtype();
  Backend& on = call.on();
  if (defers(shape)) {
    return deferred(
        std::make_shared<Formula>(FusedStep{FusedStep::where, dtype}, shape,
                                  std::vector{formula_of(condition, DType::bool_),
                                              formula_of(a, dtype, on), formula_of(b, dtype, on)}));
  }
  Array result = call.allocate();
  if (result.size() == 0) return result;
  const HeldInput mask = prepare(condition, DType::bool_, result, false);
  const HeldInput left = prepare(a, dtype, result, false);
  const HeldInput right = prepare(b, dtype, result, false);
  Where job{shape, tensor_of(result), mask.input.tensor, left.input, right.input};
  simplify_loops(job.shape, std::array{&job.out.strides, &job.condition.strides,
                                       &job.a.tensor.strides, &job.b.tensor.strides});
  on.run(job);
  return result;
}

void betainc_shape(OpContext& call, const Operand& a, const Operand& b, const Operand& x) {
  give_broadcast(call, call.dtype(), {x.array(), a.array(), b.array()});
}

Array run_betainc(const OpContext& call, const Operand& a, const Operand& b, const Operand& x) {
  const auto input = [&](const Operand& y) { return formula_of(y, call.dtype(), call.on()); };
  return deferred(std::make_shared<Formula>(FusedStep{FusedStep::betainc, call.dtype()},
                                            call.shape(),
                                            std::vector{input(a), input(b), input(x)}));
}

const Primitive where_op(
    "where", {.dtypes = takes::stored, .promoted = {1, 2}, .fusible = true}, where_shape, run_where,
    [](Samples& s) { where(s.mask({4}), s.matrix(), s.vector()); }, where_derivative);
const Primitive betainc_op(
    "special.betainc",
    {.dtypes = takes::widening_float8(takes::real_floats), .needs = MapOp::beta, .fusible = true},
    betainc_shape, run_betainc, [](Samples& s) { special::betainc(s.vector(), 2, s.matrix()); },
    betainc_derivative);
const Composite angle_op("angle", {.dtypes = takes::floats, .fusible = true},
                         [](Samples& s) { angle(s.matrix()); });
const Composite clip_op("clip", {.dtypes = takes::ordered, .promoted = {0, 0}, .fusible = true},
                        [](Samples& s) { clip(s.matrix(), s.vector(), s.vector()); });

}  // namespace

void detail::give_broadcast(OpContext& call, DType dtype,
                            std::initializer_list<const Array*> operands) {
  const Array* first = nullptr;
  for (const Array* x : operands) {
    if (first == nullptr) {
      first = x;
    } else if (x != nullptr && x != first && x->shape() != first->shape()) {
      return call.gives(broadcast_shape(call.name(), operands), dtype);
    }
  }
  if (first == nullptr) fail("{}: needs an array among its operands", call.name());
  call.gives(first->shape(), dtype);
}

Array detail::apply_map(MapOp op, const Operand& a, const Operand& b, const Array* out) {
  if (op == MapOp::pow && a.array() != nullptr && b.array() == nullptr &&
      b.scalar().value() == 2.0) {
    const Array base = a.array()->astype(weak_result_type(a.array()->dtype(), b.scalar().dtype()));
    return apply_map(MapOp::square, base, base, out);
  }
  const MapPrimitive& primitive = primitive_for(op, a, b);
  return inputs_of(op) == 1 ? apply(primitive, a, op, Target{out})
                            : apply(primitive, a, b, op, Target{out});
}

int detail::inputs_of(MapOp op) { return map_infos[static_cast<int>(op)].inputs; }

Array where(const Array& condition, Operand a, Operand b) {
  return apply(where_op, condition, a, b);
}

Array clip(const Array& x, std::optional<Operand> low, std::optional<Operand> high) {
  return apply(clip_op, {x, low, high}, [&] {
    if ((low || high) && (is_differentiated(x) || is_variable(low) || is_variable(high))) {
      return clip_by_choice(x, low, high);
    }
    if (is_real_number(low) && is_real_number(high)) {
      const std::array bounds{low->scalar().value().real(), high->scalar().value().real(), 0.0};
      if (auto clipped = tidied(x, Tidy::clip, bounds)) return *std::move(clipped);
    }
    if (!low) return high ? minimum(x, *high) : x.copy();
    Array raised = maximum(x, *low);
    if (!high) return raised;
    const bool fits =
        high->array() == nullptr && kind_of(high->scalar().dtype()) <= kind_of(raised.dtype());
    return apply_map(MapOp::minimum, raised, *high, fits ? &raised : nullptr);
  });
}

Array angle(const Array& z, bool deg) {
  return apply(angle_op, {z}, [&] {
    const Array radians = is_complex(z.dtype()) ? atan2(imag(z), real(z)) : atan2(0, z);
    return deg ? radians * (180 / std::numbers::pi) : radians;
  });
}

#define TERCET_DEFINE_1(name) \
  Array name(const Array& x) { return apply_map(MapOp::name, x); }
#define TERCET_DEFINE_2(name) \
  Array name(Operand a, Operand b) { return apply_map(MapOp::name, a, b); }
#define TERCET_DEFINE(name, inputs, ...) TERCET_DEFINE_##inputs(name)
TERCET_PUBLIC_MAPS(TERCET_DEFINE)

namespace special {

TERCET_SPECIAL_MAPS(TERCET_DEFINE)

Array betainc(Operand a, Operand b, Operand x) { return apply(betainc_op, a, b, x); }

}  // namespace special

void operator+=(const Array& a, Operand b) { apply_map(MapOp::add, a, b, &a); }
void operator-=(const Array& a, Operand b) { apply_map(MapOp::subtract, a, b, &a); }
void operator*=(const Array& a, Operand b) { apply_map(MapOp::multiply, a, b, &a); }
void operator/=(const Array& a, Operand b) { apply_map(MapOp::divide, a, b, &a); }
void operator%=(const Array& a, Operand b) { apply_map(MapOp::remainder, a, b, &a); }
void operator&=(const Array& a, Operand b) { apply_map(MapOp::bitwise_and, a, b, &a); }
void operator|=(const Array& a, Operand b) { apply_map(MapOp::bitwise_or, a, b, &a); }
void operator^=(const Array& a, Operand b) { apply_map(MapOp::bitwise_xor, a, b, &a); }
void operator<<=(const Array& a, Operand b) { apply_map(MapOp::bitwise_left_shift, a, b, &a); }
void operator>>=(const Array& a, Operand b) { apply_map(MapOp::bitwise_right_shift, a, b, &a); }
void floor_divide_in_place(const Array& a, Operand b) { apply_map(MapOp::floor_divide, a, b, &a); }
void pow_in_place(const Array& a, Operand b) { apply_map(MapOp::pow, a, b, &a); }

}  // namespace tercet
