#pragma once

#include "backend/random_kernels.hpp"

namespace tercet::detail::cpu {

struct CpuRandom final : RandomKernels {
  void draw(const Draw& draw) override;
};

}  // namespace tercet::detail::cpu
