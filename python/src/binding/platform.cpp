#include "binding/platform.hpp"

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <span>

namespace tercet::python {

std::vector<std::string_view> native_callers() {
  // More than lie between a method and the library that called it.
  constexpr int most_frames = 24;
  std::array<void*, most_frames> frames{};
  const auto count = static_cast<std::size_t>(backtrace(frames.data(), most_frames));
  std::vector<std::string_view> files;
  for (void* address : std::span(frames).first(count)) {
    Dl_info place{};
    if (dladdr(address, &place) == 0 || place.dli_fname == nullptr) continue;
    const std::string_view function = place.dli_sname != nullptr ? place.dli_sname : "";
    if (function == "_PyEval_EvalFrameDefault") break;
    files.emplace_back(place.dli_fname);
  }
  return files;
}

}  // namespace tercet::python
