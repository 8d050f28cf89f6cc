#include "core/fail.hpp"

namespace tercet::detail {

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} bytes", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB", "PiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return fmt::format("{:.2f} {}", bytes, unit);
  }
  return fmt::format("{:.3g} EiB", bytes / 1024);
}

}  // namespace tercet::detail
