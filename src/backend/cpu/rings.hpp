#pragma once

#include "backend/math/semiring.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::cpu {

/// Calls `f.operator()<T>()` for one of the types of sums that have an order.
template <class F>
void dispatch_ordered(DType dtype, const F& f) {
  if (dtype == DType::float32) return f.template operator()<float>();
  if (dtype == DType::float64) return f.template operator()<double>();
  if (dtype != DType::int64) fail_dispatch(dtype);
  f.template operator()<i64>();
}

/// Calls `f.operator()<T, Ring>()` for a semiring that compares.
template <class F>
void dispatch_comparing(DType dtype, Ring ring, const F& f) {
  dispatch_ordered(dtype, [&]<class T>() {
    switch (ring) {
      case Ring::min_plus: return f.template operator()<T, MinPlus>();
      case Ring::max_plus: return f.template operator()<T, MaxPlus>();
      case Ring::max_min: return f.template operator()<T, MaxMin>();
      case Ring::min_max: return f.template operator()<T, MinMax>();
      case Ring::plus_max: return f.template operator()<T, PlusMax>();
      default: return f.template operator()<T, MaxTimes>();
    }
  });
}

}  // namespace tercet::detail::cpu
