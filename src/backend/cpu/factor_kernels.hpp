#pragma once

#include "backend/factor_kernels.hpp"

namespace tercet::detail::cpu {

struct CpuFactor final : FactorKernels {
  TERCET_OVERRIDE_FACTOR_KERNELS;
};

}  // namespace tercet::detail::cpu
