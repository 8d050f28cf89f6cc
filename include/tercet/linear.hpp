#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tercet/array.hpp"

namespace tercet {

/// The function that `linear` applies to its result.
enum class Activation : std::uint8_t {
  none,
  /// max(x, 0); NaN stays NaN.
  relu,
  /// The tanh form: x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x³))) / 2.
  gelu,
  /// x sigmoid(x).
  silu,
  /// 1 / (1 + exp(-x)).
  sigmoid,
  tanh,
};

/// Reads an enumerator's name.
TERCET_API Activation parse_activation(std::string_view name);

struct LinearOptions {
  /// On the operands' device. It promotes with them, and broadcasts to the result.
  std::optional<Array> bias{};
  /// Any but `none` needs a real dtype.
  Activation activation = Activation::none;
  /// Is added after the activation, in a pass of its own. It broadcasts to the result.
  std::optional<Array> residual{};
};

/// `activation(a @ b + bias)` for operands that promote to a floating type, in the pass that
/// writes the product. Half types are rounded once, at the end. Does not wait.
TERCET_API Array linear(const Array& a, const Array& b, const LinearOptions& options = {});

}  // namespace tercet
