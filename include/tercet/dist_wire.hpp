#pragma once

// For those who write a `Transport`: short messages, and the heartbeat that goes by them
// and tells a dead rank from a slow one.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tercet/dist_transport.hpp"

namespace tercet::dist {

/// Single messages that never meet the transport's others. None of the calls waits. They throw
/// Error, and the pulse's thread makes them too.
struct Wire {
  /// The most messages that are under way at once. Each has a slot below this.
  static constexpr int slots = 6;

  /// Starts to send.
  std::function<void(int slot, const Message& message, int tag)> send;
  /// Starts to receive the peer's next message with that tag.
  std::function<void(int slot, const Message& message, int tag)> receive;
  /// Whether the slot's message is complete.
  std::function<bool(int slot)> test;
  /// As `Transport::abort`.
  std::function<void(const std::string& message)> abort;
};

/// A thread that exchanges a byte with the two ranks beside this one, ten times a second, and ends
/// the job if either falls silent.
class TERCET_API Pulse {
 public:
  Pulse(int rank, int size, Wire wire);
  ~Pulse();
  Pulse(const Pulse&) = delete;
  Pulse& operator=(const Pulse&) = delete;

  /// Takes leave of both neighbours, which may take two beats, and makes no more calls. The
  /// transport calls it when it is destroyed, or before MPI ends if that comes first.
  void close();

  // The communicator calls these.

  /// Every rank does, or none.
  void begin(double silence);
  /// A neighbour that has taken its leave.
  std::optional<int> departed() const;
  /// That of the wire.
  void abort(const std::string& message) const;

 private:
  class Beating;
  std::unique_ptr<Beating> beating_;
};

}  // namespace tercet::dist
