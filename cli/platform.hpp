#pragma once

// What the command needs from the operating system.

#include <optional>
#include <string>
#include <vector>

#include "tercet/interrupt.hpp"

namespace tercet::cli {

/// Sets the signals and the environment that every command wants. Gives `main`'s words in UTF-8.
std::vector<std::string> prepare_process(int count, char** words);

/// The columns of the terminal at standard error, or 0 if it does not say; nothing without one.
std::optional<int> terminal_width();

bool is_standard_output(const std::string& file);

/// While it lives, a signal that would end the process makes the library's long calls throw, and
/// ends the process only when this is destroyed. Whatever was made after it can so clean up.
class HeldSignals {
 public:
  HeldSignals();
  ~HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

 private:
  std::vector<int> held_;
  InterruptScope scope_;
};

/// While it lives, the first Ctrl-C is only noted; the second ends the process at once.
class GentleInterrupt {
 public:
  GentleInterrupt();
  ~GentleInterrupt();
  GentleInterrupt(const GentleInterrupt&) = delete;
  GentleInterrupt& operator=(const GentleInterrupt&) = delete;

 private:
  bool installed_;
};

/// Whether such a Ctrl-C has come.
bool interrupted();
/// If so, ends the process by that signal, since a shell stops its script only for such an end.
void end_if_interrupted();

}  // namespace tercet::cli
