#include "autodiff/differentiator.hpp"

#include <algorithm>

#include "autodiff/rules.hpp"
#include "autodiff/shadow.hpp"
#include "core/fail.hpp"
#include "tercet/storage_order.hpp"

namespace tercet::detail {

namespace {

/// What an entry weighs besides its buffer's bytes, so that many small ones are not counted often.
constexpr i64 entry_bytes = 1024;

bool share_a_buffer(const Array* a, const Array& b) {
  return a != nullptr && Internals::buffer(*a) == Internals::buffer(b);
}

}  // namespace

bool is_alias(const ops::Invocation& call, const Array& result) {
  const auto is_operand = [&](const ops::Value& x) { return share_a_buffer(data_of(x), result); };
  const auto is_written = [&](const Array& x) { return share_a_buffer(&x, result); };
  return std::ranges::any_of(call.operands, is_operand) &&
         std::ranges::none_of(call.written, is_written);
}

bool is_differentiated(const Array& x) {
  const Buffer& buffer = *Internals::buffer(x);
  return buffer.is_tracked() && is_differentiable(&x) && thread_state().watch.tracks(buffer);
}

ops::Value own_copy(const ops::Value& x) {
  const Array* data = data_of(x);
  if (data == nullptr) return x;
  return with_data(x, data->copy(storage_order(*data)));
}

ops::Value form_of(const ops::Value& x) {
  const Array* data = data_of(x);
  if (data == nullptr) return x;
  return with_data(x, ops::placeholder(data->shape(), data->dtype(), data->device()));
}

ops::Value zeros_like_value(const ops::Value& x) {
  const Array* data = data_of(x);
  if (data == nullptr) return {};
  return with_data(x, allocate_filled(owner_of(*data), data->dtype(), data->shape(), 0));
}

void refuse_stale(const ops::Invocation& call) {
  fail("{}: an array that its derivative needs was written to after the call; write to a copy",
       call.name);
}

void Differentiator::as_itself(FunctionRef<void()> work) {
  Watch older = thread_state().watch;
  older.observer = outer();
  const WatchScope scope(older);
  work();
}

Differentiator::~Differentiator() {
  for (const auto& [address, entry] : tracked_) {
    if (const std::shared_ptr<Buffer> buffer = entry.buffer.lock()) buffer->end_tracking();
  }
}

Differentiator::Variable Differentiator::variable_of(const Array* x) const {
  if (!is_differentiable(x)) return constant;
  const auto found = tracked_.find(Internals::buffer(*x).get());
  return found != tracked_.end() ? found->second.variable : constant;
}

Differentiator::Variable Differentiator::track(const Array& x) {
  if (const Variable known = variable_of(&x); known != constant) return known;
  if (weight_ > live_weight_ + live_weight_ / 2) drop_dead_entries();
  const std::shared_ptr<Buffer>& buffer = Internals::buffer(x);
  const i64 weight = buffer->bytes() + entry_bytes;
  tracked_.emplace(buffer.get(), Entry{buffer, count_, weight});
  buffer->begin_tracking(&thread_state());
  weight_ += weight;
  return count_++;
}

void Differentiator::drop_dead_entries() {
  std::erase_if(tracked_, [&](const auto& item) {
    const Entry& entry = item.second;
    if (!entry.buffer.expired()) return false;
    weight_ -= entry.weight;
    forget(entry.variable);
    return true;
  });
  live_weight_ = weight_;
}

void Differentiator::before_write(const ops::Invocation* call, const Array& target) {
  if (call == nullptr || call->kind != ops::Kind::primitive) return;
  if (call->written.size() == 1) overwritten_.clear();
  const Derivative* rules = call->operation->derivative;
  const auto is_variable = [&](const ops::Value& x) { return variable_of(data_of(x)) != constant; };
  if (rules == nullptr || std::ranges::none_of(call->operands, is_variable)) return;
  for (std::size_t i = 0; i < call->operands.size(); ++i) {
    const Array* x = data_of(call->operands[i]);
    if (x == nullptr || !has_bit(rules->reads.operands, i)) continue;
    if (share_a_buffer(x, target) || Internals::buffer(*x)->is_exposed()) {
      overwritten_.emplace_back(i, with_data(call->operands[i], snapshot(*x)));
    }
  }
}

void Differentiator::after(const ops::Invocation& call) {
  if (call.kind != ops::Kind::primitive) return;
  std::vector<bool> wanted;
  for (const ops::Value& x : call.operands) wanted.push_back(variable_of(data_of(x)) != constant);
  if (std::ranges::count(wanted, true) == 0) return;

  std::vector<bool> made;
  bool only_aliases = !call.results.empty();
  for (const ops::Value& result : call.results) {
    const Array* x = data_of(result);
    const bool alias = x != nullptr && is_alias(call, *x);
    only_aliases = only_aliases && alias;
    made.push_back(!alias && is_differentiable(x));
  }
  const Operation& op = *call.operation;
  if (op.derivative == nullptr && !op.no_derivative.is_zero && !only_aliases) {
    fail<Unsupported>(
        "{} cannot be differentiated: {}. To take its results for constants, pass it "
        "stop_gradient(x)",
        op.name, op.no_derivative.reason);
  }
  if (std::ranges::count(made, true) == 0 || (op.derivative == nullptr && call.written.empty()))
    return;

  ops::Invocation own = call;
  own.wanted = std::move(wanted);
  step(std::move(own), op.derivative, made);
}

ops::Values Differentiator::operands_before(const ops::Invocation& call) {
  ops::Values operands = call.operands;
  if (call.written.empty()) return operands;
  for (const auto& [position, old] : std::exchange(overwritten_, {})) operands[position] = old;
  return operands;
}

}  // namespace tercet::detail

bool tercet::ops::carries_derivative(const Array& x) { return detail::is_differentiated(x); }
