// The driver's functions on modules. A CUBIN here is a size and then a shared library, and PTX ends
// with one of those in a comment; see nvrtc.cpp.

#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

#include "gpu.hpp"
#include "ptx.hpp"
#include "temporary_folder.hpp"

using namespace emulator;  // NOLINT(google-build-using-namespace): the rest must be global

namespace {

constexpr int invalid_image = 200;
constexpr int not_found = 500;

/// The size of each parameter of a user's kernel. Under the GPU's mutex.
std::map<const void*, const char*>& parameter_sizes() {
  static auto* sizes = new std::map<const void*, const char*>;
  return *sizes;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

int cuModuleLoadData(void** module, const char* image) {
  return guarded([&] {
    const std::string from_ptx = image_in_ptx(image);
    if (!from_ptx.empty()) image = from_ptx.data();
    std::uint64_t size = 0;
    std::memcpy(&size, image, sizeof size);
    if (std::memcmp(image + sizeof size, "\177ELF", 4) != 0) return invalid_image;
    const TemporaryFolder folder;
    const std::string path = folder.path() / "kernel.so";
    std::ofstream(path, std::ios::binary).write(image + sizeof size, static_cast<long>(size));
    *module = dlopen(path.c_str(), RTLD_NOW);
    return *module != nullptr ? 0 : invalid_image;
  });
}

/// Its two options are a log and the log's size.
int cuModuleLoadDataEx(void** module, const char* image, unsigned /*count*/, const int* /*options*/,
                       void** values) {
  const int result = cuModuleLoadData(module, image);
  if (result == invalid_image) {
    std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<std::size_t>(values[1]),
                  "the emulator finds no host code in it");
  }
  return result;
}

int cuModuleUnload(void* module) { return dlclose(module); }

int cuModuleGetFunction(void** function, void* module, const char* name) {
  const auto find = [&](const char* suffix) {
    return dlsym(module, (std::string(name) + suffix).c_str());
  };
  const std::scoped_lock lock(gpu().mutex);
  *function = find("_emulated");
  if (*function == nullptr) return not_found;
  parameter_sizes()[*function] = static_cast<const char*>(find("_sizes"));
  return 0;
}

int cuFuncGetParamInfo(const void* function, std::size_t index, std::size_t* offset,
                       std::size_t* size) {
  return guarded([&] {
    const char* sizes = parameter_sizes()[function];
    if (sizes == nullptr || index >= std::strlen(sizes)) return invalid_value;
    *offset = 8 * index;
    return answer(size, static_cast<unsigned char>(sizes[index]));
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
