#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tercet/dtype.hpp"
#include "tercet/export.hpp"

namespace tercet {

namespace detail {
class Runtime;
struct Internals;
}  // namespace detail

/// The back end that drives a device.
enum class DeviceKind : std::uint8_t { cpu, cuda, webgpu };

/// Where an array lives and its operations run.
class TERCET_API Device {
 public:
  /// The default device: the one that TERCET_DEVICE names, else the CPU.
  Device();
  /// Opens "cpu", "cuda" or "webgpu", or one with an index, as in "cuda:1". Throws ArgumentError
  /// for any other name, and Unsupported, with the reason, for one that this machine cannot use.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}

  /// Its back end.
  DeviceKind kind() const;
  /// Its number among the devices of its kind, from 0.
  int index() const;
  /// "cpu", or a name with its index, such as "cuda:0".
  const std::string& name() const;
  /// Whether a worker process owns it; see `runtime::Supervisor`.
  bool isolated() const;
  /// Starts at 0 and rises each time the device is lost.
  std::uint64_t generation() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend struct detail::Internals;
  explicit Device(std::shared_ptr<detail::Runtime> runtime) : runtime_(std::move(runtime)) {}

  std::shared_ptr<detail::Runtime> runtime_;
};

/// What was found when looking for a device.
struct DeviceInfo {
  /// As `Device` takes it.
  std::string name;
  /// Whether it can be used.
  bool available = false;
  /// Whether it is a GPU that the CPU imitates.
  bool software = false;
  /// The hardware; or, if not available, why not and how to get it.
  std::string description;
  /// The size of its memory.
  std::int64_t memory_bytes = 0;
  /// Further facts by name, such as the instruction set or the driver version.
  std::vector<std::pair<std::string, std::string>> properties;
};

/// Every usable device, the CPU first.
TERCET_API std::vector<Device> devices();
/// Every device, and an entry with the reason for each kind of which none is usable.
TERCET_API std::vector<DeviceInfo> device_report();
/// The first usable GPU that holds `dtype`, CUDA before WebGPU, else the CPU. Never a software
/// adapter.
TERCET_API Device best_device(DType dtype = DType::float64);
/// Waits for all work on the device, on every stream; throws if any of it failed.
TERCET_API void synchronize(const Device& device = {});

/// Bytes held by a device's memory pool.
struct MemoryStats {
  /// By live arrays and workspace.
  std::int64_t in_use = 0;
  /// Freed, and kept for later allocations.
  std::int64_t cached = 0;
  /// The highest `in_use` since the start or the last `reset_peak_memory`.
  std::int64_t peak = 0;
};

/// What the device's memory pool holds now.
TERCET_API MemoryStats memory_stats(const Device& device = {});
/// Sets `MemoryStats::peak` to the bytes now in use.
TERCET_API void reset_peak_memory(const Device& device = {});
/// Gives the pool's unused memory back to the system.
TERCET_API void empty_cache(const Device& device = {});

/// The names that `supports` knows.
TERCET_API std::vector<std::string> operations();
/// Whether `operation` runs on `device` for operands of `dtype`, without a detour to the CPU.
TERCET_API bool supports(std::string_view operation, DType dtype, const Device& device = {});

}  // namespace tercet
