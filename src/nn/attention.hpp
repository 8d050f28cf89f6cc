#pragma once

// Attention in plain operations, on one block of queries at a time. It serves wherever no kernel
// does: on WebGPU, for deep heads, with dropout, in forward mode, and for the gradient of a mask.

#include <optional>

#include "op/derivative.hpp"
#include "tercet/random.hpp"

namespace tercet::detail {

struct AttentionForm {
  double scale = 1;
  bool causal = false;
  double dropout = 0;
  /// With dropout, a copy of it gives one draw to each block, so each pass drops the same weights.
  std::optional<random::Generator> rng{};
};

/// The first three have one batch shape and one floating dtype, and none is empty. The mask has
/// as many dimensions, and broadcasts.
struct AttentionOperands {
  Array query;
  Array key;
  Array value;
  std::optional<Array> mask;
};

Array attend_in_blocks(const AttentionOperands& operands, const AttentionForm& form);
/// The gradient of each operand, but of the mask only if that is wanted.
ops::Values pull_in_blocks(const AttentionOperands& operands, const AttentionForm& form,
                           const Array& cotangent, bool wants_mask);
Array push_in_blocks(const AttentionOperands& operands, const AttentionForm& form,
                     const ops::Values& tangents);

}  // namespace tercet::detail
