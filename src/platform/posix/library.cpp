#include "platform/library.hpp"

#include <dlfcn.h>

namespace tercet::detail {

namespace {

const char anchor = 0;

// Found at load time, since the loader's name for it may be relative to the working directory.
const std::filesystem::path& own_path = *new std::filesystem::path([] {
  Dl_info info{};
  if (dladdr(&anchor, &info) == 0 || info.dli_fname == nullptr) return std::filesystem::path();
  std::error_code ignored;
  return std::filesystem::weakly_canonical(info.dli_fname, ignored);
}());

}  // namespace

const std::filesystem::path& library_path() { return own_path; }

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& error) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    return SharedLibrary(handle, name);
  }
  error = dlerror();
  return std::nullopt;
}

void* SharedLibrary::address_of(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace tercet::detail
