#pragma once

#include <mutex>
#include <optional>

#include "backend/cuda/backend.hpp"
#include "backend/sparse_vendor.hpp"

namespace tercet::detail::cuda {

class CudaSparseVendor final : public Family<SparseVendor, CudaBackend> {
 public:
  using Family::Family;

  std::string obstacle() override;
  void run(const SparseTask& task, Room room) override;

 private:
  std::mutex mutex_;
  std::optional<std::string> obstacle_;
};

}  // namespace tercet::detail::cuda
