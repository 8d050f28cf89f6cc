#pragma once

// The layers that cuDNN has.

#include <string>

#include "backend/interface/backend.hpp"
#include "backend/interface/nn.hpp"

namespace tercet::detail {

enum class LayerRoutine : u8 {
  /// From the input and the weight.
  convolve,
  /// From the cotangent and the weight.
  input_gradient,
  /// From the input and the cotangent.
  weight_gradient,
  max_pool,
  mean_pool,
  /// The padding does not count.
  mean_pool_inside,
  /// Each channel by its own statistics, from the input and wide [2, channels] of ones and zeros.
  standardize,
};

/// What a routine's plan depends on. Pooling and `standardize` have one group, and `inputs` equal
/// to `outputs`.
struct LayerProblem {
  LayerRoutine routine{};
  DType dtype{};
  ConvShape shape{};

  bool operator==(const LayerProblem&) const = default;
};

/// The operands are contiguous, and aligned to 16 bytes.
struct VendorLayer {
  LayerProblem problem{};
  double eps = 0;
  Span first{};
  Span second{};
  Span out{};
};

namespace cuda {

/// Why `run_layer` cannot be called on this CUDA device, or nothing. The first call loads cuDNN.
std::string layer_obstacle(Backend& on);
/// Throws Unsupported if cuDNN has no repeatable way to do it in full precision.
void run_layer(Backend& on, const VendorLayer& job);

}  // namespace cuda

inline std::string layer_obstacle(Backend& on) {
  return on.kind() == DeviceKind::cuda ? cuda::layer_obstacle(on)
                                       : "only CUDA has a vendor's routine for this";
}

}  // namespace tercet::detail
