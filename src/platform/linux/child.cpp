#include "platform/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

namespace tercet::detail {

namespace {

[[noreturn]] void fail_system(int code = errno) {
  throw std::system_error(code, std::system_category());
}

/// A copy that is clear of the numbers that the child's copies take.
Descriptor above_standard(const Descriptor& low) {
  Descriptor high(fcntl(low.number(), F_DUPFD_CLOEXEC, handed_descriptor + 1));
  if (!high.is_open()) fail_system();
  return high;
}

int start_program(std::vector<std::string>& words, int handed, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, handed, handed_descriptor);
  // In a group of its own, it does not get the terminal's Ctrl-C: that is for the parent to handle.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const int error = posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail_system(error);
  return pid;
}

}  // namespace

void Child::start(std::vector<std::string> words, const Descriptor& handed) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_system();
  output_ = Descriptor(ends[0]);
  const Descriptor input = above_standard(Descriptor(ends[1]));
  pid_ = start_program(words, above_standard(handed).number(), input.number());
}

std::optional<std::size_t> Child::read_output(std::span<char> text,
                                              std::chrono::milliseconds limit) {
  // The pipe does not close with the child if a process forked meanwhile has inherited its end.
  const bool exited = has_exited();
  pollfd watched{output_.number(), POLLIN, 0};
  if (poll(&watched, 1, exited ? 0 : static_cast<int>(limit.count())) <= 0) {
    if (exited) return std::nullopt;
    return 0;
  }
  const ssize_t size = read(output_.number(), text.data(), text.size());
  if (size == 0) return std::nullopt;
  return size > 0 ? size : 0;
}

bool Child::has_exited() {
  siginfo_t end{};
  if (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0) return end.si_pid != 0;
  // The program reaps all its children, so the number may be another process's by now.
  const bool gone = errno == ECHILD;
  const std::scoped_lock lock(mutex_);
  reaped_ = gone;
  return gone;
}

void Child::kill() {
  const std::scoped_lock lock(mutex_);
  if (pid_ > 0 && !reaped_) ::kill(pid_, SIGKILL);
}

Child::Ending Child::ending() {
  kill();
  siginfo_t end{};
  while (waitid(P_PID, pid_, &end, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return {"ended"};
  }
  const std::string status = std::to_string(end.si_status);
  if (end.si_code == CLD_EXITED) return {"exited with status " + status};
  return {"was ended by signal " + status, end.si_status == SIGKILL};
}

void Child::reap() {
  has_exited();
  kill();
  std::unique_lock lock(mutex_);
  const bool gone = std::exchange(reaped_, true);
  lock.unlock();
  while (!gone && waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  output_.close();
}

}  // namespace tercet::detail
