#pragma once

#include <filesystem>
#include <string>

#include "core/function_ref.hpp"
#include "runtime/runtime.hpp"

namespace tercet::detail {

/// TERCET_CACHE_DIR, else `tercet` in the user's cache folder; empty if there is neither.
std::filesystem::path kernel_cache_directory();

/// The compiled kernel stored on disk under `key`, or else the result of `compile`, which is then
/// stored. The key holds all that the result depends on. A damaged entry is compiled again, and a
/// cache that cannot be written draws one warning.
std::string cached_kernel(const std::string& key, Counters& counters,
                          FunctionRef<std::string()> compile);

}  // namespace tercet::detail
