#include "platform/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "core/fail.hpp"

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

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(loaded->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& error) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    return SharedLibrary(handle, name);
  }
  error = dlerror();
  return std::nullopt;
}

std::optional<SharedLibrary> SharedLibrary::open_first(const std::vector<std::string>& names,
                                                       std::string& error) {
  for (const std::string& name : names) {
    if (auto library = open(name, error)) return library;
  }
  return std::nullopt;
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<Unsupported>("{} is too old: it lacks {}", name_, symbol);
  return address;
}

}  // namespace tercet::detail
