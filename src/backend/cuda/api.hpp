#pragma once

// The CUDA driver API, loaded at run time. The few declarations that it needs are repeated here,
// so that the build needs no toolkit.

#include <string>
#include <string_view>

#include "backend/cuda/driver.hpp"

namespace tercet::detail::cuda {

using Result = int;

inline constexpr Result invalid_value = 1;
inline constexpr Result out_of_memory = 2;
inline constexpr Result device_unavailable = 46;
inline constexpr Result no_device = 100;
inline constexpr Result context_in_use = 216;
inline constexpr Result not_found = 500;
inline constexpr Result not_ready = 600;
inline constexpr Result out_of_resources = 701;
inline constexpr Result cooperative_too_large = 720;
inline constexpr Result invalid_cluster_size = 912;

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct KernelNode {
  Handle kernel;
  std::array<u32, 3> blocks;
  std::array<u32, 3> threads;
  u32 shared_bytes;
  void** arguments;
  void** extra;
};

/// CUlaunchAttributeValue.
struct alignas(8) NodeAttribute {
  std::array<u32, 16> words{};
};

/// CUlaunchAttribute.
struct LaunchAttribute {
  int id;
  NodeAttribute value;
};

/// CUlaunchConfig.
struct LaunchConfig {
  std::array<u32, 3> blocks;
  std::array<u32, 3> threads;
  u32 shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  u32 attribute_count;
};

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
  X(launch_with, cuLaunchKernelEx, const LaunchConfig*, Handle, void**, void**)                    \
  X(create_stream, cuStreamCreate, Handle*, unsigned)                                              \
  X(destroy_stream, cuStreamDestroy_v2, Handle)                                                    \
  X(synchronize_stream, cuStreamSynchronize, Handle)                                               \
  X(wait, cuStreamWaitEvent, Handle, Handle, unsigned)                                             \
  X(create_event, cuEventCreate, Handle*, unsigned)                                                \
  X(destroy_event, cuEventDestroy_v2, Handle)                                                      \
  X(record, cuEventRecord, Handle, Handle)                                                         \
  X(query, cuEventQuery, Handle)                                                                   \
  X(synchronize_event, cuEventSynchronize, Handle)                                                 \
  X(elapsed, cuEventElapsedTime, float*, Handle, Handle)                                           \
  X(describe_boxes, cuTensorMapEncodeTiled, Boxes*, int, u32, u64, const u64*, const u64*,         \
    const u32*, const u32*, int, int, int, int)                                                    \
  X(create_graph, cuGraphCreate, Handle*, unsigned)                                                \
  X(add_node, cuGraphAddKernelNode, Handle*, Handle, const Handle*, u64, const KernelNode*)        \
  X(set_node_attribute, cuGraphKernelNodeSetAttribute, Handle, int, const NodeAttribute*)          \
  X(instantiate, cuGraphInstantiateWithFlags, Handle*, Handle, u64)                                \
  X(launch_graph, cuGraphLaunch, Handle, Handle)                                                   \
  X(destroy_instance, cuGraphExecDestroy, Handle)                                                  \
  X(destroy_graph, cuGraphDestroy, Handle)                                                         \
  X(update_node, cuGraphExecKernelNodeSetParams, Handle, Handle, const KernelNode*)                \
  X(load_module_with, cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**)            \
  X(unload_module, cuModuleUnload, Handle)                                                         \
  X(pin, cuMemHostRegister_v2, u64, u64, unsigned)                                                 \
  X(unpin, cuMemHostUnregister, u64)                                                               \
  X(pointer_attributes, cuPointerGetAttributes, unsigned, int*, void**, u64)                       \
  X(memory_info, cuMemGetInfo_v2, u64*, u64*)                                                      \
  X(allocate_managed, cuMemAllocManaged, u64*, u64, unsigned)                                      \
  X(prefetch, cuMemPrefetchAsync, u64, u64, int, Handle)                                           \
  X(device_identity, cuDeviceGetUuid_v2, GpuIdentity*, int)                                        \
  X(block_key, cuIpcGetMemHandle, BlockKey*, u64)                                                  \
  X(map, cuIpcOpenMemHandle_v2, u64*, BlockKey, unsigned)                                          \
  X(unmap, cuIpcCloseMemHandle, u64)                                                               \
  X(can_access_peer, cuDeviceCanAccessPeer, int*, int, int)                                        \
  X(enable_peer, cuCtxEnablePeerAccess, Handle, unsigned)                                          \
  X(copy_peer, cuMemcpyPeerAsync, u64, Handle, u64, Handle, u64, Handle)

struct Api {
#define TERCET_DECLARE(member, name, ...) Result (*member)(__VA_ARGS__) = nullptr;
  TERCET_CUDA_FUNCTIONS(TERCET_DECLARE)
#undef TERCET_DECLARE
  /// cuFuncGetParamInfo; null before CUDA 12.4.
  Result (*parameter_info)(Handle, u64, u64*, u64*) = nullptr;

  std::string describe(Result result) const;
  /// Throws the error that stands for the result, unless it is 0.
  void check(Result result, std::string_view doing) const;
};

/// Throws Unsupported if there is no driver.
const Api& api();

/// Makes a context the calling thread's, and then leaves that as it was: other libraries read
/// their current device from it.
class Entered {
 public:
  explicit Entered(Handle context) {
    api().current_context(&previous_);
    changed_ = previous_ != context;
    if (changed_) api().check(api().set_context(context), "entering the GPU's context");
  }
  ~Entered() {
    if (changed_) api().set_context(previous_);
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

 private:
  Handle previous_ = 0;
  bool changed_ = false;
};

/// Calls a function of the driver in that context.
template <class... Parameters, class... Args>
Result call_in(Handle context, Result (*function)(Parameters...), Args... args) {
  const Entered entered(context);
  return function(static_cast<Parameters>(args)...);
}

}  // namespace tercet::detail::cuda
