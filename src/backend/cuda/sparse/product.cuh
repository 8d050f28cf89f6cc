#pragma once

// What the kernels of the sparse products share.

#include "backend/cuda/common/device.cuh"
#include "backend/math/bins.hpp"
#include "backend/math/semiring.hpp"

namespace tercet::detail::cuda {

/// sum + a b in a semiring.
template <class Ring, class T>
TERCET_INLINE T accumulate(T sum, T a, T b) {
  if constexpr (same_type<Ring, PlusTimes>) {
    return plus_product(sum, a, b);
  } else {
    return Ring::add(sum, Ring::multiply(a, b));
  }
}

/// Where entry p has its value.
template <class I, bool Ordered>
TERCET_INLINE i64 value_place(Address order, i64 p) {
  return Ordered ? load_constant(at<I>(order) + p) : p;
}

/// The position of `value` among the ascending [begin, end), or -1.
template <class I>
TERCET_INLINE i64 position_of(const I* values, i64 begin, i64 end, i64 value) {
  const i64 found = lower_bound(values, begin, end, value);
  return found < end && values[found] == value ? found : -1;
}

/// The columns that one row of a product may have: all of them, unless `Masked`.
template <class I, bool Masked>
class MaskRow {
 public:
  TERCET_INLINE MaskRow(const auto& args, i64 row) {
    if constexpr (Masked) {
      columns_ = at<I>(args.mask.indices);
      begin_ = at<I>(args.mask.offsets)[row];
      end_ = at<I>(args.mask.offsets)[row + 1];
      complement_ = args.complement;
    }
  }

  TERCET_INLINE bool keeps(I column) const {
    return !Masked || (position_of(columns_, begin_, end_, column) < 0) == complement_;
  }

 private:
  const I* columns_ = nullptr;
  I begin_ = 0;
  I end_ = 0;
  bool complement_ = false;
};

}  // namespace tercet::detail::cuda
