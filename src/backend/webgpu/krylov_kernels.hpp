#pragma once

#include "backend/krylov_kernels.hpp"
#include "backend/webgpu/backend.hpp"

namespace tercet::detail::webgpu {

struct WebgpuKrylov final : Family<KrylovKernels, WebgpuBackend> {
  using Family::Family;
  TERCET_OVERRIDE_KRYLOV_KERNELS;
};

}  // namespace tercet::detail::webgpu
