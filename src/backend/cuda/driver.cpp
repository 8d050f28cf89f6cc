// The CUDA driver API, loaded at run time. The few declarations that it needs are repeated here,
// so that the build needs no toolkit.

#include "backend/cuda/driver.hpp"

#include <array>
#include <cstring>
#include <mutex>

#include "core/fail.hpp"
#include "runtime/platform.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail::cuda {

namespace {

using Result = int;

constexpr Result out_of_memory = 2;
constexpr Result no_device = 100;
constexpr Result not_ready = 600;

enum Attribute : u8 {
  multiprocessor_count = 16,
  capability_major = 75,
  capability_minor = 76,
  shared_memory_opt_in = 97,
};
constexpr int static_shared_size = 1;
constexpr int max_dynamic_shared_size = 8;
constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_disable_timing = 2;

// A count or a status comes back through pinned memory, which spares the driver's own staging.
constexpr i64 landing_bytes = i64{256} << 10;

/// The errors after which the context cannot be used: a kernel's fault, a timeout, broken
/// hardware, or a context that is gone.
bool is_fatal(Result result) {
  constexpr std::array fatal = {4,   214, 220, 226, 700, 702, 709, 710, 714,
                                715, 716, 717, 718, 719, 721, 810, 911, 999};
  for (const Result code : fatal) {
    if (result == code) return true;
  }
  return false;
}

// X(member, exported name, parameters)
#define TERCET_CUDA_FUNCTIONS(X)                                                                   \
  X(init, cuInit, unsigned)                                                                        \
  X(driver_version, cuDriverGetVersion, int*)                                                      \
  X(error_string, cuGetErrorString, Result, const char**)                                          \
  X(device_count, cuDeviceGetCount, int*)                                                          \
  X(device, cuDeviceGet, int*, int)                                                                \
  X(device_name, cuDeviceGetName, char*, int, int)                                                 \
  X(device_memory, cuDeviceTotalMem_v2, u64*, int)                                                 \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                        \
  X(retain_context, cuDevicePrimaryCtxRetain, Handle*, int)                                        \
  X(current_context, cuCtxGetCurrent, Handle*)                                                     \
  X(set_context, cuCtxSetCurrent, Handle)                                                          \
  X(synchronize, cuCtxSynchronize)                                                                 \
  X(allocate, cuMemAlloc_v2, u64*, u64)                                                            \
  X(free, cuMemFree_v2, u64)                                                                       \
  X(allocate_pinned, cuMemAllocHost_v2, void**, u64)                                               \
  X(upload, cuMemcpyHtoDAsync_v2, u64, const void*, u64, Handle)                                   \
  X(download, cuMemcpyDtoHAsync_v2, void*, u64, u64, Handle)                                       \
  X(load_module, cuModuleLoadData, Handle*, const void*)                                           \
  X(function, cuModuleGetFunction, Handle*, Handle, const char*)                                   \
  X(function_attribute, cuFuncGetAttribute, int*, int, Handle)                                     \
  X(set_function_attribute, cuFuncSetAttribute, Handle, int, int)                                  \
  X(launch, cuLaunchKernel, Handle, u32, u32, u32, u32, u32, u32, u32, Handle, void**, void**)     \
  X(launch_together, cuLaunchCooperativeKernel, Handle, u32, u32, u32, u32, u32, u32, u32, Handle, \
    void**)                                                                                        \
  X(create_stream, cuStreamCreate, Handle*, unsigned)                                              \
  X(destroy_stream, cuStreamDestroy_v2, Handle)                                                    \
  X(synchronize_stream, cuStreamSynchronize, Handle)                                               \
  X(wait, cuStreamWaitEvent, Handle, Handle, unsigned)                                             \
  X(create_event, cuEventCreate, Handle*, unsigned)                                                \
  X(destroy_event, cuEventDestroy_v2, Handle)                                                      \
  X(record, cuEventRecord, Handle, Handle)                                                         \
  X(query, cuEventQuery, Handle)                                                                   \
  X(synchronize_event, cuEventSynchronize, Handle)

struct Api {
#define TERCET_DECLARE(member, name, ...) Result (*member)(__VA_ARGS__) = nullptr;
  TERCET_CUDA_FUNCTIONS(TERCET_DECLARE)

  Api() {
    std::string error;
    const auto library =
        SharedLibrary::open(environment("TERCET_CUDA_DRIVER").value_or("libcuda.so.1"), error);
    if (!library) {
      fail<Unsupported>("no NVIDIA driver was found ({}); CUDA needs an NVIDIA GPU and its driver",
                        error);
    }
#define TERCET_BIND(member, name, ...) library->bind(member, #name);
    TERCET_CUDA_FUNCTIONS(TERCET_BIND)
  }

  std::string describe(Result result) const {
    const char* text = nullptr;
    error_string(result, &text);
    return fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown error", result);
  }

  void check(Result result, std::string_view doing) const {
    if (result == 0) return;
    if (result == out_of_memory) fail<OutOfMemory>("the GPU has no memory left for {}", doing);
    if (is_fatal(result)) fail<DeviceLost>("{}, found while {}", describe(result), doing);
    fail<Error>("CUDA failed while {}: {}", doing, describe(result));
  }
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

int attribute(int device, Attribute which) {
  int value = 0;
  api().check(api().device_attribute(&value, which, device), "reading the GPU's properties");
  return value;
}

int device_at(int index) {
  int device = 0;
  api().check(api().device(&device, index), "finding the GPU");
  return device;
}

class NativeDriver final : public Driver {
 public:
  explicit NativeDriver(int index) : device_(device_at(index)) {
    cu_.check(cu_.retain_context(&context_, device_), "opening the GPU");
    cu_.check(call(cu_.allocate_pinned, &landing_, landing_bytes), "opening the GPU");
  }

  u64 allocate(i64 bytes) override {
    u64 address = 0;
    const Result result = call(cu_.allocate, &address, bytes);
    if (result == out_of_memory) return 0;
    cu_.check(result, "allocating");
    return address;
  }

  void free(u64 address) override {
    synchronize();
    cu_.check(call(cu_.free, address), "freeing memory");
  }

  void upload(Handle stream, u64 to, const void* from, i64 bytes) override {
    cu_.check(call(cu_.upload, to, from, bytes, stream), "copying to the GPU");
    synchronize_stream(stream);
  }

  void download(Handle stream, u64 from, void* to, i64 bytes) override {
    std::unique_lock lock(landing_mutex_, std::defer_lock);
    const bool lands = bytes <= landing_bytes && lock.try_lock();
    cu_.check(call(cu_.download, lands ? landing_ : to, from, bytes, stream),
              "copying from the GPU");
    synchronize_stream(stream);
    if (lands) std::memcpy(to, landing_, bytes);
  }

  Handle load(const std::string& module, const std::string& name) override {
    constexpr std::string_view doing = "loading a kernel";
    Handle loaded = 0;
    Handle kernel = 0;
    int fixed = 0;
    cu_.check(call(cu_.load_module, &loaded, module.data()), doing);
    cu_.check(call(cu_.function, &kernel, loaded, name.c_str()), doing);
    cu_.check(call(cu_.function_attribute, &fixed, static_shared_size, kernel), doing);
    const int rest = attribute(device_, shared_memory_opt_in) - fixed;
    cu_.check(call(cu_.set_function_attribute, kernel, max_dynamic_shared_size, rest), doing);
    return kernel;
  }

  void launch(const Launch& l) override {
    void* argument = const_cast<std::byte*>(l.argument.data());
    cu_.check(l.cooperative ? call(cu_.launch_together, l.kernel, l.blocks, 1, 1, l.threads, 1, 1,
                                   l.shared_bytes, l.stream, &argument)
                            : call(cu_.launch, l.kernel, l.blocks, 1, 1, l.threads, 1, 1,
                                   l.shared_bytes, l.stream, &argument, nullptr),
              "launching a kernel");
  }

  Handle create_stream() override {
    Handle stream = 0;
    cu_.check(call(cu_.create_stream, &stream, stream_non_blocking), "creating a stream");
    return stream;
  }

  void destroy_stream(Handle stream) override {
    cu_.check(call(cu_.destroy_stream, stream), "destroying a stream");
  }

  void synchronize_stream(Handle stream) override {
    cu_.check(call(cu_.synchronize_stream, stream), "waiting for a stream");
  }

  void synchronize() override { cu_.check(call(cu_.synchronize), "waiting for the GPU"); }

  Handle record(Handle stream) override {
    Handle event = 0;
    cu_.check(call(cu_.create_event, &event, event_disable_timing), "creating an event");
    const Result result = call(cu_.record, event, stream);
    if (result != 0) call(cu_.destroy_event, event);
    cu_.check(result, "recording an event");
    return event;
  }

  void destroy_event(Handle event) override {
    cu_.check(call(cu_.destroy_event, event), "destroying an event");
  }

  void wait(Handle stream, Handle event) override {
    cu_.check(call(cu_.wait, stream, event, 0), "ordering two streams");
  }

  bool query(Handle event) override {
    const Result result = call(cu_.query, event);
    if (result != not_ready) cu_.check(result, "querying an event");
    return result == 0;
  }

  void synchronize_event(Handle event) override {
    cu_.check(call(cu_.synchronize_event, event), "waiting for an event");
  }

 private:
  /// Runs in our context, and leaves the thread's as it was: other libraries read their current
  /// device from it.
  template <class... Parameters, class... Args>
  Result call(Result (*function)(Parameters...), Args... args) const {
    Handle previous = 0;
    cu_.current_context(&previous);
    if (previous == context_) return function(static_cast<Parameters>(args)...);
    Result result = cu_.set_context(context_);
    if (result == 0) result = function(static_cast<Parameters>(args)...);
    cu_.set_context(previous);
    return result;
  }

  const Api& cu_ = api();
  int device_;
  Handle context_ = 0;
  std::mutex landing_mutex_;
  void* landing_ = nullptr;
};

}  // namespace

std::vector<Hardware> find_hardware() {
  const Api& cu = api();
  int count = 0;
  Result result = cu.init(0);
  if (result == 0) result = cu.device_count(&count);
  if (result == no_device || (result == 0 && count == 0)) {
    fail<Unsupported>("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (result != 0) fail<Unsupported>("the NVIDIA driver did not start: {}", cu.describe(result));

  std::vector<Hardware> found(count);
  for (int index = 0; index < count; ++index) {
    const int device = device_at(index);
    std::array<char, 256> name{};
    u64 memory = 0;
    int version = 0;
    cu.check(cu.device_name(name.data(), name.size() - 1, device), "reading the GPU's name");
    cu.check(cu.device_memory(&memory, device), "reading the GPU's memory size");
    cu.check(cu.driver_version(&version), "reading the driver's version");
    found[index] = {name.data(),
                    10 * attribute(device, capability_major) + attribute(device, capability_minor),
                    attribute(device, multiprocessor_count),
                    attribute(device, shared_memory_opt_in),
                    static_cast<i64>(memory),
                    version};
  }
  return found;
}

std::unique_ptr<Driver> open_driver(int index) { return std::make_unique<NativeDriver>(index); }

}  // namespace tercet::detail::cuda
