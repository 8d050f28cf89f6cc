#include "platform/system.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

namespace tercet::detail {

namespace {

constexpr i64 cache_line = 64;
constexpr i64 huge_page = i64{2} << 20;

std::atomic<int> forks{0};
[[maybe_unused]] const int fork_counter = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

int usable_cores() {
  cpu_set_t set;
  i64 cores =
      sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
  i64 quota = 0;
  i64 period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) cores = lesser(cores, ceil_div(quota, period));
  return static_cast<int>(larger<i64>(cores, 1));
}

i64 second_level_cache() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return larger<i64>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#else
  return 0;
#endif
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

int process_id() { return getpid(); }

int parent_process_id() { return getppid(); }

void exit_at_once() {
  close(STDERR_FILENO);
  _exit(EXIT_FAILURE);
}

int fork_depth() { return forks.load(std::memory_order_relaxed); }

std::string refusal_after_fork(const std::string& what) {
  return what +
         " does not work in a forked child once the parent has used it; spawn the process instead";
}

void on_fork(void (*before)(), void (*after)()) { pthread_atfork(before, after, after); }

}  // namespace tercet::detail
