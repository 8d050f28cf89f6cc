#pragma once

// All that the WebGPU back end asks of an adapter. Every command is plain data.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/number.hpp"

namespace tercet::detail::webgpu {

/// A buffer or a pipeline. No two have one handle, even on different drivers.
using Handle = u64;

/// An adapter, with the limits and features that Tercet uses of it.
struct Adapter {
  std::string name;
  /// Such as "Vulkan".
  std::string api;
  std::string driver;
  bool software = false;
  bool doubles = false;
  bool subgroups = false;
  i64 largest_buffer = 0;
  int workgroup_bytes = 0;
};

/// The most bytes of arguments that a kernel has.
inline constexpr i64 most_argument_bytes = 512;

struct Command {
  Handle pipeline = 0;
  /// Bindings 1 and up; binding 0 is the arguments.
  std::span<const Handle> buffers{};
  std::span<const u32> arguments{};
  u32 groups = 0;
};

/// One device and its one queue. Commands may come from any thread, and are gathered into few
/// submissions. Once the device is lost, every command throws DeviceLost.
class Driver {
 public:
  virtual ~Driver() = default;

  /// 0 if the device has no room.
  virtual Handle allocate(i64 bytes) = 0;
  /// Waits for the queued work. Ignores another driver's handle.
  virtual void free(Handle buffer) = 0;
  /// `offset` is a multiple of 4, and up to 3 bytes after the end are overwritten.
  virtual void upload(Handle to, i64 offset, const void* from, i64 bytes) = 0;
  /// Waits.
  virtual void download(Handle from, i64 offset, void* to, i64 bytes) = 0;

  /// Compiles WGSL whose storage bindings are writable where `writable` is not 0.
  virtual Handle compile(const std::string& text, std::span<const u8> writable) = 0;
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

}  // namespace tercet::detail::webgpu
