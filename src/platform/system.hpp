#pragma once

// The machine, its memory, and this process.

#include <filesystem>
#include <string>

#include "core/number.hpp"

namespace tercet::detail {

/// The cores that this process may run on, within the quotas of its control groups.
int usable_cores();
/// Physical memory, within the limits of the process's control groups.
i64 usable_memory();
/// The second-level cache of a core, in bytes; 0 if the system does not say.
i64 second_level_cache();
std::string processor_name();

inline constexpr i64 host_alignment = 64;
/// Host memory aligned to a cache line, on huge pages if it is large; null if there is none.
void* reserve_host_memory(i64 bytes);
void release_host_memory(void* memory, i64 bytes);

/// Where the system keeps this user's caches; empty if that is unknown.
std::filesystem::path user_cache_directory();

int process_id();
int parent_process_id();
/// Ends the process with a failure, without running destructors. Standard error is closed first,
/// which its reader hears at once, while a process with a GPU takes long to end.
[[noreturn]] void exit_at_once();

/// Has these called at every later fork, on a system that can fork.
void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)());
/// How many forks lie between the process that loaded the library and this one.
int fork_depth();
/// Why `what` cannot be used in a forked child.
std::string refusal_after_fork(const std::string& what);

/// Tells the core that this thread is spinning.
inline void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace tercet::detail
