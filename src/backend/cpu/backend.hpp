#pragma once

#include "backend/backend.hpp"

namespace tercet::detail::cpu {

/// The most columns of an LU or QR panel, and the most rows of a triangular leaf.
inline constexpr i64 widest_panel = 16;
inline constexpr i64 tallest_leaf = 32;
/// The order of a pair of Jacobi blocks in a large matrix; half of it is whole vectors.
inline constexpr int jacobi_tile = 32;

class CpuBackend : public Backend {
 public:
  CpuBackend();

  const std::shared_ptr<Queue>& default_queue() override { return queue_; }
  std::shared_ptr<Queue> new_queue() override { return queue_; }
  void synchronize() override {}

  TERCET_OVERRIDE_KERNELS;
  void eigh_small(const SmallEigh& job) override;

 private:
  void copy_from_host(Buffer& to, i64 offset, const void* from, i64 bytes) override;
  void copy_to_host(Buffer& from, i64 offset, void* to, i64 bytes) override;
  u64 reserve(i64 bytes, u64 generation) override;
  void release(const Block& block) noexcept override;

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
};

}  // namespace tercet::detail::cpu
