#include "backend/registry.hpp"

#include <array>
#include <charconv>

#include "core/fail.hpp"
#include "runtime/internals.hpp"
#include "runtime/settings.hpp"

namespace tercet {

using namespace detail;

namespace {

struct Kind {
  std::string_view name;
  std::vector<DeviceInfo> (*describe)();
  std::shared_ptr<Backend> (*open)(int);
};

constexpr std::array kinds = {
    Kind{"cpu", cpu::describe, cpu::open},
    Kind{"cuda", cuda::describe, cuda::open},
    Kind{"webgpu", webgpu::describe, webgpu::open},
};

std::optional<int> parse_index(std::string_view suffix) {
  if (suffix.empty()) return 0;
  int index = 0;
  const char* end = suffix.data() + suffix.size();
  const auto [stop, error] = std::from_chars(suffix.data() + 1, end, index);
  if (suffix[0] != ':' || error != std::errc() || stop != end || index < 0) return std::nullopt;
  return index;
}

std::shared_ptr<Backend> open_device(std::string_view name) {
  if (name == "cpu") return cpu::open(0);
  for (const Kind& kind : kinds) {
    if (!name.starts_with(kind.name)) continue;
    const std::optional<int> index = parse_index(name.substr(kind.name.size()));
    if (!index) break;
    const std::vector<DeviceInfo> found = kind.describe();
    const DeviceInfo& info = found[lesser<i64>(*index, std::ssize(found) - 1)];
    if (!info.available) fail<Unsupported>("{} is not available: {}", name, info.description);
    if (*index >= std::ssize(found)) {
      fail<Unsupported>("{} is not available: the last such device is {}", name, info.name);
    }
    return kind.open(*index);
  }

  fail("unknown device '{}'; use cpu, cuda or webgpu, or one with an index, as in cuda:1", name);
}

const std::shared_ptr<Backend>& default_device() {
  static const auto device = open_device(environment("TERCET_DEVICE").value_or("cpu"));
  return device;
}

}  // namespace

Device::Device() : runtime_(default_device()) {}
Device::Device(std::string_view name) : runtime_(open_device(name)) {}

DeviceKind Device::kind() const { return runtime_->kind(); }
int Device::index() const { return runtime_->index(); }
const std::string& Device::name() const { return runtime_->name(); }
u64 Device::generation() const { return runtime_->generation(); }

std::vector<DeviceInfo> device_report() {
  std::vector<DeviceInfo> report;
  for (const Kind& kind : kinds) {
    for (DeviceInfo& info : kind.describe()) report.push_back(std::move(info));
  }
  return report;
}

std::vector<Device> devices() {
  std::vector<Device> usable;
  for (const DeviceInfo& info : device_report()) {
    if (info.available) usable.emplace_back(info.name);
  }
  return usable;
}

Device best_device() {
  // A kind is looked for only if those before it have no GPU: looking loads its drivers.
  for (const Kind& kind : std::span(kinds).subspan(1)) {
    for (const DeviceInfo& info : kind.describe()) {
      if (info.available && !info.software) return {info.name};
    }
  }
  return {"cpu"};
}

void synchronize(const Device& device) { Internals::runtime(device).synchronize(); }

MemoryStats memory_stats(const Device& device) { return Internals::runtime(device).pool().stats(); }

void reset_peak_memory(const Device& device) { Internals::runtime(device).pool().reset_peak(); }

void empty_cache(const Device& device) { Internals::runtime(device).pool().empty_cache(); }

}  // namespace tercet
