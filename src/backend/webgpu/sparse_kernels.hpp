#pragma once

#include "backend/sparse_kernels.hpp"
#include "backend/webgpu/backend.hpp"

namespace tercet::detail::webgpu {

struct WebgpuSparse final : Family<SparseKernels, WebgpuBackend> {
  using Family::Family;
  TERCET_OVERRIDE_SPARSE_KERNELS;
};

}  // namespace tercet::detail::webgpu
