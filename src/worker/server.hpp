#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string_view>

#include "worker/channel.hpp"
#include "worker/wire.hpp"

namespace tercet::detail {

enum class Pace : u8 {
  /// Has no answer. The caller has gone on, so a failure ends the worker.
  posted,
  /// Is answered before the next request is read.
  quick,
  /// May wait for the device, while other threads serve the requests that follow.
  slow,
};

struct Handler {
  Pace pace;
  void (*run)(void* driver, Reader& request, Writer& answer);
};

/// The worker's end of the channel. Requests start in the order of the ring.
class Server {
 public:
  /// Starts the heartbeat, which also ends the process if `parent` is gone.
  Server(Channel& channel, int parent);

  [[noreturn]] void run(std::span<const Handler> handlers, void* driver);
  /// The memory of the slots that are used first, through which most bulk data passes.
  std::span<const std::byte> busy_slots() const {
    return std::as_bytes(std::span(channel_.slots).first(Channel::busy_slots));
  }
  /// Tells the parent why, and ends the process.
  [[noreturn]] void quit(std::string_view why);

 private:
  [[noreturn]] void take_turns();
  void serve_until_slow(std::unique_lock<std::mutex>& turn);
  Request next_request(std::span<std::byte> body);
  void answer(const Handler& handler, const Request& request);

  Channel& channel_;
  std::span<const Handler> handlers_;
  void* driver_ = nullptr;
  /// Held by the thread that reads the ring.
  std::mutex turn_;
  u32 taken_ = 0;
  std::atomic<int> idle_threads_{0};
  std::mutex quitting_;
};

}  // namespace tercet::detail
