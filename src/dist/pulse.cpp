#include <array>
#include <atomic>
#include <condition_variable>
#include <thread>

#include "core/fail.hpp"
#include "platform/system.hpp"
#include "runtime/clock.hpp"
#include "tercet/dist_wire.hpp"

namespace tercet::dist {

using namespace detail;

namespace {

// It bounds how long a rank waits to take its leave.
constexpr Seconds beat{0.1};
constexpr Seconds beat_while_leaving{0.001};
// A longer gap between two beats means that this process was stopped itself, as when a whole job
// is suspended. That is not held against the neighbours.
constexpr Seconds longest_suspension{1};

/// The link to one neighbour. In each round both send a byte, which tells whether it is the last.
/// They thus stop after the same round, and leave MPI no message that nobody receives.
struct Line {
  int peer = 0;
  char sent_last = 0;
  char received_last = 0;
  bool sending = false;
  bool receiving = false;
  bool closed = false;
  bool broken = false;
  Seconds silent{0};
};

}  // namespace

class Pulse::Beating {
 public:
  Beating(int rank, int size, Wire given) : wire(std::move(given)), rank_(rank), size_(size) {
    lines_[0].peer = (rank + size - 1) % size;
    lines_[1].peer = (rank + 1) % size;
  }

  void begin(double silence) {
    thread_ = std::thread([this, silence] { run(Seconds(silence)); });
  }

  void close() {
    if (!thread_.joinable()) return;
    {
      const std::scoped_lock lock(mutex_);
      leaving_ = true;
    }
    woken_.notify_one();
    thread_.join();
  }

  const Wire wire;
  const int forks = fork_depth();
  std::atomic<int> departed{-1};

 private:
  void run(Seconds silence) {
    bool leaving = false;
    for (Clock::time_point last = Clock::now(); !lines_[0].closed || !lines_[1].closed;) {
      const Clock::time_point now = Clock::now();
      const Seconds gap = std::min(Seconds(now - std::exchange(last, now)), longest_suspension);
      for (int side = 0; side < 2; ++side) {
        Line& line = lines_[side];
        if (line.closed) continue;
        line.silent += gap;
        try {
          if (!line.broken && advance(side, leaving)) line.silent = Seconds(0);
        } catch (const Error&) {
          line.broken = true;  // and so stays silent
        }
        if (line.closed || line.silent < silence) continue;
        return wire.abort(fmt::format(
            "rank {} of {} has had no heartbeat from rank {} for {} s, so all are ended", rank_,
            size_, line.peer, silence.count()));
      }
      std::unique_lock lock(mutex_);
      woken_.wait_for(lock, leaving ? beat_while_leaving : std::min(beat, silence / 10),
                      [&] { return leaving_ != leaving; });
      leaving = leaving_;
    }
  }

  /// Whether the round has ended. If so, it starts the next or closes the line.
  bool advance(int side, bool leaving) {
    Line& line = lines_[side];
    const int slot = 2 * side;
    line.sending = line.sending && !wire.test(slot);
    line.receiving = line.receiving && !wire.test(slot + 1);
    if (line.sending || line.receiving) return false;
    if (line.received_last != 0) departed = line.peer;
    line.closed = line.sent_last != 0 || line.received_last != 0;
    if (line.closed) return true;
    line.sent_last = leaving ? 1 : 0;
    line.sending = line.receiving = true;
    // The tag is the sender's side, since of two ranks each is both neighbours of the other.
    wire.receive(slot + 1, {line.peer, &line.received_last, 1}, 1 - side);
    wire.send(slot, {line.peer, &line.sent_last, 1}, side);
    return true;
  }

  int rank_;
  int size_;
  std::array<Line, 2> lines_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool leaving_ = false;
  std::thread thread_;
};

Pulse::Pulse(int rank, int size, Wire wire)
    : beating_(std::make_unique<Beating>(rank, size, std::move(wire))) {}

Pulse::~Pulse() {
  close();
  // A forked child has no thread to join, and so cannot destroy what that thread waits on.
  if (beating_->forks != fork_depth()) std::ignore = beating_.release();
}

void Pulse::close() {
  if (beating_->forks == fork_depth()) beating_->close();
}

void Pulse::begin(double silence) { beating_->begin(silence); }

std::optional<int> Pulse::departed() const {
  const int rank = beating_->departed;
  return rank < 0 ? std::nullopt : std::optional(rank);
}

void Pulse::abort(const std::string& message) const { beating_->wire.abort(message); }

}  // namespace tercet::dist
