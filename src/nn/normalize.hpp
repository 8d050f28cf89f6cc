#pragma once

// The one primitive behind all the normalizations.

#include <optional>
#include <vector>

#include "backend/interface/nn.hpp"
#include "tercet/array.hpp"

namespace tercet::detail {

struct NormOperands {
  Array x;
  std::optional<Array> residual{};
  std::optional<Array> weight{};
  std::optional<Array> bias{};
  /// If these are present, they take the place of the statistics of `x`.
  std::optional<Array> mean{};
  std::optional<Array> variance{};
};

struct Normalized {
  Array output;
  /// `x + residual`, or `x` itself.
  Array sum;
  /// [sets, statistics_per_set], unless the mean was given. It is a constant to derivatives.
  Array statistics;
};

/// The shapes of the operands must suit the layout.
Normalized normalize(const NormOperands& operands, const NormLayout& layout, double eps);

}  // namespace tercet::detail
