#include <mach-o/dyld.h>
#include <sys/sysctl.h>

#include <array>

#include "platform/library.hpp"
#include "platform/posix/extensions.hpp"
#include "platform/system.hpp"

namespace tercet::detail {

const char* const caches_in_home = "Library/Caches";

std::optional<i64> bound_cores() { return std::nullopt; }

i64 second_level_cache() {
  i64 bytes = 0;
  std::size_t size = sizeof bytes;
  return sysctlbyname("hw.l2cachesize", &bytes, &size, nullptr, 0) == 0 ? bytes : 0;
}

std::string processor_name() {
  std::array<char, 256> name{};
  std::size_t size = name.size() - 1;
  const bool found = sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) == 0;
  return found ? name.data() : "host processor";
}

void prefer_huge_pages(void* /*memory*/, i64 /*bytes*/) {}

std::string library_file(const std::string& name) { return "lib" + name + ".dylib"; }

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> names;
  for (u32 i = 0; const char* name = _dyld_get_image_name(i); ++i) names.emplace_back(name);
  return names;
}

}  // namespace tercet::detail
