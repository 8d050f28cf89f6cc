#pragma once

#include "backend/structure_kernels.hpp"

namespace tercet::detail::cpu {

struct CpuStructure final : StructureKernels {
  TERCET_OVERRIDE_STRUCTURE_KERNELS;
};

}  // namespace tercet::detail::cpu
