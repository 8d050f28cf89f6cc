#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// 1 / sqrt(x) for a positive x, to one unit in the last place, in far less time than the two
/// steps.
template <class R>
TERCET_INLINE R inverse_root(R x) {
#ifdef __CUDACC_RTC__
  if constexpr (same_type<R, double>) {
    return ::rsqrt(x);
  } else {
    const float rough = ::rsqrtf(x);
    return plus_product(rough, plus_product(1.0F, -x * rough, rough), rough / 2);
  }
#else
  return 1 / square_root(x);
#endif
}

}  // namespace tercet::detail::cuda
