#include "../platform.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "tercet/error.hpp"

namespace tercet::cli {

namespace {

std::atomic<bool> pressed = false;
std::atomic<int> held_signal = 0;

void stop_if_signalled() {
  if (held_signal != 0) throw Cancelled("stopped by a signal");
}

}  // namespace

std::vector<std::string> prepare_process(int count, char** words) {
  // A file past the size limit is then a failed write, which cleans up after itself.
  std::signal(SIGXFSZ, SIG_IGN);
  // Mesa's Vulkan layer for choosing a display's GPU complains on standard error without a desktop.
  if (std::getenv("XDG_RUNTIME_DIR") == nullptr) setenv("NODEVICE_SELECT", "1", /*replace=*/0);
  return {words, words + count};
}

std::optional<int> terminal_width() {
  if (::isatty(STDERR_FILENO) == 0) return std::nullopt;
  winsize window = {};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}

bool is_standard_output(const std::string& file) {
  struct stat named = {};
  struct stat output = {};
  return ::stat(file.c_str(), &named) == 0 && ::fstat(STDOUT_FILENO, &output) == 0 &&
         named.st_dev == output.st_dev && named.st_ino == output.st_ino;
}

HeldSignals::HeldSignals() : scope_(stop_if_signalled) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = [](int caught) { held_signal = caught; };
    action.sa_flags = 0;
    ::sigaction(number, &action, nullptr);
    held_.push_back(number);
  }
}

HeldSignals::~HeldSignals() {
  for (const int number : held_) std::signal(number, SIG_DFL);
  if (held_signal != 0) std::raise(held_signal);
}

GentleInterrupt::GentleInterrupt() {
  struct sigaction action = {};
  ::sigaction(SIGINT, nullptr, &action);
  // A job in the background ignores the signal, and must go on doing so.
  installed_ = action.sa_handler == SIG_DFL;
  if (!installed_) return;
  action.sa_handler = [](int) { pressed = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
}

GentleInterrupt::~GentleInterrupt() {
  if (installed_) std::signal(SIGINT, SIG_DFL);
}

bool interrupted() { return pressed; }

void end_if_interrupted() {
  if (pressed) std::raise(SIGINT);
}

}  // namespace tercet::cli
