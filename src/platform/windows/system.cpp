#include "platform/system.hpp"

#include <malloc.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "platform/process_state.hpp"
#include "platform/windows/api.hpp"

namespace tercet::detail {

int usable_cores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  // The masks show one group of at most 64 cores.
  const auto cores =
      own != all ? std::popcount(own) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return larger(static_cast<int>(cores), 1);
}

i64 usable_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<i64>(status.ullTotalPhys);
}

i64 second_level_cache() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (GetLogicalProcessorInformation(parts.data(), &bytes) == 0) return 0;
  for (const auto& part : parts) {
    if (part.Relationship == RelationCache && part.Cache.Level == 2) return part.Cache.Size;
  }
  return 0;
}

std::string processor_name() {
  std::array<char, 256> name{};
  DWORD size = name.size();
  const LSTATUS status =
      RegGetValueA(HKEY_LOCAL_MACHINE, R"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                   "ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &size);
  return status == ERROR_SUCCESS ? name.data() : "host processor";
}

void* reserve_host_memory(i64 bytes) { return _aligned_malloc(bytes, host_alignment); }

void release_host_memory(void* memory, i64 /*bytes*/) { _aligned_free(memory); }

std::filesystem::path user_cache_directory() {
  const wchar_t* folder = _wgetenv(L"LOCALAPPDATA");
  return folder == nullptr ? L"" : folder;
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

void around_forks(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

int fork_depth() { return 0; }

void keeping_process_state(FunctionRef<void()> call) {
  static std::mutex turn;
  const std::scoped_lock lock(turn);
  // Here `rand` has a state for each thread, and the library puts the handlers back whole.
  std::thread(call).join();
}

}  // namespace tercet::detail
