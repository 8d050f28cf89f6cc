#include "worker/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <future>
#include <system_error>

#include "core/fail.hpp"

#include "runtime/platform.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace {

// Opening a GPU takes seconds at the worst; a driver that takes this long has hung.
constexpr Seconds longest_start{120};
// A busy machine may take this long to start a program, and so to bring the first heartbeat.
constexpr Seconds longest_load{5};
// Enough of what a crashing worker prints to hold the reason.
constexpr std::size_t output_kept = 2000;

[[noreturn]] void fail_to(std::string_view doing, int code = errno) {
  fail<Unsupported>("cannot {}: {}", doing, std::system_category().message(code));
}

/// Beside the library in a build tree and a wheel, and in a folder there once installed.
std::string worker_program() {
  if (const auto chosen = environment("TERCET_WORKER")) return *chosen;
  const std::filesystem::path beside = library_directory() / "tercet-worker";
  const std::filesystem::path installed = library_directory() / "tercet" / "tercet-worker";
  return access(installed.c_str(), X_OK) == 0 ? installed : beside;
}

/// Clear of the numbers that the worker's copies take.
Descriptor above_standard(Descriptor low) {
  Descriptor high(fcntl(low.number(), F_DUPFD_CLOEXEC, channel_descriptor + 1));
  if (!high.is_open()) fail_to("make a channel for a worker");
  return high;
}

Descriptor new_channel_memory() {
  Descriptor memory(memfd_create("tercet-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Sealed, since touching a mapping past the end of a shortened file would crash the parent.
  if (!memory.is_open() || ftruncate(memory.number(), sizeof(Channel)) != 0 ||
      fcntl(memory.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_to("make a channel for a worker");
  }
  return above_standard(std::move(memory));
}

int start_program(std::array<std::string, 4> words, int memory, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, memory, channel_descriptor);
  // In a group of its own, it does not get the terminal's Ctrl-C: that is for the parent to handle.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  std::array<char*, 5> arguments{};
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const int error = posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  fail_to(fmt::format("start {}, which comes with the library and can be named in TERCET_WORKER",
                      words[0]),
          error);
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
        reap();
      });
  try {
    started.get();
  } catch (...) {
    thread_.join();
    if (channel_ != nullptr) unmap_channel(channel_);
    throw;
  }
}

Process::~Process() {
  stop();
  unmap_channel(channel_);
}

void Process::spawn(const std::string& device) {
  const Descriptor memory = new_channel_memory();
  channel_ = map_channel(memory.number());
  std::array<int, 2> ends{};
  if (channel_ == nullptr || pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_to("make a channel for a worker");
  }
  output_ = Descriptor(ends[0]);
  const Descriptor input = above_standard(Descriptor(ends[1]));
  pid_ = start_program({worker_program(), library_path(), device, std::to_string(getpid())},
                       memory.number(), input.number());
}

std::string Process::watch(Seconds patience) {
  std::string output;
  u32 heartbeats = 0;
  Clock::time_point last_look = Clock::now();
  // Time is counted in looks, so that a parent that was itself stopped blames nobody.
  for (i64 looks = 0;;) {
    // The pipe does not close with the worker if a child forked meanwhile has inherited its end.
    const bool exited = has_exited();
    pollfd watched{output_.number(), POLLIN, 0};
    if (poll(&watched, 1, exited ? 0 : heartbeat_period.count()) <= 0) {
      if (exited) break;
    } else {
      std::array<char, output_kept> text{};
      const ssize_t size = read(output_.number(), text.data(), text.size());
      if (size == 0) break;
      output.append(text.data(), larger<ssize_t>(size, 0));
      output.erase(0, larger(output.size(), output_kept) - output_kept);
    }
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

bool Process::has_exited() {
  siginfo_t end{};
  if (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0) return end.si_pid != 0;
  // The program reaps all its children, so the number may be another process's by now.
  const bool gone = errno == ECHILD;
  const std::scoped_lock lock(mutex_);
  reaped_ = gone;
  return gone;
}

std::string Process::cause_of_death(const std::string& output) {
  const auto& words = channel_->last_words;
  if (words[0] != '\0') return {words.data(), strnlen(words.data(), words.size())};
  siginfo_t end{};
  kill();  // it is ending, unless it has only closed its output
  while (waitid(P_PID, pid_, &end, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return "its worker ended";
  }
  std::string cause = end.si_code == CLD_EXITED
                          ? fmt::format("its worker exited with status {}", end.si_status)
                          : fmt::format("its worker was ended by signal {}", end.si_status);
  const bool killed = end.si_code == CLD_KILLED && end.si_status == SIGKILL;
  if (output.empty() || killed) return cause;
  return cause + " after printing: " + output.substr(0, output.find_last_not_of('\n') + 1);
}

void Process::kill() {
  const std::scoped_lock lock(mutex_);
  if (!reaped_) ::kill(pid_, SIGKILL);
}

void Process::reap() {
  has_exited();
  kill();
  std::unique_lock lock(mutex_);
  const bool gone = std::exchange(reaped_, true);
  lock.unlock();
  while (!gone && waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  output_.close();
}

void Process::stop() {
  kill();
  if (thread_.joinable()) thread_.join();
}

}  // namespace tercet::detail
