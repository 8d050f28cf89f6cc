#pragma once

#include <chrono>
#include <csignal>
#include <string>

namespace tercet::cli {

/// Accompanies an iteration. It keeps one line on standard error up to date, if that is a terminal,
/// and turns the first Ctrl-C into a request to stop; the second ends the process at once.
class ProgressLine {
 public:
  explicit ProgressLine(std::string label);
  /// Erases the line.
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  /// Does nothing if the last text was shown a moment ago.
  void show(const std::string& text);

 private:
  std::string label_;
  bool terminal_;
  std::chrono::steady_clock::time_point next_{};
  struct sigaction previous_ = {};
};

/// Whether Ctrl-C was pressed during an iteration.
bool interrupted();

}  // namespace tercet::cli
