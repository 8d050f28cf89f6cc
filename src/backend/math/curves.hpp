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

/// In float32, Φ(-x) is exp(-x² / 2) t P(t) for t = 1 / (1 + `tail_rate` x). P is a least-squares
/// fit with these coefficients, from the highest power down, and is off by 4.3e-8 up to x = 13.6.
inline constexpr double tail_rate = 0.35;
#define TERCET_NORMAL_TAIL                                                                        \
  -0.0298134387, 0.147089242, -0.261860986, 0.165830466, -0.0274216042, 0.107211299, 0.119433884, \
      0.139912345, 0.139618771

}  // namespace curves

}  // namespace tercet::detail
