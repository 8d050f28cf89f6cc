#pragma once

#include <span>

namespace tercet::detail {

struct EmbeddedFile {
  /// As it is included, such as "core/number.hpp".
  const char* path;
  const char* text;
};

/// The GPU kernels and the headers that they include, as the build found them.
std::span<const EmbeddedFile> embedded_files();

}  // namespace tercet::detail
