#include "runtime/nvtx.hpp"

#include <string>
#include <vector>

#include "platform/library.hpp"
#include "runtime/nvidia_libraries.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail::nvtx {

namespace {

struct Api {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};

std::vector<std::string> candidates() {
  if (const auto chosen = environment("TERCET_NVTX")) return {*chosen};
  // A profiler names its listener in this variable; without one, a range goes nowhere.
  if (!environment("NVTX_INJECTION64_PATH")) return {};
  std::vector<std::string> names = nvidia_library_paths("libnvtx3interop.so.1", "cu13");
  for (std::string& name : nvidia_library_paths("libnvToolsExt.so.1", "nvtx")) {
    names.push_back(std::move(name));
  }
  return names;
}

Api load() {
  Api api;
  std::string error;
  if (const auto library = SharedLibrary::open_first(candidates(), error)) {
    library->bind(api.push, "nvtxRangePushA");
    library->bind(api.pop, "nvtxRangePop");
  }
  return api;
}

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

}  // namespace

void push(std::string_view name) {
  if (api().push != nullptr) api().push(("tercet " + std::string(name)).c_str());
}

void pop() {
  if (api().pop != nullptr) api().pop();
}

}  // namespace tercet::detail::nvtx
