#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "platform/library.hpp"
#include "platform/posix/extensions.hpp"
#include "platform/system.hpp"

namespace tercet::detail {

const char* const caches_in_home = ".cache";

std::optional<i64> bound_cores() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return std::nullopt;
  return CPU_COUNT(&set);
}

i64 second_level_cache() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return larger<i64>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#else
  return 0;
#endif
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "host processor";
}

void prefer_huge_pages(void* memory, i64 bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

std::string library_file(const std::string& name) { return "lib" + name + ".so"; }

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

}  // namespace tercet::detail
