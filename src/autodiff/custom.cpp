// Functions of the user's that a differentiation takes as one step: checkpoints, and those with
// rules of their own.

#include <algorithm>
#include <cmath>
#include <span>

#include "autodiff/dependents.hpp"
#include "autodiff/given.hpp"
#include "autodiff/rules.hpp"
#include "autodiff/tape.hpp"
#include "core/fail.hpp"
#include "runtime/recording.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::autodiff {

using namespace detail;
using flat::Function;
using flat::Linearization;
using ops::Values;

namespace {

struct Step {
  Function function;
  std::function<Linearization(const Values&)> linearize{};
  std::function<Values(const Values&, const Values&)> tangents{};
  /// Of a checkpoint, once it has run.
  std::shared_ptr<std::size_t> result_count = std::make_shared<std::size_t>();
};

bool any_differentiated(const Values& values) {
  return std::ranges::any_of(values, [](const ops::Value& x) {
    return data_of(x) != nullptr && is_differentiated(*data_of(x));
  });
}

/// The function must not get the caller's arrays, whose use would count as a capture.
Values copies_of(Values values) {
  const Unobserved unobserved;
  for (ops::Value& x : values) x = own_copy(x);
  return values;
}

/// A result that shares memory with anything else could be changed through that.
Values own_results(Values values) {
  for (ops::Value& x : values) {
    const Array* data = data_of(x);
    if (data != nullptr && !(is_sole_owner(*data) && Layout(*data).is_whole())) x = own_copy(x);
  }
  return values;
}

/// Calls `function` on copies, and throws if it writes to one: the caller would not see that.
template <class Result>
Result call_on_copies(const char* caller, const std::function<Result(const Values&)>& function,
                      const Values& arguments) {
  const Values copies = copies_of(arguments);
  Result result = function(copies);
  for (const ops::Value& x : copies) {
    if (data_of(x) != nullptr && ops::write_count(*data_of(x)) > 0) {
      fail<Unsupported>("{}: the function writes to an argument; write to a copy", caller);
    }
  }
  return result;
}

/// Throws unless a second run of a function gave the `results` of the first, to half the digits.
void require_repeated(std::string_view caller, std::span<const ops::Value> results,
                      const Values& again) {
  const Unobserved unobserved;
  const auto agree = [](const ops::Value& first, const ops::Value& second) {
    const Array* a = data_of(first);
    const Array* b = data_of(second);
    if (a == nullptr || b == nullptr) return a == b;
    if (a->shape() != b->shape() || a->dtype() != b->dtype()) return false;
    if (!is_differentiable(a) || Recording::active() != nullptr || inferring()) return true;
    const double rounding = std::exp2(-2.5 * static_cast<double>(itemsize(real_dtype(a->dtype()))));
    const Array size = max(where(isfinite(*a), abs(*a), 0));
    return !any(greater(abs(*a - *b), size * rounding)).item<bool>();
  };
  if (std::ranges::equal(results, again, agree)) return;
  fail(
      "{}: the function gave other values when it was called again for the derivative. Pass it "
      "random numbers, and any variable that changes later, as arguments",
      caller);
}

void refuse_captures(const ops::Invocation& call) {
  if (call.captured.empty()) return;
  fail<Unsupported>(
      "{}: the function reads an outside array that is being differentiated, of which "
      "its rule says nothing; pass that as an argument",
      call.name);
}

constexpr auto any_shape = [](OpContext& /*call*/, const Values& /*arguments*/,
                              const Step& /*step*/) {};
constexpr Facts step_facts{.any_device = true, .captures = true};

Values run_function(const OpContext& call, const Values& arguments, const Step& step) {
  return own_results(call_on_copies(call.name(), step.function, arguments));
}

/// Gives the function's results, and then all else that it made and left behind. The tape thus
/// notices if a derivative flows through any of that.
Values run_checkpoint(const OpContext& call, const Values& arguments, const Step& step) {
  Dependents dependents;
  const Function watched = [&](const Values& copies) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
      const Array* x = data_of(arguments[i]);
      if (x != nullptr && Internals::buffer(*x)->is_tracked()) dependents.add(*data_of(copies[i]));
    }
    return step.function(copies);
  };
  Values results = own_results(call_on_copies(call.name(), watched, arguments));
  *step.result_count = results.size();
  call.save(dependents.inputs());
  for (const ops::Value& x : dependents.survivors(results)) results.push_back(x);
  return results;
}

[[noreturn]] void refuse_survivors() {
  fail<Unsupported>(
      "checkpoint: the function passes values out other than by returning them, and their "
      "derivative would be lost");
}

Function repeated_function(const ops::Invocation& call) {
  return [&call](const Values& arguments) {
    const Step& step = option_of<Step>(call);
    Values again = step.function(arguments);
    require_repeated(call.name, std::span(call.results).first(*step.result_count), again);
    return again;
  };
}

Values pull_checkpoint(const ops::Invocation& call, const Values& cotangents) {
  if (std::ranges::any_of(saved_of<std::vector<Reading>>(call), &Reading::is_stale))
    refuse_stale(call);
  // A function that caches what it made reads that in its second call, as if it were a constant.
  ops::Invocation again = call;
  for (std::size_t i = *option_of<Step>(call).result_count; i < cotangents.size(); ++i) {
    if (data_of(cotangents[i]) != nullptr) refuse_survivors();
    const Array& survivor = *array_at(call.results, static_cast<int>(i));
    if (ops::write_count(survivor) > 0) continue;
    again.operands.emplace_back(survivor);
    again.captured.push_back({survivor, 0});
    if (!again.wanted.empty()) again.wanted.push_back(true);
  }
  Values gradients = pull_through(again, repeated_function(call), cotangents);
  for (; gradients.size() > call.operands.size(); gradients.pop_back()) {
    if (data_of(gradients.back()) != nullptr) refuse_survivors();
  }
  return gradients;
}

constexpr Derivative checkpoint_derivative{
    pull_checkpoint, [](const ops::Invocation& call, const Values& tangents) {
      if (call.results.size() > *option_of<Step>(call).result_count) refuse_survivors();
      return push_through(call, repeated_function(call), tangents);
    }};
const Primitive checkpoint_op("checkpoint", step_facts, any_shape, run_checkpoint, nullptr,
                              checkpoint_derivative);

Values run_linearized(const OpContext& call, const Values& arguments, const Step& step) {
  Linearization found = call_on_copies(call.name(), step.linearize, arguments);
  call.save(std::move(found.pullback));
  return own_results(std::move(found.values));
}

/// `given` with zeros in place of the empty ones, which a user's rule should not have to expect.
Values filled(Values given, const Values& primals) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    given[i] = data_of(given[i]) != nullptr ? own_copy(given[i]) : zeros_like_value(primals[i]);
  }
  return given;
}

Values pull_by_rule(const ops::Invocation& call, const Values& cotangents) {
  refuse_captures(call);
  Function pullback = saved_of<Function>(call);
  // An outer differentiation must see how the pullback came of the arguments.
  if (any_differentiated(call.operands)) {
    Linearization again = option_of<Step>(call).linearize(call.operands);
    require_repeated(call.name, call.results, again.values);
    pullback = std::move(again.pullback);
  }
  return checked_derivatives("custom_vjp", "gradient", pullback(filled(cotangents, call.results)),
                             call.operands);
}

constexpr Derivative custom_vjp_derivative{pull_by_rule, transpose_vjp};
const Primitive custom_vjp_op("custom_vjp", step_facts, any_shape, run_linearized, nullptr,
                              custom_vjp_derivative);

Values push_by_rule(const ops::Invocation& call, const Values& tangents) {
  refuse_captures(call);
  const Values found =
      option_of<Step>(call).tangents(call.operands, filled(tangents, call.operands));
  return checked_derivatives("custom_jvp", "tangent", found, call.results);
}

constexpr Derivative custom_jvp_derivative{transpose_jvp, push_by_rule, reads::operands};
const Primitive custom_jvp_op("custom_jvp", step_facts, any_shape, run_function, nullptr,
                              custom_jvp_derivative);

const Primitive stop_gradient_op("autodiff.stop_gradient",
                                 {.dtypes = takes::stored,
                                  .fusible = true,
                                  .no_derivative = {"its result is a constant by definition",
                                                    true}},
                                 like_first, [](const OpContext& /*call*/, const Array& x) {
                                   const Unobserved unobserved;
                                   return std::get<Array>(own_copy(x));
                                 });

}  // namespace

Array stop_gradient(const Array& x) { return apply(stop_gradient_op, x); }

SparseMatrix stop_gradient(const SparseMatrix& a) { return a.with_values(stop_gradient(a.data())); }

Array constant(const std::function<Array()>& compute) {
  const Unobserved unobserved;
  return compute().copy();
}

Values flat::checkpoint(const Function& function, const Values& arguments) {
  if (!Tape::is_recording()) return function(arguments);
  const Step step{function};
  Values results = apply(checkpoint_op, arguments, step);
  results.resize(*step.result_count);
  return results;
}

Values flat::custom_vjp(const Function& function,
                        const std::function<Linearization(const Values&)>& linearize,
                        const Values& arguments) {
  if (!any_differentiated(arguments)) return function(arguments);
  return apply(custom_vjp_op, arguments, Step{function, linearize});
}

Values flat::custom_jvp(const Function& function,
                        const std::function<Values(const Values&, const Values&)>& rule,
                        const Values& arguments) {
  if (!any_differentiated(arguments)) return function(arguments);
  return apply(custom_jvp_op, arguments, Step{function, {}, rule});
}

}  // namespace tercet::autodiff
