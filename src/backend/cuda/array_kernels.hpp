#pragma once

#include "backend/array_kernels.hpp"
#include "backend/cuda/backend.hpp"

namespace tercet::detail::cuda {

struct CudaArrays final : Family<ArrayKernels, CudaBackend> {
  using Family::Family;
  TERCET_OVERRIDE_ARRAY_KERNELS;
};

}  // namespace tercet::detail::cuda
