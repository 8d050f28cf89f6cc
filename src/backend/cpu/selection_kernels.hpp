#pragma once

#include "backend/selection_kernels.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::cpu {

struct CpuSelection final : SelectionKernels {
  TERCET_OVERRIDE_SELECTION_KERNELS;
  bool puts_in_order() const override { return true; }
};

/// Calls `f.operator()<T>()` for a type that has an order. Bools are bytes.
template <class F>
void dispatch_ordered(DType dtype, F&& f) {
  dispatch(dtype == DType::bool_ ? DType::uint8 : dtype, [&]<class T>() {
    if constexpr (complex_type<T> || same_type<T, bool>) {
      fail_dispatch(dtype);
    } else {
      f.template operator()<T>();
    }
  });
}

}  // namespace tercet::detail::cpu
