#pragma once

#include <string>

#include "backend/cuda/compiler.hpp"
#include "backend/cuda/session.hpp"
#include "backend/gpu/gpu.hpp"
#include "tercet/error.hpp"

namespace tercet::detail::cuda {

/// CUDA's limit on the parameters of a kernel.
inline constexpr i64 most_argument_bytes = 4096;

class CudaBackend final : public Gpu {
 public:
  CudaBackend(int index, const std::string& name, const Hardware& hardware, bool isolated);

  const Hardware& hardware() const { return hardware_; }
  const Compiler& compiler() const { return compiler_; }
  std::shared_ptr<CudaSession> session() {
    return std::static_pointer_cast<CudaSession>(connection().current());
  }

  /// Runs a command that allocates outside the pool, and does nothing if it cannot.
  auto with_room(const auto& command) {
    try {
      return command();
    } catch (const OutOfMemory&) {
      pool().empty_cache();
      return command();
    }
  }

  /// The address of a vendor's operand. It orders the current stream after the buffer's other uses.
  u64 address(const Span& x, Access access);

  Boxes boxes_of(const Matrices& x, int rows) override;
  DType bits_dtype(DType dtype) const override;
  void launch(const Launcher& launcher, i64 groups, i64 threads) override;
  DenseVendor& dense_vendor() override { return *dense_vendor_; }
  SparseVendor& sparse_vendor() override { return *sparse_vendor_; }
  FourierVendor& fourier_vendor() override { return *fourier_vendor_; }

  const std::shared_ptr<Queue>& default_queue() override { return default_queue_; }
  std::shared_ptr<Queue> new_queue() override;
  std::shared_ptr<Queue> foreign_queue(std::uintptr_t handle) override;
  void synchronize() override { session()->command(&Driver::synchronize); }
  std::unique_ptr<Recording> new_recording() override;
  std::unique_ptr<Program> compile(const std::string& source, const std::string& name) override;
  void attach(const std::shared_ptr<Worker>& worker) override;

 private:
  void copy_from_host(Buffer& to, i64 offset, const void* from, i64 bytes) override;
  void copy_to_host(Buffer& from, i64 offset, void* to, i64 bytes) override;
  u64 reserve(i64 bytes, u64 generation) override;
  void release(const Block& block) noexcept override;

  Hardware hardware_;
  Compiler compiler_;
  std::shared_ptr<Queue> default_queue_;
  std::shared_ptr<DenseVendor> dense_vendor_;
  std::shared_ptr<SparseVendor> sparse_vendor_;
  std::shared_ptr<FourierVendor> fourier_vendor_;
};

}  // namespace tercet::detail::cuda
