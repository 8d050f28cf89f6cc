#pragma once

// Memory that two processes share, and sleeping on a word of it.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "platform/descriptor.hpp"

namespace tercet::detail {

/// Zeros without a name, whose size cannot change. Throws Unsupported.
Descriptor make_shared_memory(std::size_t bytes);

/// Throws Unsupported unless the memory has that size. A forked child does not inherit the mapping.
void* map_shared_memory(const Descriptor& memory, std::size_t bytes);
void unmap_shared_memory(void* address, std::size_t bytes);

/// Returns once `word` is not `seen` and `wake_sleeper` has been called, or after `limit`, which is
/// under a second, or sooner.
void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t seen, std::chrono::nanoseconds limit);
void wake_sleeper(std::atomic<std::uint32_t>& word);

}  // namespace tercet::detail
