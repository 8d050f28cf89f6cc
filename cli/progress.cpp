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
std::atomic<bool> iterating = false;

void draw(std::string line) {
  // A line that wraps could not be erased.
  winsize window = {};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    line = line.substr(0, window.ws_col - 1);
  }
  std::fputs((erase_line + line).c_str(), stderr);
}

}  // namespace

ProgressLine::ProgressLine(std::string label)
    : label_(std::move(label)), terminal_(::isatty(STDERR_FILENO) != 0) {
  iterating = true;
  ::sigaction(SIGINT, nullptr, &previous_);
  // A job in the background ignores the signal, and must go on doing so.
  if (previous_.sa_handler == SIG_IGN) return;
  struct sigaction action = {};
  action.sa_handler = [](int) { pressed = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
}

ProgressLine::~ProgressLine() {
  iterating = false;
  ::sigaction(SIGINT, &previous_, nullptr);
  if (terminal_) std::fputs(erase_line, stderr);
}

void ProgressLine::show(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (!terminal_ || now < next_) return;
  next_ = now + redraw_period;
  draw(label_ + ": " + text);
}

Waiting::Waiting(std::string label) {
  if (::isatty(STDERR_FILENO) == 0) return;
  clock_ = std::thread([label = std::move(label), done = done_.get_future()] {
    int seconds = 0;
    while (done.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) {
      ++seconds;
      if (!iterating) draw(label + ": " + std::to_string(seconds) + " s");
    }
    if (seconds > 0) std::fputs(erase_line, stderr);
  });
}

Waiting::~Waiting() {
  done_.set_value();
  if (clock_.joinable()) clock_.join();
}

bool interrupted() { return pressed; }

}  // namespace tercet::cli
