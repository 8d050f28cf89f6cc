#include "runtime/settings.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "core/fail.hpp"
#include "platform/system.hpp"

namespace tercet {

using namespace detail;

namespace {

// More threads than any machine has cores can only be a mistake.
constexpr int most_threads = 4096;

int checked_threads(std::string_view source, int threads) {
  if (threads < 1 || threads > most_threads) {
    fail("{} must be between 1 and {}, not {}", source, most_threads, threads);
  }
  return threads;
}

Settings read_defaults() {
  Settings defaults{.threads = usable_cores()};
  if (const auto name = environment("TERCET_PROVIDER")) defaults.provider = parse_provider(*name);
  if (const auto text = environment("TERCET_THREADS")) {
    const char* end = text->data() + text->size();
    const auto [stop, error] = std::from_chars(text->data(), end, defaults.threads);
    if (error != std::errc() || stop != end) fail("TERCET_THREADS is '{}', not a count", *text);
    checked_threads("TERCET_THREADS", defaults.threads);
  }
  return defaults;
}

struct Log {
  std::mutex mutex;
  std::function<void(std::string_view)> handler;
};

Log& log_state() {
  static auto* state = new Log;  // outlives the static objects that may warn
  return *state;
}

}  // namespace

Settings& detail::settings() {
  static const Settings defaults = read_defaults();
  thread_local Settings current = defaults;
  return current;
}

std::optional<std::string> detail::environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void detail::warn(std::string_view message) {
  std::unique_lock lock(log_state().mutex);
  const auto handler = log_state().handler;
  lock.unlock();
  if (handler) return handler(message);
  std::fputs(fmt::format("tercet: warning: {}\n", message).c_str(), stderr);
}

void set_log_handler(std::function<void(std::string_view)> handler) {
  const std::scoped_lock lock(log_state().mutex);
  log_state().handler.swap(handler);
}

Provider parse_provider(std::string_view name) {
  if (name == "auto") return Provider::auto_;
  if (name == "native") return Provider::native;
  if (name == "vendor") return Provider::vendor;
  fail("unknown provider '{}'; use auto, native or vendor", name);
}

Fallback parse_fallback(std::string_view name) {
  if (name == "allow") return Fallback::allow;
  if (name == "warn") return Fallback::warn;
  if (name == "error") return Fallback::error;
  fail("unknown fallback '{}'; use allow, warn or error", name);
}

OptionScope::OptionScope(const Options& options)
    : previous_(std::make_unique<Settings>(settings())) {
  Settings next = *previous_;
  if (options.provider) next.provider = *options.provider;
  if (options.threads) next.threads = checked_threads("threads", *options.threads);
  if (options.stream) next.stream = options.stream;
  if (options.memory_limit) {
    if (*options.memory_limit < 0) fail("memory_limit is negative: {}", *options.memory_limit);
    next.memory_limit = options.memory_limit;
  }
  if (options.fallback) next.fallback = *options.fallback;
  settings() = std::move(next);
}

OptionScope::~OptionScope() { settings() = std::move(*previous_); }

Options current_options() {
  const Settings& now = settings();
  return {now.provider, now.threads, now.stream, now.memory_limit, now.fallback};
}

std::string_view version() { return TERCET_VERSION; }

}  // namespace tercet
