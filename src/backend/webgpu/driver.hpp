#pragma once

// All that the WebGPU back end asks of an adapter. Every command is plain data.

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/number.hpp"

namespace tercet::detail {
class Worker;
}

namespace tercet::detail::webgpu {

/// A buffer or a pipeline.
using Handle = u64;

/// An adapter, with the limits and features that Tercet uses of it.
struct Adapter {
  std::string name;
  /// Such as "Vulkan".
  std::string api;
  std::string driver;
  bool software = false;
  /// Whether its memory is the host's.
  bool integrated = false;
  /// Whether `storageBarrier` is known to publish plain writes to the rest of a group.
  bool coherent = false;
  bool doubles = false;
  i64 largest_buffer = 0;
  int workgroup_bytes = 0;

  static auto fields(auto& a) {
    return std::tie(a.name, a.api, a.driver, a.software, a.integrated, a.coherent, a.doubles,
                    a.largest_buffer, a.workgroup_bytes);
  }
};

/// The most bytes of arguments that a kernel has.
inline constexpr i64 most_argument_bytes = 1024;

/// The most groups of a dispatch in each dimension.
inline constexpr i64 widest_dispatch = 65535;
/// What the offset of a binding is a multiple of.
inline constexpr i64 binding_step = 256;

/// Work is submitted once it may take this long, which leaves a watchdog of two seconds room for
/// a low estimate.
inline constexpr double submission_seconds = 0.2;

struct Binding {
  Handle buffer = 0;
  i64 offset = 0;
  /// 0 for the whole buffer.
  i64 bytes = 0;

  auto operator<=>(const Binding&) const = default;
};

struct Command {
  Handle pipeline = 0;
  /// Bindings 1 and up; binding 0 is the arguments.
  std::span<const Binding> buffers{};
  std::span<const u32> arguments{};
  std::array<u32, 3> groups{};
  /// How long it may take.
  double seconds = 0;
  /// Whether the kernel does nothing if its arguments are all zeros.
  bool can_idle = false;

  static auto fields(auto& c) {
    return std::tie(c.pipeline, c.buffers, c.arguments, c.groups, c.seconds, c.can_idle);
  }
};

/// One device and its one queue. Commands may come from any thread, and are gathered into few
/// submissions. Once the device is lost, every command throws DeviceLost.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Adapter adapter() = 0;

  /// 0 if the device has no room, or would have none left for transfers and submissions.
  virtual Handle allocate(i64 bytes) = 0;
  /// Waits for the queued work.
  virtual void free(Handle buffer) = 0;
  /// `offset` is a multiple of 4, and up to 3 bytes after the end are overwritten.
  virtual void upload(Handle to, i64 offset, std::span<const std::byte> from) = 0;
  /// Waits.
  virtual void download(Handle from, i64 offset, std::span<std::byte> to) = 0;

  /// Compiles WGSL whose storage bindings are writable where `writable` is not 0. Throws
  /// CompileError.
  virtual Handle compile(const std::string& text, const std::string& entry,
                         std::span<const u8> writable) = 0;
  virtual void dispatch(const Command& command) = 0;

  /// Starts the work gathered so far, and gives a number that stands for it.
  virtual u64 submit() = 0;
  virtual bool query(u64 submission) = 0;
  virtual void wait(u64 submission) = 0;
};

/// The adapters of this machine, the best first. Throws Unsupported, with what to install, if
/// there is none.
std::vector<Adapter> find_adapters();

/// A new device on one of those, in this process.
std::unique_ptr<Driver> open_driver(int index);
/// The driver of a worker's device.
std::unique_ptr<Driver> connect_driver(std::shared_ptr<Worker> worker);

}  // namespace tercet::detail::webgpu
