#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backend/backend.hpp"
#include "backend/webgpu/driver.hpp"
#include "tercet/error.hpp"

namespace tercet::detail::webgpu {

/// A buffer's address is its handle, shifted so that no two buffers seem to overlap.
inline constexpr int handle_shift = 32;

class WebgpuBackend final : public Backend {
 public:
  WebgpuBackend(int index, const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }

  /// Gives the driver one command. If that finds the device lost, the generation rises first, and
  /// the next command opens a new device.
  template <class Result, class... Parameters, class... Args>
  Result command(Result (Driver::*member)(Parameters...), Args&&... args) {
    const std::shared_ptr<Driver> current = driver();
    try {
      return (*current.*member)(std::forward<Args>(args)...);
    } catch (const DeviceLost& error) {
      lose(current, error.what());
    }
  }

  /// The pipeline stored under `key`, or else the result of `compile`.
  Handle pipeline(const std::string& key, FunctionRef<Handle()> compile);
  /// On a software adapter, the buffer in which the next kernel reports a loop cut short.
  Handle loop_report();
  /// Waits for a submission, and throws if a kernel could not finish.
  void finish_submission(u64 submission);

  void upload(Buffer& to, i64 offset, const void* from, i64 bytes) override;
  void download(Buffer& from, i64 offset, void* to, i64 bytes) override;
  const std::shared_ptr<Queue>& default_queue() override { return queue_; }
  /// WebGPU has one queue, so every stream is the same.
  std::shared_ptr<Queue> new_queue() override { return queue_; }
  void synchronize() override { finish_submission(command(&Driver::submit)); }
  void require_usable(i64 bytes) override;

  TERCET_OVERRIDE_KERNELS;

 private:
  u64 reserve(i64 bytes) override;
  void release(u64 address, i64 bytes) noexcept override;
  std::shared_ptr<Driver> driver();
  [[noreturn]] void lose(const std::shared_ptr<Driver>& lost, const std::string& cause);
  void check_loops();

  Adapter adapter_;
  std::shared_ptr<Queue> queue_;
  std::mutex mutex_;
  std::shared_ptr<Driver> driver_;
  std::unordered_map<std::string, Handle> pipelines_;
  std::atomic<Handle> loop_report_{0};
  /// The generation whose blocks the pool holds.
  std::atomic<u64> pool_generation_{0};
};

}  // namespace tercet::detail::webgpu
