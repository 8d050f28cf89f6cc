#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/number.hpp"
#include "tercet/options.hpp"

namespace tercet::detail {

/// `Options` with every default filled in.
struct Settings {
  Provider provider = Provider::auto_;
  int threads = 1;
  std::optional<Stream> stream{};
  std::optional<i64> memory_limit{};
  Fallback fallback = Fallback::warn;
};

/// The calling thread's settings.
Settings& settings();

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// Passes a warning to the log handler.
void warn(std::string_view message);

}  // namespace tercet::detail
