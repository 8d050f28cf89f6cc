#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "tercet/export.hpp"
#include "tercet/stream.hpp"

namespace tercet {

namespace detail {
struct Settings;
}

/// Whose kernels run: Tercet's own, a vendor library's, or the faster of those installed.
enum class Provider : std::uint8_t { auto_, native, vendor };
/// What happens when a device cannot do an operation and the CPU can.
enum class Fallback : std::uint8_t { allow, warn, error };

/// Reads "auto", "native" or "vendor".
TERCET_API Provider parse_provider(std::string_view name);
/// Reads "allow", "warn" or "error".
TERCET_API Fallback parse_fallback(std::string_view name);

/// Settings for the calling thread. A field left unset keeps its present value.
struct Options {
  /// Defaults to TERCET_PROVIDER, else `auto_`.
  std::optional<Provider> provider{};
  /// The most CPU threads that one call uses. Defaults to TERCET_THREADS, else the usable cores.
  std::optional<int> threads{};
  /// The stream for work on that stream's device.
  std::optional<Stream> stream{};
  /// An allocation that takes a device's bytes in use past this throws OutOfMemory.
  std::optional<std::int64_t> memory_limit{};
  /// Defaults to `warn`.
  std::optional<Fallback> fallback{};
};

/// Applies options to this thread until it is destroyed. Scopes nest.
class TERCET_API OptionScope {
 public:
  explicit OptionScope(const Options& options);
  ~OptionScope();
  OptionScope(const OptionScope&) = delete;
  OptionScope& operator=(const OptionScope&) = delete;

 private:
  std::unique_ptr<detail::Settings> previous_;
};

/// `auto scope = tc::options({.threads = 1});`
[[nodiscard]] inline OptionScope options(const Options& options) { return OptionScope(options); }

/// The options in force on this thread; `stream` and `memory_limit` are unset unless given.
TERCET_API Options current_options();

/// Sends the library's warnings to `handler`; an empty one restores standard error.
TERCET_API void set_log_handler(std::function<void(std::string_view)> handler);

/// The library's version, such as "0.1.0".
TERCET_API std::string_view version();

}  // namespace tercet
