#include "progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <utility>

namespace tercet::cli {

namespace {

constexpr std::chrono::milliseconds redraw_period{100};
constexpr const char* erase_line = "\r\x1b[K";

std::atomic<bool> pressed = false;

}  // namespace

ProgressLine::ProgressLine(std::string label)
    : label_(std::move(label)), terminal_(::isatty(STDERR_FILENO) != 0) {
  ::sigaction(SIGINT, nullptr, &previous_);
  // A job in the background ignores the signal, and must go on doing so.
  if (previous_.sa_handler == SIG_IGN) return;
  struct sigaction action = {};
  action.sa_handler = [](int) { pressed = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
}

ProgressLine::~ProgressLine() {
  ::sigaction(SIGINT, &previous_, nullptr);
  if (terminal_) std::fputs(erase_line, stderr);
}

void ProgressLine::show(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (!terminal_ || now < next_) return;
  next_ = now + redraw_period;
  std::string line = label_ + ": " + text;
  // A line that wraps could not be erased.
  winsize window = {};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    line = line.substr(0, window.ws_col - 1);
  }
  std::fputs((erase_line + line).c_str(), stderr);
}

bool interrupted() { return pressed; }

}  // namespace tercet::cli
