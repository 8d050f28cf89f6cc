#pragma once

#include <mutex>
#include <optional>

#include "backend/cuda/backend.hpp"
#include "backend/fourier_kernels.hpp"

namespace tercet::detail::cuda {

struct CudaFourier final : Family<FourierKernels, CudaBackend> {
  using Family::Family;
  i64 pass_capacity(DType dtype) const override;
  void run_pass(const FourierPass& pass) override;
  std::string vendor_obstacle() override;
  void run_vendor(const VendorTransform& job) override;

 private:
  std::mutex mutex_;
  std::optional<std::string> obstacle_;
};

}  // namespace tercet::detail::cuda
