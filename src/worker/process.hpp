#pragma once

#include <functional>
#include <string>
#include <thread>

#include "platform/child.hpp"
#include "runtime/clock.hpp"
#include "worker/channel.hpp"

namespace tercet::detail {

/// A worker's process and its channel. A thread of its own starts it, watches it and reaps it;
/// the kernel kills the worker when that thread ends, so it cannot outlive its parent.
class Process {
 public:
  /// Spawns a worker for the device, or throws Unsupported. `ended` is called once, with the
  /// cause, when it has died, or has been killed for showing no sign of life for `patience`.
  Process(const std::string& device, Seconds patience,
          std::function<void(const std::string&)> ended);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Channel& channel() const { return *channel_; }
  int pid() const { return child_.pid(); }
  /// The time since its last heartbeat, during which this process has been running.
  Seconds silence() const { return heartbeat_period * missed_beats_.load(); }

  /// Does not wait.
  void kill() { child_.kill(); }
  /// Kills it and waits until it is gone.
  void stop();

 private:
  void spawn(const std::string& device);
  /// Returns the cause of its end.
  std::string watch(Seconds patience);
  std::string cause_of_death(const std::string& output);

  MappedChannel channel_;
  Child child_;
  std::atomic<int> missed_beats_{0};
  std::thread thread_;
};

}  // namespace tercet::detail
