#include "backend/cuda/api.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "platform/library.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail::cuda {

namespace {

/// The errors after which the context cannot be used: a kernel's fault, a timeout, broken
/// hardware, or a context that is gone.
bool is_fatal(Result result) {
  constexpr std::array fatal = {4,   214, 220, 226, 700, 702, 709, 710, 714,
                                715, 716, 717, 718, 719, 721, 810, 911, 999};
  return std::ranges::find(fatal, result) != fatal.end();
}

Api load() {
  std::string error;
  const auto library =
      SharedLibrary::open(environment("TERCET_CUDA_DRIVER").value_or("libcuda.so.1"), error);
  if (!library) {
    fail<Unsupported>("no NVIDIA driver was found ({}); CUDA needs an NVIDIA GPU and its driver",
                      error);
  }
  Api loaded;
#define TERCET_BIND(member, name, ...) library->bind(loaded.member, #name);
  TERCET_CUDA_FUNCTIONS(TERCET_BIND)
  try {
    library->bind(loaded.parameter_info, "cuFuncGetParamInfo");
  } catch (const Unsupported&) {
    loaded.parameter_info = nullptr;
  }
  return loaded;
}

}  // namespace

std::string Api::describe(Result result) const {
  const char* text = nullptr;
  error_string(result, &text);
  return fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown error", result);
}

void Api::check(Result result, std::string_view doing) const {
  if (result == 0) return;
  if (result == out_of_memory) fail<OutOfMemory>("the GPU has no memory left for {}", doing);
  if (is_fatal(result)) fail<DeviceLost>("{}, found while {}", describe(result), doing);
  fail<Error>("CUDA failed while {}: {}", doing, describe(result));
}

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

}  // namespace tercet::detail::cuda
