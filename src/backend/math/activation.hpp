#pragma once

#include "backend/math/curves.hpp"
#include "backend/math/real_functions.hpp"

namespace tercet::detail {

/// What a fused product applies to each real entry, last of all.
enum class Nonlinearity : u8 { none, relu, gelu, silu, sigmoid, tanh };

template <class T>
TERCET_INLINE T activate(Nonlinearity kind, T x) {
  if constexpr (same_type<T, float> || same_type<T, double>) {
    if (kind == Nonlinearity::relu) return x < 0 ? T(0) : x;
    if (kind == Nonlinearity::none) return x;
    if (kind == Nonlinearity::tanh) return math::tanh(x);
    // (1 + tanh u) / 2 is the logistic function of 2 u, which does not cancel.
    const T u = kind == Nonlinearity::gelu
                    ? x * (T(curves::gelu_linear) + T(curves::gelu_cubic) * x * x)
                    : x;
    return (kind == Nonlinearity::sigmoid ? T(1) : larger(x, T(-curves::far))) /
           (1 + math::exp(-u));
  }
  return x;
}

}  // namespace tercet::detail
