// The path that every call takes. What only observers need is in observe.cpp.

#include "op/apply.hpp"

#include "core/fail.hpp"
#include "op/observer.hpp"

namespace tercet::detail {

namespace {

thread_local ThreadState state;

using Item = Operands::Item;

/// The device and the dtype that the operands of one call have in common.
struct Common {
  /// Null if nothing names a device.
  Backend* on;
  DType dtype;
  /// Whether `dtype` is that of every operand that it is about.
  bool uniform;
};

Backend* backend_in(const Item& item) {
  return static_cast<Backend*>(const_cast<Runtime*>(&item.as<Runtime>()));
}

/// Throws ArgumentError for operands on different devices.
Common find_common(const Operation& op, const Operands& operands) {
  Backend* first = nullptr;
  Backend* named = nullptr;
  Backend* spare = nullptr;
  std::optional<DType> arrays;
  std::optional<DType> numbers;
  bool mixed = false;
  int position = -1;

  const auto promoted = [&] {
    return position >= op.promoted.first && position <= op.promoted.last;
  };
  const auto add_dtype = [&](DType dtype) {
    if (!promoted()) return;
    const Promotion promotion = op.dtypes.promotion;
    if (promotion == Promotion::to_full_floats) dtype = promote(promotion, dtype);
    const bool differs = arrays && *arrays != dtype;
    mixed = mixed || differs;
    arrays = differs ? result_type(*arrays, dtype) : dtype;
  };
  const auto add = [&](const Array& x) {
    Backend& on = owner_of(x);
    if (first == nullptr) first = &on;
    if (&on != first && !op.any_device) {
      fail("{}: the operands are on {} and {}; move one with to_device", op.label, first->name(),
           on.name());
    }
    add_dtype(x.dtype());
  };

  for (const Item& item : operands) {
    if (item.nested) continue;
    ++position;
    switch (item.kind) {
      case Item::absent:
      case Item::values: break;
      case Item::array: add(item.as<Array>()); break;
      case Item::sparse: add(item.as<SparseMatrix>().data()); break;
      case Item::arrays:
        for (const Array& x : item.as<std::vector<Array>>()) add(x);
        break;
      case Item::sparse_list:
        for (const SparseMatrix& x : item.as<std::vector<SparseMatrix>>()) add(x.data());
        break;
      case Item::scalar:
        if (const DType own = item.as<Scalar>().dtype(); promoted()) {
          numbers = numbers ? weak_result_type(*numbers, own) : own;
        }
        break;
      case Item::device: named = backend_in(item); break;
      case Item::type_on_device:
        if (spare == nullptr) spare = backend_in(item);
        [[fallthrough]];
      case Item::type: add_dtype(item.dtype); break;
    }
  }
  DType dtype = arrays.value_or(numbers.value_or(DType::float64));
  if (arrays && numbers) dtype = weak_result_type(dtype, *numbers);
  return {named != nullptr   ? named
          : first != nullptr ? first
                             : spare,
          dtype, !mixed && dtype == arrays};
}

/// The same, quickly for the usual call, whose operands are arrays of one dtype on one device.
Common common_of(const Operation& op, const Operands& operands) {
  const Item* first = operands.begin();
  if (first == operands.end() || first->kind != Item::array || first->nested ||
      op.promoted.first > 0) {
    return find_common(op, operands);
  }
  const Common common{&owner_of(first->as<Array>()), first->as<Array>().dtype(), true};
  for (const Item* item = first + 1; item != operands.end(); ++item) {
    if (item->nested) continue;
    if (item->kind != Item::array || item->as<Array>().dtype() != common.dtype ||
        &owner_of(item->as<Array>()) != common.on) {
      return find_common(op, operands);
    }
  }
  return common;
}

}  // namespace

ThreadState& thread_state() { return state; }

int unfusible_calls() { return state.unfusible; }

void Operands::refuse_more() { fail<Error>("a bug in Tercet gave a call too many operands"); }

OpContext::OpContext(const Operation& op, const Operands& operands)
    : op_(op), operands_(operands), thread_(state), parent_(thread_.innermost) {
  if (op.kind != ops::Kind::view) {
    if (parent_ == nullptr || parent_->op_.kind == ops::Kind::view) traced_.emplace(op.label);
    admit();
  }
  if (thread_.watch.observer != nullptr) begin_observation();
  // Nothing throws from here on, so the destructor undoes this.
  unfusible_ = !op.fusible && op.kind != ops::Kind::view;
  thread_.unfusible += int{unfusible_};
  thread_.innermost = this;
}

OpContext::~OpContext() {
  thread_.innermost = parent_;
  thread_.unfusible -= int{unfusible_};
  if (observation_ != nullptr) end_observation();
}

void OpContext::admit() {
  const Common common = common_of(op_, operands_);
  on_ = common.on;
  if (is_float8(common.dtype)) require_float8(op_, common.dtype);
  dtype_ = promote(op_.dtypes.promotion, common.dtype);
  if (op_.dtypes.accepted != ~0U) require_dtype(op_, dtype_);
  if (on_ == nullptr) return;
  if (op_.needs || op_.vendor.library != Vendor::ignored) require_available(op_, dtype_, *on_);
  // Integers are compared with floats even on a device that lacks their common type.
  if (common.uniform && !on_->holds(dtype_)) require_held(*on_, dtype_);
}

bool OpContext::start() {
  if (thread_.watch.inferring) return op_.kind != ops::Kind::primitive;
  if (!op_.cpu_only || on_->kind() == DeviceKind::cpu) return true;
  for (const OpContext* outer = parent_; outer != nullptr; outer = outer->parent_) {
    if (outer->op_.cpu_only && outer->on_ == on_) return true;
  }
  fall_back(op_, *on_);
  return true;
}

void OpContext::gives(const Shape& shape, DType dtype) {
  if (result_count_ == max_ndim) fail<Error>("{}: a bug in Tercet gave too many results", name());
  new (&results_[result_count_++]) Declared{shape, dtype, false};
}

void OpContext::gives_sparse(const Shape& shape, DType dtype) {
  gives(shape, dtype);
  results_[result_count_ - 1].sparse = true;
}

Array OpContext::allocate(int result, Order order) const {
  return detail::allocate(*on_, result_dtype(result), shape(result), order);
}

}  // namespace tercet::detail
