#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <thread>

#include "core/fail.hpp"
#include "dist/join.hpp"
#include "runtime/clock.hpp"
#include "tercet/dist_wire.hpp"

namespace tercet::dist {

using namespace detail;

namespace {

// MPI moves data only while it is polled, so a wait is busy for the time that a transfer may need.
constexpr Seconds least_busy_time{1e-3};
constexpr double slow_bytes_per_second = 1e9;
// Then it naps for a hundredth of the time waited, up to these bounds. A large message moves in
// many steps, which long naps would hold up.
constexpr double nap_share = 0.01;
constexpr Seconds longest_nap{2e-3};
constexpr Seconds longest_nap_with_large_message{1e-4};
constexpr std::int64_t large_message = 64 << 10;
// A collective takes several polls to go through its rounds.
constexpr int polls_between_naps = 4;
// A longer gap means that this process was stopped itself, which is not held against the others.
constexpr Seconds longest_gap{1};

// Each rank sends all of the data in each step of the doubling.
constexpr int most_doubled_bytes = 4096;
// The pulse has the slots and the tags below these.
constexpr int send_slot = 4;
constexpr int receive_slot = 5;
constexpr int doubling_tag = 2;

/// Calls `before_nap` with the time waited.
void poll_until(FunctionRef<bool()> done, i64 bytes, FunctionRef<void(Seconds)> before_nap) {
  const Seconds busy_time =
      least_busy_time + Seconds(static_cast<double>(bytes) / slow_bytes_per_second);
  const Seconds longest = bytes < large_message ? longest_nap : longest_nap_with_large_message;
  Seconds waited{0};
  for (Clock::time_point last = Clock::now();;) {
    for (int poll = 0; poll < polls_between_naps; ++poll) {
      if (done()) return;
    }
    const Clock::time_point now = Clock::now();
    waited += std::min(Seconds(now - std::exchange(last, now)), longest_gap);
    if (waited < busy_time) continue;
    before_nap(waited);
    std::this_thread::sleep_for(std::min(nap_share * waited, longest));
  }
}

}  // namespace

void Transport::reduce(void* data, int count, DType dtype, Reduction op, int /*root*/) {
  all_reduce(data, count, dtype, op);
}

std::shared_ptr<Transport> Transport::split(int /*color*/, int /*key*/) {
  fail<Unsupported>("split: this communicator's transport does not override `split`");
}

std::shared_ptr<Pulse> Transport::pulse() { return nullptr; }

void Transport::wait_until(const std::function<bool()>& done, std::int64_t bytes) {
  poll_until(done, bytes, [&](Seconds waited) {
    if (waited.count() < timeout_) return;
    abort(
        fmt::format("rank {} of {} has waited {} s for another rank, so all are ended; if a rank "
                    "may take that long, raise `timeout`",
                    rank(), size(), timeout_));
  });
}

bool Transport::meet_to_block(std::int64_t bytes) {
  if (!has_heartbeat_ || bytes < large_message) return false;
  std::int64_t nothing = 0;
  all_reduce(&nothing, 1, DType::int64, Reduction::max);
  return true;
}

bool Transport::all_reduce_by(const Wire& wire, void* data, int count, DType dtype, Reduction op) {
  if (count * i64{itemsize(dtype)} > most_doubled_bytes) return false;
  const int bytes = count * static_cast<int>(itemsize(dtype));
  std::array<u64, most_doubled_bytes / sizeof(u64)> theirs;

  std::optional<Clock::time_point> deserted_since;
  const auto trade = [&](int peer, bool sending, bool receiving) {
    if (receiving) wire.receive(receive_slot, {peer, theirs.data(), bytes}, doubling_tag);
    if (sending) wire.send(send_slot, {peer, data, bytes}, doubling_tag);
    wait_until(
        [&] {
          sending = sending && !wire.test(send_slot);
          receiving = receiving && !wire.test(receive_slot);
          // A rank that has got through this call has seen all others in it, so they follow soon.
          if (const std::optional<int> gone = pulse_ ? pulse_->departed() : std::nullopt) {
            if (!deserted_since) deserted_since = Clock::now();
            if (Seconds(Clock::now() - *deserted_since).count() >= silence_) {
              abort(
                  fmt::format("rank {} of {} waits for rank {}, which has released its "
                              "communicator, so all are ended",
                              rank(), size(), *gone));
            }
          }
          return !sending && !receiving;
        },
        bytes);
  };
  // The lower rank's terms come first on both sides, so that both get the same bits.
  const auto join_with = [&](int peer) {
    if (rank() < peer) return join(data, theirs.data(), count, dtype, op);
    join(theirs.data(), data, count, dtype, op);
    std::memcpy(data, theirs.data(), bytes);
  };

  // Recursive doubling among a power of two of the ranks, each of which may stand for one more.
  const auto doubling = static_cast<int>(std::bit_floor(static_cast<unsigned>(size())));
  if (rank() >= doubling) {
    trade(rank() - doubling, true, true);
    std::memcpy(data, theirs.data(), bytes);
    return true;
  }
  const int ward = rank() + doubling;
  if (ward < size()) {
    trade(ward, false, true);
    join_with(ward);
  }
  for (int bit = 1; bit < doubling; bit *= 2) {
    trade(rank() ^ bit, true, true);
    join_with(rank() ^ bit);
  }
  if (ward < size()) trade(ward, true, false);
  return true;
}

}  // namespace tercet::dist
