#pragma once

// wgpu-native, loaded at run time, and its adapters.

#include <wgpu.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backend/webgpu/driver.hpp"

namespace tercet::detail::webgpu {

// clang-format off
#define TERCET_WGPU_FUNCTIONS(X)                                                                  \
  X(CreateInstance) X(InstanceEnumerateAdapters) X(AdapterGetInfo) X(AdapterInfoFreeMembers)      \
  X(AdapterGetLimits) X(AdapterHasFeature) X(AdapterRequestDevice) X(DeviceGetQueue)              \
  X(DevicePoll) X(DevicePushErrorScope) X(DevicePopErrorScope) X(DeviceCreateBuffer)              \
  X(DeviceCreateShaderModule) X(DeviceCreateBindGroupLayout) X(DeviceCreatePipelineLayout)        \
  X(DeviceCreateComputePipeline) X(DeviceCreateBindGroup) X(DeviceCreateCommandEncoder)           \
  X(CommandEncoderBeginComputePass) X(CommandEncoderCopyBufferToBuffer) X(CommandEncoderFinish)   \
  X(ComputePassEncoderSetPipeline) X(ComputePassEncoderSetBindGroup)                              \
  X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd) X(QueueWriteBuffer)            \
  X(QueueSubmit) X(QueueOnSubmittedWorkDone) X(BufferMapAsync) X(BufferGetConstMappedRange)       \
  X(BufferUnmap) X(BufferGetSize) X(BufferRelease) X(ShaderModuleRelease)                         \
  X(BindGroupLayoutRelease) X(PipelineLayoutRelease) X(ComputePipelineRelease)                    \
  X(BindGroupRelease) X(CommandEncoderRelease) X(ComputePassEncoderRelease)                       \
  X(CommandBufferRelease)
// clang-format on

/// The library's functions, named without their prefix.
struct Api {
#define TERCET_DECLARE(name) decltype(&wgpu##name) name = nullptr;
  TERCET_WGPU_FUNCTIONS(TERCET_DECLARE)
#undef TERCET_DECLARE
};

/// Throws Unsupported, with what to install, if the library is missing or of another version.
const Api& wgpu();

struct NativeAdapter {
  Adapter facts;
  WGPUAdapter handle;
  /// What to ask of it.
  WGPULimits limits;
  std::vector<WGPUFeatureName> features;
};

const std::vector<NativeAdapter>& native_adapters();

inline WGPUStringView text_view(std::string_view text) { return {text.data(), text.size()}; }
std::string text_of(WGPUStringView view);

template <auto Release>
struct Releaser {
  template <class Object>
  void operator()(Object* object) const {
    (wgpu().*Release)(object);
  }
};

#define TERCET_OWNED(name) \
  using Owned##name = std::unique_ptr<WGPU##name##Impl, Releaser<&Api::name##Release>>
TERCET_OWNED(Buffer);
TERCET_OWNED(ShaderModule);
TERCET_OWNED(BindGroupLayout);
TERCET_OWNED(PipelineLayout);
TERCET_OWNED(ComputePipeline);
TERCET_OWNED(BindGroup);
TERCET_OWNED(CommandEncoder);
TERCET_OWNED(ComputePassEncoder);
TERCET_OWNED(CommandBuffer);
#undef TERCET_OWNED

}  // namespace tercet::detail::webgpu
