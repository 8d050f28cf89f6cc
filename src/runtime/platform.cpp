#include "runtime/platform.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "core/fail.hpp"

namespace tercet::detail {

namespace {

constexpr i64 cache_line = 64;
constexpr i64 huge_page = i64{2} << 20;

std::atomic<int> forks{0};
const int fork_counter = pthread_atfork(nullptr, nullptr, [] { ++forks; });

// Found at load time, since the loader's name for it may be relative to the working directory.
const std::filesystem::path& own_path = *new std::filesystem::path([] {
  Dl_info info{};
  if (dladdr(&fork_counter, &info) == 0 || info.dli_fname == nullptr)
    return std::filesystem::path();
  std::error_code ignored;
  return std::filesystem::weakly_canonical(info.dli_fname, ignored);
}());

}  // namespace

int usable_cores() {
  cpu_set_t set;
  i64 cores =
      sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
  i64 quota = 0;
  i64 period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = lesser(cores, ceil_div(quota, period));
  }
  return static_cast<int>(larger<i64>(cores, 1));
}

i64 usable_memory() {
  i64 bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (i64 limit = 0; std::ifstream(file) >> limit) bytes = lesser(bytes, limit);
  }
  return bytes;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "host processor";
}

void* reserve_host_memory(i64 bytes) {
  if (bytes < huge_page) return std::aligned_alloc(cache_line, round_up(bytes, cache_line));
  // A huge page needs an aligned address, so map one more and give the ends back.
  const i64 size = round_up(bytes, huge_page);
  void* mapped =
      mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const i64 skipped = -reinterpret_cast<i64>(mapped) & (huge_page - 1);
  char* start = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(start + size, huge_page - skipped);
  madvise(start, size, MADV_HUGEPAGE);
  return start;
}

void release_host_memory(void* memory, i64 bytes) {
  if (bytes < huge_page) return std::free(memory);
  munmap(memory, round_up(bytes, huge_page));
}

int fork_depth() { return forks.load(std::memory_order_relaxed); }

std::string refusal_after_fork(const std::string& what) {
  return what +
         " does not work in a forked child once the parent has used it; spawn the process instead";
}

void on_fork(void (*before)(), void (*after)()) { pthread_atfork(before, after, after); }

const std::filesystem::path& library_path() { return own_path; }

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& error) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    return SharedLibrary(handle, name);
  }
  error = dlerror();
  return std::nullopt;
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<Unsupported>("{} is too old: it lacks {}", name_, symbol);
  return address;
}

}  // namespace tercet::detail
