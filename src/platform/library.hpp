#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tercet::detail {

/// The file that holds this code.
const std::filesystem::path& library_path();
inline std::filesystem::path library_directory() { return library_path().parent_path(); }

/// The name of a shared library's file on this system: "libz.so" for "z" on Linux.
std::string library_file(const std::string& name);

/// The files of the shared libraries that the process has loaded.
std::vector<std::string> loaded_libraries();

/// A shared library, which stays loaded for the life of the process.
class SharedLibrary {
 public:
  /// Loads it, or puts the loader's reason in `error`.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& error);
  /// The first of them that loads; else `error` has the reason for the last.
  static std::optional<SharedLibrary> open_first(const std::vector<std::string>& names,
                                                 std::string& error);

  /// Throws Unsupported if the library lacks the function.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol));
  }
  const std::string& name() const { return name_; }

 private:
  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  void* find(const char* symbol) const;
  void* address_of(const char* symbol) const;

  void* handle_;
  std::string name_;
};

}  // namespace tercet::detail
