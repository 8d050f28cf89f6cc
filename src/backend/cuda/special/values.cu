// A thread owns one element.

#include "backend/cuda/common/device.cuh"
#include "backend/math/special/formulas.hpp"

namespace tercet::detail::cuda {

template <class T, int Row>
TERCET_INLINE void special_values(const auto& args) {
  const i64 i = grid_thread_id();
  if (i >= args.count) return;
  const auto load = [i](const TensorArg& x) {
    return x.data != 0 ? at<T>(x.data)[i * x.strides[0]] : x.constant.as<T>();
  };
  const auto store = [i](const TensorArg& x, T value) { at<T>(x.data)[i * x.strides[0]] = value; };
  const T operands[] = {load(args.a), load(args.b), load(args.c), load(args.d), load(args.e)};
  using Formula = math::Formula<static_cast<SpecialFormula>(Row)>;
  const math::Results<T> found = Formula::apply(operands);
  store(args.first, found.first);
  if constexpr (Formula::results > 1) store(args.second, found.second);
  if constexpr (Formula::results > 2) store(args.third, found.third);
  if constexpr (Formula::results > 3) store(args.fourth, found.fourth);
}

}  // namespace tercet::detail::cuda
