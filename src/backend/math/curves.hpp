#pragma once

// The activation functions that every device has a kernel for.

#include "core/number.hpp"

namespace tercet::detail {

enum class Curve : u8 { relu, leaky_relu, elu, sigmoid, silu, tanh, gelu, gelu_tanh, softplus };

namespace curves {

/// From here on each curve is straight to the last digit, and a cube does not overflow yet. An
/// argument is clamped to it before it meets a factor that has vanished.
inline constexpr double far = 1000;
/// The tanh form of GELU is x sigmoid(`gelu_linear` x + `gelu_cubic` x³).
inline constexpr double gelu_linear = 1.5957691216057308;
inline constexpr double gelu_cubic = gelu_linear * 0.044715;
inline constexpr double root_half = 0.70710678118654752;
/// 1 / sqrt(2 pi).
inline constexpr double normal_peak = 0.39894228040143268;

}  // namespace curves

}  // namespace tercet::detail
