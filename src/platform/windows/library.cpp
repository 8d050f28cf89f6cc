#include "platform/library.hpp"

#include <system_error>

#include "platform/windows/api.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

const char anchor = 0;

fs::path file_of(HMODULE module) {
  constexpr DWORD longest_path = 32768;
  std::wstring name(longest_path, L'\0');
  name.resize(GetModuleFileNameW(module, name.data(), longest_path));
  return name;
}

}  // namespace

const fs::path& library_path() {
  static const fs::path& path = *new fs::path([] {
    HMODULE own = nullptr;
    GetModuleHandleExW(
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
        reinterpret_cast<const wchar_t*>(&anchor), &own);
    return file_of(own);
  }());
  return path;
}

std::string library_file(const std::string& name) { return name + ".dll"; }

std::vector<std::string> loaded_libraries() {
  std::vector<HMODULE> modules;
  for (DWORD needed = sizeof(HMODULE); modules.size() != needed / sizeof(HMODULE);) {
    modules.resize(needed / sizeof(HMODULE));
    if (K32EnumProcessModules(GetCurrentProcess(), modules.data(), needed, &needed) == 0) return {};
  }
  std::vector<std::string> names;
  names.reserve(modules.size());
  for (HMODULE module : modules) names.push_back(file_of(module).string());
  return names;
}

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& error) {
  // By default the working directory would be searched too, where anyone may have left a library.
  fs::path path = fs::path(name).make_preferred();
  DWORD folders = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  if (path.has_parent_path()) {
    path = fs::absolute(path);
    folders |= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
  }
  if (HMODULE handle = LoadLibraryExW(path.c_str(), nullptr, folders)) {
    return SharedLibrary(handle, name);
  }
  const auto code = static_cast<int>(GetLastError());
  error = name + ": " + std::system_category().message(code);
  return std::nullopt;
}

void* SharedLibrary::address_of(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

}  // namespace tercet::detail
