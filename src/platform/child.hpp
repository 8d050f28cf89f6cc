#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/descriptor.hpp"

namespace tercet::detail {

/// The number under which a child finds the descriptor that it was handed.
inline constexpr int handed_descriptor = 3;

/// A spawned program, whose standard error comes through a pipe. Any thread may call `kill`, and
/// one thread the rest.
class Child {
 public:
  struct Ending {
    /// As in "exited with status 2".
    std::string how;
    bool killed = false;
  };

  /// Runs the program that the first word names. Throws std::system_error.
  void start(std::vector<std::string> words, const Descriptor& handed);
  int pid() const { return pid_; }

  /// How many bytes came from its standard error within `limit`; nothing once that is at its end.
  std::optional<std::size_t> read_output(std::span<char> text, std::chrono::milliseconds limit);
  /// Does not wait.
  void kill();
  /// Kills it, unless it has ended, and waits.
  Ending ending();
  /// Likewise, and frees its number.
  void reap();

 private:
  bool has_exited();

  int pid_ = 0;
  Descriptor output_;
  std::mutex mutex_;
  bool reaped_ = false;
};

}  // namespace tercet::detail
