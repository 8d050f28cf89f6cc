#pragma once

// What the portable part of `files.hpp` and each system's part share.

#include <cerrno>
#include <filesystem>

#include "core/number.hpp"

namespace tercet::detail {

/// No signal cuts short a call that waits for the disk, so each has about this much to do.
inline constexpr i64 step_bytes = i64{16} << 20;

/// Throws FileError: "a.mtx: cannot open: No such file or directory".
[[noreturn]] void fail_file(const std::filesystem::path& path, const char* action,
                            int code = errno);

inline std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace tercet::detail
