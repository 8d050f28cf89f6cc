#include "array/fusion/formula.hpp"

#include <algorithm>

#include "array/fusion/chain.hpp"
#include "array/fusion/chain_inputs.hpp"
#include "backend/interface/arrays.hpp"
#include "core/dispatch.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail {

Formula::Formula(const Array& x)
    : on_(&backend_of(x)), step_{FusedStep::input, x.dtype()}, shape_(x.shape()), array_(x) {}

Formula::Formula(Backend& on, const Scalar& value, DType dtype)
    : on_(&on), step_{FusedStep::constant, dtype}, constant_(to_constant(value, dtype)) {}

Formula::Formula(FusedStep step, const Shape& shape, std::vector<Pointer> operands)
    : on_(operands[0]->on_), step_(step), shape_(shape), operands_(std::move(operands)) {
  checked_bytes(*on_, dtype(), shape);
  shorten();
}

int Formula::list(Listing& listing) const {
  const auto found = std::ranges::find(listing.formulas, this);
  if (found != listing.formulas.end()) return static_cast<int>(found - listing.formulas.begin());
  FusedStep step = step_;
  for (std::size_t i = 0; i < operands_.size(); ++i) step.operands[i] = operands_[i]->list(listing);
  if (step.kind == FusedStep::constant) {
    step.operands[0] = listing.constants.size();
    listing.constants.push_back(constant_);
  }
  if (step.kind == FusedStep::input) {
    for (std::size_t i = 0; i < listing.formulas.size(); ++i) {
      const std::optional<Array>& other = listing.formulas[i]->array_;
      if (other && ops::is_same_view(*other, *array_)) return static_cast<int>(i);
    }
    step.operands[0] = listing.arrays.size();
    listing.arrays.push_back(&*array_);
  }
  listing.formulas.push_back(this);
  listing.steps.push_back(step);
  return static_cast<int>(listing.steps.size()) - 1;
}

bool Formula::fits_a_kernel() const {
  Listing listing;
  list(listing);
  return std::ssize(listing.arrays) <= on_->run(MostFusedInputs{}) &&
         listing.constants.size() <= fused_constants && listing.steps.size() <= fused_steps;
}

void Formula::shorten() const {
  const auto lock = ChainInputs::lock();
  for (const Pointer& operand : operands_) {
    if (fits_a_kernel()) break;
    if (operand->operands_.empty()) continue;
    operand->store(allocate(*on_, operand->dtype(), operand->shape_));
  }
}

bool Formula::reads(const Array& x) const {
  Listing listing;
  list(listing);
  return std::ranges::any_of(listing.arrays, [&](const Array* y) { return overlaps(x, *y); });
}

void Formula::copy_input() {
  if (has_copy_) return;
  Shape distinct = shape_;  // a broadcast stays one
  for (int d = 0; d < distinct.size(); ++d) {
    if (array_->strides()[d] == 0) distinct[d] = 1;
  }
  const OnlyReading reading;
  const Unobserved unobserved;
  array_ = broadcast_to(view_of(*array_, distinct, array_->strides()).copy(), shape_);
  has_copy_ = true;
}

void Formula::store(const Array& out) {
  const auto lock = ChainInputs::lock();
  Axes order;
  for (int d = 0; d < shape_.size(); ++d) order.push_back(d);
  run(order, {}, out);
  step_ = {FusedStep::input, dtype()};
  array_ = out;
  has_copy_ = false;
  operands_.clear();
}

void Formula::reduce(const Axes& order, const FusedReduction& reduction, const Array& out) const {
  run(order, reduction, out);
}

void Formula::run(const Axes& order, const std::optional<FusedReduction>& reduction,
                  const Array& out) const {
  const auto lock = ChainInputs::lock();
  // An operand that was stored after this formula was made is one more input to it.
  shorten();
  Listing listing;
  list(listing);
  const OnlyReading reading;
  const Unobserved unobserved;
  Fusion fusion{.constants = std::move(listing.constants),
                .steps = std::move(listing.steps),
                .reduction = reduction,
                .out = span_of(out)};
  for (const i64 d : order) fusion.shape.push_back(shape_[static_cast<int>(d)]);
  for (const Array* x : listing.arrays) {
    fusion.inputs.push_back(tensor_of(permute_dims(broadcast_to(*x, shape_), order)));
  }
  // With these first, the loops keep their order.
  Strides row_major = contiguous_strides(fusion.shape);
  std::vector<Strides*> strides{&row_major};
  for (Tensor& input : fusion.inputs) strides.push_back(&input.strides);
  simplify_loops(fusion.shape, strides);
  on_->run(fusion);
}

}  // namespace tercet::detail
