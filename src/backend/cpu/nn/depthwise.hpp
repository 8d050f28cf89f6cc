#pragma once

// Convolutions whose groups are too narrow for a product.

#include "backend/interface/nn.hpp"

namespace tercet::detail::cpu {

inline bool is_depthwise(const ConvShape& shape) { return shape.inputs * shape.outputs <= 4; }

void convolve_depthwise(const Convolve& job);
/// Writes each image's share of the gradient to `shares` [batch, weights].
void depthwise_shares(const WeightGradient& job, void* shares);

}  // namespace tercet::detail::cpu
