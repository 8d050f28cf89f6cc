#include "worker/process.hpp"

#include <algorithm>
#include <future>
#include <system_error>

#include "core/fail.hpp"
#include "platform/library.hpp"
#include "platform/shared_memory.hpp"
#include "platform/system.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace {

// Opening a GPU takes seconds at the worst; a driver that takes this long has hung.
constexpr Seconds longest_start{120};
// A busy machine may take this long to start a program, and so to bring the first heartbeat.
constexpr Seconds longest_load{5};
// Enough of what a crashing worker prints to hold the reason.
constexpr std::size_t output_kept = 2000;

/// Beside the library in a build tree and a wheel, and in a folder there once installed.
std::string worker_program() {
  if (const auto chosen = environment("TERCET_WORKER")) return *chosen;
  const std::filesystem::path beside = library_directory() / "tercet-worker";
  const std::filesystem::path installed = library_directory() / "tercet" / "tercet-worker";
  std::error_code absent;
  return std::filesystem::is_regular_file(installed, absent) ? installed : beside;
}

}  // namespace

Process::Process(const std::string& device, Seconds patience,
                 std::function<void(const std::string&)> ended) {
  std::promise<void> promise;
  std::future<void> started = promise.get_future();
  thread_ =
      std::thread([=, this, promise = std::move(promise), ended = std::move(ended)]() mutable {
        try {
          spawn(device);
        } catch (...) {
          return promise.set_exception(std::current_exception());
        }
        promise.set_value();
        ended(watch(patience));
        child_.reap();
      });
  try {
    started.get();
  } catch (...) {
    thread_.join();
    throw;
  }
}

Process::~Process() { stop(); }

void Process::spawn(const std::string& device) {
  const Descriptor memory = make_shared_memory(sizeof(Channel));
  channel_ = map_channel(memory);
  const std::string program = worker_program();
  try {
    child_.start({program, library_path(), device, std::to_string(process_id())}, memory);
  } catch (const std::system_error& error) {
    fail<Unsupported>(
        "cannot start {}, which comes with the library and can be named in "
        "TERCET_WORKER: {}",
        program, error.code().message());
  }
}

std::string Process::watch(Seconds patience) {
  std::string output;
  u32 heartbeats = 0;
  Clock::time_point last_look = Clock::now();
  // Time is counted in looks, so that a parent that was itself stopped blames nobody.
  for (i64 looks = 0;;) {
    std::array<char, output_kept> text{};
    const std::optional<std::size_t> size = child_.read_output(text, heartbeat_period);
    if (!size) break;
    output.append(text.data(), *size);
    output.erase(0, larger(output.size(), output_kept) - output_kept);
    if (Clock::now() - last_look < heartbeat_period) continue;
    last_look = Clock::now();
    const u32 before = std::exchange(heartbeats, channel_->heartbeats);
    missed_beats_ = heartbeats == before ? missed_beats_ + 1 : 0;
    const Seconds limit = heartbeats > 0 ? patience : std::max(patience, longest_load);
    if (silence() > limit) {
      return fmt::format("its worker showed no sign of life for {:g} s", limit.count());
    }
    if (channel_->ready == 0 && heartbeat_period * ++looks > longest_start) {
      return "its worker hung while opening the device";
    }
  }
  return cause_of_death(output);
}

std::string Process::cause_of_death(const std::string& output) {
  const auto& words = channel_->last_words;
  if (words[0] != '\0') return {words.begin(), std::ranges::find(words, '\0')};
  const Child::Ending end = child_.ending();  // it is ending, unless it has only closed its output
  std::string cause = "its worker " + end.how;
  if (output.empty() || end.killed) return cause;
  return cause + " after printing: " + output.substr(0, output.find_last_not_of('\n') + 1);
}

void Process::stop() {
  kill();
  if (thread_.joinable()) thread_.join();
}

}  // namespace tercet::detail
