#pragma once

#include "backend/array_kernels.hpp"
#include "backend/webgpu/backend.hpp"

namespace tercet::detail::webgpu {

struct WebgpuArrays final : Family<ArrayKernels, WebgpuBackend> {
  using Family::Family;
  TERCET_OVERRIDE_ARRAY_KERNELS;
  bool computes(MapOp op, DType dtype) const override;
};

}  // namespace tercet::detail::webgpu
