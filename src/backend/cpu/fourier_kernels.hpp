#pragma once

#include "backend/fourier_kernels.hpp"

namespace tercet::detail::cpu {

struct CpuFourier final : FourierKernels {
  void transform(const FourierTransform& job) override;
};

}  // namespace tercet::detail::cpu
