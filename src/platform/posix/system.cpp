#include "platform/system.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "platform/control_groups.hpp"
#include "platform/posix/extensions.hpp"

namespace tercet::detail {

namespace {

constexpr i64 huge_page = i64{2} << 20;

std::atomic<int> forks{0};
[[maybe_unused]] const int fork_counter = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

int usable_cores() {
  const i64 cores = bound_cores().value_or(sysconf(_SC_NPROCESSORS_ONLN));
  return static_cast<int>(larger<i64>(lesser(cores, group_limits().cores.value_or(cores)), 1));
}

i64 usable_memory() {
  const i64 bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return lesser(bytes, group_limits().memory_bytes.value_or(bytes));
}

void* reserve_host_memory(i64 bytes) {
  if (bytes < huge_page) return std::aligned_alloc(host_alignment, round_up(bytes, host_alignment));
  // A huge page needs an aligned address, so map one more and give the ends back.
  const i64 size = round_up(bytes, huge_page);
  void* mapped =
      mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const i64 skipped = -reinterpret_cast<i64>(mapped) & (huge_page - 1);
  char* start = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(start + size, huge_page - skipped);
  prefer_huge_pages(start, size);
  return start;
}

void release_host_memory(void* memory, i64 bytes) {
  if (bytes < huge_page) return std::free(memory);
  munmap(memory, round_up(bytes, huge_page));
}

std::filesystem::path user_cache_directory() {
  const char* home = std::getenv("HOME");
  return home == nullptr || *home == 0 ? "" : home / std::filesystem::path(caches_in_home);
}

int process_id() { return getpid(); }

int parent_process_id() { return getppid(); }

void exit_at_once() {
  close(STDERR_FILENO);
  _exit(EXIT_FAILURE);
}

void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

int fork_depth() { return forks.load(std::memory_order_relaxed); }

}  // namespace tercet::detail
