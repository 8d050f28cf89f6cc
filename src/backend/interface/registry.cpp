#include "backend/interface/registry.hpp"

#include <array>
#include <charconv>

#include "core/fail.hpp"
#include "runtime/faults.hpp"
#include "runtime/internals.hpp"
#include "runtime/loans.hpp"
#include "runtime/pinned.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"
#include "runtime/traced_call.hpp"
#include "runtime/waiting.hpp"

namespace tercet {

using namespace detail;

namespace {

struct Kind {
  std::string_view name;
  std::vector<DeviceInfo> (*describe)();
  std::shared_ptr<Backend> (*open)(int);
  std::shared_ptr<Backend> (*open_isolated)(int, const std::string&,
                                            const std::shared_ptr<Worker>&) = nullptr;
};

constexpr std::array kinds = {
    Kind{"cpu", cpu::describe, cpu::open},
    Kind{"cuda", cuda::describe, cuda::open, cuda::open_isolated},
    Kind{"webgpu", webgpu::describe, webgpu::open, webgpu::open_isolated},
};

std::optional<int> parse_index(std::string_view suffix) {
  if (suffix.empty()) return 0;
  int index = 0;
  const char* end = suffix.data() + suffix.size();
  const auto [stop, error] = std::from_chars(suffix.data() + 1, end, index);
  if (suffix[0] != ':' || error != std::errc() || stop != end || index < 0) return std::nullopt;
  return index;
}

struct Named {
  const Kind& kind;
  int index;
};

Named parse_name(std::string_view name) {
  for (const Kind& kind : kinds) {
    if (!name.starts_with(kind.name)) continue;
    if (const auto index = parse_index(name.substr(kind.name.size()))) return {kind, *index};
  }
  fail("unknown device '{}'; use cpu, cuda or webgpu, or one with an index, as in cuda:1", name);
}

/// A GPU is not opened until it is used.
std::shared_ptr<Backend> find_device(std::string_view name) {
  if (name == "cpu") return cpu::open(0);
  const auto [kind, index] = parse_name(name);
  const std::vector<DeviceInfo> found = kind.describe();
  const DeviceInfo& info = found[lesser<i64>(index, std::ssize(found) - 1)];
  if (!info.available) fail<Unsupported>("{} is not available: {}", name, info.description);
  if (index >= std::ssize(found)) {
    fail<Unsupported>("{} is not available: the last such device is {}", name, info.name);
  }
  return kind.open(index);
}

std::shared_ptr<Backend> open_device(std::string_view name) {
  std::shared_ptr<Backend> device = find_device(name);
  // One that has been lost can still be named.
  if (device->generation() == 0) device->live_generation();
  return device;
}

const std::shared_ptr<Backend>& default_device() {
  static const auto device = open_device(environment("TERCET_DEVICE").value_or("cpu"));
  return device;
}

}  // namespace

void detail::require_index(std::string_view kind, int index, i64 count) {
  if (index >= count) fail<Unsupported>("the last such device is {}:{}", kind, count - 1);
}

DeviceKind detail::kind_of_device(std::string_view name) {
  return static_cast<DeviceKind>(&parse_name(name).kind - kinds.data());
}

int detail::index_of_device(std::string_view name) { return parse_name(name).index; }

std::shared_ptr<Backend> detail::open_isolated(std::string_view name,
                                               const std::shared_ptr<Worker>& worker) {
  static std::atomic<int> count{0};
  const auto [kind, index] = parse_name(name);
  return kind.open_isolated(index, fmt::format("{}:{}/isolated{}", kind.name, index, ++count),
                            worker);
}

Device::Device() : runtime_(default_device()) {}
Device::Device(std::string_view name) : runtime_(open_device(name)) {}

DeviceKind Device::kind() const { return runtime_->kind(); }
int Device::index() const { return runtime_->index(); }
const std::string& Device::name() const { return runtime_->name(); }
bool Device::isolated() const { return runtime_->capabilities().isolated; }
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
    if (info.available) usable.push_back(Internals::device(find_device(info.name)));
  }
  return usable;
}

Device best_device(DType dtype) {
  // A kind is looked for only if those before it have no GPU: looking loads its drivers.
  for (const Kind& kind : std::span(kinds).subspan(1)) {
    for (const DeviceInfo& info : kind.describe()) {
      if (!info.available || info.software) continue;
      try {
        if (find_device(info.name)->holds(dtype)) return {info.name};
      } catch (const Unsupported&) {
        continue;  // it is busy, and `tercet devices` says so
      }
    }
  }
  return {"cpu"};
}

void synchronize(const Device& device) {
  const TracedCall call("synchronize");
  refuse_capture();
  Runtime& on = Internals::runtime(device);
  if (on.kind() == DeviceKind::cuda) await_long_work(*on.current_queue());
  on.synchronize();
  raise_faults(on);
}

MemoryStats memory_stats(const Device& device) {
  collect_loans(/*promptly=*/true);
  return Internals::runtime(device).pool().stats();
}

void reset_peak_memory(const Device& device) { Internals::runtime(device).pool().reset_peak(); }

void empty_cache(const Device& device) {
  collect_loans(/*promptly=*/true);
  Internals::runtime(device).pool().empty_cache();
  if (device.kind() == DeviceKind::cpu) empty_pinned_cache();
}

}  // namespace tercet
