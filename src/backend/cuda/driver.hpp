#pragma once

// All that the CUDA back end asks of a GPU. Every command is plain data.

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <vector>

#include "core/number.hpp"

namespace tercet::detail::cuda {

/// A stream, an event or a kernel.
using Handle = u64;

/// CUDA's legacy default stream, which is also PyTorch's and CuPy's default.
inline constexpr Handle default_stream = 1;

struct Hardware {
  std::string name;
  /// The compute capability, such as 90.
  int architecture = 0;
  int multiprocessors = 0;
  /// The most shared memory that one block can have.
  int shared_bytes = 0;
  i64 memory_bytes = 0;
  /// Such as 13000.
  int driver_version = 0;
};

struct Launch {
  Handle kernel = 0;
  Handle stream = 0;
  u32 blocks = 0;
  u32 threads = 0;
  u32 shared_bytes = 0;
  /// Whether all blocks must be resident at once.
  bool cooperative = false;
  /// The bytes of the kernel's one argument.
  std::span<const std::byte> argument{};
};

/// One GPU. Commands may come from any thread. A fault that ends the use of the GPU throws
/// DeviceLost, from the command that meets it.
class Driver {
 public:
  virtual ~Driver() = default;

  /// 0 if the GPU has no room.
  virtual u64 allocate(i64 bytes) = 0;
  /// Waits for the work that may use the memory.
  virtual void free(u64 address) = 0;
  // Both wait for the stream.
  virtual void upload(Handle stream, u64 to, const void* from, i64 bytes) = 0;
  virtual void download(Handle stream, u64 from, void* to, i64 bytes) = 0;

  /// The kernel of that name in a compiled module.
  virtual Handle load(const std::string& module, const std::string& name) = 0;
  virtual void launch(const Launch& launch) = 0;

  virtual Handle create_stream() = 0;
  /// Its queued work still runs.
  virtual void destroy_stream(Handle stream) = 0;
  virtual void synchronize_stream(Handle stream) = 0;
  virtual void synchronize() = 0;

  /// A new event, after the work queued on the stream.
  virtual Handle record(Handle stream) = 0;
  virtual void destroy_event(Handle event) = 0;
  virtual void wait(Handle stream, Handle event) = 0;
  virtual bool query(Handle event) = 0;
  virtual void synchronize_event(Handle event) = 0;
};

/// The GPUs of this machine. Throws Unsupported, with the reason, if there is none.
std::vector<Hardware> find_hardware();

/// The driver for one of those, in this process, on its primary context.
std::unique_ptr<Driver> open_driver(int index);

}  // namespace tercet::detail::cuda
