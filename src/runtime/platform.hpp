#pragma once

// What the runtime needs from the operating system.

#include <filesystem>
#include <optional>
#include <string>

#include "core/number.hpp"

namespace tercet::detail {

/// The cores that this process may run on, within its container's quota.
int usable_cores();
/// Physical memory, within the container's limit.
i64 usable_memory();
std::string processor_name();

/// Host memory aligned to a cache line, on huge pages if it is large; null if there is none.
void* reserve_host_memory(i64 bytes);
void release_host_memory(void* memory, i64 bytes);

/// How many forks lie between the process that loaded the library and this one.
int fork_depth();
/// Why `what` cannot be used in a forked child.
std::string refusal_after_fork(const std::string& what);
/// Runs the callbacks around every later `fork`.
void on_fork(void (*before)(), void (*after)());

/// Tells the core that this thread is spinning.
inline void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// The file that holds this code.
const std::filesystem::path& library_path();
inline std::filesystem::path library_directory() { return library_path().parent_path(); }

/// A shared library, which stays loaded for the life of the process.
class SharedLibrary {
 public:
  /// Loads it, or puts the loader's reason in `error`.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& error);

  /// Throws Unsupported if the library lacks the function.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol));
  }
  const std::string& name() const { return name_; }

 private:
  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  void* find(const char* symbol) const;

  void* handle_;
  std::string name_;
};

}  // namespace tercet::detail
