#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace tercet::detail::cuda {

struct BlendArgs {
  LoopArgs values;
  LoopOperand condition;
};

}  // namespace tercet::detail::cuda
