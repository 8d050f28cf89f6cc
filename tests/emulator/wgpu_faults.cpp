// Stands before wgpu-native, which it links, so a lookup of any other function finds the real one.

#include <dlfcn.h>
#include <wgpu.h>

#include <cstdio>
#include <cstdlib>

namespace {

WGPUDevice last_device = nullptr;

/// The real library is the one that holds a function which this one does not replace.
template <class Function>
Function* real(const char* name) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&wgpuDeviceDestroy), &info);
  return reinterpret_cast<Function*>(dlsym(dlopen(info.dli_fname, RTLD_NOW), name));
}

}  // namespace

extern "C" {

/// Not wgpu-native's: destroys the device that was opened last.
void destroy_device() { wgpuDeviceDestroy(last_device); }

WGPUQueue wgpuDeviceGetQueue(WGPUDevice device) {
  last_device = device;
  return real<decltype(wgpuDeviceGetQueue)>("wgpuDeviceGetQueue")(device);
}

/// A test cannot call into a worker, so it makes the file that WGPU_FAULTS_TRIGGER names.
WGPUCommandEncoder wgpuDeviceCreateCommandEncoder(WGPUDevice device,
                                                  const WGPUCommandEncoderDescriptor* descriptor) {
  const char* trigger = std::getenv("WGPU_FAULTS_TRIGGER");
  if (trigger != nullptr && std::remove(trigger) == 0) destroy_device();
  static auto* create =
      real<decltype(wgpuDeviceCreateCommandEncoder)>("wgpuDeviceCreateCommandEncoder");
  return create(device, descriptor);
}

uint32_t wgpuGetVersion() {
  if (std::getenv("WGPU_FAULTS_OLD_VERSION") != nullptr) return 22U << 24;
  return real<decltype(wgpuGetVersion)>("wgpuGetVersion")();
}

}  // extern "C"
