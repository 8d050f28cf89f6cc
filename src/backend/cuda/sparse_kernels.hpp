#pragma once

#include "backend/cuda/backend.hpp"
#include "backend/sparse_kernels.hpp"

namespace tercet::detail::cuda {

struct CudaSparse final : Family<SparseKernels, CudaBackend> {
  using Family::Family;
  TERCET_OVERRIDE_SPARSE_KERNELS;
};

}  // namespace tercet::detail::cuda
