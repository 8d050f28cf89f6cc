#pragma once

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "core/fail.hpp"
#include "runtime/descriptor.hpp"

namespace tercet::detail {

/// Throws FileError: "a.mtx: cannot open: No such file or directory".
[[noreturn]] inline void fail_file(const std::filesystem::path& path, const char* action,
                                   int code = errno) {
  throw FileError(
      fmt::format("{}: cannot {}: {}", path.string(), action, std::system_category().message(code)),
      code);
}

}  // namespace tercet::detail
