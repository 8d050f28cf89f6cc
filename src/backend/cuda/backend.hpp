#pragma once

#include <string>

#include "backend/cuda/compiler.hpp"
#include "backend/cuda/session.hpp"
#include "backend/gpu/gpu.hpp"
#include "runtime/direct_memory.hpp"
#include "runtime/program.hpp"
#include "tercet/error.hpp"

namespace tercet::detail::cuda {

/// CUDA's limit on the parameters of a kernel.
inline constexpr i64 most_argument_bytes = 4096;

class CudaBackend final : public Gpu, public DirectMemory, public ProgramLoader {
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

  std::unique_ptr<Program> compile(const std::string& source, const std::string& name,
                                   const runtime::CompileOptions& options) override;
  std::unique_ptr<Program> load(const std::string& binary, const std::string& name,
                                const std::optional<std::string>& signature) override;

  std::shared_ptr<void> pin(void* pages, i64 bytes) override;
  void queue_upload(Buffer& to, i64 offset, const void* from, i64 bytes) override;
  void queue_download(Buffer& from, i64 offset, void* to, i64 bytes) override;
  void queue_peer_copy(Buffer& to, i64 to_offset, Buffer& from, i64 from_offset,
                       i64 bytes) override;
  std::shared_ptr<Buffer> allocate_managed(i64 bytes) override;
  bool is_managed(Buffer& buffer) override;
  void prefetch(Buffer& managed, i64 offset, i64 bytes, bool to_host) override;
  GpuIdentity identity() override;
  MemoryKey key_of(Buffer& buffer) override;
  std::shared_ptr<void> map(const MemoryKey& key) override;

 private:
  void copy_from_host(Buffer& to, i64 offset, const void* from, i64 bytes) override;
  void copy_to_host(Buffer& from, i64 offset, void* to, i64 bytes) override;
  u64 reserve(i64 bytes, u64 generation) override;
  void release(const Block& block) noexcept override;
  /// The current stream of that session, once it has been ordered for this use of the buffer.
  Handle stream_for(Buffer& buffer, Access access, CudaSession& session);
  /// A pointer to `address` whose release gives it to that command, unless the session has ended.
  std::shared_ptr<void> released_by(void (Driver::*command)(u64), u64 address,
                                    const CudaSession& session);

  Hardware hardware_;
  Compiler compiler_;
  std::shared_ptr<Queue> default_queue_;
  std::shared_ptr<DenseVendor> dense_vendor_;
  std::shared_ptr<SparseVendor> sparse_vendor_;
  std::shared_ptr<FourierVendor> fourier_vendor_;
};

}  // namespace tercet::detail::cuda
