#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "backend/backend.hpp"
#include "backend/cuda/compiler.hpp"
#include "backend/cuda/driver.hpp"
#include "tercet/error.hpp"

namespace tercet::detail::cuda {

/// One instance of a kernel template.
struct Kernel {
  /// The file in `kernels/`, without its ending.
  std::string_view file;
  /// Such as "gemm<float, 64>".
  std::string instance;
  int threads;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, const Hardware& hardware, Compiler compiler,
              std::unique_ptr<Driver> driver);

  const Hardware& hardware() const { return hardware_; }

  /// Gives the driver one command. If that finds the GPU lost, the generation rises first.
  template <class Result, class... Parameters, class... Args>
  Result command(Result (Driver::*member)(Parameters...), Args&&... args) {
    require_usable(0);
    try {
      return (*driver_.*member)(std::forward<Args>(args)...);
    } catch (const DeviceLost& error) {
      lose(error.what());
    }
  }

  /// For destructors: a failure here is met again by the next command.
  void command_quietly(void (Driver::*member)(Handle), Handle handle) noexcept;

  /// Compiles and loads the kernel on first use.
  Handle load(const Kernel& kernel, i64 argument_bytes);

  void upload(Buffer& to, i64 offset, const void* from, i64 bytes) override;
  void download(Buffer& from, i64 offset, void* to, i64 bytes) override;
  const std::shared_ptr<Queue>& default_queue() override { return default_queue_; }
  std::shared_ptr<Queue> new_queue() override;
  std::shared_ptr<Queue> foreign_queue(std::uintptr_t handle) override;
  void synchronize() override { command(&Driver::synchronize); }
  void require_usable(i64 bytes) override;

  TERCET_OVERRIDE_KERNELS;

 private:
  u64 reserve(i64 bytes) override { return command(&Driver::allocate, bytes); }
  void release(u64 address, i64 /*bytes*/) noexcept override {
    command_quietly(&Driver::free, address);
  }
  [[noreturn]] void lose(const std::string& cause);

  Hardware hardware_;
  Compiler compiler_;
  std::unique_ptr<Driver> driver_;
  std::shared_ptr<Queue> default_queue_;
  std::mutex mutex_;
  std::unordered_map<std::string, Handle> kernels_;
  std::string loss_;
};

}  // namespace tercet::detail::cuda
