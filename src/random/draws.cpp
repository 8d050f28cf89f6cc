#include "random/draws.hpp"

#include <limits>

#include "backend/interface/shortcuts.hpp"
#include "core/fail.hpp"
#include "op/observer.hpp"
#include "runtime/faults.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::random {

using namespace detail;

namespace {

// What a graph adds to the seed of a draw between replays. It is odd, so none comes again.
constexpr i64 replay_step = 0x5851f42d4c957f2d;

double largest(DType dtype) {
  return dtype == DType::float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

DType dtype_of_operand(const Operand& x) {
  return x.array() != nullptr ? x.array()->dtype() : x.scalar().dtype();
}

bool goes_to_vendor(const Backend& on, const Draw& draw) {
  return settings().provider == Provider::vendor && on.kind() == DeviceKind::cuda &&
         draw.distribution < Distribution::integers && draw.distribution != Distribution::laplace;
}

Array draw_by_vendor(const OpContext& call, Draw draw) {
  if (draw.engine != Engine::philox) {
    fail<Unsupported>("{}: cuRAND has only Philox of these generators; use the provider native",
                      TracedCall::outermost());
  }
  const i64 size = element_count(call.shape());
  // cuRAND makes normal values in pairs.
  const Array x = allocate(call.on(), call.dtype(), {round_up(size, 2)});
  draw.out = span_of(x);
  cuda::draw_with_vendor(call.on(), draw);
  const bool is_uniform = draw.distribution == Distribution::uniform;
  if (is_uniform || draw.distribution == Distribution::exponential) {
    // Its uniform values include 1 instead of 0.
    x.assign(is_uniform ? x - floor(x) : 0 - log(x));
    if (draw.scale != 1) x *= draw.scale;
    if (draw.shift != 0) x += draw.shift;
  }
  return reshape(x.slice(0, {0, size}), call.shape());
}

void draw_shape(OpContext& call, DType /*dtype*/, const Device& /*device*/,
                const std::vector<Array>& /*parameters*/, Generator* /*generator*/,
                const Draw& /*draw*/, const Shape& shape) {
  call.gives(shape);
}

/// The one or two `parameters`, if there are any, have the shape of the result.
Array run_draw(const OpContext& call, DType /*dtype*/, const Device& /*device*/,
               const std::vector<Array>& parameters, Generator* generator, Draw draw,
               const Shape& shape) {
  Backend& on = call.on();
  Array out = call.allocate();
  draw.engine = static_cast<Engine>(generator->algorithm());
  draw.stream = {generator->seed(), Draws::skip(*generator)};
  if (out.size() == 0) return out;
  if (goes_to_vendor(on, draw)) {
    out = {};
    return draw_by_vendor(call, draw);
  }
  if (!parameters.empty()) {
    draw.shape = shape;
    draw.a = tensor_of(parameters.front());
    draw.b = tensor_of(parameters.back());
    Strides order = contiguous_strides(shape);
    simplify_loops(draw.shape, std::array{&order, &draw.a.strides, &draw.b.strides});
  }
  draw.out = span_of(out);
  run_seeded(on, draw.stream.seed, [&](const Span& seed) {
    draw.seed = seed;
    on.run(draw);
  });
  return out;
}

const Primitive draw_op("draw", {.promoted = {0, 0}, .no_derivative = jumps_with_parameters},
                        draw_shape, run_draw);

}  // namespace

DType counting_dtype(const Device& device) {
  return backend_of(device).holds(DType::float64) ? DType::float64 : DType::float32;
}

Range finite(DType dtype) { return {-largest(dtype), largest(dtype)}; }
Range scales(DType dtype) { return {0, largest(dtype)}; }
Range shapes(DType dtype) {
  return dtype == DType::float32 ? Range{1e-30, 1e30} : Range{1e-300, 1e300};
}
Range counts(DType dtype) { return {0, 0.5 / epsilon(dtype)}; }

void require_all(const Array& holds, const std::string& message) {
  if (inferring()) return;
  const Unobserved unobserved;
  if (!defers_checks()) {
    if (!all(holds).item<bool>()) throw ArgumentError(message);
    return;
  }
  // A failure is the index 1 into an axis of size 1.
  Backend& on = backend_of(holds);
  const auto [fault, number] = defer_check(on, [message] { throw ArgumentError(message); });
  const Array index = logical_not(all(holds)).astype(DType::int64);
  const Array unused = allocate(on, DType::int64, {});
  on.run(WrapIndices{span_of(index), 0, 1, span_of(unused), {fault, 0, DType::int32, 1}, number});
}

void run_seeded(Backend& on, u64 seed, FunctionRef<void(const Span&)> run) {
  if (Recording::active() == nullptr) return run({});
  if (!defers_checks()) refuse_capture("every replay would repeat its numbers");
  const Array stored = [&] {
    const Unrecorded once;
    return allocate_filled(on, DType::int64, {1}, static_cast<i64>(seed));
  }();
  run(span_of(stored));
  stored += replay_step;
}

Array make_draw(Generator& generator, const Draw& draw, const Shape& shape, DType dtype,
                const std::vector<Array>& parameters) {
  return apply(draw_op, dtype, generator.device(), parameters, &generator, draw, shape);
}

Parameter Request::take(const char* what, const Operand& given, Range range) {
  if (is_complex(dtype_of_operand(given))) fail("{}: {} must be real", name_, what);
  const auto check = [&](double value) {
    if (value >= range.low && value <= range.high) return value;
    fail("{}: {} is {}, not in [{}, {}]", name_, what, value, range.low, range.high);
  };
  if (given.array() == nullptr) return {check(given.scalar().value().real())};

  Array x = given.array()->astype(options_.dtype);
  const std::optional<Shape> both = try_broadcast(x.shape(), shape_);
  if (!both || (options_.shape && both != options_.shape)) {
    fail("{}: cannot broadcast {} {} to {}", name_, what, x.shape(), shape_);
  }
  shape_ = *both;
  least_ = range.low;
  if (defers_checks()) {
    const Array inside = greater_equal(x, range.low) & less_equal(x, range.high);
    require_all(inside, fmt::format("{}: {} in a graph was not in [{}, {}]", name_, what, range.low,
                                    range.high));
    x = where(inside, x, larger(range.low, 1.0));
  } else if (x.size() > 0 && !inferring()) {
    least_ = check(min(x).item<double>());
    check(max(x).item<double>());
  }
  return {0, x.to_device(generator_.device())};
}

Parameter Request::take_trials(const Operand& given) {
  if (is_floating(dtype_of_operand(given))) fail("{}: n must be an integer", name_);
  return take("n", given, counts(options_.dtype));
}

Array Request::spread(const Parameter& x) const {
  Backend& on = backend_of(generator_.device());
  return broadcast_to(x.array ? *x.array : allocate_filled(on, options_.dtype, {}, x.number),
                      shape_);
}

Array Request::draw(Distribution distribution, std::initializer_list<Parameter> parameters,
                    const Stretch& stretch) {
  std::vector<Array> arrays;
  for (const Parameter& x : parameters) arrays.push_back(spread(x));
  // The kernel applies numbers. Arrays come after it, and so have derivatives.
  const auto& [scale, shift] = stretch;
  const Draw draw{.distribution = distribution,
                  .scale = scale.array ? 1 : scale.number,
                  .shift = scale.array || shift.array ? 0 : shift.number};
  Array x = make_draw(generator_, draw, shape_, options_.dtype, arrays);
  if (scale.array) x *= *scale.array;
  if (shift.array || draw.shift != shift.number) x += shift.operand();
  return x;
}

}  // namespace tercet::random
