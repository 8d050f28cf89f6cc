#include "backend/webgpu/native/library.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/fail.hpp"
#include "platform/library.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail::webgpu {

namespace {

// The ABI changes with the major version.
constexpr u32 required_major = 27;
constexpr std::string_view remedy =
    "Tercet's Python package has its own copy; or name a wgpu-native 27 library in TERCET_WGPU";

// The least that WebGPU promises.
constexpr i64 default_buffer_bytes = i64{128} << 20;
constexpr int default_workgroup_bytes = 16 << 10;
constexpr u32 default_storage_buffers = 8;
// A kernel that is offered more workgroup memory than this may have so many threads.
constexpr int narrow_group_bytes = 32 << 10;
constexpr u32 wide_group_threads = 512;
// Kernels index with 32 signed bits, and a buffer may hold single bytes.
constexpr i64 indexable_bytes = (i64{1} << 31) - 256;
// A group on NVIDIA's GPUs runs on one multiprocessor, whose threads share all its caches.
constexpr u32 nvidia_vendor = 0x10de;

std::vector<std::string> candidates() {
  if (const auto chosen = environment("TERCET_WGPU")) return {*chosen};
  // A wheel has its own copy, whatever version of the `wgpu` package lies beside it.
  const std::string file = library_file("wgpu_native");
  std::vector<std::string> names = {(library_directory() / file).string()};
#ifdef TERCET_WGPU_LIBRARY
  names.emplace_back(TERCET_WGPU_LIBRARY);
#endif
  names.push_back(file);
  return names;
}

Api load() {
  std::string problem = "wgpu-native was not found";
  for (const std::string& name : candidates()) {
    std::string error;
    const auto library = SharedLibrary::open(name, error);
    if (!library) {
      if (environment("TERCET_WGPU"))
        problem = fmt::format("wgpu-native was not found ({})", error);
      continue;
    }
    decltype(&wgpuGetVersion) version = nullptr;
    library->bind(version, "wgpuGetVersion");
    if (version() >> 24 != required_major) {
      problem = fmt::format("{} is wgpu-native {}, not {}", name, version() >> 24, required_major);
      continue;
    }
    Api api;
#define TERCET_BIND(name) library->bind(api.name, "wgpu" #name);
    TERCET_WGPU_FUNCTIONS(TERCET_BIND)
    return api;
  }
  fail<Unsupported>("{}; {}", problem, remedy);
}

/// Whether TERCET_WEBGPU_DISABLE, a list with commas, names `what`.
bool disabled(std::string_view what) {
  const std::string list = "," + environment("TERCET_WEBGPU_DISABLE").value_or("") + ",";
  return list.find(fmt::format(",{},", what)) != std::string::npos;
}

std::string api_name(WGPUBackendType type) {
  if (type == WGPUBackendType_Vulkan) return "Vulkan";
  return type == WGPUBackendType_Metal ? "Metal" : "Direct3D 12";
}

NativeAdapter inspect(WGPUAdapter handle, const WGPUAdapterInfo& info) {
  NativeAdapter adapter{.facts = {.name = text_of(info.device),
                                  .api = api_name(info.backendType),
                                  .driver = text_of(info.description),
                                  .software = info.adapterType == WGPUAdapterType_CPU},
                        .handle = handle,
                        .limits = {},
                        .features = {}};
  Adapter& facts = adapter.facts;
  facts.integrated = facts.software || info.adapterType == WGPUAdapterType_IntegratedGPU;
  facts.coherent = info.vendorID == nvidia_vendor && !disabled("coherence");
  // Kernels reach the bits of an f64 through a u64.
  const std::array for_doubles = {static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderF64),
                                  static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderInt64)};
  facts.doubles = !disabled("float64") && std::ranges::all_of(for_doubles, [&](auto feature) {
    return wgpu().AdapterHasFeature(handle, feature) != 0;
  });
  if (facts.doubles) adapter.features.assign(for_doubles.begin(), for_doubles.end());

  WGPULimits offered{};
  wgpu().AdapterGetLimits(handle, &offered);
  const u64 buffer_bytes = lesser(offered.maxStorageBufferBindingSize, offered.maxBufferSize);
  facts.largest_buffer = static_cast<i64>(lesser<u64>(buffer_bytes, indexable_bytes)) / 256 * 256;
  facts.workgroup_bytes = static_cast<int>(offered.maxComputeWorkgroupStorageSize);
  const bool has_wide_groups = lesser(offered.maxComputeInvocationsPerWorkgroup,
                                      offered.maxComputeWorkgroupSizeX) >= wide_group_threads;
  if (!has_wide_groups) facts.workgroup_bytes = lesser(facts.workgroup_bytes, narrow_group_bytes);
  if (disabled("limits")) {
    facts.largest_buffer = lesser(facts.largest_buffer, default_buffer_bytes);
    facts.workgroup_bytes = default_workgroup_bytes;
  }

  // All ones leaves a limit at its default.
  WGPULimits& limits = adapter.limits;
  std::memset(&limits, 0xff, sizeof limits);
  limits.nextInChain = nullptr;
  limits.maxStorageBufferBindingSize = limits.maxBufferSize = facts.largest_buffer;
  limits.maxComputeWorkgroupStorageSize = facts.workgroup_bytes;
  if (has_wide_groups && !disabled("limits")) {
    limits.maxComputeInvocationsPerWorkgroup = limits.maxComputeWorkgroupSizeX = wide_group_threads;
  }
  // A software adapter's kernels have one more buffer, in which they report a loop cut short.
  limits.maxStorageBuffersPerShaderStage = default_storage_buffers + u32{facts.software};
  return adapter;
}

std::vector<NativeAdapter> enumerate() {
  // OpenGL is left out: it lacks much that the kernels need, and probing it wants a display.
  WGPUInstanceExtras extras{};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  extras.backends = WGPUInstanceBackend_Primary;
  WGPUInstanceDescriptor descriptor{};
  descriptor.nextInChain = &extras.chain;
  static WGPUInstance instance = wgpu().CreateInstance(&descriptor);  // lasts as its adapters do
  std::vector<WGPUAdapter> handles(wgpu().InstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (handles.empty()) {
    fail<Unsupported>(
        "wgpu-native found no adapter; install your GPU's driver, and on Linux the Vulkan "
        "loader (libvulkan1), or mesa-vulkan-drivers for a software one");
  }
  wgpu().InstanceEnumerateAdapters(instance, nullptr, handles.data());

  std::vector<NativeAdapter> adapters;
  for (const WGPUAdapterType type : {WGPUAdapterType_DiscreteGPU, WGPUAdapterType_IntegratedGPU,
                                     WGPUAdapterType_Unknown, WGPUAdapterType_CPU}) {
    for (WGPUAdapter handle : handles) {
      WGPUAdapterInfo info{};
      wgpu().AdapterGetInfo(handle, &info);
      if (info.adapterType == type) adapters.push_back(inspect(handle, info));
      wgpu().AdapterInfoFreeMembers(info);
    }
  }
  return adapters;
}

}  // namespace

const Api& wgpu() {
  static const Api api = load();
  return api;
}

const std::vector<NativeAdapter>& native_adapters() {
  static const auto* adapters = new std::vector<NativeAdapter>(enumerate());
  return *adapters;
}

std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

std::vector<Adapter> find_adapters() {
  std::vector<Adapter> adapters;
  for (const NativeAdapter& adapter : native_adapters()) adapters.push_back(adapter.facts);
  return adapters;
}

}  // namespace tercet::detail::webgpu
